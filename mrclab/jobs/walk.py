"""Steps through a graph, over and over. It keeps the time of all but the fabric, which an engine plays for it."""

import heapq
import math
from collections import defaultdict, deque
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from mrclab.jobs.graph import NONE, Graph
from mrclab.jobs.step import Step
from mrclab.results.recording import StepRecord

_SENDS, _ENDS = 1, 0  # what is due


class Walk:
    """`slowness` gives each host's factor, by its number, and is asked at the start of each step."""

    def __init__(self, graph: Graph, iterations: int | None, slowness: Callable[[], NDArray[np.float64]]) -> None:
        self.graph, self._iterations, self._slowness = graph, iterations, slowness
        self.steps: list[StepRecord] = []
        self.slowest: Step | None = None
        self._followers: list[list[int]] = [[] for _ in graph.tasks]
        for number, task in enumerate(graph.tasks):
            for earlier in task.after:
                self._followers[earlier].append(number)
        self._due: list[tuple[float, int, int]] = []
        self._sending: dict[int, int] = {}  # the task of each exchange

    @property
    def next_s(self) -> float:
        return self._due[0][0] if self._due else math.inf

    @property
    def done(self) -> bool:
        return len(self.steps) == self._iterations

    def begin(self, now: float) -> None:
        self._step = Step(self.graph, now, self._slowness())
        self._unmet = [len(task.after) for task in self.graph.tasks]
        self._queues, self._last_served = defaultdict[int, deque[int]](deque), dict[int, int]()
        for number, unmet in enumerate(self._unmet):
            if not unmet:
                self._join_queue(number, now)

    def stop(self) -> None:
        self._due.clear()

    def advance(self, now: float) -> list[tuple[int, int, float]]:
        """Returns the exchanges that are to be sent, each with its size and the time at which it was due."""
        found = []
        while self._due and self._due[0][0] <= now:
            time_s, what, number = heapq.heappop(self._due)
            if what == _ENDS:
                self._end(number, time_s)
            else:
                self._sending[(task := self.graph.tasks[number]).exchange] = number
                found.append((task.exchange, task.size, time_s))
        return found

    def sent(self, exchange: int, time_s: float, held_by: str) -> None:
        """All of it has arrived, and its senders know. `held_by` is what kept it longest."""
        self._step.held_by[number := self._sending.pop(exchange)] = held_by
        heapq.heappush(self._due, (time_s, _ENDS, number))

    def _join_queue(self, number: int, now: float) -> None:
        if (queue := self.graph.tasks[number].queue) != NONE:
            self._queues[queue].append(number)
        if queue == NONE or len(self._queues[queue]) == 1:
            self._start(number, now)

    def _start(self, number: int, now: float) -> None:
        task, step = self.graph.tasks[number], self._step
        step.starts_s[number], step.behind[number] = now, self._last_served.get(task.queue, NONE)
        heapq.heappush(self._due, (now + step.own_s(task), _ENDS if task.exchange == NONE else _SENDS, number))

    def _end(self, number: int, now: float) -> None:
        step = self._step
        step.ends_s[number] = now
        step.order.append(number)
        if (queue := self.graph.tasks[number].queue) != NONE:
            self._last_served[queue] = self._queues[queue].popleft()
            if self._queues[queue]:
                self._start(self._queues[queue][0], now)
        for follower in self._followers[number]:
            self._unmet[follower] -= 1
            if not self._unmet[follower]:
                self._join_queue(follower, now)
        if len(step.order) == len(self.graph.tasks):
            self.steps.append(StepRecord(start_s=step.start_s, end_s=now, parts=step.parts()))
            if self.slowest is None or step.seconds > self.slowest.seconds * (1 + 1e-9):
                self.slowest = step
            if not self.done:
                self.begin(now)
