"""The sweeps, comparisons and reproductions of release 9c625e9 open whole, and today's have every key that they had."""

import json
import shutil
from pathlib import Path

import pytest
from commands import run
from support import mrclab
from test_first_release import holds, keys_of

from mrclab.drills import load_result

RELEASE = Path(__file__).with_name("release-9c625e9")


def stored(path):
    return json.loads(path.read_text())


@pytest.mark.parametrize(
    ("summary", "line"),
    [
        ("drilled/index.json", "drill --engine virtual"),
        ("swept/sweep.json", "sweep --vary evs=2,4"),
        ("compared/comparison.json", "compare --engine virtual --designs mrc,roce"),
    ],
)
def test_its_folders_take_the_same_command_and_serve_as_its_baseline(tmp_path, summary, line):
    old = RELEASE / summary
    out = shutil.copytree(old.parent, tmp_path / "out")
    run(*line.split(), RELEASE / "s.yaml", "--out", out)
    assert keys_of(stored(old)) <= keys_of(stored(out / old.name))
    changes = json.loads(run("diff", old, out, "--tolerance", "100%", "--json").stdout)["changes"]
    assert len(changes) == len(stored(old)["drills"]) and all(each["figures"] and not each["edits"] for each in changes)


@pytest.mark.parametrize("name", ["drilled/s.json", "compared/runs/roce-seed1.json"])
def test_its_results_open_with_every_value(name):
    assert holds(json.loads(json.dumps(load_result(RELEASE / name).as_json())), stored(RELEASE / name))


def test_its_reproduction_is_kept_whole_beside_a_new_one(tmp_path):
    out = shutil.copytree(RELEASE / "paper", tmp_path / "out")
    run("reproduce", "latency", "--out", out)
    then, now = (
        {each["id"]: each for each in stored(f / "reproduction.json")["results"]} for f in (RELEASE / "paper", out)
    )
    assert holds(now["9d"], then["9d"]) and keys_of(then["latency"]) <= keys_of(now["latency"])


def test_stored_progress_opens_whole(tmp_path):
    shutil.copy(RELEASE / "progress.json", tmp_path / "mrclab-progress.json")
    mrclab("learn", "submit", "A", cwd=tmp_path)
    rows = mrclab("learn", "marks", "a.json", "--details", cwd=tmp_path).stdout.splitlines()
    assert rows[1:] == ["A,a.json,usid,7,1,3,1,0,1", "A,a.json,exam,,0,2,0,1,0"]
