"""`learn` and the subcommands with which a student takes a lesson."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mrclab.cli import learn_class, output
from mrclab.cli.learn_class import Seed
from mrclab.cli.learn_guest import Guest, offer_guest, take_in_guest
from mrclab.cli.learn_view import as_typed
from mrclab.cli.options import Json, Name
from mrclab.errors import EXIT_FAILED, BadInput, LabError

if TYPE_CHECKING:
    from mrclab.teaching.course import Sitting
    from mrclab.teaching.lesson import Lesson
    from mrclab.teaching.pages import Block, Page
    from mrclab.teaching.progress import LessonRecord, Progress

app = typer.Typer(name="learn", add_completion=False, rich_markup_mode=None)
OneLesson = Annotated[str, typer.Argument(metavar="LESSON", help="Its number, name or folder.")]
AnyLesson = Annotated[str | None, typer.Argument(metavar="[LESSON]", help="Default: the one under way.")]
LastLesson = Annotated[str | None, typer.Argument(metavar="[LESSON]", help="Default: the one started last.")]
_ABOUT_OUTPUT = "(Lines after │ are some of the output to expect. In them, … stands for any text, and N for a number.)"


@app.callback(invoke_without_command=True)
def learn(context: typer.Context, name: Name = None, as_json: Json = False) -> None:
    """A hands-on course in SRv6 and AI networking, checked against a real lab."""
    from mrclab.engines.choice import require_linux

    if context.invoked_subcommand not in ("submit", "marks"):
        require_linux()
    context.default_map = {context.invoked_subcommand or "": {"name": name, "as_json": as_json}}
    if context.invoked_subcommand is None:
        list_(name, as_json)


@app.command("list")
def list_(name: Name = None, as_json: Json = False) -> None:
    """List the lessons, and which of them you have done."""
    from mrclab.teaching import course
    from mrclab.teaching.catalogue import course_lessons
    from mrclab.teaching.lesson import PARTS
    from mrclab.teaching.progress import progress_file, progress_so_far

    sitting, lessons, passed = course.current(name), course_lessons(output.warn), set()
    current = Path(sitting.folder).name if sitting else None
    try:
        passed = progress_so_far(progress_file()).passed
    except BadInput as error:
        output.warn(str(error))
    if as_json:
        listed = [
            {"number": each.number, "name": each.name, "title": each.title, "needs_seg6": each.settings.needs_seg6}
            | {"part": each.settings.part, "passed": each.name in passed}
            for each in lessons
        ]
        output.print_json({"lessons": listed, "current": current})
        return
    rows, part = [], None
    for each in lessons:
        remarks = ["done"] * (each.name in passed) + ["under way"] * (each.name == current)
        remarks += ["needs kernel SRv6"] * each.settings.needs_seg6
        heading = PARTS[each.settings.part] if each.settings.part != part else ""
        rows.append([heading, each.number, each.name, each.title, ", ".join(remarks)])
        part = each.settings.part
    output.print_table(["part", "", "lesson", "title", ""], rows, "<>")
    print("\ndocs/lessons/README.md has the introduction and a glossary.")
    if coming := next((each for each in lessons if each.name not in passed), None):
        print(as_typed(f"{'Go on' if passed else 'Begin'} with: sudo mrclab learn start {coming.label}", name))


@app.command()
def start(lesson: OneLesson, seed: Seed = None, guest: Guest = False, name: Name = None, as_json: Json = False) -> None:
    """Build a lesson's lab, and print the lesson as far as its first prediction. Your seed is remembered."""
    from mrclab.teaching.catalogue import find_lesson

    chosen, seed = find_lesson(lesson), _own_seed(seed)
    sitting = _begin(chosen, seed, name, guest, ["start", lesson, *(() if seed is None else ("--seed", str(seed)))])
    _print_lesson(chosen, sitting.page, name, as_json, None if as_json else 0)
    if (record := _note_start(sitting)).work and not record.passed:
        output.note(as_typed("This lab is fresh. To go on with your earlier work: sudo mrclab learn resume", name))


@app.command("next")
def next_(name: Name = None, as_json: Json = False) -> None:
    """Print the next part of the lesson, once you have made your prediction."""
    from mrclab.teaching import course

    sitting = course.required(name)
    sitting.parts_shown = min(sitting.parts_shown + 1, len(sitting.page.parts))
    sitting.save()
    _print_lesson(sitting.lesson, sitting.page, name, as_json, sitting.parts_shown - 1)


