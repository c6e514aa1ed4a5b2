"""What the flow engine measures, what it refuses, and what it runs only with a caveat."""

from collections import Counter
from collections.abc import Iterator

from mrclab.drills.drill import Drill
from mrclab.drills.plan import Flows, PlannedMaps, PlannedTraffic, Steps, TcpFlow, Writes
from mrclab.errors import BadInput
from mrclab.jobs.job import Job
from mrclab.jobs.training import Training
from mrclab.model.topology import Topology
from mrclab.workloads.stream import MESSAGE_BYTES

MEASURED = (
    *("goodput", "slowest_sender", "fairness", "job_fairness", "completion_time", "failures", "hangs"),
    *("flow_time", "flow_slowdown", "finished_flows", "unfinished_flows"),
    *("mfu", "exposed_communication"),
    *("steps", "step_time", "worst_step_time", "bus_bandwidth", "injected_faults", "capacity_left", "link_use"),
)
MEASURED_IN_A_MONTH = (
    *("effective_time", "lost_gpu_hours", "network_cost", "restarts", "network_restarts"),
    *("steps", "step_time", "worst_step_time", "mfu", "exposed_communication", "injected_faults"),
)
MAX_FLOWS = 500_000  # in all entries together, which keeps a result small
MAX_STEPS = 50_000
MAX_TASKS = 5_000_000  # in all the steps of a job
MAX_PHASES = 200_000  # of the timeline, in which each beat of a flap counts
FEW_PACKETS = 64
_SLOWEST_STEP = 20  # times its ideal, which is an MFU of 5%

MODEL_NOTE = (
    "These figures are from the flow engine, which is a model of rates. It moves no packets, and verifies no bytes."
)
MONTH_NOTE = "It played one healthy step of each job, and worked out what each fault would do to that step."
# Each completes the sentence "the model leaves out".
SMALL_MESSAGES = "the timing of short messages"
PAUSES = "spreading pauses"
DCQCN = "how DCQCN settles"
TWO_BOTTLENECKS = "how flows with two bottlenecks really share"
LOSS = "the luck of random loss"
LOPSIDED = "how MRC leans away from a far weaker plane"
THRONG = "the trims of many QPs in one queue"
RETRIES = "the luck of RoCE's short timeouts"
CROWDED = "the shortest of a crowd of faults"


def beyond_flows(drill: Drill) -> str | None:
    """Why the engine cannot run it, if that is so."""
    topology, loads = drill.topology, [each.load for each in drill.traffic]
    for applies, what in (
        (topology.is_drawn, "a drawn fabric"),
        (topology.link_rate_bps is None, "link_rate: unlimited"),
        (topology.blank != "none", "a blank fabric"),
        (topology.external, "an external host"),
        (not loads, "a drill without traffic"),
        (any(isinstance(event, PlannedMaps) for event in drill.timeline), "a map"),
        (drill.reactions, "a reaction"),
        (any(fault.match for fault in drill.faults), "a fault with a match"),
        ("pause-storm" in drill.fault_kinds, "a pause storm"),
        (any(not isinstance(load, TcpFlow) and load.pins for load in loads), "traffic that is pinned to paths"),
        (len({each.transport for each in drill.traffic}) > 1, "MRC beside RoCE"),
        (len({is_weighted(topology, each) for each in drill.traffic}) > 1, "the selector weighted beside another"),
    ):
        if applies:
            return f"{what} needs packets, which --engine virtual has"
    if (flows := sum(map(_flow_count, loads))) > MAX_FLOWS:
        return f"this traffic has {flows:,} flows, and the flow engine takes {MAX_FLOWS:,} at most"
    return None


def check_steps(drill: Drill) -> None:
    """Refuse at once a job that would surely make more steps than are played one by one."""
    for traffic in () if drill.is_month else drill.traffic:
        if isinstance(load := traffic.load, Training) and isinstance(load.work, Job) and load.iterations is None:
            step_s = _SLOWEST_STEP * load.work.ideal_s * (drill.topology.slow_motion or 1) / load.shrink
            most = min(MAX_STEPS, MAX_TASKS // len(load.graph(drill.topology).tasks))
            if traffic.end_s - traffic.start_s > most * step_s:
                raise BadInput(too_many_steps(traffic.name, most))


def too_many_steps(name: str, most: int) -> str:
    advice = "set iterations, shorten the drill, or give it checkpoint and restart"
    return f"{name} makes over {most:,} steps, the most that the flow engine plays of it one by one; {advice}"


def is_weighted(topology: Topology, traffic: PlannedTraffic) -> bool:
    return (
        traffic.transport == "mrc" and (traffic.qp.path_selection or topology.path_selection).split()[0] == "weighted"
    )


def limits_of(drill: Drill, traffic: PlannedTraffic) -> Iterator[str]:
    """Those that can be told before it runs."""
    topology, load, kinds = drill.topology, traffic.load, drill.fault_kinds
    if traffic.transport == "mrc":
        controller = traffic.qp.congestion_control or topology.congestion_control
        selector = traffic.qp.path_selection or topology.path_selection
        if controller != "nscc" or selector not in ("mrc", "weighted"):
            yield "any algorithm but nscc, mrc and weighted with their usual settings"
        elif topology.additions != Topology.additions or not topology.trimming:
            yield "MRC without the lab's additions, or without trimming"
        if topology.routing != "srv6" or (traffic.qp.evs or topology.evs) < Topology.evs or not topology.retire:
            yield "MRC that does not spray over all its good paths"
    if topology.routing == "adaptive" and "rate" in kinds:  # a switch does not see that a link further on is slow
        yield PAUSES
    if topology.sites > 1:
        yield "how near and far flows share"
    for kind, words in (("delay", "added delay"), ("flap", "how a path that flaps is shunned")):
        if kind in kinds:
            yield words
    if isinstance(load, Writes) and load.message_bytes < MESSAGE_BYTES:
        yield "how small messages limit what is under way"
    if isinstance(load, Flows):
        flows = load.matrix.flows
        crowd = max(Counter((flow.source, flow.start_s, flow.trigger) for flow in flows).values())
        if crowd > load.concurrency or any(flow.connection for flow in flows):
            yield "flows that wait their turn at the sender"


def _flow_count(load: object) -> int:
    if isinstance(load, Flows):
        return len(load.matrix.flows)
    return len(load.sources) if isinstance(load, Writes) else len(load.hosts) if isinstance(load, Steps) else 0
