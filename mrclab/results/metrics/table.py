"""Every metric, with its unit, its direction and what unfinished traffic does to it. docs/drills.md defines each."""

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
    "goodput": Metric("bps", traffic.goodput, HIGHER, _COUNTED),
    "slowest_sender": Metric("bps", traffic.slowest_sender, HIGHER, _COUNTED),
    "fairness": Metric("index", traffic.fairness, HIGHER, _COUNTED),
    "job_fairness": Metric("index", traffic.job_fairness, HIGHER, _COUNTED, "jobs"),
    "plane_balance": Metric("share", traffic.plane_balance, HIGHER, _COUNTED),
    "longest_stall": Metric("s", traffic.longest_stall, LOWER, _CUT_SHORT),
    "longest_wait": Metric("s", traffic.longest_wait, LOWER, _CUT_SHORT),
    "longest_qp_stall": Metric("s", traffic.longest_qp_stall, LOWER, _CUT_SHORT),
    "completion_time": Metric("s", traffic.completion_time, LOWER, _NO_VALUE, windowed=False),
    "verified_bytes": Metric("bytes", traffic.verified_bytes, HIGHER, _COUNTED),
    "corrupt_bytes": Metric("bytes", _corrupt_bytes, LOWER, _COUNTED, windowed=False),
    "failures": Metric("count", _failures, LOWER, _COUNTED, windowed=False),
    "hangs": Metric("count", traffic.hangs, LOWER, _COUNTED, windowed=False),
    "retransmits": _count("retransmits"),
    "losses": _count("lost"),
    "lossy_qps": Metric("share", traffic.lossy_qps, LOWER, _COUNTED),
    "timeouts": _count("timeouts"),
    "trims": _count("trimmed"),
    "marks": _count("marked", NEITHER),
    "retransmit_share": _share_of_packets("retransmits"),
    "trim_share": _share_of_packets("trimmed"),
    "recovery_time": Metric("s", _recovery_time, LOWER, _NO_VALUE, needs_trouble=True),
    "retired_evs": Metric("count", paths.retired_evs, NEITHER, _CUT_SHORT, "paths"),
    "wrongly_retired_evs": Metric("count", paths.wrongly_retired_evs, LOWER, _CUT_SHORT, "paths", needs_trouble=True),
    "retire_time": Metric("s", paths.retire_time, LOWER, _CUT_SHORT, "paths", needs_trouble=True),
    "restore_time": Metric("s", paths.restore_time, LOWER, _CUT_SHORT, "paths", needs_trouble=True),
    "convergence_time": Metric("real_s", paths.convergence_time, LOWER, _COUNTED, needs_trouble=True),
    "injected_faults": Metric(
        "count", or_in_a_month(fabric.injected_faults, months.injected_faults), NEITHER, _COUNTED
    ),
    "capacity_left": Metric("share", fabric.least_capacity, NEITHER, _COUNTED),
    "flow_time": Metric("s", flows.flow_time, LOWER, _COUNTED, "flows", takes_percentile=True),
    "flow_slowdown": Metric(
        "factor", flows.flow_slowdown, LOWER, _COUNTED, "flows", needs_rate=True, takes_percentile=True
    ),
    "finished_flows": Metric("count", partial(flows.count_flows, finished=True), HIGHER, _COUNTED, "flows"),
    "unfinished_flows": Metric("count", partial(flows.count_flows, finished=False), LOWER, _COUNTED, "flows"),
    "steps": Metric(
        "count", or_in_a_month(lambda view: len(flows.whole_steps(view)), months.steps), HIGHER, _COUNTED, "steps"
    ),
    "step_time": Metric("s", or_in_a_month(flows.step_time, months.step_time), LOWER, _NO_VALUE, "steps"),
    "worst_step_time": Metric(
        "s", or_in_a_month(flows.worst_step_time, months.worst_step_time), LOWER, _NO_VALUE, "steps"
    ),
    "bus_bandwidth": Metric("bps", flows.bus_bandwidth, HIGHER, _NO_VALUE, "steps"),
    "mfu": Metric("share", or_in_a_month(jobs.mfu, months.mfu), HIGHER, _NO_VALUE, "training"),
    "exposed_communication": Metric(
        "share", or_in_a_month(jobs.exposed_communication, months.exposed_communication), LOWER, _NO_VALUE, "training"
    ),
    "effective_time": Metric("share", months.effective_time, HIGHER, _COUNTED, "month"),
    "lost_gpu_hours": Metric("gpu_hours", months.gpu_hours, LOWER, _COUNTED, "month"),
    "network_cost": Metric("share", months.network_cost, LOWER, _COUNTED, "month"),
    "restarts": Metric("count", months.restarts, LOWER, _COUNTED, "month"),
    "network_restarts": Metric("count", months.network_restarts, LOWER, _COUNTED, "month"),
    "link_use": Metric("share", fabric.link_use, NEITHER, _COUNTED, "ports", needs_rate=True),
    "queue_peak": Metric("share", fabric.queue_peak, NEITHER, _COUNTED, "ports", needs_rate=True),
    "drops": _port_count("queue_drops", "link_drops", "transit_drops"),
    "pauses": _port_count("pauses_sent"),
    "paused_share": Metric("share", fabric.paused_share, LOWER, _COUNTED, "ports"),
    "watchdog_trips": _port_count("watchdog_trips"),
    "corrupted_packets": _port_count("corrupted", better=NEITHER),
    "found_faults": Metric("count", maps.found_parts, NEITHER, _COUNTED, "ports"),
    **{
        f"found_{kind}": Metric("count", partial(maps.found_parts, kind=kind), NEITHER, _COUNTED, "ports")
        for kind in maps.FINDING_KINDS
    },
    "found_loss": Metric("share", maps.found_loss, NEITHER, _COUNTED, "ports"),
}


def _algorithm_counter(view: View, name: str) -> float | None:
    """Nothing, if none of the traffic ran that algorithm."""
    growths = [view.growth(flow.time_s, flow.counters[name]) for flow in view.flows if name in flow.counters]
    return _whole(sum(growths)) if growths else None


def metric_named(name: str) -> Metric:
    """One of METRICS, or an algorithm's own counter, like `nscc.decreases`."""
    return METRICS.get(name) or Metric("count", partial(_algorithm_counter, name=name), NEITHER, _CUT_SHORT)