@app.command()
def resume(lesson: LastLesson = None, guest: Guest = False, name: Name = None, as_json: Json = False) -> None:
    """Build a lesson's lab again, with the work that you have saved."""
    from mrclab.lab import Lab
    from mrclab.teaching.catalogue import find_lesson
    from mrclab.teaching.pages import Block
    from mrclab.teaching.progress import progress_file, progress_so_far
    from mrclab.teaching.work import repeat

    progress = progress_so_far(progress_file())
    if not (word := lesson or progress.last):
        raise BadInput(f"{progress_file()} records no lesson; run this in the folder where you started it")
    chosen = find_lesson(word)
    if (record := progress.record(chosen.key, progress.seed)) is None or record.work is None:
        raise BadInput(
            as_typed(f"no work on '{chosen.name}' is saved; begin with: sudo mrclab learn start {word}", name)
        )
    sitting = _begin(chosen, record.seed, name, guest, ["resume", word])
    sitting.files_read = [*record.work.files]
    sitting.save()
    _note_start(sitting)
    for trouble in repeat(Lab(name), record.work):
        output.warn(trouble)
    text = as_typed("Your work is back in the lab. To read the lesson: sudo mrclab learn show", name)
    _print(chosen, f"Lesson {chosen.label}: {chosen.title}", [Block("prose", text)], name, as_json)


@app.command()
def save(
    every: Annotated[str | None, typer.Option(metavar="TIME", help="Go on saving, this often.")] = None,
    name: Name = None,
    as_json: Json = False,
) -> None:
    """Keep your unfinished work for `learn resume`. A check does that too."""
    from mrclab.lab import Lab
    from mrclab.teaching import course
    from mrclab.units import parse_time

    lab = Lab(name)
    while every is not None:
        lab.sleep(max(1.0, parse_time(every)))
        with suppress(LabError):  # between two lessons
            _save(course.required(name))
    _save(sitting := course.required(name))
    if as_json:
        output.print_json({"lesson": sitting.lesson.name, "file": sitting.progress_file})
    else:
        print(as_typed("Your work is saved. To go on with it later: sudo mrclab learn resume", name))


@app.command()
def show(lesson: AnyLesson = None, seed: Seed = None, name: Name = None, as_json: Json = False) -> None:
    """Print a whole lesson, and leave the lab as it is."""
    chosen, page, _ = _chosen(lesson, seed, name)
    _print_lesson(chosen, page, name, as_json)


@app.command()
def check(name: Name = None, as_json: Json = False) -> None:
    """Look at the lab, say what is still wrong, and keep your work to hand in."""
    from mrclab.teaching import course
    from mrclab.teaching.lesson import sentences

    sitting = course.required(name)
    lesson, found = sitting.lesson, sitting.check(Path.cwd())
    problems, tasks = sentences(found), {task: not wrong for task, wrong in found.items() if task}
    work, lost = sitting.work(Path.cwd())
    with _recording(sitting) as (_, record):
        if not (problems and record.passed):  # as it may have under a release that kept no work
            record.checks, record.passed, record.tasks, record.work = record.checks + 1, not problems, tasks, work
    for each in lost:
        output.warn(f"this change cannot be saved or handed in, since no command repeats it: {each}")
    if as_json:
        facts = {"lesson": lesson.name, "seed": sitting.seed, "passed": not problems, "problems": problems}
        output.print_json(facts | {"tasks": tasks})
    elif problems:
        done = f" Done so far: {', '.join(task for task in tasks if tasks[task])}." * any(tasks.values())
        print(output.styled("Not yet.", "yellow") + done, *problems, sep="\n  ")
        if sitting.page.hints:
            print(as_typed("For a hint: sudo mrclab learn hint", name))
    else:
        print(f"{output.styled('Done', 'green')}: lesson {lesson.label}, {lesson.title}.")
        print(as_typed(_onward(sitting), name))
    if problems:
        raise typer.Exit(EXIT_FAILED)


@app.command()
def hint(name: Name = None, as_json: Json = False) -> None:
    """Give a hint, and a broader one next time."""
    from mrclab.teaching import course

    sitting = course.required(name)
    index, hints = sitting.next_hint(), sitting.page.hints
    with _recording(sitting) as (_, record):
        record.hints = max(record.hints, index + 1)
    _print(sitting.lesson, f"Hint {index + 1} of {len(hints)}", hints[index], name, as_json)


@app.command()
def solution(lesson: AnyLesson = None, seed: Seed = None, name: Name = None, as_json: Json = False) -> None:
    """Print the commands that solve a lesson. It does not run them."""
    from mrclab.teaching import course
    from mrclab.teaching.progress import progress_file, recording

    chosen, page, seed = _chosen(lesson, seed, name)
    if not page.solution:
        raise BadInput(f"the lesson '{chosen.name}' comes without a solution")
    sitting = course.current(name)
    if (file := Path((sitting and sitting.progress_file) or progress_file())).exists():
        with _warning(), recording(file, chosen.key, seed) as (_, record):
            record.solution_shown = True
    _print(chosen, f"Solution of lesson {chosen.label}", page.solution, name, as_json)


