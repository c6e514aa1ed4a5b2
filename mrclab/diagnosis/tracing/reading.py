"""Reads the frames that a trace's taps saw."""

import struct
from contextlib import suppress
from typing import NamedTuple

from mrclab.diagnosis.tracing.records import TracedHeader
from mrclab.packets.links import Opaque
from mrclab.packets.network import PROTOCOL_NAMES, UDP, IpHeader, Network
from mrclab.packets.pcap import LINK_ETHERNET

ECHO_REQUESTS, ECHO_REPLIES = {4: 8, 6: 128}, {4: 0, 6: 129}  # ICMP types, by IP version
ICMP = {4: 1, 6: 58}
_ERRORS = {4: (3, 11, 12), 6: (1, 2, 3, 4)}


class NodePacket(NamedTuple):
    """An IP packet inside a node."""

    headers: list[TracedHeader]  # outermost first
    size: int  # in bytes, with all of them
    protocol: int  # of what the innermost one carries
    ports: tuple[int, int] | None = None


class SeenFrame(NamedTuple):
    role: str  # request, which a probe is too; reply; error, if ICMP quotes either; or other
    packet: NodePacket
    payload: bytes  # what no node changes


def read(frame: bytes) -> SeenFrame:
    network = Network()
    with suppress(Opaque):  # a damaged frame keeps the headers that could be read
        network.walk(frame, LINK_ETHERNET, len(frame), into_first_fragment=True)
    if not network.headers:
        return SeenFrame("other", NodePacket([], 0, 0), b"")
    outer, inner = network.headers[0], network.headers[-1]
    payload = frame[inner.payload :]
    ports = struct.unpack_from("!HH", payload) if inner.protocol == UDP and len(payload) >= 4 else None
    packet = NodePacket(list(map(_header, network.headers)), outer.end - outer.start, inner.protocol, ports)
    return SeenFrame(_role(inner, payload), packet, payload)


def _header(header: IpHeader) -> TracedHeader:
    carries = PROTOCOL_NAMES.get(header.protocol, f"IP protocol {header.protocol}")
    srh = ([], None) if header.segments is None else (header.segments, header.segments_left)
    return TracedHeader(header.version, header.source, header.destination, header.hop_limit, carries, *srh)


def _role(inner: IpHeader, payload: bytes) -> str:
    if inner.fragment_offset or not payload:
        return "other"
    if inner.protocol != ICMP[inner.version] or payload[0] == ECHO_REQUESTS[inner.version]:
        return "request"
    if payload[0] == ECHO_REPLIES[inner.version]:
        return "reply"
    return "error" if payload[0] in _ERRORS[inner.version] else "other"
