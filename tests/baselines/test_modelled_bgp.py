"""BGP, BFD and drains in virtual time."""

import random

import networkx as nx
import pytest
from on_design import figures, reports, run_on

from benchmarks.bgp_model import SCATTER_S, convergence_s, last_routes
from mrclab import Lab
from mrclab.model import addresses

TWO = {"planes": 1, "leaves": 4, "spines": 4, "hosts_per_leaf": 1}
SHAPES = [
    TWO,
    TWO | {"tiers": 3},
    TWO | {"sites": 2},
    TWO | {"tiers": 3, "sites": 2, "leaves": 8, "spines": 8},
    TWO | {"rails": 2, "planes": 2},
]
SILENT = {
    "topology": TWO,
    "duration": "14s",
    "traffic": [{"write": ["h0", "h3"]}],
    "timeline": [{"at": "2s", "fault": "blackhole", "target": "p0-leaf3:spine1"}],
    "report": reports("convergence_time"),
}


def ways(lab, leaf):
    """From the switches' tables: the graph of next hops towards a leaf."""
    graph = nx.DiGraph()
    for switch in lab.layout.switches:
        for route in lab.instruments.read_table(switch).routes:
            if str(route.prefix) == addresses.leaf_prefix(leaf):
                graph.add_edges_from((switch.name, switch.ports[name].peer.node.name) for name in route.interfaces)
    return graph


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("kind", ["down", "blackhole"])
def test_routes_come_to_be_just_the_planned_ways_that_still_work_and_return_after_a_heal(shape, kind):
    rng = random.Random(1)
    with Lab.up(shape, {"routing": "bgp"}, engine="virtual") as lab:
        planned = [ways(lab, leaf) for leaf in range(lab.topology.leaves)]
        for _ in range(4):
            links = rng.sample([link for link in lab.layout.links if not link.to_host], 4)
            faults = [lab.fault(kind, link.name) for link in links]
            lab.sleep(10)
            cut = [(port.node.name, port.peer.node.name) for link in links for port in link.ports]
            for leaf, healthy in enumerate(planned):
                left = nx.restricted_view(healthy, [], cut)
                ends = [name for name in healthy if not healthy.out_degree(name)]
                reaching = {*ends, *(name for end in ends for name in nx.ancestors(left, end))}
                assert set(ways(lab, leaf).edges) == {edge for edge in left.edges if edge[1] in reaching}
            for fault in faults:
                fault.heal()
            lab.sleep(3)
            assert [set(ways(lab, leaf).edges) for leaf in range(len(planned))] == [set(each.edges) for each in planned]


@pytest.mark.parametrize(("design", "least_s", "most_s"), [("roce-bgp", 6, 9.3), ("roce-bfd", 0.6, 1.2)])
def test_a_silent_link_is_found_within_the_protocols_own_range(design, least_s, most_s):
    times = [figures(run_on(design, SILENT, seed=seed))[0] for seed in range(12)]
    assert least_s < min(times) < max(times) < most_s
    assert max(times) - min(times) > (most_s - least_s) / 4


@pytest.mark.parametrize(("design", "least_s", "most_s"), [("roce-bgp", 9, 12.3), ("roce-bfd", 0.6, 1.2)])
def test_over_a_link_that_fails_one_way_bfd_tells_the_other_end_and_bgps_stuck_connection_cannot(
    design, least_s, most_s
):
    one_way = SILENT | {"duration": "15s", "timeline": [SILENT["timeline"][0] | {"one_way": True}]}
    times = [figures(run_on(design, one_way, seed=seed))[0] for seed in range(6)]
    assert least_s < min(times) < max(times) < most_s


def test_deployed_timers_put_bgp_on_the_same_clock_as_the_qps():
    drill = SILENT | {
        "duration": "40h",
        "end_early": True,
        "traffic": [{"write": ["h0", "h3"], "size": "8MiB", "qps": 16}],
    }
    drill |= {"set": {"timers": "deployed"}, "report": reports("convergence_time", "completion_time")}
    result = run_on("roce-dcqcn", drill | {"timeline": [SILENT["timeline"][0] | {"at": "1rtt"}]})
    converged_s, completed_s = figures(result)
    assert result.topology["routing"] == "bgp" and not result.errors
    assert 6 < converged_s < completed_s / result.slow_motion < converged_s + 4.4


@pytest.mark.parametrize("timeline", [{"target": "p0-spine1"}, {"fault": "loss", "value": "2%"}])
def test_sessions_see_neither_a_spine_that_stops_forwarding_nor_a_little_loss(timeline):
    result = run_on("roce-bfd", SILENT | {"timeline": [SILENT["timeline"][0] | timeline]})
    assert not last_routes(result)


@pytest.mark.parametrize("fault", ["down", "blackhole"])
def test_the_model_and_frr_agree(fault):
    drill = SILENT | {"duration": "4s", "timeline": [{"at": "1s", "fault": fault, "target": "p0-leaf3:spine1"}]}
    drill |= {"set": {"spines": 2}, "traffic": [{"write": ["h0", "h1"], "size": 1000}]}
    real, model = run_on("roce-bfd", drill, engine="kernel"), run_on("roce-bfd", drill)
    assert last_routes(real) == last_routes(model) != {}
    assert convergence_s(real) > convergence_s(model) - 0.3 - 2 * SCATTER_S  # a busy machine only makes FRR later


@pytest.mark.parametrize("design", ["roce-dcqcn-8qp", "roce-bgp-three-tier-8qp", "roce-ar", "mrc-ecmp"])
def test_a_drained_spine_reboots_without_a_packet_lost(design):
    drill = {
        "topology": {"planes": 2, "leaves": 2, "spines": 4, "hosts_per_leaf": 2},
        "duration": "100rtt",
        "traffic": [{"permutation": "all"}],
        "timeline": [
            {"at": "10rtt", "deny": "p0-spine1", "for": "60rtt"},
            {"at": "30rtt", "fault": "reboot", "target": "p0-spine1", "value": "10rtt"},
        ],
        "report": reports("drops", {"metric": "link_use", "target": "p0-spine1", "during": ["85rtt", "100rtt"]}),
        "control": {"without": "denials"},
    }
    drops, use = figures(run_on(design, drill))
    assert drops == 0 < use
    assert figures(run_on(design, drill, control=True))[0] > 0


def test_a_drained_way_is_still_taken_if_it_is_the_last():
    with Lab.up(TWO, {"routing": "ecmp"}, engine="virtual") as lab:
        lab.deny("p0-spine[0-2]")
        assert set(ways(lab, 3).successors("p0-leaf0")) == {"p0-spine3"}
        lab.deny("p0-leaf3:spine3")
        assert ways(lab, 3).out_degree("p0-leaf0") == 4
        assert ways(lab, 2).out_degree("p0-leaf0") == 1
