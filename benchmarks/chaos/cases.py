"""Makes a small drill from a seed, with a random fabric, transport, load and faults."""

import itertools
import random
from typing import Any, NamedTuple

from mrclab.model.graph import Link
from mrclab.model.layout import Layout, layout_of
from mrclab.model.paths import paths_between
from mrclab.model.topology_file import load_topology

Keys = dict[str, Any]
DURATION_RTTS = 4000  # a run ends with its traffic, so only one that hangs takes this long
MOST_PACKETS = 160  # of payload, in one traffic entry
SHARING_EVERY = 25  # of the seeds, since such a run takes ten times as long
BEFORE_RTTS, AFTER_RTTS = (30, 50), (120, 160)  # the windows of such a run, before its faults and long after them
_CUTS = ("down", "blackhole", "loss", "corrupt", "flap", "reboot", "deny", "pause-storm")


class Case(NamedTuple):
    drill: Keys
    leaves_a_path: bool
    is_about_shares: bool = False  # its writes have no end, and its faults all heal


def make_case(seed: int) -> Case:
    rng = random.Random(seed)
    if seed % SHARING_EVERY == 0:
        return _sharing_case(rng, seed)
    shape = rng.choice(["two tiers"] * 3 + ["wide", "uneven", "rails", "three tiers", "sites", "drawn"])
    transport = rng.choice(["mrc"] * 5 + ["mrc-ecmp", "mrc-pfc", "roce", "roce-pfc", "roce-dcqcn"])
    topology = _shape(rng, shape) | _transport(rng, transport)
    layout = layout_of(load_topology(topology))
    hosts = rng.sample([host.name for host in layout.hosts], min(len(layout.hosts), rng.randint(2, 5)))
    traffic = [_traffic(rng, hosts, topology["mtu"]) for _ in range(rng.choice([1, 1, 2]))]
    for entry in traffic if transport.startswith("roce") else ():
        entry["transport"] = "roce"
    leaves_a_path = rng.random() < 0.9
    timeline = _timeline(rng, layout, hosts, transport.removesuffix("-pfc"), leaves_a_path)
    drill = {"seed": seed, "topology": topology, "duration": f"{DURATION_RTTS if leaves_a_path else 200}rtt"}
    drill |= {"end_early": True, "traffic": traffic, "timeline": timeline}
    return Case(drill, leaves_a_path)


def _sharing_case(rng: random.Random, seed: int) -> Case:
    """A few writes that meet at random, under the default algorithms, on links so slow that packets are few."""
    topology = _shape(rng, rng.choice(["two tiers"] * 3 + ["uneven", "three tiers", "drawn"]))
    topology |= {"pfc": True} if rng.random() < 0.15 else {"queue": rng.choice(["0.5bdp", "1bdp", "1bdp", "2bdp"])}
    topology |= {"planes": min(2, topology["planes"])} if "planes" in topology else {}
    layout = layout_of(load_topology(topology))
    hosts = rng.sample([host.name for host in layout.hosts], min(len(layout.hosts), 4))
    traffic = [{"name": f"w{n}", "write": rng.sample(hosts, 2), "at": f"{rng.choice([0, 0, 5])}rtt"} for n in range(4)]
    timeline = [each for each in _timeline(rng, layout, hosts, "mrc", True) if not isinstance(each.get("target"), list)]
    for event in timeline:
        event["at"] = f"{BEFORE_RTTS[1] + rng.uniform(0, 10):.2f}rtt"
        event |= {} if event.get("fault") == "reboot" else {"for": f"{rng.uniform(0.5, 15):.2f}rtt"}
    drill = {"seed": seed, "topology": topology, "duration": f"{AFTER_RTTS[1]}rtt"}
    return Case(drill | {"traffic": traffic[: rng.randint(2, 4)], "timeline": timeline}, True, True)


