"""Handing in work, the sheet of marks, the recheck, and students without root."""

import csv
import json
import os
import pty
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from support import MRCLAB, as_nobody, mrclab
from teaching.classroom import check_recheck, make_class

from mrclab import BadInput
from mrclab.teaching.catalogue import find_lesson
from mrclab.teaching.lesson import Lesson
from mrclab.teaching.progress import Work
from mrclab.teaching.roster import read_roster
from mrclab.teaching.work import write_files
from mrclab.vm import sealed
from mrclab.vm.cache import cache_dir
from mrclab.vm.kernel import find_kernel


@pytest.mark.guest
@pytest.mark.root
def test_each_student_of_a_small_class_gets_the_right_row(tmp_path):
    check_recheck(tmp_path, make_class(tmp_path, honest=1), "--jobs", 1)


@pytest.mark.guest
@pytest.mark.root
def test_two_users_without_root_take_a_lesson_at_once_and_one_resumes_it():
    lesson = find_lesson("endx")
    find_kernel(None)

    def learn(user, arguments, typed):
        """It may read Python wherever that lies, and has no other right."""
        rights = [f"--{kind}=+dac_read_search" for kind in ("inh-caps", "ambient-caps")]
        command = ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups", *rights, *MRCLAB, "learn"]
        environment = {"PATH": os.environ["PATH"], "HOME": str(homes / str(user))}
        environment["MRCLAB_SHARED_CACHE"] = str(cache_dir().parents[1])
        options = {"cwd": homes / str(user), "env": environment, "capture_output": True, "text": True, "timeout": 900}
        return subprocess.run([*command, *arguments, "--guest"], input=typed, check=True, **options).stdout

    def commands(seed):
        return lesson.page(lesson.variant(seed)).solution[0].text.split("\n", 2)

    with TemporaryDirectory() as scratch, ThreadPoolExecutor(2) as both:
        (homes := Path(scratch)).chmod(0o755)
        for user in (61001, 61002):
            (homes / str(user)).mkdir(0o700)
            os.chown(homes / str(user), user, user)
        whole = "\n".join(commands(1)) + "sudo mrclab learn check\n"
        first = both.submit(learn, 61001, ["start", "endx", "--seed", "1"], whole)
        assert "Your work is saved" in learn(61002, ["start", "endx", "--seed", "2"], "\n".join(commands(2)[:2]) + "\n")
        assert "Done" in learn(61002, ["resume"], commands(2)[2] + "sudo mrclab learn check\n")
        assert "Done" in first.result()
        assert [path.name for path in homes.glob("*/*")] == ["mrclab-progress.json"] * 2  # and no kernel of their own


def test_the_sealed_guest_holds_nothing_of_the_machines_users(tmp_path):
    sealed.fill_root(tmp_path)
    assert {path.name for path in tmp_path.iterdir() if not path.is_symlink()} == {"etc", "root", "tmp", "var"}
    assert not [*(tmp_path / "root").iterdir(), *tmp_path.glob("etc/*shadow*")]
    assert Path(__file__).parents[2] not in sealed.visible_folders()


def test_without_root_the_guest_is_offered(tmp_path):
    command = as_nobody([*MRCLAB, "learn", "start", "sid", "--seed", "7"])
    refused = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert refused.returncode == 3 and "learn start sid --seed 7 --guest" in refused.stderr
    near, far = pty.openpty()
    with open(near, "r+b", 0) as terminal, open(far) as theirs:
        terminal.write(b"n\n")
        assert subprocess.run(command, cwd=tmp_path, stdin=theirs, stderr=theirs).returncode == 3
        assert b"Take the lesson in a guest" in terminal.read(4096)


@pytest.mark.root
def test_the_seed_is_remembered_and_a_look_at_a_solution_is_noted(tmp_path, name):
    def learn(*arguments):
        return mrclab("learn", "--name", name, *arguments, cwd=tmp_path).stdout

    learn("start", "srh", "--seed", 5)
    assert learn("show", "sizing") == learn("show", "sizing", "--seed", 5) != learn("show", "sizing", "--seed", 6)
    learn("solution", "exam")
    learn("start", "trimming")
    learn("submit", "One")
    (row,) = csv.DictReader(learn("marks", "one.json").splitlines())
    assert (row["seeds"], row["trimming"], row["remarks"]) == ("5", "0", "exam: solution viewed")


def test_a_folder_cannot_pass_for_a_shipped_lesson(tmp_path):
    own = Lesson(shutil.copytree(find_lesson("srh").folder, tmp_path / "exam"))
    lessons = [{"lesson": own.key, "passed": True}, {"lesson": "made-up", "passed": True}]
    (tmp_path / "a.json").write_text(json.dumps({"mrclab_progress": 1, "student": "A", "lessons": lessons}))
    (row,) = csv.DictReader(mrclab("learn", "marks", "a.json", cwd=tmp_path).stdout.splitlines())
    assert "exam" not in row and row["remarks"].count("no lesson of the course") == 2


@pytest.mark.parametrize(
    "text",
    [
        "Student One,7\nStudent Two,8\n",
        "\ufeffSeed;Mail;Name\r\n7;x;student  ONE\r\n\r\n8,0;y;Two Student\r\n",
        'Class list\nstudent\tseed\n"One, Student"\t7\nStudent Two\t8',
    ],
)
def test_rosters_are_read_as_people_save_them(text, tmp_path):
    (file := tmp_path / "roster.csv").write_text(text, newline="")
    assert {name: each.seed for name, each in read_roster(file).items()} == {"one student": 7, "student two": 8}


@pytest.mark.parametrize(
    ("text", "cause"), [("A,1\nB,1", "has the seed 1 too"), ("A,1\na,2", "listed twice"), ("A,1\nB", ":2: a row needs")]
)
def test_a_bad_roster_is_refused(text, cause, tmp_path):
    (file := tmp_path / "roster.csv").write_text(text)
    with pytest.raises(BadInput, match=cause):
        read_roster(file)


@pytest.mark.parametrize("name", ["../outside", "a/../../outside", "{}/outside", "."])
def test_a_handed_in_file_stays_in_its_folder(name, tmp_path):
    (folder := tmp_path / "work").mkdir()
    with pytest.raises(BadInput, match="outside its folder"):
        write_files(Work(files={name.format(tmp_path): "x"}), folder)
    assert [*tmp_path.rglob("*")] == [folder]


def test_a_class_that_the_guests_could_read_is_refused(tmp_path):
    own = shutil.copytree(Path(__file__).with_name("detour"), tmp_path / "detour")
    (own / "a.json").write_text('{"mrclab_progress": 1, "student": "A"}')
    assert "guests can read" in mrclab("learn", "marks", own, "--recheck", "--lesson", own, status=2).stderr
