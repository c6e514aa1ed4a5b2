"""The metric reference, from the table of metrics and its comments."""

from collections.abc import Iterator

from mrclab.results.metrics import table as metrics
from mrclab.results.metrics.table import HIGHER, LOWER, METRICS, IfUnfinished, Metric, metric_named
from tools.references.markdown import table
from tools.references.meanings import meanings_of

_GROUPS = {  # each with the metrics' sources that it holds, and what holds for all of them
    "Traffic": (("traffic", "jobs"), "These are of the traffic entry that `of` names, or of all."),
    "Paths": (("paths",), "With `target`, only the EVs whose path crosses it count."),
    "Flows": (("flows",), "These are over the [flows](traffic.md) that have a size, and started in the window."),
    "Steps": (("steps",), "These need a collective or a job. Only steps that lie wholly in the window count."),
    "Jobs": (("training",), "These need a [job or a trace](jobs.md). Several jobs count by their GPUs."),
    "Months": (("month",), "These need a [job that restarts](months.md). Several jobs count by their GPUs."),
    "Ports": (("ports",), "These are over the `target`'s ports, or all. For a link, that is the end that is named."),
    "Maps": (
        ("maps",),
        "These are over the maps that ended in the window, at `target` or anywhere. They have no value if none did.",
    ),
}
_BOUNDS = {  # by unit
    "bps": "`90%` of line rate, or `70mbit`",
    "s": "`50ms` or `3rtt`",
    "real_s": "`2s`",
    "share": "`25%`",
    "index": "`0.95`",
    "factor": "`2.5x`",
    "count": "`3`",
    "gpu_hours": "`1000`",
    "bytes": "`64MiB`",
}


def _source(name: str) -> str:
    """Those of maps take a target as those of ports do, so the table does not tell them apart."""
    return "maps" if name.startswith("found_") else metric_named(name).source


def _row(name: str, metric: Metric, meaning: str) -> tuple[str, ...]:
    rules = {
        "It takes no window": not metric.windowed,
        "It needs links that have a rate": metric.needs_rate,
        "Failed or hung traffic leaves it without a value": metric.if_unfinished is IfUnfinished.NO_VALUE,
    }
    definition = ". ".join([meaning, *(rule for rule, holds in rules.items() if holds)])
    better = {HIGHER: "higher", LOWER: "lower"}.get(metric.better, "neither")
    return f"`{name}`", f"`{metric.unit}`", better, definition


def page() -> Iterator[str]:
    meanings = meanings_of(metrics)
    if lacking := METRICS.keys() - meanings.keys():
        raise ValueError(f"{metrics.__name__} needs a '#:' comment at {', '.join(sorted(lacking))}")
    yield "# Metric reference"
    yield (
        "A metric is a figure that a drill can check or report. This page defines each one, and says which way a\n"
        "sweep or `diff` takes to be better. [Expectations](drills.md#expectations) shows how to use them."
    )
    yield "A result's JSON has each figure in its metric's unit. In a drill, you write a bound like this."
    units = dict.fromkeys(metric.unit for metric in METRICS.values())
    yield table(("Unit", "A bound"), ((f"`{unit}`", _BOUNDS[unit]) for unit in units))
    for title, (sources, rule) in _GROUPS.items():
        rows = (_row(name, metric_named(name), text) for name, text in meanings.items() if _source(name) in sources)
        yield from (f"## {title}", rule, table(("Metric", "Unit", "Better", "Definition"), rows))
