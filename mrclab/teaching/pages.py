"""A lesson's page in docs/lessons, which is also all that `mrclab learn` prints and all that the tests type.

A page has a title, an opening that ends at the first `##`, a body, and then its hints and solution in <details>.
Fences marked `sh` are commands, with `status=1` after the `sh` if they are meant to fail. A `text` fence shows some of
what the commands before it print, with … for whatever may vary.
"""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from mrclab.model.errors import BadInput, suggest
from mrclab.model.shipped import data_folder

FOLDER = "docs/lessons"
_FENCE = re.compile(r"^```(\w+)(?: status=(\d+))?\n(.*?)^```\n?", re.MULTILINE | re.DOTALL)
_DETAILS = re.compile(r"<details>\s*<summary>(\w+)[^<]*</summary>(.*?)</details>", re.DOTALL)


class Block(NamedTuple):
    kind: str  # prose, sh or text
    text: str
    status: int = 0


@dataclass(frozen=True)
class Page:
    number: int
    name: str
    title: str
    opening: list[Block]
    body: list[Block]
    hints: list[list[Block]]
    solution: list[Block]


def all_pages() -> list[Page]:
    pages = (_read(path) for path in data_folder(FOLDER).glob("[0-9]*-*.md"))
    return sorted(pages, key=lambda page: page.number)


def find_page(name: str) -> Page:
    """By its name or its number."""
    word, pages = name.strip().lower(), all_pages()
    for page in pages:
        if word in (page.name, str(page.number), f"{page.number}-{page.name}"):
            return page
    raise BadInput(f"there is no lesson '{name}'; {suggest(word, [page.name for page in pages])}")


def _read(path: Path) -> Page:
    number, _, name = path.stem.partition("-")
    heading, _, text = path.read_text(encoding="utf-8").partition("\n")
    folded = _DETAILS.findall(text)
    opening, mark, body = text.partition("<details>")[0].partition("\n## ")
    hints = [_blocks(content) for label, content in folded if label == "Hint"]
    (solution,) = (_blocks(content) for label, content in folded if label == "Solution")
    return Page(int(number), name, heading.partition(". ")[2], _blocks(opening), _blocks(mark + body), hints, solution)


def _blocks(text: str) -> list[Block]:
    blocks, at = [], 0
    for fence in _FENCE.finditer(text):
        blocks += [Block("prose", text[at : fence.start()].strip()), Block(fence[1], fence[3], int(fence[2] or 0))]
        at = fence.end()
    return [block for block in (*blocks, Block("prose", text[at:].strip())) if block.text]
