"""`capture`."""

import os
import signal
import sys
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Annotated

import typer

from mrclab.cli import output
from mrclab.cli.options import Json, Name
from mrclab.errors import BadInput
from mrclab.units import parse_time


def capture(
    links: Annotated[
        list[str],
        typer.Argument(metavar="LINK...", help="Captured at the end that is named: h0:p3. A node is all of its links."),
    ],
    file: Annotated[str, typer.Option("-w", "--write", metavar="FILE", help="The file; - is standard output.")],
    count: Annotated[
        int | None, typer.Option("-c", "--count", metavar="N", min=1, help="Stop after N packets.")
    ] = None,
    duration: Annotated[str | None, typer.Option("--for", metavar="TIME", help="Stop after this long.")] = None,
    snap: Annotated[
        int, typer.Option("-s", "--snap", metavar="BYTES", min=14, max=65535, help="Keep this much of each frame.")
    ] = 65535,
    name: Name = None,
    as_json: Json = False,
) -> None:
    """Record both directions of a link as pcap, or of several as pcapng, until Ctrl-C."""
    from mrclab import files
    from mrclab.lab import Lab

    piped = file == "-"
    if piped and as_json:
        raise BadInput("--json and -w - both need standard output; write the capture to a file")
    if piped and sys.stdout.isatty():
        raise BadInput("-w - writes binary data; pipe it to 'mrclab decode -' or 'wireshark -k -i -'")
    lab = Lab(name)
    duration_s = None if duration is None else parse_time(duration, lab.topology.round_trip_s)
    with lab.tap(links) as running:
        ports = [port.name for port in running.ports]
        try:
            with nullcontext(sys.stdout.buffer) if piped else files.replacing(Path(file)) as stream:
                write = running.writer(stream, snap, live=piped or not stream.seekable())
                with suppress(KeyboardInterrupt, SystemExit):  # a signal is the usual way to finish
                    output.note(
                        f"Capturing on {', '.join(ports) if len(ports) <= 8 else f'{len(ports)} ports'}; Ctrl-C stops."
                    )
                    for seen in running.frames(count, duration_s):
                        write(seen)
                for number in (signal.SIGINT, signal.SIGTERM):  # sudo and timeout may send a second one
                    signal.signal(number, signal.SIG_IGN)
        except BrokenPipeError:  # the reader has seen enough
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        missed = running.missed()
    if as_json:
        #: `link`: the link that was captured, or the first of them
        #: `ports`: the ports at which it was captured
        #: `file`: the file that was written
        #: `packets`: how many packets it holds
        #: `missed`: how many found a capture ring full
        counts = {"packets": running.packets, "missed": missed}
        output.print_json({"link": running.port.link.name, "ports": ports, "file": file} | counts)
    else:
        output.note(f"{running.packets:,} packet{'s' * (running.packets != 1)} captured.")
    if missed:
        output.warn(f"{missed:,} packets were missed, because the capture was not written out fast enough")
