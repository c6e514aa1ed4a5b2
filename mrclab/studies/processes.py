"""Carries out runs on this machine's cores, in a process for each."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Generator, Iterator, Mapping
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, as_completed
from contextlib import contextmanager
from pathlib import Path

from mrclab.errors import LabError
from mrclab.studies.request import RunRequest
from mrclab.studies.store import TimedResult, code_digest, keep_run, read_run

MAX_WINDOWS_WORKERS = 61  # it can wait on no more handles


def run_in_processes(requests: Mapping[Path, RunRequest], jobs: int) -> Generator[tuple[Path, TimedResult], None, None]:
    """Start the runs in order, keep each at its path, and yield it as it ends. Closing the generator ends the rest."""
    with _workers(jobs) as pool:
        with _holding_ctrl_c():  # the workers start here, and must not hear it before they can ignore it
            paths = {pool.submit(_work, each, path, code_digest(each.engine)): path for path, each in requests.items()}
        for future in as_completed(paths):
            if (result := future.result() or read_run(paths[future])) is None:
                raise LabError(f"{paths[future]} went missing as soon as it was written")
            yield paths[future], result


def _work(request: RunRequest, path: Path, code: str) -> TimedResult | None:
    """Return only what was not kept. A worker that was ended halfway through a long answer would hang the pool."""
    if code_digest(request.engine) != code:
        raise LabError("mrclab's code was changed during the run; start it again")
    keep_run(path, result := request.run())
    return None if result.is_final else result


@contextmanager
def _workers(jobs: int) -> Iterator[ProcessPoolExecutor]:
    others = set(multiprocessing.active_children())
    jobs = min(jobs, MAX_WINDOWS_WORKERS) if sys.platform == "win32" else jobs
    pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), _start_worker)
    try:
        yield pool
    except BaseException as error:
        for worker in set(multiprocessing.active_children()) - others:
            worker.terminate()
        if isinstance(error, BrokenExecutor):
            message = "a worker was killed, perhaps for lack of memory; finished runs are kept, so try fewer --jobs"
            raise LabError(message) from None
        raise
    finally:
        pool.shutdown()


def _start_worker() -> None:
    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the parent too, which ends the workers
    threading.Thread(target=end_with_parent, daemon=True).start()


@contextmanager
def _holding_ctrl_c() -> Iterator[None]:
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
