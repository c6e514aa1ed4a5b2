"""A graph that the user has drawn: one plane of any shape.

Between two switches, NICs spray over all the routes of fewest hops, if those carry all that the graph can. Otherwise
they spray over the routes of a maximum flow, each by its share of that flow. Further routes are spares.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache, cached_property
from itertools import islice, product, takewhile

import networkx as nx

from mrclab.model import addresses
from mrclab.model.addresses import LeafPort
from mrclab.model.drawing import MAX_PATH_SWITCHES
from mrclab.model.graph import Link, Node, Port, numbered
from mrclab.model.shapes.shape import HashedRoute, Way, Ways, ports_along
from mrclab.model.topology import Topology

_MOST_SHORTEST = 64  # of the routes of fewest hops; a grid has millions
_MOST_WAYS = 256  # an EV has eight bits for them
_EXTRA_SPARES = 8  # beyond those that one failure needs,
_EXTRA_SPARE_STRETCH = 2  # if they take no more than this many times as long as the others: timers go by the longest
_HOST_IFINDEX, _TO_HOST_IFINDEX, _LOWER_IFINDEX, _UPPER_IFINDEX = 10, 100, 3000, 6000

_Route = tuple[Port, ...]


class Drawn:
    """See `mrclab.model.shapes.shape.Shape`. Addresses and uSIDs count from 1, in the order of the file."""

    def __init__(self, topology: Topology) -> None:
        self.hosts = [
            Node(name, "host", index, address=addresses.host_address(LeafPort(index + 1, 0)))
            for index, name in enumerate(topology.hosts)
        ]
        self.switches = [
            Node(name, "router", index, 0, addresses.usid("router", 0, index + 1))
            for index, name in enumerate(topology.switches)
        ]
        self.links: list[Link] = []
        nodes, host_links = {node.name: node for node in (*self.hosts, *self.switches)}, 0
        for number, drawn in enumerate(topology.links):
            near, far = sorted((nodes[name] for name in drawn.between), key=lambda node: node.kind != "host")
            if near.kind == "host":
                host_links += 1
                own = addresses.usid("port", 0, host_links)
                lower = Port(near, f"p{len(near.ports)}", _HOST_IFINDEX + len(near.ports), own)
                upper = Port(far, near.name, _TO_HOST_IFINDEX + host_links, far.usid)
            else:
                lower = Port(near, far.name, _LOWER_IFINDEX + number, near.usid)
                upper = Port(far, near.name, _UPPER_IFINDEX + number, far.usid)
            delay_s = topology.link_delay_s if drawn.delay_s is None else drawn.delay_s
            link = Link(lower, upper, 0, drawn.rate_bps or topology.link_rate_bps, delay_s)
            self.links.append(numbered(link, number))
            near.ports[lower.interface], far.ports[upper.interface] = lower, upper
        self._nodes, self.host_names, self.switch_names = nodes, [*topology.hosts], [*topology.switches]
        self.ways = cache(self._find_ways)
        self._whole_flow = cache(self._flow)
        self._costs_from = cache(self._find_costs)

    def find(self, name: str) -> Node | None:
        return self._nodes.get(name)

    def find_port(self, node: Node, word: str) -> Port | None:
        return next((port for port in node.ports.values() if word in (port.interface, port.peer.node.name)), None)

    def link(self, number: int) -> Link:
        return self.links[number]

    def ends(self, node: Node) -> list[range]:
        return [range(port.id, port.id + 1, 2) for port in node.ports.values()]

    def lower_ends(self, plane: int) -> list[range]:
        return [range(link.lower.id, link.upper.id, 2) for link in self.links]

    def first_switches(self, hosts: Iterable[str]) -> list[int]:
        return [next(iter(self._nodes[host].towards)).index for host in hosts]

    def port_pairs(self, source: Node, destination: Node) -> list[tuple[Port, Port]]:
        """The nearest ports are paired first, each once. A port that is left over shares its nearest partner."""
        if source.index > destination.index:
            return [(near, far) for far, near in self.port_pairs(destination, source)]

        def cost(pair: tuple[Port, Port]) -> float:
            return self._costs_from(pair[0].peer.node).get(pair[1].peer.node, math.inf)

        joined = (pair for pair in product(source.ports.values(), destination.ports.values()) if cost(pair) < math.inf)
        nearest, chosen = sorted(joined, key=cost), list[tuple[Port, Port]]()
        for is_new in (all, any):
            for pair in nearest:
                if is_new(all(port not in other for other in chosen) for port in pair):
                    chosen.append(pair)
        return sorted(chosen, key=lambda pair: (pair[0].id, pair[1].id))

    def typical_pair(self, source: Node, destination: Node) -> tuple[Node, Node]:
        return source, destination

    def most_bps(self, source: Node, destination: Node) -> float:
        return self._whole_flow(source, destination) if len(source.ports) + len(destination.ports) > 2 else math.inf

    def quickest(self, first: Node, last: Node) -> Way:
        return Way(self._route(nx.shortest_path(self._graph, first.index, last.index, "cost")))

    def hashed_routes(self, node: Node) -> Iterator[HashedRoute]:
        """Over the next hops of least delay, and of those the fewest hops."""
        for host in self.hosts:
            if host is node or host in node.towards or (node.kind == "host" and len(node.ports) == 1):
                continue
            onward = {
                port: _cost(port.link) + self._cost_to_host(far, host)
                for far, port in node.towards.items()
                if far.kind != "host"
            }
            if (least := min(onward.values(), default=math.inf)) < math.inf:
                ports = tuple(port for port, cost in onward.items() if cost == least)
                yield HashedRoute(addresses.leaf_prefix(host.index + 1), ports, host.name)

    def share_left(self, pairs: Iterable[tuple[Node, Node]], kept: Callable[[Port], float]) -> float:
        """By the maximum flow from the one host to the other, with the faults and without."""
        return min((self._flow(*pair, kept) / self._flow(*pair) for pair in pairs), default=1.0)

    def _flow(self, source: Node, destination: Node, share: Callable[[Port], float] = lambda _: 1) -> float:
        graph: nx.DiGraph[str] = nx.DiGraph()
        for port in (port for link in self.links for port in link.ports):
            if port.node.kind != "host" or port.node is source:
                graph.add_edge(port.node.name, port.peer.node.name, capacity=_capacity(port.link) * share(port))
        return float(nx.maximum_flow_value(graph, source.name, destination.name))

    @cached_property
    def _graph(self) -> "nx.DiGraph[int]":
        """The switches, by index, so that every process walks them in the same order."""
        graph: nx.DiGraph[int] = nx.DiGraph()
        graph.add_nodes_from(range(len(self.switches)))
        for port in (port for link in self.links if not link.to_host for port in link.ports):
            graph.add_edge(port.node.index, port.peer.node.index, cost=_cost(port.link), capacity=_capacity(port.link))
        return graph

    def _find_costs(self, switch: Node) -> dict[Node, int]:
        costs = nx.single_source_dijkstra_path_length(self._graph, switch.index, weight="cost")
        return {self.switches[index]: int(cost) for index, cost in costs.items()}

    def _cost_to_host(self, switch: Node, host: Node) -> float:
        """A switch that the host is plugged into delivers the packet itself, so its link costs nothing here."""
        return min(self._costs_from(leaf).get(switch, math.inf) for leaf in host.towards)

    def _find_ways(self, first: Node, last: Node) -> Ways:
        if first is last:
            return Ways([Way(())], math.inf)
        if first.index > last.index:
            ways, rate_bps = self.ways(last, first)
            return Ways([way._replace(ports=tuple(p.peer for p in reversed(way.ports))) for way in ways], rate_bps)
        ends = first.index, last.index
        shortest = [*map(self._route, islice(nx.all_shortest_paths(self._graph, *ends), _MOST_SHORTEST))]
        loads = {route: load for route, load in self._maximum_flow(first, last) if len(route) < MAX_PATH_SWITCHES}
        crossings = Counter(port for route in shortest for port in route)
        even = min(_capacity(port.link) / count for port, count in crossings.items())
        if even * len(shortest) >= 0.999 * sum(loads.values()):
            loads = dict.fromkeys(shortest, even)
        most = max(loads.values())
        ways = [Way(route, load / most) for route, load in loads.items()]
        spares = (route for route in dict.fromkeys([*self._spares(ends, [*loads]), *shortest]) if route not in loads)
        ways += [Way(route, min(1, min(_capacity(port.link) for port in route) / most), True) for route in spares]
        return Ways(ways[:_MOST_WAYS], sum(loads.values()) if self.links[0].rate_bps else math.inf)

    def _maximum_flow(self, first: Node, last: Node) -> Iterator[tuple[_Route, float]]:
        """The routes of the maximum flow of least delay, each with its load."""
        flows = nx.max_flow_min_cost(self._graph, first.index, last.index, weight="cost")
        left: nx.DiGraph[int] = nx.DiGraph()
        left.add_weighted_edges_from((near, far, load) for near in flows for far, load in flows[near].items() if load)
        while nx.has_path(left, first.index, last.index):
            route = self._route(nx.shortest_path(left, first.index, last.index))
            edges = [(port.node.index, port.peer.node.index) for port in route]
            load = min(left.edges[edge]["weight"] for edge in edges)
            for edge in edges:
                left.edges[edge]["weight"] -= load
            left.remove_edges_from([edge for edge in edges if not left.edges[edge]["weight"]])
            yield route, load

    def _spares(self, ends: tuple[int, int], routes: list[_Route]) -> list[_Route]:
        """A detour round each link and switch that all of the routes need, if it has one, and a few routes more."""
        spares = []
        for port in (port for port in routes[0] if all(port in route for route in routes)):
            link = (port.node.index, port.peer.node.index)
            for without in (nx.restricted_view(self._graph, [], [link]), nx.restricted_view(self._graph, link[1:], [])):
                with suppress(nx.NetworkXNoPath, nx.NodeNotFound):
                    spares.append(self._route(nx.shortest_path(without, *ends)))
        longest = _EXTRA_SPARE_STRETCH * max(map(_route_cost, [*routes, *spares]))
        quickest = map(self._route, nx.shortest_simple_paths(self._graph, *ends, weight="cost"))
        near = takewhile(lambda route: _route_cost(route) <= longest, quickest)
        spares += islice((route for route in near if route not in routes), _EXTRA_SPARES)
        return [route for route in spares if len(route) < MAX_PATH_SWITCHES]

    def _route(self, indexes: Iterable[int]) -> _Route:
        return ports_along(self.switches[index] for index in indexes)


def _cost(link: Link) -> int:
    """Its delay in µs, and 1 for the hop. Whole numbers, so that equal routes tie exactly."""
    return round(link.delay_s * 1e6) + 1


def _route_cost(route: _Route) -> int:
    return sum(_cost(port.link) for port in route)


def _capacity(link: Link) -> int:
    return round(link.rate_bps or 1)
