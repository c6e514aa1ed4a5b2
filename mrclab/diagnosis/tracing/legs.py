"""Turns the sightings of a packet on its way in one direction into hops and a verdict."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from mrclab.diagnosis.counters import Missing
from mrclab.diagnosis.tracing import losses
from mrclab.diagnosis.tracing.reading import NodePacket, read
from mrclab.diagnosis.tracing.records import Hop, Trace, TraceLoss
from mrclab.diagnosis.tracing.routing import Routing
from mrclab.engines.engine import Sighting
from mrclab.lab import Lab
from mrclab.model import addresses
from mrclab.model.graph import Node, Port
from mrclab.model.tables import RouteQuery, Table

_ASTRAY = ("no-route", "missing-sid", "no-segment-left", "wrong-node", "not-decapsulated", "loop", "port-down")


class Leg(NamedTuple):
    """What was sent one way, and what was seen of it."""

    kind: str  # probe, ping or reply
    source: Node
    destination: str  # a node's name, or an address
    packet: NodePacket  # before the source's own routes have acted on it
    sightings: Sequence[Sighting]
    taken_by: Node | None
    port: Port | None = None  # that it was put on, if the source's routes had no say
    query: RouteQuery | None = None  # otherwise, how those were asked
    refusal: TraceLoss | None = None  # why the source would not send it


@dataclass
class _Visit:
    node: Node
    arrival: Sighting | None  # None at the source
    departure: Sighting | None = None


class Evidence(NamedTuple):
    """What a request and its reply are both explained from."""

    table_of: Callable[[Node], Table]  # reads each node's once
    missing: Missing
    timeout_s: float


def explain(lab: Lab, leg: Leg, evidence: Evidence) -> Trace:
    visits, loss = _visits(leg), None
    if leg.taken_by is None:
        visits, loss = _without_repeats(visits)
    hops: list[Hop] = []
    doubts: list[TraceLoss] = []
    outs: Sequence[str] | None = None  # the interfaces by which the last node's routes send it, if that is known
    for visit in visits:
        hop, packet = _hop(leg, visit)
        hops.append(hop)
        is_last, port = visit is visits[-1], visit.arrival and visit.arrival.port
        if is_last and visit.arrival and not leg.taken_by:
            loss = loss or losses.misdelivered(visit.arrival.port, visit.arrival.frame)
        query = RouteQuery("", arrived_on=port.interface) if port else leg.query
        if query is None or (is_last and loss) or (leg.kind == "probe" and visit.node.kind == "host"):
            continue  # a host's NIC takes a probe before the host's routes see it
        routing = Routing(lab, visit.node, evidence.table_of(visit.node), hop, packet, query)
        left = read(visit.departure.frame).packet if visit.departure else None
        stopped = routing.explain(left, taken_in=is_last and leg.taken_by is not None)
        loss, doubts = stopped if is_last else loss, doubts + routing.doubts
        outs = routing.outs if is_last else None

    if leg.taken_by is not None:
        loss = _wrong_node(lab, leg, leg.taken_by)
    elif leg.refusal is not None and (loss is None or leg.refusal.cause == "mtu"):
        loss = leg.refusal
    elif loss is None:
        loss = _unrouted_loss(lab, leg, visits[-1], outs, evidence)
        if (arrival := visits[-1].arrival) and not visits[-1].departure and loss.place == arrival.port.link.name:
            hops.pop()  # the tap sits before the place where a cable's losses are made
    if loss is not None and doubts and loss.cause in _ASTRAY:
        where = "" if doubts[0].place == loss.place else f"at {doubts[0].place}, "
        loss = TraceLoss(loss.place, doubts[0].cause, where + doubts[0].reason)
    return _trace(lab, leg, hops, loss)


def _visits(leg: Leg) -> list[_Visit]:
    visits = [_Visit(leg.source, None)]
    for seen in leg.sightings:
        last = visits[-1]
        if seen.outgoing:
            if seen.port.node is last.node:
                last.departure = last.departure or seen
        elif last.departure or seen.port.node is not last.node:  # else the node has decapsulated it, and starts afresh
            visits.append(_Visit(seen.port.node, seen))
    return visits


def _without_repeats(visits: list[_Visit]) -> tuple[list[_Visit], TraceLoss | None]:
    """Cuts a packet's way short where it comes to a port for the second time, with the same addresses."""
    first_at: dict[object, int] = {}
    for number, visit in enumerate(visits):
        if visit.arrival is not None:
            course = ((each.destination, each.segments_left) for each in read(visit.arrival.frame).packet.headers)
            if (first := first_at.setdefault((visit.arrival.port, *course), number)) != number:
                circle = " > ".join(each.node.name for each in visits[first : number + 1])
                reason = f"it goes round in a loop, {circle}, until its hop limit runs out"
                return [*visits[:number], _Visit(visit.node, visit.arrival)], TraceLoss(visit.node.name, "loop", reason)
    return visits, None