def _shape(rng: random.Random, shape: str) -> Keys:
    if shape == "drawn":
        switches, hosts = [f"r{n}" for n in range(rng.randint(2, 6))], [*"abcd"[: rng.randint(2, 4)]]
        tree = {(rng.choice(switches[:n]), switches[n]) for n in range(1, len(switches))}
        pairs = sorted(tree | {pair for pair in itertools.combinations(switches, 2) if rng.random() < 0.4})
        links: list[object] = [[host, each] for host in hosts for each in rng.sample(switches, rng.choice([1, 1, 2]))]
        links += [
            {"between": [*pair], "rate": f"{rng.choice([2, 10, 10, 20])}mbit", "delay": f"{rng.choice([5, 15, 90])}ms"}
            for pair in pairs
        ]
        return {"hosts": hosts, "switches": switches, "links": links}
    keys: Keys = {"planes": rng.choice([1, 2, 2, 3, 4]), "spines": rng.randint(1, 4)}
    keys |= {"uplink_rate": rng.choice(["10mbit", "10mbit", "3mbit", "20mbit"])}
    by_shape: dict[str, Keys] = {
        "two tiers": {"leaves": rng.randint(2, 3), "hosts_per_leaf": rng.randint(1, 3)},
        "wide": {"planes": rng.randint(1, 2), "leaves": 2, "spines": rng.randint(8, 24), "hosts_per_leaf": 1},
        "uneven": {"hosts_per_leaf": [rng.randint(1, 3) for _ in range(rng.randint(2, 3))]},
        "rails": {"rails": 2, "leaves": 2, "hosts_per_leaf": rng.randint(1, 2)},
        "three tiers": {"tiers": 3, "planes": rng.randint(1, 2), "leaves": 2, "spines": rng.choice([2, 4])},
        "sites": {"sites": 2, "planes": rng.randint(1, 2), "leaves": 2, "spines": rng.choice([2, 4])},
    }
    return keys | by_shape[shape]


def _transport(rng: random.Random, transport: str) -> Keys:
    keys: Keys = {"mtu": rng.choice([4096, 4096, 4096, 1024, 256]), "ecmp_seed": rng.randrange(1000)}
    keys |= {"routing": "srv6" if transport in ("mrc", "mrc-pfc") else "ecmp"}
    if transport == "mrc-pfc":
        return keys | {"pfc": True, "path_selection": rng.choice(["mrc", "oblivious", "reps", "weighted"])}
    if transport in ("roce-pfc", "roce-dcqcn"):
        return keys | {"pfc": True, "dcqcn": "default" if transport == "roce-dcqcn" else "off"}
    keys |= {"queue": rng.choice(["0.1bdp", "0.3bdp", "1bdp", "1bdp", "3bdp"])}
    if transport == "roce":
        return keys | {"trimming": False, "ecn": False}
    choices: dict[str, list[object]] = {
        "congestion_control": ["nscc", "nscc", "nscc-plain", "fixed"],
        "path_selection": ["mrc", "mrc", "oblivious", "reps", "weighted"],
        "evs": [1, 2, 8, 256],
        "mpr": [1, 32],
        "write_imm_limit": [1, 128, 128],
        **{key: [True, True, False] for key in ("trimming", "ecn", "trim_nacks")},
        **{key: [True, False, False] for key in ("ecn_last_hop", "dynamic_mpr", "timestamps", "service_time")},
    }
    return keys | {key: rng.choice(values) for key, values in choices.items()}


