"""The page of a sweep or a comparison."""

from collections import Counter

from mrclab.model.layout import Layout
from mrclab.model.reach import route_names
from mrclab.reports import sweep_findings
from mrclab.reports.canvas import Plot
from mrclab.reports.flow_plots import flow_overlays
from mrclab.reports.goodput_plots import goodput_overlay
from mrclab.reports.month_plots import costs_by_design
from mrclab.reports.pages import PROBLEM_HELPERS
from mrclab.reports.sweep_plots import curves, heat_map
from mrclab.reports.sweep_table import how_to_read, table_of
from mrclab.results.result import DrillResult
from mrclab.results.summaries import main_figure, rivals, scaled_figures
from mrclab.results.sweep import DESIGN, Sweep, SweepRun, words_of
from mrclab.templating import render
from mrclab.units import format_rate

MAX_PROBLEMS = 10
MAX_OVERLAID_ENTRIES = 4


def title_of(sweep: Sweep) -> str:
    if sweep.is_comparison:
        return f"{sweep.name}, side by side"
    return sweep.name + f", by {' × '.join(sweep.axes)}" * bool(sweep.axes)


def sweep_page(sweep: Sweep) -> str:
    main = main_figure(sweep)
    figures = sorted(scaled_figures(sweep), key=lambda each: each.heading != main.heading)
    judged = [each for each in figures if each.figure.direction and len(rivals(sweep, each)) > 1]
    troubled = [run for run in sweep.runs if run.verdict != "pass" or run.trouble_s is not None]
    troubled.sort(key=lambda run: run.verdict == "pass")
    over_time = _over_time(sweep, [each.figure.of for each in figures]) if sweep.is_comparison else []
    # A comparison in one setting opens with what its traffic did, and one seed gives a figure nothing more to draw.
    has_one_setting = sweep.is_comparison and len(sweep.settings) == 1
    is_drawn = not has_one_setting or sweep.seeds > 1
    headings, rows = table_of(sweep)
    return render(
        "sweep.html.j2",
        sweep=sweep,
        heading=title_of(sweep),
        opening=sweep_findings.opening(sweep),
        first_plots=over_time[:has_one_setting],
        later_plots=over_time[has_one_setting:],
        sections=[
            (each, sweep_findings.finding(sweep, each), is_drawn and curves(sweep, each), heat_map(sweep, each))
            for each in figures
        ],
        problems=troubled[:MAX_PROBLEMS],
        more_problems=len(troubled[MAX_PROBLEMS:]),
        judged=judged,
        leaders=[(words_of(each), [sweep_findings.ahead(sweep, f, each) for f in judged]) for each in sweep.settings],
        rule=sweep_findings.RULE,
        headings=headings,
        rows=rows,
        how_to_read=how_to_read(sweep),
        runs=[(run, _fabric_line(run.result.layout), _paths(run)) for run in sweep.runs if sweep.is_comparison],
        **PROBLEM_HELPERS,
    )


def _over_time(sweep: Sweep, entries: list[str | None]) -> list[Plot]:
    """For each setting and clock: the goodput of each entry that a figure is about, and the times of any flows."""
    plots: list[Plot] = []
    clocks = sorted({run.clock for run in sweep.runs}, reverse=True)
    for setting, clock in ((setting, clock) for clock in clocks for setting in sweep.settings):
        results: dict[str, list[DrillResult]] = {}
        for design in sweep.axes[DESIGN]:
            runs = sweep.runs_at(setting | {DESIGN: design})
            if found := [run.result for run in runs if run.clock == clock and run.result.verdict != "error"]:
                results[design] = found
        remark = f", {words_of(setting)}" * (len(sweep.settings) > 1) + ", in real time" * (clock == "real_time")
        if any(run.series.faults for runs in results.values() for run in runs):
            plots += filter(None, [costs_by_design(f"What the network costs{remark}", results)])
            continue
        plots += flow_overlays(results, remark) if results else []
        for of in [*dict.fromkeys(entries)][:MAX_OVERLAID_ENTRIES]:
            title = f"Goodput{f' of {of}' if of else ''}{remark}"
            plots += filter(None, [goodput_overlay(title, results, of, in_round_trips=clock == "slow_motion")])
    return plots


def _fabric_line(layout: Layout) -> str:
    """Its switches, the range of its links' rates, and its queues."""
    rates = sorted({link.rate_bps or 0 for link in layout.typical_links})
    span = " to ".join(dict.fromkeys(format_rate(rate or None) for rate in (rates[0], rates[-1])))
    return f"{layout.topology.summary}; links: {span}; queues: {layout.topology.queue_bdps:.4g}\xa0bdp"


def _paths(run: SweepRun) -> dict[str, list[str]]:
    """For each pair of hosts, how many of its flows were seen on which routes."""
    layout, pairs = run.result.layout, dict[str, Counter[str]]()
    for flow in (flow for flow in run.paths if flow["spines"]):
        routes = ", then ".join(route_names(layout, flow["spines"]))
        pairs.setdefault(f"{flow['source']} → {flow['destination']}", Counter())[routes] += 1
    return {pair: [f"{count} on {route}" for route, count in sorted(routes.items())] for pair, routes in pairs.items()}
