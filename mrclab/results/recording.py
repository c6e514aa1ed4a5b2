"""What a drill records. Its JSON form is these fields under these names; docs/drills.md describes them.

Times count from the start of the drill. Stored results must open in every later release: add fields with defaults,
and never rename one.
"""

import math
from dataclasses import dataclass, field, fields, replace
from typing import Any

from mrclab.results.job_series import COMMUNICATION, JobSeries
from mrclab.results.month_series import FaultLog, MonthSeries
from mrclab.results.rate_series import FabricUse, RateSeries

WHOLE_FABRIC = "all"
HANG_RTTS = (5, 15)  # a last stall is a hang if it has lasted half of its traffic's run, within these limits
Span = tuple[float, float]  # a start and an end
Spans = list[Span]


@dataclass(kw_only=True)
class TimelineEvent:
    """Something that the timeline did. `end_s` is when it was undone, if it was."""

    time_s: float
    action: str
    text: str
    kind: str | None = None  # of a fault
    target: str | None = None
    end_s: float | None = None
    details: dict[str, Any] = field(default_factory=dict)


@dataclass(kw_only=True)
class EvChange:
    time_s: float
    ev: int
    plane: int
    route: list[str]  # the nodes along it, hosts included; "?" is all that the switches choose
    state: str
    cause: str
    lost_at_s: float | None = None


@dataclass(kw_only=True)
class FlowSeries:
    """One QP, or in a matrix all of a pair's. Each counter is a running total, with a value for each of `time_s`."""

    source: str
    destination: str
    time_s: list[float] = field(default_factory=list)
    counters: dict[str, list[float]] = field(default_factory=dict)
    plane_packets: list[list[int]] = field(default_factory=list)  # by sample, then by plane
    ev_changes: list[EvChange] = field(default_factory=list)
    spines: list[str] | None = None  # the switches, other than leaves, at which a hashed flow was seen
    finished_s: float | None = None  # when its workload had sent all that it had to
    stalls: Spans = field(default_factory=list)  # it had a write outstanding, and delivered nothing in order
    hung_s: float | None = None  # when it stopped for good, if it did so and did not fail


@dataclass(kw_only=True)
class StepRecord:
    start_s: float
    end_s: float
    bus_bandwidth_bps: float | None = None  # a job has none
    compute_s: float = 0.0  # with which it began: the longest of any host
    parts: dict[str, float] = field(default_factory=dict)  # of a job: compute, bubble, and each kind of communication

    @property
    def exposed_s(self) -> float:
        return sum(self.parts.get(kind, 0) for kind in COMMUNICATION)

    @property
    def seconds(self) -> float:
        return self.end_s - self.start_s


@dataclass(kw_only=True, slots=True)
class FlowRecord:
    """One flow of a given size, from its start until its sender knew that all of it had arrived."""

    source: str
    destination: str
    size: int
    start_s: float | None  # None: it never started
    time_s: float | None  # None: it did not finish
    ideal_s: float | None  # the least that the healthy, idle fabric allows. None on unlimited links

    @property
    def taken_s(self) -> float:
        return math.inf if self.time_s is None else self.time_s

    @property
    def slowdown(self) -> float:
        return self.taken_s / self.ideal_s if self.ideal_s else math.inf


@dataclass(kw_only=True)
class TrafficSeries:
    name: str
    kind: str
    transport: str
    start_s: float
    end_s: float  # when it was stopped, or the last of its transfers finished or failed
    finished: bool = False  # it sent all that it had to
    errors: list[str] = field(default_factory=list)
    time_s: list[float] = field(default_factory=list)
    verified_bytes: list[int] = field(default_factory=list)
    corrupt_bytes: int = 0
    flows: list[FlowSeries] = field(default_factory=list)
    steps: list[StepRecord] = field(default_factory=list)
    flow_records: list[FlowRecord] = field(default_factory=list)
    planned_end_s: float | None = None
    congestion_control: str | None = None  # of MRC traffic, with the settings that were given
    path_selection: str | None = None
    stalls: Spans = field(default_factory=list)  # a write was outstanding, and no flow delivered anything in order
    waits: Spans = field(default_factory=list)  # a write was outstanding, and no message arrived whole
    failed_s: float | None = None  # when the first of its transfers failed
    rates: RateSeries | None = None  # the flow engine records these in the place of `flows` and `flow_records`
    job: JobSeries | None = None
    month: MonthSeries | None = None  # of a job that checkpoints and restarts. Its `steps` has one healthy step

    def __post_init__(self) -> None:
        """The results of earlier releases know only when the whole entry ended."""
        if self.errors and self.failed_s is None:
            self.failed_s = self.end_s
        if self.finished:
            self.flows = [replace(f, finished_s=self.end_s) if f.finished_s is None else f for f in self.flows]

    @property
    def hung_s(self) -> float | None:
        times = [self.rates.hung_s] if self.rates else (flow.hung_s for flow in self.flows)
        return min((time_s for time_s in times if time_s is not None), default=None)

    @property
    def limits(self) -> list[str]:
        """What it met that the flow engine cannot model."""
        return model.limits if (model := self.rates or self.month) else []

    @property
    def has_run(self) -> bool:
        return bool(self.flows or self.rates or self.job)

    @property
    def was_cut_off(self) -> bool:
        """Whether any flow that has a size did not get to its end."""
        return bool(self.rates and self.rates.unfinished) or any(flow.time_s is None for flow in self.flow_records)

    def all_flow_records(self) -> list[FlowRecord]:
        """As objects, whichever engine recorded them."""
        if self.rates is None or self.rates.flows is None:
            return self.flow_records
        columns = [getattr(self.rates.flows, each.name).array.tolist() for each in fields(FlowRecord)]
        return [
            FlowRecord(
                source=f"h{source}",
                destination=f"h{destination}",
                size=size,
                start_s=start_s if start_s < math.inf else None,
                time_s=time_s if time_s < math.inf else None,
                ideal_s=ideal_s,
            )
            for source, destination, size, start_s, time_s, ideal_s in zip(*columns, strict=True)
        ]

    def longest_gap_s(self, rtt_s: float) -> float:
        """That is no hang."""
        return max(HANG_RTTS[0] * rtt_s, min(HANG_RTTS[1] * rtt_s, (self.end_s - self.start_s) / 2))

    @property
    def counts_until_s(self) -> float:
        """Traffic that has failed counts for as long as it should have run."""
        return (self.planned_end_s or math.inf) if self.errors else self.end_s


@dataclass(kw_only=True)
class PortSeries:
    """Sums over the ports of one target, as running totals; but `queue_bytes` is the deepest switch queue.

    `tx_bytes` has all that a port has taken, and `waiting_bytes` is the part of that which is still in its queue.
    """

    ports: int
    time_s: list[float] = field(default_factory=list)
    counters: dict[str, list[float]] = field(default_factory=dict)
    paused_s: dict[str, list[float]] = field(default_factory=dict)  # of the whole fabric: by each port that PFC paused


@dataclass(kw_only=True)
class Series:
    traffic: list[TrafficSeries] = field(default_factory=list)
    ports: dict[str, PortSeries] = field(default_factory=dict)  # by target
    metrics: list[str] | None = None  # those that the engine measures. None: all
    fabric: FabricUse | None = None  # of the flow engine
    faults: FaultLog | None = None  # of a month, in the place of events
