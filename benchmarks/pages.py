"""Writes the pages of figures. The pages are the only store: a part that is not run again keeps its output."""

import re
from typing import NamedTuple

from benchmarks.harness import ROOT
from benchmarks.parts import PAGES, Page, Part

DOCS = ROOT / "docs"
_WRITTEN_BY = (
    "`python -m benchmarks NAME...` runs measurements and writes their parts of this page, so do not edit it. "
    "With no name, it lists them. The command in each part prints the same figures, and writes no page."
)
_NOT_RUN = "This has not been run yet."
_OUTPUT = re.compile(r"<!-- output of (.+) -->\n\n((?s:.*?))\n\n<!-- took (\d+) s -->")


class Output(NamedTuple):
    markdown: str
    seconds: int


def stored_outputs() -> dict[str, Output]:
    """By the part's line, so that a part whose command has changed loses the figures of the old one."""
    texts = (path.read_text(encoding="utf-8") for page in PAGES if (path := DOCS / page.file).exists())
    return {line: Output(text, int(took)) for each in texts for line, text, took in _OUTPUT.findall(each)}


def page_text(page: Page, outputs: dict[str, Output]) -> str:
    paragraphs = [f"# {page.title}", page.opening, _WRITTEN_BY]
    for heading, parts in page.sections.items():
        paragraphs += [f"## {heading}", *(_part_text(part, outputs.get(part.line)) for part in parts)]
    return "\n\n".join(paragraphs) + "\n"


def _part_text(part: Part, output: Output | None) -> str:
    opening = f"{part.method}\n\n```sh\n{part.command}   # {part.name}\n```\n\n"
    if output is None:
        return opening + _NOT_RUN
    return opening + f"<!-- output of {part.line} -->\n\n{output.markdown}\n\n<!-- took {output.seconds} s -->"


def write_pages(fresh: dict[str, Output]) -> None:
    outputs = stored_outputs() | fresh
    for page in PAGES:
        (DOCS / page.file).write_text(page_text(page, outputs), encoding="utf-8")
