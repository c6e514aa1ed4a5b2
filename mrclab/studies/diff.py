"""Sets two sets of stored results side by side, and finds what got worse."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from mrclab.drills.scope import printable
from mrclab.errors import EXIT_FAILED, EXIT_INCONCLUSIVE, BadInput, suggest
from mrclab.model.topology import Topology
from mrclab.reports.titles import title, variant
from mrclab.results.metrics.table import METRICS, NEITHER, metric_named
from mrclab.results.ranking import Standing
from mrclab.results.result import VERSION, Check, DrillResult, Measurement
from mrclab.results.stored import read_stored, result_from
from mrclab.studies.edits import bound_edit, timeline_edits
from mrclab.units import parse_share

DEFAULT_TOLERANCE = 0.03
_SUMMARIES = ("index.json", "comparison.json", "sweep.json")
_SLOWED_KEYS = ("link_rate", "uplink_rate", "site_rate", "rtt", "site_delay", "links")
_ROUNDING = 1e-9

Runs = dict[str, list[DrillResult]]
Status = Literal["worse", "edited", "not compared", "better", "changed", "new", "same"]
_WORST_FIRST: tuple[Status, ...] = ("worse", "edited", "not compared", "better", "changed", "new", "same")


@dataclass(frozen=True)
class Tolerances:
    """By how much a figure may move, as a share of its old value."""

    usual: float = DEFAULT_TOLERANCE
    by_metric: Mapping[str, float] = field(default_factory=dict)

    @staticmethod
    def parse(words: Sequence[str]) -> "Tolerances":
        """From arguments like `5%` and `retransmits=20%`."""
        shares = {}
        for word in words:
            metric, _, share = (part.strip() for part in word.lower().rpartition("="))
            if metric and metric not in METRICS and "." not in metric:
                raise BadInput(f"--tolerance {word}: unknown metric '{metric}'; {suggest(metric, METRICS)}")
            shares[metric] = parse_share(share)
        return Tolerances(shares.pop("", DEFAULT_TOLERANCE), shares)


@dataclass(frozen=True)
class FigureChange:
    status: Status  #: as for a drill
    metric: str  #: the metric's name
    label: str | None  #: the name that the drill gave this figure
    subject: str  #: what was measured, in words
    old: float | None  #: the old value
    new: float | None  #: the new value
    #: the difference as a share of the old value, at real scale. None if that was 0, or either is missing
    change: float | None
    text: str  #: the change, in words


@dataclass(frozen=True)
class DrillChange:
    name: str  #: the drill's name
    status: Status  #: `worse`, `edited`, `not compared`, `better`, `changed`, `new` or `same`: the first that applies
    old_verdict: str | None  #: None if the old results lack the drill
    new_verdict: str | None  #: None if the new results lack it
    remark: str = ""  #: why the figures were not compared, if they were not
    settings: list[str] = field(default_factory=list)  #: how the two runs were set up differently
    figures: list[FigureChange] = field(default_factory=list)  #: each figure, old against new
    edits: list[str] = field(default_factory=list)  #: changes to the drill's faults and bounds


@dataclass(frozen=True)
class Difference:
    drills: list[DrillChange]
    tolerances: Tolerances

    @property
    def exit_status(self) -> int:
        found = {each.status for each in self.drills}
        return EXIT_FAILED if found & {"worse", "edited"} else EXIT_INCONCLUSIVE if "not compared" in found else 0

    def as_json(self) -> dict[str, Any]:
        #: `version`: the version of this format
        #: `verdict`: `pass`, `fail` or `inconclusive`
        #: `tolerance`: the share of its old value by which a figure may move
        #: `tolerances`: by metric, a share that takes the place of that one
        #: `changes`: one for each drill
        verdict = {0: "pass", EXIT_FAILED: "fail", EXIT_INCONCLUSIVE: "inconclusive"}[self.exit_status]
        tolerances = {"tolerance": self.tolerances.usual, "tolerances": dict(self.tolerances.by_metric)}
        return {"version": VERSION, "verdict": verdict, **tolerances, "changes": [*map(asdict, self.drills)]}


def diff_results(old: Path, new: Path, tolerances: Tolerances | None = None, accept: bool = False) -> Difference:
    """Each path is a folder that `drill`, `compare` or `sweep` wrote, or one of the JSON files in it.

    With `accept`, changes to the drills themselves are listed, and fail nothing.
    """
    tolerances = tolerances or Tolerances()
    before, after = _by_name(_stored_runs(old), _stored_runs(new))
    if not before.keys() & after.keys():
        firsts = f"the first has {next(iter(before))}, and the second {next(iter(after))}"
        raise BadInput(f"{old} and {new} have no drill in common: {firsts}")
    names = dict.fromkeys([*before, *after])
    return Difference([_drill_change(n, before.get(n), after.get(n), tolerances, accept) for n in names], tolerances)


def _by_name(old: Runs, new: Runs) -> tuple[dict[str, DrillResult], dict[str, DrillResult]]:
    """A drill's one old run is held against its newest. Of several, each meets the run that was set up alike."""
    named: tuple[dict[str, DrillResult], dict[str, DrillResult]] = {}, {}
    for runs, found in zip((old, new), named, strict=True):
        for name, results in runs.items():
            for result in results if len(old.get(name, ())) > 1 else results[:1]:
                own = printable(title(name, ", ".join(variant(result)))) if len(old.get(name, ())) > 1 else name
                found[
                    next(key for n in itertools.count(1) if (key := f"{own} ({n})" if n > 1 else own) not in found)
                ] = result
    return named


