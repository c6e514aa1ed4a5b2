"""The graph of a Clos fabric. Each node and link is made from the arithmetic of `wiring` when it is first needed."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, lru_cache
from itertools import chain

from mrclab.model import addresses
from mrclab.model.graph import Link, Node, Port, numbered
from mrclab.model.packet_limits import beyond_packets, check_packet_limits
from mrclab.model.shapes.shape import HashedRoute, Way, Ways, share_of
from mrclab.model.shapes.wiring import HOSTS, KINDS, Cable, Place, Wiring
from mrclab.model.topology import Topology

# Interface indexes go by role: a base for the kinds of the near and far node, plus the far one's number and strand.
_IFINDEX_BASE = {
    ("host", "leaf"): 10,
    ("leaf", "host"): 100,
    ("leaf", "spine"): 400,
    ("spine", "leaf"): 1000,
    ("spine", "core"): 2100,
    ("core", "spine"): 2400,
    ("spine", "spine"): 2700,
    ("core", "core"): 2700,
}
_WAYS_KEPT = 4096


class Clos:
    """See `mrclab.model.shapes.shape.Shape`."""

    def __init__(self, topology: Topology) -> None:
        self._topology, self._wiring = topology, Wiring(topology)
        self._has_addresses = beyond_packets(topology) is None
        self._nodes: dict[Place, Node] = {}
        self._links: dict[int, Link] = {}
        self._typical: dict[tuple[int, int, bool], tuple[Node, Node]] = {}
        self.ways = lru_cache(_WAYS_KEPT)(self._find_ways)

    @cached_property
    def hosts(self) -> list[Node]:
        check_packet_limits(self._topology)
        return [self._node(Place(HOSTS, 0, number)) for number in range(self._topology.host_count)]

    @cached_property
    def switches(self) -> list[Node]:
        check_packet_limits(self._topology)
        return [*map(self._node, self._switch_places())]

    @cached_property
    def links(self) -> list[Link]:
        check_packet_limits(self._topology)
        return [*map(self.link, range(self._topology.link_count))]

    @cached_property
    def host_names(self) -> list[str]:
        return [f"h{number}" for number in range(self._topology.host_count)]

    @cached_property
    def switch_names(self) -> list[str]:
        return [place.name for place in self._switch_places()]

    def find(self, name: str) -> Node | None:
        return None if (place := self._wiring.find(name)) is None else self._node(place)

    def find_port(self, node: Node, word: str) -> Port | None:
        port_id = self._wiring.port_id(_place_of(node), word)
        return None if port_id is None else self.link(port_id // 2).ports[port_id % 2]

    def link(self, number: int) -> Link:
        if (link := self._links.get(number)) is None:
            cable = self._wiring.cable(number)
            ports = self._port(cable, False), self._port(cable, True)
            link = Link(*ports, cable.upper.plane, cable.stage.rate_bps, cable.stage.delay_s)
            self._links[number] = numbered(link, number)
        return link

    def ends(self, node: Node) -> list[range]:
        return [*self._wiring.ends(_place_of(node))]

    def lower_ends(self, plane: int) -> list[range]:
        return self._wiring.lower_ends(plane)

    def first_switches(self, hosts: Iterable[str]) -> list[int]:
        return [self._wiring.leaf_port(int(host[1:])).leaf for host in hosts]

    def port_pairs(self, source: Node, destination: Node) -> list[tuple[Port, Port]]:
        return list(zip(source.ports.values(), destination.ports.values(), strict=True))

    def typical_pair(self, source: Node, destination: Node) -> tuple[Node, Node]:
        share_a_leaf = self._leaf_of(source) == self._leaf_of(destination)
        return self._typical.setdefault((source.pod, destination.pod, share_a_leaf), (source, destination))

    def most_bps(self, source: Node, destination: Node) -> float:
        return math.inf

    def quickest(self, first: Node, last: Node) -> Way:
        return self.ways(first, last).ways[0]

    def hashed_routes(self, node: Node) -> Iterator[HashedRoute]:
        if node.kind == "host":
            return
        above, ports = _upward(node), dict[tuple[str, int], tuple[Port, ...]]()
        for port in (port for port in node.ports.values() if port is port.link.upper or _is_long(port)):
            ports[_leads_to(port)] = (*ports.get(_leads_to(port), ()), port)
        for leaf in self._leaves[node.plane or 0]:
            prefix = addresses.leaf_prefix(leaf.index)
            if node.kind == "leaf":
                if leaf is not node:
                    yield HashedRoute(prefix, above, f"hosts of leaf {leaf.index}")
            elif below := ports.get(("leaf", leaf.index)) or ports.get(("pod", leaf.pod)):
                yield HashedRoute(prefix, below, "hosts below")
            else:
                yield HashedRoute(prefix, above or ports["site", leaf.site], f"hosts of leaf {leaf.index}")

    def share_left(self, pairs: Iterable[tuple[Node, Node]], kept: Callable[[Port], float]) -> float:
        """By bundle: all the links, in all planes, that are at one step of a pair's ways."""
        bundles: set[frozenset[Port]] = set()
        # The first bundle goes by the sender's leaf, the last by the receiver's, and those between by the two pods.
        needed: dict[object, tuple[int, int]] = {}
        for source, destination in pairs:
            first, last = self._leaf_of(source), self._leaf_of(destination)
            if first != last:
                for key in (("from", first), ("to", last), (source.pod, destination.pod)):
                    needed.setdefault(key, (first, last))
        for first, last in set(needed.values()):
            ways = (way.ports for leaves in self._leaves for way in self.ways(leaves[first], leaves[last]).ways)
            bundles |= set(map(frozenset, zip(*ways, strict=True)))
        return min((share_of(sorted(each, key=lambda port: port.id), kept) for each in bundles), default=1.0)

    def _find_ways(self, first: Node, last: Node) -> Ways:
        """Climb from both leaves in step, until the two sides meet or have reached the top."""
        sides: list[tuple[Node, Node, tuple[Port, ...], tuple[Port, ...]]] = [(first, last, (), ())]
        while (near := sides[0][0]) is not sides[0][1] and _upward(near):
            sides = [
                (one.peer.node, other.peer.node, (*up, one), (other.peer, *down))
                for near, far, up, down in sides
                for one, other in zip(_upward(near), _upward(far), strict=True)
            ]
        ways = [Way((*up, *(() if near is far else (near.towards[far],)), *down)) for near, far, up, down in sides]
        steps = map(set, zip(*(way.ports for way in ways), strict=True))
        rates = (sum(port.link.rate_bps or math.inf for port in step) for step in steps)
        return Ways(ways, min(rates, default=math.inf))

    @cached_property
    def _leaves(self) -> list[list[Node]]:
        """By plane."""
        numbers = range(self._topology.leaves)
        return [[self._node(Place(0, plane, leaf)) for leaf in numbers] for plane in range(self._topology.planes)]

    def _leaf_of(self, host: Node) -> int:
        return self._wiring.leaf_port(host.index).leaf

    def _switch_places(self) -> Iterator[Place]:
        for plane in range(self._topology.planes):
            for level, tier in enumerate(self._wiring.tiers):
                yield from (Place(level, plane, number) for number in range(tier.size))

    def _node(self, place: Place) -> Node:
        if (node := self._nodes.get(place)) is None:
            self._nodes[place] = node = Node(place.name, place.kind, place.number, find_ports=self._ports_of)
            if place.level == HOSTS:
                level, number = 0, (leaf_port := self._wiring.leaf_port(place.number)).leaf
                node.address = addresses.host_address(leaf_port)
            else:
                level, node.plane, number = place
                node.usid = self._usid(place.kind, place.plane, number * self._wiring.strands(level))
            size = self._wiring.tiers[level].size
            node.site = number * self._topology.sites // size
            node.pod = number * self._topology.pod_count // size if level < KINDS.index("core") else 0
        return node

    def _ports_of(self, node: Node) -> Iterator[Port]:
        return (self.link(port_id // 2).ports[port_id % 2] for port_id in sorted(chain(*self.ends(node))))

    def _port(self, cable: Cable, is_upper: bool) -> Port:
        near, far = (cable.upper, cable.lower) if is_upper else (cable.lower, cable.upper)
        node, interface = self._node(near), self._wiring.interface(cable, is_upper)
        base = _IFINDEX_BASE.get((near.kind, far.kind), 0)
        if cable.lower.level != HOSTS:
            ifindex = base + far.number * cable.stage.parallel + cable.strand
            return Port(node, interface, ifindex, node.usid + cable.strand)
        leaf_port = self._wiring.leaf_port(cable.lower.number)
        if is_upper:
            return Port(node, interface, base + leaf_port.port, node.usid)
        return Port(node, interface, base + far.plane, self._usid("port", far.plane, leaf_port.port))

    def _usid(self, kind: str, plane: int, number: int) -> int:
        return addresses.usid(kind, plane, number) if self._has_addresses else 0


def _place_of(node: Node) -> Place:
    return Place(HOSTS if node.kind == "host" else KINDS.index(node.kind), node.plane or 0, node.index)


def _is_long(port: Port) -> bool:
    return port.node.kind == port.peer.node.kind


def _leads_to(port: Port) -> tuple[str, int]:
    """For a port of a spine or a core that does not lead up: the leaf, the pod or the site behind it."""
    far = port.peer.node
    return ("site", far.site) if _is_long(port) else ("leaf", far.index) if far.kind == "leaf" else ("pod", far.pod)


def _upward(switch: Node) -> tuple[Port, ...]:
    return tuple(port for port in switch.ports.values() if port is port.link.lower and not _is_long(port))
