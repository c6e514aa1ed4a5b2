"""Adds tasks to a graph. It takes real times and sizes, and stores them as the lab plays them."""

import itertools
import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from mrclab.jobs import fitted
from mrclab.jobs.collectives import Spread, check_pairs
from mrclab.jobs.graph import COMPUTE, NONE, Graph, Hosts, Task
from mrclab.model.servers import servers_of
from mrclab.model.topology import Topology


class Channel(NamedTuple):
    """A spread in a graph. Its collectives take turns, as on one communicator."""

    queue: int
    exchange: int
    fabric: float  # the most that a pair sends, for each byte of the buffer
    inside: float  # likewise for a GPU within its server,
    all_inside: float  # and for all of them together
    hops: int


class Builder:
    def __init__(self, lanes: list[Hosts], topology: Topology, scale_up_rate_bps: float, shrink: float) -> None:
        self.graph, self.servers = Graph(lanes), np.array(servers_of(topology))
        self._bytes_per_s = (topology.scale_up_rate_bps or scale_up_rate_bps) / 8 * fitted.SCALE_UP_EFFICIENCY
        self._hop_s = topology.round_trip_s / 2 / (topology.slow_motion or 1)
        self._shrink, self._time_scale = shrink, (topology.slow_motion or 1) / shrink
        self._queues, self._pairs = itertools.count(), 0

    def new_queue(self) -> int:
        return next(self._queues)

    def channel(self, spread: Spread) -> Channel:
        exchange, most = NONE, float(spread.pairs.weights.max(initial=0))
        if most:
            self._pairs += len(spread.pairs.sources)
            check_pairs(self._pairs)
            exchange = len(self.graph.exchanges)
            self.graph.exchanges.append(spread.pairs._replace(weights=spread.pairs.weights / most))
        inside = float(spread.inside.max(initial=0)), float(spread.inside.sum())
        return Channel(self.new_queue(), exchange, most, *inside, spread.hops)

    def compute(self, lane: int, after: Iterable[int], seconds: float, label: str, queue: int = NONE) -> int:
        return self._add(Task(COMPUTE, lane, (*after,), seconds * self._time_scale, queue, label=label))

    def send(
        self,
        kind: str,
        lane: int,
        after: Iterable[int],
        channel: Channel,
        size: float,
        times: int = 1,
        crossing: float = 1,
    ) -> int:
        """A buffer of `size`, so many `times` in a row. Only the share `crossing` of it has to take the fabric."""
        each_s = size * channel.inside / self._bytes_per_s + fitted.SCALE_UP_LATENCY_S if channel.inside else 0
        waits = max(0, times * channel.hops - 1) * (channel.exchange != NONE)  # the engine has the last hop's latency
        self.graph.scale_up_bytes[kind] += times * size * channel.all_inside / self._shrink
        seconds = (times * each_s + waits * self._hop_s) * self._time_scale
        sent = max(1, math.ceil(times * size * crossing * channel.fabric / self._shrink))
        return self._add(Task(kind, lane, (*after,), seconds, channel.queue, channel.exchange, sent))

    def _add(self, task: Task) -> int:
        self.graph.tasks.append(task)
        return len(self.graph.tasks) - 1
