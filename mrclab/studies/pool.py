"""The runner of every study: it takes drills, and runs those that are not kept yet here, on all cores, or on Dask."""

import math
import os
import sys
from collections.abc import Callable, Generator, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from mrclab import files
from mrclab.drills.drill import Drill
from mrclab.drills.plan import Steps, Writes
from mrclab.drills.verdicts import Progress
from mrclab.engines.choice import traits_of
from mrclab.errors import BadInput, Unsupported
from mrclab.jobs.training import Training
from mrclab.studies.request import RunRequest
from mrclab.studies.store import RunStore, TimedResult, keep_run, plugins_of, read_run

_WORTH_A_POOL_BYTES = 16 << 20  # less payload than this takes less time than starting the workers does


@dataclass(frozen=True)
class RunOptions:
    """Where the runs happen. None of this changes a result."""

    jobs: int | None = None  # None: one for each core
    scheduler: str | None = None  # a Dask scheduler's address, in the place of this machine's cores
    retries: int = 0  # of a run that the machine did not keep up with
    notify: Callable[[str], None] = lambda message: None  # hears what the user should know of the cluster
    # Follows each attempt of a run in this process. It gets the drill's index.
    watch: Callable[[int], AbstractContextManager[Progress | None]] = lambda index: nullcontext()

    def check(self, engine: str) -> None:
        """Raise if the runs could not be made in this way."""
        if not (is_repeatable := traits_of(engine).is_repeatable) and (self.jobs or 1) > 1:
            raise BadInput("the kernel engine needs the whole machine for each run; leave --jobs out")
        if self.scheduler is None:
            return
        if not is_repeatable:
            raise BadInput("a Dask cluster runs drills in virtual time only; give --engine virtual or flow")
        if self.jobs is not None:
            raise BadInput("with --scheduler, the cluster's workers set how many runs go at once; leave --jobs out")
        if not self.scheduler.strip():
            raise BadInput("--scheduler needs an address, like tcp://10.0.0.1:8786")
        if find_spec("distributed") is None:
            raise Unsupported(
                "--scheduler needs the extra 'dask'; in the checkout, run: "
                "pip install '.[dask]', or MRCLAB_EXTRAS=dask ./lab.py --version"
            )


@dataclass(frozen=True)
class FinishedRun:
    """`index` is the drill's place in the list that was given. A `reused` run was in the store already."""

    index: int
    result: TimedResult
    reused: bool
    path: Path  # where it is kept, if it is final


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def run_drills(
    drills: Sequence[Drill], store: RunStore, options: RunOptions | None = None
) -> Generator[FinishedRun, None, None]:
    """Yield each drill's result as it comes: first those that the store holds, and then the rest.

    Equal drills share one run. A run is kept unless it aborted or was inconclusive. The kernel engine needs the whole
    machine, so it runs one drill at a time. Closing the generator ends the runs.
    """
    options = options or RunOptions()
    options.check(store.engine)
    files.make_folder(store.folder)
    indexes: dict[Path, list[int]] = {}
    for index, drill in enumerate(drills):
        indexes.setdefault(store.path(drill), []).append(index)
    requests = {}
    for path, (first, *_) in indexes.items():
        if (kept := read_run(path)) is None:
            drill = drills[first]
            requests[path] = RunRequest(drill, store.engine, store.dataplane, plugins_of(drill), options.retries)
        else:
            yield from (FinishedRun(index, kept, True, path) for index in indexes[path])
    with closing(_carry_out(requests, indexes, store.engine, options)) as results:
        for path, result in results:
            yield from (FinishedRun(index, result, False, path) for index in indexes[path])


def _carry_out(
    requests: dict[Path, RunRequest], indexes: dict[Path, list[int]], engine: str, options: RunOptions
) -> Generator[tuple[Path, TimedResult], None, None]:
    sizes = {path: _payload_bytes(request.drill) for path, request in requests.items()}
    longest_first = dict(sorted(requests.items(), key=lambda item: -sizes[item[0]]))
    jobs = options.jobs or (usable_cores() if sum(sizes.values()) >= _WORTH_A_POOL_BYTES else 1)
    if options.scheduler is not None and requests:
        from mrclab.studies.cluster import run_on_cluster

        yield from run_on_cluster(longest_first, options.scheduler.strip(), options.notify)
    elif traits_of(engine).is_repeatable and (jobs := min(jobs, len(requests))) > 1:
        from mrclab.studies.processes import run_in_processes

        yield from run_in_processes(longest_first, jobs)
    else:
        for path, request in requests.items():
            keep_run(path, result := request.run(partial(options.watch, indexes[path][0])))
            yield path, result


def _payload_bytes(drill: Drill) -> float:
    """Estimate what the hosts will receive, which is what a run costs in virtual time."""
    received: dict[str, float] = {}
    for traffic in drill.traffic:
        most = (traffic.end_s - traffic.start_s) * (drill.topology.line_rate_bps or 0) / 8
        if isinstance(load := traffic.load, Writes):
            hosts, size = load.destinations, load.size or math.inf
        elif isinstance(load, Steps):
            hosts, size = load.hosts, load.size * (load.iterations or math.inf)
        elif isinstance(load, Training):
            step_bytes = sum(load.graph(drill.topology).fabric_bytes.values())
            hosts, size = (traffic.name,), min(step_bytes * (load.iterations or math.inf), most * len(load.hosts))
            most = size
        else:
            hosts, size = tuple(map(str, range(drill.topology.host_count))), math.inf
        for host in hosts:
            received[host] = max(received.get(host, 0), min(most, size))
    return sum(received.values())
