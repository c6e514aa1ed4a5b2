"""The commands on the virtual engine, without root and without Linux."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from support import MRCLAB, as_nobody, mrclab, mrclab_json

ROOT = Path(__file__).parents[2]
ELSEWHERE = as_nobody([sys.executable, str(Path(__file__).with_name("elsewhere.py"))])
VIRTUAL = ("--engine", "virtual")
EVERYTHING = {
    "topology": "tiny",
    "set": {"hosts_per_leaf": 2},
    "duration": "5s",
    "traffic": [
        {"permutation": "all"},
        {"allreduce": "all", "size": "256KiB", "compute": "1rtt"},
        {"bursts": "all", "size": "64KiB", "gap": "2rtt"},
        {"write": ["h0", "h3"], "transport": "roce", "size": "300KiB", "qps": 2, "for": "0.5s"},
    ],
    "timeline": [
        {
            "at": "1s",
            "random": ["down", "loss 20%", "corrupt 5%", "delay 30ms", "flap 0.2s/0.2s"],
            "count": 5,
            "every": "0.5s",
            "for": "0.4s",
        },
        {"at": "1s", "map": "deny", "every": "1.5s"},
        {"at": "1s", "fault": "slow", "target": "h1", "value": "2x", "for": "1s"},
    ],
    "expect": [{"metric": "verified_bytes", "at_least": "1MiB"}],
}


def saved(folder, drill, name="mine"):
    (path := folder / f"{name}.yaml").write_text(yaml.safe_dump(drill))
    return path


def test_the_demo_needs_nothing_of_linux():
    result = mrclab_json("demo", *VIRTUAL, "--set", "planes=2", program=ELSEWHERE)
    assert (result["engine"], result["verified"], result["warnings"]) == ("virtual", True, [])
    assert "retired 1 EV" in result["phases"][1]["reaction"]


def test_the_same_seed_gives_the_same_files_in_another_process_and_on_another_system(tmp_path):
    def run(folder, program, hash_seed, *options):
        command = ("drill", saved(tmp_path, EVERYTHING), *VIRTUAL, "--out", tmp_path / folder, "--capture", "h0:p1")
        mrclab(*command, *options, program=program, env=os.environ | {"PYTHONHASHSEED": hash_seed})
        result = json.loads((tmp_path / folder / "mine.json").read_text())
        return result | {"started": None}, (tmp_path / folder / "mine.h0-p1.pcap").read_bytes()

    first = run("first", MRCLAB, "1")
    assert first == run("second", ELSEWHERE, "2")
    assert first[0]["series"] != run("third", MRCLAB, "1", "--seed", "2")[0]["series"]
    totals = mrclab_json("decode", tmp_path / "first" / "mine.h0-p1.pcap", "-c", "300")["totals"]
    assert totals["mrc"] + totals["roce"] == 300 and totals["icrc_ok"] > 200 and not totals["icrc_bad"]
    assert "the virtual engine" in (tmp_path / "second" / "mine.html").read_text()


def test_a_comparison_needs_nothing_of_linux(tmp_path):
    drill = saved(tmp_path, {"topology": "tiny", "duration": "1s", "traffic": [{"write": ["h0", "h1"]}]})
    result = mrclab_json("compare", drill, *VIRTUAL, "--out", tmp_path / "out", program=ELSEWHERE)
    assert [(run["design"], run["engine"]) for run in result["drills"]] == [
        (design, "virtual") for design in ("mrc", "roce", "roce-16qp")
    ]
    assert [len(path["spines"]) for path in result["drills"][1]["paths"]] == [1]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["drill", "tcp", *VIRTUAL], 3, "TCP traffic needs the kernel engine"),
        (["drill", "no-fault", "--set", "routing=adaptive"], 3, "routing: adaptive needs the virtual engine"),
        (["demo", *VIRTUAL, "--dataplane", "seg6"], 2, "one data plane of its own"),
        (["ui", *VIRTUAL, "--set", "link_rate=unlimited"], 2, "set link_rate"),
        (["ui", "--topology", "tiny"], 2, "add --engine virtual"),
        (["drill", "no-fault", "--engine", "virtaul"], 2, "did you mean 'virtual'"),
        (["drill", "no-fault", *VIRTUAL, "--on", "mrc"], 2, "--on takes a running lab"),
        (["drill", "no-fault", *VIRTUAL, "--capture", "h0:p0"], 2, "--out"),
        *(
            ([*command], 3, "--engine virtual")
            for command in (["demo"], ["drill", "no-fault"], ["compare", "nic-port"], ["ui"])
        ),
    ],
)
@pytest.mark.parametrize("program", [as_nobody(MRCLAB), ELSEWHERE], ids=["without root", "without Linux"])
def test_a_refusal_is_one_line_and_never_a_silent_switch(program, arguments, status, message):
    errors = mrclab(*arguments, program=program, status=status).stderr
    assert message in errors and errors.count("\n") == 1


@pytest.mark.parametrize(
    "command", ["up", "down", "status", "doctor", "write h0 h1 --size 1", "shell h0", "learn start 1"]
)
def test_without_linux_the_kernels_commands_say_so(command):
    assert "needs Linux" in mrclab(*command.split(), program=ELSEWHERE, status=3).stderr


def test_the_pytest_plugin_applies_its_marker_or_refuses(tmp_path):
    (tmp_path / "test_mine.py").write_text("""
