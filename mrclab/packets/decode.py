"""Turns one captured frame into a flat dictionary, whatever its bytes are."""

import re
import struct
from collections.abc import Collection
from functools import lru_cache
from typing import Any

from mrclab.model.addresses import usids_in
from mrclab.packets.headers import BTH, ENDPOINT_QPN, OPCODES, PSN_SPACE, TRIM_REASONS, UDP_PORTS, Opcode
from mrclab.packets.icrc import ICRC_BYTES, compute_icrc
from mrclab.packets.links import Cut, Opaque, need
from mrclab.packets.network import PROTOCOL_NAMES, UDP, IpHeader, Network
from mrclab.packets.pcap import LINK_ETHERNET
from mrclab.packets.reader import Record
from nic_agent.codec.wire import DSCP_TRIMMED, DSCP_TRIMMED_LAST_HOP

Decoded = dict[str, Any]

TRIM_DSCPS = (DSCP_TRIMMED, DSCP_TRIMMED_LAST_HOP)
_UDP_BYTES, _TCP, _ICMP, _ICMPV6 = 8, 6, 1, 58
_ICMP_NAMES = {
    _ICMP: {0: "echo reply", 3: "unreachable", 8: "echo request", 11: "time exceeded"},
    _ICMPV6: {1: "unreachable", 2: "too big", 3: "time exceeded", 128: "echo request", 129: "echo reply"}
    | {133: "router solicitation", 134: "router advertisement", 143: "multicast listener report"}
    | {135: "neighbour solicitation", 136: "neighbour advertisement"},
}


def decode_frame(frame: bytes, link_type: int = LINK_ETHERNET) -> Decoded:
    """A frame as a socket delivers it, from a network that has the lab's settings."""
    return decode(Record(frame, len(frame), link_type))


def decode(record: Record, ports: Collection[int] = UDP_PORTS, trim_dscps: Collection[int] = TRIM_DSCPS) -> Decoded:
    frame = record.frame
    packet: Decoded = {
        "time_ns": record.time_ns,  #: when it was captured. None if the file does not say
        "length": record.length,  #: its length on the wire
        "captured_length": len(frame),  #: how much of that was captured
        "protocol": "foreign",  #: `mrc`, `roce`, `unknown` or `foreign`
        "name": "unreadable",  #: what it is, like `SACK`
        "cut": len(frame) < record.length,  #: whether its bytes end early for another reason than a trim
        "trimmed": False,  #: whether a switch trimmed it
        "icrc_ok": None,  #: whether its iCRC is right. None where that cannot be checked
        "notes": [],  #: what else is odd about it
    }
    if record.interface:
        #: `interface`: the interface that captured it, if the file says
        packet["interface"] = record.interface
    network = Network()
    try:
        try:
            network.walk(frame, record.link_type, record.length)
        finally:
            _add_network(packet, network)
        inner = network.headers[-1]
        frame = frame[: min(header.end for header in network.headers)]  # without Ethernet's padding and FCS
        _add_ports(packet, frame, inner)
        if inner.protocol == UDP and packet["destination_port"] in ports:
            _add_transport(packet, frame, inner, trim_dscps)
    except Cut as header:
        packet["cut"] = True
        packet["notes"].append(f"ends inside the {header} header")
    except Opaque as what:
        packet["name"] = str(what)
    return packet


@lru_cache(maxsize=4096)
def _usids(address: str) -> tuple[str, ...]:
    return tuple(f"{usid:04x}" for usid in usids_in(address) or ())


def _ip_fields(header: IpHeader) -> Decoded:
    fields = {
        "ip_version": header.version,  #: 4 or 6. This and the keys down to `srh` are of the innermost IP header
        "source": header.source,  #: the source address
        "destination": header.destination,  #: the destination address
        "dscp": header.traffic_class >> 2,  #: the DSCP
        "ecn": header.traffic_class & 3,  #: the two ECN bits
        "flow_label": header.flow_label,  #: the flow label. None in IPv4
        "hop_limit": header.hop_limit,  #: the hop limit, or IPv4's time to live
    }
    if header.version == 6 and (usids := _usids(header.destination)):
        #: `usids`: the uSIDs in the destination address, if it has any
        fields["usids"] = list(usids)
    if header.segments is not None:
        ahead = [usid for segment in reversed(header.segments[: header.segments_left]) for usid in _usids(segment)]
        #: `srh`: if it has one: `segments` in wire order, which is last first; `segments_left`; and `usids`, those of
        #:   the segments that are left, in the order of the path
        fields["srh"] = {"segments": header.segments, "segments_left": header.segments_left, "usids": ahead}
    return fields


def _add_network(packet: Decoded, network: Network) -> None:
    if network.vlans:
        #: `vlans`: its VLAN ids, if it has any
        packet["vlans"] = network.vlans
    if network.erspan is not None:
        #: `erspan`: of a mirrored frame: the `type`, the `session`, and the `source` and `destination` of the copy
        packet["erspan"] = network.erspan._asdict()
    if any(PROTOCOL_NAMES.get(header.protocol) == "Ethernet" for header in network.headers):
        packet["notes"].append("Ethernet in SRv6")
    if network.pauses is not None:
        #: `pauses`: of a PFC frame: `priority` and `quanta` for each priority that it selects
        packet["pauses"] = [{"priority": priority, "quanta": quanta} for priority, quanta in network.pauses.items()]
    if network.headers:
        #: `outer`: the keys from `ip_version` to `srh` for the outer IP header. None if there is only one
        packet["outer"] = _ip_fields(network.headers[0]) if len(network.headers) > 1 else None
        packet.update(_ip_fields(network.headers[-1]))


