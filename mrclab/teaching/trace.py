"""Follows one real packet through the fabric, and explains each hop from that node's own routes."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from ipaddress import ip_address
from numbers import Integral

from mrclab.diagnosis.counters import Balance
from mrclab.diagnosis.tracing.legs import Evidence, Leg, explain
from mrclab.diagnosis.tracing.paths import choose_path
from mrclab.diagnosis.tracing.probe import HOP_LIMIT, echo_frame, echo_request, probe_frame
from mrclab.diagnosis.tracing.reading import ECHO_REPLIES, ECHO_REQUESTS, ICMP, NodePacket, read
from mrclab.diagnosis.tracing.records import Hop, RouteStep, Trace, TracedHeader, TraceLoss
from mrclab.diagnosis.tracing.srv6 import size_of
from mrclab.engines.engine import Ping, PingOutcome, Sighting
from mrclab.errors import BadInput
from mrclab.lab import Lab
from mrclab.model.graph import Node
from mrclab.model.tables import RouteQuery
from mrclab.packets.decode import decode_frame
from nic_agent.codec.wire import entropy_of

__all__ = ["Hop", "RouteStep", "Trace", "TracedHeader", "ping", "trace"]

TIMEOUT_S = 1.0
PING_BYTES, MIN_PING_BYTES, MAX_PING_BYTES = 56, 12, 9000  # of data, as `ping -s` counts


def trace(
    lab: Lab,
    source: str,
    destination: str,
    plane: int | None = None,
    spine: int | None = None,
    address: str | None = None,
    timeout_s: float = TIMEOUT_S,
    ev: int | None = None,
    *,
    ping: bool | None = None,
    source_address: str | None = None,
    size: int | None = None,
    hop_limit: int | None = None,
) -> Trace:
    """Send an EV probe or a ping: over a plane and spine, an EV's path, segments of the caller's own, or the routes.

    Unless `ping` says which, it is a probe wherever a probe would show what the source's traffic does.
    """
    sender, receiver = lab.layout.node(source), None if _is_address(destination) else lab.layout.node(destination)
    way, has_options = (spine, ev, address), (source_address, size, hop_limit) != (None, None, None)
    steered = plane is not None or way != (None, None, None)
    if receiver is not None and sender.kind == receiver.kind == "host" and not has_options:
        if ping is False or (ping is None and (steered or not _routes_by_hand(lab, sender, receiver))):
            return _probe(lab, sender, receiver, *choose_path(lab.layout, sender, receiver, plane, way), ev, timeout_s)
    elif ping is False:
        raise BadInput("a probe goes from one host to another, and takes no --from, --size or --hop-limit")

    target = _address_of(lab, receiver) if receiver else _unicast(destination)
    request = _request(lab, target, source_address, PING_BYTES if size is None else size, hop_limit)
    if ev is not None and lab.topology.routing != "srv6":
        raise BadInput("these switches hash, and a ping has no EV for them to hash; trace a probe, or give --spine")
    if steered:
        if sender.kind != "host" or request.device is not None:
            raise BadInput("only a host's ping can be given a path, and then --from must be an address")
        request = _wrapped(lab, sender, request, *choose_path(lab.layout, sender, receiver, plane, way))
    return _ping(lab, sender, receiver.name if receiver else target, request, timeout_s)


def ping(
    lab: Lab,
    source: str,
    destination: str,
    source_address: str | None = None,
    size: int = PING_BYTES,
    hop_limit: int | None = None,
    segments: str | Sequence[str] | None = None,
    timeout_s: float = TIMEOUT_S,
) -> Trace:
    """Have a node ping another node or an address, and follow both the request and the reply."""
    address = segments if segments is None or isinstance(segments, str) else ",".join(segments)
    return trace(
        lab,
        source,
        destination,
        address=address,
        timeout_s=timeout_s,
        source_address=source_address,
        size=size,
        hop_limit=hop_limit,
    )


def _is_address(text: str) -> bool:
    return ":" in text or ("." in text and text.strip()[0].isdigit())


def _unicast(text: str) -> str:
    try:
        address = ip_address(text.strip())
    except ValueError:
        raise BadInput(f"'{text}' is neither a node nor an IP address") from None
    if (
        address.is_multicast
        or address.is_unspecified
        or (address.version == 6 and address.is_link_local)
        or "%" in text
    ):
        raise BadInput(f"{address} is no address of one node across the fabric; give a global one")
    return str(address)


def _routes_by_hand(lab: Lab, sender: Node, receiver: Node) -> bool:
    route, _ = lab.instruments.look_up(sender, RouteQuery(receiver.address, sender.address))
    return route is not None and route.action == "encapsulate"


def _address_of(lab: Lab, node: Node, version: int = 6) -> str:
    if node.address and version == 6:
        return node.address
    stack = lab.instruments.read_table(node).stack
    if not (found := stack.global_addresses(version) if stack else []):
        raise BadInput(f"{node.name} has no global IPv{version} address for a ping; give it one")
    return found[0]


def _probe(
    lab: Lab, sender: Node, receiver: Node, plane: int, address: str | None, ev: int | None, timeout_s: float
) -> Trace:
    entropy = None
    if ev is not None and address is None:  # each QP gives a hashed EV an entropy of its own, which its NIC knows
        paths = lab.paths(sender.name, receiver.name)
        known = {path["ev"]: path["entropy"] for path in paths} if any(path["packets"] for path in paths) else {}
        entropy = known.get(ev, entropy_of(ev))
    port, frame = sender.ports[f"p{plane}"], probe_frame(lab, sender, receiver, plane, address, entropy)
    before = Balance(lab.layout, lab.instruments.port_counters())
    sightings, arrived = lab.instruments.follow(port, receiver, frame, timeout_s)
    evidence = _evidence(lab, before, timeout_s)
    sent, taken = read(frame), read(arrived)
    taken_by = receiver if taken.role == "request" else None
    leg = Leg("probe", sender, receiver.name, sent.packet, _of_role(sightings, "request"), taken_by, port)
    result = explain(lab, leg, evidence)
    result.corrupted |= result.delivered and taken.payload != sent.payload
    result.icmp_error = _icmp_error(sightings)
    return result


def _evidence(lab: Lab, before: Balance, timeout_s: float) -> Evidence:
    return Evidence(
        cache(lab.instruments.read_table),
        Balance(lab.layout, lab.instruments.port_counters()).missing(before),
        timeout_s,
    )


def _request(lab: Lab, target: str, origin: str | None, size: int, hop_limit: int | None) -> Ping:
    if not isinstance(size, Integral) or not MIN_PING_BYTES <= size <= MAX_PING_BYTES:
        raise BadInput(f"a ping carries {MIN_PING_BYTES} to {MAX_PING_BYTES} bytes of data, not {size!r}")
    if hop_limit is not None and hop_limit not in range(1, 256):
        raise BadInput(f"a hop limit is 1 to 255, not {hop_limit!r}")
    version = ip_address(target).version
    request = Ping(target, echo_request(lab, version, size), hop_limit=hop_limit)
    if origin is None or not _is_address(origin):
        return request._replace(device=origin)
    if ip_address(address := _unicast(origin)).version != version:
        raise BadInput(f"a ping to {target} cannot come from {address}: one is IPv4 and the other IPv6")
    return request._replace(source_address=address)


def _wrapped(lab: Lab, host: Node, request: Ping, plane: int, address: str | None) -> Ping:
    origin = request.source_address or _address_of(lab, host, ip_address(request.address).version)
    echo = origin, request.address, request.hop_limit or HOP_LIMIT, request.message
    port, frame = host.ports[f"p{plane}"], echo_frame(lab, host, plane, address, echo)
    if (stack := lab.instruments.read_table(host).stack) and len(frame) - 14 > (
        mtu := stack.mtus.get(port.interface, 1 << 16)
    ):
        raise BadInput(
            f"with its segments that ping is {len(frame) - 14} bytes long, and {port.name} has an MTU of {mtu}"
        )
    return request._replace(port=port, frame=frame)


def _ping(lab: Lab, sender: Node, destination: str, request: Ping, timeout_s: float) -> Trace:
    linux, version = lab.linux("a traced ping"), ip_address(request.address).version
    before = Balance(lab.layout, lab.instruments.port_counters())
    outcome = linux.follow_ping(sender, request, timeout_s)
    evidence = _evidence(lab, before, timeout_s)

    sightings, taken_by = _of_role(outcome.sightings, "request"), _taker(outcome, ECHO_REQUESTS[version])
    origin = read(sightings[0].frame).packet.headers[-1].source if sightings else request.source_address
    echo = _echo(request, origin or "::", request.address)
    if request.port is not None:
        leg = Leg("ping", sender, destination, read(request.frame).packet, sightings, taken_by, request.port)
    else:
        query = RouteQuery("", device=request.device)
        refusal = _refusal(sender, request, echo, outcome)
        leg = Leg("ping", sender, destination, echo, sightings, taken_by, None, query, refusal)
    result = explain(lab, leg, evidence)
    if result.delivered and taken_by is not None:
        back = _echo(request, request.address, origin or request.address)
        result.reply = _reply(lab, taken_by, sender, back, outcome, evidence)
    (result.reply or result).icmp_error = _icmp_error(outcome.sightings)
    return result


def _reply(lab: Lab, node: Node, asker: Node, echo: NodePacket, outcome: PingOutcome, evidence: Evidence) -> Trace:
    sightings, taken_by = _of_role(outcome.sightings, "reply"), _taker(outcome, ECHO_REPLIES[echo.headers[0].version])
    echo = echo._replace(headers=[replace(echo.headers[0], hop_limit=HOP_LIMIT)])
    return explain(lab, Leg("reply", node, asker.name, echo, sightings, taken_by, None, RouteQuery("")), evidence)


def _echo(request: Ping, source: str, destination: str) -> NodePacket:
    """A request or a reply as a node's stack makes it."""
    version = ip_address(destination).version
    header = TracedHeader(
        version, source, destination, request.hop_limit or HOP_LIMIT, "ICMP" if version == 4 else "ICMPv6"
    )
    return NodePacket([header], size_of([header]) + len(request.message), ICMP[version])


def _refusal(sender: Node, request: Ping, echo: NodePacket, outcome: PingOutcome) -> TraceLoss | None:
    if outcome.mtu is not None:
        fits = outcome.mtu - echo.size + len(request.message) - 8
        reason = f"it is {echo.size} bytes long, and the route to {request.address} takes {outcome.mtu} at most"
        return TraceLoss(sender.name, "mtu", f"{reason}, which is a --size of {fits}")
    return (
        None if outcome.refusal is None else TraceLoss(sender.name, "refused", f"it would not send: {outcome.refusal}")
    )


def _of_role(sightings: Sequence[Sighting], role: str) -> list[Sighting]:
    return [seen for seen in sightings if read(seen.frame).role == role]


def _taker(outcome: PingOutcome, icmp_type: int) -> Node | None:
    return next((node for node, taken_type in outcome.taken if taken_type == icmp_type), None)


def _icmp_error(sightings: Sequence[Sighting]) -> str | None:
    for seen in _of_role(sightings, "error"):
        error = decode_frame(seen.frame)
        return f"{seen.port.node.name} sent {error['name']} to {error['destination']}"
    return None
