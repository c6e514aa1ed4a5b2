"""Prints lessons, with their commands spelt as this user runs them."""

import os
import re
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING

from mrclab.cli import output
from mrclab.engines.names import DEFAULT_NAME, lab_name

if TYPE_CHECKING:
    from mrclab.teaching.pages import Block

_COMMAND = re.compile(r"(sudo )?(?<![\w./-])mrclab (?!import\b)(?=[a-z])")
_LINK = re.compile(r"\[([^]]+)\]\(\.\./\.\./([^)#]+)[^)]*\)")
_CODE = re.compile(r"`[^`]+`")
_TABLE_ROW = re.compile(r"^\|.*", re.MULTILINE)
_GLUE = "\ue000"  # stands for the spaces of a command in a sentence, so that no line breaks there
_WIDTH = 100


def as_typed(text: str, name: str | None) -> str:
    """Pages say `sudo mrclab`. That may be `sudo ./lab.py` in a checkout, and needs no sudo in a root shell."""
    program = str(sys._xoptions.get("mrclab_launcher", "mrclab"))  # lab.py names itself
    if lab_name(name) != DEFAULT_NAME:
        program += f" --name {lab_name(name)}"
    needs_sudo = os.geteuid() != 0 or "learn" in os.environ.get("SUDO_COMMAND", "").split()
    return _COMMAND.sub(lambda match: f"{match[1] if match[1] and needs_sudo else ''}{program} ", text)


def print_blocks(blocks: Iterable["Block"], name: str | None) -> None:
    """Commands are neither indented nor wrapped, so that they can be pasted."""
    from rich.markdown import Markdown

    console = output.console()
    for block in blocks:
        text = as_typed(block.text, name).rstrip()
        if block.kind == "sh":
            print("\n".join(output.styled(line, "green") for line in text.splitlines()))
        elif block.kind == "text":
            print("\n".join(output.styled(f"  │ {line}", "dim") for line in text.splitlines()))
        elif block.kind != "prose":
            print(text)
        else:
            text = _CODE.sub(lambda code: code[0].replace(" ", _GLUE), _LINK.sub(r"\1 (docs/\2)", text))
            text = _TABLE_ROW.sub(lambda row: row[0].replace(_GLUE, " "), text)  # a cell that cannot break is cut off
            with console.capture() as captured:
                console.print(Markdown(text), width=min(console.width, _WIDTH))
            print("\n".join(line.rstrip() for line in captured.get().replace(_GLUE, " ").splitlines()).strip("\n"))
        print()


def as_markdown(blocks: Iterable["Block"]) -> str:
    return "\n\n".join(b.text if b.kind == "prose" else f"```{b.kind}\n{b.text}```" for b in blocks)
