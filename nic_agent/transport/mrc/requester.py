"""The sending half of an MRC QP: sprays writes, reads the peer's answers, and resends what is missing."""

from typing import Final

from nic_agent.codec import wire
from nic_agent.codec.packets import Packet
from nic_agent.codec.records import Acknowledge, Sack
from nic_agent.codec.wire import PSN_MASK, NackReason
from nic_agent.config import Capabilities, NicConfig, QpConfig
from nic_agent.policies.algorithm import Algorithm
from nic_agent.policies.congestion import CongestionController
from nic_agent.policies.ev import LONG_AGO, NEVER, Path
from nic_agent.policies.events import Ack, Loss, Nack, Sent
from nic_agent.policies.last_hop import LastHopTrims
from nic_agent.policies.selection import PathSelector
from nic_agent.transport.memory import Message
from nic_agent.transport.mrc.probing import Probes
from nic_agent.transport.mrc.recovery import Recovery, latest_to_deliver
from nic_agent.transport.mrc.scoreboard import Outstanding, Scoreboard
from nic_agent.transport.mrc.writes import WriteSender
from nic_agent.transport.pacing import Pacer
from nic_agent.transport.qp import Outbox, WorkQueues
from nic_agent.transport.work import NAK_STATUS, Status

ASK_EVERY_RTTS: Final = 0.25  # a QP with a thin share of the NIC would take round trips to earn a SACK by bytes
JAM_TIMEOUTS: Final = 10
UNASKED_WINDOW: Final = 1 / 16  # less needs no SACK of its own: those for the rest will open the window


