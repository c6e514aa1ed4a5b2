"""The records in which a NIC reports to its clients."""

from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

from nic_agent.policies.ev import EvState
from nic_agent.policies.ev_event import EvEvent
from nic_agent.transport.counters import NicCounters, QpCounters
from nic_agent.transport.gaps import Span


class QpReport(NamedTuple):
    """One QP at one moment."""

    time_s: float
    counters: QpCounters
    error: str | None
    plane_packets: list[int]
    paths_used: int
    retirements: int = 0
    entropy: int | None = None  # of a QP that keeps to one path
    cwnd_bytes: float | None = None  # this and the next are None until an MRC QP has posted a write
    rtt_s: float | None = None
    algorithm_counters: dict[str, float] | None = None  # of its controller and its selector, like `nscc.decreases`

    def as_dict(self) -> dict[str, Any]:
        return {key: value for key, value in self._asdict().items() if key != "counters"} | self.counters.as_dict()


# The next two are plain tuples, because a drill asks every QP for them many times.
# The part of a report that is sampled: the time, the counters' values, `plane_packets` and `algorithm_counters`.
QpTotals = tuple[float, tuple[Any, ...], list[int], dict[str, float]]
# What has happened to a QP since it was last asked: its EV events, and the spans in which no write was outstanding,
# nothing was added to the data received in order, and no receive completed. One that has not ended comes again, longer.
QpHistory = tuple[list[EvEvent], list[Span], list[Span], list[Span]]


@dataclass(slots=True)
class DeviceCounters:
    """How the process around a NIC has fared. In virtual time only the frames are counted."""

    tx_frames: int = 0
    rx_frames: int = 0
    send_errors: int = 0  # frames that the kernel refused to send
    socket_drops: int = 0
    stalled_s: float = 0.0  # time by which the agent was too late to keep its ports busy
    worker_cpu_s: float = 0.0


@dataclass(frozen=True, slots=True)
class NicReport:
    """One NIC at one moment, over all its clients."""

    time_s: float
    totals: QpCounters  # QPs that are gone included
    frames: NicCounters
    device: DeviceCounters
    ports_up: list[bool]
    slowness: float
    qps: int
    regions: int
    writing_to: list[str] = field(default_factory=list)  # addresses, if a QP that is still open has sent them any write
    data_to: dict[str, list[str]] = field(default_factory=dict)  # by address: the transports that write data to it now

    def as_dict(self) -> dict[str, Any]:
        parts = (self, self.totals, self.frames, self.device)
        values = {each.name: getattr(part, each.name) for part in parts for each in fields(part)}
        return {name: value for name, value in values.items() if name not in ("totals", "frames", "device")}


class PathReport(NamedTuple):
    """One EV over all QPs to a peer: their counters summed, and the worst of their states."""

    ev: int  #: the EV's number
    plane: int  #: the plane of its path
    state: EvState  #: `GOOD`, `SKIP`, `ASSUMED_BAD` or `DENIED`
    active: bool  #: whether a QP has it in use. A spare is not active
    port_up: bool  #: whether its plane's port is up at both hosts
    sending: bool  #: whether this is of a running write, and not of the last one
    rtt_s: float  #: its round trip, as the NIC measured it
    packets: int  #: the data packets sent on it
    losses: int  #: those that were lost
    marks: int  #: those that were marked with ECN
    trims: int  #: those that were trimmed
    retirements: int  #: how often it was retired
    entropy: int  #: the flow label and UDP source port that carry it. Where switches hash, the first QP's