def _add_ports(packet: Decoded, frame: bytes, inner: IpHeader) -> None:
    protocol, at = inner.protocol, inner.payload
    packet["name"] = PROTOCOL_NAMES.get(protocol, f"IP protocol {protocol}")
    if protocol in (UDP, _TCP):
        need(frame, at + _UDP_BYTES, packet["name"])
        #: `source_port`, `destination_port`: of UDP or TCP
        packet["source_port"], packet["destination_port"], length = struct.unpack_from("!3H", frame, at)
        if protocol == UDP:
            #: `udp_length`: the length in its UDP header
            packet["udp_length"] = length
    elif protocol in _ICMP_NAMES and at < len(frame):
        packet["name"] += " " + _ICMP_NAMES[protocol].get(frame[at], f"type {frame[at]}")


def _add_transport(packet: Decoded, frame: bytes, inner: IpHeader, trim_dscps: Collection[int]) -> None:
    at = inner.payload + _UDP_BYTES
    packet["protocol"] = "unknown"
    need(frame, at + 1, "BTH")
    opcode = OPCODES.get(frame[at]) or Opcode("unknown", f"opcode {frame[at]:#04x}", (), True)
    #: `headers`: the names of its transport headers, whose fields are further keys
    packet.update(BTH.read(frame[at : at + BTH.size]), protocol=opcode.protocol, name=opcode.name, headers=["BTH"])
    at += BTH.size
    # Without an outer header a switch shortens the only IP length there is, so UDP's tells what was sent.
    # A trim NACK is the exception: its UDP length is that of the packet which it reports.
    end = inner.end if opcode.name == "NACK" else max(inner.end, inner.payload + packet["udp_length"])
    whole = len(frame) >= end
    _judge_trim(packet, opcode, whole, trim_dscps)
    body_end = min(len(frame), end - ICRC_BYTES)
    for header in opcode.stack(packet.get("ts", 0)):
        if at < body_end:
            packet["headers"].append(header.name)
            packet.update(header.read(frame[at : min(at + header.size, body_end)]))
        at += header.size
    _add_meanings(packet)

    spare = end - ICRC_BYTES - at - packet.get("pad_count", 0)
    if spare < 0:
        packet["notes"].append(f"malformed: {-spare} bytes too short for its headers")
    elif opcode.has_payload:
        #: `payload_length`: the payload's bytes as sent, without the pad
        packet["payload_length"] = spare
    elif spare:
        packet["notes"].append(f"malformed: {spare} bytes follow its headers")
    if end - inner.payload != packet["udp_length"] and packet.get("nack_reason", 1) not in TRIM_REASONS:
        packet["notes"].append("its UDP length is not its own, which only a trim NACK's may be")
    elif inner.payload + packet["udp_length"] < end and opcode.name != "NACK":
        packet["notes"].append("malformed: its UDP length is less than its IP length")
    if whole and body_end >= inner.payload + _UDP_BYTES + BTH.size:
        _check_icrc(packet, frame[:end], inner)


def _judge_trim(packet: Decoded, opcode: Opcode, whole: bool, trim_dscps: Collection[int]) -> None:
    dscp = (packet["outer"] or packet)["dscp"]  # switches touch only the outermost header
    # Other networks number their classes differently, and may send whole acknowledgements with our trim marks.
    trimmable = opcode.protocol == "mrc" and (opcode.has_payload or opcode.name == "Reliability probe")
    if dscp in trim_dscps and (trimmable or not (whole or packet["cut"])):
        packet["trimmed"] = True
    elif not whole and not packet["cut"]:
        packet["cut"] = True
        hint = f"; if DSCP {dscp} marks trims on this network, give --trim-dscp {dscp}" if trimmable else ""
        packet["notes"].append(f"shorter on the wire than its headers say{hint}")


def _add_meanings(packet: Decoded) -> None:
    """Values that travel in a field with another name."""
    if packet["name"].startswith("Endpoint") and "psn" in packet:
        #: `request_id`: of an endpoint request or response
        packet["request_id"] = packet["psn"] & 0xFFFF
        if packet["dqp"] != ENDPOINT_QPN:
            packet["notes"].append(f"endpoint packets belong on QP {ENDPOINT_QPN}")
    if packet.get("pr") and "ack_psn_offset" in packet:
        #: `probe_id`: of a probe, or of a SACK that answers one
        packet["probe_id"] = packet["ack_psn_offset"] & 0xFFFF
    if "sack_bitmap" in packet:
        base = packet["cack_psn"] + packet["sack_offset"]
        ignored = min(max(1 - packet["sack_offset"], 0), 64)  # the bits at or below cack_psn
        bits = f"{packet['sack_bitmap'] >> ignored << ignored:064b}"[::-1]
        runs = (run.span() for run in re.finditer("1+", bits))
        #: `sacked`: `[first, last]` for each run of the PSNs that a SACK's bitmap reports above `cack_psn`
        packet["sacked"] = [[(base + start) % PSN_SPACE, (base + stop - 1) % PSN_SPACE] for start, stop in runs]


def _check_icrc(packet: Decoded, frame: bytes, inner: IpHeader) -> None:
    #: `icrc`: the iCRC that it carries
    packet["icrc"] = int.from_bytes(frame[-ICRC_BYTES:], "little")
    expected = compute_icrc(frame[inner.start : -ICRC_BYTES], inner.payload - inner.start)
    if packet["icrc"] == expected:
        packet["icrc_ok"] = True
    elif inner.segments is not None:
        packet["notes"].append("an SRH sits in the packet's own IPv6 header, so the bytes under the iCRC have changed")
    else:
        #: `icrc_expected`: the right iCRC, only if the two differ
        packet.update(icrc_ok=False, icrc_expected=expected)
