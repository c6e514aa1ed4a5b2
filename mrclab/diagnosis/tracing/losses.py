"""Says why a packet went no further, from routes, port states and counters. The list of faults plays no part."""

from collections.abc import Sequence
from ipaddress import ip_address
from typing import NamedTuple

from mrclab.diagnosis.counters import Missing
from mrclab.diagnosis.tracing.records import TracedHeader, TraceLoss
from mrclab.diagnosis.tracing.srv6 import Dropped, decapsulator_for
from mrclab.lab import Lab
from mrclab.model import addresses
from mrclab.model.graph import Node, Port
from mrclab.model.layout import Layout
from mrclab.model.tables import LOCAL_TABLE, MAIN_TABLE, Table, TableRoute, table_name


class Miss(NamedTuple):
    """A lookup that gave no way on."""

    route: TableRoute | None  # one that drops
    refusal: str | None  # see `RouteAnswer`
    after: TableRoute | None  # the behaviour that led to the lookup


def no_route(layout: Layout, node: Node, table: Table, address: str, miss: Miss) -> Dropped:
    number = (miss.after and miss.after.next_table) or (miss.route.table if miss.route else MAIN_TABLE)
    best = next(iter(table.covering(address, number)), None)
    if best is not None and table.is_dead(best):
        return dead_port(node, best.interfaces[0], table)
    if miss.after is not None and miss.after.next_table is not None:
        return _not_in_table(miss.after, table, address, number)
    if number != MAIN_TABLE:
        return Dropped("no-route", f"a rule or a VRF chose table {number}, where {miss.route} drops it")
    if best is not None and best.action != "drop":
        filtered = ", or rp_filter finds no route back to its source" * (best.prefix.version == 4)
        return Dropped(
            "no-route", f"it has the route {best}, but a rule in 'ip rule' or a VRF keeps it from that{filtered}"
        )
    if miss.after is not None and miss.after.next_hop is not None:
        return Dropped("no-route", f"it has no route to {address}, the next hop of its SID {miss.after}")
    usids = addresses.usids_in(address) if ":" in address else None
    if usids and usids[0] == node.usid:
        return _missing_sid(node, table, address)
    for port in node.ports.values():
        peer = port.peer.node
        if (usids and usids[0] == port.peer.usid) or address == peer.address:
            if table.links.get(port.interface) != "up":  # a port that is set down loses its routes
                return dead_port(node, port.interface, table)
            return Dropped("no-route", f"its route to {peer.name}, for {address}, is missing or is a blackhole")
    if not usids:
        first = f", the first segment of {miss.after}" if miss.after and miss.after.segments else ""
        return Dropped("no-route", f"it has no route to {address}{first}{_ports_down(node, table)}")
    named = (other.name for other in layout.switches if other.usid == usids[0])
    meaning = next(named, None) or addresses.explain_usid(usids[0])
    what = f"is {meaning}, which is not connected to it" if meaning else "is not in the address plan"
    return Dropped("no-route", f"it has no route for the uSID {usids[0]:04x}: that {what}{_ports_down(node, table)}")


def _ports_down(node: Node, table: Table) -> str:
    down = [interface for interface in node.ports if table.links.get(interface) == "down"]
    return f"; {' and '.join(down[:3])} went down, and a port that is set down loses its routes" if down else ""


def _not_in_table(sid: TableRoute, table: Table, address: str, number: int) -> Dropped:
    reason = f"its SID {sid} looks in table {table_name(number)}, which has no route to {address}"
    if number != LOCAL_TABLE and table.covering(address, LOCAL_TABLE):
        reason += "; that is its own address, which is in table local (255)"
    return Dropped("no-route", reason)


def _missing_sid(switch: Node, table: Table, address: str) -> Dropped:
    if sids := [str(route.prefix) for route in table.routes if route.is_sid]:
        return Dropped("missing-sid", f"none of its SIDs matches {address}; it has {', '.join(sids[:6])}")
    if not all(map(addresses.explain_usid, addresses.usids_in(address) or ())):  # a function, and not further uSIDs
        return Dropped("missing-sid", f"{address} is in its own locator, but it has no SID there")
    return Dropped("missing-sid", f"its own SID, {addresses.usid_prefix(switch.usid)}, is missing from its table")


def dead_port(node: Node, interface: str, table: Table) -> Dropped:
    state = {"down": "is down", "no carrier": "has no carrier"}.get(table.links.get(interface, ""), "is gone")
    place = node.ports[interface].link.name if interface in node.ports else None
    return Dropped("port-down", f"the port {node.name}:{interface} {state}", place)


def on_loopback(route: TableRoute, table: Table) -> Dropped:
    better = "dev sid" if route.is_sid and "sid" in table.links else "one of its ports"
    return Dropped(
        "sid-on-lo", f"the route for {route.prefix} is on dev lo, where Linux rejects packets; put it on {better}"
    )


