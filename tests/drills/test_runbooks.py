"""Ramps, matches and reactions; sweeps of the topology; and results as tables."""

import pytest
import yaml
from support import mrclab, mrclab_json

from mrclab import BadInput, LabError
from mrclab.drills import load_drill, load_tables, run_drill
from mrclab.drills.counterparts import counterpart
from mrclab.model.designs import parse_design

LINK = "p0-leaf0:spine1"
ENGINES = ["virtual", pytest.param("kernel", marks=pytest.mark.root)]
LOSS = {"at": "1s", "fault": "loss", "target": LINK, "value": "10%"}
DROPS = {"metric": "drops", "at_least": 3, "window": "1s"}


def drill_with(*timeline, duration="8s", **keys):
    traffic = [{"name": "job", "write": ["h0", "h1"]}]
    return {"topology": "tiny", "duration": duration, "traffic": traffic, "timeline": [*timeline], **keys}


def run(*timeline, engine="virtual", **keys):
    return run_drill(load_drill(drill_with(*timeline, **keys)), engine=engine)


@pytest.mark.parametrize("slowdown", [1, 4])
@pytest.mark.parametrize(
    ("kind", "first", "last", "amounts", "power"),
    [
        ("loss", "10%", "40%", [0.1, 0.2, 0.3, 0.4], 0),
        ("rate", "8mbit", "2mbit", [8e6, 6e6, 4e6, 2e6], -1),
        ("delay", "1ms", "4ms", [0.001, 0.002, 0.003, 0.004], 1),
    ],
)
def test_a_ramp_goes_in_equal_steps_without_a_gap(kind, first, last, amounts, power, slowdown):
    ramp = LOSS | {"fault": kind, "value": first, "ramp": {"to": last, "over": "3s", "steps": 3}}
    stages = load_drill(drill_with(ramp), slowdown=slowdown).timeline
    assert [each.fault.amounts[0] / slowdown**power for each in stages] == pytest.approx(amounts)
    assert [each.start_s / slowdown for each in stages] == pytest.approx([1, 2, 3, 4])
    assert [each.end_s for each in stages] == [*(each.start_s for each in stages[1:]), None]


@pytest.mark.parametrize(("keys", "rest"), [({"for": "1.5s"}, []), ({}, [{"at": "2.5s", "heal": LINK}])])
def test_a_ramp_that_is_ended_early_does_not_come_back(keys, rest):
    stages = load_drill(drill_with(LOSS | {"ramp": {"to": "40%", "over": "3s", "steps": 3}} | keys, *rest)).timeline
    assert [(each.start_s, each.end_s) for each in stages] == [(1, 2), (2, 2.5)]


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    ("match", "hits_data"),
    [
        ({"class": "data"}, True),
        ({"class": "control"}, False),
        ({"size": [0, 1000]}, False),
        ({"size": ["4KiB", "9kB"], "class": "data"}, True),
    ],
)
def test_a_match_hits_only_its_frames(engine, match, hits_data):
    """It lets none of them through. Data crosses from the leaf to the spine, and what comes back is control."""
    fault = {"at": "0s", "fault": "blackhole", "target": LINK, "match": match}
    traffic = [{"write": ["h0", "h1"], "pin": "p0-spine1", "size": "32KiB"}]
    report = [{"metric": "drops", "target": end} for end in ("p0-spine1:leaf0", LINK)]
    result = run(fault, engine=engine, duration="1.5s", report=report, traffic=traffic)
    at_spine, at_leaf = (each.measured for each in result.measurements)
    placed = result.series.traffic[0].flows[0].counters["placed_bytes"][-1]
    assert (placed == 0, result.capacity_left < 1) == (hits_data, hits_data)
    assert (at_spine if hits_data else at_leaf) > 0 and not (hits_data and at_leaf)


def test_a_match_is_kept_on_another_design():
    drill = load_drill(drill_with({"at": "1s", "fault": "blackhole", "target": LINK, "match": {"class": "control"}}))
    for design in ("roce", "roce-three-tier"):
        faults = counterpart(drill, parse_design(design), same_share=True).faults
        assert {(each.kind, each.value, each.match) for each in faults} == {("loss", "50%", drill.faults[0].match)}


def changes(result):
    return [(each.action, each.target, each.time_s) for each in result.events if each.action in ("deny", "allow")]


@pytest.mark.parametrize("engine", ENGINES)
def test_a_part_is_denied_when_it_drops_and_allowed_after_its_hold_down(engine):
    deny = {"at": "0s", "deny": "p0-leaf0:spine*", "when": DROPS}
    allow = {"at": "0s", "allow": LINK, "when": {"metric": "drops", "at_most": 0, "window": "0.5s"}, "hold": "3s"}
    result = run(LOSS | {"value": "30%", "for": "2s"}, deny, allow, engine=engine, set={"retire": False})
    denied, allowed = changes(result)
    assert denied[:2] == ("deny", LINK) and allowed[:2] == ("allow", LINK)
    assert denied[2] > 1 and allowed[2] >= denied[2] + 3


def test_a_reaction_waits_for_its_time_and_ends_with_an_allow():
    deny = {"at": "3s", "deny": LINK, "when": DROPS}
    result = run(LOSS | {"value": "30%"}, deny, {"at": "6s", "allow": LINK}, set={"retire": False})
    assert [(action, round(time_s)) for action, _, time_s in changes(result)] == [("deny", 4), ("allow", 6)]
    assert changes(run(deny)) == []


