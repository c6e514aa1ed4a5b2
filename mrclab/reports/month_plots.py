"""What a page shows of a month: its timeline, its account, and its dearest incidents."""

import statistics
from collections.abc import Iterable, Mapping, Sequence
from functools import partial

import numpy as np

from mrclab.reports.canvas import ALARM, CALM, COLOURS, FAINT, INK, Canvas, Plot, Table, draw
from mrclab.reports.job_plots import MOST_JOBS
from mrclab.results.incidents import Incident, dearest, moment_words
from mrclab.results.metrics import months
from mrclab.results.month_series import LOSSES, OF_THE_NETWORK, USES, MonthSeries
from mrclab.results.questions import Facts, Selection
from mrclab.results.result import DrillResult
from mrclab.results.units import show_share
from mrclab.results.view import View
from mrclab.units import format_time

MOST_INCIDENTS = 10
_COLUMNS = 120  # of the timeline
_COLOURS = dict(
    zip(USES, (CALM, COLOURS[4], COLOURS[0], COLOURS[1], ALARM, FAINT, COLOURS[3], COLOURS[6]), strict=True)
)
_UNITS_S = {"days": 86_400, "hours": 3600, "minutes": 60, "seconds": 1}


def _view(result: DrillResult, of: str | None = None) -> View:
    return Selection(of, None, (0.0, result.duration_s)).view(Facts.of(result))


def month_plots(result: DrillResult) -> list[Plot]:
    incidents, drawn = dearest(result, MOST_INCIDENTS), []
    for job, month in [(each, each.month) for each in result.series.traffic if each.month][:MOST_JOBS]:
        marks = {number: each for number, each in enumerate(incidents, 1) if each.job is job}
        drawn.append(draw(f"Where the time of {job.name} went", partial(_paint_timeline, month, USES, marks)))
        drawn.append(draw(f"What the network cost {job.name}", partial(_paint_timeline, month, OF_THE_NETWORK, {})))
    return [*filter(None, drawn)]


def _paint_timeline(month: MonthSeries, uses: Iterable[str], marks: Mapping[int, Incident], canvas: Canvas) -> str:
    unit, unit_s = next((each for each in _UNITS_S.items() if month.edges_s[-1] >= 3 * each[1]), ("seconds", 1))
    firsts = np.unique(
        np.searchsorted(month.edges_s, np.linspace(month.edges_s[0], month.edges_s[-1], _COLUMNS + 1) * (1 - 1e-12))
    )
    seconds = np.add.reduceat(month.seconds.array, firsts[:-1], axis=1)
    shares = np.pad(100 * seconds / seconds.sum(axis=0), ((0, 0), (0, 1)), "edge")
    shown = {use: row for use, row in zip(USES, shares, strict=True) if use in uses and row.any()}
    edges = np.array(month.edges_s)[firsts] / unit_s
    colours = [_COLOURS[use] for use in shown]
    layers = canvas.axes.stackplot(edges, [*shown.values()], colors=colours, step="post", linewidth=0) if shown else []
    for use, layer in zip(shown, layers, strict=True):
        canvas.name(USES[use], _COLOURS[use])
        canvas.hover(layer, USES[use])
    for order, (number, each) in enumerate(sorted(marks.items(), key=lambda mark: mark[1].start_s)):
        place = each.start_s / unit_s, 6 + 9 * (order % 5)  # so that neighbours in time do not read as one number
        canvas.hover(canvas.axes.annotate(f"{number}", place, color=INK, ha="center", weight="bold"), each.what)
    canvas.axes.set(xlim=edges[[0, -1]], ylim=(0, 100 if uses is USES else None), xlabel=unit, ylabel="% of the time")
    width = f"Each column is {format_time((month.edges_s[-1] - month.edges_s[0]) / _COLUMNS)}."
    return width + " A restart includes the work that it undid. The numbers mark the dearest incidents." * (
        uses is USES
    )


def month_tables(result: DrillResult) -> list[Table]:
    if result.series.faults is None:
        return []
    jobs = {each.name: _view(result, each.name) for each in result.series.traffic[:MOST_JOBS]}
    lines = {words: (use,) for use, words in USES.items()} | {
        "lost in all": LOSSES,
        "lost to the network": OF_THE_NETWORK,
    }
    rows = [[words, *(cell for view in jobs.values() for cell in _cells(view, uses))] for words, uses in lines.items()]
    headings = [f"{word}{f' of {name}' * (len(jobs) > 1)}" for name in jobs for word in ("Share", "GPU-hours")]
    note = "Effective time is the first two rows: the steps that were kept, at their pace on the healthy fabric."
    overall, of_network = dearest(result, MOST_INCIDENTS), dearest(result, MOST_INCIDENTS, of_the_network=True)
    zoom = "To watch one with packets, give its time to: mrclab zoom RESULT.json --at TIME --out moment.yaml"
    tables = [
        Table("The account", ["Time went to", *headings], rows, note),
        _incident_table("The dearest incidents", overall, zoom),
        _incident_table("The dearest incidents of the network", [] if _are_alike(overall, of_network) else of_network),
    ]
    return [table for table in tables if table.rows]


def _are_alike(some: list[Incident], others: list[Incident]) -> bool:
    return [each.start_s for each in some] == [each.start_s for each in others]


def _cells(view: View, uses: Iterable[str]) -> list[str]:
    return [show_share(months.share(view, uses) or 0), f"{months.gpu_hours(view, uses) or 0:,.0f}"]


def _incident_table(title: str, incidents: list[Incident], note: str = "") -> Table:
    rows = [
        [
            *(f"{number}", moment_words(each.start_s), each.what, f"{each.job.name} {each.outcome}"),
            *(format_time(each.cost_s), f"{each.gpu_hours:,.0f}"),
        ]
        for number, each in enumerate(incidents, 1)
    ]
    return Table(title, ["#", "At", "Fault", "Outcome", "Cost", "GPU-hours"], rows, note)


def costs_by_design(title: str, results: Mapping[str, Sequence[DrillResult]]) -> Plot | None:
    def paint(canvas: Canvas) -> str:
        views, left = [[*map(_view, seeds)] for seeds in results.values()], np.zeros(len(results))
        for use in OF_THE_NETWORK:
            widths = [100 * statistics.fmean(months.share(view, [use]) or 0 for view in seeds) for seeds in views]
            canvas.axes.barh([*results], widths, left=left, color=_COLOURS[use])
            canvas.name(USES[use], _COLOURS[use])
            left += widths
        canvas.axes.set(xlabel="% of the time", ylim=(len(results) - 0.4, -0.6))
        canvas.height_px = 70 + 28 * len(results)
        return "The mean over the seeds. Each run's own page has its whole account."

    return draw(title, paint)
