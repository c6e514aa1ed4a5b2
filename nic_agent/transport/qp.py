"""What every queue pair has, whatever its transport: posted work, completions, counters and the error state."""

import math
from abc import ABC, abstractmethod
from typing import Final

from nic_agent.codec.packets import Packet
from nic_agent.codec.wire import PSN_HALF, PSN_MASK
from nic_agent.config import ENDLESS_RETRIES, MAX_TIMEOUT_EXPONENT, TIMEOUT_UNIT_S, NicConfig, QpConfig
from nic_agent.policies.ev import NEVER
from nic_agent.transport.counters import QpCounters
from nic_agent.transport.gaps import GapLog
from nic_agent.transport.memory import Message, Region
from nic_agent.transport.work import MAX_RECEIVES, Completion, Status

Outbox = list[Packet]
STILL_WRITING_RTTS: Final = 25  # a QP counts as writing data for this long after its last write has completed


class WorkQueues:
    """The application's side of a QP. The requester drains its writes, and the responder its receives."""

    def __init__(self, qpn: int, first_psn: int, regions: dict[int, Region], now: float, nic: NicConfig) -> None:
        self.qpn, rtt_s = qpn, nic.timer_rtt_s
        self.mtu_bytes = nic.mtu_bytes
        self.first_psn = first_psn
        self.regions = regions
        self.counters = QpCounters()
        self.writes: list[Message] = []  # posted and not yet complete
        self.completions: list[Completion] = []
        self.error: Status | None = None
        self.error_time_s = NEVER
        self._causes: tuple[str | None, str | None] = (None, None)  # in a line, and as a traceback
        self.idle = GapLog(now, rtt_s)  # while no write was outstanding
        self.deliveries = GapLog(now, rtt_s)  # between packets that extended the data received in order
        self.arrivals = GapLog(now, rtt_s)  # between completed receives
        self.receives_posted = 0
        self._has_written_data = False
        self._still_writing_s = STILL_WRITING_RTTS * rtt_s
        self._receives_used = 0
        self._next_psn = first_psn
        self._msn = self._rqmsn = 0

    def writes_data(self, now: float) -> bool:
        """False for a QP that is idle, or sends only empty writes such as credits. It knows little of its paths."""
        is_busy = bool(self.writes) or now - self.idle.last < self._still_writing_s
        return self._has_written_data and is_busy and self.error is None

    def post_write(self, message: Message, now: float) -> bool:
        """False if the QP has failed, and so the write was flushed."""
        if not self.writes and self.error is None:
            self.idle.note(now)
        self.writes.append(message)
        if self.error is not None:
            self._complete_write(Status.FLUSHED, now)
            return False
        self._has_written_data = self._has_written_data or message.length > 0
        self._msn += 1
        message.number(self._next_psn, self._msn, self.mtu_bytes)
        self._next_psn = message.last_psn + 1
        if message.immediate is not None:
            self._rqmsn += 1
            message.rqmsn = self._rqmsn
        return True

    def complete_writes(self, msn: int | None, arrived_psn: int, now: float) -> list[Message]:
        """Complete the writes that a transport ACK covers. In RoCE its PSN alone says which."""
        done = []
        while self.writes and self.writes[0].last_psn <= arrived_psn:
            if msn is not None and (msn - self.writes[0].msn) & PSN_MASK >= PSN_HALF:
                break
            done.append(self._complete_write(Status.SUCCESS, now))
            self.idle.last = now
        return done

    def post_receives(self, count: int, now: float) -> None:
        self.receives_posted += count
        if self.error is not None:
            self._flush_receives(Status.FLUSHED, now)

    @property
    def has_receive(self) -> bool:
        return self._receives_used < self.receives_posted

    def deliver_immediate(self, immediate: int, length: int, now: float) -> bool:
        """False if no receive is posted."""
        if not self.has_receive:
            return False
        self.arrivals.note(now)
        self._complete_receive(Status.SUCCESS, length, immediate, now)
        return True

    def fail(self, status: Status, now: float, cause: str | None = None, traceback: str | None = None) -> None:
        """Enter the error state: the oldest write and the oldest receive take the error, and the rest are flushed."""
        if self.error is not None:
            return
        self.error, self.error_time_s, self._causes = status, now, (cause, traceback)
        self._flush_receives(status, now)
        while self.writes:
            self._complete_write(status, now)
            status = Status.FLUSHED

    def _flush_receives(self, status: Status, now: float) -> None:
        if self.receives_posted - self._receives_used > MAX_RECEIVES:
            self.receives_posted = self._receives_used + 1
        while self.has_receive:
            self._complete_receive(status, 0, None, now)
            status = Status.FLUSHED

    def _complete_write(self, status: Status, now: float) -> Message:
        write = self.writes.pop(0)
        self.completions.append(
            Completion(self.qpn, "write", status, write.wr_id, write.length, write.immediate, now, *self._causes)
        )
        return write

    def _complete_receive(self, status: Status, length: int, immediate: int | None, now: float) -> None:
        self.completions.append(
            Completion(self.qpn, "receive", status, self._receives_used, length, immediate, now, *self._causes)
        )
        self._receives_used += 1


