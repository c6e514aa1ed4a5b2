"""`write` and `paths`."""

import math
import shlex
import sys
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mrclab.cli import output
from mrclab.cli.lifecycle import slowdown_advice, warn_of_orphans
from mrclab.cli.options import Json, Name, Plugins
from mrclab.errors import EXIT_INCONCLUSIVE, BadInput
from mrclab.units import counted, format_rate, format_size, format_time, parse_size, parse_time

if TYPE_CHECKING:
    from mrclab.model.layout import Layout
    from mrclab.model.topology import Topology
    from mrclab.workloads.stream import Stream
    from mrclab.workloads.timing import CollectiveResult
    from mrclab.workloads.write import WriteResult

Source = Annotated[str, typer.Argument(metavar="SRC", help="The sending host, like h0.")]
Destination = Annotated[str, typer.Argument(metavar="DST", help="The receiving host.")]


def write(
    source: Source,
    destination: Destination,
    size: Annotated[
        str | None, typer.Option("--size", metavar="SIZE", help="Write this much random data, like 64MiB.")
    ] = None,
    duration: Annotated[str | None, typer.Option("--for", metavar="TIME", help="Write for this long.")] = None,
    file: Annotated[Path | None, typer.Option(metavar="IN", help="Write this file; - is standard input.")] = None,
    out: Annotated[Path | None, typer.Option("--out", metavar="OUT", help="Save the receiver's memory here.")] = None,
    transport: Annotated[str, typer.Option(metavar="mrc|roce", help="What carries the data.")] = "mrc",
    qps: Annotated[int, typer.Option(metavar="N", help="Share the write among this many QPs.")] = 1,
    evs: Annotated[
        int | None, typer.Option(metavar="N", help="The size of the EV set; other paths are spares.")
    ] = None,
    pin: Annotated[str | None, typer.Option(metavar="EV,EV", help="Use only these EVs, as 'paths' lists them.")] = None,
    congestion_control: Annotated[str | None, typer.Option(metavar="NAME", help="As 'algorithms' lists them.")] = None,
    path_selection: Annotated[str | None, typer.Option(metavar="NAME", help="Likewise.")] = None,
    plugins: Plugins = None,
    name: Name = None,
    as_json: Json = False,
) -> None:
    """Write data from one host to another, and verify it at the receiver."""
    from mrclab.lab import Lab
    from mrclab.workloads import write as workload

    if sum(choice is not None for choice in (size, duration, file)) != 1:
        raise BadInput("give exactly one of --size 64MiB, --for 60s and --file IN")
    if out == Path("-"):
        raise BadInput("standard output is for the result; give --out a file or a named pipe")
    file = Path("/dev/stdin") if file == Path("-") else file
    size_bytes, pinned = None if size is None else parse_size(size), _parse_evs(pin)
    lab = Lab(name)
    warn_of_orphans(lab)
    advise_on_transport(transport, lab.topology)
    interrupted = False
    try:
        result = workload.write(
            lab,
            source,
            destination,
            size_bytes,
            duration_s=None if duration is None else parse_time(duration, lab.topology.round_trip_s),
            file=file,
            out=out,
            progress=_show_progress if sys.stderr.isatty() else None,
            transport=transport.lower(),
            qps=qps,
            evs=evs,
            pinned_evs=pinned,
            congestion_control=congestion_control,
            path_selection=path_selection,
        )
    except workload.WriteInterrupted as interruption:
        result, interrupted = interruption.result, True
    except workload.WriteFailed as failure:
        if as_json:
            output.print_json(asdict(failure.result))
        raise
    finally:
        output.status_line("")
    if as_json:
        #: `interrupted`: whether Ctrl-C ended it. Only the command adds this, and not after a failure
        output.print_json(asdict(result) | {"interrupted": interrupted})
    elif result.verified:
        print_result(result, lab.layout)
    limited = warn_of_overload(result)
    if interrupted:
        unsaved = f" {out} was not written." if out else ""
        output.note(f"Interrupted: {result.error or 'that is the write so far'}.{unsaved}")
        raise KeyboardInterrupt
    if limited:
        raise typer.Exit(EXIT_INCONCLUSIVE)


