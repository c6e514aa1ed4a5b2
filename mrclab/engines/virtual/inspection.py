"""Looks at a virtual fabric as an operator would: by a followed packet, by LLDP, and in a node's routing table."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from ipaddress import IPv6Network

from mrclab.engines.engine import Sighting
from mrclab.engines.lldp import ATTEMPTS, ETH_P_LLDP, lldp_frame, timeout_s
from mrclab.engines.virtual.clock import VirtualClock
from mrclab.engines.virtual.frame import Frame, frame_of
from mrclab.engines.virtual.port import VirtualPort
from mrclab.model.effects import Effects
from mrclab.model.graph import Node, Port
from mrclab.model.layout import Layout
from mrclab.model.routing import routes_of
from mrclab.model.tables import Table, TableRoute

_LOOK_RTTS = 0.01  # how often to look whether a followed frame has been lost


def follow(
    layout: Layout,
    ports: Sequence[VirtualPort],
    clock: VirtualClock,
    first: Port,
    destination: Node,
    frame: bytes,
    timeout_s: float,
) -> tuple[list[Sighting], bytes]:
    """See `mrclab.engines.engine.Engine.follow`. Time passes only while the frame is on its way."""
    followed, sightings, arrived = frame_of(frame), list[Sighting](), list[bytes]()
    deadline_s, step_s = clock.time_s + timeout_s, _LOOK_RTTS * layout.topology.round_trip_s

    def see(port: Port, passing: Frame, outgoing: bool) -> None:
        if passing is followed:
            sightings.append(Sighting(round(clock.time_s * 1e9), port, outgoing, passing.encode()))

    def arrive(port: Port, passing: Frame) -> bool:
        if passing is followed:
            arrived.append(passing.encode())
            clock.called_back = True
        return False

    def is_on_its_way() -> bool:
        last = sightings[-1] if sightings else None
        if (
            last
            and (delay_s := ports[last.port.id].arrival_delay_s())
            and clock.time_s <= last.time_ns / 1e9 + delay_s + step_s
        ):
            return True
        return any(ports[port.id].holds(followed) for port in (last.port if last else first).node.ports.values())

    for port in layout.ports:
        ports[port.id].taps.append(partial(see, port))
    try:
        with _intercepting(ports, [*destination.ports.values()], arrive):
            ports[first.id].send(followed)
            while not arrived and clock.time_s < deadline_s and is_on_its_way():
                clock.run(min(deadline_s, clock.time_s + step_s), lambda: bool(arrived))
    finally:
        clock.frames_moved = True
        for port in layout.ports:
            ports[port.id].taps.pop()
    return sightings, arrived[0] if arrived else b""


def discover_cabling(
    layout: Layout, ports: Sequence[VirtualPort], clock: VirtualClock
) -> tuple[dict[Port, Port], set[Port]]:
    lit = [port for port in layout.ports if ports[port.id].carrier]
    unheard, heard = {lldp_frame(port, b"mrclab validate"): port for port in lit}, dict[Port, Port]()

    def hear(port: Port, frame: Frame) -> bool:
        if (is_lldp := frame.packet.frame[12:14] == ETH_P_LLDP.to_bytes(2)) and frame.encode() in unheard:
            heard[port] = unheard.pop(frame.encode())
        ports[port.id].rx_local += is_lldp
        return is_lldp

    with _intercepting(ports, layout.ports, hear):
        for _ in range(ATTEMPTS):
            for frame, port in list(unheard.items()):
                ports[port.id].send(frame_of(frame))
                ports[port.id].tx_local += 1
                clock.frames_moved = True
            if unheard:
                clock.run(clock.time_s + timeout_s(layout.topology))
    return heard, set(lit)


def read_table(layout: Layout, node: Node, effects: Effects, changed_ways: Mapping[str, Sequence[Port]]) -> Table:
    """`changed_ways` is by prefix, for the routes that are no longer as planned."""
    routes = []
    for prefix, action, planned, _ in routes_of(layout, node, learned=True):
        ways = tuple(port.interface for port in changed_ways[prefix]) if prefix in changed_ways else planned
        if ways or not planned:
            routes.append(TableRoute(IPv6Network(prefix), action, ways, 0))
    states = {
        name: "up" if effects.has_carrier(port) else "no carrier" if effects.of(port).up else "down"
        for name, port in node.ports.items()
    }
    return Table(routes, states)


@contextmanager
def _intercepting(
    ports: Sequence[VirtualPort], chosen: Sequence[Port], take: Callable[[Port, Frame], bool]
) -> Iterator[None]:
    """Offer `take` each frame that these ports accept. The node gets those for which it returns False."""

    def offer(port: Port, frame: Frame) -> None:
        if not take(port, frame):
            ports[port.id].hand_to_node(frame)

    for port in chosen:
        ports[port.id].intercept = partial(offer, port)
    try:
        yield
    finally:
        for port in chosen:
            ports[port.id].intercept = None
