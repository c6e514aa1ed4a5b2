"""The virtual engine carries packets as records. Nothing may depend on that."""

import pytest

from benchmarks.chaos.cases import make_case
from mrclab import Lab
from mrclab.drills import load_drill, run_drill
from mrclab.engines.virtual.frame import frame_of
from mrclab.model.addresses import segment_list
from mrclab.model.configs import nic_config, peer_config
from mrclab.model.layout import Layout
from mrclab.model.paths import paths_between
from mrclab.model.topology_file import load_topology
from nic_agent.codec.routes import Routes, packed

CHAIN = {"hosts": ["a", "b"], "switches": [f"r{n}" for n in range(14)]}
CHAIN |= {"links": [["a", "r0"], *([f"r{n}", f"r{n + 1}"] for n in range(13)), ["r13", "b"]]}
DRILLS = {f"chaos {seed}": make_case(seed).drill for seed in range(1, 121) if seed % 25}
DRILLS["an SRH, and trims"] = {
    "topology": CHAIN,
    "duration": "40rtt",
    "traffic": [{"write": ["a", "b"], "size": 300_001}],
    "timeline": [{"at": "0s", "fault": "rate", "target": "r9:r10", "value": "1mbit"}],
}
DRILLS["a map, and a lost port"] = {
    "duration": "20rtt",
    "traffic": [{"incast": "all", "to": "h0", "size": "128KiB"}],
    "timeline": [{"at": "0s", "map": "report", "every": "8rtt"}, {"at": "2rtt", "fault": "down", "target": "h0:p1"}],
}
DRILLS["a map whose probes are trimmed"] = {
    "topology": {"planes": 1, "leaves": 2, "spines": 1, "hosts_per_leaf": 3},
    "duration": "50rtt",
    "traffic": [{"permutation": "all"}],
    "timeline": [{"at": "2rtt", "map": "report"}],
}


def outcome(source, encoded):
    """With `encoded`, every frame is turned into bytes at each hop, and read from them again."""
    drill, count = load_drill(source), [0]
    with Lab.up(drill.topology, engine="virtual", seed=drill.seed) as lab:

        def through_bytes(port):
            def carry(frame):
                count[0] += frame.packet.framer is not None
                port.hand_to_node(frame_of(frame.encode()))

            return carry

        for port in lab._engine.ports if encoded else ():
            port.intercept = through_bytes(port)
        result = run_drill(drill, lab)
        nics = [lab.nic(host).counters() for host in lab.hosts]
        return (result.series, result.events, result.errors, nics, [*lab.instruments.port_counters()]), count[0]


@pytest.mark.parametrize("part", range(4))
def test_drills_give_the_same_results_with_every_frame_encoded_and_decoded(part):
    encodings = 0
    for name in [*DRILLS][part::4]:
        (plain, _), (encoded, count) = outcome(DRILLS[name], False), outcome(DRILLS[name], True)
        assert plain == encoded, name
        encodings += count
    assert encodings > 1000


@pytest.mark.parametrize(
    "topology",
    [
        {"hosts_per_leaf": [1, 3, 2], "planes": 2},
        {"rails": 2, "leaves": 4, "planes": 2},
        {"tiers": 3, "planes": 2, "leaves": 4, "spines": 4},
        {"sites": 2, "planes": 1, "leaves": 4, "spines": 4},
        "ring",
        CHAIN,
    ],
)
def test_pairs_that_share_a_description_of_their_paths_still_get_their_own(topology):
    layout = Layout(load_topology(topology))
    for host, peer in ((a, b) for a in layout.hosts for b in layout.hosts if a is not b):
        routes = Routes(nic_config(layout, host), peer_config(layout, host, peer))
        paths = paths_between(layout, host, peer)
        assert [*routes.paths] == [path.ev for path in paths]
        for path in paths:
            assert routes.framer(path.ev, 1).segments == tuple(map(packed, segment_list(path.usids)))
            assert routes.hops(path.ev)[0] == path.ports[0].usid
            assert routes.paths[path.ev].latency_s - path.delay_s == pytest.approx(layout.topology.round_trip_s / 4)
