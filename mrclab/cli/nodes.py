"""`exec` and `shell`: programs inside a node."""

import os
import signal
from typing import Annotated, NoReturn

import typer

from mrclab.cli.options import Name
from mrclab.engines.choice import require_linux
from mrclab.engines.names import lab_name, node_environment
from mrclab.errors import BadInput, Unsupported

Node = Annotated[str, typer.Argument(metavar="NODE", help="A host or a switch: h0, p3-leaf0.")]


def exec_(
    node: Node,
    command: Annotated[list[str], typer.Argument(metavar="-- CMD...", help="The program and its arguments.")],
    name: Name = None,
) -> None:
    """Run a program in a node, where hosts can be named: exec h0 -- ping h7."""
    if command[0] == "--name" and len(command) > 1:  # our own option, given after the node
        name, command = command[1], command[2:]
    elif command[0].startswith("--name="):
        name, command = command[0].removeprefix("--name="), command[1:]
    if not (command := command[1:] if command[:1] == ["--"] else command):
        raise BadInput("exec needs a command after --")
    _become(name, node, command)


def shell(node: Node, name: Name = None) -> None:
    """Open a shell in a node."""
    os.environ["PS1"] = r"\h:\w\$ "
    _become(name, node, ["bash", "--norc"] if os.access("/bin/bash", os.X_OK) else ["sh"])


def _become(name: str | None, node: str, command: list[str]) -> NoReturn:
    """Without a `Lab`, whose imports would be half of the command's time."""
    require_linux()
    from mrclab.engines.kernel.folder import LabFolder
    from mrclab.engines.kernel.namespaces import Namespaces

    lab = LabFolder(lab_name(name))
    lab.read_ready()
    namespaces = Namespaces(lab.name, lab.folder)
    if node not in namespaces.nodes():  # the model knows other spellings, and what to suggest
        from mrclab.lab import Lab

        node = Lab(lab.name).layout.node(node).name
    namespaces.move_in(node, lab.hosts_file)
    os.environ.update(node_environment(lab.name, node))
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and the program would inherit that
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvp(command[0], command)
    except (OSError, ValueError) as error:
        cause = "no such program" if isinstance(error, FileNotFoundError | ValueError) else error.strerror
        raise Unsupported(f"cannot run '{command[0]}': {cause}") from None
