"""A question about a recording, and its answer: a figure, and perhaps a verdict."""

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from mrclab.model.layout import Layout
from mrclab.results.metrics.table import METRICS, IfUnfinished, Metric, metric_named
from mrclab.results.recording import WHOLE_FABRIC, Series, Span, TimelineEvent
from mrclab.results.result import NOT_MEASURED, Check, DrillResult, Measurement
from mrclab.results.units import UNITS
from mrclab.results.view import FlowChoice, View
from mrclab.results.wording import listed
from mrclab.units import counted, format_time

_ROUNDING = 1e-9


class Facts(NamedTuple):
    """All that a figure may be worked out from."""

    layout: Layout
    series: Series
    events: list[TimelineEvent]

    @staticmethod
    def of(result: DrillResult) -> "Facts":
        return Facts(result.layout, result.series, result.events)


@dataclass(frozen=True)
class Selection:
    of: str | None
    target: str | None
    window: Span
    choice: FlowChoice = field(default_factory=FlowChoice)

    def view(self, facts: Facts) -> View:
        traffic = [each for each in facts.series.traffic if self.of in (None, each.name)]
        target = self.target or WHOLE_FABRIC
        ports, faults = facts.series.ports[target], facts.series.faults
        return View(facts.layout, traffic, ports, facts.events, *self.window, target, self.choice, faults)

    def measure(self, metric: Metric, facts: Facts) -> float | None:
        """Infinity stands for a figure that has no value because something did not finish."""
        view = self.view(facts)
        if metric.if_unfinished is IfUnfinished.NO_VALUE and view.unfinished:
            return math.inf
        end_s = min([view.end_s, *view.ports.time_s[-1:]])  # the drill may have ended early
        return None if metric.windowed and end_s <= view.start_s else metric.measure(replace(view, end_s=end_s))

    def words(self, windowed: bool) -> str:
        window = f"from {format_time(self.window[0])} to {format_time(self.window[1])}" if windowed else None
        parts = self.choice.words, self.of and f"of {self.of}", self.target and f"at {self.target}", window
        return " ".join(filter(None, parts))


@dataclass(frozen=True)
class Question:
    """A checked entry of `expect` or `report`, in base units."""

    metric: str
    selection: Selection
    baseline: Selection | None = None
    label: str | None = None
    at_least: float | None = None
    at_most: float | None = None

    @property
    def unit(self) -> str:
        return metric_named(self.metric).unit if self.baseline is None else "share"

    @property
    def selections(self) -> list[Selection]:
        return [self.selection, *([self.baseline] if self.baseline else [])]

    def measure(self, facts: Facts) -> Measurement:
        metric, selection = metric_named(self.metric), self.selection
        is_measured = facts.series.metrics is None or self.metric in facts.series.metrics
        is_measured &= metric.source != "month" or facts.series.faults is not None
        value, *bases = values = [each.measure(metric, facts) if is_measured else None for each in self.selections]
        if math.inf in values:
            value = None
        elif bases:
            value = value / bases[0] if value is not None and bases[0] else None
        subject = f"{self.metric} {selection.words(metric.windowed)}".strip()
        if self.baseline is not None:
            subject += f", against that {self.baseline.words(metric.windowed) or 'of all traffic'}"
        unfinished = next(filter(None, (each.view(facts).unfinished for each in self.selections)), None)
        if metric.needs_trouble and None in values:  # the traffic's fate is not why it has nothing to show
            unfinished = None
        entries = (traffic for each in self.selections for traffic in each.view(facts).traffic)
        limits = [*dict.fromkeys(limit for each in entries for limit in each.limits)]
        found = Measurement(
            metric=self.metric,
            label=self.label,
            of=selection.of,
            target=selection.target,
            during_s=selection.window,
            **vars(selection.choice),
            unit=self.unit,
            measured=value,
            subject=subject,
            shown=self._nothing(facts) if value is None else UNITS[self.unit](value, facts.layout.topology),
            unfinished=unfinished or ("never" if math.inf in values else None),
            caveat=f"the model leaves out {listed(limits)}" if limits and metric.better else None,
        )
        return found if is_measured else replace(found, shown=NOT_MEASURED, unfinished=None, caveat=None)

    def _nothing(self, facts: Facts) -> str:
        """Say that there was nothing to measure, and why if that is known."""
        if self.metric == "convergence_time" and not facts.layout.topology.runs_bgp:
            return "nothing without routing: bgp"
        if metric_named(self.metric).takes_percentile:
            counts = (each.measure(METRICS["unfinished_flows"], facts) or 0 for each in self.selections)
            if unfinished := int(max(counts)):
                return f"nothing, since {counted(unfinished, 'flow')} did not finish"
        return "nothing"

    def check(self, facts: Facts) -> Check:
        found = self.measure(facts)
        value, low, high = found.measured, self.at_least, self.at_most
        held = value is not None and (low is None or value >= low - _ROUNDING)
        held = held and value is not None and (high is None or value <= high + _ROUNDING)
        bounds = {"exactly": low} if low == high else {"at least": low, "at most": high}
        show, topology = UNITS[self.unit], facts.layout.topology
        expected = " and ".join(
            f"{word} {show(bound, topology)}" for word, bound in bounds.items() if bound is not None
        )
        check = Check(**vars(found), at_least=low, at_most=high, expected=expected, verdict="pass" if held else "fail")
        return replace(check, verdict=NOT_MEASURED) if found.shown == NOT_MEASURED else check
