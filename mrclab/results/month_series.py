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
    kind: str  #: the kind of fault
    value: str | None  #: its value, as for `mrclab fault`
    part: str  #: `link`, `transceiver`, `switch`, `host`, `plane` or `all`
    one_way: bool  #: whether it hits one direction only


@dataclass(frozen=True, kw_only=True)
class FaultLog:
    """A column for each fact of a fault."""

    forms: list[FaultForm]  #: the different forms that the faults have
    form: Packed  #: each fault's place in `forms`
    port: Packed  #: the id of its target's first port
    start_s: Packed  #: when it began
    length_s: Packed  #: how long it lasted. It is infinite if it was not repaired


@dataclass(frozen=True, kw_only=True)
class MonthSeries:
    step_s: float  #: a step's time on the healthy fabric
    edges_s: list[float]  #: the edges of the bins into which the time is divided
    #: a column for each bin, and a row for each use of the time: training, the healthy network, slowdowns, stalls,
    #: restarts by the network, other restarts, stragglers and checkpoints
    seconds: Packed
    worst_step_s: Packed  #: the longest step in each bin
    restarts_s: list[float]  #: when the job failed, and had to restart
    restart_faults: list[int]  #: for each restart, the place of its fault in `series.faults`
    spares: int  #: how many servers were spares
    waited_s: float  #: how long the job waited for repairs
    timeout_s: float  #: the job fails if it has stood still for this long
    cost_s: Packed  #: for each fault, the lost time that is put down to it
    stall_s: Packed  #: for each fault, the part of that time in stalls
    kind: Packed  #: for each fault, the place in `kinds` of some traffic that it met
    kinds: list[str]  #: the kinds of the job's traffic
    qps: int  #: how many QPs each pair of hosts has
    #: what it met that the flow engine cannot model, in a few words each
    limits: list[str] = field(default_factory=list)
