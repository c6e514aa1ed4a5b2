"""How much of a fabric's capacity is left to some traffic under faults and denials."""

import math
from collections.abc import Iterable

from mrclab.model.effects import Effects
from mrclab.model.graph import Port
from mrclab.model.layout import Layout
from mrclab.model.shapes.shape import share_of
from mrclab.model.topology import FRAME_BYTES


def capacity_left(
    layout: Layout, pairs: Iterable[tuple[str, str]], effects: Effects, denied: Iterable[str] = ()
) -> float:
    """The least share that any bundle of links on the traffic's way has kept, in the direction in which it is used.

    A bundle is all the links of one host, or all that are at one step of the way between two leaves, in all planes.
    """
    gone = {link for target in denied for link in layout.target(target).links}

    def share(port: Port) -> float:
        if port.link in gone or port.id in effects.miswired or not effects.has_carrier(port):
            return 0.0
        rate_bps, planned_bps = effects.of(port).rate_bps, port.link.rate_bps
        speed = rate_bps / planned_bps if rate_bps and planned_bps else 1.0
        if (far := effects.ports.get(port.peer.id)) is None:
            return speed
        return speed * math.prod(1 - lost for lost in far.impairment().shares(FRAME_BYTES, is_control=False))

    hosts = [(layout.host(source), layout.host(destination)) for source, destination in pairs]
    shares = [1.0, layout.shape.share_left(hosts, share)]
    for source in {source for source, _ in hosts}:
        shares += share_of(source.ports.values(), share), 1 / effects.slowness.get(source.name, 1)
    for destination in {destination for _, destination in hosts}:
        shares.append(share_of((port.peer for port in destination.ports.values()), share))
    return min(shares)
