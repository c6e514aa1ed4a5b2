"""A lesson's attempts.md: other right answers, and wrong ones with what the check must say of them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from mrclab.errors import BadInput
from mrclab.teaching.lesson import ATTEMPTS, Lesson
from mrclab.teaching.pages import Block, blocks_of, fill_in, read_markdown

CONTINUED, AFTER_SOLUTION = "continued", "after the solution"
_HEADING = re.compile(rf"(Right|Wrong)(?: \(({CONTINUED}|{AFTER_SOLUTION})\))?: *\S.*")


@dataclass(frozen=True)
class Attempt:
    """What a student might type."""

    heading: str
    is_right: bool
    begins: str | None  # CONTINUED or AFTER_SOLUTION; with None, the lab is as the lesson sets it up
    blocks: list[Block]
    complaints: list[str]  # each must be in the check's answer


def read_attempts(lesson: Lesson, values: Mapping[str, object]) -> list[Attempt]:
    path = lesson.folder / ATTEMPTS
    if not path.exists():
        return []
    attempts = []
    for section in ("\n" + fill_in(read_markdown(path), values, path)).split("\n## ")[1:]:
        heading, _, text = section.partition("\n")
        if not (match := _HEADING.fullmatch(heading.strip())):
            raise BadInput(f"{path}: the heading '{heading}' must be like 'Right: a title' or 'Wrong: a title'")
        blocks = blocks_of(text, path)
        complaints = [line for block in blocks if block.kind == "check" for line in block.text.splitlines() if line]
        if bool(complaints) == (match[1] == "Right"):
            raise BadInput(f"{path}: '{heading}': a wrong attempt has a check fence, and a right one has none")
        attempts.append(Attempt(match[0], match[1] == "Right", match[2], blocks, complaints))
    return attempts