def test_a_drill_reacts_to_what_its_maps_find():
    maps = {"at": "0s", "map": "report", "for": "6s", "every": "2s"}
    deny = {"at": "0s", "deny": "p*-leaf0:spine*", "when": {"metric": "found_faults", "at_least": 1, "window": "1s"}}
    result = run({"at": "0s", "fault": "blackhole", "target": LINK}, maps, deny, duration="10s")
    assert [each[:2] for each in changes(result)] == [("deny", LINK)]


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ([{"at": "1s", "fault": "down", "target": LINK, "ramp": {"to": "1%", "over": "1s"}}], "cannot ramp"),
        ([LOSS | {"ramp": {"to": "2mbit", "over": "1s"}}], "2mbit"),
        ([LOSS | {"fault": "delay", "value": "1ms", "match": {"class": "data"}}], "take a match"),
        ([LOSS | {"match": {}}], "a size or a class"),
        ([LOSS | {"match": {"size": [900, 100]}}], "the least and the most"),
        ([LOSS | {"match": {"size": [1, most]}} for most in range(100, 105)], "4 different matches"),
        ([{"at": "0s", "deny": LINK, "hold": "1s"}], "that has when"),
        ([{"at": "0s", "deny": LINK, "when": {"metric": "drops", "window": "1s"}}], "needs a threshold"),
        ([{"at": "0s", "deny": LINK, "when": DROPS | {"metric": "failures"}}], "for the whole drill"),
        ([{"at": "0s", "deny": LINK, "when": DROPS | {"metric": "dorps"}}], "drops"),
        ([{"at": "0s", "allow": "h0", "when": DROPS}], "h0"),
    ],
)
def test_bad_entries_are_refused(entries, cause):
    with pytest.raises(BadInput, match=cause):
        load_drill(drill_with(*entries))


@pytest.mark.parametrize("entry", [LOSS | {"match": {"class": "data"}}, {"at": "0s", "deny": LINK, "when": DROPS}])
def test_the_flow_engine_refuses_what_needs_packets(entry):
    with pytest.raises(LabError, match="needs packets"):
        run(entry, engine="flow")


@pytest.fixture
def file(tmp_path):
    report = [{"metric": "goodput"}, {"metric": "longest_stall"}]
    (path := tmp_path / "mine.yaml").write_text(yaml.safe_dump(drill_with(LOSS, duration="2s", report=report)))
    return path


def test_a_drill_runs_on_another_topology(file):
    (result,) = mrclab_json("drill", file, "--engine", "virtual", "--topology", "two-pairs")["drills"]
    assert result["topology"]["planes"] == 8 and result["changes"] == ["topology=two-pairs"]


def test_a_sweep_of_the_topology_and_a_fault_comes_as_tables_at_real_scale(file, tmp_path):
    varied = ["--vary", "topology=tiny,two-pairs", "--vary", "timeline.value=1%,20%", "--vary", "timeline.at=0.5s"]
    mrclab("sweep", file, *varied, "--jobs", 1, "--out", tmp_path / "out")
    tables = load_tables(tmp_path / "out")
    assert tables["runs"]["line_rate_bps"].tolist() == [200e9, 200e9, 800e9, 800e9]
    assert tables["events"]["time_s"].tolist() == pytest.approx([50e-6] * 4)
    keys, samples = ["topology", "timeline.value"], tables["goodput"]
    bits = samples.assign(bits=samples.goodput_bps * (samples.end_s - samples.start_s)).groupby(keys).bits.sum()
    figures = tables["figures"].query("metric == 'goodput'").set_index(keys).measured
    assert (bits / 200e-6).to_dict() == pytest.approx(figures.to_dict(), rel=0.02)


@pytest.mark.parametrize("engine", ["virtual", "flow"])
def test_tables_are_the_same_at_any_slowdown(engine, tmp_path):
    drill = drill_with(duration="4s", traffic=[{"allreduce": "all", "size": "256KiB"}])
    fast, slow = (load_tables(run_drill(load_drill(drill, slowdown=each), engine=engine)) for each in (1, 5))
    assert len(fast["steps"]) > 3 and slow["steps"].end_s[3] == pytest.approx(fast["steps"].end_s[3], rel=0.02)
    with pytest.raises(BadInput, match="holds no results"):
        load_tables(tmp_path)


def test_a_folder_of_drills_has_their_series_too(file, tmp_path):
    mrclab("drill", file, "--engine", "virtual", "--out", tmp_path / "out")
    tables = load_tables(tmp_path / "out")
    assert tables["goodput"].equals(load_tables(tmp_path / "out" / "mine.json")["goodput"]) and len(tables["goodput"])


def test_a_claim_does_not_bind_a_comparison_that_varies_the_drill(tmp_path):
    drill = drill_with(
        LOSS | {"value": "0%", "target": "all"}, duration="2s", expect=[{"metric": "losses", "at_most": 0}]
    )
    (file := tmp_path / "mine.yaml").write_text(yaml.safe_dump(drill))
    options = ["--engine", "virtual", "--designs", "mrc", "--jobs", 1, "--vary", "timeline.value=5%"]
    assert mrclab_json("compare", file, *options, cwd=tmp_path)["drills"][0]["verdict"] == "fail"


def test_the_flow_engine_takes_a_ramp():
    ramp = {"at": "0s", "fault": "rate", "target": "all", "value": "8mbit", "ramp": {"to": "2mbit", "over": "4s"}}
    report = [{"metric": "goodput", "during": ["0s", "8s"]}]
    flow, packets = (run(ramp, engine=each, report=report).measurements[0].measured for each in ("flow", "virtual"))
    assert flow == pytest.approx(packets, rel=0.1)