import pytest
import mrclab

BRIEF = {"duration": "3rtt", "traffic": [{"write": ["h0", "h1"]}]}

@pytest.mark.mrclab({"planes": 3, "leaves": 2}, spines=1)
def test_a_dict(mrc_lab):
    assert (mrc_lab.engine, mrc_lab.topology.planes, mrc_lab.topology.spines) == ("virtual", 3, 1)
    assert mrclab.write(mrc_lab, "h0", "h3", 1 << 16).verified

@pytest.mark.mrclab("tiny", planes=3)
def test_only_the_drill(mrc_drill):
    topology = mrc_drill(BRIEF, settings={"spines": 5}).topology
    assert (topology["planes"], topology["leaves"], topology["spines"]) == (3, 2, 5)

def test_settings_for_a_lab_that_is_built(mrc_lab, mrc_drill):
    mrc_drill(BRIEF, settings={"planes": 2})

@pytest.mark.mrclab("tiny", {"planes": 3})
def test_two_arguments(mrc_drill):
    mrc_drill(BRIEF)
""")
    command = [sys.executable, "-m", "pytest", "-p", "mrclab.pytest_plugin", "--mrclab-engine", "virtual"]
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONPATH": str(ROOT)}
    output = subprocess.run(as_nobody(command), cwd=tmp_path, env=environment, capture_output=True, text=True).stdout
    assert "2 failed, 2 passed" in output, output
    assert "give its fabric to the mrclab marker" in output and "takes one topology" in output


@pytest.mark.parametrize("line", ["import time", "import threading", "from socket import socket", "import subprocess"])
@pytest.mark.parametrize(("layer", "status"), [("drills", 1), ("lab", 1), ("engines/kernel", 0)])
def test_the_linter_keeps_clocks_threads_and_sockets_below_the_lab(line, layer, status):
    command = [
        sys.executable,
        "-m",
        "ruff",
        "check",
        "--select",
        "TID251",
        "--stdin-filename",
        f"mrclab/{layer}/new.py",
    ]
    assert subprocess.run(command, input=line, text=True, cwd=ROOT, capture_output=True).returncode == status


@pytest.mark.parametrize("program", [as_nobody(MRCLAB), ELSEWHERE], ids=["without root", "without Linux"])
def test_the_flow_engine_needs_neither(program):
    assert "a model of rates" in mrclab("drill", "planes-or-tiers", "--engine", "flow", program=program).stdout


@pytest.mark.parametrize(("bound", "status"), [("1%", 0), ("80%", 1)])
def test_a_control_that_passes_is_pointed_out(bound, status, tmp_path):
    drill = {"topology": "tiny", "duration": "20rtt", "traffic": [{"write": ["h0", "h1"]}]}
    drill |= {"expect": [{"metric": "goodput", "at_least": bound}]}
    drill |= {"control": {"timeline": [{"at": "0s", "fault": "down", "target": "h0:p0"}]}}
    (file := tmp_path / "weak.yaml").write_text(json.dumps(drill))
    said = mrclab("drill", file, "--engine", "virtual", "--control", status=status).stderr
    assert ("weak-control passed, but" in said) == (status == 0)
