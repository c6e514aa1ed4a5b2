"""Options that many commands share."""

from pathlib import Path
from typing import Annotated

import typer


def _load_plugins(files: list[Path] | None) -> list[Path] | None:
    if files:
        from mrclab.plugins import load_plugins

        load_plugins(*files)
    return files


Plugins = Annotated[  # loaded as the command line is read, so a command need not look at it
    list[Path] | None,
    typer.Option(
        "--plugin", metavar="FILE.py", callback=_load_plugins, help="Load this file's algorithms; repeatable."
    ),
]
Name = Annotated[
    str | None,
    typer.Option("--name", metavar="LAB", help="The lab's name.  [default: $MRCLAB_NAME, or mrc]", show_default=False),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Settings = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Override a key of the topology; repeatable.")
]
Dataplane = Annotated[str, typer.Option(metavar="auto|seg6|bpf", help="What shifts the uSIDs.")]
Slowdown = Annotated[float, typer.Option(metavar="N", help="Divide all rates, and multiply all delays, by this.")]
TopologyName = Annotated[str, typer.Argument(metavar="[TOPOLOGY]", help="A shipped name, or a YAML file.")]
Engine = Annotated[
    str, typer.Option(metavar="kernel|virtual", help="Real namespaces on the wall clock, or virtual time without root.")
]
AnyEngine = Annotated[
    str,
    typer.Option(
        "--engine",
        metavar="kernel|virtual|flow",
        help="Real namespaces on the wall clock; packets in virtual time, without root; or a model of rates.",
    ),
]
Jobs = Annotated[
    int | None, typer.Option(metavar="N", min=1, help="Runs at a time, in virtual time.  [default: one a core]")
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Make the runs on this Dask cluster, like tcp://10.0.0.1:8786.")
]
OtherTopology = Annotated[
    str | None, typer.Option(metavar="NAME|FILE", help="Run on this fabric, in the place of the drill's own.")
]
