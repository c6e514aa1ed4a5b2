"""The command reference, from the commands' help."""

import re
from collections.abc import Iterator
from typing import Any

import typer

from mrclab.cli.app import app
from tools.references.markdown import ROOT, link, plain, table

GUIDES = {  # the pages, or the headings in them, that say more about some commands
    "lessons/README.md": "learn",
    "months.md": "zoom",
    "own-nic.md": "conform",
    "ui.md": "ui",
    "topologies.md": "up",
    "topologies.md#Sizing a cluster": "plan",
    "commands.md": "write paths",
    "commands.md#Troubleshooting": "doctor",
    "programs.md#Collectives": "collective",
    "programs.md#Channels": "run",
    "programs.md#Any TCP program over MRC": "forward",
    "programs.md#PyTorch": "train",
    "faults.md": "status fault heal deny allow",
    "packets.md": "trace capture decode",
    "operations.md": "map validate",
    "drills.md": "drill schema",
    "drills.md#Reading a report": "report",
    "drills.md#Drills in CI": "diff",
    "sweeps.md": "sweep",
    "sweeps.md#Comparing designs": "compare",
    "reproduce.md": "reproduce",
    "algorithms.md": "algorithms",
    "exports.md": "export",
    "python.md#Mininet": "mininet",
    "machines.md#The QEMU guest": "vm",
}


def _link_to(guide: str) -> str:
    file, _, heading = guide.partition("#")
    if heading:
        return link(heading, file)
    title = re.findall("^# (.*)", (ROOT / "docs" / file).read_text(encoding="utf-8"), re.MULTILINE)[0]
    return f"[{title}]({file})"


def _command(name: str, command: Any) -> Iterator[str]:
    context = typer.Context(command, info_name=name)
    yield f"### {name}"
    yield f"```text\nmrclab {name} {' '.join(command.collect_usage_pieces(context))}\n```"
    for paragraph in command.help.split("\n\n"):
        yield f"```text\n{paragraph[2:]}\n```" if paragraph.startswith("\b") else plain(paragraph)
    records = filter(None, (parameter.get_help_record(context) for parameter in command.params))
    if rows := [(f"`{flags}`", plain(text)) for flags, text in records if text]:
        yield table(("Argument or option", "Meaning"), rows)
    yield from (f"See {_link_to(guide)}." for guide, names in GUIDES.items() if name in names.split())
    for below, each in getattr(command, "commands", {}).items():
        yield from _command(f"{name} {below}", each)


def page() -> Iterator[str]:
    root: Any = typer.main.get_command(app)
    yield "# Command reference"
    yield "This page has what `--help` prints. [Using the commands](commands.md) has what they share."
    links = {title: ", ".join(f"[`{name}`](#{name})" for name, _ in each) for title, each in root.groups().items()}
    yield table(("To", "Use"), links.items())
    for title, commands in root.groups().items():
        yield f"## {title}"
        for name, _ in commands:
            yield from _command(name, root.commands[name])
