"""A drill's page and the index of several. Each is one HTML file that needs nothing else."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from mrclab.exports.diagram import Mark, guide, plane_drawings, summary
from mrclab.model.packet_limits import beyond_packets
from mrclab.model.reach import longest_round_trip_s
from mrclab.reports.job_plots import step_tables
from mrclab.reports.large_fabric import worst_tables
from mrclab.reports.month_plots import month_tables
from mrclab.reports.opening import opening_sentence
from mrclab.reports.plots import plots
from mrclab.reports.text import doubts, subject_as_run
from mrclab.reports.timeline import MAX_EVENTS, begun_events, traffic_ending
from mrclab.reports.titles import distinct_variants, title, variant
from mrclab.results.causes import why_it_failed, with_causes
from mrclab.results.result import DrillResult, Measurement, overall_verdict
from mrclab.results.wording import as_yaml, listed
from mrclab.templating import render
from mrclab.units import counted, format_time

Link = tuple[str, str]  # a page's address, and its name
_LINKS_DRAWN = 8192  # for a run that did not end, which may not have built its fabric
_VERDICT_WORDS = {"fail": "failed", "error": "did not run to the end", "inconclusive": "proved nothing"}


def drill_page(result: DrillResult, heading: str | None = None, back: Link | None = None) -> str:
    """`back` is the page that lists this one."""
    result, events = with_causes(result), begun_events(result)
    labels: dict[str, list[str]] = {}
    numbers: dict[str, int] = {}
    layout = result.layout
    is_drawn = result.series.fabric is None and not beyond_packets(layout.topology)
    is_drawn &= result.verdict != "error" or layout.topology.link_count <= _LINKS_DRAWN
    for number, event in enumerate(events, 1):
        if event.target is not None and is_drawn:
            what = event.text.replace(f" {event.target}", "", 1)
            labels.setdefault(event.target, []).append(f"{what} at {format_time(event.time_s)}")
            numbers.setdefault(event.target, number)
    marks = [Mark(numbers[name], layout.target(name), "; ".join(texts)) for name, texts in labels.items()]
    pairs = ((flow.source, flow.destination) for traffic in result.series.traffic for flow in traffic.flows)
    return render(
        "drill.html.j2",
        result=result,
        heading=heading or title(result.name, ", ".join(variant(result))),
        back=back,
        opening=opening_sentence(result),
        plots=plots(result),
        events=events[:MAX_EVENTS],
        more_events=max(0, len(events) - MAX_EVENTS),
        moment=format_time if result.slow_motion == 1 else "{:.2f} s".format,
        first_tables=month_tables(result) or step_tables(result),
        tables=step_tables(result) if result.series.faults else worst_tables(result),
        traffic_ending=partial(traffic_ending, result),
        marks=marks,
        drawings=plane_drawings(layout, marks) if is_drawn else [],
        planes=layout.topology.planes,
        fabric=f"{summary(layout)}. {guide(layout) if is_drawn else ''}",
        longest_rtt_s=longest_round_trip_s(layout, pairs),
        settings={key: as_yaml(value) for key, value in result.topology.items()},
        **PROBLEM_HELPERS,
    )


def subject(measurement: Measurement, result: DrillResult) -> str:
    return subject_as_run(measurement, result.duration_s)


# What the macros in problems.html.j2 call.
PROBLEM_HELPERS: dict[str, Any] = {"subject": subject, "why_it_failed": why_it_failed, "doubts": doubts}


def headlines(result: DrillResult) -> list[Measurement]:
    """What the drill has labelled, or else its checks."""
    return [each for each in result.figures if each.label] or [*result.checks]


def index_page(results: Mapping[str, DrillResult], reproduced: Sequence[Mapping[str, Any]] = ()) -> str:
    """`results` is keyed by the stem of each one's files. `reproduced` is the `results` of a reproduction.json."""
    variants = distinct_variants([*results.values()])
    rows = [
        (stem, title(result.name, words), result, headlines(result))
        for (stem, result), words in zip(results.items(), variants, strict=True)
    ]
    counts = Counter(result.verdict for result in results.values())
    opening = [f"{counts['pass']} of {counted(len(rows), 'drill')} passed"]
    for verdict, words in _VERDICT_WORDS.items():
        if names := [name for _, name, result, _ in rows if result.verdict == verdict]:
            opening.append(f"{listed(names)} {words}")
    return render(
        "drill_index.html.j2",
        rows=rows,
        opening="; ".join(opening) + ".",
        verdict=overall_verdict(result.verdict for result in results.values()),
        machines=list(dict.fromkeys(result.machine for result in results.values())),
        reproduced=reproduced,
        **PROBLEM_HELPERS,
    )
