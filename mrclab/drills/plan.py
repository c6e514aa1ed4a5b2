"""A drill's traffic and timeline once they are checked: plain data, which can be compared, changed and pickled.

Times are seconds from the start of the drill, after any slowdown.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from mrclab.jobs.training import Training
from mrclab.model.algorithms import ALGORITHM_KEYS
from mrclab.model.faults import Fault
from mrclab.model.topology import Topology
from mrclab.results.questions import Question
from mrclab.results.recording import TrafficSeries
from mrclab.workloads.matrix import ENDLESS, Matrix


@dataclass(frozen=True, kw_only=True)
class QpChoice:
    """How each pair of hosts is connected. What is None comes from the topology."""

    transport: str
    qps: int = 1
    evs: int | None = None
    congestion_control: str | None = None
    path_selection: str | None = None

    def as_options(self) -> dict[str, Any]:
        """For a workload."""
        return dict(vars(self))


@dataclass(frozen=True, kw_only=True)
class Writes:
    """One from each source to the destination in the same place, all at once."""

    sources: tuple[str, ...]
    destinations: tuple[str, ...]
    seeds: tuple[int, ...]
    size: int | None  # None: they have no end
    message_bytes: int
    pins: tuple[tuple[int, ...], ...] = ()  # the only EVs of each, if they are pinned


@dataclass(frozen=True, kw_only=True)
class Flows:
    matrix: Matrix
    keep_qps: bool
    concurrency: int
    seed: int
    pins: tuple[int, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Steps:
    """A collective that repeats, with `compute_s` before each. In bursts that is the silence."""

    pattern: str
    hosts: tuple[str, ...]
    size: int
    iterations: int | None
    compute_s: float
    seed: int
    pins: tuple[int, ...] = ()
    senders: tuple[int, ...] = ()  # of bursts: how many in each, over and over


@dataclass(frozen=True, kw_only=True)
class TcpFlow:
    source: str
    destination: str
    streams: int
    via: str | None
    over: str | None = None  # the transport of the channels that carry it, if any do


Load = Writes | Flows | Steps | Training | TcpFlow


@dataclass(frozen=True)
class PlannedTraffic:
    """One entry under `traffic`. `kind` is the key that it was written with."""

    name: str
    kind: str
    start_s: float
    end_s: float
    qp: QpChoice
    load: Load

    @property
    def transport(self) -> str:
        return self.qp.transport

    @property
    def has_steps(self) -> bool:
        return isinstance(self.load, Steps | Training)

    @property
    def has_flow_times(self) -> bool:
        if isinstance(self.load, Flows):
            return any(flow.size != ENDLESS for flow in self.load.matrix.flows)
        return isinstance(self.load, Writes) and self.load.size is not None


def empty_series(planned: PlannedTraffic, topology: Topology) -> TrafficSeries:
    """For an engine to record it in."""
    times = {"start_s": planned.start_s, "end_s": planned.end_s, "planned_end_s": planned.end_s}
    keys = ALGORITHM_KEYS if planned.transport == "mrc" else ()
    given: dict[str, Any] = times | {key: getattr(planned.qp, key) or getattr(topology, key) for key in keys}
    return TrafficSeries(name=planned.name, kind=planned.kind, transport=planned.transport, **given)


@dataclass(frozen=True)
class PlannedFault:
    start_s: float
    end_s: float | None  # None: it lasts to the end
    fault: Fault

    def in_words(self, slowdown: float) -> str:
        return f"{self.fault.sped_up(slowdown)} {_when(self.start_s, self.end_s, slowdown)}"


def planned_fault(fault: Fault, start_s: float, end_s: float | None) -> PlannedFault:
    """A reboot ends by itself."""
    if fault.kind == "reboot" and (end_s is None or start_s + fault.amounts[0] < end_s):
        end_s = start_s + fault.amounts[0]
    return PlannedFault(start_s, None if end_s == math.inf else end_s, fault)


def beats(fault: Fault, start_s: float, end_s: float, duration_s: float) -> Iterator[tuple[float, float]]:
    """A flap's times down; any other fault's one time."""
    down_s, up_s = fault.amounts if fault.kind == "flap" else (math.inf, math.inf)
    while start_s < min(end_s, duration_s):
        yield start_s, min(end_s, start_s + down_s)
        start_s += down_s + up_s


@dataclass(frozen=True)
class Trigger:
    """Fires while the last `window_s` keep the question's bounds, if its part has not changed for `hold_s`."""

    question: Question
    window_s: float
    hold_s: float
    allows: bool
    words: str


@dataclass(frozen=True)
class PlannedDenial:
    """With `when` it is a reaction, which is armed between its two times."""

    start_s: float
    end_s: float | None
    target: str
    when: Trigger | None = None

    def in_words(self, slowdown: float) -> str:
        verb, condition = ("allow" if self.when.allows else "deny", self.when.words) if self.when else ("deny", "")
        return f"{verb} {self.target} {_when(self.start_s, self.end_s, slowdown)} {condition}".rstrip()


@dataclass(frozen=True)
class PlannedMaps:
    """Map after map, of `length_s` each, until one ends after `until_s`."""

    start_s: float
    until_s: float
    length_s: float
    deny: bool

    def in_words(self, slowdown: float) -> str:
        return f"map{' and deny' * self.deny} {_when(self.start_s, self.until_s, slowdown)}"


def _when(start_s: float, end_s: float | None, slowdown: float) -> str:
    """On the clock of the drill's file."""
    return f"from {start_s / slowdown:g} s" + ("" if end_s is None else f" to {end_s / slowdown:g} s")


PlannedEvent = PlannedFault | PlannedDenial | PlannedMaps
