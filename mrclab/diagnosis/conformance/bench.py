"""A fresh QP on the NIC under test, and a requester at another host that sends just what it is told to."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, NamedTuple

from scapy.layers.inet import UDP
from scapy.layers.inet6 import IPv6, IPv6ExtHdrSegmentRouting
from scapy.layers.l2 import Ether
from scapy.packet import Packet, Raw

from mrclab.lab import Completion, Lab, QpEndpoint
from mrclab.model.graph import Node
from mrclab.model.paths import paths_between
from mrclab.packets.decode import decode
from mrclab.packets.layers import BTH, METH, RETH, ImmDt
from mrclab.packets.pcap import LINK_ETHERNET
from mrclab.packets.reader import Record
from nic_agent.codec import wire
from nic_agent.config import Capabilities

REGION_PACKETS = 8
_STUB_BYTES = 128
_TIMEOUT_S, _TIMEOUT_RTTS = 3.0, 10
_LOOK_RTTS = 0.1


class Answer(NamedTuple):
    bth: Any  # with the headers after it
    facts: dict[str, Any]  # as `mrclab decode` gives them


class Bench:
    """PSNs are given as numbers from the connection's first."""

    def __init__(self, lab: Lab, host: Node, tester: Node, qpn: int, first_psn: int, stack: ExitStack) -> None:
        self._lab, self._host, self._tester, self.qpn, self._first_psn = lab, host, tester, qpn, first_psn
        self.mtu, self._path = lab.topology.mtu, paths_between(lab.layout, tester, host)[-1]
        self.entropy = wire.entropy_of(self._path.ev)
        self._nic = stack.enter_context(lab.nic(host.name))
        self.region, self.qp = self._nic.register(REGION_PACKETS * self.mtu), lab.create_qp(self._nic)
        self.qp.post_recv(REGION_PACKETS)
        lab.connect_qp(self.qp, QpEndpoint(tester.name, qpn, first_psn, "mrc", Capabilities()))
        self._tap = stack.enter_context(lab.tap(tester.name))
        self.answers: list[Answer] = []
        self._completions: list[Completion] = []

    def psn(self, number: int) -> int:
        return (self._first_psn + number) & wire.PSN_MASK

    def payload(self, number: int) -> bytes:
        return bytes([1 + number % 255]) * self.mtu

    def holds(self, place: int) -> bytes:
        """That packet's worth of the receiver's memory."""
        return bytes(self.region.memory[place * self.mtu :][: self.mtu])

    def write(
        self, number: int, opcode: int = wire.WRITE_ONLY, packets: int = 1, msn: int = 1, place: int | None = None
    ) -> Any:
        """One packet of a message of so many. It asks for an answer, and an immediate is its msn."""
        address = self.region.address + (number if place is None else place) * self.mtu
        packet = BTH(opcode=opcode, dqp=self.qp.qpn, psn=self.psn(number), a=1) / METH(rqmsn=msn, msn=msn)
        packet /= RETH(va=address, r_key=self.region.key, dmalen=packets * self.mtu)
        packet /= ImmDt(immdt=msn) if opcode in (wire.WRITE_LAST_IMM, wire.WRITE_ONLY_IMM) else Raw()
        return packet / self.payload(number)

    def send(
        self, transport: Packet, ecn: int = wire.ECT, trimmed_as: int | None = None, damaged: bool = False
    ) -> None:
        """`trimmed_as` is 0 for the fabric, and 1 for the last hop."""
        topology, path = self._lab.topology, self._path
        fields: dict[str, Any] = {"src": self._tester.address, "fl": path.ev, "tc": topology.trim_dscps[0] << 2 | ecn}
        packet: Packet = IPv6(dst=self._host.address, **fields) / UDP(sport=self.entropy & 0xFFFF)
        first, *rest = path.segments if topology.routing == "srv6" else [None]
        if rest:
            packet = IPv6ExtHdrSegmentRouting(addresses=rest[::-1], segleft=len(rest)) / packet
        packet = (IPv6(dst=first, **fields) / packet if first else packet) / transport
        packet[UDP].dport = topology.udp_port
        if trimmed_as is not None:
            packet.tc = topology.trim_dscps[2 + trimmed_as] << 2 | ecn
            packet.plen = _STUB_BYTES - 14 - 40 + (8 + 16 * len(rest)) * bool(rest)
        frame = bytearray(bytes(Ether(src=self._tester.mac, dst=path.nodes[1].mac) / packet))
        frame[-9] ^= damaged
        self._lab.instruments.send_frame(path.ports[0], bytes(frame[: packet.plen and 14 + 40 + packet.plen]))

    def wait(self, opcode: int, wanted: Callable[[Any], bool] = lambda bth: True) -> Any:
        """The first such answer since `forget`, or None if none comes."""

        def found() -> Any:
            return next((bth for bth, _ in self.answers if bth.opcode == opcode and wanted(bth)), None)

        self._wait_until(lambda: found() is not None)
        return found()

    def forget(self) -> None:
        """Let what is on its way arrive, and start afresh."""
        self._lab.sleep(self._lab.topology.timer_rtt_s)
        self._look()
        self.answers = []

    def immediates(self, expected: int) -> list[int | None]:
        """All that have been delivered, once there are so many, and another has had the time to come."""
        self._wait_until(lambda: len(self._completions) >= expected)
        self._lab.sleep(self._lab.topology.timer_rtt_s / 2)
        self._look()
        return [each.immediate for each in self._completions]

    def _wait_until(self, done: Callable[[], bool]) -> None:
        rtt_s = self._lab.topology.timer_rtt_s
        until_s = self._lab.now() + _TIMEOUT_S + _TIMEOUT_RTTS * rtt_s
        while not done() and self._lab.now() < until_s:
            self._lab.sleep(_LOOK_RTTS * rtt_s)
            self._look()

    def _look(self) -> None:
        self._completions += [each for each in self._nic.poll(0.001) if each.ok]
        topology = self._lab.topology
        for frame in (seen.frame for seen in self._tap.read() if not seen.outgoing):
            facts = decode(Record(frame, len(frame), LINK_ETHERNET), [topology.udp_port], topology.trim_dscps[2:])
            if (udp := Ether(frame).getlayer(UDP)) is not None and udp.dport == topology.udp_port:
                bth = BTH(udp.original[8:], _underlayer=udp)
                self.answers += [Answer(bth, facts)] * (isinstance(bth, BTH) and bth.dqp == self.qpn)
