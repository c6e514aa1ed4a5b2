"""The course's form, and what an instructor does: write a lesson, test it, set it and mark it."""

import ast
import csv
import json
import re
import shutil
from pathlib import Path

import pytest
import warm
from support import mrclab

import mrclab as package
from mrclab import BadInput
from mrclab.cli.learn_view import print_blocks
from mrclab.teaching import api
from mrclab.teaching.attempts import read_attempts
from mrclab.teaching.catalogue import course_lessons, find_lesson
from mrclab.teaching.exercise import Exercise, NotYet
from mrclab.teaching.lesson import Lesson
from mrclab.teaching.rehearsal import Mismatch, rehearse

DOCS = Path(__file__).parents[2] / "docs"
LESSONS = course_lessons(pytest.fail)
each_lesson = pytest.mark.parametrize("lesson", LESSONS, ids=lambda lesson: lesson.name)


@pytest.fixture
def example(tmp_path):
    """The lesson that the manual prints."""
    (folder := tmp_path / "missing-route").mkdir()
    files = re.findall(r"^### (\S+)\n\n(`{3,})\w+\n(.*?)^\2\n", (DOCS / "teaching.md").read_text(), re.M | re.S)
    for name, _, text in files:
        (folder / name).write_text(text)
    return folder


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


@each_lesson
def test_a_lesson_has_a_drawing_a_prediction_a_task_and_attempts(lesson):
    page, attempts = lesson.page(), read_attempts(lesson, lesson.variant(None))
    prose = "\n".join(block.text for block in page.body if block.kind == "prose")
    assert "drawing" in [block.kind for block in page.opening + page.body]
    assert "**Predict.**" in prose
    assert "## Your task" in prose
    assert page.hints
    assert page.solution
    assert sum(attempt.is_right for attempt in attempts) >= 1
    assert sum(not attempt.is_right for attempt in attempts) >= 2


@each_lesson
def test_seeds_give_variants_that_differ_and_repeat(lesson):
    variants = [lesson.variant(seed) for seed in range(90)]
    assert variants == [Lesson(lesson.folder).variant(seed) for seed in range(90)]
    answers = [str([block for block in lesson.page(each).solution if block.kind == "sh"]) for each in variants]
    assert min(len({*answers[first : first + 30]}) for first in (0, 30, 60)) >= 20


@each_lesson
def test_a_prediction_is_asked_before_its_answer_and_no_table_is_cut_off(lesson, capsys, monkeypatch):
    first, *rest = (page := lesson.page()).parts
    assert rest and "**Predict.**" in first[-1].text.split("\n\n")[-1]
    monkeypatch.setenv("COLUMNS", "80")
    print_blocks(prose := [block for block in page.body if block.kind == "prose"], None)
    assert capsys.readouterr().out.count("…") == sum(block.text.count("…") for block in prose)


@each_lesson
def test_a_lesson_uses_only_the_public_api(lesson):
    public = {"mrclab": package.__all__, "mrclab.teaching.api": api.__all__}
    public["mrclab.drills"] = ["DrillResult", "load_drill", "run_drill"]
    for node in ast.walk(ast.parse((lesson.folder / "lesson.py").read_text())):
        if isinstance(node, ast.ImportFrom) and re.match("mrclab|nic_agent|switch_agent", node.module):
            assert {alias.name for alias in node.names} <= set(public.get(node.module, ()))
        if isinstance(node, ast.Attribute):
            assert node.attr not in ("linux", "layout", "link_drops", "transit_drops", "_engine")


def test_the_manual_names_the_whole_api_and_every_lesson():
    manual, index = (DOCS / "teaching.md").read_text(), (DOCS / "lessons" / "README.md").read_text()
    assert [name for name in api.__all__ if not re.search(rf"`[^`\n]*\b{name}\b[^`\n]*`", manual)] == []
    listed = re.findall(r"^\|[^|]*\| (\d+) \| \[`(\w+)`\]", index, re.M)
    assert listed == [(lesson.label, lesson.name) for lesson in LESSONS]


