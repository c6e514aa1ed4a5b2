"""mrclab as users get it: outside the checkout."""

import json
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from support import LIMITED, mrclab

ROOT = Path(__file__).resolve().parent.parent


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    assert result.returncode == (4 if LIMITED in result.stderr else 0), result.stdout + result.stderr
    return result.stdout


@pytest.mark.root
def test_all_three_engines_run_from_a_wheel_built_from_a_git_url(tmp_path):
    pip = [sys.executable, "-m", "pip", "--quiet"]
    trusting = os.environ | {"SUDO_UID": str(ROOT.stat().st_uid)}  # as under sudo, or git refuses a user's checkout
    quickly = {"MRCLAB_COMPILED": "0"}  # the tests' own set-up has compiled the transport, by the same hook
    run(*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, f"git+{ROOT.as_uri()}", env=trusting | quickly)
    run(*pip, "install", "--no-deps", "--target", tmp_path / "site", *tmp_path.glob("mrclab-*.whl"))
    assert {path.name for path in (tmp_path / "site").iterdir() if "dist-info" not in path.name} == {
        *("bin", "mrclab", "nic_agent", "switch_agent")
    }

    outside = {"cwd": tmp_path, "env": os.environ | quickly | {"PYTHONPATH": str(tmp_path / "site")}}
    script = """
from mrclab.reading.shipped import data_folder
import switch_agent
print(data_folder("drills"), switch_agent.__file__)
"""
    assert all(path.startswith(str(tmp_path)) for path in run(sys.executable, "-c", script, **outside).split())
    command = tmp_path / "site" / "bin" / "mrclab"
    for engine in ("kernel", "virtual"):
        options = ("--topology", "tiny", "--set", "rtt=60ms", "--engine", engine, "--json")
        demo = json.loads(run(command, "demo", *options, **outside))
        assert demo["verified"] and demo["retirements"] >= 1
        assert "dropped plane 1" in demo["phases"][2]["reaction"]
    month = json.loads(run(command, "drill", "month", "--engine", "flow", "--json", **outside))
    assert month["drills"][0]["verdict"] == "pass"
    assert "line-rate" in run(command, "drill", "--list", **outside)
    assert "latency" in run(command, "reproduce", "latency", "--list", **outside)
    assert "<svg" in run(command, "export", "svg", **outside)
    assert run(command, "learn", "list", **outside).count("\n") >= 8


@pytest.mark.root
def test_the_example_in_the_manual_runs():
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs" / "python.md").read_text(), re.DOTALL)[1]
    assert re.fullmatch(r"True \d+\n7 b'hello'\n", run(sys.executable, "-c", example))


def test_the_workflow_in_the_manual_installs_a_locked_version_of_every_dependency():
    [line] = re.findall(r"run: pip install (.*)", (ROOT / "docs" / "drills.md").read_text())
    option, lock, project = line.split()
    assert option == "--constraint"
    pinned = re.findall(r"^(\S+)==", (ROOT / Path(lock).relative_to(project)).read_text(), re.MULTILINE)
    needed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert {re.match(r"[\w-]+", each)[0] for each in needed} <= set(pinned)


def test_the_changelog_begins_with_the_version_that_the_command_prints():
    version = re.search(r"^## (.*)", (ROOT / "CHANGELOG.md").read_text(), re.MULTILINE)[1]
    assert mrclab("--version").stdout == f"mrclab {version}\n"


def test_only_developers_download_the_tc_programs_compiler():
    file = tomllib.loads((ROOT / "pyproject.toml").read_text())
    needs = {"build": file["build-system"]["requires"], "run": file["project"]["dependencies"]}
    needs |= file["project"]["optional-dependencies"]
    assert [purpose for purpose, packages in needs.items() if "ziglang" in " ".join(packages)] == ["dev"]
