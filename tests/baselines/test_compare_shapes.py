"""`compare` and its pages on three tiers, sites, slow uplinks and drawn graphs."""

import json
import shlex

import pytest
from comparing import carry_out, drills_of, plan_comparison

from mrclab.cli.write import advise_on_transport
from mrclab.errors import BadInput
from mrclab.model.capacity import capacity_left
from mrclab.model.designs import roce_fabric
from mrclab.model.effects import effects_of
from mrclab.model.topology_file import load_topology, parse_settings
from mrclab.reports.plots import plots
from mrclab.reports.sweep_page import sweep_page

QUICK = {"link_rate": "5mbit", "rtt": "60ms"}
THREE_TIERS = {"planes": 2, "tiers": 3, "hosts_per_leaf": 1, **QUICK}
SITES = {"planes": 2, "sites": 2, "hosts_per_leaf": 1, "site_rate": "1mbit", "site_delay": "150ms", **QUICK}
SLOW_UPLINKS = {"planes": 2, "spines": 2, "hosts_per_leaf": [2, 1, 1], "uplink_rate": "1mbit", **QUICK}
DRAWN = {
    "hosts": ["h0", "h1", "h2", "h3"],
    "switches": ["far", "mid", "near"],  # against the traffic, so that no order of reading gives that of the path
    "links": [
        *(["h0", "near"], ["h0", "mid"], ["h1", "near"], ["h2", "near"], ["h3", "far"], ["near", "mid"]),
        {"between": ["mid", "far"], "rate": "2mbit", "delay": "200ms"},
    ],
    **QUICK,
}


def drill(topology, **keys):
    traffic = [{"write": [host, "h3"]} for host in ("h0", "h1", "h2")]
    expect = [{"metric": "capacity_left", "at_least": "0%"}]
    return {"topology": topology, "duration": "4s", "traffic": traffic, "expect": expect, **keys}


def roce_run(topology):
    plan = plan_comparison(drill(topology), ["roce"])
    comparison = carry_out(plan)
    return comparison, comparison.runs[0]


@pytest.mark.parametrize(
    ("topology", "narrowest_bps"), [(THREE_TIERS, 10e6), (SITES, 2e6), (SLOW_UPLINKS, 2e6), (DRAWN, 2e6)]
)
def test_a_roce_incast_fills_its_way_and_resends_nothing(topology, narrowest_bps):
    _, run = roce_run(topology)
    flows = [flow for traffic in run.result.series.traffic for flow in traffic.flows]
    assert [flow.counters["retransmits"][-1] for flow in flows] == [0, 0, 0]
    assert run.result.series.ports["all"].counters["queue_drops"][-1] == 0
    assert sum(flow.counters["placed_bytes"][-1] for flow in flows) * 8 > 0.85 * narrowest_bps * 4


def test_hashed_flows_are_seen_along_their_whole_way():
    comparison, run = roce_run(THREE_TIERS)
    across, _, within = (path["spines"] for path in run.paths)
    assert [run.result.layout.node(name).kind for name in across] == ["spine", "core", "spine"] and len(within) == 1
    assert f"1 on {' &gt; '.join(across)}" in sweep_page(comparison)


def test_the_pages_of_a_drawn_fabric_describe_it():
    comparison, run = roce_run(DRAWN)
    assert run.paths[1]["spines"] == ["near", "mid", "far"] and run.busiest_link_flows == 3
    assert any("one of the links of h0" in note for note in comparison.notes)
    assert "3 drawn switches; links: 2 Mb/s to 5 Mb/s" in sweep_page(comparison)
    assert any("by the NIC port" in plot.caption for plot in plots(run.result))


@pytest.mark.parametrize(
    ("topology", "event", "share"),
    [
        (THREE_TIERS, {"fault": "down", "target": "p1-core*"}, 1 / 2),
        (SITES, {"fault": "rate", "value": "0.5mbit", "target": "p1-spine0:spine2"}, 7 / 8),
        (SITES, {"fault": "down", "target": "p1"}, 1 / 2),
        (SLOW_UPLINKS, {"fault": "rate", "value": "2mbit", "target": "p0-leaf0"}, 0.7),
    ],
)
def test_a_fault_costs_both_the_same_share_of_links_of_any_rate(topology, event, share):
    plan = plan_comparison(drill(topology, timeline=[{"at": "1s", **event}]), ["mrc", "roce"])
    left = [capacity_left(d.layout, [("h0", "h3")], effects_of(d.layout, d.faults)) for d in drills_of(plan)]
    assert left == pytest.approx([share, share])


def test_the_outage_of_a_core_is_repeated_in_all_planes():
    timeline = [{"at": "1s", "fault": "down", "target": "p1-core0"}]
    plan = plan_comparison(drill(THREE_TIERS, timeline=timeline), ["mrc", "roce"])
    targets = [[fault.target for fault in trial.drill.faults] for _, trial in plan.runs]
    assert targets == [["p1-core0"], ["p0-core0"], ["p0-core0", "p1-core0"]]


def test_bgp_is_refused_by_name_on_a_drawn_fabric():
    with pytest.raises(BadInput, match="cannot run on RoCE over BGP: BGP runs only on leaves and spines"):
        plan_comparison(drill(DRAWN), ["roce-bgp"])


@pytest.mark.parametrize("keys", [THREE_TIERS, SITES, SLOW_UPLINKS, DRAWN])
def test_the_advised_command_builds_the_fair_fabric(keys, capsys, tmp_path):
    (file := tmp_path / "fabric.yaml").write_text(json.dumps(keys))
    advise_on_transport("roce", topology := load_topology(file))
    words = shlex.split(capsys.readouterr().err.partition("counterpart is: up")[2])
    settings = parse_settings(word for word in words if "=" in word)
    advised = load_topology(file if "FILE" in words else "default", settings)
    assert advised.settings() == roce_fabric(topology).settings()
