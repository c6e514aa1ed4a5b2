"""A class's result files as one table."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING

from mrclab.errors import BadInput
from mrclab.files import csv_text
from mrclab.teaching.catalogue import course_lessons
from mrclab.teaching.progress import LessonRecord, Progress, read_progress
from mrclab.teaching.roster import Student, plain

if TYPE_CHECKING:
    from mrclab.teaching.recheck import Rechecked

Results = dict[Path, Progress]
Table = list[list[object]]
_RESULTS = "[!.]*.[jJ][sS][oO][nN]"


def read_class(paths: Sequence[Path], complain: Callable[[str], object]) -> Results:
    """Read files, and the .json files under folders. One bad file is complained of, and does not stop the rest."""
    found = [file for path in paths for file in (sorted(path.rglob(_RESULTS)) if os.path.isdir(path) else [path])]
    results: Results = {}
    for file in {os.path.realpath(file): file for file in found}.values():
        try:
            results[file] = read_progress(file)
        except BadInput as error:
            complain(str(error))
    # A student's whole folder has the progress that the result file beside it was made from.
    handed_in = [(file.parent, each.lessons) for file, each in results.items() if each.student]
    results = {
        file: each for file, each in results.items() if each.student or (file.parent, each.lessons) not in handed_in
    }
    if not results:
        raise BadInput(f"there is no result file in {', '.join(map(str, paths))}")
    return dict(sorted(results.items(), key=lambda item: (item[1].student or "").casefold()))


@dataclass
class Row:
    """One file, or a student who has handed in none."""

    student: str | None
    file: Path | None = None
    records: list[LessonRecord] = field(default_factory=list)
    marks: dict[int, float | None] = field(default_factory=dict)  # by place in `records`
    remarks: list[str] = field(default_factory=list)
    counted: list[int] = field(default_factory=list)  # the places of the records that are this student's own

    def best(self, lesson: str) -> float | None:
        marks = (self.marks[at] for at, each in enumerate(self.records) if each.lesson == lesson)
        return max((mark for mark in marks if mark is not None), default=None)


def rows_of(results: Results, lessons: Collection[str], roster: Mapping[str, Student]) -> list[Row]:
    """With the marks that the files claim. With a roster, only work on a student's own seed counts."""
    rows, owners = [], {each.seed: each.name for each in roster.values()}
    for file, progress in results.items():
        rows.append(row := Row(progress.student, file, progress.lessons))
        listed = roster.get(plain(progress.student))
        row.remarks += ["not on the roster"] * bool(roster and not listed)
        twins = [other.student or str(at) for at, other in results.items() if at != file and _is_copy(progress, other)]
        row.remarks += [f"the same work as {', '.join(twins)}"] * bool(twins)
        for at, record in enumerate(progress.lessons):
            if listed and record.seed != listed.seed:
                whose = f", which is {owners[record.seed]}'s" if record.seed in owners else ""
                row.remarks.append(f"{record.lesson}: done with seed {_seed(record)}{whose}")
            else:
                row.counted.append(at)
            row.marks[at] = record.mark if at in row.counted else 0
            row.remarks += [f"{record.lesson}: no lesson of the course"] * (record.lesson not in lessons)
            row.remarks += [f"{record.lesson}: solution viewed"] * record.solution_shown
    present = {plain(row.student) for row in rows}
    rows += [Row(each.name, remarks=["absent"]) for name, each in roster.items() if name not in present]
    return sorted(rows, key=lambda row: (row.student or "").casefold())


def _is_copy(one: Progress, other: Progress) -> bool:
    """Without a seed, all students have the same task, and may well do the same."""
    return any(
        (a.lesson, a.seed, a.work) == (b.lesson, b.seed, b.work) and a.seed is not None
        for a, b in product(one.lessons, other.lessons)
    )


def recheck(row: Row, lessons: Collection[str], mark: "Callable[[list[LessonRecord]], list[Rechecked]]") -> None:
    """Put what the work earns in the place of what the file claims."""
    known = [at for at in row.counted if row.records[at].lesson in lessons]
    places = [at for at in known if row.records[at].work]
    row.marks = dict.fromkeys(row.marks, 0)
    row.remarks += [f"{r.lesson}: has no work" for at in known if (r := row.records[at]).mark and not r.work]
    for at, (earned, troubles) in zip(places, mark([row.records[at] for at in places]) if places else (), strict=True):
        record, row.marks[at] = row.records[at], earned
        if earned is None:
            troubles = [f"not marked, since {troubles[0]}"]
        elif earned < record.mark:
            troubles = [*troubles, f"claims {record.mark:g}, and earns {earned:g}"]
        row.remarks += [f"{record.lesson}: {each}" for each in troubles]


def by_student(rows: Sequence[Row]) -> Table:
    """A lesson's cell is the share of its tasks that were done, and empty if it was not started."""
    started = {record.lesson for row in rows for record in row.records}
    shipped = [lesson.name for lesson in course_lessons() if lesson.name in started]
    lessons = [*shipped, *sorted(started.difference(shipped))]
    table: Table = [["student", "file", "seeds", "passed", *lessons, "remarks"]]
    for row in rows:
        seeds, marks = " ".join(dict.fromkeys(map(_seed, row.records))), [_shortest(row.best(each)) for each in lessons]
        table.append([row.student, str(row.file or ""), seeds, marks.count(1), *marks, "; ".join(row.remarks)])
    return table


def by_lesson(rows: Sequence[Row]) -> Table:
    """A row for each lesson and seed of each file."""
    table: Table = [["student", "file", "lesson", "seed", "passed", "checks", "hints", "solution_shown", "mark"]]
    for row in rows:
        for at, each in enumerate(row.records):
            counts = int(row.marks[at] == 1), each.checks, each.hints, int(each.solution_shown)
            table.append([row.student, str(row.file), each.lesson, each.seed, *counts, _shortest(row.marks[at])])
    return table


def _seed(record: LessonRecord) -> str:
    return "none" if record.seed is None else str(record.seed)


def _shortest(mark: float | None) -> float | None:
    return int(mark) if mark in (0, 1) else mark


def as_csv(table: Iterable[Iterable[object]]) -> str:
    return csv_text(([_printable(cell) if isinstance(cell, str) else cell for cell in row] for row in table), "\r\n")


def _printable(cell: str) -> str:
    """Students write these cells, and no terminal may take one for an escape."""
    return "".join(c if c.isprintable() or c in "\u200c\u200d" else " " for c in cell).strip()  # joiners are spelling
