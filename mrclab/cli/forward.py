"""`forward`."""

from contextlib import suppress
from typing import Annotated

import typer

from mrclab.cli import output
from mrclab.cli.lifecycle import warn_of_orphans
from mrclab.cli.options import Json, Name
from mrclab.cli.write import advise_on_transport
from mrclab.errors import BadInput
from mrclab.units import counted, format_size


def forward(
    source: Annotated[str, typer.Argument(metavar="SRC:PORT", help="Where programs connect to, like h0:5201.")],
    destination: Annotated[str, typer.Argument(metavar="DST:PORT", help="Where the server listens.")],
    transport: Annotated[str, typer.Option(metavar="mrc|roce", help="What carries the connections.")] = "mrc",
    qps: Annotated[int, typer.Option(metavar="N", help="Share each connection among this many QPs.")] = 1,
    name: Name = None,
    as_json: Json = False,
) -> None:
    """Carry TCP connections from one host to another over MRC, until Ctrl-C.

    A program in the first host connects to that port of localhost, and reaches the server in the second.
    """
    from mrclab.lab import Lab
    from mrclab.workloads.forwarding import Forward

    near, far = _endpoint(source), _endpoint(destination)
    lab = Lab(name)
    warn_of_orphans(lab)
    advise_on_transport(transport, lab.topology)

    def on_error(cause: str) -> None:
        output.note(f"A connection was reset: {cause}.")

    with (
        Forward(lab, *near, *far, on_error, transport=transport.lower(), qps=qps) as found,
        suppress(KeyboardInterrupt),
    ):
        reaches = f"{found.destination}'s port {far[1]} over {transport.lower()}"
        output.note(f"In {found.source}, localhost:{found.port} now reaches {reaches}. Ctrl-C ends it.")
        found.wait()
    if as_json:
        output.print_json({"connections": found.connections, "resets": found.resets, "bytes": found.carried_bytes})
    else:
        print(f"Carried {format_size(found.carried_bytes)} in {counted(found.connections, 'connection')}.")


def _endpoint(text: str) -> tuple[str, int]:
    host, _, port = text.strip().rpartition(":")
    if not host or not (port.isascii() and port.isdecimal() and len(port) < 6):
        raise BadInput(f"'{text}' is not a host and a port; write it like h0:5201")
    return host, int(port)
