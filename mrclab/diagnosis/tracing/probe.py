"""The packets that a trace sends. Each is filled with a random mark, by which the taps know it."""

import struct
from ipaddress import ip_address

from mrclab.diagnosis.tracing.reading import ECHO_REQUESTS, ICMP
from mrclab.lab import Lab
from mrclab.model.configs import nic_config
from mrclab.model.graph import Node
from nic_agent.codec import wire
from nic_agent.codec.packets import Framer
from nic_agent.codec.routes import make_ev, packed

HOP_LIMIT = 64
_PROBE_ID = 0xFFFF  # beyond the ids of the NICs' own probes
_PADDING = 28
_SRH, _SEGMENT_ROUTING, _DONT_FRAGMENT = 43, 4, 0x4000
_TUNNELS = {4: 4, 6: 41}  # by the inner IP version


def probe_frame(
    lab: Lab, source: Node, destination: Node, plane: int, address: str | None, entropy: int | None = None
) -> bytes:
    """An EV probe. Without an address it has no outer header, and the switches hash its entropy."""
    macs, entropy = nic_config(lab.layout, source).port_macs[plane], entropy or wire.entropy_of(make_ev(plane, 0))
    hosts = packed(lab.layout.address(source)), packed(lab.layout.address(destination))
    framer = Framer(macs, *hosts, _segments(address), entropy, wire.ENDPOINT_QPN, lab.topology.udp_port)
    body = wire.ERTH_BODY.pack(_PROBE_ID, wire.OP_EV_PROBE, 0, 0)
    return framer.packet(wire.ENDPOINT_REQUEST, wire.CONTROL_CLASS, body, _marks(lab, _PADDING)).encode()


def echo_request(lab: Lab, version: int, size: int) -> bytes:
    """From the ICMP header on. ICMPv6's checksum covers the addresses, so it is left to whoever knows them."""
    data = _marks(lab, size)
    message = struct.pack("!BxH2sH", ECHO_REQUESTS[version], 0, data, 1) + data
    return _with_checksum(message, 2) if version == 4 else message


def echo_frame(lab: Lab, host: Node, plane: int, address: str | None, echo: tuple[str, str, int, bytes]) -> bytes:
    """An echo request, given as its two addresses, hop limit and message, as H.Encaps.Red would wrap it."""
    source, destination, hop_limit, message = ip_address(echo[0]), ip_address(echo[1]), *echo[2:]
    ends, protocol = source.packed + destination.packed, ICMP[destination.version]
    if destination.version == 6:
        message = _with_checksum(message, 2, ends + struct.pack("!II", len(message), protocol))
        packet = _ipv6(ends, protocol, hop_limit, message)
    else:
        header = struct.pack("!BxHxxHBBxx", 0x45, 20 + len(message), _DONT_FRAGMENT, hop_limit, protocol)
        packet = _with_checksum(header + ends, 10) + message
    if segments := _segments(address):
        protocol, rest = _TUNNELS[destination.version], segments[:0:-1]
        if rest:
            srh = struct.pack("!5B3x", protocol, 2 * len(rest), _SEGMENT_ROUTING, len(rest), len(rest) - 1)
            protocol, packet = _SRH, srh + b"".join(rest) + packet
        packet = _ipv6(packed(host.address) + segments[0], protocol, hop_limit, packet)
    return nic_config(lab.layout, host).port_macs[plane] + b"\x86\xdd" + packet


def _segments(address: str | None) -> list[bytes]:
    return [packed(each) for each in address.split(",")] if address else []


def _marks(lab: Lab, size: int) -> bytes:
    mark = (lab.seed() & 0xFFFFFFFF | 0x80000001).to_bytes(4)
    return (mark * size)[:size]


def _ipv6(ends: bytes, protocol: int, hop_limit: int, payload: bytes) -> bytes:
    return struct.pack("!IHBB", 6 << 28, len(payload), protocol, hop_limit) + ends + payload


def _with_checksum(data: bytes, at: int, pseudo_header: bytes = b"") -> bytes:
    """A sum of 16-bit words in ones' complement is the remainder of the whole number by 0xFFFF."""
    checksum = -int.from_bytes(pseudo_header + data + bytes(len(data) % 2)) % 0xFFFF
    return data[:at] + checksum.to_bytes(2) + data[at + 2 :]
