"""Reads an experiment, and checks all its drills and figures before anything runs."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from mrclab.drills.counterparts import counterpart
from mrclab.drills.drill import Drill, load_drill
from mrclab.drills.expectations import Report
from mrclab.drills.scope import Scope, printable
from mrclab.errors import BadInput, suggest
from mrclab.model.designs import parse_design
from mrclab.reading.documents import Document, Location, read_document
from mrclab.reading.shipped import find_file, shipped_names
from mrclab.results.reproduction import Evidence
from mrclab.studies.designs import with_loss, with_seeds
from mrclab.studies.experiment_file import (
    ExperimentFile,
    FigureEntry,
    PlotEntry,
    ReasonEntry,
    SelectionEntry,
    Values,
    fill,
    in_step,
    overlaid,
    stretched,
)
from mrclab.studies.figures import COMPARISONS, Figure, PlannedPlot, RunQuestion
from mrclab.units import parse_multiple, parse_share, parse_size, parse_time, split_quantity

BUILT_IN: Values = {"design": "mrc", "loss": "0%", "set": {}, "seed": None, "seeds": 1, "stretch": "1x"}
_AS_PUBLISHED, _BY_DEFAULT = "mrc-published", "mrc"
_MOST_TWINNED_LINES = 2  # a plot with more would be hard to read with the lab's default beside each


@dataclass(frozen=True)
class Reason:
    """It is tested only if a figure that it explains misses the rule."""

    explains: tuple[str, ...]
    because: str
    test: list[Figure]


@dataclass(frozen=True)
class Control:
    setup: str
    figures: list[Figure]  # each of which must miss


@dataclass(frozen=True)
class Experiment:
    """A checked experiment, as plain data."""

    id: str
    title: str
    source: str
    published: str
    setup: str
    rule: list[Figure]
    beside: list[Figure]
    plots: list[PlannedPlot]
    reasons: list[Reason]
    evidence: Evidence | None = None
    control: Control | None = None

    @property
    def readings(self) -> list[RunQuestion]:
        """All but those of the reasons."""
        parts: list[Figure | PlannedPlot] = [*self.rule, *self.beside, *self.plots]
        parts += self.control.figures if self.control else []
        return [reading for part in parts for reading in part.readings]


def shipped_experiments() -> list[str]:
    """In the order of the paper's figures, and then those that have no figure."""

    def place(name: str) -> tuple[bool, int, str]:
        number = re.match("[0-9]+", name)
        return number is None, int(number[0]) if number else 0, name

    return sorted(shipped_names("experiments"), key=place)


def load_experiment(source: str | Path, full: bool = False, slowdown: float = 1) -> Experiment:
    """Read a shipped ID or a path."""
    path = find_file(source, "experiments", "experiment")
    return _Planner(read_document(path), full, float(slowdown)).experiment(printable(path.stem))


