"""A lesson's page, which is all that `mrclab learn` prints and all that `mrclab learn test` types.

docs/teaching.md describes its form.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from mrclab.errors import BadInput, suggest
from mrclab.reading.documents import MAX_BYTES, read_text

_TITLE = re.compile(r"\s*# +(?:([0-9]{1,4})\. +)?(\S.*)")
_FENCE = re.compile(r"^```[ \t]*(\w*)(?: +status=([0-9]{1,3}))?[ \t]*\n(.*?)^```[ \t]*$\n?", re.MULTILINE | re.DOTALL)
_DETAILS = re.compile(r"<details>\s*<summary>\s*(\w+)[^<]*</summary>(.*?)</details>", re.DOTALL)
_PLACEHOLDER = re.compile(r"\{\{ *(\w+) *\}\}")
_PREDICTION = re.compile(r"^\*\*Predict\.\*\*.*?(\n\n|\Z)", re.MULTILINE | re.DOTALL)
_SHELLS = ("sh", "bash", "shell")


class Block(NamedTuple):
    """A stretch of prose, or one fence."""

    kind: str  # prose; sh for commands; text for what they print; any other fence is only shown
    text: str
    status: int = 0  # that the commands end with


@dataclass(frozen=True)
class Page:
    """A page in its parts, with a variant's values filled in."""

    opening: list[Block]
    body: list[Block]
    hints: list[list[Block]]
    solution: list[Block]

    @property
    def parts(self) -> list[list[Block]]:
        """What a student reads once the lab is up. Each part but the last ends with a prediction to make."""
        parts: list[list[Block]] = [[b for b in self.opening if b.kind != "sh" or "mrclab learn start" not in b.text]]
        for block in self.body:
            while block.kind == "prose" and (question := _PREDICTION.search(block.text)):
                parts[-1].append(block._replace(text=block.text[: question.end()].strip()))
                parts.append([])
                block = block._replace(text=block.text[question.end() :].strip())
            parts[-1] += [block] * bool(block.text)
        return [part for part in parts if part]


def read_markdown(path: Path) -> str:
    return re.sub(r"\r\n?", "\n", read_text(path, MAX_BYTES)).replace("\xa0", " ") + "\n"


def title_of(text: str, path: Path) -> tuple[int | None, str]:
    """The lesson's number, if it has one, and its title."""
    if not (heading := _TITLE.match(text)):
        raise BadInput(f"{path}:1: a lesson's page begins with its title, like '# A slow link'")
    return int(heading[1]) if heading[1] else None, heading[2].strip()


def has_placeholders(text: str) -> bool:
    return _PLACEHOLDER.search(text) is not None


def fill_in(text: str, values: Mapping[str, object], path: Path) -> str:
    def value_of(placeholder: re.Match[str]) -> str:
        if (key := placeholder[1]) not in values:
            line = text.count("\n", 0, placeholder.start()) + 1
            advice = suggest(key, values) if values else "return it from variant() in lesson.py"
            raise BadInput(f"{path}:{line}: the variant has no value '{key}'; {advice}")
        return str(values[key])

    return _PLACEHOLDER.sub(value_of, text)


def parse_page(text: str, path: Path) -> Page:
    text = text.lstrip().partition("\n")[2]
    folded: dict[str, list[list[Block]]] = {"hint": [], "solution": []}
    for label, content in _DETAILS.findall(text):
        if label.lower() not in folded:
            raise BadInput(f"{path}: the summary of a <details> begins with Hint or Solution, not '{label}'")
        folded[label.lower()].append(blocks_of(content, path))
    if "<details>" in (shown := _DETAILS.sub("", text)):
        raise BadInput(f"{path}: a <details> lacks its <summary> or its </details>")
    if len(folded["solution"]) > 1:
        raise BadInput(f"{path}: a page has one solution; put the others in attempts.md")
    opening, mark, body = shown.partition("\n## ")
    solution = folded["solution"][0] if folded["solution"] else []
    return Page(blocks_of(opening, path), blocks_of(mark + body, path), folded["hint"], solution)


def blocks_of(text: str, path: Path) -> list[Block]:
    blocks, at = [], 0
    for fence in _FENCE.finditer(text):
        kind = "sh" if fence[1] in _SHELLS else fence[1]
        blocks += [Block("prose", text[at : fence.start()].strip()), Block(kind, fence[3], int(fence[2] or 0))]
        at = fence.end()
    blocks.append(Block("prose", text[at:].strip()))
    for block in blocks:
        if block.kind == "prose" and (stray := re.search(r"^```.*", block.text, re.MULTILINE)):
            raise BadInput(f"{path}: the fence '{stray[0]}' is never closed, or has more than a word and status=N")
    return [block for block in blocks if block.text]
