"""Adds the simplest sender to the receiver beside it: a fixed window, paths in turn, and resends on a timeout.

mrclab exec h1 -- python examples/own_nic/sender.py
"""

import itertools
import socket
import time
from collections import defaultdict, deque
from typing import Any

from receiver import (
    ACK,
    BTH,
    FIRST,
    LAST,
    METH,
    MIDDLE,
    ONLY,
    PSNS,
    RETH,
    SACK,
    SETH,
    Arrival,
    Json,
    Qp,
    Receiver,
)

WINDOW_PACKETS, TIMEOUT_S = 32, 1.0


class Outgoing:
    """One QP's writes. Packets are numbered from 0."""

    def __init__(self) -> None:
        self.packets: dict[int, Any] = {}  # that are not known to have arrived
        self.sent_s: dict[int, float] = {}
        self.writes: deque[tuple[int, int]] = deque()  # each one's id, and its last packet's number
        self.count = self.messages = self.immediates = 0


class Sender(Receiver):
    def __init__(self) -> None:
        super().__init__()
        self.outgoing, self.turns = defaultdict[int, Outgoing](Outgoing), itertools.count()

    def on_request(self, client: socket.socket, request: Json) -> Json | None:
        if request["op"] != "write":
            return super().on_request(client, request)
        qp, out, length, immediate = (
            self.qps[request["qpn"]],
            self.outgoing[request["qpn"]],
            request["length"],
            request["immediate"],
        )
        data, mtu = self.regions[client, request["key"]][0][request["offset"] :][:length], qp.facts["mtu"]
        out.messages, out.immediates = out.messages + 1, out.immediates + (immediate is not None)
        for start in range(0, length or 1, mtu):
            part, is_last = data[start : start + mtu], start + mtu >= length
            opcode = (LAST if start else ONLY) + (immediate is not None) if is_last else MIDDLE if start else FIRST
            packet = BTH(opcode=opcode, psn=(qp.first_psn + out.count) % PSNS, a=1, pad=-len(part) % 4)
            packet /= METH(rqmsn=out.immediates & 0xFFFF, msn=out.messages & 0xFFFF)
            packet /= RETH(va=request["address"] + start, r_key=request["remote_key"], dmalen=length)
            extra = immediate.to_bytes(4) if is_last and immediate is not None else b""
            out.packets[out.count] = packet / (extra + part + bytes(packet.pad))
            out.count += 1
        out.writes.append((request["id"], out.count - 1))
        return None

    def on_packet(self, arrival: Arrival) -> None:
        qp, out, opcode = arrival.qp, self.outgoing[arrival.qp.qpn], arrival.bth.opcode
        if opcode not in (ACK, SACK):
            return super().on_packet(arrival)
        seth = SETH(arrival.body) if opcode == SACK else SETH(cack_psn=arrival.bth.psn)
        cack = out.count - 1 - (qp.first_psn + out.count - 1 - seth.cack_psn) % PSNS
        for number in [*out.sent_s]:
            bit = number - cack - seth.sack_offset
            if number <= cack or (bit in range(64) and seth.sack_bitmap >> bit & 1):
                del out.sent_s[number], out.packets[number]
        while out.writes and out.writes[0][1] <= cack:
            self.tell(qp.client, {"event": "written", "id": out.writes.popleft()[0]})
        return None

    def on_tick(self) -> None:
        for qpn, out in [*self.outgoing.items()]:
            if qpn in self.qps:
                self.send_due(self.qps[qpn], out, time.monotonic())
            else:
                del self.outgoing[qpn]

    def send_due(self, qp: Qp, out: Outgoing, now: float) -> None:
        for number, packet in itertools.islice(out.packets.items(), WINDOW_PACKETS):
            if number not in out.sent_s or now > out.sent_s[number] + TIMEOUT_S:
                packet.rtx, out.sent_s[number], paths = int(number in out.sent_s), now, qp.facts["paths"]
                self.send(qp, paths[next(self.turns) % len(paths)], qp.facts["dscps"]["no_trim"], packet)


if __name__ == "__main__":
    Sender().serve()
