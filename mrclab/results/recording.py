"""What a drill records. Its JSON form is these fields under these names.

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
    """Something that the timeline did."""

    time_s: float  #: when it happened
    action: str  #: `fault`, `heal`, `deny`, `allow`, `map`, or `routing` for a change of a leaf's routes
    text: str  #: the event, in words
    kind: str | None = None  #: the kind of a fault
    target: str | None = None  #: the part of the fabric that it concerns
    end_s: float | None = None  #: when it was undone, if it was
    #: a fault's `kind`, `target`, `value`, `one_way` and any `match`; or a map's `start_s` and `faults`
    details: dict[str, Any] = field(default_factory=dict)


@dataclass(kw_only=True)
class EvChange:
    time_s: float  #: when the state changed
    ev: int  #: the EV's number
    plane: int  #: the plane of its path
    route: list[str]  #: the nodes along its path, hosts included. `?` stands for all that the switches choose
    state: str  #: the new state: `GOOD`, `SKIP`, `ASSUMED_BAD` or `DENIED`
    cause: str  #: why it changed, like `lost` or `probed`
    lost_at_s: float | None = None  #: of a retirement: when the first of the lost packets was sent


@dataclass(kw_only=True)
class FlowSeries:
    """One QP, or in a matrix all of a pair's. Each counter is a running total, with a value for each of `time_s`."""

    source: str  #: the sending host
    destination: str  #: the receiving host
    time_s: list[float] = field(default_factory=list)  #: the times of the samples
    #: running totals at each of `time_s`: `placed_bytes` of payload stored for the first time; data `packets` sent, and
    #: `retransmits` among them; packets reported `trimmed` or `marked`, or given up for `lost`; `timeouts`; packets
    #: `recovered` by a resend, and their summed `recovery_s`; and the algorithms' own counters
    counters: dict[str, list[float]] = field(default_factory=dict)
    #: running totals of the data packets sent, for each sample and then for each plane
    plane_packets: list[list[int]] = field(default_factory=list)
    ev_changes: list[EvChange] = field(default_factory=list)  #: the changes of its EVs' states
    #: where switches hash: the switches, other than leaves, at which it was seen, in order along the path
    spines: list[str] | None = None
    finished_s: float | None = None  #: when its workload had sent all that it had to
    #: the start and end of each time in which it had a write outstanding, and delivered nothing in order
    stalls: Spans = field(default_factory=list)
    hung_s: float | None = None  #: when it stopped for good, if it did so and did not fail


@dataclass(kw_only=True)
class StepRecord:
    start_s: float  #: when the step began
    end_s: float  #: when it ended
    bus_bandwidth_bps: float | None = None  #: a collective's bus bandwidth in this step. None for a job
    compute_s: float = 0.0  #: the compute with which it began: the longest of any host
    #: by use, the seconds of a job's step: `compute`, `bubble`, and what each kind of communication added
    parts: dict[str, float] = field(default_factory=dict)

    @property
    def exposed_s(self) -> float:
        return sum(self.parts.get(kind, 0) for kind in COMMUNICATION)

    @property
    def seconds(self) -> float:
        return self.end_s - self.start_s


@dataclass(kw_only=True, slots=True)
class FlowRecord:
    """One flow of a given size, from its start until its sender knew that all of it had arrived."""

    source: str  #: the sending host
    destination: str  #: the receiving host
    size: int  #: its payload, in bytes
    start_s: float | None  #: when it started. None if it never did
    time_s: float | None  #: how long it took. None if it did not finish
    ideal_s: float | None  #: the least time that the healthy, idle fabric allows. None on unlimited links

    @property
    def taken_s(self) -> float:
        return math.inf if self.time_s is None else self.time_s

    @property
    def slowdown(self) -> float:
        return self.taken_s / self.ideal_s if self.ideal_s else math.inf


@dataclass(kw_only=True)
class TrafficSeries:
    name: str  #: the entry's name
    kind: str  #: its kind of traffic, like `write` or `allreduce`
    transport: str  #: `mrc`, `roce` or `tcp`
    start_s: float  #: when it started
    end_s: float  #: when it was stopped, or the last of its transfers finished or failed
    finished: bool = False  #: whether it sent all that it had to
    errors: list[str] = field(default_factory=list)  #: why its transfers failed
    time_s: list[float] = field(default_factory=list)  #: the times of the samples
    #: a running total, at each of `time_s`, of the bytes that were compared at the receiver and were right
    verified_bytes: list[int] = field(default_factory=list)
    corrupt_bytes: int = 0  #: the bytes that were compared and were wrong
    #: one for each QP, or for each pair of hosts of `matrix` and `arrivals`
    flows: list[FlowSeries] = field(default_factory=list)
    steps: list[StepRecord] = field(default_factory=list)  #: the steps of a collective or a job
    #: one for each flow that has a size, in the order of the matrix
    flow_records: list[FlowRecord] = field(default_factory=list)
    planned_end_s: float | None = None  #: when the drill was to stop it
    congestion_control: str | None = None  #: the algorithm of MRC traffic, with the settings that were given
    path_selection: str | None = None  #: its path selector, with the settings that were given
    #: the start and end of each time in which a write was outstanding, and no flow delivered anything in order
    stalls: Spans = field(default_factory=list)
    #: the same for times in which a write was outstanding, and no message arrived whole
    waits: Spans = field(default_factory=list)
    failed_s: float | None = None  #: when the first of its transfers failed
    rates: RateSeries | None = None  #: what the flow engine records in the place of `flows` and `flow_records`
    job: JobSeries | None = None  #: only of a training job or a trace
    #: only of a job that checkpoints and restarts. Its `steps` then has one healthy step
    month: MonthSeries | None = None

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
    """Sums over the ports of one target."""

    ports: int  #: how many ports the target has
    time_s: list[float] = field(default_factory=list)  #: the times of the samples
    #: running totals over those ports, at each of `time_s`: `tx_bytes`, `marks`, `trims`, `queue_drops`, `link_drops`,
    #: `transit_drops` and `corrupted`, and with PFC `pauses_sent`, `paused_ns` and `watchdog_trips`. `waiting_bytes` is
    #: the part of `tx_bytes` that is still queued, and `queue_bytes` is the deepest switch queue
    counters: dict[str, list[float]] = field(default_factory=dict)
    #: by port, a running total of the time for which PFC paused it. Only `all` has any
    paused_s: dict[str, list[float]] = field(default_factory=dict)


@dataclass(kw_only=True)
class Series:
    traffic: list[TrafficSeries] = field(default_factory=list)  #: one for each traffic entry
    #: by target: `all`, and each one that the drill measures
    ports: dict[str, PortSeries] = field(default_factory=dict)
    metrics: list[str] | None = None  #: the metrics that the engine measures. None if it measures all
    fabric: FabricUse | None = None  #: only from the flow engine
    faults: FaultLog | None = None  #: the faults of a month, in the place of `events`
