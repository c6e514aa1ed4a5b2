"""A sweep's figures over its seeds, in units that hold over all its fabrics, for sentences, plots and tables."""

import statistics
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from mrclab.results.metrics.table import IfUnfinished, metric_named
from mrclab.results.ranking import Standing, leaders
from mrclab.results.result import DrillResult, Unfinished
from mrclab.results.sweep import DESIGN, Clock, Point, Sweep, SweepFigure, SweepRun
from mrclab.units import format_time

_TIMES = {"s": 1.0, "ms": 1e-3, "µs": 1e-6}
_SIZES = {"GiB": 2.0**30, "MiB": 2.0**20, "KiB": 2.0**10, "B": 1.0}
_ALL_PLANES = "-all-planes"
_CLOCKS: dict[Clock, str] = {"slow_motion": "in slow motion", "real_time": "in real time"}


class Reading(NamedTuple):
    """One run's figure."""

    standing: Standing
    value: float | None
    unfinished: Unfinished | None


@dataclass(frozen=True)
class Spread:
    """One point's figure over its seeds. `readings` leaves out the runs that had nothing to measure."""

    readings: list[Reading]  # in the order of the seeds
    runs: int

    @property
    def values(self) -> list[float]:
        return [each.value for each in self.readings if each.value is not None]

    @property
    def middle(self) -> list[Reading]:
        """The one or two that give the median, with the worse first."""
        ranked = sorted(self.readings, key=lambda each: each.standing)
        return ranked[(len(ranked) - 1) // 2 : len(ranked) // 2 + 1]

    @property
    def median(self) -> float | None:
        """None if it falls on a run that did not finish, and so has no value."""
        values = [each.value for each in self.middle if each.value is not None]
        return statistics.fmean(values) if values and len(values) == len(self.middle) else None

    @property
    def unfinished(self) -> Counter[Unfinished]:
        return Counter(each.unfinished for each in self.readings if each.unfinished)

    @property
    def standing(self) -> tuple[float, float]:
        """Of the point among others: by the share of its runs that got through, and then by its median."""
        return -self.unfinished.total() / len(self.readings), statistics.fmean(e.standing.score for e in self.middle)


@dataclass(frozen=True)
class ScaledFigure:
    """A figure in the unit in which it is shown. `suffix` follows a number, and `unit` labels an axis."""

    figure: SweepFigure
    unit: str = ""
    suffix: str = ""
    factor: Callable[[DrillResult], float] = lambda result: 1
    clock: Clock | None = None  # if times are on two clocks, that of the runs which this one is about

    @property
    def heading(self) -> str:
        return self.figure.heading + (f", {_CLOCKS[self.clock]}" if self.clock else "")

    def covers(self, run: SweepRun) -> bool:
        return self.clock in (None, run.clock)

    def spread(self, runs: Sequence[SweepRun]) -> Spread:
        readings = []
        for run in (runs := [*filter(self.covers, runs)]):
            if (found := run.measurement(self.figure)) is not None:
                value = None if found.measured is None else found.measured * self.factor(run.result)
                if standing := Standing.of(value, found.unfinished, self.figure.direction):
                    readings.append(Reading(standing, value, found.unfinished))
        return Spread(readings, len(runs))

    def number(self, value: float) -> str:
        if abs(value) >= 99.95 or (self.figure.unit == "count" and float(value).is_integer()):
            return f"{value:,.0f}"
        return f"{value:.1f}" if abs(value) >= 9.995 else f"{value:#.3g}" if abs(value) >= 0.001 else f"{value:.2g}"

    def show(self, value: float) -> str:
        """A time that is far from the others of its column has a unit of its own."""
        if self._is_far(value):
            return format_time(value * _TIMES[self.suffix.strip()])
        return self.number(value) + self.suffix

    def _is_far(self, value: float) -> bool:
        return self.figure.unit in ("s", "real_s") and value > 0 and not 0.1 <= value < 100_000

    def median_in_words(self, spread: Spread) -> str:
        if not spread.readings:
            return "-"
        unfinished = spread.middle[0].unfinished
        if spread.median is None:
            return "no end" if unfinished == "never" else "no value"
        is_cut_short = metric_named(self.figure.metric).if_unfinished is IfUnfinished.CUT_SHORT
        return "at least " * bool(is_cut_short and unfinished) + self.show(spread.median)

    def seeds_in_words(self, spread: Spread) -> str:
        """The range of the values, and the runs that did not get through or gave none."""
        has_units = any(map(self._is_far, spread.values))
        show, suffix = (self.show, "") if has_units else (self.number, self.suffix)
        ends = [*dict.fromkeys(show(pick(spread.values)) for pick in (min, max) if spread.values)]
        remarks = [" to ".join(ends)] if len(ends) > 1 else []
        if ends and spread.median is None:
            remarks = [f"{' to '.join(ends)}{suffix} in {len(spread.values)} of {spread.runs}"]
        for kind, count in spread.unfinished.items():
            if kind != "never" or spread.values:
                remarks.append(f"{count} of {spread.runs} " * (spread.runs > 1) + kind.replace("never", "never ended"))
        if 0 < len(spread.readings) < spread.runs:
            remarks.append(f"measured in {len(spread.readings)} of {spread.runs}")
        return "; ".join(remarks)

    def in_words(self, spread: Spread) -> str:
        median, seeds = self.median_in_words(spread), self.seeds_in_words(spread)
        return f"{median} ({seeds})" if seeds else median


def scaled_figures(sweep: Sweep) -> list[ScaledFigure]:
    """A time on two clocks becomes two figures, since neither clock says anything about the other."""
    found, clocks = [], [clock for clock in _CLOCKS if any(run.clock == clock for run in sweep.runs)]
    for figure in sweep.figures:
        if figure.unit == "s" and len(clocks) > 1:
            by_clock = ((clock, [run for run in sweep.runs if run.clock == clock]) for clock in clocks)
            found += [replace(_scaled(figure, runs), clock=clock) for clock, runs in by_clock]
        else:
            found.append(_scaled(figure, sweep.runs))
    return found


def _scaled(figure: SweepFigure, runs: list[SweepRun]) -> ScaledFigure:
    if figure.unit == "bps":
        return _scaled_rate(figure, [run.result for run in runs])
    if figure.unit == "factor":
        return ScaledFigure(figure, "times the ideal", "×")
    if figure.unit == "share":
        return ScaledFigure(figure, "%", "%", lambda result: 100)
    if (steps := {"s": _TIMES, "real_s": _TIMES, "bytes": _SIZES}.get(figure.unit)) is None:
        return ScaledFigure(figure)
    real = figure.unit == "s" and all(run.clock == "slow_motion" and run.result.slow_motion for run in runs)
    base = ScaledFigure(figure, factor=lambda result: 1 / (result.slow_motion or 1) if real else 1)
    typical = statistics.median([*filter(None, base.spread(runs).values)] or [0])
    name = next((name for name, step in steps.items() if typical >= step), [*steps][-1])
    unit = f"{name} at real scale" if real else name
    return ScaledFigure(figure, unit, f" {name}", lambda result: base.factor(result) / steps[name])


def _scaled_rate(figure: SweepFigure, results: list[DrillResult]) -> ScaledFigure:
    """Shares of line rate would hide what a sweep of planes or of link rates is about."""
    if not all(result.line_rate_bps and result.slow_motion for result in results):
        return ScaledFigure(figure, "Mb/s", " Mb/s", lambda result: 1e-6)
    if len({f"{(result.line_rate_bps or 0) * (result.slow_motion or 0):.6g}" for result in results}) > 1:
        return ScaledFigure(figure, "Gb/s at real scale", " Gb/s", lambda result: (result.slow_motion or 1) / 1e9)
    return ScaledFigure(figure, "% of line rate", "%", lambda result: 100 / (result.line_rate_bps or 1))


def main_figure(sweep: Sweep) -> ScaledFigure:
    """The drill's first figure that has a better side, and that some run has measured."""
    figures = scaled_figures(sweep)
    return min(figures, key=lambda each: (not each.spread(sweep.runs).readings, not each.figure.direction))


def rivals(sweep: Sweep, scaled: ScaledFigure) -> list[str]:
    """The designs that the figure sets against each other.

    Where MRC was also run with an outage in all planes, that run is its entry: it lost the same capacity as RoCE.
    """
    others = {run.point.get(DESIGN) for run in sweep.runs if not scaled.covers(run)}
    designs = [design for design in sweep.axes.get(DESIGN, ()) if design not in others]
    return [design for design in designs if design + _ALL_PLANES not in designs]


def designs_ahead(sweep: Sweep, scaled: ScaledFigure, setting: Point) -> list[str] | None:
    """Those that no other beats. None if the figure has no better side, or a run or a rival is missing."""
    standings = {}
    for design in rivals(sweep, scaled):
        runs = sweep.runs_at(setting | {DESIGN: design})
        runs = runs or sweep.runs_at(setting | {DESIGN: design.removesuffix(_ALL_PLANES)}) * (
            sweep.planned == len(sweep.runs)
        )
        standings[design] = [each.standing for each in scaled.spread(runs).readings]
    if not scaled.figure.direction or len(standings) < 2 or any(len(each) < sweep.seeds for each in standings.values()):
        return None
    return leaders(standings)
