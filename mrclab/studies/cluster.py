"""Carries out runs on a Dask cluster. Only the workers need mrclab, and they share no files with this machine."""

import logging
import pickle
import threading
import zlib
from collections.abc import Callable, Generator, Iterator, Mapping
from concurrent.futures import CancelledError
from contextlib import contextmanager, nullcontext
from pathlib import Path

from distributed import Client, Future, KilledWorker, as_completed, get_worker

from mrclab.drills.runner import not_run
from mrclab.errors import BadInput, LabError, Unsupported
from mrclab.studies.request import RunRequest
from mrclab.studies.store import TimedResult, code_digest, keep_run
from mrclab.units import counted

_ONE_AT_A_TIME = threading.Lock()  # a worker's threads share one registry of plugins, and one core


def run_on_cluster(
    requests: Mapping[Path, RunRequest], address: str, notify: Callable[[str], None]
) -> Generator[tuple[Path, TimedResult], None, None]:
    """Start the runs in order, keep each at its path, and yield it as it ends. Closing the generator ends the rest.

    Dask gives the runs of a worker that dies to the others.
    """
    with _connected(address, notify) as client:
        task, paths = _portable_task(), {}
        for place, (path, request) in enumerate(requests.items()):
            packed = zlib.compress(pickle.dumps(request), 1)
            paths[
                client.submit(task, request.engine, code_digest(request.engine), packed, pure=False, priority=-place)
            ] = path
        for future in as_completed(list(paths), loop=client.loop):
            path = paths.pop(future)
            keep_run(path, result := _result_of(future, requests[path], address))
            future.release()  # or the cluster would hold every result to the end
            yield path, result


def serve(engine: str, code: str, packed: bytes) -> bytes | None:
    """Make one run, on a worker. None says that this worker's code would not give the client's results."""
    if code_digest(engine) != code:
        return None
    request: RunRequest = pickle.loads(zlib.decompress(packed))
    worker = get_worker()
    state = worker.state.tasks[worker.get_current_task()]

    def stop_if_cancelled(*progress: object) -> None:
        """Dask cannot stop a thread, so a run that nobody waits for any more has to end itself."""
        if state.state == "cancelled":
            raise LabError("the run was cancelled")

    with _ONE_AT_A_TIME:
        return zlib.compress(request.run(lambda: nullcontext(stop_if_cancelled)).to_bytes(), 1)


def _portable_task() -> Callable[[str, str, bytes], bytes | None]:
    """Dask sends a nested function as code, and not by name. So the scheduler can read it without mrclab."""

    def mrclab_run(engine: str, code: str, packed: bytes) -> bytes | None:
        from mrclab.studies.cluster import serve

        return serve(engine, code, packed)

    return mrclab_run


def _result_of(future: Future, request: RunRequest, address: str) -> TimedResult:
    advice = "install the same version on every worker, and restart them"
    try:
        answer = future.result()
    except KilledWorker:
        error = LabError("every Dask worker that tried this run died, perhaps for lack of memory")
        return TimedResult(**vars(not_run(request.drill, request.engine, error)), cpu_s=0.0)
    except ImportError as error:
        raise Unsupported(f"a Dask worker cannot import mrclab ({error}); {advice}") from None
    except (CancelledError, OSError):
        message = f"the Dask scheduler at {address} is gone; finished runs are kept, and the same command resumes"
        raise LabError(message) from None
    if answer is None:
        raise Unsupported(f"a Dask worker's mrclab differs from this one, so its figures could too; {advice}")
    return TimedResult.from_bytes(zlib.decompress(answer))


@contextmanager
def _connected(address: str, notify: Callable[[str], None]) -> Iterator[Client]:
    levels = {logger: logger.level for logger in map(logging.getLogger, ("distributed", "distributed.client"))}
    for logger in levels:
        logger.setLevel(logging.CRITICAL + 1)  # they log tracebacks of what is reported here in one line
    try:
        with _client(address) as client:
            threads = list(client.nthreads().values())
            waiting = "" if threads else "; the runs wait for the first"
            notify(f"The Dask scheduler has {counted(len(threads), 'worker')}{waiting}.")
            if max(threads, default=1) > 1:
                notify("A worker makes one run at a time. To use all cores, give it --nworkers CORES --nthreads 1.")
            yield client
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)


def _client(address: str) -> Client:
    try:
        return Client(address, set_as_default=False, name="mrclab")
    except OSError:
        raise LabError(f"no Dask scheduler answers at {address}; check the address, and that it is running") from None
    except (ValueError, TypeError) as error:
        cause = str(error).partition("\n")[0]
        raise BadInput(f"cannot use the scheduler's address '{address}': {cause}") from None
