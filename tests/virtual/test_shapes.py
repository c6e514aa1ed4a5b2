"""Writes, faults and maps on fabrics of every shape, in virtual time."""

import random

import pytest
from model import graphs

from benchmarks.shapes import goodput_share, lose, spare_links
from mrclab import Lab, map_fabric, write
from mrclab.drills import load_drill

SLOW = {"link_rate": "5mbit", "rtt": "120ms"}  # for a wide fabric: fewer packets in each round trip
UNEQUAL = {
    "hosts": ["a", "b"],
    "switches": ["r1", "r2", "r3", "r4"],
    "link_rate": "20mbit",
    "links": [
        *(["a", "r1"], ["r2", "r3"], ["r4", "r3"], ["r3", "b"]),
        {"between": ["r1", "r2"], "rate": "10mbit"},
        {"between": ["r1", "r4"], "rate": "2mbit", "delay": "100ms"},
    ],
}
DUAL_HOMED = {
    "hosts": ["a", "b"],
    "switches": ["x", "y"],
    "links": [["a", "x"], ["a", "y"], ["y", "b"], ["x", "b"], ["x", "y"]],
}
SHAPES = {
    "three-tier": ("three-tier", {"link_rate": "10mbit", "rtt": "120ms"}),
    "two-sites": ("two-sites", {"site_rate": "1mbit"}),
    "ring": ("ring", {}),
    "diamond": ("diamond", {}),
    "cluster-d": ("cluster-d", SLOW),
    "uneven": ({"planes": 1, "spines": 2, "hosts_per_leaf": [3, 1, 2], "uplink_rate": "3mbit"}, {}),
    "unequal": (UNEQUAL, {}),
    "dual-homed": (DUAL_HOMED, {}),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_write_fills_the_graph_and_outlives_a_link_that_the_map_then_names(shape):
    with Lab.up(*SHAPES[shape], engine="virtual") as lab:
        assert goodput_share(lab) > 0.9
        lab.sleep("20rtt")
        assert map_fabric(lab).verdict == "pass"
        for link, kind in zip(random.Random(1).sample(spare_links(lab), 2), ("down", "blackhole"), strict=True):
            assert lose(lab, link, kind) == (True, [link.name])


@pytest.mark.parametrize("seed", range(8))
def test_on_a_random_graph_a_healthy_write_retires_nothing_and_any_spare_link_may_fail(seed):
    with Lab.up(graphs.drawn(rng := random.Random(seed), most_switches=8), engine="virtual") as lab:
        result = write(lab, lab.hosts[0], lab.hosts[-1], "1MiB")
        assert (result.retirements, result.lost, result.timeouts) == (0, 0, 0)
        for link in rng.sample(links := spare_links(lab), min(len(links), 1)):
            survived, named = lose(lab, link, "blackhole")
            assert survived and link.name in named


def test_the_map_judges_each_link_by_its_own_planned_rate():
    with Lab.up(UNEQUAL, engine="virtual") as lab, lab.fault("rate", "r1:r2", "5mbit"):
        (finding,) = map_fabric(lab).faults
    assert (finding.target, finding.kind) == ("r1:r2", "slow") and "not 10 Mb/s" in finding.detail


def test_each_path_has_the_round_trip_of_its_own_links():
    with Lab.up("ring", engine="virtual") as lab:
        short, long = (write(lab, "a", "b", 2, pinned_evs=[ev]).seconds / lab.topology.round_trip_s for ev in (0, 1))
    assert (short, long) == pytest.approx((1, 1.5), abs=0.04)


def test_a_stub_keeps_its_srh_and_draws_a_nack():
    with Lab.up("ring", engine="virtual") as lab, lab.fault("rate", "r8:r7", "1mbit"), lab.tap("b:p0") as tap:
        result = write(lab, "a", "b", "256KiB", pinned_evs=[1])
        stubs = {seen.length for seen in tap.frames(duration_s=0.01) if not seen.outgoing and seen.frame[14] == 0x6B}
    assert result.trimmed and not result.timeouts and stubs == {128 + 24}


def test_a_pattern_breaks_heals_and_denies_all_that_it_matches():
    with Lab.up("tiny", engine="virtual") as lab:
        with lab.fault("down", "p*-spine0"):
            assert [fault.target for fault in lab.faults()] == ["p0-spine0", "p1-spine0"]
            assert sum(lab.instruments.carriers().values()) == len(lab.layout.links) - 4
            assert [fault.target for fault in lab.heal("p1-*")] == ["p1-spine0"]
        assert not lab.faults()
        lab.deny("p*-spine1")
        assert [path["state"] for path in lab.paths("h0", "h1")] == ["GOOD", "DENIED"] * 2
        assert lab.allow("p*-spine1") == ["p0-spine1", "p1-spine1"]


def test_a_drills_pattern_stands_for_the_list_of_its_matches():
    def timeline(target):
        event = {"at": "1s", "fault": "down", "target": target, "every": "1s"}
        return load_drill(
            {"topology": "tiny", "duration": "5s", "traffic": [{"write": ["h0", "h1"]}], "timeline": [event]}
        ).timeline

    assert timeline("p*-spine0") == timeline(["p0-spine0", "p1-spine0"])
