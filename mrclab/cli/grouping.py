"""The table of commands, grouped as `--help` lists them. A command's module is imported when it is asked for."""

from collections.abc import Iterator, Mapping
from functools import cache
from importlib import import_module
from typing import Any

import typer
from typer.core import TyperGroup

from mrclab.cli.repeats import Command

# Each is `module.name` in this package: a function, or a Typer with subcommands, which is named after its module.
GROUPS = {
    "Get started": ["demo.demo", "lifecycle.doctor", "ui.ui", "learn.app"],
    "Keep a lab running": ["lifecycle.up", "lifecycle.down", "status.status", "nodes.exec_", "nodes.shell"],
    "Send traffic": [
        "write.write",
        "write.paths",
        "collective.collective",
        "run.run",
        "forward.forward",
        "train.train",
    ],
    "Break and repair": ["faults.fault", "faults.heal", "faults.deny", "faults.allow"],
    "Look at packets, and find faults": [
        *("trace.trace", "capture.capture", "decode.decode", "mapping.map_", "validate.validate", "conform.conform"),
    ],
    "Run experiments": [
        *("drill.drill", "compare.compare", "sweep.sweep", "reproduce.reproduce"),
        *("drill.report", "diff.diff", "zoom.zoom", "algorithms.algorithms", "drill.schema"),
    ],
    "Take a fabric elsewhere": ["plan.plan", "export.export", "mininet.mininet", "vm.vm"],
}
_PASS_THROUGH = ("exec", "run", "vm")  # they end in another command line, whose options are not ours


def _name_of(place: str) -> str:
    return place.removesuffix(".app").rpartition(".")[2].removesuffix("_")


_PLACES = {_name_of(place): place for places in GROUPS.values() for place in places}


@cache
def _load(name: str) -> Any:
    module, _, attribute = _PLACES[name].partition(".")
    found = getattr(import_module(f"mrclab.cli.{module}"), attribute)
    if isinstance(found, typer.Typer):
        app = found
    else:
        app = typer.Typer(add_completion=False, rich_markup_mode=None)
        app.command(name, context_settings={"allow_interspersed_args": name not in _PASS_THROUGH})(found)
    for each in app.registered_commands:
        each.cls = Command
    return typer.main.get_command(app)


class _Commands(Mapping[str, Any]):
    def __getitem__(self, name: str) -> Any:
        return _load(name)

    def __iter__(self) -> Iterator[str]:
        return iter(_PLACES)

    def __len__(self) -> int:
        return len(_PLACES)


class GroupedCommands(TyperGroup):
    """typer groups commands only when rich prints the help, and importing rich would double the time of `--help`."""

    commands: Any

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.commands = _Commands()

    def groups(self) -> dict[str, list[tuple[str, str]]]:
        """Return each group's commands, with the first line of their help."""
        return {
            title: [(name, (self.commands[name].help or "").partition("\n")[0]) for name in map(_name_of, places)]
            for title, places in GROUPS.items()
        }

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for title, commands in self.groups().items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), summary) for name, summary in commands])
