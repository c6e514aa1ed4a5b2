"""Imports are most of what a quick command costs, so each may load only the heavy modules that it uses."""

import os
import subprocess
import sys

import grimp
import networkx
import pytest

from mrclab import Lab
from mrclab.engines.kernel import teardown

LIBRARIES = {
    *("aiohttp", "asyncio", "chardet", "jinja2", "matplotlib", "networkx", "numpy", "pydantic", "pydantic_core"),
    *("pyroute2", "rich", "scapy", "scipy", "yaml", "importlib.metadata", "concurrent.futures"),
}
MODEL, LAB, DRILLS = "mrclab.model.topology", "mrclab.lab", "mrclab.drills"
READERS = {"yaml", "chardet", "pydantic", "pydantic_core", "importlib.metadata"}  # of files
NETLINK = {"pyroute2", "asyncio", "concurrent.futures", "importlib.metadata"}
HEAVY = LIBRARIES | {MODEL, LAB, DRILLS, "mrclab.workloads", "mrclab.engines.virtual.engine", "mrclab.cli.plan"}
DRILL = """\
# Not all ASCII: 12 µs
duration: 4rtt
topology: {planes: 1, leaves: 2, spines: 1, hosts_per_leaf: 1}
traffic: [{write: [h0, h1], size: 4KiB}]
"""


def heavy_imports(*arguments):
    """Python's own log, which unlike `sys.modules` can be read after `exec` has replaced the process."""
    run = subprocess.run([sys.executable, "-v", "-m", "mrclab", *arguments], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr[-2000:]
    return HEAVY & {line.split("'")[1] for line in run.stderr.splitlines() if line.startswith("import '")}


def test_version_and_help():
    assert heavy_imports("--version") == {"importlib.metadata"}
    assert heavy_imports("--help") == {"mrclab.cli.plan"}


def test_the_list_of_lessons(name):
    assert heavy_imports("--name", name, "learn", "list") <= READERS


def test_a_drill_in_virtual_time(tmp_path):
    (file := tmp_path / "small.yaml").write_text(DRILL, encoding="utf-8")
    allowed = {*READERS, MODEL, LAB, DRILLS, "mrclab.workloads", "mrclab.engines.virtual.engine"}
    assert heavy_imports("drill", file, "--engine", "virtual") <= allowed


@pytest.fixture
def name():
    yield (name := f"imports{os.getpid()}")
    teardown.remove(name)


@pytest.mark.root
def test_the_commands_of_a_running_lab(name):
    for command, allowed in {
        "up": {"yaml", *NETLINK, MODEL, LAB},
        "exec h0 -- true": set(),
        "status": {MODEL, LAB},
        "fault down p0-spine0": {*NETLINK, MODEL, LAB},
        "heal": {*NETLINK, MODEL, LAB},
        "down": {MODEL},
    }.items():
        assert heavy_imports("--name", name, *command.split()) <= allowed, command


@pytest.mark.root
def test_down_does_not_build_the_topologies_of_other_labs(name):
    drawn = {"hosts": ["a", "b"], "switches": ["r1"], "links": [["a", "r1"], ["r1", "b"]]}
    with Lab.up(drawn, private=True):
        assert heavy_imports("--name", name, "down") <= {MODEL}


def test_no_modules_import_each_other_in_a_circle():
    packages = grimp.build_graph(
        "mrclab", "nic_agent", "switch_agent", exclude_type_checking_imports=True, cache_dir=None
    )
    graph = networkx.DiGraph({each: packages.find_modules_directly_imported_by(each) for each in packages.modules})
    assert [each for each in networkx.strongly_connected_components(graph) if len(each) > 1] == []
