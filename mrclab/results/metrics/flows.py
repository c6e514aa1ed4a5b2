"""The metrics of whole flows and of a collective's steps: how long each took, and how many finished."""

import math
import statistics
from collections.abc import Callable, Sequence
from dataclasses import replace

from mrclab.results.recording import FlowRecord, StepRecord
from mrclab.results.view import View

MEAN = "mean"
_ROUNDING_S = 1e-6  # of recorded times


def nearest_rank(ordered: Sequence[float], percentile: float) -> float:
    """The least of the values that so many percent of them do not exceed."""
    return ordered[max(1, math.ceil(round(len(ordered) * percentile / 100, 6))) - 1]


def chosen_flows(view: View) -> list[FlowRecord]:
    """Those that started in the window. One that never started counts in the window that holds its entry's end."""
    chosen = []
    start_s, end_s = view.start_s - _ROUNDING_S, view.end_s - _ROUNDING_S
    for traffic in view.traffic:
        holds_end = start_s < min(traffic.end_s, traffic.planned_end_s or math.inf) <= view.end_s + _ROUNDING_S
        for flow in traffic.flow_records:
            if view.choice.holds(flow.size) and (
                holds_end if flow.start_s is None else start_s <= flow.start_s < end_s
            ):
                chosen.append(flow)
    return chosen


def _times_and_slowdowns(view: View) -> tuple[list[float], list[float]]:
    """Both are infinite for a flow that did not finish."""
    if view.has_arrays:
        from mrclab.results.metrics import arrays

        taken_s, ideal_s = arrays.chosen_flows(view)
        return taken_s.tolist(), (taken_s / ideal_s).tolist()
    flows = chosen_flows(view)
    return [flow.taken_s for flow in flows], [flow.slowdown for flow in flows]


def _over_flows(view: View, values: list[float]) -> float | None:
    """A flow that did not finish ranks last. Leaving it out would flatter the design that is worst for it."""
    if not values:
        return None
    percentile = view.choice.percentile
    return nearest_rank(sorted(values), percentile) if isinstance(percentile, float) else statistics.fmean(values)


def flow_time(view: View) -> float | None:
    return _over_flows(view, _times_and_slowdowns(view)[0])


def flow_slowdown(view: View) -> float | None:
    return _over_flows(view, _times_and_slowdowns(view)[1])


def count_flows(view: View, finished: bool) -> int:
    return sum((time_s < math.inf) == finished for time_s in _times_and_slowdowns(view)[0])


def whole_steps(view: View) -> list[StepRecord]:
    steps = (step for traffic in view.traffic for step in traffic.steps)
    return [step for step in steps if view.holds(step.start_s) and view.holds(step.end_s)]


def _over_steps(
    view: View, choose: Callable[[list[float]], float], value: Callable[[StepRecord], float]
) -> float | None:
    """A job that ran throughout the window, and got no step done in it, has no bound on its time."""
    if steps := whole_steps(view):
        return choose([*map(value, steps)])
    ran = any(each.start_s < view.end_s <= each.end_s + _ROUNDING_S and not each.finished for each in view.traffic)
    return math.inf if ran else None


def step_time(view: View) -> float | None:
    return _over_steps(view, statistics.median, lambda step: step.seconds)


def worst_step_time(view: View) -> float | None:
    return _over_steps(view, max, lambda step: step.seconds)


def bus_bandwidth(view: View) -> float | None:
    collectives = replace(view, traffic=[each for each in view.traffic if each.job is None])
    return _over_steps(collectives, statistics.median, lambda step: step.bus_bandwidth_bps or 0)
