"""The sentence with which a drill's page opens: what was done, what the traffic did, and how the checks came out."""

import math

import numpy as np

from mrclab.reports.timeline import begun_events
from mrclab.results.causes import bad_ending
from mrclab.results.curves import goodput_curve
from mrclab.results.metrics.table import METRICS
from mrclab.results.questions import Facts, Selection
from mrclab.results.recording import Span, TrafficSeries
from mrclab.results.result import DrillResult
from mrclab.results.spans import intersection, union
from mrclab.results.units import rate_in_words, show_share
from mrclab.results.wording import listed
from mrclab.units import counted, format_time

MOST_ENTRIES = 3
_STEADY_KINDS = ("write", "permutation", "incast", "tcp")  # the others pause by design
_DIP = 0.8  # of the median
_SETTLING_BINS = 2
_LONG_FAULT_RTTS = 6
_NOTABLE = 0.03  # of the mean


def opening_sentence(result: DrillResult) -> str:
    if result.verdict == "error":
        return "The drill did not run to its end, so nothing was judged."
    ran = sorted((each for each in result.series.traffic if each.has_run), key=lambda each: not bad_ending(each))
    clauses = [_traffic_clause(result, each) for each in ran[:MOST_ENTRIES]]
    if len(rest := ran[MOST_ENTRIES - 1 :]) > 1:
        bad = sum(bool(bad_ending(each)) for each in rest)
        clauses[-1] = f"{len(rest):,} more entries ran" + f", of which {bad:,} failed or hung" * bool(bad)
    return f"{_circumstances(result)}, {'; '.join([*clauses, _verdict_clause(result)])}."


def _circumstances(result: DrillResult) -> str:
    faults, span = [each.text for each in result.events if each.action == "fault"], format_time(result.duration_s)
    if (log := result.series.faults) is not None:
        return f"In {span} with {counted(log.form.shape[0], 'fault')}"
    if len(faults) > 2:
        return f"In {span} with {len(faults):,} faults"
    return f"In {span} with {listed(faults) if faults else 'no fault'}"


def _verdict_clause(result: DrillResult) -> str:
    if failed := sum(check.verdict == "fail" for check in result.checks):
        return f"{failed} of {counted(len(result.checks), 'check')} failed"
    if result.verdict == "inconclusive":
        cause = "the machine did not keep up" if result.warnings else "the engine cannot measure all that is expected"
        return f"{cause}, so the run proves nothing"
    return f"every check {'that was measured ' * (result.series.metrics is not None)}held"


def _traffic_clause(result: DrillResult, traffic: TrafficSeries) -> str:
    name = f"“{traffic.name}”"
    if ending := bad_ending(traffic, name):
        return ending
    if traffic.month:
        effective, cost = (show_share(_measured(result, traffic, each)) for each in ("effective_time", "network_cost"))
        restarts = counted(len(traffic.month.restarts_s), "restart")
        return f"{name} was effective for {effective} of the time, with {restarts}, and lost {cost} to the network"
    if traffic.steps:
        times = [step.seconds for step in traffic.steps]
        span = " to ".join(dict.fromkeys(map(format_time, (min(times), max(times)))))
        made = f"{name} made {counted(len(times), 'step')} of {span}"
        if traffic.job is None:
            return made
        return f"{made}, of which {show_share(_measured(result, traffic, 'exposed_communication'))} was communication"
    if traffic.job:
        return f"{name} did not finish its first step"
    if traffic.finished:
        return f"{name} finished after {format_time(_measured(result, traffic, 'completion_time'))}"
    mean_bps = _measured(result, traffic, "goodput")
    clause = f"{name} averaged {rate_in_words(mean_bps, result.line_rate_bps)}"
    if traffic.kind in _STEADY_KINDS:
        clause += _cost_of_faults(result, traffic, mean_bps) + _dip(result, traffic)
    return clause + ", and did not finish" * traffic.was_cut_off


def _measured(result: DrillResult, traffic: TrafficSeries, metric: str, window: Span | None = None) -> float:
    selection = Selection(traffic.name, None, window or (0.0, result.duration_s))
    return selection.measure(METRICS[metric], Facts.of(result)) or 0.0


def _cost_of_faults(result: DrillResult, traffic: TrafficSeries, mean_bps: float) -> str:
    """The goodput in the worst long stretch of faults or denials, if that stands out from the mean."""
    events = (each for each in begun_events(result) if each.action in ("fault", "deny"))
    stretches = union((each.time_s, math.inf if each.end_s is None else each.end_s) for each in events)
    stretches = intersection(stretches, [(traffic.start_s, traffic.end_s)])
    long = [(start, end) for start, end in stretches if end - start >= _LONG_FAULT_RTTS * result.rtt_s]
    rate_bps, (start_s, end_s) = min(
        ((_measured(result, traffic, "goodput", s), s) for s in long), default=(mean_bps, (0, 0))
    )
    if rate_bps >= (1 - _NOTABLE) * mean_bps:
        return ""
    return f", and {rate_in_words(rate_bps, result.line_rate_bps, '')} from {_moment(start_s)} to {_moment(end_s)}"


def _dip(result: DrillResult, traffic: TrafficSeries) -> str:
    edges, values = goodput_curve(result, traffic.name)
    if len(values) <= _SETTLING_BINS:
        return ""
    lowest = _SETTLING_BINS + int(values[_SETTLING_BINS:].argmin())
    if not (values[lowest] < _DIP * np.median(values) or values[lowest] < values.max() / 2):
        return ""
    rate_bps = _measured(result, traffic, "goodput", (edges[lowest], edges[lowest + 1]))
    low = rate_in_words(rate_bps, result.line_rate_bps, "")
    return f", with a low of {low} at {_moment(edges[lowest : lowest + 2].mean())}"


def _moment(time_s: float) -> str:
    return f"{time_s:.1f} s" if not time_s or 0.1 <= time_s < 7200 else format_time(time_s)
