"""Every metric, with its unit, its direction and what unfinished traffic does to it. A `#:` comment defines each."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from functools import partial

from mrclab.results.metrics import fabric, flows, jobs, maps, months, paths, traffic
from mrclab.results.metrics.months import or_in_a_month
from mrclab.results.view import View, ratio

HIGHER, LOWER, NEITHER = 1, -1, 0  # which way is better


class IfUnfinished(Enum):
    """What becomes of a figure whose traffic has failed or hung. Summaries rank it last in every case."""

    COUNTED = "the figure takes it into account"
    CUT_SHORT = "the figure covers only what ran, and would have grown"
    NO_VALUE = "a figure of what did finish would flatter it, so there is none"


@dataclass(frozen=True)
class Metric:
    """`measure` gives None if there is nothing to measure, and infinity if what it times never ended."""

    unit: str  # a key of units.UNITS
    measure: Callable[[View], float | None]
    better: int
    if_unfinished: IfUnfinished
    # "paths" takes a target as well as `of`, "ports" only a target, and "jobs" neither. "steps" needs a collective or a
    # job, "training" a job, "month" one that restarts, and "flows" needs flows that have a size.
    source: str = "traffic"
    windowed: bool = True
    needs_rate: bool = False  # it means nothing with unlimited links
    takes_percentile: bool = False
    needs_trouble: bool = False  # it has nothing to measure if nothing went wrong

    def direction(self, at_least: float | None = None, at_most: float | None = None) -> int:
        """A check's one bound gives a way to a metric that has none. One that asks for trouble takes its way away."""
        bounded = (at_least is not None) - (at_most is not None)
        return NEITHER if self.better and bounded == -self.better else self.better or bounded


_COUNTED, _CUT_SHORT, _NO_VALUE = IfUnfinished


def _whole(amount: float) -> int:
    """Upward, so that an event on the edge of a window cannot hide from `at_most: 0`."""
    return math.ceil(round(amount, 6))


def _count(counter: str, better: int = LOWER) -> Metric:
    return Metric("count", lambda view: _whole(view.total(counter)), better, _CUT_SHORT)


def _port_count(*counters: str, better: int = LOWER) -> Metric:
    return Metric("count", lambda view: _whole(view.port_total(*counters)), better, _CUT_SHORT, "ports")


def _share_of_packets(counter: str) -> Metric:
    return Metric("share", lambda view: ratio(view.total(counter), view.total("packets")), LOWER, _COUNTED)


def _recovery_time(view: View) -> float | None:
    return ratio(view.total("recovery_s"), view.total("recovered"))


def _corrupt_bytes(view: View) -> int:
    return sum(each.corrupt_bytes for each in view.traffic)


def _failures(view: View) -> int:
    return sum(each.rates.failures if each.rates else len(each.errors) for each in view.traffic)


