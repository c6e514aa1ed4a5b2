"""Files and programs that were written for release 2557369 work with today's code."""

import inspect
import json
import os
import pkgutil
import runpy
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import typer
import yaml
from typer.testing import CliRunner

import mrclab.drills
from mrclab.cli.app import app
from mrclab.drills import load_drill, load_result, run_drill
from mrclab.model.layout import Layout
from mrclab.model.topology_file import load_topology

RELEASE = Path(__file__).with_name("release-2557369")
RESULTS, EXAMPLES = RELEASE / "results", RELEASE / "examples"
INTERFACE = json.loads((RELEASE / "interface.json").read_text())
STORED_RUNS = sorted(path for path in RESULTS.rglob("*.json") if path.stem not in ("index", "comparison"))


def each(paths):
    return pytest.mark.parametrize("path", sorted(paths), ids=lambda path: path.stem)


def command(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    return result.exit_code, result.stdout


def holds(new, old):
    """Whether `new` has all of `old`, and perhaps further keys."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def keys_of(data):
    if isinstance(data, list):
        return {key for item in data for key in keys_of(item)}
    if isinstance(data, dict):
        return {f"{key}.{below}" for key, value in data.items() for below in {"", *keys_of(value)}}
    return set()


def test_its_commands_keep_their_flags():
    root = typer.main.get_command(app)
    for name, flags in INTERFACE["commands"].items():
        found = root
        for word in name.split():
            found = found.commands[word]
        assert set(flags.split()) <= {flag for option in found.params for flag in option.opts}, name


@pytest.mark.parametrize(("name", "parameters"), INTERFACE["python"].items(), ids=INTERFACE["python"])
def test_its_python_names_take_the_same_arguments(name, parameters):
    found = pkgutil.resolve_name(name)
    if parameters:
        now = [each for each in inspect.signature(found).parameters.values() if each.name != "self"]
        positional = [word for word in parameters.split() if not word.startswith("*")]
        assert [each.name for each in now if each.kind is each.POSITIONAL_OR_KEYWORD][: len(positional)] == positional
        inspect.Signature(now).bind(**{word.lstrip("*"): None for word in parameters.split()})


@each(RELEASE.glob("topologies/*.yaml"))
def test_its_topologies_give_the_fabrics_that_they_describe(path):
    keys = {"planes": 8, "leaves": 4, "spines": 4, "hosts_per_leaf": 2} | yaml.safe_load(path.read_text())
    layout = Layout(load_topology(path))
    assert len(layout.hosts) == keys["leaves"] * keys["hosts_per_leaf"]
    assert len(layout.links) == keys["planes"] * keys["leaves"] * (keys["spines"] + keys["hosts_per_leaf"])


@each(RELEASE.glob("drills/*.yaml"))
def test_its_drills_load_whole(path):
    loads_whole(path)


def loads_whole(path):
    written, drill = yaml.safe_load(path.read_text()), load_drill(path)
    assert drill.claim == written["claim"]
    assert len(drill.traffic) == len(written["traffic"])
    assert len(drill.timeline) >= sum(not {"heal", "allow"} & set(entry) for entry in written.get("timeline", []))
    assert len(drill.expectations) >= len(written["expect"])
    assert len(drill.reports) == len(written.get("report", []))


@pytest.mark.parametrize("name", ["lossy-path", "corruption", "spine-silent"])
def test_its_drills_pass_and_give_every_key_that_they_gave(name):
    result = run_drill(load_drill(RELEASE / "drills" / f"{name}.yaml"), engine="virtual")
    assert result.verdict == "pass", [check for check in result.checks if check.verdict != "pass"]
    if (stored := RESULTS / "passed" / f"{name}.json").exists():
        assert keys_of(json.loads(stored.read_text())) <= keys_of(json.loads(json.dumps(result.as_json())))


@each(STORED_RUNS)
def test_its_results_open_with_every_value(path):
    assert holds(json.loads(json.dumps(load_result(path).as_json())), json.loads(path.read_text()))


def test_report_shows_its_folders_with_their_verdicts(tmp_path):
    for folder, status in (("passed", 0), ("failed", 1)):
        found, printed = command("report", RESULTS / folder, "--json")
        then = json.loads((RESULTS / folder / "index.json").read_text())
        now = {drill["name"]: drill for drill in json.loads(printed)["drills"]}
        assert found == status
        assert holds(now, {drill["name"]: drill for drill in then["drills"]})
    assert command("report", RESULTS / "compared" / "runs" / "mrc-seed1.json", "--out", tmp_path)[0] == 0
    assert any("<svg" in page.read_text() for page in tmp_path.glob("*.html"))


def test_its_folder_takes_a_new_result_and_keeps_the_old_ones(tmp_path):
    out = shutil.copytree(RESULTS / "passed", tmp_path / "out")
    assert command("report", RESULTS / "failed", "--out", out)[0] == 1
    listed = {drill["name"] for drill in json.loads((out / "index.json").read_text())["drills"]}
    assert listed == {"spine-silent", "tcp", "small", "link-silent"}


@pytest.mark.parametrize("folder", ["passed", "compared"])
def test_its_folders_serve_as_baselines(folder):
    status, printed = command("diff", RESULTS / folder, RESULTS / folder, "--json")
    assert status == 0
    assert all(drill["figures"] for drill in json.loads(printed)["changes"])


def test_its_examples_of_labs_and_verbs_and_of_a_collective_run(capsys):
    runpy.run_path(EXAMPLES / "python-1.py")
    assert capsys.readouterr().out.endswith("\n7 b'hello'\n")
    assert len(runpy.run_path(EXAMPLES / "collectives-1.py")["job"].steps) == 2


def test_its_examples_of_packets_and_of_a_diagram_run():
    assert bytes(runpy.run_path(EXAMPLES / "packets-1.py")["write"]).count(b"hello") == 1
    assert "rebooting" in runpy.run_path(EXAMPLES / "exports-1.py")["svg"]


def test_its_example_of_a_drill_runs(monkeypatch):
    def first_second(drill):  # the whole of it moves 900 MB
        return run_drill(replace(drill, duration_s=1, expectations=[], reports=[]), engine="virtual")

    monkeypatch.setattr(mrclab.drills, "run_drill", first_second)
    (traffic,) = runpy.run_path(EXAMPLES / "drills-2.py")["result"].series.traffic
    assert (traffic.transport, traffic.errors) == ("roce", [])


def test_its_example_for_pytest_passes(tmp_path):
    shutil.copy(EXAMPLES / "drills-1.py", tmp_path / "test_example.py")
    pytest_run = [sys.executable, "-m", "pytest", "-p", "no:hypothesispytest", "--mrclab-engine", "virtual"]
    assert "2 passed" in subprocess.run(pytest_run, cwd=tmp_path, capture_output=True, text=True).stdout


@pytest.mark.root
def test_its_example_for_mininet_runs():
    script = [sys.executable, EXAMPLES / "mininet-1.py"]
    environment = os.environ | {"MRCLAB_NAME": f"release-{os.getpid()}"}
    run = subprocess.run(script, input="exit\n", env=environment, capture_output=True, text=True, timeout=300)
    assert run.returncode == 0, run.stderr
    assert "True" in run.stdout.split()
