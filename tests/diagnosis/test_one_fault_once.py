"""One broken link is one finding, and changes what is said of no other part. In virtual time."""

import pytest

from mrclab import Lab
from mrclab.diagnosis.mapper import map_fabric
from mrclab.drills import run_drill
from mrclab.model.paths import path_over
from nic_agent.codec import wire


@pytest.mark.parametrize("dscp", [wire.DSCP_CONTROL, wire.DSCP_TRIMMED, wire.DSCP_TRIMMED_LAST_HOP])
def test_a_corrupted_probe_never_answers_for_another(dscp):
    with Lab.up("tiny", engine="virtual") as lab, lab.nic("h0") as nic:
        lab.fault("blackhole", "h0:p0")
        lab.fault("corrupt", "h0:p1", "100%")
        host = lab.layout.host("h0")
        routes = [(plane, path_over(lab.layout, host, host, plane, 0).address) for plane in (0, 1)]
        probes = nic.probe(routes * 1000, dscp=dscp)
        lab.sleep(1)
        assert set(nic.probe_results(probes[::2])) == {None}
        assert lab.port_counters()["h0:p1"].rx_packets == 1000


@pytest.mark.parametrize("seed", range(4))
def test_a_dead_spine_stays_dead_beside_a_link_that_corrupts(seed):
    with Lab.up({"planes": 2}, engine="virtual", seed=seed) as lab:
        lab.fault("corrupt", "h3:p1", "50%")
        lab.fault("blackhole", "p0-spine1")
        assert {each.target: each.kind for each in map_fabric(lab).faults} == {"p0-spine1": "dead", "h3:p1": "lossy"}


def found_faults(topology, links, value, seed):
    faults = {"at": "0s", "fault": "corrupt", "target": links, "value": value}
    drill = {"topology": topology, "seed": seed, "duration": "5s"}
    drill |= {"timeline": [faults, {"at": "0s", "map": "report", "every": "1s", "for": "3s"}]}
    drill |= {"report": [{"metric": "found_faults"}], "expect": [{"metric": "found_faults", "at_most": len(links)}]}
    return run_drill(drill, engine="virtual").measurements[0].measured


@pytest.mark.parametrize("seed", range(6))
def test_maps_that_put_one_faint_link_in_different_words_count_it_once(seed):
    assert found_faults("ring", ["r4:r5"], "0.7%", seed) == 1


def test_two_links_count_twice():
    assert found_faults({"planes": 1}, ["p0-leaf1:spine1", "p0-leaf2:spine1"], "20%", 1) == 2