def _traffic(rng: random.Random, hosts: list[str], mtu: int) -> Keys:
    def size(transfers: int) -> int:
        most = max(2, MOST_PACKETS // transfers) * mtu
        return rng.choice([rng.randint(mtu, most)] * 4 + [most, mtu + rng.randint(-1, 1)])

    count, hosts = len(hosts), rng.sample(hosts, len(hosts))
    collective = rng.choice(["allreduce", "allgather", "alltoall", "sendrecv"])
    arrivals = {"load": f"{rng.choice([30, 90])}%", "sizes": [1, size(20), size(5)], "flows": rng.randint(2, 8)}
    entries: list[Keys] = [
        {"write": hosts[:2], "size": size(1)},
        {"incast": hosts[1:], "to": hosts[0], "size": size(count - 1)},
        {"permutation": hosts, "size": size(count)},
        {"arrivals": hosts, **arrivals, "keep_qps": rng.random() < 0.5},
        {collective: hosts[:3], "size": size(8), "iterations": rng.randint(1, 2)},
    ]
    return rng.choice(entries) | {"qps": rng.choice([1, 1, 1, 2, 3]), "at": f"{rng.choice([0, 0, 0.7, 2])}rtt"}


def _timeline(rng: random.Random, layout: Layout, hosts: list[str], transport: str, leaves_a_path: bool) -> list[Keys]:
    """The faults hit what the traffic uses, and come early, since a small run is soon over."""
    pairs = itertools.combinations(map(layout.host, hosts), 2)
    paths = [paths_between(layout, *pair, steered=True) for pair in pairs]
    ports = [port for each in paths for path in each for port in (*path.ports, path.ports[-1].peer)]
    spared: set[Link] = set()
    for each in paths:
        kept = rng.choice(each)
        # Where switches hash, MRC can only be sure of a whole plane, and RoCE may be on any path.
        safe = {"mrc": [kept], "mrc-ecmp": [path for path in each if path.plane == kept.plane]}.get(transport, each)
        spared |= {port.link for path in safe for port in path.ports}
    if layout.topology.is_drawn and transport != "mrc":
        spared = set(layout.links)
    timeline = []
    for number in range(rng.randint(1, 6)):
        port = rng.choice(ports)
        target = rng.choice([port.name] * 3 + [port.node.name])
        kind = rng.choice([*_CUTS, "down", "blackhole", "rate", "delay", "slow"])
        if (kind == "deny" and transport != "mrc") or (kind == "pause-storm" and not layout.topology.pfc):
            kind = "blackhole"
        if kind in ("slow", "pause-storm"):
            target = rng.choice(hosts)
        if kind == "deny" and target in hosts:
            target = port.name
        lasts = not leaves_a_path or kind not in _CUTS or spared.isdisjoint(layout.target(target).links)
        timeline.append(_event(rng, kind, target, 0 if number == 0 else rng.uniform(0, 5), lasts))
    others = dict.fromkeys(port.link.name for port in ports if port.link not in spared)
    if others and rng.random() < 0.25:  # all but the spared paths go for good
        kind, at = rng.choice(["down", "blackhole"]), f"{rng.choice([0, 0.6, 2])}rtt"
        timeline.append({"fault": kind, "target": [*others], "at": at})
    return timeline


def _event(rng: random.Random, kind: str, target: str, at_rtts: float, may_last: bool) -> Keys:
    values = {
        "loss": f"{rng.choice([2, 20, 60])}%",
        "corrupt": f"{rng.choice([2, 20, 60])}%",
        "rate": rng.choice(["500kbit", "1mbit", "2mbit"]),
        "slow": "4x",
        "delay": f"{rng.choice([0.1, 0.6, 3])}rtt",
        "flap": f"{rng.choice([0.5, 2])}rtt/{rng.choice([0.5, 3])}rtt",
        "reboot": f"{rng.uniform(0.5, 8):.2f}rtt",
    }
    event: Keys = {"deny": target} if kind == "deny" else {"fault": kind, "target": target}
    event |= {"at": f"{at_rtts:.2f}rtt"} | ({"value": values[kind]} if kind in values else {})
    if kind in ("blackhole", "loss", "corrupt", "rate", "delay") and ":" in target and rng.random() < 0.3:
        event["one_way"] = True
    if kind != "reboot" and not (may_last and rng.random() < 0.8):
        event["for"] = f"{rng.uniform(0.5, 8):.2f}rtt"
    return event