def test_lessons_are_numbered_in_their_order_and_the_changelog_maps_the_released_numbers():
    assert [lesson.number for lesson in LESSONS] == [*range(1, len(LESSONS) + 1)]
    released = "tables usid steer sid spray failure trimming probes srh endx vpn backup roce allreduce sizing exam"
    changelog = " ".join((DOCS.parent / "CHANGELOG.md").read_text().split())
    for number, lesson in enumerate(map(find_lesson, released.split()), 1):
        assert number == lesson.number or f"`{lesson.name}` {number} → {lesson.number}" in changelog


def test_a_stray_page_among_the_lessons_draws_a_message(example, monkeypatch):
    monkeypatch.setattr("mrclab.teaching.catalogue.data_folder", lambda name: example.parent)
    (example.parent / "9-mine.md").write_text("# 9. Mine\n")
    (example.parent / "half").mkdir()
    warnings = []
    assert [lesson.name for lesson in course_lessons(warnings.append)] == ["missing-route"]
    assert "a lesson is a folder" in warnings[0]
    assert "it has no README.md" in warnings[1]


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("README.md", "# A missing", "A missing", "README.md:1: a lesson's page begins with its title"),
        ("README.md", "to spine {{spine}}", "to spine {{spin}}", "README.md:3: .* did you mean 'spine'"),
        ("README.md", "Hint 1", "Clue", "begins with Hint or Solution"),
        ("README.md", "sh status=1", "sh exit=1", "is never closed, or has more than"),
        ("lesson.py", "def check(lab, exercise):", "def check(lab, exercise)", r"lesson.py:\d+: SyntaxError"),
        ("lesson.py", "pick([0, 1])", "pick([])", r"lesson.py:5: IndexError"),
        ("lesson.py", "pick([0, 1])", "{0, 1}", "may hold only text, numbers"),
        ("lesson.py", "def set_up", "def setup", "name it set_up"),
        ("lesson.py", "def check", "def judge", "has no function check"),
        ("attempts.md", "## Wrong:", "## Bad:", "must be like 'Right: a title'"),
        ("attempts.md", "```check", "```text", "a wrong attempt has a check fence"),
    ],
)
def test_a_mistake_in_a_lesson_is_named_before_any_lab_is_built(example, file, old, new, message):
    edit(example / file, old, new)
    with pytest.raises(BadInput, match=message):
        next(rehearse(Lesson(example)))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_files_saved_on_windows_read_the_same(example, encoding):
    page = Lesson(example).page()
    (example / "README.md").write_text((example / "README.md").read_text(), encoding, newline="\r\n")
    assert Lesson(example).page() == page
    (example / "answer.txt").write_text("# my plan\nH0, h7;1\n\nh1 -> h2\t0  # second\n", encoding, newline="\r\n")
    exercise = Exercise({}, {}, None, example, example)
    assert exercise.rows("answer.txt") == [["h0", "h7", "1"], ["h1", "h2", "0"]]
    with pytest.raises(NotYet, match="There is no file other"):
        exercise.rows("other.txt")


@pytest.mark.root
def test_the_manuals_example_goes_as_the_manual_says(example):
    steps = [f"ok {step}" for step in rehearse(Lesson(example), 3, warm.program())]
    assert "--seed 3\n" + "\n".join(steps) + "\n```" in (DOCS / "teaching.md").read_text()


@pytest.mark.root
@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("README.md", "Lost at p0-leaf0", "Lost at p0-leaf1", "the page: no line is like 'Lost at p0-leaf1"),
        ("README.md", "sh status=1", "sh", "the page: these commands ended with status 1"),
        ("lesson.py", "if not result.delivered", "if False", "the page: the check passes"),
        ("README.md", "route add", "route get", "the solution: these commands ended"),
        ("lesson.py", "if not result.delivered", "if True", "the solution: the check should pass"),
        ("attempts.md", "lost at p0-spine…", "lost at N", "the other spine: the check should say"),
    ],
)
def test_a_lesson_that_is_untrue_fails_its_test(example, file, old, new, message):
    edit(example / file, old, new)
    with pytest.raises(Mismatch, match=message):
        list(rehearse(Lesson(example), None, warm.program()))


