"""The requester's record of its packets: in flight, awaiting a resend, or known to have arrived."""

from nic_agent.codec import wire
from nic_agent.policies.ev import LONG_AGO, Path
from nic_agent.transport.memory import Message


class Attempt:
    """A probe, or a packet's latest try."""

    def __init__(self, path: Path, now: float) -> None:
        self.path = path
        self.sent = now
        self.in_silence = False  # nothing that left at about that time arrived, on any path


class Outstanding(Attempt):
    """A write packet that is not known to have arrived."""

    def __init__(self, psn: int, message: Message, size: int, path: Path, now: float) -> None:
        super().__init__(path, now)
        self.psn = psn
        self.message = message
        self.size = size  # nominal bytes
        self.first_sent = now
        self.resends = self.losses = self.nacks = 0  # the last are those that count towards the retry limit
        self.asks = False  # it must draw an answer of its own
        self.doubtful = False  # an earlier resend may still arrive, and its answer would look like this one's
        self.blamed: Path | None = None  # the path that its loss retired

    def answered_attempt(self, word: int) -> float | None:
        """When the attempt that a SACK or NACK answers was sent, if that is beyond doubt."""
        return self.sent if bool(self.resends) == bool(word & wire.RTX) and not self.doubtful else None


class Scoreboard:
    def __init__(self, first_psn: int) -> None:
        self.cack = first_psn - 1
        self.flight: dict[int, Outstanding] = {}  # oldest attempt first
        self.to_resend: dict[int, Outstanding] = {}
        self.asked: list[Outstanding] = []  # confirmed ones that had to draw an answer, until the requester looks
        self.delivered: list[Path] = []  # those of the packets that were confirmed, until the requester takes them
        self.recovered: list[tuple[Outstanding, bool]] = []  # likewise, those once given up on, and whether resent
        self.inflight_bytes = 0
        self.newest_delivered_sent = LONG_AGO
        self._confirmed = 0  # bit i: PSN cack + 1 + i is known to have arrived

    @property
    def confirmed_above_cack(self) -> int:
        return self._confirmed.bit_count()

    def give_up(self, packet: Outstanding, nacked: bool = False) -> None:
        packet.doubtful |= packet.resends > 0 and not nacked
        del self.flight[packet.psn]
        self.inflight_bytes -= packet.size
        packet.path.in_flight -= 1
        self.to_resend[packet.psn] = packet

    def clear(self) -> None:
        self.flight.clear()
        self.to_resend.clear()

    def confirm(self, cack: int, arrived: int) -> bool:
        """All up to `cack` has arrived, and each PSN `cack + 1 + i` whose bit i is set. True if any of it is new."""
        advance = cack - self.cack
        if advance >= 0:
            arrived = arrived << advance | (1 << advance) - 1
        else:
            arrived >>= -advance
        fresh = arrived & ~self._confirmed
        rest, psn = fresh, self.cack
        while rest:
            step = 1 if rest & 1 else (rest & -rest).bit_length()  # to the lowest bit that is set
            rest >>= step
            psn += step
            self._settle(psn)
        self._confirmed |= arrived
        if advance > 0:
            self._confirmed >>= advance
            self.cack = cack
        return bool(fresh)

    def _settle(self, psn: int) -> None:
        packet = self.flight.pop(psn, None)
        if packet is None:
            if (packet := self.to_resend.pop(psn, None)) is not None:
                self.recovered.append((packet, False))
            return
        self.inflight_bytes -= packet.size
        packet.path.in_flight -= 1
        self.delivered.append(packet.path)
        if packet.asks:
            self.asked.append(packet)
        if packet.resends:  # which attempt arrived is unknown, so it vouches for no path
            self.recovered.append((packet, True))
        elif packet.sent > packet.path.delivered_sent:
            packet.path.delivered_sent = packet.sent
            if packet.sent > self.newest_delivered_sent:
                self.newest_delivered_sent = packet.sent
