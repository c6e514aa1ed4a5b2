"""What the generated pages share."""

import re
from collections.abc import Iterable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def plain(text: str) -> str:
    """Return help text as Markdown that shows the same characters."""
    words = (re.sub(r"^(\W*?)(--[\w-]+|\w+\*[\w*-]*)", r"\1`\2`", word) for word in text.split())
    return " ".join(word if "`" in word else re.sub(r"([*\[\]])", r"\\\1", word).replace("<", "&lt;") for word in words)


def table(header: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * (lines[0].count("|") - 1) + "|", *lines[1:]])


def link(heading: str, page: str = "") -> str:
    """Return a link to a heading, by default on the same page."""
    anchor = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
    return f"[{heading}]({page}#{anchor})"
