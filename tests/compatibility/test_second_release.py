"""Files and programs of release 9c625e9 work with today's code, and today's JSON has every key that theirs had."""

import json
import runpy
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import warm
import yaml
from commands import run
from support import mrclab
from test_first_release import each, holds, keys_of, loads_whole

import mrclab.drills as drills
from mrclab.drills import load_result, run_drill
from mrclab.model.topology_file import load_topology
from mrclab.studies.experiment import load_experiment
from mrclab.teaching.attempts import read_attempts
from mrclab.teaching.lesson import Lesson
from mrclab.teaching.rehearsal import rehearse

RELEASE = Path(__file__).with_name("release-9c625e9")
EXAMPLES = RELEASE / "examples"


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


@each(RELEASE.glob("topologies/*.yaml"))
def test_its_topologies_load_whole(path):
    written, topology = yaml.safe_load(path.read_text()), load_topology(path)
    settings = topology.settings()
    counts = {key: value for key, value in written.items() if isinstance(value, int) and key != "version"}
    assert {key: settings[key] for key in counts} == counts


@each(RELEASE.glob("drills/*.yaml"))
def test_its_drills_load_whole(path):
    loads_whole(path)


@each(RELEASE.glob("experiments/*.yaml"))
def test_its_experiments_load_whole(path):
    written, experiment = yaml.safe_load(path.read_text()), load_experiment(path)
    assert experiment.title == written["title"]
    assert len(experiment.rule) >= len(written["rule"])
    assert [len(getattr(experiment, key)) for key in ("plots", "reasons")] == [
        len(written.get(key, [])) for key in ("plots", "reasons")
    ]


@each(RELEASE.glob("lessons/*"))
def test_its_lessons_load_whole(path):
    lesson = Lesson(path)
    variant = lesson.variant(7)
    assert lesson.page(variant).solution and lesson.topology().host_count >= 2
    assert len(read_attempts(lesson, variant)) == ("\n" + (path / "attempts.md").read_text()).count("\n## ")


@pytest.mark.root
def test_its_first_lesson_goes_as_written():
    assert [*rehearse(Lesson(RELEASE / "lessons" / "tables"), 7, warm.program())][:2] == ["the page", "the solution"]


def test_its_plugins_run_in_its_comparison():
    plugins = ("--plugin", EXAMPLES / "aimd.py", "--plugin", EXAMPLES / "quickest.py")
    command = ("compare", EXAMPLES / "trial.yaml", "--engine", "virtual", "--designs", "mrc,mrc+aimd,mrc+quickest")
    runs = json.loads(mrclab(*command, *plugins, "--json").stdout)["drills"]
    plain, aimd, quickest = ({each["label"]: each["measured"] for each in run["measurements"]} for run in runs)
    assert aimd["cuts"] > 0 and quickest["slow plane"] > 1.5 * plain["slow plane"]


def test_its_examples_of_channels_and_the_controller_run(capsys):
    runpy.run_path(EXAMPLES / "channels-1.py")
    assert runpy.run_path(EXAMPLES / "channels-2.py")["near"].connected
    runpy.run_path(EXAMPLES / "python-2.py")
    assert capsys.readouterr().out == "1000000 bytes from h0\n[0, 1, 257] 0\n"


def test_its_example_of_a_drill_runs(monkeypatch):
    monkeypatch.setattr(
        drills,
        "run_drill",
        lambda drill, engine: run_drill(replace(drill, duration_s=1, expectations=[], reports=[]), engine=engine),
    )
    traffic = runpy.run_path(EXAMPLES / "drills-2.py")["result"].series.traffic
    assert [(each.transport, each.errors) for each in traffic] == [("roce", [])] * 2


def test_its_examples_for_pandas_read_todays_files(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    run(
        "sweep",
        RELEASE / "drills/incast-victim.yaml",
        "--vary",
        "queue=1bdp",
        "--vary",
        "evs=8",
        "--set",
        "planes=1",
        "--jobs",
        1,
        "--out",
        "queues",
    )
    run("drill", RELEASE / "drills/mixed-flows.yaml", "--engine", "virtual", "--out", "results")
    assert runpy.run_path(EXAMPLES / "sweeps-1.py")["runs"]["the victim"].notna().all()
    assert len(runpy.run_path(EXAMPLES / "traffic-1.py")["flows"]) >= 100
