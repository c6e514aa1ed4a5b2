"""`vm`: a command in a QEMU guest."""

from pathlib import Path
from typing import Annotated

import typer

from mrclab.model.units import parse_size, parse_time


def vm(
    command: Annotated[list[str] | None, typer.Argument(metavar="[-- CMD...]", help="Default: a shell.")] = None,
    cpus: Annotated[int, typer.Option(help="The guest's processors.")] = 2,
    memory: Annotated[str, typer.Option(metavar="SIZE", help="The guest's memory.")] = "2GiB",
    timeout: Annotated[str | None, typer.Option(metavar="TIME", help="Give up after this long.")] = None,
    kernel: Annotated[Path | None, typer.Option(metavar="FILE.deb", help="A Debian kernel package to boot.")] = None,
) -> None:
    """Run a command in a QEMU guest whose kernel has SRv6 and netem."""
    from mrclab.vm import run

    timeout_s = None if timeout is None else parse_time(timeout)
    memory_mib = parse_size(memory) >> 20
    raise typer.Exit(run(command or [], cpus=cpus, memory_mib=memory_mib, timeout_s=timeout_s, kernel_package=kernel))
