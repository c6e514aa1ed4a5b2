"""A small MRC receiver for an external host. It follows docs/protocol.md and docs/own-nic.md, and needs only scapy.

mrclab exec h1 -- python examples/own_nic/receiver.py
"""

import itertools
import json
import mmap
import random
import selectors
import socket
import zlib
from dataclasses import dataclass, field
from typing import Any

from scapy.fields import BitField, SignedShortField
from scapy.layers.inet import UDP
from scapy.layers.inet6 import IPv6, IPv6ExtHdrSegmentRouting
from scapy.layers.l2 import Ether
from scapy.packet import Packet

FIRST, MIDDLE, LAST, LAST_IMM, ONLY, ONLY_IMM = range(0xC6, 0xCC)
ACK, SACK, NACK, PROBE = 0xD1, 0xDC, 0xDD, 0xDE
GOOD, INVALID_REQUEST, ACCESS_ERROR = 0x1F, 0x61, 0x62
PSNS, MPR, MARKED = 1 << 24, 8, 3
Json = dict[str, Any]


def header(name: str, layout: str) -> Any:
    """A scapy layer, from fields as the manual lists them. A dash is reserved."""
    pairs = (each.split() for each in layout.split(","))
    fields = [
        SignedShortField(key, 0) if key.endswith("offset") else BitField(f"r{n}" if key == "-" else key, 0, int(bits))
        for n, (key, bits) in enumerate(pairs)
    ]
    return type(name, (Packet,), {"fields_desc": fields})


BTH = header("BTH", "opcode 8, - 2, pad 2, - 4, p_key 16, - 8, dqp 24, a 1, - 1, rtx 1, ts 1, - 4, psn 24")
METH, RETH = header("METH", "rqmsn 16, msn 16"), header("RETH", "va 64, r_key 32, dmalen 32")
AETH, PETH = header("AETH", "syndrome 8, msn 24"), header("PETH", "- 32, probe_id 16")
SETH = header(  # with CC_STATE
    "SETH",
    "- 9, m 2, - 3, pr 1, - 1, trigger 16, entropy 32, spdcid 16, dpdcid 16, - 8, cack_psn 24, - 16, sack_offset 16, "
    "sack_bitmap 64, - 17, ooo_count 15, - 8, rcvd_bytes 24",
)
NETH = header("NETH", "- 16, reason 8, - 8, entropy 32, spdcid 16, dpdcid 16, - 8, nack_psn 24, cc_type 4, - 28")


def icrc(inner: bytes) -> bytes:
    """Of an inner packet, without its last four bytes."""
    masked = bytearray(inner)
    masked[0] |= 0x0F
    masked[1:4], masked[7], masked[46:48], masked[52] = b"\xff" * 3, 0xFF, b"\xff" * 2, 0xFF
    return zlib.crc32(b"\xff" * 8 + masked).to_bytes(4, "little")


@dataclass
class Qp:
    """Packets are numbered from 0, so that nothing here wraps."""

    client: socket.socket
    qpn: int
    first_psn: int
    facts: Json = field(default_factory=dict)  # as `connect` gave them
    expected: int = 0  # all before it have arrived
    held: dict[int, Json | None] = field(default_factory=dict)  # those after it, and how each ends its message
    msn: int = 0
    received_bytes: int = 0
    has_failed: bool = False

    def psn(self, number: int) -> int:
        return int(self.facts["peer"]["first_psn"] + number) % PSNS


