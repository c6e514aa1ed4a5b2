"""External hosts, the example NIC, and the conformance suite."""

import ast
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from support import mrclab, mrclab_json

from mrclab import Lab, conform, write
from mrclab.drills import load_drill, run_drill

EXAMPLE = Path(__file__).parents[2] / "examples" / "own_nic"
BROKEN = Path(__file__).with_name("broken_receivers.py")


@pytest.fixture(scope="module")
def lab():
    with Lab.up("tiny", {"external": "h1"}, private=True) as found:
        yield found


@contextmanager
def own_nic(lab, *command):
    environment = os.environ | {"PYTHONPATH": str(EXAMPLE)}
    with lab.inside("h1"):
        process = subprocess.Popen([sys.executable, "-B", *command], stdout=subprocess.PIPE, env=environment)
    with process:
        try:
            assert process.stdout.readline() == b"ready\n"
            yield
            assert process.poll() is None
        finally:
            process.terminate()


def failed(lab, host):
    return [case.name for case in conform(lab, host) if case.verdict != "pass"]


@pytest.mark.parametrize("settings", [{}, {"routing": "ecmp"}, {"mtu": 1024, "udp_port": 4800}])
def test_the_labs_own_nic_passes_in_virtual_time(settings):
    with Lab.up("tiny", settings, engine="virtual") as virtual:
        assert failed(virtual, "h1") == []


@pytest.mark.root
def test_the_labs_own_nic_and_the_example_pass(lab):
    assert failed(lab, "h0") == []
    with own_nic(lab, EXAMPLE / "receiver.py"):
        assert mrclab_json("conform", "h1", lab=lab)["verdict"] == "pass"


@pytest.mark.root
@pytest.mark.parametrize("flaw", ["damaged", "duplicate", "beyond-window", "wrong-key", "trimmed"])
def test_a_broken_receiver_fails_the_case_of_its_flaw_and_no_other(lab, flaw):
    with own_nic(lab, BROKEN, flaw):
        assert failed(lab, "h1") == [flaw]


@pytest.mark.root
def test_the_example_takes_a_sprayed_write_under_loss(lab):
    with own_nic(lab, EXAMPLE / "receiver.py"), lab.fault("loss", "all", "1%"):
        result = write(lab, "h0", "h1", 2 << 20)
    assert result.verified and result.paths_used == 4 and result.retransmits > 0


@pytest.mark.root
def test_a_drill_has_an_external_host_at_either_end(lab):
    traffic = [{"write": pair, "size": "300KiB"} for pair in (["h0", "h1"], ["h1", "h0"])]
    expect = [{"metric": "verified_bytes", "at_least": "600KiB"}]
    drill = {"duration": "60s", "end_early": True, "traffic": traffic, "expect": expect}
    with own_nic(lab, EXAMPLE / "sender.py"):
        result = run_drill(load_drill(drill, running=lab.topology), lab)
    assert not result.errors and result.checks[0].measured == 600 << 10 and result.checks[1].measured == 0


@pytest.mark.root
def test_a_missing_or_unwilling_program_is_named(lab):
    assert "no program serves as its NIC" in mrclab("write", "h0", "h1", "--size", "1MiB", lab=lab, status=1).stderr
    with own_nic(lab, EXAMPLE / "receiver.py"):
        assert "this NIC only receives" in mrclab("write", "h1", "h0", "--size", "1MiB", lab=lab, status=1).stderr


def test_the_example_imports_nothing_of_the_lab():
    nodes = [node for file in EXAMPLE.glob("*.py") for node in ast.walk(ast.parse(file.read_text()))]
    modules = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    modules |= {name.name for node in nodes if isinstance(node, ast.Import) for name in node.names}
    assert {name.partition(".")[0] for name in modules} - sys.stdlib_module_names == {"scapy", "receiver"}
