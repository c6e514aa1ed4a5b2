"""Chooses the routes that probes take through one plane. Every route is a loop, since a NIC hears only its own probes.

    host, leaf, host                                   the host's link and its leaf
    host, leaf, spine, leaf, host                      an uplink and a spine as well
    host, leaf, spine, far leaf, spine, leaf, host     a leaf without its hosts' links, and each uplink one way only
    host, leaf, neighbour, leaf, host                  the way between two hosts of a leaf; the neighbour's NIC relays

The regular routes tell all links and switches apart, as far as the graph allows. In any other graph than two tiers,
they go to each link from both of its ends, and return both over it and round it. The further routes add the pairs of
a switch's ports that traffic uses and the regular ones leave out.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import combinations, permutations, product

from mrclab.model.drawing import MAX_PATH_SWITCHES
from mrclab.model.graph import Node, Port
from mrclab.model.layout import Layout
from mrclab.model.round_trips import Trail, back_along, way_home

_LOOPS_PER_UPLINK = 2  # hosts that probe each uplink from below, and from afar: one bad host link must not hide it
_FEW_TOURS = 48  # a plane with no more long loops than this gets them all

Route = tuple[Node, tuple[Node, ...]]  # a host, and the nodes between leaving it and coming back


def regular_routes(layout: Layout, plane: int) -> list[Route]:
    routes = _leaf_spine_routes(layout, plane) if layout.topology.is_leaf_spine else _graph_routes(layout, plane)
    return [route for route in dict.fromkeys(routes) if _fits_a_packet(route)]


def port_pair_routes(layout: Layout, plane: int, regular: list[Route]) -> Iterator[Route]:
    """More routes, until every way that traffic takes through a switch is on one, and above the leaves on two."""
    leaves = {switch: switch.hosts for switch in layout.switches if switch.plane == plane and switch.hosts}
    taken: Counter[tuple[Node, ...]] = Counter()

    def take(host: Node, *nodes: Node) -> Route:
        taken.update(_turns(host, *nodes, host))
        return host, nodes

    for host, nodes in regular:
        take(host, *nodes)
    for home, far in _joined(layout, leaves):
        ways = [[home, *(port.peer.node for port in way.ports)] for way in layout.shape.ways(home, far).ways]
        for number, out in enumerate(ways):
            back = ways[(number + 1) % len(ways)][::-1]
            host, nodes = leaves[home][(far.index + number) % len(leaves[home])], (*out, *back[1:])
            least = min((taken[turn] for way in (out, back) for turn in _turns(*way)), default=_LOOPS_PER_UPLINK)
            if least < _LOOPS_PER_UPLINK and _fits_a_packet((host, nodes)):
                yield take(host, *nodes)
    for leaf, hosts in leaves.items():
        for uplink, host in product(_uplinks(leaf), hosts):
            if not (taken[host, leaf, uplink.peer.node] and taken[uplink.peer.node, leaf, host]):
                yield take(host, leaf, uplink.peer.node, leaf)
    for leaf, hosts in leaves.items():
        for first, second in combinations(hosts, 2):
            host, neighbour = (first, second) if (first.index + second.index) % 2 else (second, first)
            yield host, (leaf, neighbour, leaf)


def _leaf_spine_routes(layout: Layout, plane: int) -> Iterator[Route]:
    leaves, spines = layout.leaves[plane], layout.spines[plane]
    below = [leaf.hosts for leaf in leaves]
    for leaf, hosts in zip(leaves, below, strict=True):
        yield from ((host, (leaf,)) for host in hosts)
        for turn in range(max(_LOOPS_PER_UPLINK * len(spines), len(hosts))):
            yield hosts[turn % len(hosts)], (leaf, spines[turn // _LOOPS_PER_UPLINK % len(spines)], leaf)
    if len(layout.hosts) * (len(leaves) - 1) * len(spines) ** 2 <= _FEW_TOURS:
        for home, far, out, back in product(leaves, leaves, spines, spines):
            if far is not home:
                yield from ((host, (home, out, far, back, home)) for host in below[home.index])
    elif len(leaves) > 1:
        for far, out, variant in product(leaves, spines, range(_LOOPS_PER_UPLINK)):
            home = leaves[(far.index + 1 + (out.index + variant) % (len(leaves) - 1)) % len(leaves)]
            back = spines[(out.index + 1 + variant) % len(spines)]
            hosts = below[home.index]
            yield hosts[(_LOOPS_PER_UPLINK * out.index + variant) % len(hosts)], (home, out, far, back, home)


def _graph_routes(layout: Layout, plane: int) -> Iterator[Route]:
    switches = [switch for switch in layout.switches if switch.plane == plane]
    for switch in switches:
        uplinks = _uplinks(switch)
        for place, host in enumerate(switch.hosts):
            yield host, (switch,)
            for variant in range(_LOOPS_PER_UPLINK * bool(uplinks)):
                yield host, (switch, uplinks[(place + variant) % len(uplinks)].peer.node, switch)
    for turn, port in enumerate(port for switch in switches for port in _uplinks(switch)):
        if (first := way_home(port.node, {port.link}, turn)) is None:
            continue
        # A second host, whose way has as little as can be in common with the first's.
        second = way_home(port.node, {port.link, *(each.link for each in first)}, turn)
        second = second or way_home(port.node, {port.link, first[-1].link}, turn + 1)
        for home in filter(None, (first, second)):
            yield _route((*back_along(home), port, port.peer, *home))
        if detour := way_home(port.peer.node, {port.link}, turn, first[-1]):
            yield _route((*back_along(first), port, *detour))


def _joined(layout: Layout, leaves: Iterable[Node]) -> list[tuple[Node, Node]]:
    """The pairs of switches between which hosts' packets travel."""
    if not layout.topology.is_drawn:
        return list(permutations(leaves, 2))
    pairs = (pair for hosts in permutations(layout.hosts, 2) for pair in layout.shape.port_pairs(*hosts))
    return list(dict.fromkeys((a.peer.node, b.peer.node) for a, b in pairs if a.peer.node is not b.peer.node))


def _uplinks(switch: Node) -> list[Port]:
    return [port for port in switch.ports.values() if not port.link.to_host]


def _turns(*nodes: Node) -> Iterator[tuple[Node, ...]]:
    """Each node but the first and the last, between the one before it and the one after."""
    return zip(nodes, nodes[1:], nodes[2:], strict=False)


def _route(ports: Trail) -> Route:
    return ports[0].node, tuple(port.node for port in ports[1:])


def _fits_a_packet(route: Route) -> bool:
    return len(route[1]) <= MAX_PATH_SWITCHES + 1
