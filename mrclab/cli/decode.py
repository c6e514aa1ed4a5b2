"""`decode`: explain a capture file."""

import io
import json
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Annotated, Any

import typer

from mrclab.cli.options import Json, Plugins
from mrclab.cli.output import note, warn
from mrclab.errors import BadInput

_COUNTS = ("packets", "mrc", "roce", "unknown", "foreign", "trimmed", "cut", "icrc_ok", "icrc_bad")
_WORDS = {"mrc": "MRC", "roce": "RoCE", "icrc_ok": "with a correct iCRC", "icrc_bad": "with a BAD iCRC"}


def decode(
    file: Annotated[str | None, typer.Argument(metavar="FILE", help="pcap or pcapng; - is standard input.")] = None,
    verbose: Annotated[bool, typer.Option("--verbose", "-v", help="Show and explain every header.")] = False,
    count: Annotated[int | None, typer.Option("--count", "-c", min=1, metavar="N", help="Stop after N.")] = None,
    port: Annotated[
        list[int] | None, typer.Option(min=1, max=65535, metavar="N", help="A UDP port besides 4791 and 4971.")
    ] = None,
    trim_dscp: Annotated[
        list[int] | None, typer.Option(min=0, max=63, metavar="N", help="A DSCP that marks trims, for 44 and 46.")
    ] = None,
    topology: Annotated[
        str | None, typer.Option(metavar="NAME|FILE", help="With -v, name uSIDs after a drawn fabric's nodes.")
    ] = None,
    plugins: Plugins = None,
    dissector: Annotated[bool, typer.Option("--dissector", help="Print the Wireshark dissector's path.")] = False,
    as_json: Json = False,
) -> None:
    """Explain the MRC and RoCE packets in a capture file."""
    from mrclab import packets
    from mrclab.packets import decode as decoder
    from mrclab.packets.headers import UDP_PORTS
    from mrclab.packets.reader import CaptureReader

    if dissector:
        print(json.dumps({"dissector": str(packets.DISSECTOR)}) if as_json else packets.DISSECTOR)
        return
    if file is None:
        raise BadInput("decode needs a capture file, or - for standard input")
    ports, trim_dscps = {*UDP_PORTS, *(port or ())}, trim_dscp or decoder.TRIM_DSCPS
    names = {} if topology is None else _usid_names(topology)
    totals = Counter(dict.fromkeys(_COUNTS, 0))
    with _open(file) as source:
        reader = CaptureReader(source, "standard input" if file == "-" else file)
        live = not source.seekable()

        def decoded() -> Iterator[dict[str, Any]]:
            for number, record in enumerate(reader, start=1):
                #: `packets.number`: the packet's place in the file, from 1
                packet = {"number": number} | decoder.decode(record, ports, trim_dscps)
                _tally(totals, packet)
                yield packet
                if number == count:
                    return

        for text in _json_list(decoded()) if as_json else _lines(decoded(), verbose, names):
            print(text, end="", flush=live)
    if as_json:
        #: `packets`: the decoded packets
        #: `totals`: how many `packets` there were; how many were `mrc`, `roce`, `unknown` or `foreign`; how many were
        #:   `trimmed` or `cut`; and how many had a right or wrong iCRC (`icrc_ok`, `icrc_bad`)
        #: `warning`: None unless the file is cut or damaged
        print(f'"totals": {json.dumps(totals)},\n"warning": {json.dumps(reader.warning)}}}')
    else:
        sys.stdout.flush()
        parts = ", ".join(f"{totals[key]:,} {_WORDS.get(key, key)}" for key in _COUNTS[1:] if totals[key])
        note(f"{totals['packets']:,} packet{'s' * (totals['packets'] != 1)}{': ' * bool(parts)}{parts}")
    if reader.warning:
        warn(reader.warning)


def _usid_names(topology: str) -> dict[int, str]:
    """The address plan names a generated fabric's parts by itself, but only numbers those of a drawn one."""
    from mrclab.model.layout import Layout
    from mrclab.model.topology_file import load_topology

    layout = Layout(load_topology(topology))
    ports = layout.ports if layout.topology.is_drawn or layout.topology.has_parallel_links else []
    return {port.usid: f"the port to {port.name}" if port.node.kind == "host" else port.node.name for port in ports}


def _open(file: str) -> io.BufferedReader:
    try:
        source = open(0, "rb", closefd=False) if file == "-" else open(file, "rb")  # noqa: SIM115
    except OSError as error:
        raise BadInput(f"cannot read {file}: {error.strerror}") from None
    if source.isatty():
        raise BadInput("a terminal is not a capture; pipe one in, as in 'tcpdump -U -w - | mrclab decode -'")
    return source


def _tally(totals: Counter[str], packet: dict[str, Any]) -> None:
    totals["packets"] += 1
    totals[packet["protocol"]] += 1
    totals["trimmed"] += packet["trimmed"]
    totals["cut"] += packet["cut"]
    if packet["icrc_ok"] is not None:
        totals["icrc_ok" if packet["icrc_ok"] else "icrc_bad"] += 1


def _json_list(packets: Iterable[dict[str, Any]]) -> Iterator[str]:
    """The start of one object, in pieces, so that a capture of any size takes the same memory."""
    yield '{"packets": ['
    for packet in packets:
        yield ("\n" if packet["number"] == 1 else ",\n") + json.dumps(packet)
    yield "\n],\n"


def _lines(packets: Iterable[dict[str, Any]], verbose: bool, names: dict[int, str]) -> Iterator[str]:
    from mrclab.packets.explain import details, summary

    start_ns = None
    for packet in packets:
        time_ns = packet["time_ns"]
        start_ns = time_ns if start_ns is None else start_ns
        when = "-" if time_ns is None else f"{(time_ns - start_ns) / 1e9:.6f}"
        yield f"{packet['number']:>5} {when:>10}  {summary(packet)}\n"
        if verbose:
            yield "".join(f"      {line}\n" for line in details(packet, names=names)) + "\n"
