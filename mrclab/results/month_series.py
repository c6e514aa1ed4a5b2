"""What is recorded of a job that checkpoints and restarts, and of the faults that it lived through."""

from dataclasses import dataclass, field

from mrclab.results.rate_series import Packed

# What a job's time goes to, in the order of the rows of `MonthSeries.seconds`. All but the first are lost.
USES = {
    "training": "training",
    "healthy_network": "waiting for the healthy network",
    "slowdowns": "slowdowns by the network",
    "stalls": "stalls",
    "network_restarts": "restarts by the network",
    "other_restarts": "restarts by other things",
    "stragglers": "stragglers",
    "checkpoints": "checkpoints",
}
EFFECTIVE = ("training", "healthy_network")  # the steps that were kept, at their healthy pace
OF_THE_NETWORK = ("healthy_network", "slowdowns", "stalls", "network_restarts")
LOSSES = (*USES,)[1:]


@dataclass(frozen=True)
class FaultForm:
    kind: str
    value: str | None
    part: str  # link, transceiver, switch, host, plane or all
    one_way: bool


@dataclass(frozen=True, kw_only=True)
class FaultLog:
    """A column for each fact of a fault."""

    forms: list[FaultForm]
    form: Packed  # a place in `forms`
    port: Packed  # the id of its target's first port
    start_s: Packed
    length_s: Packed  # infinite if it was not repaired


@dataclass(frozen=True, kw_only=True)
class MonthSeries:
    step_s: float  # on the healthy fabric
    edges_s: list[float]  # of the bins
    seconds: Packed  # a row for each of USES, and a column for each bin
    worst_step_s: Packed  # by bin
    restarts_s: list[float]
    restart_faults: list[int]  # places in the drill's FaultLog
    spares: int  # servers
    waited_s: float  # for repairs
    timeout_s: float
    cost_s: Packed  # by fault: the time that is put down to it,
    stall_s: Packed  # the part of that in stalls,
    kind: Packed  # and the place in `kinds` of some traffic that it met
    kinds: list[str]
    qps: int  # between each pair of hosts
    limits: list[str] = field(default_factory=list)  # as in a RateSeries