def _hop(leg: Leg, visit: _Visit) -> tuple[Hop, NodePacket]:
    """The hop shows the packet on the wire, which at the source is as it left. The packet is as the node got it."""
    seen = visit.arrival or visit.departure
    shown = read(seen.frame).packet if seen else leg.packet
    outer = shown.headers[0]
    usids = addresses.usids_in(outer.destination) if outer.version == 6 else None
    hop = Hop(
        visit.node.name,
        seen.port.interface if seen else "",
        outer.destination,
        f"{usids[0]:04x}" if usids else None,
        outer.hop_limit,
        (seen.time_ns - leg.sightings[0].time_ns) / 1e9 if seen else 0.0,
        seen.frame if seen else b"",
        out=visit.departure.port.interface if visit.departure else None,
        headers=shown.headers,
    )
    return hop, shown if visit.arrival else leg.packet


def _wrong_node(lab: Lab, leg: Leg, node: Node) -> TraceLoss | None:
    if leg.destination == node.name or leg.destination not in lab.layout.nodes:
        return None
    return TraceLoss(node.name, "wrong-node", f"the path leads to {node.name}, not to {leg.destination}")


def _unrouted_loss(lab: Lab, leg: Leg, last: _Visit, outs: Sequence[str] | None, evidence: Evidence) -> TraceLoss:
    """No route explains why the packet went no further."""
    node, timeout_s = last.node, evidence.timeout_s
    if port := last.departure.port if last.departure else None if last.arrival else leg.port:
        return losses.never_arrived(lab, port, timeout_s)
    senders = [last.arrival.port.peer] if last.arrival else []
    if node.kind != "host" or not last.arrival:
        senders += (port for port in node.ports.values() if outs is None or port.interface in outs)
    if loss := losses.by_counters(node, senders, evidence.missing):
        return loss
    if leg.kind == "probe" and node.kind == "host" and (loss := _wrong_node(lab, leg, node)):
        return loss
    if _is_corrupted(leg):
        return TraceLoss(node.name, "corrupted", "a bit was flipped on the way")
    suspects = "; a firewall may have dropped it, or a bad checksum" * (leg.kind != "probe")
    return TraceLoss(
        node.name,
        "unknown",
        f"it had gone no further after {timeout_s:g} s, and no route or counter says why{suspects}",
    )


def _is_corrupted(leg: Leg) -> bool:
    payloads = [read(seen.frame).payload for seen in leg.sightings]
    return any(len(each) == len(payloads[0]) and each != payloads[0] for each in payloads)


def _trace(lab: Lab, leg: Leg, hops: list[Hop], loss: TraceLoss | None) -> Trace:
    start = hops[0]
    port = leg.port or leg.source.ports.get(start.interface)
    plane = port.link.plane if port else leg.source.plane or 0
    result = Trace(leg.source.name, leg.destination, plane, start.destination, lab.dataplane, hops[1:], loss is None)
    result.packet, result.start, result.srh = leg.kind, start, start.headers[0].ahead
    result.corrupted, result.reached = _is_corrupted(leg), leg.taken_by.name if leg.taken_by else None
    if loss is not None:
        result.lost_at, result.cause, result.reason = loss
    return result
