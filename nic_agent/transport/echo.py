"""Probes that a NIC sends to itself by a route of the caller's choosing. They need no peer and no connection."""

import binascii
import math
import struct
from collections.abc import Sequence

from nic_agent.codec import wire
from nic_agent.codec.packets import Framer, Packet, unread
from nic_agent.codec.routes import make_ev, packed
from nic_agent.config import NicConfig
from nic_agent.transport.qp import Outbox

MAX_PROBES = 1 << 15
MAX_SEGMENTS = 11  # with more, a full-size probe would not fit the MTU
MAX_PADDING = wire.PMTU + 12  # makes a probe as long as a full write packet with an immediate

# Offsets in a probe's frame.
_NEXT_HEADER, _OPCODE = 20, 102
_ACTIVE_USID, _NEXT_USID, _LATER_USIDS = slice(42, 44), slice(44, 46), slice(44, 54)
_INNER_SOURCE, _INNER_DESTINATION = slice(62, 78), slice(78, 94)
_IN_IPV6 = 41
_ID_AND_CHECK = struct.Struct("!2xH 4x I")  # the start of a probe's body, which a trimmed one still has


def _check_of(probe_id: int) -> int:
    """Goes in the place of the port mask. A stub has no iCRC, and with a damaged id it would answer another probe."""
    return binascii.crc_hqx(probe_id.to_bytes(2), 0xFFFF)


class Echoes:
    def __init__(self, nic: NicConfig, outbox: Outbox) -> None:
        self._nic = nic
        self._outbox = outbox
        self._framers: dict[tuple[int, str], Framer] = {}
        self._next_id = 0
        self._sent: dict[int, float] = {}
        self._rtts_s: dict[int, float] = {}

    def send(self, plane: int, address: str, padding: int, dscp: int, now: float) -> int:
        """Send an EV probe to a uSID address that leads back here, and return its id.

        A long loop is several addresses, with commas between them.
        """
        if (plane, address) not in self._framers:
            if len(self._framers) > MAX_PROBES:
                self._framers.clear()
            own, entropy = self._nic.packed_address, wire.entropy_of(make_ev(plane, 0))
            macs = self._nic.port_macs[plane]
            segments = [packed(segment.strip()) for segment in address.split(",", MAX_SEGMENTS - 1)]
            self._framers[plane, address] = Framer(
                macs, own, own, segments, entropy, wire.ENDPOINT_QPN, self._nic.udp_port, plane
            )
        probe_id = self._next_id = (self._next_id + 1) % MAX_PROBES
        self._sent[probe_id] = now
        self._rtts_s.pop(probe_id, None)
        is_data = dscp in (wire.DSCP_NO_TRIM, *self._nic.trim_dscps[:2])
        traffic_class = dscp << 2 | wire.ECT * is_data
        body = wire.ERTH_BODY.pack(probe_id, wire.OP_EV_PROBE, _check_of(probe_id), 0)
        framer = self._framers[plane, address]
        self._outbox.append(framer.packet(wire.ENDPOINT_REQUEST, traffic_class, body, bytes(padding)))
        return probe_id

    def on_return(self, packet: Packet, now: float) -> None:
        if len(packet.body) < _ID_AND_CHECK.size:
            return
        probe_id, check = _ID_AND_CHECK.unpack_from(packet.body)
        if check == _check_of(probe_id) and (sent := self._sent.pop(probe_id, None)) is not None:
            self._rtts_s[probe_id] = math.inf if packet.trim_reason else now - sent

    def relay(self, frame: bytes) -> bool:
        """Pass on another NIC's probe whose address goes on beyond this port, as a switch would. False if it is none.

        Only such a loop takes the way from one host to another through their leaf.
        """
        usid = int.from_bytes(frame[_ACTIVE_USID])
        is_probe = len(frame) > _OPCODE and frame[_NEXT_HEADER] == _IN_IPV6 and frame[_OPCODE] == wire.ENDPOINT_REQUEST
        goes_on = usid in self._nic.port_usids and any(frame[_NEXT_USID])
        if not (is_probe and goes_on and frame[_INNER_SOURCE] == frame[_INNER_DESTINATION]):
            return False
        plane = self._nic.port_usids.index(usid)
        macs = self._nic.port_macs[plane]
        shifted = frame[len(macs) : _ACTIVE_USID.start] + frame[_LATER_USIDS] + bytes(2)
        self._outbox.append(unread(macs + shifted + frame[_LATER_USIDS.stop :], plane))
        return True

    def results(self, probe_ids: Sequence[int]) -> list[float | None]:
        """How long each probe took: None if it is not back, and infinite if it came back trimmed."""
        return [self._rtts_s.get(probe_id) for probe_id in probe_ids]
