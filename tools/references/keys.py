"""The key reference, from the models that read topologies and drills."""

import json
from collections.abc import Iterator
from dataclasses import MISSING, Field, fields
from typing import Any, get_type_hints

from mrclab.drills.drill import DrillControl, DrillFile
from mrclab.drills.expectations import Expectation
from mrclab.drills.job_keys import GpuKeys, JobKeys, ModelKeys, TimeKeys
from mrclab.drills.job_traffic import CheckpointKeys, TrainingJob
from mrclab.drills.ramps import RampKeys
from mrclab.drills.reactions import Condition
from mrclab.drills.timeline import ACTIONS, MatchKeys
from mrclab.drills.traffic import KINDS, Arrivals
from mrclab.drills.traffic_entry import Traffic
from mrclab.model.drawing import DrawnLink
from mrclab.model.topology import Topology
from mrclab.reading.fields import key_of
from tools.references.markdown import plain, table

NESTED_ANYWHERE = {
    "checkpoint": "see [checkpoints](#checkpoints)",
    "ramp": "see [a ramp](#a-ramp)",
    "match": "see [a match](#a-match)",
    "when": "see [a condition](#a-condition)",
}
# Keys that hold other keys have no parser of their own to describe them.
NESTED = {
    (Topology, "hosts"): "the hosts of a [drawn fabric](topologies.md#a-drawn-fabric), in the place of the keys above",
    (Topology, "switches"): "its switches",
    (Topology, "links"): "its [links](#a-drawn-link)",
    (DrawnLink, "between"): "two nodes. A link with no other key may be just this list",
    (DrillFile, "topology"): "a shipped name, a path from the drill's folder, or a [topology's keys](#a-topology)",
    (DrillFile, "set"): "keys to lay over the topology",
    (DrillFile, "traffic"): "a list of [traffic](#traffic)",
    (DrillFile, "timeline"): "a list of [timeline entries](#the-timeline)",
    (DrillFile, "expect"): "a list of [expectations](#expectations)",
    (DrillFile, "report"): "the same without bounds: these are measured and not judged",
    (DrillFile, "control"): "a [change](#a-control) under which the drill must fail",
    (DrillControl, "set"): "keys to lay over the topology",
    (DrillControl, "traffic"): "keys to lay over every traffic entry",
    (DrillControl, "timeline"): "further timeline entries",
    (Arrivals, "sizes"): "one size, a list of equally likely ones, or each with its share: `{4KiB: 80%, 1MiB: 20%}`",
    (TrainingJob, "job"): "a [job's keys](#a-job)",
    (JobKeys, "times"): "[your own times](#measured-times), in the place of the compute model's",
    (Expectation, "metric"): "one of the [metrics](metric-reference.md), or an algorithm's counter",
    (Expectation, "against"): "other values of the keys from `of` to `up_to`; the metric is divided by its value there",
}


def _default(model: type, field: "Field[Any]") -> str:
    value = Topology().settings().get(key_of(field.name), field.default) if model is Topology else field.default
    if value is MISSING:
        return "required"
    if isinstance(value, GpuKeys):
        value = value.name
    if value in (None, (), ""):
        return ""
    if field.name.endswith("_rtts"):
        return f"`{field.default:g}rtt`"
    return "`" + json.dumps(value).replace('"', "") + "`"


def _keys(model: type, shared: type | None = None) -> str:
    """Return the table of a model's keys, without those that it takes unchanged from `shared`."""
    hints, rows = get_type_hints(model, include_extras=True), []
    for field in fields(model):
        if shared is not None and field in fields(shared):
            continue
        key = key_of(field.name).removesuffix("_")
        if (meaning := NESTED.get((model, key)) or NESTED_ANYWHERE.get(key)) is None:
            (parser,) = hints[field.name].__metadata__
            meaning = plain(parser.description) + (f" ({limits})" if (limits := getattr(parser, "limits", "")) else "")
        rows.append((f"`{key}`", _default(model, field), meaning))
    rows.sort(key=lambda row: row[0] != f"`{getattr(model, 'key', '')}`")
    return table(("Key", "Default", "Meaning"), rows)


def page() -> Iterator[str]:
    yield "# Key reference"
    yield (
        "This page lists every key of the files that you write. [Topologies](topologies.md) and [Drills](drills.md)\n"
        "explain them, and `mrclab schema` prints them for an editor."
    )
    yield from ("## A topology", _keys(Topology), "### A drawn link", _keys(DrawnLink))
    yield from ("## A drill", _keys(DrillFile))
    yield from ("## Traffic", "Each entry has the key of one kind, and may have these.", _keys(Traffic))
    for key, kind in KINDS.items():
        yield from (f"### {key}", kind.__doc__ or "", _keys(kind, Traffic))
    for title, keys in {
        "A job": JobKeys,
        "A model": ModelKeys,
        "A GPU": GpuKeys,
        "Measured times": TimeKeys,
        "Checkpoints": CheckpointKeys,
    }.items():
        yield from (f"## {title}", keys.__doc__ or "", _keys(keys))
    yield from ("## The timeline", "Each entry has the key of one action.")
    for key, action in ACTIONS.items():
        yield from (f"### {key}", action.__doc__ or "", _keys(action))
    for title, nested in {"A ramp": RampKeys, "A match": MatchKeys}.items():
        yield from (f"## {title}", nested.__doc__ or "", _keys(nested))
    shared = "It has the keys of an [expectation](#expectations), but for `during` and `against`, and this one."
    yield from ("## A condition", f"{Condition.__doc__} {shared}", _keys(Condition, Expectation))
    yield from ("## Expectations", _keys(Expectation), "## A control", _keys(DrillControl))
