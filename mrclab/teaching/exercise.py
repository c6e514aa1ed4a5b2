"""What a lesson's set-up and check are handed."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from typing import Any, TypeVar

from mrclab import files
from mrclab.errors import BadInput
from mrclab.reading.documents import MAX_BYTES, as_typed, read_text

T = TypeVar("T")
Problems = Iterator[str]


class NotYet(Exception):
    """Ends a check, with this sentence as its last problem."""


class Pick:
    """Chooses among options for a lesson's variant: the first without a seed, and with one always the same."""

    def __init__(self, lesson: str, seed: int | None) -> None:
        self._random = None if seed is None else Random(f"{lesson} variant {seed}")

    def __call__(self, options: Sequence[T]) -> T:
        # Of Random's methods, only random() is promised to repeat in every version of Python.
        return options[0 if self._random is None else int(self._random.random() * len(options))]


@dataclass(frozen=True)
class Exercise:
    """One student's run of one lesson."""

    values: Mapping[str, Any]  # what variant() returned
    notes: dict[str, Any]  # the lesson's own, kept as JSON from the set-up to each check
    random: Random  # for what the page does not tell; it repeats with a seed, and is new each time without
    folder: Path  # the lesson's
    student_folder: Path  # where the student runs the command
    files_read: list[str] = field(default_factory=list)  # which are handed in with the work

    def file(self, name: str) -> Path:
        """A file that the task asks the student to write. Without it the check ends."""
        self.files_read.extend({name}.difference(self.files_read))
        if not (path := self.student_folder / name).is_file():
            raise NotYet(f"There is no file {name} in {self.student_folder}.")
        return path

    def give(self, name: str, text: str) -> None:
        """Put a file into the student's folder, unless one of that name is there, which may be their work."""
        if not os.path.lexists(path := self.student_folder / name):
            files.write_text(path, text)

    def read(self, name: str) -> str:
        """The text of such a file, whichever editor saved it."""
        try:
            return as_typed(read_text(self.file(name), MAX_BYTES))
        except BadInput as error:
            raise NotYet(f"{error}.") from None

    def rows(self, name: str) -> list[list[str]]:
        """The words of each line of such a file, in lower case. Blank lines and what follows a # are left out."""
        lines = (line.partition("#")[0].lower() for line in self.read(name).splitlines())
        return [words for line in lines if (words := re.findall(r"[^\s,;\"']+", re.sub("-*>|→", " ", line)))]