app.command()(learn_class.submit)
app.command()(learn_class.marks)
app.command("test")(learn_class.test_)


def _own_seed(given: int | None) -> int | None:
    from mrclab.teaching.progress import progress_file, progress_so_far

    with suppress(BadInput):  # which is reported when the progress is to be kept
        return progress_so_far(progress_file()).seed if given is None else given
    return given


def _begin(lesson: "Lesson", seed: int | None, name: str | None, in_guest: bool, again: list[str]) -> "Sitting":
    """`again` is the subcommand that does the same in a guest. This process then ends with that."""
    from mrclab.teaching import course
    from mrclab.teaching.progress import progress_file

    try:
        if not in_guest:
            course.start(lesson, name, seed, progress_file())
            return course.required(name)
    except course.NeedsGuest as error:
        offer_guest(error, again)
    raise typer.Exit(take_in_guest(again, name))


def _note_start(sitting: "Sitting") -> "LessonRecord":
    with _recording(sitting) as (progress, record):
        progress.seed, progress.last = sitting.seed, sitting.folder
    return record


def _chosen(word: str | None, seed: int | None, name: str | None) -> "tuple[Lesson, Page, int | None]":
    """With its seed. The lesson that is under way keeps its variant, unless another seed is given."""
    from mrclab.teaching import course
    from mrclab.teaching.catalogue import find_lesson

    lesson = course.required(name).lesson if word is None else find_lesson(word)
    sitting = course.current(name)
    if sitting and Path(sitting.folder) == lesson.folder and seed in (None, sitting.seed):
        return lesson, sitting.page, sitting.seed
    seed = _own_seed(seed)
    return lesson, lesson.page(None if seed is None else lesson.variant(seed)), seed


def _save(sitting: "Sitting") -> None:
    """A fresh lab does not take the place of earlier work."""
    work, _ = sitting.work(Path.cwd())
    with sitting.recording() as (_, record):
        if not record.passed and (record.work is None or work.model_dump(exclude_defaults=True)):
            record.work = work


@contextmanager
def _recording(sitting: "Sitting") -> Iterator[tuple["Progress", "LessonRecord"]]:
    """A folder that cannot be written to does not stop the lesson."""
    from mrclab.teaching.progress import LessonRecord, Progress

    with ExitStack() as stack:
        found = Progress(mrclab_progress=1), LessonRecord(lesson=sitting.lesson.key)
        with _warning():
            found = stack.enter_context(sitting.recording()) if sitting.progress_file else found
        yield found
        with _warning():
            stack.close()


@contextmanager
def _warning() -> Iterator[None]:
    try:
        yield
    except LabError as error:
        output.warn(f"your progress is not being kept: {error}")


def _onward(sitting: "Sitting") -> str:
    from mrclab.teaching.catalogue import course_lessons

    lessons = course_lessons()
    for lesson, following in pairwise(lessons):
        if lesson.folder == sitting.lesson.folder:
            return f"Next: sudo mrclab learn start {following.label}"
    return "To hand in your results: mrclab learn submit 'YOUR NAME'\nClear up with: sudo mrclab down"


def _print_lesson(lesson: "Lesson", page: "Page", name: str | None, as_json: bool, part: int | None = None) -> None:
    from mrclab.teaching.pages import Block

    parts = page.parts
    blocks = [block for each in (parts if part is None else parts[part : part + 1]) for block in each]
    if first := next((at for at, block in enumerate(blocks) if block.kind == "text" and not as_json), None):
        blocks.insert(first + 1, Block("prose", _ABOUT_OUTPUT))
    if part is not None and part + 1 < len(parts):
        blocks.append(Block("prose", "When you have made your prediction, go on with `sudo mrclab learn next`."))
    place = "" if part is None or len(parts) == 1 else f" ({part + 1} of {len(parts)})"
    _print(lesson, f"Lesson {lesson.label}: {lesson.title}{place}", blocks, name, as_json)


def _print(lesson: "Lesson", heading: str, blocks: list["Block"], name: str | None, as_json: bool) -> None:
    from mrclab.cli import learn_view

    if as_json:
        output.print_json({"lesson": lesson.name, "heading": heading, "text": learn_view.as_markdown(blocks)})
    else:
        print(output.styled(heading, "bold"), end="\n\n")
        learn_view.print_blocks(blocks, name)
