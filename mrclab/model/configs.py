"""Turns the model into the small configurations that the agents are handed."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any
from weakref import WeakKeyDictionary

from mrclab.model import addresses
from mrclab.model.ecmp import hash_salt
from mrclab.model.effects import Effects, PortEffect
from mrclab.model.graph import Link, Node, Port
from mrclab.model.layout import Layout
from mrclab.model.lossless import longest_pause_s, lossless_config
from mrclab.model.paths import HASHED_EVS, FabricPath, paths_between, rate_between
from mrclab.model.routing import routes_of
from mrclab.model.timers import mrc_retries, port_remap_s, roce_retries
from mrclab.model.topology import FRAME_BYTES, HOSTS_DELAY_RTTS, Topology
from nic_agent.additions import ADDITIONS, additions_named
from nic_agent.config import Attachment, Capabilities, NicConfig, PathConfig, PeerConfig, QpConfig, Reach
from nic_agent.policies.registry import REGISTRY
from switch_agent.config import NodeConfig, PortConfig, Queue, Route

_MIN_QUEUE_FRAMES = 2

_REACHES = WeakKeyDictionary[Layout, dict[tuple[str, str, str], Reach]]()  # by a typical pair, and the transport


def node_config(layout: Layout, node: Node, dataplane: str, effects: Effects) -> NodeConfig:
    is_host, topology = node.kind == "host", layout.topology
    return NodeConfig(
        name=node.name,
        mac=node.mac,
        ports=tuple(port_config(topology, port, effects) for port in node.ports.values()),
        routes=tuple(Route(*route[:3]) for route in routes_of(layout, node, dataplane == "seg6")),
        address=layout.address(node) if is_host else None,
        shifted_usid=0 if is_host or dataplane == "seg6" or not topology.has_sids else node.usid,
        hash_salt=hash_salt(topology.ecmp_seed, node.name),
        loopback=node.loopback if topology.numbered else None,
        has_sid_device=dataplane == "seg6" and not is_host,
    )


def port_config(topology: Topology, port: Port, effects: Effects) -> PortConfig:
    effect, planned = effects.of(port), port.peer.node
    return PortConfig(
        id=port.id,
        peer_id=effects.peer(port).id,
        interface=port.interface,
        ifindex=port.ifindex,
        neighbour=planned.link_local,
        neighbour_mac=planned.mac,
        queue=_queue(topology, port, effect),
        faces_host=planned.kind == "host",
        up=effect.up,
        impairment=effect.impairment(),
        lossless=lossless_config(topology, port, effect.storms),
        udp_port=topology.udp_port,
        trim_dscps=topology.trim_dscps,
        addresses=(port.address, port.peer.address) if topology.numbered else None,
        strand=port.strand,
    )


def _queue(topology: Topology, port: Port, effect: PortEffect) -> Queue | None:
    if (planned_bps := port.link.rate_bps) is None:
        return None
    rate_bps = effect.rate_bps or planned_bps
    if port.node.kind == "host":
        return Queue(rate_bps, None)
    if topology.pfc:  # the limit is on what a port lets in, and the last hop marks too
        return Queue(rate_bps, None, ecn_bytes=(topology.dcqcn_kmin, topology.dcqcn_kmax) if topology.ecn else None)
    # A slowed port's queue shrinks with it, so that it still holds the same time.
    frames = round(queue_bytes_of(topology, port.link) / FRAME_BYTES * rate_bps / planned_bps)
    limit = max(frames, _MIN_QUEUE_FRAMES) * FRAME_BYTES
    marks = topology.ecn and (topology.ecn_last_hop or port.peer.node.kind != "host")
    ramp = (round(topology.ecn_min * limit), round(topology.ecn_max * limit))
    return Queue(rate_bps, limit, topology.trimming, ramp if marks else None, topology.reserves_for_resends)


def queue_bytes_of(topology: Topology, link: Link) -> int:
    """The data queue of a switch's port on a link. 0 if the link is unlimited."""
    return topology.queue_bytes_at(link.rate_bps or 0, link.delay_s)


def nic_config(layout: Layout, host: Node) -> NicConfig:
    topology, ports = layout.topology, list(host.ports.values())
    return NicConfig(
        name=host.name,
        address=host.address,
        mac=host.mac,
        ports=[port.interface for port in ports],
        gateway_macs=[port.peer.node.mac for port in ports],
        port_usids=[port.usid for port in ports],
        port_rate_bps=max(port.link.rate_bps or 0 for port in ports) or None,
        rtt_s=topology.round_trip_s,
        trimming=topology.trimming,
        slow_motion=topology.slow_motion or NicConfig.slow_motion,
        longest_pause_s=longest_pause_s(layout),
        remap_s=port_remap_s(topology),
        service_time=topology.service_time,
        mtu_bytes=topology.mtu,
        udp_port=topology.udp_port,
        trim_dscps=topology.trim_dscps,
    )


