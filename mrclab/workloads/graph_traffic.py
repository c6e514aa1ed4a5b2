"""Plays a job's graph with packets. Each pair of an exchange keeps its QPs, and every byte is checked."""

import math
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mrclab.jobs.graph import Graph
from mrclab.jobs.walk import Walk
from mrclab.lab import Completion, Lab
from mrclab.workloads.matrix import Matrix, PlannedFlow
from mrclab.workloads.matrix_traffic import MatrixTraffic


def matrix_of(graph: Graph, names: list[str]) -> Matrix:
    """A flow for each pair of each exchange, with the most that it sends at a time."""
    pairs = (
        (names[source], names[destination], math.ceil(size * weight))
        for exchange, size in zip(graph.exchanges, graph.largest_sizes, strict=True)
        for source, destination, weight in zip(*(column.tolist() for column in exchange), strict=True)
    )
    return Matrix(tuple(PlannedFlow(*pair, connection=number) for number, pair in enumerate(pairs, 1)))


class GraphTraffic(MatrixTraffic):
    """The first QP that fails ends it, as it would end a real job."""

    def __init__(self, lab: Lab, graph: Graph, iterations: int | None, **options: Any) -> None:
        self.walk, self._names = Walk(graph, iterations, self._slowness), lab.layout.shape.host_names
        matrix = matrix_of(graph, self._names)
        super().__init__(lab, matrix, keep_qps=True, concurrency=len(matrix.flows), **options)
        self._firsts = [0, *accumulate(len(each.sources) for each in graph.exchanges)]
        self._exchange_of = [number for number, each in enumerate(graph.exchanges) for _ in each.sources]
        self._unsent = [0] * len(graph.exchanges)
        self._timers: set[float] = set()
        for connection in self._shared.values():
            connection.flows_left = 1 << 62
        self._hosts = {host: self.nic(self._names[host]) for lane in graph.lanes for host in lane.tolist()}

    def start(self, now: float) -> None:
        self.started_s = self.finished_s = now
        self.walk.begin(now)
        self._go_on(now)

    def on_timer(self, now: float) -> None:
        self._timers.remove(due_s := min(self._timers))
        self._go_on(max(now, due_s))

    def on_failed_completion(self, host: str, completion: Completion) -> None:
        self.fail(self.note_failure(host, completion))

    def _after_flows(self, numbers: list[int], time_s: float) -> None:
        (number,) = numbers
        self._unsent[exchange := self._exchange_of[number]] -= 1
        if not self._unsent[exchange]:
            flow = self.matrix.flows[number]
            self.walk.sent(exchange, time_s, f"the way from {flow.source} to {flow.destination}")
            self._go_on(time_s)

    def _go_on(self, now: float) -> None:
        for exchange, size, due_s in self.walk.advance(now):
            numbers = [*range(*self._firsts[exchange : exchange + 2])]
            for number, weight in zip(numbers, self.walk.graph.exchanges[exchange].weights.tolist(), strict=True):
                self._planned[number] = self._planned[number]._replace(size=math.ceil(size * weight))
            self._unsent[exchange] = len(numbers)
            self._begin(numbers, due_s)
        if self.walk.done:
            self.done, self.finished_s = True, self.walk.steps[-1].end_s
        elif self.walk.next_s < min(self._timers, default=math.inf):
            self._timers.add(self.walk.next_s)
            self.set_timer(self.walk.next_s)

    def _slowness(self) -> NDArray[np.float64]:
        factors = np.ones(len(self._names))
        factors[[*self._hosts]] = [nic.report().slowness for nic in self._hosts.values()]
        return factors
