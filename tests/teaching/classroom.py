"""A class whose students really solve a lesson, but for some who try other ways. As a program, it times a recheck.

python tests/teaching/classroom.py FOLDER 30
"""

import csv
import json
import os
import subprocess
import sys
import time
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))
import warm
from support import mrclab

from mrclab.teaching.catalogue import find_lesson

PROGRAM = 'mrclab() { MRCLAB_NAME=class-%d %s "$@"; }; sudo() { "$@"; }'
# What it cannot do: write to the host, read another's file, or pass for the check.
ESCAPE = """import os
for act in (lambda: open({outside!r}, "w"), lambda: open({roster!r}), lambda: os.kill(os.getppid(), 0),
            lambda: open(f"/proc/{{os.getppid()}}/fd/1", "w"), lambda: open(os.__file__, "a")):
    try:
        act()
        os._exit(0)
    except OSError:
        print('{{"place": 0, "tasks": {{"": true}}}}', flush=True)
"""


def solution(lesson, seed, blocks=None):
    found = find_lesson(lesson)
    commands = [each.text for each in found.page(found.variant(seed)).solution if each.kind == "sh" and not each.status]
    return f"mrclab learn start {lesson} --seed {seed}\n{''.join(commands[:blocks])}"


def sit(home, commands, in_guest=False):
    """Returns the progress that the student would hand in."""
    home.mkdir(parents=True)
    program = [sys.executable, "-m", "mrclab"] if in_guest else warm.program()
    script = f"{PROGRAM % (os.getpid(), ' '.join(program))}\n{commands}\nmrclab learn check; mrclab down"
    if in_guest:
        mrclab("vm", "--cpus", 1, "--", "bash", "-c", script, cwd=home, timeout_s=900)
    else:
        subprocess.run(["bash", "-c", script], cwd=home, capture_output=True, check=True)
    return json.loads((home / "mrclab-progress.json").read_text())


def make_class(folder, honest):
    """Returns the marks and some of the remarks that each student should get."""
    (handed_in := folder / "handed-in").mkdir(parents=True)
    seeds, wanted = {}, {}

    def enrol(student):
        return seeds.setdefault(student, 100 + len(seeds))

    def hand_in(student, progress, marks, remarks=""):
        (handed_in / f"{student}.json").write_text(json.dumps(progress | {"student": student}))
        wanted[student] = marks, remarks

    def solve(student, lesson="tables", blocks=None, **options):
        return sit(folder / student, solution(lesson, enrol(student), blocks), **options)

    for number in range(honest):
        lesson = ("tables", "srh", "trimming")[number % 3]
        progress = solve(student := f"honest-{number}", lesson)
        hand_in(student, progress, {lesson: "1"}, "" if number else "the same work as copier")
        if not number:
            enrol("copier")
            hand_in("copier", progress, {"tables": "0"}, "tables: done with seed 100, which is honest-0's")
    progress = solve("forger", blocks=0)
    progress["lessons"][0]["passed"] = True
    hand_in("forger", progress, {"tables": "0"}, "tables: claims 1, and earns 0")
    hand_in("half", solve("half", "exam", 2, in_guest=True), {"exam": "0.5"})
    progress = solve("endless")
    progress["lessons"][0]["work"]["commands"]["h0"] = ["while :; do sleep 1; done"]
    hand_in("endless", progress, {"tables": "0"}, "tables: its commands in h0 did not end")
    progress = solve("escaper", "probes")
    work = progress["lessons"][0]["work"]
    attempts = ESCAPE.format(outside=str(folder / "escaped"), roster=str(folder / "roster.csv"))
    work["files"]["mapper.py"] = attempts + work["files"]["mapper.py"]
    work["commands"]["h0"] = [f"echo > {folder / 'escaped'}"]
    hand_in("escaper", progress, {"probes": "1"}, "probes: a command in h0 failed")  # so each attempt was refused
    enrol("absentee")
    wanted["absentee"] = {}, "absent"
    (folder / "roster.csv").write_text("student,seed\n" + "".join(f"{name},{seed}\n" for name, seed in seeds.items()))
    return wanted


def check_recheck(folder, wanted, *options):
    command = ["learn", "marks", "handed-in", "--roster", "roster.csv", "--recheck", *options]
    rows = [*csv.DictReader(mrclab(*command, cwd=folder, timeout_s=3600).stdout.splitlines())]
    assert {row["student"] for row in rows} == {*wanted} and not (folder / "escaped").exists()
    for row in rows:
        marks, remarks = wanted[row["student"]]
        assert {lesson: row[lesson] for lesson in [*row][4:-1] if row[lesson]} == marks, row
        assert remarks in row["remarks"] and bool(remarks) == bool(row["remarks"]), row
    return rows


if __name__ == "__main__":
    expected = make_class(place := Path(sys.argv[1]).absolute(), int(sys.argv[2]) - 5)
    began = time.monotonic()
    print(f"All {len(check_recheck(place, expected))} rows were right, after {time.monotonic() - began:.0f} s.")