@lru_cache(maxsize=16)
def qp_config(topology: Topology, transport: str = "mrc") -> QpConfig:
    """The topology's keys for QPs are MRC's. RoCE has timers of its own."""
    timeout_s, linear, exponential = (roce_retries if transport == "roce" else mrc_retries)(topology)
    config = QpConfig(transport, ack_timeout_s=timeout_s, linear_retries=linear, exponential_retries=exponential)
    if transport == "roce":
        profiles = {"off": "unlimited" if topology.pfc else "fixed", "default": "dcqcn"}
        controller = profiles.get(topology.dcqcn, f"dcqcn-{topology.dcqcn}")
        return replace(config, congestion_control=controller, unordered=topology.routing == "adaptive")
    return replace(
        config,
        evs=topology.evs,
        congestion_control=topology.congestion_control,
        path_selection=topology.path_selection,
        additions=topology.additions,
        retire_evs=topology.retire,
        timestamps=topology.timestamps,
        capabilities=Capabilities(
            topology.mpr, topology.write_imm_limit, topology.dynamic_mpr, topology.trim_nacks, topology.service_time
        ),
    )


def additions_of(topology: Topology, options: Mapping[str, Any]) -> list[str]:
    """The unpublished rules that are on for traffic with these options of `Lab.connect`."""
    if options.get("transport", "mrc") != "mrc":
        return []
    controller = REGISTRY.controller(str(options.get("congestion_control") or topology.congestion_control))
    selector = REGISTRY.selector(str(options.get("path_selection") or topology.path_selection))
    reserve = topology.reserves_for_resends and topology.trimming and topology.trim_nacks
    allowed = additions_named(topology.additions)
    own = [name for name, addition in ADDITIONS.items() if addition.owner == "QP" and name in allowed]
    if topology.link_rate_bps is None:  # the others are about queues, and it has none
        return own
    chosen = [name for name in (*controller.additions, *selector.additions) if name in allowed or name not in ADDITIONS]
    return [*own, *chosen, *["resend_reserve"] * reserve]


def peer_config(layout: Layout, host: Node, peer: Node, transport: str = "mrc") -> PeerConfig:
    known, (near, far) = _REACHES.setdefault(layout, {}), layout.shape.typical_pair(host, peer)
    if (reach := known.get(key := (near.name, far.name, transport))) is None:
        reach = known[key] = _reach(layout, near, far, transport)
    return PeerConfig(peer.address, reach, _attachment(host), _attachment(peer))


def _attachment(host: Node) -> Attachment:
    return [(port.usid, port.peer.usid) for port in host.ports.values()]


def _reach(layout: Layout, host: Node, peer: Node, transport: str) -> Reach:
    """RoCE draws its own entropy, so where the switches hash, one path a plane tells it all that it needs."""
    hashed_evs = HASHED_EVS if transport == "mrc" else 1
    topology, paths = layout.topology, paths_between(layout, host, peer, hashed_evs=hashed_evs)
    own, other = list(host.ports.values()), list(peer.ports.values())
    routes = {path.ports for path in paths}
    links = {(port.link.rate_bps, port.link.delay_s): port.link for ports in routes for port in ports[1:]}.values()
    queues = ((max(queue_bytes_of(topology, link), _MIN_QUEUE_FRAMES * FRAME_BYTES), link.rate_bps) for link in links)
    return Reach(
        planes=[(own.index(near), other.index(far)) for near, far in layout.shape.port_pairs(host, peer)],
        paths=[*_path_configs(topology, paths)],
        block=addresses.PACKED_BLOCK if topology.routing == "srv6" else b"",
        rate_bps=rate_between(layout, host, peer),
        switch_queue_s=max(size * 8 / rate_bps if rate_bps else 0.0 for size, rate_bps in queues),
    )


def _path_configs(topology: Topology, paths: list[FabricPath]) -> Iterator[PathConfig]:
    """Where the switches hash, a plane's many EVs all stand for one route, which is worked out once."""
    for _, group in itertools.groupby(paths, key=lambda path: path.ports):
        alike = [*group]
        path = alike[0]
        between = None if len(path.ports) == 2 else (0,) if path.hashed else tuple(path.usids[1:-2])
        latency_s = HOSTS_DELAY_RTTS * topology.round_trip_s + path.delay_s
        strands = () if path.hashed else tuple(port.strand for port in path.ports[1:-1])
        strands = strands if any(strands) else ()
        yield from (PathConfig(each.ev, between, latency_s, each.share, each.spare, strands) for each in alike)
