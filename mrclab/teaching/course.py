"""Starts and checks lessons. Which lesson a lab is for is kept in the lab's own folder, and ends with it.

Reading a lesson needs no lab, so the lab's modules are imported only where one is touched.
"""

import fcntl
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING, Any, NoReturn

from mrclab.engines.kernel.folder import require_root
from mrclab.engines.names import lab_name
from mrclab.errors import BadInput, Unsupported
from mrclab.model.edits import ManualEdit
from mrclab.teaching.exercise import Exercise
from mrclab.teaching.lesson import Lesson, LessonSettings
from mrclab.teaching.marker import marker, read_marker
from mrclab.teaching.pages import Page

if TYPE_CHECKING:
    from mrclab.lab import Lab
    from mrclab.teaching.progress import LessonRecord, Progress, Work


@dataclass
class Sitting:
    """The lesson that is under way in a lab."""

    lab_name: str
    folder: str
    seed: int | None
    values: dict[str, Any]
    progress_file: str | None = None
    notes: dict[str, Any] = field(default_factory=dict)
    hints_given: int = 0
    parts_shown: int = 1
    set_up_edits: list[tuple[str, str, bool]] = field(default_factory=list)
    files_read: list[str] = field(default_factory=list)

    @cached_property
    def lesson(self) -> Lesson:
        return Lesson(Path(self.folder))

    @property
    def page(self) -> Page:
        return self.lesson.page(self.values)

    def set_up(self, lab: "Lab", student_folder: Path) -> None:
        from mrclab.teaching.work import edits_of

        self.notes.clear()
        self.lesson.set_up(lab, self._exercise(student_folder))
        self.set_up_edits = [*edits_of(lab)]
        self.save()

    def work(self, student_folder: Path) -> tuple["Work", list[ManualEdit]]:
        """With the changes that it cannot hold."""
        from mrclab.teaching.work import read_work

        given = [ManualEdit(*each) for each in self.set_up_edits]
        return read_work(self._lab(), given, student_folder, self.files_read)

    @contextmanager
    def recording(self) -> Iterator[tuple["Progress", "LessonRecord"]]:
        """One at a time, since `learn save --every` runs beside the student's commands."""
        from mrclab.teaching.progress import recording

        with marker(self.lab_name).with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            with recording(Path(self.progress_file or ""), self.lesson.key, self.seed) as found:
                yield found

    def check(self, student_folder: Path) -> dict[str, list[str]]:
        """What is still wrong with each task."""
        problems = self.lesson.check(self._lab(), self._exercise(student_folder))
        self.save()
        return problems

    def next_hint(self) -> int:
        """The index of the hint to give: one further each time, up to the last."""
        if not (hints := self.page.hints):
            raise BadInput(f"the lesson '{self.lesson.name}' has no hints")
        self.hints_given = min(self.hints_given + 1, len(hints))
        self.save()
        return self.hints_given - 1

    def save(self) -> None:
        staged = marker(self.lab_name).with_suffix(".new")
        staged.write_text(json.dumps(asdict(self)))
        staged.replace(marker(self.lab_name))

    def _lab(self) -> "Lab":
        from mrclab.lab import Lab

        return Lab(self.lab_name)

    def _exercise(self, student_folder: Path) -> Exercise:
        random = Random(None if self.seed is None else f"{self.lesson.name} {self.seed}")
        return Exercise(self.values, self.notes, random, self.lesson.folder, student_folder, self.files_read)


def current(name: str | None) -> Sitting | None:
    return Sitting(**facts) if (facts := read_marker(name)) else None


def required(name: str | None) -> Sitting:
    require_root()
    if (sitting := current(name)) is None:
        raise BadInput("no lesson is under way; 'mrclab learn' lists them, and 'mrclab learn start 1' begins")
    return sitting


class NeedsGuest(Unsupported):
    """This machine or this user cannot give a lesson its lab, and the guest of `mrclab vm` can."""


def _require_kernel(lesson: str, settings: LessonSettings) -> None:
    from mrclab.engines.kernel import trials

    def refuse(what: str, failure: str | None) -> NoReturn:
        raise NeedsGuest(f"the lesson '{lesson}' needs {what}, and this one lacks it ({failure})")

    try:
        require_root()
    except Unsupported as error:
        raise NeedsGuest(str(error)) from None
    if (settings.needs_seg6 or settings.needs_srv6_features) and trials.choose_dataplane("auto") != "seg6":
        refuse("SRv6 in the kernel", trials.failure_of(trials.try_seg6))
    for feature in settings.needs_srv6_features:
        title, version, trial = trials.LATER_SRV6[feature]
        if failure := trials.failure_of(trial):
            refuse(f"{title} in the kernel, which came with Linux {version}", failure)


def start(
    lesson: Lesson,
    name: str | None,
    seed: int | None = None,
    progress_file: Path | None = None,
    private: bool = False,
    student_folder: Path | None = None,
) -> "Lab":
    """Replaces the lab of an earlier lesson, or one that was built as replaceable, and no other."""
    from mrclab.engines.kernel import teardown
    from mrclab.lab import Lab

    # All of the folder is read first, so that a broken lesson does not cost the student the lab that is up.
    name, topology, values = lab_name(name), lesson.topology(), lesson.variant(seed)
    lesson.page(values)
    settings = lesson.settings
    _require_kernel(lesson.name, settings)
    if current(name) is not None:
        teardown.remove(name)
    lab = Lab.up(topology, name=name, private=private)
    try:
        sitting = Sitting(name, str(lesson.folder), seed, values, str(progress_file) if progress_file else None)
        sitting.save()  # so that the next start replaces this lab, even if the set-up is killed
        sitting.set_up(lab, student_folder or Path.cwd())
    except BaseException:
        lab.down()
        raise
    return lab