def paths(source: Source, destination: Destination, name: Name = None, as_json: Json = False) -> None:
    """Show each EV from one host to another: its address, route, state and counters."""
    from mrclab.lab import Lab

    found = Lab(name).paths(source, destination)
    if as_json:
        #: `source`, `destination`: the two hosts
        #: `paths`: one for each EV
        output.print_json({"source": found[0]["route"][0], "destination": found[0]["route"][-1], "paths": found})
        return
    counters = ["packets", "losses", "marks", "trims"]
    rows = []
    for path in found:
        remark = (
            " (port down)"
            if not path["port_up"]
            else " (spare)"
            if path["state"] == "GOOD" and not path["active"]
            else ""
        )
        route = " > ".join(path["route"][1:-1])
        rows.append(
            [
                path["ev"],
                ", ".join(path["segments"]) or "-",
                route,
                path["state"] + remark,
                *(path[c] for c in counters),
            ]
        )
    output.print_table(["EV", "address", "route", "state", *counters], rows, "><<<>>>>")
    if not any(path["packets"] for path in found):
        output.note("No MRC write has run between them yet.")
    elif not found[0]["sending"]:
        output.note("No write is running: this is how the last one ended.")


def print_result(result: "WriteResult", layout: "Layout") -> None:
    from mrclab.model.reach import route_names

    topology, time = layout.topology, format_time(result.seconds)
    goodput = format_rate(result.goodput_bps)
    if topology.slow_motion is not None and result.path_rate_bps is not None:
        time += f": {result.seconds / result.rtt_s:,.1f} round trips"
        time += ", " if math.isclose(result.rtt_s, topology.round_trip_s) else f" of {format_time(result.rtt_s)}, "
        time += f"which stand for {format_time(result.seconds / topology.slow_motion)} at real scale"
        goodput += f", {result.goodput_bps / result.path_rate_bps:.1%} of {format_rate(result.path_rate_bps)}"
        goodput += " (the most that its paths carry)" * (result.path_rate_bps != result.line_rate_bps)
    packets = f"over {counted(result.paths_used, 'path')}: {result.retransmits:,} resent"
    packets += f", {result.trimmed:,} trimmed, {counted(result.retirements, 'EV')} retired" * (
        result.transport == "mrc"
    )
    packets = (
        "at least; the lab cannot count those of an external NIC" if result.source in topology.external else packets
    )
    print(
        f"{result.source} wrote {format_size(result.bytes)} to {result.destination}, "
        f"{output.styled('verified', 'green')} byte for byte.\n"
        f"  goodput  {goodput}\n"
        f"  time     {time}\n"
        f"  packets  {result.packets:,} {packets}"
    )
    for plane, count in enumerate(result.plane_packets):
        bar = output.bar(count / max(result.plane_packets), 24)
        print(f"  {'port p' if topology.is_drawn else 'plane '}{plane}  {bar} {count / result.packets:6.1%}")
    routes = Counter(route for seen in result.qp_spines or () for route in route_names(layout, seen))
    for route, qps in sorted(routes.items()):
        print(f"  {route} carried {counted(qps, 'QP')}")


def advise_on_transport(transport: str, topology: "Topology") -> None:
    from mrclab.model.designs import ROCE_CAVEAT, roce_fabric, unfair_to_roce

    if transport.lower() != "roce":
        return
    if not topology.pfc and topology.dcqcn == "off":
        output.note(ROCE_CAVEAT)
    if reasons := unfair_to_roce(topology):
        # Options can describe any generated fabric in full, but a drawn one needs its file.
        base, command = (topology, "up FILE") if topology.is_drawn else (type(topology)(), "up")
        known = base.settings()
        for key, value in roce_fabric(topology).settings().items():
            if value != known.get(key):
                text = ",".join(map(str, value)) if isinstance(value, list) else str(value)
                command += f" --set {key}={shlex.quote(text.lower())}"
        output.warn(f"this fabric is unfair to RoCE: {'; '.join(reasons)}. Its fair counterpart is: {command}")


def warn_of_overload(result: "WriteResult | CollectiveResult", what: str = "write", command: str = "up") -> bool:
    """Return whether the machine limited it, so that its figures say nothing of the fabric."""
    for port in result.slow_ports:
        output.warn(f"the link at {port} is slower than the topology says: its qdisc was changed by hand")
    if result.warnings:
        advice = slowdown_advice(result.slowdown, command)
        output.warn(f"this machine, not the fabric, limited the {what}: {'; '.join(result.warnings)}. {advice}")
    return bool(result.warnings)


def _parse_evs(text: str | None) -> list[int]:
    try:
        return [] if text is None else [int(word, 16 if "x" in word.lower() else 10) for word in text.split(",")]
    except ValueError:
        raise BadInput(f"--pin takes EV numbers with commas between them, like 0,257, not '{text}'") from None


def _show_progress(stream: "Stream") -> None:
    rate = stream.verified_bytes * 8 / max(stream.finished_s - stream.started_s, 1e-9)
    output.status_line(f"{format_size(stream.verified_bytes)} verified, {format_rate(rate)}")
