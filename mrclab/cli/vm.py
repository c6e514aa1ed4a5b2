"""`vm`: a command in a QEMU guest."""

import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from mrclab.errors import BadInput, Unsupported
from mrclab.units import parse_size, parse_time


def vm(
    command: Annotated[list[str] | None, typer.Argument(metavar="[-- CMD...]", help="Default: a shell.")] = None,
    cpus: Annotated[int, typer.Option(help="The guest's processors.")] = 2,
    memory: Annotated[str, typer.Option(metavar="SIZE", help="The guest's memory.")] = "2GiB",
    timeout: Annotated[str | None, typer.Option(metavar="TIME", help="Give up after this long.")] = None,
    kernel: Annotated[Path | None, typer.Option(metavar="FILE.deb", help="A Debian kernel package to boot.")] = None,
    forward: Annotated[
        list[str] | None,
        typer.Option(metavar="[HOST:]PORT", help="Reach a port of the guest on 127.0.0.1, such as 8642; repeatable."),
    ] = None,
) -> None:
    """Run a command in a QEMU guest whose kernel has SRv6 and netem."""
    if sys.platform != "linux":
        raise Unsupported("the guest runs this machine's own programs, so it needs Linux; see docs/machines.md")
    from mrclab.vm import run

    timeout_s = None if timeout is None else parse_time(timeout)
    memory_mib = parse_size(memory) >> 20
    forwards = [_parse_forward(text) for text in forward or []]
    raise typer.Exit(
        run(
            command or [],
            cpus=cpus,
            memory_mib=memory_mib,
            timeout_s=timeout_s,
            kernel_package=kernel,
            forwards=forwards,
        )
    )


def _parse_forward(text: str) -> tuple[int, int]:
    if (match := re.fullmatch(r"(?:(\d{1,9}):)?(\d{1,9})", text.strip())) is None:
        raise BadInput(f"cannot forward '{text}'; give PORT or HOST:PORT, like 8642 or 9000:8642")
    return int(match[1] or match[2]), int(match[2])