@pytest.mark.root
def test_a_lesson_from_outside_is_taken_by_a_class_and_marked(tmp_path, name):
    folder = shutil.copytree(Path(__file__).with_name("detour"), tmp_path / "our course" / "detour")
    assert len(list(rehearse(Lesson(folder), None, warm.program()))) == 5
    seeds = {Lesson(folder).variant(seed)["source"]: seed for seed in range(20)}
    (handed_in := tmp_path / "handed-in").mkdir()

    def run(student, *arguments, **options):
        (home := tmp_path / student).mkdir(exist_ok=True)
        return mrclab("--name", name, *arguments, cwd=home, **options).stdout

    assert "make b's pings to a" in run("one", "learn", "start", folder, "--seed", seeds["b"])
    assert "does not go by r4 and r5" in run("one", "learn", "check", status=1)
    run("one", "learn", "hint")
    for command in re.findall(r"mrclab --name \S+ (exec .*)", run("one", "learn", "solution")):
        run("one", *command.split())
    assert "Done" in run("one", "learn", "check")
    run("one", "learn", "start", folder, "--seed", seeds["b"])  # which does not take the pass away
    run("one", "learn", "submit", "Student Één", "--out", handed_in / "one.json")
    assert "make a's pings to b" in run("two", "learn", "start", folder, "--seed", seeds["a"])
    run("two", "learn", "submit", "Student", "Zwei", "--out", handed_in / "two.json")

    run("instructor", "learn", "marks", handed_in, "--out", "marks.csv")
    with (tmp_path / "instructor" / "marks.csv").open(encoding="utf-8-sig") as file:
        marks = {row["student"]: (row["seeds"], row["detour"]) for row in csv.DictReader(file)}
    assert marks == {"Student Één": (str(seeds["b"]), "1"), "Student Zwei": (str(seeds["a"]), "0")}
    details = run("instructor", "learn", "marks", handed_in / "one.json", "--details").splitlines()
    assert details[0].endswith("lesson,seed,passed,checks,hints,solution_shown,mark")
    assert details[1].endswith(f"detour,{seeds['b']},1,2,1,1,1")


def test_one_bad_file_does_not_stop_the_marking_and_names_stay_text(tmp_path):
    def result(student):
        return json.dumps({"mrclab_progress": 1, "student": student, "lessons": [{"lesson": "exam", "passed": True}]})

    (tmp_path / "formula.json").write_text(result("=1+1\x1b[2J"))
    (tmp_path / "NOTEPAD.JSON").write_text(result('Student, "B"'), "utf-16")
    (tmp_path / "mrclab-progress.json").write_text(result(None))  # which one of those was made from
    (tmp_path / "cut.json").write_text(result("C")[:30])
    printed = mrclab("learn", "marks", ".", cwd=tmp_path, status=1)
    rows = list(csv.DictReader(printed.stdout.splitlines()))
    assert [(row["student"], row["exam"]) for row in rows] == [("'=1+1 [2J", "1"), ('Student, "B"', "1")]
    assert "cut.json is not a file of results" in printed.stderr
    refusal = mrclab("learn", "marks", ".", "--out", "formula.json", cwd=tmp_path, status=2)
    assert "is one of the result files" in refusal.stderr


def test_submitting_needs_progress_and_spares_other_files(tmp_path):
    def submit(status):
        return mrclab("learn", "submit", "A. Student", cwd=tmp_path, status=status)

    assert "records no lesson" in submit(2).stderr
    (tmp_path / "mrclab-progress.json").write_text('{"mrclab_progress": 1, "lessons": [{"lesson": "roce"}]}')
    (tmp_path / "a-student.json").write_text('{"mine": 1}')
    assert "is not a file of results" in submit(2).stderr
    (tmp_path / "a-student.json").unlink()
    assert "Hand in a-student.json" in submit(0).stdout
