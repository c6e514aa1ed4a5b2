"""The paths between two hosts. They are worked out when they are asked for, and no table holds every pair's."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from mrclab.errors import BadInput
from mrclab.model import addresses
from mrclab.model.graph import Node, Port
from mrclab.model.layout import Layout
from mrclab.model.shapes.shape import Way
from nic_agent.codec.routes import make_ev, plane_of

HASHED_EVS = 256  # with ECMP the NIC cannot count the paths, so it offers the switches this many values


class FabricPath(NamedTuple):
    """One EV from one host to another. The other direction has the same number for the same links."""

    ev: int
    ports: tuple[Port, ...]  # those that it leaves by, the sender's first
    share: float = 1.0  # see `Way`
    spare: bool = False
    hashed: bool = False  # the switches choose the way between the first and the last, and `ports` is one of those

    @property
    def nodes(self) -> list[Node]:
        """Both hosts included."""
        return [self.ports[0].node, *(port.peer.node for port in self.ports)]

    @property
    def usids(self) -> list[int]:
        return [port.peer.usid for port in self.ports]

    @property
    def segments(self) -> list[str]:
        """The outer destination, and for a long path the further addresses that go into an SRH."""
        return addresses.segment_list(self.usids)

    @property
    def address(self) -> str:
        """Its segments as probes and `ip route` take them, with commas between. Most paths have just one."""
        return ",".join(self.segments)

    @property
    def plane(self) -> int:
        """The number of the port that it leaves its host by."""
        return [*self.ports[0].node.ports.values()].index(self.ports[0])

    @property
    def delay_s(self) -> float:
        """Of its links, one way."""
        return sum(port.link.delay_s for port in self.ports)

    @property
    def spine(self) -> int | None:
        """The number of the first spine that it crosses, if it is known to cross one."""
        return None if self.hashed else next((node.index for node in self.nodes if node.kind == "spine"), None)

    def route(self, unknown: str) -> list[str]:
        """The names along it. `unknown` stands for all that the switches choose."""
        names = [node.name for node in self.nodes]
        return [*names[:2], unknown, *names[-2:]] if self.hashed else names


def paths_between(
    layout: Layout, source: Node, destination: Node, steered: bool = False, hashed_evs: int = HASHED_EVS
) -> list[FabricPath]:
    """The EVs that the NICs use, in order. With `steered`, the SRv6 paths even of a fabric whose switches hash."""
    pairs = layout.shape.port_pairs(source, destination)
    paths: list[FabricPath] = []
    for plane, (near, far) in enumerate(pairs):
        ways, hashed = _ways(layout, near, far, steered, max(1, hashed_evs // len(pairs)))
        paths += [_path(make_ev(plane, number), near, way, far, hashed) for number, way in enumerate(ways)]
    return paths


def path_of(layout: Layout, source: Node, destination: Node, ev: int) -> FabricPath:
    """One of `paths_between`, which may be hundreds."""
    near, far = layout.shape.port_pairs(source, destination)[plane_of(ev)]
    ways, hashed = _ways(layout, near, far, False, HASHED_EVS)
    return _path(ev, near, ways[ev - make_ev(plane_of(ev), 0)], far, hashed)


def _ways(layout: Layout, near: Port, far: Port, steered: bool, hashed_evs: int) -> tuple[Sequence[Way], bool]:
    """One plane's by number, and whether the switches choose among them."""
    first, last = near.peer.node, far.peer.node
    if not steered and layout.topology.routing != "srv6" and first is not last:
        return [layout.shape.quickest(first, last)] * hashed_evs, True
    return layout.shape.ways(first, last).ways, False


def _path(ev: int, near: Port, way: Way, far: Port, hashed: bool) -> FabricPath:
    return FabricPath(ev, (near, *way.ports, far.peer), way.share, way.spare, hashed)


def path_over(layout: Layout, source: Node, destination: Node, plane: int = 0, spine: int | None = None) -> FabricPath:
    """The first SRv6 path out of a host's port that crosses a spine; with no spine, the first of all.

    Hosts under one leaf, and a host and itself, may go by way of a spine too.
    """
    if not 0 <= plane < len(source.ports):
        raise BadInput(f"this fabric has no plane {plane}; {source.name} has ports in 0 to {len(source.ports) - 1}")
    paths = [path for path in paths_between(layout, source, destination, steered=True) if path.plane == plane]
    if spine is None and paths:
        return paths[0]
    for path in paths:
        if len(path.ports) == 2:
            ups = (up for far, up in path.nodes[1].towards.items() if (far.kind, far.index) == ("spine", spine))
            if up := next(ups, None):
                return path._replace(ports=(path.ports[0], up, up.peer, path.ports[1]))
        elif any((node.kind, node.index) == ("spine", spine) for node in path.nodes):
            return path
    way = f"leaves by its port {plane}" if spine is None else f"crosses a spine {spine}"
    raise BadInput(f"no path from {source.name} to {destination.name} {way}; 'mrclab paths' lists them")


def path_via(layout: Layout, source: Node, destination: Node, switch: Node) -> FabricPath:
    """The first SRv6 path that crosses a switch."""
    if switch.kind == "spine":
        return path_over(layout, source, destination, switch.plane or 0, switch.index)
    for path in paths_between(layout, source, destination, steered=True):
        if switch in path.nodes[2:-2] or path.nodes[1:-1] == [switch]:
            return path
    raise BadInput(f"{switch.name} names no path from {source.name} to {destination.name}; see 'mrclab paths'")


def rate_between(layout: Layout, source: Node, destination: Node) -> float | None:
    """The most that the healthy fabric carries from one host to another, headers included. None if it is unlimited."""
    if layout.topology.link_rate_bps is None:
        return None
    pairs = layout.shape.port_pairs(source, destination)
    by_plane = (
        min(_rate(near), _rate(far), layout.shape.ways(near.peer.node, far.peer.node).rate_bps) for near, far in pairs
    )
    return min(sum(by_plane), layout.shape.most_bps(source, destination))


def _rate(port: Port) -> float:
    return port.link.rate_bps or math.inf
