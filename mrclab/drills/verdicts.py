"""Judges a drill. This is a pure function of its recording."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from mrclab.drills.drill import MAX_SLOWDOWN, Drill
from mrclab.drills.scope import Window
from mrclab.engines.choice import traits_of
from mrclab.errors import LabError
from mrclab.gauges.overload import TOLERATED_SHARE, Overload
from mrclab.gauges.readings import sum_counters
from mrclab.model.configs import additions_of
from mrclab.results.causes import with_causes
from mrclab.results.metrics.table import METRICS
from mrclab.results.notes import notes_on
from mrclab.results.questions import Facts, Question, Selection
from mrclab.results.recording import WHOLE_FABRIC, Series, TimelineEvent
from mrclab.results.result import Check, DrillResult, Verdict, overall_verdict
from mrclab.units import format_time

Progress = Callable[[float, Series, list[TimelineEvent]], None]  # the drill's clock, and what has been recorded so far


@dataclass(frozen=True)
class Recording:
    series: Series
    events: list[TimelineEvent]
    overload: Overload = field(default_factory=Overload)  # over the whole run
    window_overloads: dict[Window, Overload] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # the engine's own


@dataclass(frozen=True)
class Circumstances:
    """Where and when a drill ran."""

    engine: str = "kernel"
    dataplane: str = ""
    kernel: str = ""
    started: str = ""


def aborted(drill: Drill, circumstances: Circumstances, error: LabError) -> DrillResult:
    """The result of a drill that did not run to its end."""
    return replace(_unjudged(drill, circumstances), errors=[str(error)], error_status=error.exit_status)


def _unjudged(drill: Drill, circumstances: Circumstances) -> DrillResult:
    topology = drill.topology
    options = [each.qp.as_options() for each in drill.traffic if each.transport == "mrc"]
    return DrillResult(
        name=drill.name,
        claim=drill.claim,
        published=drill.published,
        changes=list(drill.changes),
        verdict="error",
        checks=[],
        timeline=[event.in_words(drill.slowdown) for event in (*drill.rates, *drill.timeline)],
        slowdown=drill.slowdown,
        seed=drill.seed,
        duration_s=0.0,
        topology=topology.settings(),
        line_rate_bps=topology.line_rate_bps,
        rtt_s=topology.round_trip_s,
        slow_motion=topology.slow_motion,
        additions=list(dict.fromkeys(name for each in options for name in additions_of(topology, each))),
        **vars(circumstances),
    )


def judge(drill: Drill, recording: Recording, circumstances: Circumstances) -> DrillResult:
    """An overloaded run proves nothing. Nor does a check that fails in an overloaded window of a calm run."""
    facts = Facts(drill.layout, recording.series, recording.events)
    if not traits_of(circumstances.engine).is_repeatable:
        reasons = [*recording.overload.reasons, *_needless_resends(drill, facts)]
        recording = replace(recording, overload=replace(recording.overload, reasons=reasons))
    overloads = [recording.overload] if recording.overload.reasons else []
    checks = []
    for question in drill.expectations:
        checks.append(check := question.check(facts))
        if question.metric == "corrupt_bytes" or check.verdict == "not measured":  # no lack of CPU excuses wrong data
            continue
        if recording.overload.reasons:
            check.verdict = "inconclusive"
        elif check.verdict == "fail" and (local := _local_overloads(question, check, recording)):
            check.verdict = "inconclusive"
            overloads += local
    verdicts: list[Verdict] = [check.verdict for check in checks if check.verdict != "not measured"]
    if overloads or any(check.verdict == "not measured" for check in checks[: drill.stated]):
        verdicts.append("inconclusive")
    slowdown = math.ceil(drill.slowdown / drill.own_slowdown * max((each.slowdown for each in overloads), default=1))
    whole_run = Selection(None, None, (0.0, drill.duration_s))
    result = replace(
        _unjudged(drill, circumstances),
        verdict=overall_verdict(verdicts),
        checks=checks,
        measurements=[question.measure(facts) for question in drill.reports],
        errors=[f"{each.name}: {error}" for each in recording.series.traffic for error in each.errors],
        warnings=list(dict.fromkeys(reason for overload in overloads for reason in overload.reasons)),
        suggested_slowdown=min(slowdown, MAX_SLOWDOWN) if overloads else None,
        duration_s=min(drill.duration_s, recording.series.ports[WHOLE_FABRIC].time_s[-1]),
        capacity_left=whole_run.measure(METRICS["capacity_left"], facts),
        algorithm_counters=sum_counters(
            {name: totals[-1] for name, totals in flow.counters.items() if "." in name}
            for traffic in recording.series.traffic
            for flow in traffic.flows
        ),
        notes=[*recording.notes, *notes_on(facts, drill.duration_s)],
        events=recording.events,
        series=recording.series,
    )
    return with_causes(result)


def _needless_resends(drill: Drill, facts: Facts) -> Iterator[str]:
    """A busy machine can reorder or hold up packets, and RoCE goes back N for that. Only a calm fabric shows it."""
    calm = (0.0, min([drill.duration_s, *(event.start_s for event in drill.timeline)]))
    names = [each.name for each in facts.series.traffic if each.transport == "roce" and each.start_s < calm[1]]
    if not names or Selection(None, None, calm).measure(METRICS["drops"], facts):
        return
    for name in names:
        if (share := Selection(name, None, calm).measure(METRICS["retransmit_share"], facts) or 0) > TOLERATED_SHARE:
            yield f"{name} resent {share:.0%} of its packets while none was dropped, so the machine made RoCE go back"


def _local_overloads(question: Question, check: Check, recording: Recording) -> list[Overload]:
    found, excess_s = [], 0.0
    if check.unit == "s" and check.measured is not None and check.at_most is not None:
        excess_s = check.measured - check.at_most
    for start_s, end_s in (selection.window for selection in question.selections):
        overload = recording.window_overloads.get((start_s, end_s), Overload())
        reasons, paused_s = overload.reasons, overload.agent_lag * (end_s - start_s)
        # One pause is a tiny share of a window, and yet it can be all by which a time was too long.
        if not reasons and 0 < excess_s <= paused_s:
            reasons = [f"a NIC agent paused for {format_time(paused_s)}, which may be why {check.metric} is too long"]
        if reasons:
            when = f"between {format_time(start_s)} and {format_time(end_s)}"
            found.append(replace(overload, reasons=[f"{when}, {reason}" for reason in reasons]))
    return found