class _Planner:
    """Turns one file's entries into readings, and loads each distinct drill once."""

    def __init__(self, document: Document, full: bool, slowdown: float) -> None:
        self._document, self._slowdown = document, slowdown
        self._file = document.validate(ExperimentFile)
        self._drills: dict[str, list[Drill]] = {}
        with self._blaming("full"):
            self._values = overlaid(BUILT_IN | self._file.values, self._file.full if full else None)

    def experiment(self, name: str) -> Experiment:
        file = self._file
        with self._blaming("drill"):
            self._seeded(self._values)
        rule = self._figures(file.rule, "rule", judged=True)
        with self._blaming("setup"):
            setup = str(fill(file.setup, self._values))
        if (stretch := self._values["stretch"]) != "1x":
            setup += f" In this run, every time is {parse_multiple(stretch):g} times as long."
        plots = []
        for index, plot in enumerate(file.plots):
            with self._blaming("plots", index):
                plots.append(self._plot(plot))
        beside = self._figures(file.beside, "beside", judged=False)
        reasons = [self._reason(each, index) for index, each in enumerate(file.reasons)]
        texts = name, file.title, file.source, file.published, setup
        return Experiment(*texts, rule, beside, plots, reasons, file.evidence, self._control())

    @contextmanager
    def _blaming(self, *location: str | int) -> Iterator[None]:
        try:
            yield
        except BadInput as error:
            raise self._document.error(location, str(error).removeprefix("drill: ")) from None

    def _control(self) -> Control | None:
        """It has one seed, and only the figures that it is to miss."""
        if (entry := self._file.control) is None:
            if self._file.evidence == "test":
                raise self._document.error(["evidence"], "a test needs a control, under which its rule fails")
            return None
        with self._blaming("control"):
            if not entry.misses or (values := overlaid(self._values, entry.with_)) == self._values:
                raise BadInput("control: needs a with that changes a value, and the labels of figures that it misses")
            figures = [
                self._figure(each, one | {"seeds": 1})
                for each in self._rule_entries(entry.misses)
                for one in in_step(values, each.each)
            ]
        return Control(entry.setup, figures)

    def _rule_entries(self, labels: Sequence[str]) -> list[FigureEntry]:
        """Labels are as they are written, so one with a `$name` stands for all its figures."""
        written = {each.label: each for each in self._file.rule}
        for label in (label for label in labels if label not in written):
            raise BadInput(f"the rule has no '{label}'; {suggest(label, written)}")
        return [written[label] for label in labels]

    def _reason(self, entry: ReasonEntry, index: int) -> Reason:
        with self._blaming("reasons", index):
            explained = self._rule_entries(entry.explains)
        labels = (fill(each.label, values) for each in explained for values in in_step(self._values, each.each))
        return Reason(tuple(labels), entry.because, self._figures(entry.test, "reasons", index, "test", judged=True))

    def _figures(self, entries: Sequence[FigureEntry], *where: str | int, judged: bool) -> list[Figure]:
        if judged and not entries:
            raise self._document.error(where, f"{where[-1]}: needs a figure with bounds, or it could not fail")
        figures = []
        for index, entry in enumerate(entries):
            location: Location = (*where, index)
            with self._blaming(*location):
                for values in in_step(self._values, entry.each):
                    figure = self._figure(entry, values)
                    twin = None if where[0] == "reasons" else self._figure(entry, values, by_default=True)
                    figures.append(replace(figure, by_default=twin) if twin and _differ(twin, figure) else figure)
                if judged != bool(figures[-1].near or figures[-1].bounds):
                    needs = f"this figure needs near, {', '.join(COMPARISONS)}; to show it only, list it under beside"
                    raise BadInput(needs if judged else "a figure under beside is not judged, so it takes no bounds")
        return figures

    def _figure(self, entry: FigureEntry, values: Values, by_default: bool = False) -> Figure:
        """With `by_default`, the lab's own MRC takes the place of the published one."""
        label, values = str(fill(entry.label, values)), overlaid(values, entry.with_)
        readings = self._readings(entry.metric, entry, values, by_default, entry.lowest_over)
        seeds: list[tuple[RunQuestion, RunQuestion | None]] = [(reading, None) for reading in readings]
        if (other := entry.against) is not None:
            merged = SelectionEntry(**{key: getattr(other, key) or getattr(entry, key) for key in _SELECTION_KEYS})
            others = overlaid(values, other.with_) | {"seeds": values["seeds"]}
            seeds = [*zip(readings, self._readings(entry.metric, merged, others, by_default), strict=True)]
            if vars(seeds[0][1]) == vars(readings[0]) and not by_default:
                raise BadInput("against: must differ in with, of, target or during, or the result is always 100%")
        figure = Figure(label, entry.published, seeds, parse_multiple(entry.times))
        if entry.near and figure.unit != "share":
            raise BadInput(f"near is for percentages; bound {entry.metric} with {', '.join(COMPARISONS)}")
        bounds = {word: _bound(written, figure.unit) for word in COMPARISONS if (written := getattr(entry, word))}
        return replace(figure, near=tuple(_bound(each, "share") for each in entry.near), bounds=bounds)

    def _plot(self, entry: PlotEntry) -> PlannedPlot:
        if bool(entry.every) == bool(entry.across) or not entry.lines:
            raise BadInput("a plot needs a line, and either every, for a time axis, or across")
        points, lines = in_step(self._values, entry.across), self._lines(entry, by_default=False)
        twins = self._lines(entry, by_default=True) if len(lines) <= _MOST_TWINNED_LINES else {}
        for label, twin in twins.items():
            if twin[0].drill is not lines[label][0].drill:
                lines[_joined(label, _AS_PUBLISHED)], lines[_joined(label, _BY_DEFAULT)] = lines.pop(label), twin
        if not entry.across:
            return PlannedPlot(entry.title, "round trips", [], lines)
        axis = next(iter(entry.across))
        return PlannedPlot(entry.title, axis, [str(point[axis]) for point in points], lines)

    def _lines(self, entry: PlotEntry, by_default: bool) -> dict[str, list[RunQuestion]]:
        """Of the first seed."""
        points, lines = in_step(self._values, entry.across), {}
        for line in entry.lines:
            for variants in zip(*(in_step(point, line.each) for point in points), strict=True):
                runs = (overlaid(values, line.with_) | {"seeds": 1} for values in variants)
                readings = [self._readings(entry.metric, line, each, by_default, entry.every)[0] for each in runs]
                lines[str(fill(line.label, variants[0]))] = readings
        return lines

    def _readings(
        self, metric: str, entry: SelectionEntry, values: Values, by_default: bool, part: str | None = None
    ) -> list[RunQuestion]:
        """One for each seed."""
        if by_default:
            values = values | {"design": str(values["design"]).lower().replace(_AS_PUBLISHED, _BY_DEFAULT)}
        drill, *_ = drills = self._seeded(values)
        stretch = parse_multiple(values["stretch"])
        keys = {key: value for key in _SELECTION_KEYS if (value := getattr(entry, key)) is not None}
        document = Document("drill", stretched(fill(keys, values), stretch) | {"metric": metric})
        scope = Scope(document, drill.layout, self._slowdown, drill.seed, drill.duration_s)
        question = document.validate(Report).plan(scope, {each.name: each for each in drill.traffic})
        recorded = {each.target for other in (*drill.expectations, *drill.reports) for each in other.selections}
        if (target := question.selection.target) is not None and target not in recorded:
            raise BadInput(f"the drill does not record {target}; give it a report with that target")
        part_s = scope.length(stretched(part, stretch), "every") if part else None
        return [RunQuestion(each, question, part_s) for each in drills]

    def _seeded(self, values: Values) -> list[Drill]:
        keys = stretched(fill(self._file.drill, values), parse_multiple(values["stretch"]))
        if values["seed"] is not None:
            keys["seed"] = values["seed"]
        if not isinstance(values["set"], dict):
            raise BadInput("set: expected keys with values, like {spines: 8}")
        if not isinstance(seeds := values["seeds"], int) and not str(seeds).isdecimal():
            raise BadInput(f"seeds: expected a whole number, like 5, and not {seeds}")
        identity = repr([keys, values["design"], values["loss"], values["set"]])
        if not 0 < int(seeds) <= len(known := self._drills.setdefault(identity, [])):
            load = partial(load_drill, keys, settings=values["set"], slowdown=self._slowdown)
            for written in with_seeds(load, int(seeds))[len(known) :]:
                if written.topology.link_rate_bps is None:
                    raise BadInput("an experiment's figures are shares of line rate, so it needs a link_rate")
                drill = counterpart(written, parse_design(str(values["design"])), same_share=True)
                known.append(with_loss(drill, parse_share(values["loss"])))
        return known[: int(seeds)]


def _differ(one: Figure, other: Figure) -> bool:
    return any(mine.drill is not theirs.drill for mine, theirs in zip(one.readings, other.readings, strict=True))


def _joined(label: str, design: str) -> str:
    """A label that names the published design already gets the other's name in its place."""
    return label.replace(_AS_PUBLISHED, design) if _AS_PUBLISHED in label else ", ".join(filter(None, (label, design)))


_SELECTION_KEYS = ("of", "target", "during")


def _bound(written: str, unit: str) -> float:
    if unit in ("real_s", "bytes"):
        return parse_time(written) if unit == "real_s" else parse_size(written)
    number, suffix = split_quantity(written, "a bound", "90% or 0")
    if suffix != ("%" if unit == "share" else ""):
        raise BadInput(f"'{written}' must be {'a percentage, like 90%' if unit == 'share' else 'a plain number'}")
    return number / 100 if suffix else number