@dataclass
class Arrival:
    qp: Qp
    outer: Any
    inner: Any
    bth: Any
    body: bytes  # between the BTH and the iCRC

    @property
    def number(self) -> int:
        """The nearest to what is expected that has this PSN."""
        return int(self.qp.expected + (self.bth.psn - self.qp.psn(self.qp.expected) + PSNS // 2) % PSNS - PSNS // 2)


class Receiver:
    def __init__(self) -> None:
        self.qps: dict[int, Qp] = {}
        self.regions: dict[tuple[socket.socket, int], tuple[mmap.mmap, Json]] = {}  # by client and key
        self.fds: list[int] = []  # that came with the last request
        self.qpns, self.selector = itertools.count(0x100), selectors.DefaultSelector()
        self.wire = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(0x86DD))
        self.wire.setsockopt(socket.SOL_SOCKET, 33, 16 << 20)  # SO_RCVBUFFORCE, so that a whole window can wait
        self.listener = socket.create_server("\0mrclab-nic", family=socket.AF_UNIX)  # type: ignore[arg-type]
        for each in (self.wire, self.listener):
            self.selector.register(each, selectors.EVENT_READ)

    def serve(self) -> None:
        print("ready", flush=True)
        while True:
            for key, _ in self.selector.select(0.02):
                if key.fileobj is self.wire:
                    self.on_frame(self.wire.recv(9000))
                elif key.fileobj is self.listener:
                    self.selector.register(self.listener.accept()[0], selectors.EVENT_READ, bytearray())
                elif isinstance(key.fileobj, socket.socket):
                    self.read_requests(key.fileobj, key.data)
            self.on_tick()

    def on_tick(self) -> None:
        """A receiver has no timers."""

    def read_requests(self, client: socket.socket, unread: bytearray) -> None:
        try:
            data, self.fds, _, _ = socket.recv_fds(client, 1 << 16, 1)
        except ConnectionError:
            data = b""
        unread += data
        *lines, unread[:] = unread.split(b"\n")
        for request in map(json.loads, lines):
            if (answer := self.on_request(client, request)) is not None:
                self.tell(client, {"id": request["id"]} | answer)
        if not data:  # its QPs and its memory end with it
            self.qps = {qpn: qp for qpn, qp in self.qps.items() if qp.client is not client}
            self.regions = {key: region for key, region in self.regions.items() if key[0] is not client}
            self.selector.unregister(client)
            client.close()

    def tell(self, client: socket.socket, message: Json) -> None:
        try:
            client.sendall(json.dumps(message).encode() + b"\n")
        except ConnectionError:
            return  # `read_requests` will find that out

    def on_request(self, client: socket.socket, request: Json) -> Json | None:
        if request["op"] == "memory":
            with open(self.fds.pop(), "r+b") as file:
                self.regions[client, key := random.getrandbits(32)] = mmap.mmap(file.fileno(), 0), request
            return {"address": 0, "key": key}
        if request["op"] == "create_qp":
            self.qps[qpn] = qp = Qp(client, qpn := next(self.qpns), random.randrange(PSNS))
            return {"qpn": qpn, "first_psn": qp.first_psn, "mpr": MPR}
        if request["op"] == "connect":
            self.qps[request["qpn"]].facts = request
        elif request["op"] == "destroy_qp":
            del self.qps[request["qpn"]]
        else:
            self.tell(client, {"event": "failed", "qpn": request["qpn"], "cause": "this NIC only receives"})
            return None
        return {}

    def on_frame(self, frame: bytes) -> None:
        outer = Ether(frame).payload
        if (udp := outer.getlayer(UDP)) is None or len(data := udp.original[8:]) < 12:
            return
        bth, inner = BTH(data[:12]), udp.underlayer
        if (qp := self.qps.get(bth.dqp)) is None or not qp.facts or qp.has_failed:
            return
        arrival, dscps = Arrival(qp, outer, inner, bth, data[12:-4]), qp.facts["dscps"]
        if outer.tc >> 2 in (dscps["trimmed"], dscps["trimmed_last_hop"]):
            self.on_stub(arrival, 1 if outer.tc >> 2 == dscps["trimmed"] else 2)
        elif inner.src == qp.facts["peer"]["address"] and self.is_intact(inner.original):
            self.on_packet(arrival)

    def is_intact(self, inner: bytes) -> bool:
        return icrc(inner[:-4]) == inner[-4:]

    def on_stub(self, arrival: Arrival, reason: int) -> None:
        self.nack(arrival, reason)

    def on_packet(self, arrival: Arrival) -> None:
        if arrival.bth.opcode == PROBE:
            self.sack(arrival, trigger=PETH(arrival.body).probe_id, pr=1)
        elif not FIRST <= arrival.bth.opcode <= ONLY_IMM:
            return
        elif self.is_duplicate(arrival):
            self.sack(arrival)
            self.acknowledge(arrival, GOOD)
        elif self.is_beyond_window(arrival):
            self.nack(arrival, 0x0B)
        else:
            self.on_write(arrival)

    def is_duplicate(self, arrival: Arrival) -> bool:
        return arrival.number < arrival.qp.expected or arrival.number in arrival.qp.held

    def is_beyond_window(self, arrival: Arrival) -> bool:
        return arrival.number >= arrival.qp.expected + 128 * MPR

    def region_for(self, qp: Qp, key: int) -> tuple[mmap.mmap, Json] | None:
        return self.regions.get((qp.client, key))

    def on_write(self, arrival: Arrival) -> None:
        qp, bth, body = arrival.qp, arrival.bth, arrival.body[8 if arrival.bth.ts else 4 :]
        reth, has_immediate, mtu = RETH(body[:16]), bth.opcode in (LAST_IMM, ONLY_IMM), qp.facts["mtu"]
        payload = body[20 if has_immediate else 16 : len(body) - bth.pad]
        size = mtu if bth.opcode < LAST else (reth.dmalen - 1) % mtu + 1 if bth.opcode < ONLY else reth.dmalen
        if len(payload) != size:
            return self.refuse(arrival, INVALID_REQUEST)
        if payload:
            memory, facts = self.region_for(qp, reth.r_key) or (None, {})
            if memory is None or not facts["writable"] or reth.va + size > facts["size"]:
                return self.refuse(arrival, ACCESS_ERROR)
            memory[reth.va : reth.va + size] = payload
        end = {"length": reth.dmalen} | ({"immediate": int.from_bytes(body[16:20])} if has_immediate else {})
        qp.held[arrival.number], before = end if bth.opcode >= LAST else None, qp.msn
        qp.received_bytes += arrival.inner[UDP].len + 40
        while qp.expected in qp.held:
            if (ended := qp.held.pop(qp.expected)) is not None:
                qp.msn += 1
                if "immediate" in ended:
                    self.tell(qp.client, {"event": "received", "qpn": qp.qpn} | ended)
            qp.expected += 1
        if bth.a or bth.rtx or arrival.outer.tc & 3 == MARKED or arrival.number % 4 == 0:
            self.sack(arrival)
        return self.acknowledge(arrival, GOOD) if qp.msn > before else None

    def refuse(self, arrival: Arrival, syndrome: int) -> None:
        self.acknowledge(arrival, syndrome)
        arrival.qp.has_failed = True
        self.tell(arrival.qp.client, {"event": "failed", "qpn": arrival.qp.qpn, "cause": f"it sent NAK {syndrome:#x}"})

    def sack(self, arrival: Arrival, **of_a_probe: int) -> None:
        """Its bitmap is around the packet that it answers, or else just after cack_psn."""
        qp, cack = arrival.qp, arrival.qp.expected - 1
        base = cack if of_a_probe else max(cack, min(arrival.number + 16, max(qp.held, default=cack)) - 63)
        seth = SETH(cack_psn=qp.psn(cack), sack_offset=base - cack, trigger=(arrival.number - cack) & 0xFFFF)
        seth.sack_bitmap = sum(1 << bit for bit in range(64) if base + bit <= cack or base + bit in qp.held)
        seth.m, seth.ooo_count = int(arrival.outer.tc & 3 == MARKED), len(qp.held)
        seth.rcvd_bytes = -(-qp.received_bytes // 256) % PSNS
        seth.fields.update(self.echo(arrival) | of_a_probe)
        self.answer(arrival, BTH(opcode=SACK, psn=qp.psn(cack), rtx=arrival.bth.rtx) / seth)

    def nack(self, arrival: Arrival, reason: int) -> None:
        neth = NETH(reason=reason, nack_psn=arrival.bth.psn, cc_type=2, **self.echo(arrival))
        self.answer(arrival, BTH(opcode=NACK, psn=arrival.bth.psn, rtx=arrival.bth.rtx) / neth)

    def acknowledge(self, arrival: Arrival, syndrome: int) -> None:
        qp = arrival.qp
        self.answer(arrival, BTH(opcode=ACK, psn=qp.psn(qp.expected - 1)) / AETH(syndrome=syndrome, msn=qp.msn))

    def echo(self, arrival: Arrival) -> dict[str, int]:
        entropy = (arrival.inner.fl & 0xFFFF) << 16 | arrival.inner[UDP].sport
        return {
            "entropy": entropy,
            "spdcid": arrival.qp.facts["peer"]["qpn"] & 0xFFFF,
            "dpdcid": arrival.qp.qpn & 0xFFFF,
        }

    def answer(self, arrival: Arrival, transport: Any) -> None:
        """By the EV that the packet came by, which is its flow label."""
        paths = arrival.qp.facts["paths"]
        path = next((each for each in paths if each["ev"] == arrival.inner.fl), paths[0])
        self.send(arrival.qp, path, arrival.qp.facts["dscps"]["control"], transport)

    def send(self, qp: Qp, path: Json, dscp: int, transport: Any) -> None:
        facts, ip = qp.facts, {"src": qp.facts["address"], "fl": path["ev"], "tc": dscp << 2}
        transport.dqp, transport.p_key = facts["peer"]["qpn"], 0xFFFF
        udp = UDP(sport=path["udp_source_port"], dport=facts["udp_port"], chksum=0)
        packet = bytes(IPv6(dst=facts["peer"]["address"], **ip) / udp / (bytes(transport) + bytes(4)))[:-4]
        packet += icrc(packet)
        if len(segments := path["segments"]) > 1:
            srh = IPv6ExtHdrSegmentRouting(nh=41, addresses=segments[:0:-1], segleft=len(segments) - 1)
            packet = bytes(IPv6(dst=segments[0], **ip) / srh / packet)
        elif segments:
            packet = bytes(IPv6(dst=segments[0], nh=41, **ip) / packet)
        try:
            frame = bytes(Ether(src=facts["mac"], dst=path["gateway_mac"], type=0x86DD)) + packet
            self.wire.sendto(frame, (path["port"], 0x86DD))
        except OSError:
            return  # the port is down or full, which is a loss like any other


if __name__ == "__main__":
    Receiver().serve()
