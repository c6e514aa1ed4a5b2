"""One run of a study, as data that any process on any machine can carry out."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial

from mrclab.drills.drill import Drill
from mrclab.drills.runner import attempt, run_drill
from mrclab.drills.verdicts import Progress
from mrclab.errors import refusing_as_bad_input
from mrclab.results.result import DrillResult
from mrclab.studies.retries import run_with_retries
from mrclab.studies.store import TimedResult
from nic_agent.policies.containment import diverted_output
from nic_agent.policies.loading import Plugin
from nic_agent.policies.registry import REGISTRY

Watch = Callable[[], AbstractContextManager[Progress | None]]  # entered for each attempt


@dataclass(frozen=True)
class RunRequest:
    """It needs no file: the drill is plain data, and a plugin's file travels as text."""

    drill: Drill
    engine: str
    dataplane: str
    plugins: dict[str, Plugin]
    retries: int  # of an inconclusive run. They keep its slowdown, so that all runs of a study share one clock

    def run(self, watch: Watch = nullcontext) -> TimedResult:
        def once(drill: Drill) -> DrillResult:
            with watch() as progress:
                return attempt(drill, self.engine, partial(self._run, progress))

        started_s = time.thread_time()
        result = run_with_retries(self.drill, once, self.retries, lambda drill, _: drill)
        return TimedResult(**vars(result), cpu_s=time.thread_time() - started_s)

    def _run(self, progress: Progress | None) -> DrillResult:
        with refusing_as_bad_input():
            for name, plugin in self.plugins.items():
                REGISTRY.ensure(name, plugin)
        with diverted_output() if self.plugins else nullcontext():
            return run_drill(self.drill, engine=self.engine, dataplane=self.dataplane, progress=progress)
