"""Takes a lesson in a guest, for a student who has no root or whose kernel lacks SRv6."""

import shlex
import sys
from typing import Annotated

import typer

from mrclab.cli import output
from mrclab.cli.learn_view import as_typed
from mrclab.engines.names import lab_name
from mrclab.errors import Unsupported

Guest = Annotated[bool, typer.Option("--guest", help="Take it in a shell in a QEMU guest, which needs no root.")]
_SAVE_EVERY = "1min"


def offer_guest(error: Unsupported, again: list[str]) -> None:
    """Return if the student takes the offer."""
    if sys.stdin.isatty() and sys.stderr.isatty():
        output.note(f"Here, {error}.")
        if typer.confirm("Take the lesson in a guest, which needs neither root nor SRv6?", True, err=True):
            return
    command = as_typed(f"mrclab learn {shlex.join(again)} --guest", None)
    raise Unsupported(f"{error}.\nA guest needs neither root nor SRv6: {command}")


def take_in_guest(again: list[str], name: str | None) -> int:
    """The work is saved when the shell ends, and now and then before, in case the guest is killed."""
    from mrclab.vm import host

    learn = shlex.join([sys.executable, "-P", "-m", "mrclab", "learn"])
    script = f"""
        export MRCLAB_NAME={lab_name(name)}
        sudo() {{ "$@"; }}; export -f sudo
        {learn} {shlex.join(again)} </dev/null || exit
        echo "This shell is in the guest. 'exit' ends it, and saves your work."
        setsid {learn} save --every {_SAVE_EVERY} </dev/null >/dev/null 2>&1 &
        {shlex.join(host.shell())}
        {learn} save"""
    return host.run(["bash", "-c", script], cpus=1)