def own_address(sid: TableRoute, outer: TracedHeader) -> Dropped:
    address = sid.next_hop or outer.destination
    return Dropped(
        "local-segment",
        f"its SID {sid} leads to {address}, its own address, and Linux lets {sid.behaviour} deliver nothing",
    )


def bad_source(headers: Sequence[TracedHeader]) -> Dropped:
    if not headers[1:]:
        return Dropped("refused", f"its source, {headers[0].source}, is not a global address, so no router forwards it")
    reason = f"the outer header's source, {headers[0].source}, is not a global address, so no router forwards it"
    return Dropped("tunnel-source", f"{reason}; give the headend one with 'ip sr tunsrc set ADDRESS'")


def stranger(host: Node, headers: Sequence[TracedHeader], table: Table) -> Dropped:
    """A host got a packet for an address that is neither its own nor one of its SIDs."""
    outer = headers[0]
    if headers[1:] and table.covering(headers[-1].destination, LOCAL_TABLE):
        reason = f"it has no SID for {outer.destination} that takes off the outer header"
        return Dropped("not-decapsulated", f"{reason}, as {decapsulator_for(outer)} does")
    return Dropped("wrong-node", f"the path leads to {host.name}, which does not have {headers[-1].destination}")


def check_next_hop(lab: Lab, node: Node, table: Table, route: TableRoute, sid: TableRoute | None, address: str) -> None:
    """Raises Dropped if a route sends the packet to a next hop that nobody on its link has."""
    for interface, via in zip(route.interfaces, route.gateways, strict=False):
        next_hop = via or (sid and sid.next_hop) or address
        if table.stack is None or (interface, next_hop) in table.stack.neighbours or table.links[interface] != "up":
            continue
        if interface not in node.ports:
            raise Dropped("wrong-via", f"the route {route} leads to {interface}, which is no link to another node")
        peer = node.ports[interface].peer
        stack = lab.instruments.read_table(peer.node).stack
        theirs = [
            each
            for each in (stack.addresses.get(peer.interface, []) if stack else [])
            if (":" in each) == (":" in next_hop)
        ]
        if next_hop in theirs:
            continue
        right = min(theirs, key=lambda each: ip_address(each).is_link_local, default=None)
        has = f"{peer.node.name} is {right} there" if right else f"{peer.node.name} has no such address there"
        if via is None and sid is not None and sid.next_hop is not None:
            scope = "; a link-local next hop names no link, so give a global one" * ip_address(next_hop).is_link_local
            reason = f"its SID {sid} has the next hop {next_hop}, which nobody on {interface} answers to"
            raise Dropped("wrong-via", reason + (scope or f"; {has}"))
        if via is None:
            reason = f"the route {route} has no via, so it looks for {address} itself on that link, and nobody answers"
            raise Dropped("no-via", f"{reason}; add 'via {right}'" if right else f"{reason}; {has}")
        raise Dropped("wrong-via", f"the route {route} goes via {via}, which nobody on that link answers to; {has}")


def never_arrived(lab: Lab, port: Port, timeout_s: float) -> TraceLoss:
    table = lab.instruments.read_table(port.node)
    if table.links.get(port.interface) != "up":
        return TraceLoss(port.link.name, "port-down", dead_port(port.node, port.interface, table).reason)
    return TraceLoss(
        port.link.name, "link-loss", f"it was sent on {port.name}, and had arrived nowhere after {timeout_s:g} s"
    )


def misdelivered(port: Port, frame: bytes) -> TraceLoss | None:
    if frame[:6].hex(":") == port.node.mac:
        return None
    reason = (
        f"it came in on {port.name} addressed to another MAC than this node's: "
        "the cable is in the wrong port, or the sender's neighbour entry is wrong"
    )
    return TraceLoss(port.node.name, "miswired", reason)


def by_counters(node: Node, senders: Sequence[Port], missing: Missing) -> TraceLoss | None:
    """For a packet that the node's routes would have passed on. `senders` are the ports that may have lost it.

    The one that it came from is first. Other traffic may be lost the other way on that link, which says nothing of it.
    """
    found = {
        port.link.name: ("link-loss", f"the link lost it: {port.name} sent more than {port.peer.name} received")
        for port in reversed(senders)
        if port in missing.sent_by
    }
    if node.name in missing.inside:
        reason = "the switch took it in and did not forward it: its ports received more than they sent"
        found[node.name] = "switch-drop", reason
    if len(found) > 1:
        reason = f"it went no further, and the counters of {' and '.join(found)} are each missing packets"
        return TraceLoss(node.name, "unknown", reason)
    return next((TraceLoss(place, *why) for place, why in found.items()), None)
