"""What happened in one step of a graph, and where its time went."""

from collections import defaultdict
from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from mrclab.jobs.graph import COMPUTE, NONE, Graph, Task
from mrclab.results.job_series import BUBBLE, COMMUNICATION, Pace, StepTimeline
from mrclab.results.rate_series import Packed

MAX_LANES_KEPT = 32
MAX_TASKS_KEPT = 100_000


class Step:
    """Lists are by task."""

    def __init__(self, graph: Graph, start_s: float, slowness: NDArray[np.float64]) -> None:
        self.graph, self.start_s, count = graph, start_s, len(graph.tasks)
        self.starts_s, self.ends_s = [start_s] * count, [start_s] * count
        self.behind = [NONE] * count  # the task before it in its queue
        self.order: list[int] = []  # in which they ended
        self.held_by: dict[int, str] = {}
        self._stragglers = [int(hosts[slowness[hosts].argmax()]) for hosts in graph.lanes]
        self._slowness: list[float] = slowness[self._stragglers].tolist()

    @property
    def seconds(self) -> float:
        return self.ends_s[self.order[-1]] - self.start_s

    def own_s(self, task: Task) -> float:
        """Its time before the fabric. A lane computes at the pace of its slowest GPU."""
        return task.seconds * self._slowness[task.lane] if task.kind == COMPUTE else task.seconds

    def earlier(self, number: int) -> tuple[int, ...]:
        """All that it waited for."""
        after, behind = self.graph.tasks[number].after, self.behind[number]
        return after if behind == NONE else (*after, behind)

    def parts(self) -> dict[str, float]:
        """They add up to the step. A kind's part is what it adds to the step with only the kinds before it."""
        tasks = self.graph.tasks
        busy_s = sum(self.own_s(task) for task in tasks if task.kind == COMPUTE and task.label != "host")
        kinds, reached_s = {COMPUTE}, self._replay({COMPUTE})
        parts = {COMPUTE: min(reached_s, busy_s / len(self.graph.lanes))}
        parts[BUBBLE], present = reached_s - parts[COMPUTE], {task.kind for task in tasks}
        for kind in (kind for kind in COMMUNICATION if kind in present):
            kinds.add(kind)
            before_s, reached_s = reached_s, self.seconds if present <= kinds else self._replay(kinds)
            parts[kind] = max(0.0, reached_s - before_s)
        return parts

    def pace(self, names: list[str]) -> Pace | None:
        """Along the chain of tasks that ended last: the straggler or the part of the fabric that took most time."""
        spent_s, number = defaultdict[tuple[str, str], float](float), self.order[-1]
        while True:
            task = self.graph.tasks[number]
            if number in self.held_by:
                spent_s[self.held_by[number], task.kind] += self.ends_s[number] - self.starts_s[number] - task.seconds
            elif excess_s := self.own_s(task) - task.seconds:
                spent_s[names[self._stragglers[task.lane]], COMPUTE] += excess_s
            if not (earlier := self.earlier(number)):
                break
            number = max(earlier, key=self.ends_s.__getitem__)
        if not spent_s:
            return None
        part, kind = max(spent_s, key=spent_s.__getitem__)
        return Pace(part=part, kind=kind, seconds=spent_s[part, kind])

    def timeline(self) -> StepTimeline:
        tasks = self.graph.tasks
        kept = [n for n, task in enumerate(tasks) if task.lane < MAX_LANES_KEPT and self.ends_s[n] > self.starts_s[n]]
        kept = sorted(kept, key=lambda n: self.starts_s[n] - self.ends_s[n])[:MAX_TASKS_KEPT]
        words = [tasks[n].label or tasks[n].kind for n in kept]
        labels = {word: place for place, word in enumerate(dict.fromkeys(words))}
        return StepTimeline(
            labels=[*labels],
            label=Packed.of(np.array([labels[word] for word in words]), "u1"),
            lane=Packed.of(np.array([tasks[n].lane for n in kept]), "u1"),
            start_s=Packed.of(np.array(self.starts_s)[kept] - self.start_s, "<f4"),
            end_s=Packed.of(np.array(self.ends_s)[kept] - self.start_s, "<f4"),
        )

    def _replay(self, kinds: Collection[str]) -> float:
        """The step's time if all other kinds of task took none."""
        tasks, ends_s = self.graph.tasks, [0.0] * len(self.order)
        for number in self.order:
            taken_s = self.ends_s[number] - self.starts_s[number] if tasks[number].kind in kinds else 0.0
            ends_s[number] = taken_s + max(map(ends_s.__getitem__, self.earlier(number)), default=0.0)
        return max(ends_s)
