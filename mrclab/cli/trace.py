"""`trace`."""

from typing import TYPE_CHECKING, Annotated

import typer

from mrclab.cli import output
from mrclab.cli.options import Json, Name
from mrclab.errors import EXIT_FAILED, BadInput
from mrclab.units import parse_time

if TYPE_CHECKING:
    from mrclab.teaching.trace import Hop, Trace


def trace(
    source: Annotated[str, typer.Argument(metavar="SRC", help="The sending host, like h0; or a switch, to ping.")],
    destination: Annotated[str, typer.Argument(metavar="DST", help="A host; or any node or IP address, to ping.")],
    plane: Annotated[int | None, typer.Option(metavar="P", help="[default: 0, or the address's]")] = None,
    spine: Annotated[int | None, typer.Option(metavar="S", help="[default: 0, or none under one leaf]")] = None,
    ev: Annotated[int | None, typer.Option("--ev", metavar="EV", help="The path of an EV that 'paths' lists.")] = None,
    address: Annotated[
        str | None,
        typer.Option(
            "--address",
            "--segments",
            metavar="ADDR,ADDR",
            help="An outer destination of your own; more, after commas, go in an SRH.",
        ),
    ] = None,
    ping: Annotated[
        bool | None,
        typer.Option(
            "--ping/--probe",
            help="Follow a ping by SRC's own routes, and its reply; or an EV probe, as a NIC sends it. "
            "[default: a ping if SRC has an encap seg6 route to DST]",
            show_default=False,
        ),
    ] = None,
    source_address: Annotated[
        str | None, typer.Option("--from", metavar="ADDR|DEVICE", help="Ping from this address, interface or VRF.")
    ] = None,
    size: Annotated[int | None, typer.Option(metavar="BYTES", help="Ping with this much data. [default: 56]")] = None,
    hop_limit: Annotated[int | None, typer.Option(metavar="N", help="Ping with this hop limit.")] = None,
    timeout: Annotated[str, typer.Option(metavar="TIME", help="How long to wait for the packet.")] = "1s",
    name: Name = None,
    as_json: Json = False,
) -> None:
    """Send one packet, and show its address and route at every hop."""
    from mrclab.lab import Lab
    from mrclab.teaching import trace as tracing

    lab = Lab(name)
    if not (timeout_s := parse_time(timeout, lab.topology.round_trip_s)):
        raise BadInput("--timeout must be more than zero")
    way = plane, spine, address, timeout_s, ev
    result = tracing.trace(
        lab, source, destination, *way, ping=ping, source_address=source_address, size=size, hop_limit=hop_limit
    )
    if as_json:
        output.print_json(result.as_json())
    else:
        print_trace(result)
    if not result.answered:
        raise typer.Exit(EXIT_FAILED)


def print_trace(result: "Trace") -> None:
    start = result.start
    if start is None or not start.steps:
        what = "sends" if result.packet == "probe" else f"sends its {result.packet}"
        print(f"{result.source} {what} to {result.address} on p{result.plane}")
        print(f"Its SRH holds the rest of the path: {', '.join(result.srh)}\n" if result.srh else "")
        _print_hops(result.hops, None)
    else:
        verb = "pings" if result.packet == "ping" else "replies to"
        inner = start.headers[-1]
        print(f"{result.source} {verb} {[inner.destination, *inner.ahead][-1]}\n")
        _print_hops(result.hops, start)
    print(_verdict(result))
    if result.icmp_error:
        print(f"{result.icmp_error}.")
    if result.reply:
        print()
        print_trace(result.reply)


def _verdict(result: "Trace") -> str:
    if not result.delivered:
        lost = "The reply was lost" if result.packet == "reply" else "Lost"
        return f"{output.styled(lost, 'red')} at {result.lost_at}: {result.reason}."
    if result.packet == "reply":
        return f"{output.styled('The reply reached', 'green')} {result.reached}."
    flipped = ", but a bit was flipped on the way" + ", so its NIC will discard it" * (result.packet == "probe")
    return f"{output.styled('Delivered', 'green')} to {result.reached}{flipped * result.corrupted}."


def _print_hops(hops: "list[Hop]", start: "Hop | None") -> None:
    rows = [(start, [start.node, "", ""])] if start else []
    rows += [(hop, [hop.node, _marked(hop), _headers(hop)]) for hop in hops]
    if not rows:
        return
    stacks = {_headers(hop) for hop in hops}
    headings = ["at", "address on arrival", "headers"][: 3 if len(stacks) > 1 or "SRH" in "".join(stacks) else 2]
    widths = [max(len(heading), *(len(cells[at]) for _, cells in rows)) for at, heading in enumerate(headings)]

    def padded(cells: list[str]) -> str:
        return "".join(f"{cell:{width}}  " for cell, width in zip(cells, widths, strict=False))

    print(output.styled(padded(headings) + "what matched", "bold"))
    for hop, cells in rows:
        line = padded(cells)
        indent = "\n" + " " * len(line)
        if "[" in cells[1]:
            active = line[line.index("[") : line.index("]") + 1]
            line = line.replace(active, output.styled(active, "yellow"))
        print((line + indent.join(map(str, hop.steps))).rstrip())
    print()


def _marked(hop: "Hop") -> str:
    """With the active uSID in brackets."""
    words = hop.destination.split(":")
    if hop.active_usid and words[2]:
        words[2] = f"[{words[2]}]"
    return ":".join(words)


def _headers(hop: "Hop") -> str:
    """Like `IPv6 SRH(2 left) IPv4`."""
    words = []
    for header in hop.headers:
        words.append(f"IPv{header.version}")
        words += [f"SRH({header.segments_left} left)"] * (header.segments_left is not None)
        words += ["Ethernet"] * (header.carries == "Ethernet")
    return " ".join(words)
