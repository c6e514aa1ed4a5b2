"""The subcommands of `learn` that a class needs: handing in, marking, and testing a new lesson."""

import os
import re
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mrclab.cli import output
from mrclab.cli.options import Json
from mrclab.errors import EXIT_FAILED, BadInput

if TYPE_CHECKING:
    from mrclab.teaching.lesson import Lesson
    from mrclab.teaching.marks import Row

MAX_NAME_LENGTH = 100
Seed = Annotated[
    int | None,
    typer.Option(metavar="N", min=0, max=10**15 - 1, help="Choose a variant of the task, which the same N repeats."),
]


def submit(
    student: Annotated[list[str], typer.Argument(metavar="NAME", help="Your name, as the instructor knows it.")],
    out: Annotated[Path | None, typer.Option("--out", "-o", metavar="FILE", help="[default: NAME.json]")] = None,
    as_json: Json = False,
) -> None:
    """Write your progress, with your work as of each last check, to a file to hand in."""
    from mrclab.teaching.progress import progress_file, progress_so_far

    name = " ".join(" ".join(student).split())
    stem = "-".join(re.findall(r"\w+", name.lower()))[: MAX_NAME_LENGTH // 2]
    if not stem or len(name) > MAX_NAME_LENGTH or re.search("[\ud800-\udfff]", name):
        raise BadInput(f"give your name as text of at most {MAX_NAME_LENGTH} characters")
    progress = progress_so_far(progress_file())
    if not progress.lessons:
        raise BadInput(f"{progress_file()} records no lesson; run this in the folder where you started them")
    if out is None:
        out = Path(f"{stem}.json")
        progress_so_far(out)  # refuses to replace a file of another kind
    progress.student, progress.last = name, None
    progress.save(out)
    if as_json:
        output.print_json({"file": str(out), "student": name, "passed": sorted(progress.passed)})
    else:
        started = len({record.lesson for record in progress.lessons})
        print(f"Hand in {out}. Lessons started: {started}. Passed: {len(progress.passed)}.")


def marks(
    paths: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Result files, or folders of them.")],
    out: Annotated[Path | None, typer.Option("--out", "-o", metavar="FILE.csv", help="[default: print it]")] = None,
    details: Annotated[bool, typer.Option("--details", help="A row for each lesson, with checks and hints.")] = False,
    roster: Annotated[Path | None, typer.Option(metavar="FILE.csv", help="Each student's name and seed.")] = None,
    recheck: Annotated[bool, typer.Option("--recheck", help="Do the work again in a guest, and mark that.")] = False,
    own: Annotated[
        list[Path] | None, typer.Option("--lesson", metavar="FOLDER", help="A lesson of your own; repeatable.")
    ] = None,
    limit: Annotated[str, typer.Option(metavar="TIME", help="For the recheck of one student's lesson.")] = "10min",
    jobs: Annotated[int | None, typer.Option(metavar="N", min=1, help="Guests at a time.  [default: cores]")] = None,
    as_json: Json = False,
) -> None:
    """Make one CSV of a class's result files."""
    from mrclab import files
    from mrclab.teaching.catalogue import course_lessons
    from mrclab.teaching.lesson import Lesson
    from mrclab.teaching.marks import as_csv, by_lesson, by_student, read_class, rows_of
    from mrclab.teaching.roster import read_roster
    from mrclab.units import parse_time

    unread: list[str] = []

    def leave_out(message: str) -> None:
        unread.append(message)
        output.warn("".join(filter(str.isprintable, message)))

    results, limit_s = read_class(paths, leave_out), parse_time(limit)
    inputs = [*results, *filter(None, [roster])]
    if out is not None and out.resolve() in map(Path.resolve, inputs):
        raise BadInput(f"{out} is one of the result files, or the roster; give --out another name")
    if out is not None and (out.is_dir() or not out.parent.is_dir()):
        raise BadInput(f"cannot write {out}: it is a folder, or its folder does not exist")
    lessons = {each.key: each for each in (*course_lessons(), *map(Lesson, own or ()))}
    rows = rows_of(results, lessons, read_roster(roster) if roster else {})
    if recheck:
        _recheck(rows, lessons, inputs, limit_s, jobs)
    for student, count in Counter(progress.student for progress in results.values()).items():
        if student and count > 1:
            output.warn(f"{count} files are from {student!r}, and each is listed")
    table = by_lesson(rows) if details else by_student(rows)
    if out is not None:
        files.write_text(out, "\ufeff" + as_csv(table))  # without the mark, Excel misreads names that are not ASCII
    if as_json:
        output.print_json({"columns": table[0], "rows": table[1:], "unread": unread})
    elif out is None:
        print(as_csv(table).replace("\r\n", "\n"), end="")
    else:
        print(f"Wrote {out}. Result files read: {len(results)}.")
    if unread or any(None in row.marks.values() for row in rows):
        raise typer.Exit(EXIT_FAILED)


def _recheck(
    rows: list["Row"], lessons: dict[str, "Lesson"], private: list[Path], limit_s: float, jobs: int | None
) -> None:
    from concurrent.futures import ThreadPoolExecutor

    from mrclab.engines.choice import require_linux
    from mrclab.teaching.marks import recheck

    require_linux()
    from mrclab.teaching.recheck import rechecking

    def one(row: "Row") -> "Row":
        recheck(row, lessons, rechecker.marks)
        return row

    with rechecking(lessons, private, limit_s) as rechecker:
        pool = ThreadPoolExecutor(jobs or len(os.sched_getaffinity(0)))
        try:
            for number, _ in enumerate(pool.map(one, rows), 1):
                output.note(f"Rechecked {number} of {len(rows)}.")
        finally:
            pool.shutdown(cancel_futures=True)


def test_(
    lesson: Annotated[str, typer.Argument(metavar="LESSON", help="Its number, name or folder.")],
    seed: Seed = None,
    hand_in: Annotated[bool, typer.Option("--hand-in", help="Also repeat the solution as a recheck would.")] = False,
    as_json: Json = False,
) -> None:
    """Run a lesson's page, solution and attempts in a lab of its own."""
    from mrclab.teaching.catalogue import find_lesson
    from mrclab.teaching.lesson import ATTEMPTS
    from mrclab.teaching.rehearsal import Mismatch, rehearse

    chosen, steps, failure = find_lesson(lesson), [], None
    if not (chosen.folder / ATTEMPTS).exists():
        output.warn(f"{chosen.name} has no {ATTEMPTS}, so its check meets no other answer than the solution")
    try:
        for step in rehearse(chosen, seed, hand_in=hand_in):
            steps.append(step)
            if not as_json:
                print(output.styled("ok", "green"), step, flush=True)
    except Mismatch as error:
        if not as_json:
            raise
        failure = str(error)
    if as_json:
        output.print_json({"lesson": chosen.name, "passed": failure is None, "steps": steps, "failure": failure})
    if failure:
        raise typer.Exit(EXIT_FAILED)
