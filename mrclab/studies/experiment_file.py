"""The keys of an experiment's file, and the `$name` values in it. docs/reproduce.md describes both."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from string import Template
from typing import Annotated, Any, get_args

from mrclab.drills.scope import DrillEntry, text, time_text, words
from mrclab.errors import BadInput, suggest
from mrclab.reading.fields import choice, format_version
from mrclab.results.reproduction import Evidence

Values = dict[str, Any]
_ROUND_TRIPS = re.compile(r"([0-9]+(?:\.[0-9]+)?)rtt")
_BOUND = text("a bound, like 90%, 60us or 0")


@dataclass(frozen=True, kw_only=True)
class SelectionEntry(DrillEntry):
    """Which run to read, and which part of it."""

    with_: Values | list[Any] | str | None = None
    of: Any = None
    target: Any = None
    during: Any = None


@dataclass(frozen=True, kw_only=True)
class LineEntry(SelectionEntry):
    """One line of a plot, or with `each` several."""

    label: Annotated[str, text("a few words")] = ""
    each: Values = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class FigureEntry(LineEntry):
    """One number, and the bounds that it must keep."""

    label: Annotated[str, text("a few words")]
    metric: Annotated[str, text("a drill's metric")]
    published: Annotated[str, text("the published figure")] = ""
    lowest_over: Annotated[str | None, time_text("the length of the parts of which the lowest counts")] = None
    against: SelectionEntry | None = None
    times: Annotated[str, text("a factor, like 0.5x, where the published figure is such a part of the metric")] = "1x"
    near: Annotated[tuple[str, ...], words("a percentage, or several")] = ()
    at_least: Annotated[str | None, _BOUND] = None
    above: Annotated[str | None, _BOUND] = None
    at_most: Annotated[str | None, _BOUND] = None
    below: Annotated[str | None, _BOUND] = None


@dataclass(frozen=True, kw_only=True)
class PlotEntry(DrillEntry):
    """A metric over time, in parts of `every`, or over the values of `across`."""

    title: Annotated[str, text("a few words")]
    metric: Annotated[str, text("a drill's metric")]
    every: Annotated[str | None, time_text("the time that a point stands for")] = None
    across: Values = field(default_factory=dict)
    lines: tuple[LineEntry, ...] = (LineEntry(),)


@dataclass(frozen=True, kw_only=True)
class ReasonEntry(DrillEntry):
    """Why some figures of the rule miss, and figures from other runs that must hold if that is so."""

    explains: Annotated[tuple[str, ...], words("labels of the rule's figures")]
    because: Annotated[str, text("the reason, in a few sentences")]
    test: tuple[FigureEntry, ...]


@dataclass(frozen=True, kw_only=True)
class ControlEntry(DrillEntry):
    """Other values, under which some figures of the rule must miss. That shows that the rule can tell."""

    setup: Annotated[str, text("what differs, in a sentence")]
    with_: Values | list[Any] | str
    misses: Annotated[tuple[str, ...], words("labels of the rule's figures")]


@dataclass(frozen=True, kw_only=True)
class ExperimentFile(DrillEntry):
    """A published result, the drill that repeats it, and the rule by which the two agree."""

    version: Annotated[int, format_version(1)] = 1
    title: Annotated[str, text("a few words")]
    source: Annotated[str, text("where it was published, like Figure 9a")]
    published: Annotated[str, text("the published result")]
    setup: Annotated[str, text("what the lab runs")]
    evidence: Annotated[Evidence | None, choice(*get_args(Evidence), meaning="what an agreement would show")] = None
    values: Values = field(default_factory=dict)
    full: Values = field(default_factory=lambda: {"stretch": "4x"})
    drill: Values
    rule: tuple[FigureEntry, ...]
    control: ControlEntry | None = None
    beside: tuple[FigureEntry, ...] = ()
    plots: tuple[PlotEntry, ...] = ()
    reasons: tuple[ReasonEntry, ...] = ()


def fill(data: Any, values: Mapping[str, Any]) -> Any:
    """Put values in the place of their names. A string that is only `$name` may become a list or a mapping."""
    if isinstance(data, dict):
        return {key: fill(value, values) for key, value in data.items()}
    if isinstance(data, list):
        return [fill(item, values) for item in data]
    if not isinstance(data, str):
        return data
    template = Template(data)
    for name in template.get_identifiers():
        if name not in values:
            raise BadInput(f"there is no value named '{name}'; {suggest(name, values)}")
        if data == f"${name}":
            return values[name]
    return template.safe_substitute(values)


def stretched(data: Any, factor: float) -> Any:
    """Multiply every time that is given in round trips."""
    if isinstance(data, dict):
        return {key: stretched(value, factor) for key, value in data.items()}
    if isinstance(data, list):
        return [stretched(item, factor) for item in data]
    match = _ROUND_TRIPS.fullmatch(data) if isinstance(data, str) else None
    return f"{float(match[1]) * factor:f}rtt" if match and factor != 1 else data


def overlaid(values: Values, changes: Any) -> Values:
    """Lay a `with` over the values: one mapping, or a list of them."""
    changes = fill(changes or [], values)
    for change in changes if isinstance(changes, list) else [changes]:
        if not isinstance(change, dict):
            raise BadInput("with: expected names with values, like {design: roce-pfc}")
        for name in change.keys() - values.keys():  # or a misspelt name would quietly give the unchanged run
            raise BadInput(f"there is no value named '{name}'; {suggest(name, values)}")
        values = values | change
    return values


def in_step(values: Values, lists: Values) -> list[Values]:
    """Expand an `each` or an `across`: the values with every list's first item, then with every second, and so on."""
    filled = fill(lists, values)
    if not all(isinstance(items, list) and items for items in filled.values()):
        raise BadInput("expected names with lists, like {size: [1MiB, 4MiB]}")
    if len({len(items) for items in filled.values()}) > 1:
        raise BadInput(f"the lists of {' and '.join(filled)} must be equally long")
    return [values | dict(zip(filled, row, strict=True)) for row in zip(*filled.values(), strict=True)] or [values]
