"""Every node, port and cable of a topology, with their names and addresses."""

import fnmatch
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NoReturn

from mrclab.errors import BadInput, suggest
from mrclab.model.graph import Link, Node, Port
from mrclab.model.packet_limits import MAX_LINKS
from mrclab.model.shapes.clos import Clos
from mrclab.model.shapes.shape import Shape
from mrclab.model.topology import Topology

_MOST_SUGGESTIONS = 2000  # names to choose among; more would keep an error waiting


@dataclass(frozen=True)
class Target:
    """What a fault or a denial is aimed at."""

    kind: str  # link, switch, host, plane or all; or pattern, for several of those
    name: str  # as the lab prints it
    # For each link that it touches, the id of the port of the node that was named, or else that of the lower end. They
    # come in runs that each hold one kind of link.
    ends: tuple[range, ...]
    shape: Shape = field(repr=False)
    node: Node | None = None  # for a link, the node that was named
    port: Port | None = None  # for a link, the end that was named
    matches: tuple["Target", ...] = ()  # of a pattern

    @property
    def parts(self) -> tuple["Target", ...]:
        return self.matches or (self,)

    @cached_property
    def links(self) -> tuple[Link, ...]:
        return tuple(dict.fromkeys(self.shape.link(port_id // 2) for run in self.ends for port_id in run))

    @property
    def typical_links(self) -> list[Link]:
        """One of each kind at least, which spares making them all."""
        return [self.shape.link(run[0] // 2) for run in self.ends]


class Layout:
    """A topology's graph, and its parts by the names that users give them.

    Parts are made as they are looked up. The lists of all of them are only for a fabric that can carry packets.
    """

    def __init__(self, topology: Topology) -> None:
        self.topology = topology
        self.shape = _shape_of(topology)
        self._known_hosts: dict[str, Node] = {}

    @property
    def hosts(self) -> list[Node]:
        return self.shape.hosts

    @property
    def switches(self) -> list[Node]:
        return self.shape.switches

    @property
    def links(self) -> list[Link]:
        return self.shape.links

    @cached_property
    def nodes(self) -> dict[str, Node]:
        return {node.name: node for node in (*self.hosts, *self.switches)}

    @cached_property
    def ports(self) -> list[Port]:
        """By id."""
        return [port for link in self.links for port in link.ports]

    @cached_property
    def leaves(self) -> list[list[Node]]:
        """By plane. A drawn fabric has neither these nor spines."""
        return self._by_plane("leaf")

    @cached_property
    def spines(self) -> list[list[Node]]:
        return self._by_plane("spine")

    @property
    def typical_links(self) -> list[Link]:
        return self.target("p0").typical_links

    def address(self, host: Node) -> str:
        return host.address

    def leaf_of(self, host: Node) -> Node:
        """The switch that its first port is plugged into."""
        return next(iter(host.towards))

    def node(self, name: str) -> Node:
        return self.shape.find(name.strip().lower()) or _refuse(name, self._node_names, "node")

    def host(self, name: str) -> Node:
        if (node := self._known_hosts.get(name)) is None:
            if (node := self.shape.find(name.strip().lower())) is None or node.kind != "host":
                _refuse(name, self.shape.host_names, "host")
            self._known_hosts[name] = node
        return node

    def port(self, name: str) -> Port:
        """From `node:interface`. A host's link may also be named by its two nodes, `h0:p3-leaf0`."""
        node_name, colon, interface = (part.strip() for part in name.lower().partition(":"))
        if not colon:
            raise BadInput(f"'{name}' is not a link; write node:interface, like h0:p0 or p0-leaf0:spine0")
        if port := self.shape.find_port(node := self.node(node_name), interface):
            return port
        if self.shape.find_port(node, f"{interface}-0"):
            raise BadInput(f"{name} is several parallel links; name one, like {interface}-0, or all, as {interface}-*")
        raise BadInput(f"{node.name} has no interface '{interface}'; {suggest(interface, node.ports)}")

    def port_at(self, port_id: int) -> Port:
        return self.shape.link(port_id // 2).ports[port_id % 2]

    def target(self, name: str) -> Target:
        word, shape = name.strip().lower(), self.shape
        if (names := self.expand(word)) != [word]:
            matches = tuple(map(self.target, names))
            ends = tuple(run for match in matches for run in match.ends)
            return matches[0] if len(matches) == 1 else Target("pattern", word, ends, shape, matches=matches)
        if ":" in word:
            port = self.port(word)
            return Target("link", port.link.name, (range(port.id, port.id + 1, 2),), shape, port.node, port)
        if word == "all":
            runs = (run for plane in range(self.topology.planes) for run in shape.lower_ends(plane))
            return Target("all", word, tuple(run for run in runs if self.port_at(run[0]).link.to_host), shape)
        if word in (planes := self._plane_names):
            return Target("plane", word, tuple(shape.lower_ends(planes.index(word))), shape)
        if (node := shape.find(word)) is None:
            choices = _likely(word, [*planes, "all", *self._node_names])
            raise BadInput(f"no link, switch, host or plane named '{name}'; {suggest(word, choices)}")
        return Target("host" if node.kind == "host" else "switch", word, tuple(shape.ends(node)), shape, node)

    def expand(self, pattern: str) -> list[str]:
        """The targets that match a pattern like `p*-spine0` or `h[0-3]:p?`, each once. Any other name is itself."""
        word = "".join(pattern.lower().split())
        if not set(word) & set("*?["):
            return [pattern]
        if ":" in word:
            found = self._links_like(word)
        else:
            found = _matching(self._plane_names, word) if re.fullmatch(r"p([*?]|\[.*\])", word) else []
            found = found or _matching(self._node_names, word)
        if not found:
            raise BadInput(f"no {'link' if ':' in word else 'switch, host or plane'} matches the pattern '{pattern}'")
        return found

    def _links_like(self, pattern: str) -> list[str]:
        near, _, far = pattern.partition(":")
        nodes, is_far = [*map(self.node, _matching(self._node_names, near))], re.compile(fnmatch.translate(far)).match
        if set(far) & set("*?["):
            if (count := sum(len(run) for node in nodes for run in self.shape.ends(node))) > 2 * MAX_LINKS:
                raise BadInput(f"the pattern '{pattern}' spans {count:,} ports; name fewer nodes before the colon")
            ports = (port for node in nodes for port in node.ports.values())
            matching = [port for port in ports if is_far(port.interface) or is_far(port.peer.node.name)]
        else:
            matching = [port for node in nodes if (port := self.shape.find_port(node, far))]
        matching.sort(key=lambda port: -port.id)
        return list({port.link: port.name for port in matching}.values())[::-1]

    def _by_plane(self, kind: str) -> list[list[Node]]:
        planes = range(self.topology.planes)
        return [[node for node in self.switches if (node.kind, node.plane) == (kind, plane)] for plane in planes]

    @property
    def _node_names(self) -> list[str]:
        return [*self.shape.host_names, *self.shape.switch_names]

    @property
    def _plane_names(self) -> list[str]:
        return [f"p{plane}" for plane in range(self.topology.planes)]


def _shape_of(topology: Topology) -> Shape:
    if not topology.is_drawn:
        return Clos(topology)
    from mrclab.model.shapes.drawn import Drawn  # it imports networkx, which is slow

    return Drawn(topology)


@lru_cache(maxsize=4)
def layout_of(topology: Topology) -> Layout:
    """For data that holds a topology, and would otherwise have to hold its far larger layout."""
    return Layout(topology)


def _matching(names: Iterable[str], pattern: str) -> list[str]:
    return list(filter(re.compile(fnmatch.translate(pattern)).match, names))


def _likely(word: str, names: list[str]) -> list[str]:
    return (
        names
        if len(names) <= _MOST_SUGGESTIONS
        else sorted(names, key=lambda name: name[:5] != word[:5])[:_MOST_SUGGESTIONS]
    )


def _refuse(name: str, known: list[str], what: str) -> NoReturn:
    word, numbered = name.strip().lower(), len(known) > 1 and known == [f"h{index}" for index in range(len(known))]
    hint = f"it has h0 to h{len(known) - 1}" if numbered else suggest(word, _likely(word, known))
    raise BadInput(f"this fabric has no {what} '{name}'; {hint}")
