"""Changes that were made to a lab's nodes by hand, and the script that makes them again."""

import shlex
from collections.abc import Iterable
from typing import NamedTuple


class ManualEdit(NamedTuple):
    node: str  #: the node that was changed
    text: str  #: the shell command that makes it, or if there is none, a few words
    repeatable: bool  #: whether `text` is a command

    def __str__(self) -> str:
        return f"{self.node}: {self.text if self.repeatable else f'({self.text})'}"


def script_of(edits: Iterable[ManualEdit], lab: str) -> str:
    """It goes on after a command that fails, and then exits with status 1."""
    lines = [
        "#!/bin/sh",
        "# Changes that were made by hand in a lab. To make them again: sudo sh THIS-FILE [LAB]",
        f"lab=${{1:-{lab}}} status=0",
        'on() { ip netns exec "$lab-$1" sh -c "$2" || { echo "failed in $1: $2" >&2; status=1; }; }',
        "",
    ]
    for node, text, repeatable in edits:
        lines.append(f"on {node} {shlex.quote(text)}" if repeatable else f"# Not saved, in {node}: {text!r}")
    return "\n".join([*lines, "exit $status", ""])
