"""The part of a recording that one figure is about."""

import bisect
import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from mrclab.model.effects import other_ends
from mrclab.model.layout import Layout
from mrclab.results.month_series import FaultLog
from mrclab.results.recording import WHOLE_FABRIC, FlowSeries, PortSeries, TimelineEvent, TrafficSeries
from mrclab.results.result import Unfinished
from mrclab.units import format_size


@dataclass(frozen=True)
class FlowChoice:
    """Which flows count, by their sizes in bytes, and the percentile that stands for them."""

    percentile: float | str | None = None  # or MEAN
    larger_than: int | None = None
    up_to: int | None = None

    def holds(self, size: int) -> bool:
        return (self.larger_than or 0) < size <= (self.up_to or math.inf)

    @property
    def words(self) -> str:
        rank = f"p{self.percentile:g}" if isinstance(self.percentile, float) else self.percentile
        limits = (("larger than", self.larger_than), ("up to", self.up_to))
        sizes = " and ".join(f"{word} {format_size(size)}" for word, size in limits if size)
        return " ".join(filter(None, (rank, sizes and f"for flows {sizes}")))


@dataclass(frozen=True)
class View:
    """Some traffic entries, and one target's ports, between two times."""

    layout: Layout
    traffic: Sequence[TrafficSeries]
    ports: PortSeries
    events: Sequence[TimelineEvent]
    start_s: float
    end_s: float
    target: str = WHOLE_FABRIC
    choice: FlowChoice = field(default_factory=FlowChoice)
    faults: FaultLog | None = None

    @property
    def flows(self) -> list[FlowSeries]:
        return [flow for traffic in self.traffic for flow in traffic.flows]

    @property
    def has_arrays(self) -> bool:
        """Whether the flow engine recorded it. Only then is `metrics.arrays` imported, and numpy with it."""
        return any(each.rates for each in self.traffic)

    def holds(self, time_s: float) -> bool:
        return self.start_s <= time_s <= self.end_s

    def growth(self, times: Sequence[float], totals: Sequence[float]) -> float:
        return value_at(times, totals, self.end_s) - value_at(times, totals, self.start_s) if totals else 0

    def total(self, counter: str) -> float:
        return sum(self.growth(flow.time_s, flow.counters[counter]) for flow in self.flows)

    def port_total(self, *counters: str) -> float:
        return sum(self.growth(self.ports.time_s, self.ports.counters.get(name, ())) for name in counters)

    @property
    def unfinished(self) -> Unfinished | None:
        """Whether any of its traffic had failed or hung by the end of the window, and should have run in it."""
        due = [each for each in self.traffic if each.counts_until_s > self.start_s]
        if any(each.failed_s is not None and each.failed_s < self.end_s for each in due):
            return "failed"
        return "hung" if any((hung_s := each.hung_s) is not None and hung_s < self.end_s for each in due) else None


def value_at(times: Sequence[float], totals: Sequence[float], time_s: float, ended_s: float | None = None) -> float:
    """A running total between its samples. One that was taken after `ended_s` holds nothing later than that."""
    after = bisect.bisect_right(times, time_s)
    if ended_s is not None and time_s >= ended_s:
        after = len(times)
    if after in (0, len(times)):
        return totals[after - bool(after)] if totals else 0
    next_s = times[after] if ended_s is None else min(times[after], ended_s)
    share = (time_s - times[after - 1]) / (next_s - times[after - 1])
    return totals[after - 1] + share * (totals[after] - totals[after - 1])


def ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def ports_of(layout: Layout, name: str) -> list[range]:
    """Their ids, in runs of one kind of link. For a link, the named end alone, which tells its directions apart."""
    target = layout.target(name)
    if target.matches:
        return [*dict.fromkeys(run for each in layout.expand(name) for run in ports_of(layout, each))]
    if target.node is not None:
        return [*target.ends]
    planes = range(layout.topology.planes)
    lower = [run for plane in planes for run in layout.shape.lower_ends(plane)] if target.kind == "all" else target.ends
    return [*lower, *map(other_ends, lower)]
