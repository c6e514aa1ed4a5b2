"""`run`."""

import signal
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from mrclab.cli import output
from mrclab.cli.exits import EXIT_SIGNAL
from mrclab.cli.lifecycle import warn_of_orphans
from mrclab.cli.options import Name
from mrclab.cli.write import advise_on_transport
from mrclab.units import parse_time

if TYPE_CHECKING:
    from mrclab.engines.engine import OutputLine


def run(
    command: Annotated[list[str], typer.Argument(metavar="-- CMD...", help="The program and its arguments.")],
    hosts: Annotated[
        str | None, typer.Option(metavar="H,H", help="Where to run, in the order of the ranks.  [default: all]")
    ] = None,
    transport: Annotated[str, typer.Option(metavar="mrc|roce", help="For the torch backend.")] = "mrc",
    qps: Annotated[int, typer.Option(metavar="N", help="Likewise: QPs for each pair of ranks.")] = 1,
    grace: Annotated[str, typer.Option(metavar="TIME", help="How long the others may go on once one fails.")] = "3s",
    name: Name = None,
) -> None:
    """Run a program in each of several hosts, with RANK and WORLD_SIZE: run --hosts h0,h7 -- python train.py."""
    from mrclab.lab import Lab
    from mrclab.programs.ranks import run_ranks

    lab = Lab(name)
    warn_of_orphans(lab)
    ranks = lab.hosts if hosts is None else [lab.layout.host(host.strip()).name for host in hosts.split(",")]
    grace_s, width = parse_time(grace, lab.topology.round_trip_s), max(map(len, ranks))
    advise_on_transport(transport, lab.topology)

    def show(line: "OutputLine") -> None:
        stream = (sys.stderr if line.is_error else sys.stdout).buffer
        stream.write(f"{line.host:<{width}} | ".encode() + line.text + b"\n")
        stream.flush()

    exits = run_ranks(lab, ranks, command, show, transport=transport.lower(), qps=qps, grace_s=grace_s)
    if (first := next((each for each in exits if each.status), None)) is None:
        return
    how = f"exited with status {first.status}"
    if first.status < 0:
        how = f"was ended by signal {-first.status} ({signal.strsignal(-first.status)})"
    stopped = ", ".join(each.host for each in sorted(exits) if each.stopped)
    output.note(f"mrclab: rank {first.rank} ({first.host}) {how}" + f"; stopped {stopped}" * bool(stopped))
    raise typer.Exit(first.status if first.status > 0 else EXIT_SIGNAL - first.status)