def _stored_runs(path: Path) -> Runs:
    """By their names, the newest first. Those of a comparison or a sweep also say which of its runs they are."""
    paths = [path]
    if path.is_dir():
        paths = [path / name for name in _SUMMARIES if (path / name).exists()] or sorted(path.glob("*.json"))
    runs: Runs = {}
    for file in paths:
        data = read_stored(file)
        is_summary = isinstance(data, dict) and isinstance(data.get("drills"), list)
        for entry in data["drills"] if is_summary else [data]:
            result = result_from(entry, file)
            runs.setdefault(printable(", ".join([result.name, *_place(entry)])), []).append(result)
    if not runs:
        raise BadInput(f"{path} holds no results; give a folder that drill, compare or sweep wrote with --out")
    return runs


def _place(entry: Mapping[str, Any]) -> list[str]:
    if "added_loss" not in entry and isinstance(point := entry.get("point"), dict):
        return [*(f"{key}={value}" for key, value in point.items()), f"seed {entry['seed']}"]
    if "design" not in entry:
        return []
    losses = [f"{loss * 100:g}% loss"] if (loss := entry.get("added_loss")) and isinstance(loss, float) else []
    return [str(entry["design"]), *losses, f"seed {entry['seed']}"]


def _drill_change(
    name: str, old: DrillResult | None, new: DrillResult | None, tolerances: Tolerances, accept: bool
) -> DrillChange:
    verdicts = (old.verdict if old else None), (new.verdict if new else None)
    if old is None or new is None:
        remark = "it is missing from the new results" if new is None else "the old results do not have it"
        return DrillChange(name, "worse" if new is None else "new", *verdicts, remark)
    pairs = _paired(old, new) if "error" not in verdicts else []
    edits = [*timeline_edits(old, new), *filter(None, (bound_edit(a, b, old, new) for a, b in pairs if a))]
    found: set[Status] = {"changed" if accept else "edited"} if edits else set()
    figures, remark = [], ""
    if obstacle := _obstacle(old, new):
        found.add(obstacle[0])
        remark = obstacle[1]
    else:
        figures = [_figure_change(before, after, old, new, tolerances, accept) for before, after in pairs]
        found |= {"changed" if each.status == "new" else each.status for each in figures}
    status: Status = next((each for each in _WORST_FIRST if each in found), "same")
    return DrillChange(
        name, status, *verdicts, remark, [*_setting_changes(old, new)], figures, [*map(printable, edits)]
    )


def _obstacle(old: DrillResult, new: DrillResult) -> tuple[Status, str] | None:
    """Why the two runs' figures cannot be set side by side."""
    if new.verdict == "error" and old.verdict != "error":
        return "worse", f"it did not run to its end: {' '.join(new.errors)}"
    for which, result in (("old", old), ("new", new)):
        if result.verdict == "error" or result.warnings:
            if _is_corrupt(new) and not _is_corrupt(old):  # no lack of CPU excuses wrong data
                return "worse", "it delivered corrupt data"
            cause = "did not run to its end" if result.verdict == "error" else "was inconclusive"
            return "not compared", f"the {which} run {cause}"
    return None


def _is_corrupt(result: DrillResult) -> bool:
    return any(check.metric == "corrupt_bytes" and check.measured for check in result.checks)


def _setting_changes(old: DrillResult, new: DrillResult) -> Iterator[str]:
    usual = Topology().settings() if "links" not in old.topology and "links" not in new.topology else {}
    before, after = (
        usual | each.topology | {key: getattr(each, key) for key in ("seed", "engine", "slowdown")}
        for each in (old, new)
    )
    for key in dict.fromkeys([*before, *after]):
        if before.get(key) != after.get(key) and (old.slowdown == new.slowdown or key not in _SLOWED_KEYS):
            values = (_written(each.get(key, "the default")) for each in (before, after))
            yield printable(f"{key}: {' -> '.join(values)}")


