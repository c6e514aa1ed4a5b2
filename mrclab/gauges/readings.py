"""A flow's running totals at one moment. A drill takes millions of these, so they are kept plain, and compiled."""

from collections.abc import Iterable, Mapping
from itertools import zip_longest
from operator import add
from typing import Final

from nic_agent.transport.counters import COUNTER_NAMES, QpCounters
from nic_agent.verbs.reports import QpTotals

_PLACED: Final[int] = COUNTER_NAMES.index("placed_bytes")


class FlowReading:
    """The totals are the sender's, but for `placed_bytes` and the time, which are the receiver's."""

    def __init__(self, source: str, destination: str, sent: QpTotals, received: QpTotals) -> None:
        self.source = source
        self.destination = destination
        self.time_s = received[0]
        self.values = list(sent[1])  # of `COUNTER_NAMES`
        self.values[_PLACED] = received[1][_PLACED]
        self.plane_packets = sent[2]
        self.algorithm_counters = sent[3]

    @property
    def counters(self) -> QpCounters:
        return QpCounters(*self.values)

    @property
    def placed_bytes(self) -> int:
        placed: int = self.values[_PLACED]
        return placed

    def goodput_bps(self, since: "FlowReading") -> float:
        return (self.placed_bytes - since.placed_bytes) * 8 / (self.time_s - since.time_s)

    def plus(self, earlier: "FlowReading | None") -> "FlowReading":
        """With the totals of another QP of the same pair."""
        if earlier is None:
            return self
        planes = [a + b for a, b in zip_longest(earlier.plane_packets, self.plane_packets, fillvalue=0)]
        algorithms = sum_counters((earlier.algorithm_counters, self.algorithm_counters))
        totals = self.time_s, tuple(map(add, earlier.values, self.values)), planes, algorithms
        return FlowReading(self.source, self.destination, totals, totals)

    def zeroed(self, time_s: float) -> "FlowReading":
        """As the flow was then, before it began."""
        algorithms = dict.fromkeys(self.algorithm_counters, 0.0)
        totals = time_s, _ZEROS, [0] * len(self.plane_packets), algorithms
        return FlowReading(self.source, self.destination, totals, totals)


_ZEROS: Final = QpCounters().values()


def sum_counters(counters: Iterable[Mapping[str, float]]) -> dict[str, float]:
    """Several QPs' counters of their algorithms, summed by name."""
    totals: dict[str, float] = {}
    for each in counters:
        for name, value in each.items():
            totals[name] = totals.get(name, 0) + value
    return totals
