"""Runs a traffic matrix. A flow has QPs and memory only while it lasts, so the cost follows the flows under way."""

import itertools
import random
from collections import Counter, defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from mrclab.lab import Completion, Lab
from mrclab.units import counted
from mrclab.workloads.buffers import Buffer, BufferPool
from mrclab.workloads.matrix import ENDLESS, Matrix, PlannedFlow, WaitingFlows
from mrclab.workloads.random_data import RandomData
from mrclab.workloads.stream import MESSAGE_BYTES, SLOTS
from mrclab.workloads.workload import Flow, Workload
from nic_agent.verbs.client import Nic
from nic_agent.verbs.pipe import Answer, R
from nic_agent.verbs.reports import QpHistory, QpTotals

DEFAULT_CONCURRENCY = 128
_POOL_SLACK = 65_521  # a prime: each message starts at another offset of its sender's data
_LastRecords = Callable[[], tuple[QpTotals, QpHistory]]
_ENDLESS_BYTES = 1 << 62  # more than any run can send


@dataclass(eq=False, slots=True)
class QpUse:
    """A connected QP, and the time for which flows have used it."""

    flow: Flow
    first_used_s: float | None = None
    released_s: float | None = None  # None while a flow has it
    user: "_Connection | None" = None
    # Once it has been destroyed: for each end, what waits for the last of its records.
    ended: tuple[_LastRecords, _LastRecords] | None = None


@dataclass(eq=False, slots=True)
class _RunningFlow:
    number: int
    planned: PlannedFlow
    size: int
    message_bytes: int
    messages: int
    posted: int = 0
    acknowledged: int = 0
    arrived: int = 0
    acknowledged_s: float = 0.0


@dataclass(eq=False, slots=True)
class _Connection:
    """The QPs of one flow, or of several that follow each other. Its counts are of messages, over all those flows."""

    first: PlannedFlow
    flows_left: int  # that have not ended, with those that are not due yet
    qps: list[QpUse] = field(default_factory=list)
    due: dict[_RunningFlow, None] = field(default_factory=dict)
    unposted: deque[_RunningFlow] = field(default_factory=deque)  # those of them with messages still to post
    sending: bool = False  # it counts towards its host's concurrency
    posted: int = 0
    acknowledged: int = 0
    arrived: int = 0