METRICS: dict[str, Metric] = {
    #: payload stored for the first time, over the time for which each receiving host had traffic running. Line rate is
    #: `planes × link_rate`, and headers leave 96.7% of it
    "goodput": Metric("bps", traffic.goodput, HIGHER, _COUNTED),
    #: the lowest of the sending hosts' rates while they ran. It sets the pace of a ring
    "slowest_sender": Metric("bps", traffic.slowest_sender, HIGHER, _COUNTED),
    #: Jain's index, (Σx)² ÷ nΣx², of each sending host's rate while it ran
    "fairness": Metric("index", traffic.fairness, HIGHER, _COUNTED),
    #: Jain's index of the `goodput` of each traffic entry that ran in the window. It needs two, and takes no `of`
    "job_fairness": Metric("index", traffic.job_fairness, HIGHER, _COUNTED, "jobs"),
    #: data packets sent on the least used plane, over those on the most used
    "plane_balance": Metric("share", traffic.plane_balance, HIGHER, _COUNTED),
    #: the longest time in which a QP had a write outstanding, and got no further with its data in order, whatever the
    #: transfer's other QPs did. It comes from the packets' own times, and leaves out compute, barriers and pauses under
    #: 0.1 rtt. Traffic that has failed stays stalled. TCP's comes from the samples
    "longest_stall": Metric("s", traffic.longest_stall, LOWER, _CUT_SHORT),
    #: the longest time in which a traffic entry had a write outstanding, and none of its messages arrived whole
    "longest_wait": Metric("s", traffic.longest_wait, LOWER, _CUT_SHORT),
    #: the longer of `longest_wait` and the longest stall of any one QP
    "longest_qp_stall": Metric("s", traffic.longest_qp_stall, LOWER, _CUT_SHORT),
    #: from an entry's start to its last completion; the longest, if there are several. It has no value if one did not
    #: finish
    "completion_time": Metric("s", traffic.completion_time, LOWER, _NO_VALUE, windowed=False),
    #: bytes that were compared at the receiver and were right
    "verified_bytes": Metric("bytes", traffic.verified_bytes, HIGHER, _COUNTED),
    #: bytes that were compared and were wrong
    "corrupt_bytes": Metric("bytes", _corrupt_bytes, LOWER, _COUNTED, windowed=False),
    #: writes and collectives that ended because a QP failed. A matrix counts once, however many of its flows failed
    "failures": Metric("count", _failures, LOWER, _COUNTED, windowed=False),
    #: the pairs of hosts whose traffic stopped for good, and did not fail. That is a stall that was still going on when
    #: the traffic was stopped, and in which the QP had stored nothing for 15 of its round trips; or 5, if that was half
    #: of its run. For TCP and on unlimited links it is 1 s at least. Under PFC the time to send all that the buffers
    #: have held is added, unless a pause storm lasted throughout
    "hangs": Metric("count", traffic.hangs, LOWER, _COUNTED, windowed=False),
    #: data packets sent again
    "retransmits": _count("retransmits"),
    #: data packets that a sender gave up for lost, which leaves out trims
    "losses": _count("lost"),
    #: the share of the running QPs that gave up a packet for lost
    "lossy_qps": Metric("share", traffic.lossy_qps, LOWER, _COUNTED),
    #: expiries of a QP's or a packet's retry timer
    "timeouts": _count("timeouts"),
    #: trim NACKs that reached the senders
    "trims": _count("trimmed"),
    #: ECN echoes that reached the senders
    "marks": _count("marked", NEITHER),
    #: `retransmits`, over all data packets sent
    "retransmit_share": _share_of_packets("retransmits"),
    #: `trims`, over all data packets sent
    "trim_share": _share_of_packets("trimmed"),
    #: the mean, over packets that were reported trimmed or lost, from first sending to acknowledgement
    "recovery_time": Metric("s", _recovery_time, LOWER, _NO_VALUE, needs_trouble=True),
    #: moves to ASSUMED_BAD, over all QPs. An EV that is retired twice counts twice
    "retired_evs": Metric("count", paths.retired_evs, NEITHER, _CUT_SHORT, "paths"),
    #: those whose path crossed none of the drill's faults between the loss and the retirement
    "wrongly_retired_evs": Metric("count", paths.wrongly_retired_evs, LOWER, _CUT_SHORT, "paths", needs_trouble=True),
    #: the longest time from the sending of an EV's first lost packet, as the NIC recorded it, to its retirement. It has
    #: no value if none was retired
    "retire_time": Metric("s", paths.retire_time, LOWER, _CUT_SHORT, "paths", needs_trouble=True),
    #: the longest time from the end, in the window, of the last fault on a retired EV's path to that EV's return. It
    #: has no value if one never returned, or none was waiting
    "restore_time": Metric("s", paths.restore_time, LOWER, _CUT_SHORT, "paths", needs_trouble=True),
    #: with `routing: bgp` or `adaptive`, the longest time from a fault to the last change of a leaf's routes before the
    #: timeline's next event. It is slowed only under `timers: deployed`
    "convergence_time": Metric("real_s", paths.convergence_time, LOWER, _COUNTED, needs_trouble=True),
    #: the faults that the timeline put in. It says what was done to the traffic, not what was observed
    "injected_faults": Metric(
        "count", or_in_a_month(fabric.injected_faults, months.injected_faults), NEITHER, _COUNTED
    ),
    #: the least share that the timeline's faults and denials left to any host that sends or receives, or to any leaf's
    #: uplinks over all planes. It says what was done, not what was observed
    "capacity_left": Metric("share", fabric.least_capacity, NEITHER, _COUNTED),
    #: from a flow's start until its sender knows that all of it has arrived: the median, or another `percentile`
    "flow_time": Metric("s", flows.flow_time, LOWER, _COUNTED, "flows", takes_percentile=True),
    #: a flow's time over its ideal time on the idle fabric: the median, or another `percentile`
    "flow_slowdown": Metric(
        "factor", flows.flow_slowdown, LOWER, _COUNTED, "flows", needs_rate=True, takes_percentile=True
    ),
    #: the flows that finished
    "finished_flows": Metric("count", partial(flows.count_flows, finished=True), HIGHER, _COUNTED, "flows"),
    #: the flows that failed, were cut off by the end, or never started
    "unfinished_flows": Metric("count", partial(flows.count_flows, finished=False), LOWER, _COUNTED, "flows"),
    #: the steps that were completed
    "steps": Metric(
        "count", or_in_a_month(lambda view: len(flows.whole_steps(view)), months.steps), HIGHER, _COUNTED, "steps"
    ),
    #: the median step, with compute, and without the barrier between steps. In a month it is the mean of the steps that
    #: were kept
    "step_time": Metric("s", or_in_a_month(flows.step_time, months.step_time), LOWER, _NO_VALUE, "steps"),
    #: the longest step, with compute, and without the barrier
    "worst_step_time": Metric(
        "s", or_in_a_month(flows.worst_step_time, months.worst_step_time), LOWER, _NO_VALUE, "steps"
    ),
    #: the median over a collective's steps, compute excluded, as nccl-tests defines it
    "bus_bandwidth": Metric("bps", flows.bus_bandwidth, HIGHER, _NO_VALUE, "steps"),
    #: the model's own arithmetic, over what its GPUs could do at their peak in that time. In a month all of the time
    #: counts, with restarts and checkpoints
    "mfu": Metric("share", or_in_a_month(jobs.mfu, months.mfu), HIGHER, _NO_VALUE, "training"),
    #: the share of the steps' time that communication added. In a month it is that of a healthy step
    "exposed_communication": Metric(
        "share", or_in_a_month(jobs.exposed_communication, months.exposed_communication), LOWER, _NO_VALUE, "training"
    ),
    #: the share of the time in steps that were kept, at their pace on the healthy fabric
    "effective_time": Metric("share", months.effective_time, HIGHER, _COUNTED, "month"),
    #: GPU-hours lost to all causes, of which waiting for the healthy network is one
    "lost_gpu_hours": Metric("gpu_hours", months.gpu_hours, LOWER, _COUNTED, "month"),
    #: the share of the time that was lost to the network: healthy, slowed, stalled, or restarting the job
    "network_cost": Metric("share", months.network_cost, LOWER, _COUNTED, "month"),
    #: all of the jobs' restarts
    "restarts": Metric("count", months.restarts, LOWER, _COUNTED, "month"),
    #: the restarts that no crash caused
    "network_restarts": Metric("count", months.network_restarts, LOWER, _COUNTED, "month"),
    #: bytes that left the queues, headers and control packets included, over what those ports can carry
    "link_use": Metric("share", fabric.link_use, NEITHER, _COUNTED, "ports", needs_rate=True),
    #: the deepest data queue of a switch port, over a healthy port's limit. It is sampled, but each port's all-time
    #: peak is caught
    "queue_peak": Metric("share", fabric.queue_peak, NEITHER, _COUNTED, "ports", needs_rate=True),
    #: packets dropped by a full queue, or on arrival by `loss` or `blackhole`. The latter are the fault injector's own
    #: account
    "drops": _port_count("queue_drops", "link_drops", "transit_drops"),
    #: with PFC, the frames sent that pause a neighbour
    "pauses": _port_count("pauses_sent"),
    #: with PFC, the share of the time for which those ports were paused, on average
    "paused_share": Metric("share", fabric.paused_share, LOWER, _COUNTED, "ports"),
    #: with PFC, the times that a watchdog dropped a queue
    "watchdog_trips": _port_count("watchdog_trips"),
    #: arriving packets in which `corrupt` flipped a bit, by the fault injector's own account
    "corrupted_packets": _port_count("corrupted", better=NEITHER),
    #: the links and switches that were named as faulty
    "found_faults": Metric("count", maps.found_parts, NEITHER, _COUNTED, "ports"),
    #: `found_dead`, `found_flapping`, `found_lossy`, `found_slow`: those of `found_faults` that have this kind of
    #:   finding
    **{
        f"found_{kind}": Metric("count", partial(maps.found_parts, kind=kind), NEITHER, _COUNTED, "ports")
        for kind in maps.FINDING_KINDS
    },
    #: the highest loss that a map measured on one of them
    "found_loss": Metric("share", maps.found_loss, NEITHER, _COUNTED, "ports"),
}


def _algorithm_counter(view: View, name: str) -> float | None:
    """Nothing, if none of the traffic ran that algorithm."""
    growths = [view.growth(flow.time_s, flow.counters[name]) for flow in view.flows if name in flow.counters]
    return _whole(sum(growths)) if growths else None


def metric_named(name: str) -> Metric:
    """One of METRICS, or an algorithm's own counter, like `nscc.decreases`."""
    #: `NAME.COUNTER`: a counter of an algorithm, like `nscc.quick_adapts`, over all QPs that run it
    return METRICS.get(name) or Metric("count", partial(_algorithm_counter, name=name), NEITHER, _CUT_SHORT)