class Requester:
    """Asks its controller how much to send and its selector where, and tells both what became of each packet."""

    def __init__(
        self,
        nic: NicConfig,
        config: QpConfig,
        work: WorkQueues,
        peer_qpn: int,
        offered: Capabilities,
        controller: CongestionController,
        selector: PathSelector,
        outbox: Outbox,
    ) -> None:
        table, context = selector.table, controller.context
        self._work = work
        self._counters = work.counters
        self.table = table
        self.controller = controller
        self.selector = selector
        self._algorithms = (selector, controller)
        self._watch_sends = [each for each in self._algorithms if type(each).on_send is not Algorithm.on_send]
        self.sender = WriteSender(nic, table, config.timestamps, context.trimming, work.counters, outbox)
        self._offered = offered
        self._window_packets = offered.mpr * wire.MPR_PACKETS
        self._mtu, self._tick_s = nic.mtu_bytes, nic.timestamp_tick_s
        self._timestamps = config.timestamps
        self._unasked_share, self._unasked_bytes = UNASKED_WINDOW if "fewer_acks" in context.additions else 0.0, 0
        self._resends_on_proven = "proven_resend" in context.additions
        self._counts_trims = "free_trims" not in context.additions
        self._board = Scoreboard(work.first_psn)
        self._probes = Probes(
            table,
            work.counters,
            (work.qpn & 0xFFFF, peer_qpn & 0xFFFF),
            self.sender.dscp << 2,
            "reverse_detours" in context.additions,
            outbox,
        )
        self.recovery = Recovery(nic, config, context.additions, self._board, table, self._probes)
        self._last_hop_trims = LastHopTrims()
        self._pacer = Pacer(controller)
        self._unsent: list[Message] = []
        self._unacknowledged: Message | None = None  # all of it has arrived, but its transport ACK is overdue
        self._probed_last = False  # probes and packets take turns
        self._next_psn = work.first_psn
        self._completed_rqmsn = 0
        self._received_units = 0
        self._ask_again = self._delivered_s = LONG_AGO
        self._is_jammed = False  # stubs go first, so those of a fixed window can fill a slow link for good
        self._tell_selector()

    def post(self, message: Message, now: float) -> None:
        if not self._work.writes:
            self.recovery.on_progress(now)
            self.recovery.last_sent = self._delivered_s = now
        if self._work.post_write(message, now):
            self._unsent.append(message)

    def can_send(self) -> bool:
        if self._work.error is not None:
            return False
        return (bool(self.table.usable) and self._has_packet()) or self._has_probe()

    def send(self, now: float, room: list[int], limit: int) -> int:
        count, packets = 0, self._counters.packets
        waited = bool(self._work.writes) and self._awaits_only_its_turn()
        while count < limit and self._work.error is None:
            if self.table.changed:
                self._tell_selector()
            may_probe = self._has_probe()
            if may_probe and not self._probed_last and self._send_probe(now, room):
                self._probed_last = True
            elif self.table.usable and self._has_packet() and self._send_packet(now, room):
                self._probed_last = False
            elif not (may_probe and self._probed_last and self._send_probe(now, room)):
                break
            count += 1
        if self._counters.packets > packets:
            if self._watch_sends:
                self._pacer.check()
            self.recovery.last_sent = now
            if waited:
                self.recovery.hold(now)
        return count

    def _has_probe(self) -> bool:
        if not self._work.writes:
            return False
        if self._unacknowledged is not None:
            return True
        return bool(self._probes.queue) and self._probes.are_due(self.controller.window_bytes / self._mtu)

    def _has_packet(self) -> bool:
        board = self._board
        if self._pacer.until != NEVER or board.inflight_bytes >= self.controller.window_bytes:
            return False
        if self._is_jammed and board.flight:
            return False
        if board.to_resend and self._next_resend() is not None:
            return True
        return (
            bool(self._unsent)
            and self._next_psn <= board.cack + self._window_packets
            and self._unsent[0].rqmsn <= self._completed_rqmsn + self._offered.write_imm_limit
        )

    def _send_probe(self, now: float, room: list[int]) -> bool:
        """Or else the duplicate of a write's last packet, since only that draws a transport ACK again."""
        if (message := self._unacknowledged) is not None:
            if (path := latest_to_deliver(self.table.usable)) is None or message not in self._work.writes:
                self._unacknowledged = None
            elif room[path.port] > 0:
                self._unacknowledged = None
                room[path.port] -= 1
                self._counters.retransmits += 1
                self.sender.send(message, message.last_psn, wire.RTX | wire.ACK_REQUEST, path, now)
                return True
        return self._probes.are_due(self.controller.window_bytes / self._mtu) and self._probes.send(now, room)

    def _send_packet(self, now: float, room: list[int]) -> bool:
        board, controller = self._board, self.controller
        packet = self._next_resend() if board.to_resend else None
        if (path := self._pick(packet, now, room)) is None:
            return False
        if packet is not None:
            del board.to_resend[packet.psn]
            packet.path, packet.sent, packet.in_silence = path, now, False
            packet.resends += 1
            self._counters.retransmits += 1
            flags = wire.RTX | wire.ACK_REQUEST
        else:
            message, psn = self._unsent[0], self._next_psn
            self._next_psn = psn + 1
            if psn == message.last_psn:
                self._unsent.pop(0)
                size = (message.length - (psn - message.first_psn) * self._mtu + 3) & ~3
                size += self.sender.header_bytes + (0 if message.immediate is None else 4)
                flags = wire.ACK_REQUEST
            else:
                size = self.sender.header_bytes + self._mtu
                # The responder has no delayed-SACK timer, so the last packet before a pause must ask.
                window_bytes = controller.window_bytes
                pause = board.inflight_bytes + size + self._mtu > window_bytes
                pause = pause and self._unasked_bytes + size >= self._unasked_share * window_bytes
                flags = 0
                if pause or psn == board.cack + self._window_packets or now >= self._ask_again:
                    flags, self._ask_again = wire.ACK_REQUEST, now + ASK_EVERY_RTTS * self.table.rtt_s
            packet = Outstanding(psn, message, size, path, now)
        packet.asks = flags != 0
        self._unasked_bytes = 0 if flags else self._unasked_bytes + packet.size
        board.flight[packet.psn] = packet
        board.inflight_bytes += packet.size
        path.in_flight += 1
        room[path.port] -= 1
        self.sender.send(packet.message, packet.psn, flags, path, now)
        for algorithm in self._watch_sends:
            algorithm.on_send(Sent(now, path, packet.size, board.inflight_bytes, packet.resends > 0))
        if controller.pacing_bps is not None:
            self._pacer.on_send(packet.size, now)
        return True

    def _pick(self, resend: Outstanding | None, now: float, room: list[int]) -> Path | None:
        if resend is not None and resend.losses > 1 and self._resends_on_proven:
            proven = latest_to_deliver(self.table.usable)
            if proven is not None and proven is not resend.path and room[proven.port] > 0:
                return proven
        path = self.selector.pick(now, room, None if resend is None else resend.path)
        if path is None:
            self._check_not_stuck(room)
        elif not path.usable or room[path.port] <= 0:
            what = f"EV {path.ev}, which is not usable or has no room"
            raise ValueError(f"{self.selector.name} picked {what}; pick must return a usable Path with room")
        return path

    def restamp(self, planned: float, actual: float) -> None:
        for packet in reversed(self._board.flight.values()):
            if packet.sent != planned:
                break
            packet.sent = actual

    def close(self) -> None:
        self._unsent.clear()
        self._board.clear()

    def on_sack(self, sack: Sack, now: float) -> None:
        board, flags, offset, base, credit = self._board, sack.flags, sack.offset, sack.base, sack.credit
        cack = board.cack + wire.psn_distance(sack.cack, board.cack)
        arrived = sack.bitmap << (base - 1) if base > 0 else sack.bitmap >> (1 - base)
        trigger, answers_probe = None, flags & wire.SETH_PROBE_REPLY
        if not answers_probe:
            offset -= (offset & 0x8000) << 1
            trigger = board.flight.get(cack + offset)
            if offset > 0:
                arrived |= 1 << (offset - 1)
        if cack + arrived.bit_length() >= self._next_psn:
            return  # it speaks of packets that were never sent

        sent = None if trigger is None else trigger.answered_attempt(sack.word)
        if answers_probe:
            sent = self._probes.on_reply(offset)
        recovery, delivered_before = self.recovery, board.newest_delivered_sent
        if sack.mpr and self._offered.dynamic_mpr and cack > board.cack:
            self._window_packets = sack.mpr * wire.MPR_PACKETS
        if self._confirm(cack, arrived, now):
            recovery.on_progress(now)
            self._delivered_s, self._is_jammed = now, False
        units = (credit - self._received_units) & PSN_MASK
        if units < wire.PSN_HALF:  # not overtaken by a newer SACK
            self._received_units = credit & PSN_MASK
            recovery.fully_informed = cack == board.cack and sack.held & 0x7FFF <= board.confirmed_above_cack
        else:
            units = credit = 0

        marked = flags & wire.SETH_M_MASK == wire.SETH_SKIP
        left = now - recovery.rtt_s if sent is None else sent
        if (path := self.table.path_of(sack.echoed_entropy)) is not None:
            if marked:
                self._counters.marked += 1
                path.marks += 1
            elif flags & wire.SETH_M_MASK == wire.SETH_BAD_PATH:
                recovery.health.retire(path, now, now)
        rtt_s = self._sample(path, sent, sack.timestamp, now, self._timestamps and not answers_probe)
        delivered, board.delivered = board.delivered, []
        ack = Ack(now, path, left, rtt_s, marked, units << 8, board.inflight_bytes, delivered)
        if credit >> 24:
            ack.penalty, ack.restore = credit >> 24 & 0x7F, credit >> 31 == 1
            self.controller.on_penalty(ack)
        self.selector.on_ack(ack)
        self.controller.on_ack(ack)
        if sent is not None:
            board.newest_delivered_sent = max(board.newest_delivered_sent, sent)
            recovery.on_answer(path, sent, now)
        recovery.note_silence(delivered_before)
        if board.asked:
            self._probe_the_unanswered(trigger)
        for packet in recovery.find_losses(cack + base, now) if sent is not None else ():
            self._counters.lost += 1
            self._report_loss(packet, now)
        self._pacer.on_feedback(bool(board.flight), recovery.rtt_s, now)

    def _probe_the_unanswered(self, trigger: Outstanding | None) -> None:
        """A packet that arrived, but whose own answer did not, may show a path that is broken on the way back."""
        for packet in self._board.asked:
            if packet is not trigger and not packet.resends and self.table.may_probe(packet.path):
                self._probes.want(packet.path)
        self._board.asked.clear()

    def on_nack(self, answer: Packet, now: float) -> None:
        word, reason, entropy, _, _, psn, _, stamp = wire.NACK_BODY.unpack_from(answer.body)
        if reason == NackReason.UNEXP_EVENT:
            self._work.fail(Status.REMOTE_OPERATION_ERROR, now)
            return
        board, path = self._board, self.table.path_of(entropy)
        trimmed = reason in (NackReason.TRIMMED, NackReason.TRIMMED_LASTHOP)
        if trimmed and answer.udp_length == wire.PROBE_UDP_LENGTH:  # shorter than any write, and its PSN means nothing
            if path is not None and (probe := self._probes.on_trim(path)) is not None:
                self.recovery.on_alive(path, probe.sent, now)  # its stub has overtaken the queues, so it times nothing
            return
        packet = board.flight.get(board.cack + wire.psn_distance(psn, board.cack))
        if packet is None or bool(word & wire.RTX) != bool(packet.resends) or path is not packet.path:
            return
        rtt_s = self._sample(path, packet.answered_attempt(word), stamp, now, self._timestamps)
        board.give_up(packet, nacked=True)
        self.recovery.on_progress(now)
        nack = Nack(now, packet.path, packet.sent, rtt_s, packet.size, board.inflight_bytes, trimmed)
        if trimmed:
            self._counters.trimmed += 1
            packet.path.trims += 1
            if reason == NackReason.TRIMMED_LASTHOP:
                nack.last_hop, planes = True, self.table.live_planes.bit_count()
                nack.incast, nack.slow_port = self._last_hop_trims.note(packet.path.plane, planes)
        self._is_jammed = now - self._delivered_s > JAM_TIMEOUTS * self.recovery.timeout_s
        packet.nacks += self._counts_trims or not trimmed
        if packet.nacks > self.recovery.timer.limit:
            self._work.fail(Status.RETRY_EXCEEDED, now)
        for algorithm in self._algorithms:
            algorithm.on_nack(nack)
        self._pacer.on_feedback(bool(board.flight), self.recovery.rtt_s, now)

    def on_ack(self, answer: Acknowledge, now: float) -> None:
        word, aeth = answer.word, answer.aeth
        cack = self._board.cack + wire.psn_distance(word, self._board.cack)
        if cack >= self._next_psn:
            return
        self._confirm(cack, 0, now)
        for message in self._work.complete_writes(aeth, cack, now):
            self._completed_rqmsn = max(self._completed_rqmsn, message.rqmsn)
            self.recovery.on_progress(now)
        if (status := NAK_STATUS.get(aeth >> 24)) is not None:
            self._work.fail(status, now)

    def deadline(self) -> float:
        if self._work.error is not None:
            return NEVER
        # In pairs, because only those compile to plain comparisons.
        due = min(self._pacer.until, min(self.selector.timer_s, self.controller.timer_s))
        return min(due, self.recovery.deadline()) if self._work.writes else due

    def handle_timer(self, now: float) -> None:
        for algorithm in self._algorithms:
            if now >= algorithm.timer_s:
                algorithm.timer_s = NEVER
                algorithm.on_timer(now)
        self._pacer.on_timer(now)
        board, recovery = self._board, self.recovery
        if not self._work.writes or now < recovery.deadline():
            return
        if self._awaits_only_its_turn() and self.table.usable:
            recovery.hold(now)
            return
        is_timeout = now >= recovery.timer.deadline(recovery.timeout_s)
        recovery.on_expiry(now)
        if self._pacer.until == NEVER and board.inflight_bytes < self.controller.window_bytes:
            self._unacknowledged = next((w for w in reversed(self._work.writes) if w.last_psn <= board.cack), None)
        if is_timeout:
            self._on_timeout(now)

    def _on_timeout(self, now: float) -> None:
        """Resend one packet. The answers to the probes sort out the rest, and say which paths are to blame."""
        board = self._board
        self._counters.timeouts += 1
        self._is_jammed = False
        oldest = next((each for each in board.flight.values() if self.recovery.may_resend(each, now)), None)
        if not self.recovery.may_retry(now):
            self._work.fail(Status.RETRY_EXCEEDED, now)
            return
        if oldest is not None:
            board.give_up(oldest)
            oldest.losses += 1
            self._report_loss(oldest, now, timeout=True)
        while board.flight and board.inflight_bytes >= self.controller.window_bytes:  # the resend needs room too
            board.give_up(next(iter(board.flight.values())))

    def _tell_selector(self) -> None:
        """And keep the probes to the paths that need them and may have them."""
        table, probes = self.table, self._probes
        table.changed = False
        self.selector.on_paths()
        for path in table.retired:
            probes.want(path)
        if probes.queue:
            probes.queue = {path: None for path in probes.queue if table.may_probe(path)}

    def _check_not_stuck(self, room: list[int]) -> None:
        """A selector that declines when nothing could ever change its mind would hang the write for good."""
        usable = self.table.usable
        expects_progress = self._board.flight or self.selector.timer_s != NEVER
        if usable and not expects_progress and all(room[path.port] > 0 for path in usable):
            raise ValueError(f"{self.selector.name} picked no path, with nothing in flight and no timer set")

    def _next_resend(self) -> Outstanding | None:
        """A window that the peer has shrunk holds back resends too."""
        last = self._board.cack + self._window_packets
        for packet in self._board.to_resend.values():
            if packet.psn <= last:
                return packet
        return None

    def _sample(self, path: Path | None, sent: float | None, stamp: int, now: float, echoed: bool) -> float | None:
        """A round trip without the peer's service time, and as if on the longest path, so that only queues vary it."""
        if echoed:
            ticks, rest_s = divmod(now, self._tick_s)
            rtt_s = ((int(ticks) - stamp) & 0xFFFF) * self._tick_s + rest_s
        elif sent is not None:
            rtt_s = now - sent - (stamp * self._tick_s if self._offered.service_time else 0)
        else:
            return None
        return None if rtt_s <= 0 else rtt_s if path is None else rtt_s + path.shorter_s

    def _awaits_only_its_turn(self) -> bool:
        """Whether the peer owes no answer. Silence then says nothing about the fabric, and no timer may count it."""
        return not self._board.flight and self._work.writes[0].last_psn > self._board.cack

    def _report_loss(self, packet: Outstanding, now: float, timeout: bool = False) -> None:
        loss = Loss(now, packet.path, packet.sent, packet.size, self._board.inflight_bytes, timeout)
        for algorithm in self._algorithms:
            algorithm.on_loss(loss)
        self._pacer.check()

    def _confirm(self, cack: int, arrived: int, now: float) -> bool:
        is_new = self._board.confirm(cack, arrived)
        while self._board.recovered:
            packet, resent = self._board.recovered.pop()
            self._counters.recovered += 1
            self._counters.recovery_s += now - packet.first_sent
            self.recovery.on_recovered(packet, resent, now)
        return is_new