def _written(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else f"{value:g}" if isinstance(value, float) else str(value)


def _paired(old: DrillResult, new: DrillResult) -> list[tuple[Measurement | None, Measurement | None]]:
    """Pair the figures that ask the same question: first those with the same window, and then the rest in order."""

    def question(each: Measurement) -> tuple[object, ...]:
        return each.metric, each.of, each.target, each.unit, each.percentile, each.larger_than, each.up_to

    def window(each: Measurement, result: DrillResult) -> list[float]:
        return [round(edge_s / result.slowdown, 6) for edge_s in each.during_s]

    before, after = old.figures, dict(enumerate(new.figures))
    partners: dict[int, Measurement] = {}
    for same in (("window", "label", "kind"), ("window", "label"), ("window",), ("label",), ()):
        for index, each in enumerate(before):
            fitting = (
                place
                for place, other in after.items()
                if question(other) == question(each)
                and ("window" not in same or window(other, new) == window(each, old))
                and ("label" not in same or other.label == each.label)
                and ("kind" not in same or type(other) is type(each))
            )
            if index not in partners and (place := next(fitting, None)) is not None:
                partners[index] = after.pop(place)
    return [*((each, partners.get(index)) for index, each in enumerate(before)), *((None, e) for e in after.values())]


def _figure_change(
    before: Measurement | None,
    after: Measurement | None,
    old: DrillResult,
    new: DrillResult,
    tolerances: Tolerances,
    accept: bool,
) -> FigureChange:
    figure = after or before
    assert figure is not None
    change: float | None = None
    status: Status
    if before is None:
        status, text = "worse" if _fails(figure) else "new", f"{figure.shown}, which the old run did not measure"
    elif after is None:
        status, text = "changed" if accept else "worse", f"{before.shown}, which the new run does not measure"
    else:
        status, change = _movement(before, after, old, new, tolerances.by_metric.get(figure.metric, tolerances.usual))
        text = f"{before.shown} -> {after.shown}" + (f", {change:+.1%}" if change else "")
        if _fails(after) and not _fails(before):
            status = "worse"
        elif _fails(before) and not _fails(after) and not bound_edit(before, after, old, new):
            status = "better"
        text += f"; its traffic {after.unfinished}" * (after.unfinished in ("failed", "hung"))
    if isinstance(after, Check) and _fails(after):
        text += f"; its check fails: expected {after.expected}"
    was, now = (each.measured if each else None for each in (before, after))
    return FigureChange(status, figure.metric, figure.label, printable(figure.subject), was, now, change, text)


def _fails(figure: Measurement) -> bool:
    return isinstance(figure, Check) and figure.verdict == "fail"


def _movement(
    before: Measurement, after: Measurement, old: DrillResult, new: DrillResult, tolerance: float
) -> tuple[Status, float | None]:
    metric = metric_named(after.metric)
    direction = metric.direction(*((after.at_least, after.at_most) if isinstance(after, Check) else ()))
    was, now = (Standing.of(each.measured, each.unfinished, direction) for each in (before, after))
    # The results of earlier releases do not say which figures had unfinished traffic.
    if direction and was and now and was.got_through != now.got_through and None not in (old.timeline, new.timeline):
        return "better" if now.beats(was) else "worse", None
    if before.measured is None or after.measured is None:
        if before.measured == after.measured:
            return "same", None
        if not direction or (metric.needs_trouble and not after.unfinished):
            return "changed", None
        return "worse" if after.measured is None else "better", None
    value = after.measured * _rescaling(after.unit, old, new)
    if math.isclose(value, before.measured, rel_tol=_ROUNDING, abs_tol=_ROUNDING):
        return "same", 0.0
    change = value / before.measured - 1 if before.measured else None
    if change is not None and abs(change) <= tolerance + _ROUNDING:
        return "same", change
    if direction == NEITHER or (after.unfinished and (value - before.measured) * direction > 0):
        return "changed", change
    return "better" if (value - before.measured) * direction > 0 else "worse", change


def _rescaling(unit: str, old: DrillResult, new: DrillResult) -> float:
    """Return the factor that takes a figure of the new run into the slow motion of the old one."""
    slower = new.slow_motion / old.slow_motion if old.slow_motion and new.slow_motion else 1
    on_real_timers = new.topology.get("routing") == "bgp" and new.topology.get("timers") != "deployed"
    return slower if unit == "bps" else 1 / slower if unit == "s" and not on_real_timers else 1
