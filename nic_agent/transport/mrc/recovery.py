"""Loss recovery: which packets and probes are gone, what that says about their paths, and the QP's one timer.

Sprayed packets overtake each other all the time, so a hole in a SACK proves nothing. Loss is judged by comparing send
times with each other, never with the clock: a peer that is merely slow loses nothing. When no answers come to compare
with, the timer sends probes to draw some. docs/protocol.md has the rules, under "Recovery".
"""

from collections.abc import Sequence
from typing import Final

from nic_agent.config import UNSHAPED_RTT_S, NicConfig, QpConfig
from nic_agent.policies.ev import LONG_AGO, Cause, EvState, Path
from nic_agent.policies.health import PathHealth
from nic_agent.policies.table import EvTable
from nic_agent.transport.mrc.probing import Probes
from nic_agent.transport.mrc.responder import BITMAP_BITS
from nic_agent.transport.mrc.scoreboard import Attempt, Outstanding, Scoreboard
from nic_agent.transport.qp import RetryTimer

JITTER_RTTS: Final = 0.25
MARGIN_RTTS: Final = 0.4
SILENCE_RTTS: Final = 0.5  # if nothing that left in so long arrives, the fault is no single path's
PROBES_PER_SILENCE: Final = 64  # in a long silence, probes are this part of it apart, however long the timeout is
TIMEOUT_RTTS: Final = 3.0  # beyond the measured round trip


def latest_to_deliver(paths: Sequence[Path]) -> Path | None:
    return max(paths, key=lambda path: path.delivered_sent, default=None)


