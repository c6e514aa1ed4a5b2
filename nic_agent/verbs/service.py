"""One NIC as its host has it: the state machine, the sessions that use it, and the pace at which the host feeds it."""

import itertools
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import replace
from operator import attrgetter
from typing import Final

from nic_agent.codec.packets import Packet
from nic_agent.codec.routes import Denylist
from nic_agent.config import NicConfig
from nic_agent.policies.ev import LONG_AGO, NEVER
from nic_agent.transport.core import NicCore
from nic_agent.transport.counters import QpCounters
from nic_agent.transport.mrc.connection import MrcConnection
from nic_agent.transport.qp import Outbox, WorkQueues
from nic_agent.transport.work import Completion
from nic_agent.verbs.reports import DeviceCounters, NicReport, QpReport

_DUE: Final = attrgetter("due_s")
_GONE: Final = Packet(0)
_MOST_GONE: Final = 64


class NicService:
    """What both engines drive. Like the core, it takes the time as an argument."""

    def __init__(self, config: NicConfig, seed: int | None = None) -> None:
        self.core = NicCore(config, seed)
        self.device = DeviceCounters()
        self.next_due_s = NEVER  # of the frames that are still on their way
        self._held: list[Packet] = []  # those frames, earliest first,
        self._taken = 0  # after this many that are gone
        self.slowness = 1.0  # of the host: it feeds its NIC this many times below line rate
        self.conditions_version = 0
        self.regions = 0
        self.profile_ids = itertools.count(1)
        self.peers: dict[int, str] = {}  # by QPN: the address that a connected QP writes to
        self.mailboxes: dict[int, Callable[[Completion], None]] = {}  # by port: see `Session.open_mailbox`
        self._qps: dict[int, tuple[WorkQueues, Callable[[Completion], None]]] = {}
        self._ended = QpCounters()  # the totals of QPs that are gone
        self._fed_until = LONG_AGO

    def adopt(self, work: WorkQueues, complete: Callable[[Completion], None]) -> None:
        """`complete` gets the QP's completions."""
        self._qps[work.qpn] = work, complete

    def destroy_qp(self, qpn: int) -> None:
        self._ended += self._qps.pop(qpn)[0].counters
        self.peers.pop(qpn, None)
        self.core.destroy_qp(qpn)

    def set_conditions(self, now: float, denylist: Denylist, slowness: float) -> None:
        self.slowness = slowness
        if denylist != self.core.ports.denylist:
            self.core.set_denylist(denylist, now)

    def arrive(self, packet: Packet, time_s: float) -> None:
        """Links carry a frame at once, so it is held here for its path's latency."""
        if (latency_s := self.core.latencies.of(packet.source, packet.entropy >> 16)) is None:
            self.core.receive(packet, time_s)
            return
        held, packet.due_s = self._held, time_s + latency_s
        if len(held) > self._taken and packet.due_s < held[-1].due_s:
            held.insert(bisect_right(held, packet.due_s, self._taken, key=_DUE), packet)
        else:
            held.append(packet)
        if packet.due_s < self.next_due_s:
            self.next_due_s = packet.due_s

    def receive_due(self, now: float) -> None:
        """Give the NIC the packets whose latency has passed."""
        held = self._held
        while self.next_due_s <= now:
            first, held[self._taken] = held[self._taken], _GONE
            self._taken += 1
            self.next_due_s = held[self._taken].due_s if self._taken < len(held) else NEVER
            if self._taken == _MOST_GONE:
                del held[:_MOST_GONE]
                self._taken = 0
            self.core.receive(first, now, now - first.due_s)

    def transmit(self, now: float, room: list[int]) -> Outbox:
        """Run the timers, and return the frames to send. At most `room[p]` data frames go to plane p."""
        if self.slowness == 1:
            budget = 0
            for frames in room:
                budget += frames
            return self.core.transmit(now, room, budget)
        config, frame_s = self.core.config, self._feeding_s
        self._fed_until = max(self._fed_until, now - max(config.port_queue_frames * config.frame_s, 2 * frame_s))
        packets = self.core.transmit(now, room, min(sum(room), int((now - self._fed_until) / frame_s + 1e-6)))
        self._fed_until += frame_s * sum(each.frame_bytes for each in packets) / config.frame_bytes
        return packets

    def next_feed(self) -> float:
        """When a slow host has its next frame ready."""
        return NEVER if self.slowness == 1 else self._fed_until + self._feeding_s

    def deliver_completions(self) -> None:
        if not self.core.has_completions:
            return
        for completion in self.core.take_completions():
            if (owner := self._qps.get(completion.qpn)) is not None:
                owner[1](completion)

    def qp_report(self, work: WorkQueues, now: float) -> QpReport:
        connection, counters = self.core.connection(work.qpn), work.counters.copy()
        used, retirements = min(1, counters.packets), 0
        if connection is None:
            return QpReport(now, counters, work.error, [], used)
        window_bytes = rtt_s = None
        if isinstance(connection, MrcConnection) and (requester := connection.started) is not None:
            used, window_bytes, rtt_s = 0, float(requester.controller.window_bytes), requester.recovery.rtt_s
            for path in requester.table.paths:
                used += path.packets > 0
                retirements += path.retirements
        planes, entropy, algorithms = connection.plane_packets(), connection.entropy(), connection.algorithm_counters()
        return QpReport(now, counters, work.error, planes, used, retirements, entropy, window_bytes, rtt_s, algorithms)

    def report(self, now: float) -> NicReport:
        core = self.core
        transports: dict[str, set[str]] = {}
        for qpn, peer in self.peers.items():
            if self._qps[qpn][0].writes_data(now):
                is_mrc = isinstance(core.connection(qpn), MrcConnection)
                transports.setdefault(peer, set()).add("mrc" if is_mrc else "roce")
        return NicReport(
            time_s=now,
            totals=sum((work.counters for work, _ in self._qps.values()), self._ended),
            frames=replace(core.counters),
            device=replace(self.device),
            ports_up=[bool(core.ports.mask >> plane & 1) for plane in range(len(core.config.ports))],
            slowness=self.slowness,
            qps=len(self._qps),
            regions=self.regions,
            writing_to=sorted({peer for qpn, peer in self.peers.items() if self._qps[qpn][0].counters.packets}),
            data_to={peer: sorted(names) for peer, names in sorted(transports.items())},
        )

    @property
    def _feeding_s(self) -> float:
        return self.slowness * self.core.config.frame_s / len(self.core.config.ports)
