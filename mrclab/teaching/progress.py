"""A student's progress, which is a JSON file. The result file that is handed in is a copy with the student's name."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, NonNegativeInt, ValidationError

from mrclab import files
from mrclab.errors import BadInput
from mrclab.reading.documents import read_text

FILE_NAME = "mrclab-progress.json"
MAX_BYTES = 8 << 20


class Work(BaseModel):
    """What a student has done since a lesson's set-up, in a form that can be done again in another lab."""

    restored: list[str] = []  # the nodes that have lost some of the set-up. Their commands start from the model
    commands: dict[str, list[str]] = {}  # by node
    denied: list[str] = []
    frames: dict[str, list[str]] = {}  # that were sent into each recorded link, in hex
    files: dict[str, str] = {}  # that the check has read


class LessonRecord(BaseModel):
    """All of a student's work on one variant of one lesson. Nothing changes it once its work has passed."""

    lesson: str
    seed: int | None = None
    passed: bool = False
    checks: NonNegativeInt = 0
    hints: NonNegativeInt = 0
    solution_shown: bool = False
    tasks: dict[str, bool] = {}  # of a lesson that has several: whether each was done at the last check
    work: Work | None = None

    @property
    def mark(self) -> float:
        return 1 if self.passed else share_done(self.tasks)


def share_done(tasks: dict[str, bool]) -> float:
    return round(sum(tasks.values()) / len(tasks), 2) if tasks else 0


class Progress(BaseModel):
    """The content of a progress file or a result file."""

    mrclab_progress: Literal[1]  # the format's version
    student: str | None = None
    seed: int | None = None  # the last that was given, which later lessons take
    last: str | None = None  # the lesson that was started last, as `learn start` finds it
    lessons: list[LessonRecord] = []

    @property
    def passed(self) -> set[str]:
        return {record.lesson for record in self.lessons if record.passed}

    def record(self, lesson: str, seed: int | None) -> LessonRecord | None:
        return next((each for each in self.lessons if (each.lesson, each.seed) == (lesson, seed)), None)

    def save(self, path: Path) -> None:
        files.write_text(path, json.dumps(self.model_dump(), indent=1) + "\n")


def progress_file() -> Path:
    """It is in the current folder, because that is all that outlasts a guest of `mrclab vm`."""
    return Path(os.environ.get("MRCLAB_PROGRESS") or FILE_NAME).absolute()


def read_progress(path: Path) -> Progress:
    try:
        return Progress.model_validate_json(read_text(path, MAX_BYTES))
    except ValidationError as failure:
        problem = failure.errors()[0]
        place = "".join(f"{step}: " for step in problem["loc"])
        raise BadInput(f"{path} is not a file of results from 'mrclab learn': {place}{problem['msg']}") from None


def progress_so_far(path: Path) -> Progress:
    return read_progress(path) if os.path.exists(path) else Progress(mrclab_progress=1)


@contextmanager
def recording(path: Path, lesson: str, seed: int | None) -> Iterator[tuple[Progress, LessonRecord]]:
    """Give the progress and a lesson's record in it to change, and save them afterwards."""
    progress = progress_so_far(path)
    if (record := progress.record(lesson, seed)) is None:
        progress.lessons.append(record := LessonRecord(lesson=lesson, seed=seed))
    yield progress, record.model_copy() if record.passed and record.work else record
    progress.save(path)
