"""Writes the files that are made from the code: `python -m tools.references`. A test checks that they are current."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import MISSING, Field, fields
from pathlib import Path
from typing import Any, get_type_hints

import typer

from mrclab.cli.app import app
from mrclab.drills.drill import DrillControl, DrillFile
from mrclab.drills.expectations import Expectation
from mrclab.drills.job_keys import GpuKeys, JobKeys, ModelKeys, TimeKeys
from mrclab.drills.job_traffic import CheckpointKeys, TrainingJob
from mrclab.drills.ramps import RampKeys
from mrclab.drills.reactions import Condition
from mrclab.drills.schema import SCHEMAS
from mrclab.drills.timeline import ACTIONS, MatchKeys
from mrclab.drills.traffic import KINDS, Arrivals
from mrclab.drills.traffic_entry import Traffic
from mrclab.model.drawing import DrawnLink
from mrclab.model.topology import Topology
from mrclab.reading.fields import key_of
from nic_agent.additions import ADDITIONS

ROOT = Path(__file__).resolve().parent.parent
NOTICE = "<!-- Written by `python -m tools.references`. Change the code, and run that. -->"
NESTED_ANYWHERE = {
    "checkpoint": "see [checkpoints](#checkpoints)",
    "ramp": "see [a ramp](#a-ramp)",
    "match": "see [a match](#a-match)",
    "when": "see [a condition](#a-condition)",
}
GUIDES = {  # the pages that say more about some commands
    "lessons/README.md": "learn",
    "months.md": "zoom",
    "own-nic.md": "conform",
    "troubleshooting.md": "doctor",
    "ui.md": "ui",
    "topologies.md": "up",
    "commands.md": "write paths",
    "collectives.md": "collective",
    "channels.md": "run forward",
    "training.md": "train",
    "faults.md": "status fault heal deny allow",
    "packets.md": "trace capture decode",
    "operations.md": "map validate",
    "drills.md": "drill report schema",
    "baselines.md": "compare",
    "sweeps.md": "sweep",
    "reproduce.md": "reproduce",
    "ci.md": "diff",
    "algorithms.md": "algorithms",
    "plan.md": "plan",
    "exports.md": "export",
    "mininet.md": "mininet",
    "vm.md": "vm",
}
# Keys that hold other keys have no parser of their own to describe them.
NESTED = {
    (Topology, "hosts"): "the hosts of a [drawn fabric](shapes.md#a-drawn-fabric), in the place of the keys above",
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
    (Expectation, "metric"): "one of the [metrics](drills.md#metrics), or an algorithm's counter",
    (Expectation, "against"): "other values of the keys from `of` to `up_to`; the metric is divided by its value there",
}


def _plain(text: str) -> str:
    """Return help text as Markdown that shows the same characters."""
    words = (re.sub(r"^(\W*?)(--[\w-]+|\w+\*[\w*-]*)", r"\1`\2`", word) for word in text.split())
    return " ".join(word if "`" in word else re.sub(r"([*\[\]])", r"\\\1", word).replace("<", "&lt;") for word in words)


def _table(header: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * (lines[0].count("|") - 1) + "|", *lines[1:]])


def _command(name: str, command: Any) -> Iterator[str]:
    context = typer.Context(command, info_name=name)
    yield f"### {name}"
    yield f"```text\nmrclab {name} {' '.join(command.collect_usage_pieces(context))}\n```"
    for paragraph in command.help.split("\n\n"):
        yield f"```text\n{paragraph[2:]}\n```" if paragraph.startswith("\b") else _plain(paragraph)
    records = filter(None, (parameter.get_help_record(context) for parameter in command.params))
    if rows := [(f"`{flags}`", _plain(text)) for flags, text in records if text]:
        yield _table(("Argument or option", "Meaning"), rows)
    for page, names in GUIDES.items():
        if name in names.split():
            title = re.findall("^# (.*)", (ROOT / "docs" / page).read_text(), re.MULTILINE)[0]
            yield f"See [{title}]({page})."
    for below, each in getattr(command, "commands", {}).items():
        yield from _command(f"{name} {below}", each)


def _command_reference() -> Iterator[str]:
    root: Any = typer.main.get_command(app)
    yield "# Command reference"
    yield "This page has what `--help` prints. [Using the commands](commands.md) has what they share."
    links = {title: ", ".join(f"[`{name}`](#{name})" for name, _ in each) for title, each in root.groups().items()}
    yield _table(("To", "Use"), links.items())
    for title, commands in root.groups().items():
        yield f"## {title}"
        for name, _ in commands:
            yield from _command(name, root.commands[name])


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
            meaning = _plain(parser.description) + (f" ({limits})" if (limits := getattr(parser, "limits", "")) else "")
        rows.append((f"`{key}`", _default(model, field), meaning))
    rows.sort(key=lambda row: row[0] != f"`{getattr(model, 'key', '')}`")
    return _table(("Key", "Default", "Meaning"), rows)


def _key_reference() -> Iterator[str]:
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


def _additions() -> Iterator[str]:
    yield "# The lab's additions"
    yield (
        "The specification and the paper describe none of these rules. All are on by default, and the results of\n"
        "drills and writes list those that were on, as `additions`. [The protocol](protocol.md) has the details."
    )
    rows = (f"| `{name}` | {each.owner} | {each.rule} |" for name, each in ADDITIONS.items())
    yield "\n".join(["| Name | Of | Rule |", "|---|---|---|", *rows])
    yield "## Switching them off"
    yield (
        "The key `additions` of a topology chooses among them. `none`, which may also be written `mrc-published`,\n"
        "leaves MRC as published. A list of names has only those, and names that begin with `no-` drop those."
    )
    yield (
        "```sh\nmrclab drill spine-silent --engine virtual --set additions=none\n"
        "mrclab drill spine-silent --engine virtual --set additions=no-survey,no-probation\n"
        "mrclab compare spine-silent --engine virtual --designs mrc,mrc-published\n```"
    )
    yield "[Performance](performance.md#chaos-runs) says what each is worth over many random runs."


def generated_files() -> dict[Path, str]:
    pages = {"command-reference.md": _command_reference(), "key-reference.md": _key_reference()}
    pages["additions.md"] = _additions()
    files = {ROOT / "docs" / name: "\n\n".join([NOTICE, *parts]) + "\n" for name, parts in pages.items()}
    for kind, schema in SCHEMAS.items():
        files[ROOT / "schemas" / f"{kind}.schema.json"] = json.dumps(schema(), indent=2) + "\n"
    return files


if __name__ == "__main__":
    for path, text in generated_files().items():
        path.write_text(text, encoding="utf-8")
