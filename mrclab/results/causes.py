"""Why a figure is missing, and what a failed check was measured under. All of it is read from the result."""

from dataclasses import replace
from typing import TypeVar

from mrclab.results.recording import TrafficSeries
from mrclab.results.result import NOT_MEASURED, Check, DrillResult, Measurement
from mrclab.results.wording import listed, seconds

M = TypeVar("M", bound=Measurement)
_OF_STEPS = ("step_time", "worst_step_time", "bus_bandwidth", "mfu", "exposed_communication")
_OF_PATHS = ("retired_evs", "wrongly_retired_evs", "retire_time", "restore_time")
_NOTHING_HAPPENED = {
    "recovery_time": "no packet had to be recovered in that window",
    "convergence_time": "no BGP route changed after a fault",
    "found_loss": "no map found a loss there in that window",
    **dict.fromkeys(("retransmit_share", "trim_share", "plane_balance"), "no packet was sent in that window"),
    **dict.fromkeys(_OF_STEPS, "no whole step lay within that window"),
}


def with_causes(result: DrillResult) -> DrillResult:
    """Give each missing figure its `cause`, unless it has one. That needs the series."""

    def explained(each: M) -> M:
        if each.measured is not None or each.cause or each.shown == NOT_MEASURED or not result.series.ports:
            return each
        return replace(each, cause="; ".join(filter(None, (_why_missing(each, result), setup(result)))) or None)

    return replace(result, checks=[*map(explained, result.checks)], measurements=[*map(explained, result.measurements)])


def why_it_failed(check: Check, result: DrillResult) -> str:
    """The cause of a missing figure. For one out of bounds, the recording can only say what was going on."""
    if check.measured is None:
        return check.cause or ""
    start_s, end_s = check.during_s
    events = [
        each.text
        for each in result.events
        if each.action in ("fault", "deny") and each.time_s < end_s and (each.end_s is None or each.end_s > start_s)
    ]
    endings = [*filter(None, map(bad_ending, _chosen(check, result)))] if check.unfinished else []
    parts = [listed(endings) if endings else ""]
    parts += [f"it was measured under {listed(events)}" if events else "no fault was in force in that window"]
    return "; ".join(filter(None, (*parts, setup(result))))


def bad_ending(traffic: TrafficSeries, name: str | None = None) -> str | None:
    """When it failed or hung, if it did."""
    verb, time_s = ("hung", traffic.hung_s) if traffic.failed_s is None else ("failed", traffic.failed_s)
    return None if time_s is None else f"{name or traffic.name} {verb} at {seconds(time_s)}"


def setup(result: DrillResult) -> str:
    """How the run departed from the drill as written. An old result shows only whether retirement was off."""
    changes = list(result.changes)
    if result.topology.get("retire") is False and not any(each.startswith("retire=") for each in changes):
        changes.append("retire=false")
    return f"this run set {listed(changes, most=8)}" if changes else ""


def _chosen(measurement: Measurement, result: DrillResult) -> list[TrafficSeries]:
    return [each for each in result.series.traffic if measurement.of in (None, each.name)]


def _why_missing(missing: Measurement, result: DrillResult) -> str:
    metric, traffic, (start_s, end_s) = missing.metric, _chosen(missing, result), missing.during_s
    if metric in _OF_PATHS and all(each.transport != "mrc" for each in traffic):
        return "only MRC has paths to retire"
    if missing.shown != "nothing":  # which says why already
        return ""
    if missing.unfinished in ("failed", "hung") and metric not in _OF_PATHS:
        return listed([*filter(None, map(bad_ending, traffic))]) or "the traffic that it is held against did not finish"
    if start_s >= result.duration_s:
        return f"the run had ended at {seconds(result.duration_s)}, before that window"
    if metric == "mfu" and all(each.job is None or each.job.ideal_s is None for each in traffic):
        return "a trace does not tell the arithmetic of its model"
    if metric == "bus_bandwidth" and all(each.job for each in traffic):
        return "a job has many collectives, and no one bus bandwidth"
    if metric == "completion_time" and (unfinished := [each for each in traffic if not each.finished]):
        return listed([f"{t.name} had not finished when it was stopped at {seconds(t.end_s)}" for t in unfinished])
    if ", against that " in missing.subject:
        return "one of the two figures was missing, or the second was zero"
    if metric in ("retire_time", "restore_time"):
        return _why_no_path_time(missing, traffic)
    if not any(each.has_run and each.start_s < end_s and each.end_s > start_s for each in traffic):
        return "no traffic ran in that window"
    return "none of the traffic ran that algorithm" if "." in metric else _NOTHING_HAPPENED.get(metric, "")


def _why_no_path_time(missing: Measurement, traffic: list[TrafficSeries]) -> str:
    changes = (change for each in traffic for flow in each.flows for change in flow.ev_changes)
    if not any(change.state == "ASSUMED_BAD" for change in changes):
        never = "the path was never retired" if missing.target else "no path was ever retired"
        return never if missing.metric == "retire_time" else f"{never}, so there was none to restore"
    where = f" through {missing.target}" if missing.target else ""
    if missing.metric == "retire_time":
        return f"no path{where} was retired for a lost packet in that window"
    return f"a path{where} was still retired at the end, or no fault on a retired one ended in that window"
