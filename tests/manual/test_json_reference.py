"""The JSON reference has every key that the commands print."""

import json
import re

import pytest
from packets.samples import FOREIGN, handmade_frames, nic_frames, pcap_of
from typer.testing import CliRunner

from mrclab import Lab
from mrclab.cli.app import app
from mrclab.diagnosis.tracing.records import Hop, Trace
from mrclab.packets.headers import ALL_HEADERS
from tools.references.json_keys import keys_of
from tools.references.json_tables import TABLES
from tools.references.meanings import meanings_in, meanings_of

HEADER_FIELDS = {field.name for header in ALL_HEADERS.values() for field in header.named}
FABRIC = {"planes": 2, "leaves": 2, "spines": 2, "hosts_per_leaf": 1}
DRILL = """
version: 1
claim: A write goes on
topology: tiny
duration: 10rtt
traffic: [{write: [h0, h1], size: 64KiB}, {allreduce: all, size: 16KiB}]
timeline: [{at: 1rtt, fault: loss, target: p0-spine0, value: 1%}]
expect: [{metric: failures, at_most: 0}]
report: [{metric: goodput}]
"""
EXPERIMENT = """
version: 1
title: A write
source: a test
published: It runs.
setup: One host writes.
drill: {topology: tiny, duration: 6rtt, traffic: [{write: [h0, h1]}]}
rule: [{label: rate, published: some, metric: goodput, near: 90%}]
plots: [{title: Goodput, metric: goodput, every: 2rtt, lines: [{label: rate}]}]
"""


def objects_in(value):
    if isinstance(value, list | tuple):
        return [each for item in value for each in objects_in(item)]
    return [value] if isinstance(value, dict) else []


def lacking(title, value, named=()):
    """Yield the keys, at any depth, that have no row and that the meaning of the key above them does not name."""
    keys, listed = {}, TABLES.get(title)
    while listed:
        keys, listed = keys_of(listed) | keys, TABLES.get(listed.extends)
    for each in objects_in(value):
        for name, below in each.items():
            if name in keys and name != "topology":  # the key reference has a topology's keys
                meaning, holds = keys[name]
                if meaning.startswith("by ") and below:  # its keys are names
                    below = list(below.values()) if holds else []
                yield from (f"{name}.{key}" for key in lacking(holds, below, re.findall(r"`(\w+)`", meaning)))
            elif name not in keys and name not in named and "." not in name:  # an algorithm's counter has a dot
                yield name


def printed(*arguments):
    result = CliRunner().invoke(app, [*map(str, arguments), "--json"], catch_exceptions=False)
    return json.loads(result.stdout)


def assert_listed(title, value):
    assert objects_in(value)
    assert set(lacking(title, value)) == set()


def test_the_results_of_drills(tmp_path):
    (drill := tmp_path / "short.yaml").write_text(DRILL)
    for engine in ("virtual", "flow"):
        assert_listed("Several drills", printed("drill", drill, "--engine", engine, "--out", tmp_path / engine))
        assert_listed("A drill's result", json.loads((tmp_path / engine / "short.json").read_text()))
    assert_listed("A diff", printed("diff", tmp_path / "virtual", tmp_path / "virtual"))
    options = ("--engine", "virtual", "--jobs", 1, "--out")
    assert_listed("Comparisons and sweeps", printed("compare", drill, "--designs", "roce", *options, tmp_path / "c"))
    (experiment := tmp_path / "one.yaml").write_text(EXPERIMENT)
    assert_listed("Reproductions", printed("reproduce", experiment, *options, tmp_path / "r"))


def test_the_commands_of_a_running_lab(monkeypatch):
    with Lab.up(FABRIC, engine="virtual") as lab:
        monkeypatch.setattr("mrclab.lab.Lab", lambda name: lab)
        assert_listed("A write and its paths", printed("write", "h0", "h1", "--size", "64KiB"))
        assert_listed("The paths of a pair", printed("paths", "h0", "h1"))
        assert_listed("A collective", printed("collective", "allreduce", "--size", "16KiB"))
        lab.fault("blackhole", "p0-leaf0:spine0")
        assert_listed("A map", printed("map", "--deny"))
        assert_listed("A validation", printed("validate"))
        assert_listed("A lab's status", printed("status"))
        assert_listed("A healing", printed("heal"))


def test_plans_and_exports(tmp_path):
    assert_listed("A plan", printed("plan", "--gpus", 4096, "--out", tmp_path / "small.yaml"))
    assert_listed("A plan", printed("plan", "--gpus", 4096, "--out", tmp_path / "whole.yaml", "--full-size"))
    assert_listed("An export", printed("export", "csv", "tiny"))


def test_packets_and_traces(tmp_path):
    frames = [*handmade_frames(), *nic_frames(), *map(bytes, FOREIGN.values())]
    (file := tmp_path / "all.pcap").write_bytes(pcap_of(frames))
    found = {key.removeprefix("packets.") for key in lacking("A decoded capture", printed("decode", file))}
    assert found <= HEADER_FIELDS
    hop = Hop("h1", "p0", "::1", None, 64, 0.0, b"")
    assert_listed("A trace", Trace("h0", "h1", 0, "::1", "bpf", [hop], delivered=True).as_json())


def test_a_key_that_the_reference_lacks_is_found():
    value = {"new": 1, "faults": [{"kind": "dead", "new": 1}], "unobserved": [{"target": "h0", "new": 1}]}
    assert list(lacking("A map", value)) == ["new", "faults.new", "unobserved.new"]


def test_comments_are_read_beside_a_key_above_it_or_by_its_name():
    source = 'a: int  #: one\n#: two\n#: lines\n"b": 2,\n#: `c`, `d`: both\n#:   of them\ne: int  # private\n'
    assert meanings_in(source) == {"a": "one", "b": "two lines", "c": "both of them", "d": "both of them"}
    with pytest.raises(ValueError, match="stands at no field"):
        meanings_in("#: astray\nreturn 1\n")


def test_a_field_without_a_meaning_is_refused():
    class Record:
        known: int  #: it has one
        unknown: int

    with pytest.raises(ValueError, match="comment at unknown"):
        meanings_of(Record)