class RetryTimer:
    """Waits one timeout for each linear retry, then twice as long each time up to a cap, then gives up."""

    def __init__(self, config: QpConfig, nic: NicConfig) -> None:
        self.linear = config.linear_retries
        self._longest_s = TIMEOUT_UNIT_S * 2**MAX_TIMEOUT_EXPONENT * nic.slow_motion
        endless = config.exponential_retries == ENDLESS_RETRIES
        self.limit = math.inf if endless else config.linear_retries + config.exponential_retries
        self.retries = 0
        self.started = NEVER

    def restart(self, now: float) -> None:
        """The peer made progress."""
        self.retries = 0
        self.started = now

    def deadline(self, timeout_s: float) -> float:
        return self.started + self.wait_s(timeout_s)

    def wait_s(self, timeout_s: float) -> float:
        """A wait as the backoff has stretched it by now."""
        if self.retries <= self.linear:
            return timeout_s
        return min(timeout_s * (1 << min(64, self.retries - self.linear)), max(timeout_s, self._longest_s))

    def expire(self, now: float) -> bool:
        """False once the retries are used up."""
        self.retries += 1
        self.started = now
        return self.retries <= self.limit


class Connection(ABC):
    """A connected QP, as the NIC drives it."""

    def __init__(self, work: WorkQueues, peer_address: bytes) -> None:
        self.work = work
        self.peer_address = peer_address
        # The NIC's own notes.
        self.touched = False  # something has happened to it since the last transmit
        self.due_s = NEVER  # its deadline when it was last touched
        self.ready = False  # it is in the line of those with data to send
        self.aborted = False  # it was ended from outside, or raised an exception, so its state cannot be trusted

    @abstractmethod
    def post(self, message: Message, now: float) -> None: ...

    @abstractmethod
    def receive(self, packet: Packet, now: float, waited_s: float) -> None:
        """Take a packet whose iCRC is right, or a trimmed one. It reached the NIC `waited_s` ago."""

    @abstractmethod
    def can_send(self) -> bool:
        """Whether a packet is waiting for nothing but room in a port."""

    def wants_turn(self) -> bool:
        """Whether to keep its place in the line of QPs, though other QPs may have to make way before it can send."""
        return self.can_send()

    @abstractmethod
    def send(self, now: float, room: list[int], limit: int) -> int:
        """Put up to `limit` data packets in the outbox, taking each off its port's `room`. Returns how many."""

    @abstractmethod
    def deadline(self) -> float: ...

    @abstractmethod
    def handle_timer(self, now: float) -> None: ...

    @abstractmethod
    def restamp(self, planned: float, actual: float) -> None:
        """The packets that were built at `planned` did not leave until `actual`."""

    @abstractmethod
    def plane_packets(self) -> list[int]: ...

    @abstractmethod
    def algorithm_counters(self) -> dict[str, float]: ...

    def entropy(self) -> int | None:
        """The flow label and UDP source port of a QP that keeps to one path. None if it sprays."""
        return None

    @abstractmethod
    def close(self) -> None:
        """Let go of the application's memory, and of anything that other QPs could use."""
