"""`collective`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from mrclab.cli import output
from mrclab.cli.lifecycle import warn_of_orphans
from mrclab.cli.options import Json, Name
from mrclab.cli.write import advise_on_transport, warn_of_overload
from mrclab.errors import EXIT_INCONCLUSIVE, BadInput, LabError
from mrclab.units import format_rate, format_size, format_time, parse_size, parse_time

if TYPE_CHECKING:
    from mrclab.model.topology import Topology
    from mrclab.workloads.timing import CollectiveResult


def collective(
    kind: Annotated[
        str,
        typer.Argument(metavar="KIND", help="allreduce, reducescatter, allgather, broadcast, alltoall or sendrecv."),
    ],
    size: Annotated[
        str, typer.Option(metavar="N,N", help="One size (64MiB), a list (1MiB,8MiB) or a range (64KiB..64MiB).")
    ] = "64KiB..16MiB",
    factor: Annotated[int, typer.Option(metavar="N", help="From one size of a range to the next.")] = 4,
    hosts: Annotated[
        str | None, typer.Option(metavar="H,H", help="Who takes part, in the ring's order.  [default: all]")
    ] = None,
    iterations: Annotated[int, typer.Option(metavar="N", help="Timed steps at each size.")] = 1,
    warmup: Annotated[int, typer.Option(metavar="N", help="Steps before those, which are not timed.")] = 0,
    compute: Annotated[str, typer.Option(metavar="TIME", help="Compute for this long before each step.")] = "0s",
    transport: Annotated[str, typer.Option(metavar="mrc|roce", help="What carries the data.")] = "mrc",
    qps: Annotated[int, typer.Option(metavar="N", help="QPs for each pair of hosts.")] = 1,
    seed: Annotated[int | None, typer.Option(metavar="N", help="For the data and the QPs' choice of paths.")] = None,
    name: Name = None,
    as_json: Json = False,
) -> None:
    """Run a collective, check its results, and print algorithm and bus bandwidth by message size."""
    from mrclab.lab import Lab
    from mrclab.workloads.timing import time_collective

    sizes, kind = _parse_sizes(size, factor), kind.lower().replace("-", "").replace("_", "")
    lab = Lab(name)
    warn_of_orphans(lab)
    ranks = lab.hosts if hosts is None else [lab.layout.host(host.strip()).name for host in hosts.split(",")]
    compute_s = parse_time(compute, lab.topology.round_trip_s)
    options = {"compute_s": compute_s, "transport": transport.lower(), "qps": qps, "seed": seed}
    advise_on_transport(transport, lab.topology)
    results = []
    for size_bytes in sizes:
        output.status_line(f"{kind} of {format_size(size_bytes)} on {len(ranks)} hosts")
        try:
            result = time_collective(lab, kind, ranks, size_bytes, iterations=iterations, warmup=warmup, **options)
        finally:
            output.status_line("")
        results.append(result)
        if result.error:
            break
    if as_json:
        #: `kind`: the collective, like `allreduce`
        #: `hosts`: the hosts that took part, in the ring's order
        #: `compute_s`, `transport`, `qps`, `seed`: the options of those names
        #: `line_rate_bps`: the rate of all of a host's links together. None with unlimited links
        #: `verified`: whether every size ran without an error
        #: `sizes`: one for each size that was run
        summary = {"kind": kind, "hosts": ranks, **options, "line_rate_bps": lab.topology.line_rate_bps}
        output.print_json({**summary, "verified": results[-1].verified, "sizes": [*map(asdict, results)]})
    else:
        print(f"{kind} on {len(ranks)} hosts; line rate {format_rate(lab.topology.line_rate_bps)}")
        _print_table(results, lab.topology, bool(compute_s))
    limited = warn_of_overload(max(results, key=lambda each: (bool(each.warnings), each.slowdown)), "collective")
    if results[-1].error:
        raise LabError(f"the {kind} of {format_size(results[-1].size_bytes)} failed: {results[-1].error}")
    if limited:
        raise typer.Exit(EXIT_INCONCLUSIVE)


def _print_table(results: "list[CollectiveResult]", topology: "Topology", computes: bool) -> None:
    headings = ["size", "time", "at real scale", "algbw", "busbw", "of line rate", "resent", "wrong"]
    rows = []
    for result in results:
        if result.seconds is None:
            continue
        row = [
            format_size(result.size_bytes),
            format_time(result.seconds),
            format_time(result.seconds / topology.slow_motion) if topology.slow_motion else "-",
            format_rate(result.algorithm_bps),
            format_rate(result.bus_bps),
            f"{result.bus_bps / topology.line_rate_bps:.1%}" if topology.line_rate_bps else "-",
            f"{result.retransmits:,}",
            f"{result.corrupt_bytes:,}",
        ]
        steps = [format_time(result.median_step_s or 0), format_time(result.worst_step_s or 0), result.straggler or "-"]
        rows.append(row + steps * computes)
    headings += ["median step", "worst step", "straggler"] * computes
    output.print_table(headings, rows, ">" * len(headings))


def _parse_sizes(text: str, factor: int) -> list[int]:
    if factor < 2:
        raise BadInput(f"--factor cannot be {factor}; give 2 or more")
    sizes = []
    for part in text.split(","):
        first, is_range, last = part.partition("..")
        size, end = parse_size(first), parse_size(last if is_range else first)
        if not 4 <= size <= end:
            raise BadInput(f"the size '{part}' must be 4 bytes or more, and a range must rise, like 64KiB..64MiB")
        while size < end:
            sizes.append(size)
            size *= factor
        sizes.append(end)
    return sizes
