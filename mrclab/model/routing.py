"""Each node's static routes."""

from typing import NamedTuple

from mrclab.model import addresses
from mrclab.model.layout import Layout, Node


class PlannedRoute(NamedTuple):
    prefix: str
    action: str  # forward, drop, or one of the kernel's SRv6 behaviours: shift, decapsulate
    ports: tuple[str, ...]  # interfaces; the next hop on each is the peer's link-local address
    purpose: str


def routes_of(layout: Layout, node: Node, kernel_srv6: bool = True) -> list[PlannedRoute]:
    """Without `kernel_srv6`, the tc program shifts, and the routes that need the kernel's behaviours are left out."""
    routes = _host_routes(layout, node) if node.kind == "host" else _switch_routes(layout, node)
    return [route for route in routes if kernel_srv6 or route.action in ("forward", "drop")]


def _host_routes(layout: Layout, host: Node) -> list[PlannedRoute]:
    routes = [PlannedRoute(addresses.HOST_BLOCK, "forward", tuple(host.ports), "other hosts, over any plane")]
    for plane, interface in enumerate(host.ports):
        own = addresses.usid_prefix(layout.usid(host, plane))
        routes.append(PlannedRoute(addresses.plane_prefix(plane), "forward", (interface,), f"uSIDs of plane {plane}"))
        routes.append(PlannedRoute(own, "decapsulate", (interface,), "its own port's uSID"))
    return routes


def _switch_routes(layout: Layout, switch: Node) -> list[PlannedRoute]:
    routes = [PlannedRoute(addresses.usid_prefix(switch.usid), "shift", (), "its own uSID")]
    static_ecmp = layout.topology.routing != "bgp"
    for interface, port in switch.ports.items():
        peer = port.peer.node
        usid = layout.usid(peer, port.link.plane)
        routes.append(PlannedRoute(addresses.usid_prefix(usid), "forward", (interface,), f"the uSID of {peer.name}"))
        if peer.kind == "host":
            routes.append(PlannedRoute(f"{layout.address(peer)}/128", "forward", (interface,), peer.name))
        elif peer.kind == "leaf" and static_ecmp:
            routes.append(PlannedRoute(addresses.leaf_prefix(peer.index), "forward", (interface,), "hosts below"))
    if switch.kind == "leaf" and static_ecmp:
        uplinks = tuple(interface for interface, port in switch.ports.items() if port.peer.node.kind == "spine")
        for leaf in range(layout.topology.leaves):
            if leaf != switch.index:
                routes.append(PlannedRoute(addresses.leaf_prefix(leaf), "forward", uplinks, f"hosts of leaf {leaf}"))
    # Dropped in silence, as a switch's hardware would, and not answered with ICMP errors.
    routes.append(PlannedRoute(addresses.BLOCK, "drop", (), "any other uSID"))
    routes.append(PlannedRoute(addresses.HOST_BLOCK, "drop", (), "any other host"))
    return routes