class Recovery:
    def __init__(
        self,
        nic: NicConfig,
        config: QpConfig,
        additions: frozenset[str],
        board: Scoreboard,
        table: EvTable,
        probes: Probes,
    ) -> None:
        self.health = PathHealth(table, config.retire_evs, additions)
        self.timer = RetryTimer(config, nic)
        self.last_sent = LONG_AGO  # a packet, or the timer's probes
        self.rtt_s = table.routes.rtt_s  # measured, and smoothed
        # Whether every packet that the peer holds has been reported. If not, a SACK was lost, and a packet that
        # looks missing may have arrived.
        self.fully_informed = True
        self._board, self._table, self._probes = board, table, probes
        self._gives_doubt, self._surveys = "benefit_of_doubt" in additions, "survey" in additions
        self._resends_quickly = "quick_resends" in additions
        self._given_timeout_s, self._unshaped = config.ack_timeout_s, not nic.rtt_s
        routes = table.routes
        self._deepest_queue_s = 0.0 if config.ack_timeout_s else routes.reach.switch_queue_s
        # A queue can fill before any answer has shown it, and a short path overtakes a long one.
        queue_rtts = 1.0 if self._unshaped else min(1.0, routes.reach.switch_queue_s / table.rtt_s)
        self._reorder_rtts = MARGIN_RTTS + queue_rtts + (routes.rtt_s - routes.shortest_rtt_s) / table.rtt_s
        self._progress_s = self._owed_until = LONG_AGO
        self._answered_sent = LONG_AGO  # of the latest to leave that was answered
        self._answered_rtt_s = 0.0

    @property
    def timeout_s(self) -> float:
        return self._given_timeout_s or max(self.rtt_s, self._table.rtt_s) + TIMEOUT_RTTS * self._table.rtt_s

    def deadline(self) -> float:
        """Probes are due once an answer is overdue, and a resend once there has been no progress for the timeout."""
        wait_s = max(self.timer.wait_s(self._overdue_s()), (self.last_sent - self._progress_s) / PROBES_PER_SILENCE)
        return min(self.last_sent + wait_s, self.timer.deadline(self.timeout_s))

    def on_progress(self, now: float) -> None:
        self.timer.restart(now)
        self._progress_s = self._owed_until = now

    def hold(self, now: float) -> None:
        """The peer has owed no answer since the last progress or loss, so that time does not count as silence."""
        self.timer.started += now - self._owed_until
        self.last_sent = self._owed_until = now

    def may_retry(self, now: float) -> bool:
        """Count a timeout. However many there are, a QP does not give up while its packets may stand in queues."""
        self._owed_until = now
        return self.timer.expire(now) or now - self._progress_s < 2 * self._deepest_queue_s

    def may_resend(self, packet: Outstanding, now: float) -> bool:
        """As published, SACKs may resend a packet once, and each further try waits for a timeout of its own."""
        return self._resends_quickly or not packet.losses or now >= packet.sent + self.timer.wait_s(self.timeout_s)

    def on_answer(self, path: Path | None, sent: float, now: float) -> None:
        """The peer has answered a packet or a probe that left at `sent`."""
        self.rtt_s += (now - sent - self.rtt_s) / 8
        if self._unshaped:
            self._table.rtt_s = max(UNSHAPED_RTT_S, self.rtt_s)
        if sent > self._answered_sent:
            self._answered_sent, self._answered_rtt_s = sent, now - sent
        if path is not None:
            path.rtt_s, path.delivered_sent = now - sent, max(path.delivered_sent, sent)
            if path.penalty:
                self.on_alive(path, sent, now)

    def on_alive(self, path: Path, sent: float, now: float) -> None:
        self.health.on_answer(path, sent, now)
        if path.state is EvState.ASSUMED_BAD and self._table.is_live(path):
            self._probes.want(path)

    def note_silence(self, before: float) -> None:
        """The newest delivery had left at `before`. If the next left much later, blame no path for losses between."""
        after, silence_s = self._board.newest_delivered_sent, SILENCE_RTTS * self._table.rtt_s
        if after - before > silence_s:
            for packet in self._board.flight.values():
                packet.in_silence |= before < packet.sent < after
            for probe in self._probes.flight.values():  # which may have waited for room behind the one that arrived
                probe.in_silence |= before + silence_s < probe.sent < after - silence_s

    def find_losses(self, first_reported: int, now: float) -> list[Outstanding]:
        """Give up on what is lost, and tell its path. The latest SACK's bitmap starts at that PSN."""
        board, lost = self._board, []
        jitter_s = JITTER_RTTS * self._table.rtt_s
        for packet in board.flight.values():
            if self._answered_sent - packet.sent <= jitter_s:
                break
            is_overtaken = self.fully_informed and packet.path.delivered_sent - packet.sent > jitter_s
            if (is_overtaken or self._is_overdue(packet)) and self.may_resend(packet, now):
                lost.append(packet)
        for packet in lost:
            board.give_up(packet)
            self._owed_until = now
            packet.losses += 1
            packet.path.losses += 1
            is_reported = packet.psn == board.cack + 1 or 0 <= packet.psn - first_reported < BITMAP_BITS
            if self._blame(packet, now, self.fully_informed or is_reported):
                packet.blamed = packet.path
        if self._probes.flight:
            for probe in [each for each in self._probes.flight.values() if self._is_overdue(each)]:
                self._lose_probe(probe, now)
        return lost

    def on_recovered(self, packet: Outstanding, resent: bool, now: float) -> None:
        """Undo a retirement if the packet is confirmed too early for it to be the resend that arrived."""
        is_late = not resent or now - packet.sent < 0.9 * self._table.routes.shortest_rtt_s
        if packet.blamed is not None and is_late and self._gives_doubt:
            self.health.restore(packet.blamed, Cause.ARRIVED_LATE, now)

    def on_expiry(self, now: float) -> None:
        """End the probes that are overdue, and probe the path that answered last and those that owe an answer.

        If that has been done before with no progress since, probe all others too.
        """
        table, probes, overdue_s = self._table, self._probes, self._overdue_s()
        for probe in [each for each in probes.flight.values() if now - each.sent >= overdue_s + self._slower_s(each)]:
            probe.in_silence |= probe.sent > self._answered_sent + SILENCE_RTTS * table.rtt_s
            self._lose_probe(probe, now)
        is_stuck, self.last_sent = now - self._progress_s > 1.5 * overdue_s, now
        owing = [packet.path for packet in self._board.flight.values()]
        if (
            witness := latest_to_deliver([path for path in table.paths if path.healthy and table.is_live(path)])
        ) is not None:
            probes.want(witness, first=True)
        for path in (*owing, *(table.paths if is_stuck and self._surveys else ())):
            if table.may_probe(path):
                probes.want(path)

    def _overdue_s(self) -> float:
        rtt_s = self._table.rtt_s
        return max(1.05 * self._reorder_rtts * rtt_s, max(self.rtt_s, self._answered_rtt_s) + MARGIN_RTTS * rtt_s)

    def _slower_s(self, attempt: Attempt) -> float:
        """By how much its path is known to be slower than the one that answered last."""
        return max(0.0, attempt.path.rtt_s - self._answered_rtt_s - JITTER_RTTS * self._table.rtt_s)

    def _is_overdue(self, attempt: Attempt) -> bool:
        """Whether something that left so much later was answered that no queue explains the gap."""
        return self._answered_sent - attempt.sent > self._reorder_rtts * self._table.rtt_s + self._slower_s(attempt)

    def _lose_probe(self, probe: Attempt, now: float) -> None:
        del self._probes.flight[probe.path]
        self._blame(probe, now, is_certain=probe.path.delivered_sent < probe.sent)  # or its answer may be what was lost

    def _blame(self, attempt: Attempt, now: float, is_certain: bool) -> bool:
        """True if the loss retires its path. Either way, a probe will tell more."""
        path, is_probe = attempt.path, not isinstance(attempt, Outstanding)
        if self._table.may_probe(path):
            self._probes.want(path)
        is_exempt = self._gives_doubt and path.healthy and (attempt.in_silence or not is_certain)
        return not is_exempt and self.health.on_loss(path, attempt.sent, now, is_probe)
