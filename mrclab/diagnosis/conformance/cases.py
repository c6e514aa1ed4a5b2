"""Each case sends its packets to a fresh QP, and yields what it expected beside what came."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from mrclab.diagnosis.conformance.bench import REGION_PACKETS, Bench
from mrclab.packets.layers import AETH, BTH, NETH, PETH, RETH, SETH
from nic_agent.codec import wire

_ACK, _INVALID, _NO_ACCESS = 0x1F, 0x61, 0x62  # syndromes
_TRIMMED, _BEYOND_WINDOW = (0x01, 0x02), 0x0B  # the reasons of NACKs


class Observation(NamedTuple):
    what: str
    expected: str
    came: str

    @property
    def holds(self) -> bool:
        return self.expected == self.came


Observations = Iterator[Observation]


class Case(NamedTuple):
    section: str  # of MRC 1.0
    sends: str
    run: Callable[[Bench], Observations]
    first_psn: int = 1000


def _field(what: str, answer: Any, layer: type, name: str, expected: int) -> Observation:
    came = "no such answer" if answer is None else "a header that is cut short" if layer not in answer else None
    return Observation(what, f"{expected:#x}", came or f"{answer[layer].getfieldval(name):#x}")


def _memory(bench: Bench, place: int, expected: int | None) -> Observation:
    """`expected` is the packet whose payload should be there."""
    known = {bytes(bench.mtu): "untouched"} | {bench.payload(n): f"packet {n}" for n in range(REGION_PACKETS)}
    wanted = "untouched" if expected is None else f"packet {expected}"
    return Observation(f"the memory at packet {place}", wanted, known.get(bench.holds(place), "other bytes"))


def _immediates(bench: Bench, *expected: int) -> Observation:
    return Observation("the immediates delivered", f"{[*expected]}", f"{bench.immediates(len(expected))}")


def _acknowledged(bench: Bench, number: int, msn: int) -> Observations:
    ack = bench.wait(wire.ACK, lambda bth: bth.psn == bench.psn(number))
    yield _field(f"the syndrome of a transport ACK of packet {number}", ack, AETH, "syndrome", _ACK)
    yield _field("its msn", ack, AETH, "msn", msn)


def _arrived(bench: Bench, *expected: int) -> Observation:
    """By the next SACK. Its bitmap need not reach the packets before cack_psn."""
    if (sack := bench.wait(wire.SACK)) is None or SETH not in sack:
        return Observation("the packets that a SACK reports", f"{[*expected]}", "no SACK")
    seth = sack[SETH]
    last = wire.psn_distance(seth.cack_psn, bench.psn(0))
    bits = {last + seth.sack_offset + bit for bit in range(64) if seth.sack_bitmap >> bit & 1}
    found = sorted(number for number in {*range(min(last + 1, REGION_PACKETS + 1)), *bits} if number >= 0)
    return Observation("the packets that a SACK reports", f"{[*expected]}", f"{found}")


def _in_order(bench: Bench) -> Observations:
    for number, opcode in enumerate((wire.WRITE_FIRST, wire.WRITE_MIDDLE, wire.WRITE_LAST_IMM)):
        bench.send(bench.write(number, opcode, packets=3))
    yield from _acknowledged(bench, 2, 1)
    yield from (_memory(bench, number, number) for number in range(3))
    yield _immediates(bench, 1)


def _headers(bench: Bench) -> Observations:
    bench.send(bench.write(0))
    sack = bench.wait(wire.SACK)
    yield _field("the SACK's cack_psn", sack, SETH, "cack_psn", bench.psn(0))
    yield _field("the entropy that it echoes", sack, SETH, "entropy", bench.entropy)
    yield _field("its spdcid", sack, SETH, "spdcid", bench.qpn & 0xFFFF)
    yield _field("its dpdcid", sack, SETH, "dpdcid", bench.qp.qpn & 0xFFFF)
    bench.wait(wire.ACK)
    for what, key, expected in (("DSCPs", "dscp", wire.DSCP_CONTROL), ("iCRCs are right", "icrc_ok", True)):
        yield Observation(
            f"its answers' {what}", f"{[expected]}", f"{[*{facts.get(key) for _, facts in bench.answers}]}"
        )


def _out_of_order(bench: Bench) -> Observations:
    bench.send(bench.write(2, wire.WRITE_LAST_IMM, packets=3))
    yield _arrived(bench, 2)
    yield from (_memory(bench, 2, 2), _immediates(bench))
    bench.forget()
    bench.send(bench.write(0, wire.WRITE_FIRST, packets=3))
    yield _arrived(bench, 0, 2)
    bench.send(bench.write(1, wire.WRITE_MIDDLE, packets=3))
    yield from _acknowledged(bench, 2, 1)
    yield _immediates(bench, 1)


def _duplicate(bench: Bench) -> Observations:
    bench.send(bench.write(0, wire.WRITE_ONLY_IMM))
    bench.wait(wire.ACK)
    bench.forget()
    again = bench.write(0, wire.WRITE_ONLY_IMM, place=1)
    again.rtx = 1
    bench.send(again)
    yield _arrived(bench, 0)
    yield from _acknowledged(bench, 0, 1)
    yield from (_memory(bench, 1, None), _immediates(bench, 1))


def _wrap(bench: Bench) -> Observations:
    for number in range(4):
        bench.send(bench.write(number, wire.WRITE_ONLY_IMM, msn=number + 1))
    yield from _acknowledged(bench, 3, 4)
    yield _immediates(bench, 1, 2, 3, 4)


def _trimmed(bench: Bench) -> Observations:
    if not bench.qp.endpoint.capabilities.trim_nacks:
        return
    for place, reason in enumerate(_TRIMMED):
        bench.send(bench.write(0), trimmed_as=place)
        nack = bench.wait(wire.NACK)
        yield _field(
            f"the NACK's reason for a trim {('in the fabric', 'at the last hop')[place]}",
            nack,
            NETH,
            "nack_reason",
            reason,
        )
        yield _field("its nack_psn", nack, NETH, "nack_psn", bench.psn(0))
        bench.forget()
    yield _memory(bench, 0, None)


def _damaged(bench: Bench) -> Observations:
    bench.send(bench.write(0, place=1), damaged=True)
    bench.send(bench.write(0))
    yield from _acknowledged(bench, 0, 1)
    yield from (_memory(bench, 1, None), _memory(bench, 0, 0))


def _beyond_window(bench: Bench) -> Observations:
    bench.send(bench.write(bench.qp.endpoint.capabilities.mpr * wire.MPR_PACKETS, place=1))
    bench.send(bench.write(0))
    yield from _acknowledged(bench, 0, 1)
    yield _memory(bench, 1, None)
    for nack in (bth for bth, _ in bench.answers if bth.opcode == wire.NACK):  # it may also say nothing
        yield _field("the NACK's reason", nack, NETH, "nack_reason", _BEYOND_WINDOW)


def _refused(field: str, change: Callable[[Bench, int], int], syndrome: int) -> Callable[[Bench], Observations]:
    def run(bench: Bench) -> Observations:
        packet = bench.write(0)
        packet[RETH].setfieldval(field, change(bench, packet[RETH].getfieldval(field)))
        bench.send(packet)
        yield _field("the syndrome of a transport NAK", bench.wait(wire.ACK), AETH, "syndrome", syndrome)
        yield from (_memory(bench, place, None) for place in (0, REGION_PACKETS - 1))

    return run


def _marked(bench: Bench) -> Observations:
    packet = bench.write(0)
    packet.a = 0
    bench.send(packet, ecn=wire.CE)
    yield _field("the SACK's m", bench.wait(wire.SACK), SETH, "m", 1)


def _probe(bench: Bench) -> Observations:
    ids: dict[str, Any] = {"spdcid": bench.qpn & 0xFFFF, "dpdcid": bench.qp.qpn & 0xFFFF}
    bench.send(BTH(dqp=bench.qp.qpn) / PETH(probe_id=0x1234, **ids))
    sack = bench.wait(wire.SACK)
    yield _field("the SACK's pr", sack, SETH, "pr", 1)
    yield _field("the probe_id that it echoes", sack, SETH, "ack_psn_offset", 0x1234)


CASES = {
    "in-order": Case("6.3.1", "a write of three packets", _in_order),
    "headers": Case("7.5.1", "a packet that asks for an answer", _headers),
    "out-of-order": Case("7.5.1", "a write's last packet, then its first, then its second", _out_of_order),
    "duplicate": Case("6.3.1", "a packet that has arrived already", _duplicate),
    "wrap": Case("6.3.1", "four writes whose PSNs pass 2^24", _wrap, wire.PSN_MASK - 1),
    "trimmed": Case("7.5.3", "the stubs of trimmed packets", _trimmed),
    "damaged": Case("6.3.1", "a packet with a flipped bit, and then a whole one", _damaged),
    "beyond-window": Case("6.3.1", "the first PSN beyond the window", _beyond_window),
    "wrong-key": Case("6.3.5", "a write with a wrong key", _refused("r_key", lambda _, key: key ^ 0x5A5A, _NO_ACCESS)),
    "out-of-bounds": Case(
        "6.3.5",
        "a write past the end of its region",
        _refused("va", lambda bench, va: va + len(bench.region) - 8, _NO_ACCESS),
    ),
    "wrong-length": Case(
        "6.3.5", "a payload that does not fit its dmalen", _refused("dmalen", lambda _, size: size // 2, _INVALID)
    ),
    "marked": Case("7.5.1", "a packet with an ECN mark", _marked),
    "probe": Case("7.4.6", "a reliability probe", _probe),
}