class MatrixTraffic(Workload):
    """Each flow is spread over up to `qps` QPs of its own. `options` go to `Lab.connect`.

    With `keep_qps`, they serve the pair's next flow afterwards. A host sends `concurrency` flows at once at most, and
    further ones wait their turn. A flow whose QP fails ends alone. The flows of one `connection` count as
    one in all that.
    """

    def __init__(
        self,
        lab: Lab,
        matrix: Matrix,
        *,
        qps: int = 1,
        keep_qps: bool = False,
        concurrency: int = DEFAULT_CONCURRENCY,
        seed: int | None = None,
        **options: Any,
    ) -> None:
        super().__init__(lab)
        self.matrix, self._planned = matrix, [*matrix.flows]
        self.starts_s: list[float | None] = [None] * len(matrix.flows)  # by flow, on the lab's clock
        self.ends_s: list[float | None] = [None] * len(matrix.flows)  # when the sender knew that all had arrived
        self.uses: list[QpUse] = []  # one for each of `flows`
        self._ended: list[QpUse] = []  # until they are taken
        self._qps, self._keep_qps, self._concurrency, self._options = qps, keep_qps, concurrency, options
        self._rng = random.Random(lab.seed(seed))
        timed = (number for number, flow in enumerate(matrix.flows) if not flow.trigger)
        self._timed = deque(sorted(timed, key=lambda number: matrix.flows[number].start_s))
        self._waiting = WaitingFlows(matrix)
        self._queued = defaultdict[str, deque[_Connection]](deque)  # by sender
        self._shared: dict[int, _Connection] = {}
        for flow in (flow for flow in matrix.flows if flow.connection):
            self._shared.setdefault(flow.connection, _Connection(flow, 0)).flows_left += 1
        self._sending = Counter[str]()
        self._running_flows = self._failed_flows = 0
        self._first_failure = ""
        self._idle = defaultdict[tuple[str, str], list[QpUse]](list)  # by pair
        self._by_qpn: dict[tuple[str, int], QpUse] = {}  # under both ends
        self._serials = itertools.count()
        self._messages: dict[int, tuple[_RunningFlow, int, int, Buffer]] = {}  # by immediate; offset, length, target
        self._unacknowledged: dict[int, _RunningFlow] = {}  # likewise
        try:
            self._data, self._buffers = self._register()
            self._connect_first()
        except BaseException:
            self.close()
            raise

    def start(self, now: float) -> None:
        self.started_s = self.finished_s = now
        self._start_timed(0.0)

    def on_timer(self, now: float) -> None:
        self._start_timed(max(now - self.started_s, self.matrix.flows[self._timed[0]].start_s))

    def on_completion(self, host: str, completion: Completion) -> None:
        use = self._by_qpn.get((host, completion.qpn))
        if use is None or (connection := use.user) is None:  # its flow has failed
            return
        if completion.kind == "receive":
            running, offset, length, buffer = self._messages.pop(completion.immediate or 0)
            data = self._data[running.planned.source]
            self.check(buffer.memory[: completion.length], data.content, data.start + offset, length)
            self._buffers[host].give_back(buffer, length)
            running.arrived += 1
            connection.arrived += 1
            trigger = running.planned.recv_done_trigger * (running.arrived == running.messages)
        else:
            running = self._unacknowledged.pop(completion.immediate or 0)
            running.acknowledged += 1
            connection.acknowledged += 1
            running.acknowledged_s = max(running.acknowledged_s, completion.time_s)
            trigger = running.planned.send_done_trigger * (running.acknowledged == running.messages)
        self.finished_s = max(self.finished_s, completion.time_s)
        due = self._waiting.activate(trigger)
        self._post(connection)
        if running.arrived == running.acknowledged == running.messages:
            self.ends_s[running.number] = running.acknowledged_s
            self._end(connection, [running], due, completion.time_s)
        elif due:
            self._begin(due, completion.time_s)

    def on_failed_completion(self, host: str, completion: Completion) -> None:
        use = self._by_qpn.get((host, completion.qpn))
        if use is None:
            return
        if (connection := use.user) is None:
            self._idle[use.flow.source, use.flow.destination].remove(use)
            self._destroy(use)
            return
        self._release(connection, completion.time_s, reusable=False)
        if connection.sending:
            connection.unposted.clear()
            self.finished_s = max(self.finished_s, completion.time_s)
            self._failed_flows += len(connection.due)
            pair = f"from {use.flow.source} to {use.flow.destination}"
            self._first_failure = self._first_failure or f"{pair}: {self.note_failure(host, completion)}"
            self.error = f"{counted(self._failed_flows, 'flow')} failed, the first {self._first_failure}"
            self._end(connection, [*connection.due], [], completion.time_s)

    def by_flow(self, ask: Callable[[Nic], Answer[dict[int, R]]]) -> list[tuple[R, R]]:
        """`flows` and `uses` lose those that have been destroyed."""
        self.uses = [use for use in self.uses if use.ended is None]
        self.flows[:] = [use.flow for use in self.uses]
        return super().by_flow(ask)

    def take_ended(self) -> list[QpUse]:
        """The QPs that have been destroyed since the last call."""
        ended, self._ended = self._ended, []
        return ended

    def _destroy(self, use: QpUse) -> None:
        """Waiting for the answers now would hold up the next flows."""
        near, far = use.flow.near, use.flow.far
        del self._by_qpn[near.context.host, near.qpn], self._by_qpn[far.context.host, far.qpn]
        use.ended = near.ask_end(), far.ask_end()
        self._ended.append(use)

    def _register(self) -> tuple[dict[str, RandomData], dict[str, BufferPool]]:
        """Make each sender's random data, and each receiver's buffers."""
        received = Counter[str]()
        for flow in self.matrix.flows:
            received[flow.destination] += _size_of(flow)
        data = {host: RandomData(self.nic(host), size, self._rng) for host, size in data_sizes(self.matrix).items()}
        return data, {host: BufferPool(self.nic(host), total) for host, total in received.items()}

    def _connect_first(self) -> None:
        """Connect the flows that are due at once, which on the wall clock would otherwise start late."""
        counts, seen = Counter[str](), set[int]()
        for flow in itertools.takewhile(lambda flow: not flow.start_s, map(self.matrix.flows.__getitem__, self._timed)):
            if flow.connection and flow.connection in seen:
                continue
            seen.add(flow.connection)
            counts[flow.source] += 1
            if counts[flow.source] <= self._concurrency:
                self._idle[flow.source, flow.destination] += [self._connect(flow) for _ in range(self._qps_of(flow))]

    def _cut(self, size: int) -> tuple[int, int]:
        """Return the size of a flow's messages and their number, such that its QPs get even shares."""
        mtu = self.lab.topology.mtu
        packets = -(-size // mtu)
        turns = -(-size // (self._qps * MESSAGE_BYTES))
        message_bytes = -(-packets // (turns * self._qps)) * mtu
        return message_bytes, -(-size // message_bytes)

    def _qps_of(self, flow: PlannedFlow) -> int:
        return self._qps if flow.connection else min(self._qps, self._cut(_size_of(flow))[1])

    def _connect(self, planned: PlannedFlow) -> QpUse:
        flow = self.connect(planned.source, planned.destination, seed=self._rng.getrandbits(32), **self._options)
        self.uses.append(use := QpUse(flow))
        self._by_qpn[flow.source, flow.near.qpn] = self._by_qpn[flow.destination, flow.far.qpn] = use
        return use

    def _start_timed(self, until_s: float) -> None:
        flows, due = self.matrix.flows, []
        while self._timed and flows[self._timed[0]].start_s <= until_s:
            due.append(self._timed.popleft())
        if self._timed:
            self.set_timer(self.started_s + flows[self._timed[0]].start_s)
        if due:
            self._begin(due, self.started_s + flows[due[0]].start_s)

    def _begin(self, numbers: list[int], due_s: float, queued: _Connection | None = None) -> None:
        """All are connected before any is posted, so that they set out together. `queued` has had its wait."""
        admitted = [queued] if queued is not None and self._admit(queued) else []
        for number in numbers:
            planned = self._planned[number]
            connection = self._shared.get(planned.connection) or _Connection(planned, 1)
            was_idle, size = not connection.due, _size_of(planned)
            running = _RunningFlow(number, planned, size, *self._cut(size))
            connection.due[running] = None
            connection.unposted.append(running)
            self._running_flows += 1
            if connection.sending or (was_idle and self._admit(connection)):
                admitted.append(connection)
        now = self.lab.now()
        for number in numbers:
            self.starts_s[number] = now
        for connection in admitted:
            for use in connection.qps:
                use.user, use.released_s = connection, None
                use.first_used_s = now if use.first_used_s is None else use.first_used_s
            self._post(connection)
        if admitted and self.driver is not None:
            self.driver.note_done(due_s)

    def _admit(self, connection: _Connection) -> bool:
        """Give it QPs, or else a place in its sender's queue."""
        planned = connection.first
        if self._sending[planned.source] >= self._concurrency:
            self._queued[planned.source].append(connection)
            return False
        self._sending[planned.source] += 1
        idle, connection.sending = self._idle[planned.source, planned.destination], True
        for _ in range(self._qps_of(planned) - len(connection.qps)):
            connection.qps.append(idle.pop() if idle else self._connect(planned))
        return True

    def _post(self, connection: _Connection) -> None:
        while connection.unposted and connection.posted < min(connection.arrived, connection.acknowledged) + SLOTS:
            planned = (running := connection.unposted[0]).planned
            length = min(running.message_bytes, running.size - running.posted * running.message_bytes)
            immediate = next(self._serials) % (1 << 32)
            offset, buffer = immediate * 104_729 % _POOL_SLACK, self._buffers[planned.destination].take(length)
            self._messages[immediate], self._unacknowledged[immediate] = (running, offset, length, buffer), running
            connection.qps[connection.posted % len(connection.qps)].flow.near.post_write(
                self._data[planned.source].region,
                buffer.address,
                buffer.key,
                offset=offset,
                length=length,
                immediate=immediate,
            )
            connection.posted += 1
            running.posted += 1
            if running.posted == running.messages:
                connection.unposted.popleft()

    def _release(self, connection: _Connection, time_s: float, reusable: bool) -> None:
        """The buffers of a failed flow are never used again, since its packets may still be on their way."""
        for use in connection.qps:
            use.user, use.released_s = None, time_s
            if reusable:
                self._idle[use.flow.source, use.flow.destination].append(use)
            else:
                self._destroy(use)
        connection.qps = []
        connection.posted = connection.acknowledged = connection.arrived = 0

    def _end(self, connection: _Connection, ended: list[_RunningFlow], triggered: list[int], time_s: float) -> None:
        for running in ended:
            del connection.due[running]
        connection.flows_left -= len(ended)
        self._running_flows -= len(ended)
        if not connection.flows_left:
            self._release(connection, time_s, self._keep_qps)
        next_in_turn = None
        if not connection.due:
            connection.sending, queued = False, self._queued[connection.first.source]
            self._sending[connection.first.source] -= 1
            next_in_turn = queued.popleft() if queued else None
        if triggered or next_in_turn:
            self._begin(triggered, time_s, next_in_turn)
        self._after_flows([running.number for running in ended], time_s)

    def _after_flows(self, numbers: list[int], time_s: float) -> None:
        """They have arrived, or failed."""
        self.done = not self._running_flows and not self._timed


def data_sizes(matrix: Matrix) -> dict[str, int]:
    """How much random data each sender has to write from."""
    largest = Counter[str]()
    for flow in matrix.flows:
        largest[flow.source] = max(largest[flow.source], _size_of(flow))
    return {host: min(size, MESSAGE_BYTES) + _POOL_SLACK for host, size in largest.items()}


def _size_of(flow: PlannedFlow) -> int:
    return _ENDLESS_BYTES if flow.size == ENDLESS else flow.size
