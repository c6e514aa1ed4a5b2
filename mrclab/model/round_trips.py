"""Routes from a host back to itself, which is how a NIC probes the fabric with no peer."""

from collections.abc import Collection, Iterator

from mrclab.model.graph import Link, Node, Port
from mrclab.model.layout import Layout
from mrclab.model.paths import FabricPath

Trail = tuple[Port, ...]  # the ports that a packet leaves by


def way_home(switch: Node, without: Collection[Link] = (), turn: int = 0, last: Port | None = None) -> Trail | None:
    """The fewest hops from a switch to any host, or out of the port `last`. None if there is no way.

    `turn` chooses among ways that are equally short, so that callers can spread their load.
    """
    seen, waiting = {switch}, list[tuple[Node, Trail]]([(switch, ())])
    for node, trail in waiting:  # it grows as it is read: a breadth-first search
        ports = [port for port in node.ports.values() if port.link not in without]
        if homes := [port for port in ports if port.link.to_host and last in (None, port)]:
            return (*trail, homes[turn % len(homes)])
        onward = [port for port in ports if not port.link.to_host and port.peer.node not in seen]
        for place in range(len(onward)):
            port = onward[(turn + place) % len(onward)]
            seen.add(port.peer.node)
            waiting.append((port.peer.node, (*trail, port)))
    return None


def back_along(trail: Trail) -> Trail:
    return tuple(port.peer for port in reversed(trail))


def round_trips_over_all_links(layout: Layout) -> Iterator[FabricPath]:
    """For each link, a round trip from a nearest host that crosses it in both directions."""
    homes = {switch: way_home(switch, turn=switch.index) or () for switch in layout.switches}
    for link in layout.links:
        near = min(link.ports, key=lambda port: len(homes.get(port.node, ())))
        there = (*back_along(homes.get(near.node, ())), near)
        yield FabricPath(0, (*there, *back_along(there)))
