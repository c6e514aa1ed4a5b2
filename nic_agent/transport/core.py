"""The whole NIC as a state machine. It owns no socket and reads no clock.

receive(packet, now)     a packet arrived
transmit(now, room)      run the timers, and return the packets to send
deadline()               when transmit is next needed, if nothing arrives first
"""

import random
from collections import deque
from collections.abc import Iterable
from functools import partial
from typing import Final

from nic_agent.codec import wire
from nic_agent.codec.packets import Packet
from nic_agent.codec.parser import Parser
from nic_agent.codec.routes import Denylist, Routes, packed
from nic_agent.config import Capabilities, NicConfig, PeerConfig, QpConfig
from nic_agent.policies.ev import LONG_AGO, NEVER
from nic_agent.policies.ev_event import EvEvent
from nic_agent.policies.profiles import EvRules
from nic_agent.policies.registry import REGISTRY
from nic_agent.policies.table import EvTable
from nic_agent.transport.counters import NicCounters
from nic_agent.transport.echo import Echoes
from nic_agent.transport.endpoint import Endpoint
from nic_agent.transport.failures import explain
from nic_agent.transport.latency import Latencies
from nic_agent.transport.memory import Message, Region
from nic_agent.transport.mrc.connection import MrcConnection, full_window_bytes
from nic_agent.transport.mrc.peer import Peer, Ports
from nic_agent.transport.notices import AsyncEvent, EvEventQueue, NodeEvEvent
from nic_agent.transport.qp import Connection, Outbox, WorkQueues
from nic_agent.transport.roce.connection import RoceConnection, SharedWindow
from nic_agent.transport.work import Completion, Status

_FIRST_QPN: Final = 0x100
_PORT_EVENTS_KEPT: Final = 1024


def _has_any(room: list[int]) -> bool:
    for frames in room:  # noqa: SIM110 - quicker than `any`
        if frames > 0:
            return True
    return False


class NicCore:
    """One NIC's queue pairs and peers. An exception in one QP ends that QP, and no other."""

    def __init__(self, config: NicConfig, seed: int | None = None) -> None:
        self.config = config
        self.counters = NicCounters()
        self._address = config.packed_address
        self._rng = random.Random(seed)
        self.parser = Parser(self._address, config.udp_port, config.trim_dscps)
        self._outbox: Outbox = []
        self.echoes = Echoes(config, self._outbox)
        self.endpoint = Endpoint(config, self._outbox)
        self.ev_events = EvEventQueue()
        self.profiles: dict[int, EvRules] = {}  # those that a controller has made, by id
        self.port_events: deque[tuple[int, AsyncEvent]] = deque(maxlen=_PORT_EVENTS_KEPT)  # with the ports' version
        self.latencies = Latencies(config)
        self.ports = Ports(mask=(1 << len(config.ports)) - 1)
        self._carrier, self._disabled = self.ports.mask, 0  # masks of ports
        self._peers: dict[bytes, Peer] = {}
        self._windows: dict[bytes, SharedWindow] = {}
        self._created: dict[int, tuple[WorkQueues, QpConfig, EvRules]] = {}
        self._connections: dict[int, Connection] = {}  # by QPN
        self._checked: QpConfig | None = None  # the last one that was found to be in order
        self._last_tables: dict[bytes, EvTable] = {}
        self._last_qpn = self._rng.randrange(_FIRST_QPN, wire.PSN_MASK)
        self._touched: list[Connection] = []  # something happened to these since the last transmit
        self._ready: list[Connection] = []  # these have data to send, and take turns
        self._completions: list[Completion] = []
        self._deadline = NEVER
        self._remapping_until = LONG_AGO
        self._is_in_use = False  # a QP has sent or received, so a lost port means remapping

    def create_qp(self, config: QpConfig, regions: dict[int, Region], now: float = 0.0) -> WorkQueues:
        """A QP whose peer may write to `regions`. QPNs are not reused, so an old connection's packets find no QP."""
        if config is not self._checked:
            config.check()
            REGISTRY.controller(config.congestion_control)
            REGISTRY.selector(config.path_selection)
            self._checked = config
        if config.ev_profile and config.ev_profile not in self.profiles:
            raise ValueError(f"there is no EV profile {config.ev_profile}; its controller may have been closed")
        profile = self.profiles[config.ev_profile] if config.ev_profile else EvRules(0, config.pinned_evs, config.evs)
        self._last_qpn = max(_FIRST_QPN, (self._last_qpn + 1) & wire.PSN_MASK)
        first_psn = self._rng.getrandbits(24) if config.first_psn is None else config.first_psn & wire.PSN_MASK
        work = WorkQueues(self._last_qpn, first_psn, regions, now, self.config)
        self._created[work.qpn] = (work, config, profile)
        return work

    def connect(
        self,
        qpn: int,
        peer_config: PeerConfig,
        peer_qpn: int,
        peer_psn: int,
        now: float,
        seed: int | None = None,
        offered: Capabilities | None = None,
    ) -> None:
        """`offered` is the capabilities of the peer's QP, which by default are the same as this one's."""
        if qpn in self._connections:
            raise ValueError(f"QP {qpn} is already connected")
        work, config, profile = self._created[qpn]
        seed = self._rng.getrandbits(64) if seed is None else seed
        address = packed(peer_config.address)
        self.latencies.learn(peer_config)
        if config.transport == "roce":
            window = self._windows.setdefault(address, SharedWindow(full_window_bytes(peer_config.reach)))
            window.users += 1
            routes, rng = Routes(self.config, peer_config), random.Random(seed)
            self._connections[qpn] = RoceConnection(
                self.config, config, work, routes, peer_qpn, peer_psn, window, self.ports.mask, self._outbox, rng, now
            )
            return
        peer = self._peers.get(address)
        if peer is None:  # all of its ports are up, unless it has said otherwise
            peer_mask = self.endpoint.peer_ports.pop(address, -1)
            peer = Peer(Routes(self.config, peer_config), self.ports, peer_mask, self._outbox, self._rng)
        remote = (peer_qpn, peer_psn, offered or config.capabilities)
        on_event = partial(self._on_ev_event, profile.id, qpn, peer_config.address)
        connection = MrcConnection(self.config, config, profile, work, peer, remote, self._outbox, seed, now, on_event)
        self._connections[qpn] = connection
        self._peers[address] = peer
        peer.users += 1
        self._apply_ports(connection, now)
        if self.ports.version:
            peer.announce_ports(now)

    def destroy_qp(self, qpn: int) -> None:
        work = self._created.pop(qpn)[0]
        work.writes.clear()
        if (connection := self._connections.pop(qpn, None)) is None:
            return
        self._shut(connection)
        address = connection.peer_address
        if isinstance(connection, MrcConnection) and work.counters.packets:
            self._last_tables[address] = connection.requester.table
        shared = self._peers if isinstance(connection, MrcConnection) else self._windows
        shared[address].users -= 1
        if not shared[address].users:
            del shared[address]

    def connection(self, qpn: int) -> Connection | None:
        return self._connections.get(qpn)

    def post_write(self, qpn: int, message: Message, now: float) -> None:
        if (connection := self.connection(qpn)) is None:
            raise ValueError(f"QP {qpn} is not connected")
        if connection.aborted:
            connection.work.post_write(message, now)  # which flushes it
            self._collect_completions(connection.work)
            return
        connection.post(message, now)
        self._touch(connection)

    def post_receives(self, qpn: int, count: int, now: float) -> None:
        work = self._created[qpn][0]
        work.post_receives(count, now)
        self._collect_completions(work)

    def fail_qp(self, qpn: int, status: Status, now: float) -> None:
        if (connection := self.connection(qpn)) is not None:
            self._shut(connection)
        (work := self._created[qpn][0]).fail(status, now)
        self._collect_completions(work)

    def abort_all(self, error: Exception, now: float) -> None:
        """Fail every QP, after an exception that belongs to none of them."""
        self._abort(list(self._connections.values()), error, now)

    def tables_to(self, peer: PeerConfig, now: float) -> tuple[list[EvTable], bool]:
        """The EV tables of the QPs that write to a peer, and True; or else that of the last one, and False.

        Where some of those QPs write data, the others are left out, since what they know may be out of date.
        """
        address = packed(peer.address)
        if sending := [each for each in self._mrc_connections(address) if each.work.counters.packets]:
            busy = [each for each in sending if each.work.writes_data(now)]
            return [each.requester.table for each in busy or sending], True
        table = self._last_tables.get(address) or EvTable(Routes(self.config, peer), EvRules(), 0, self._rng)
        table.on_event = None
        for path in table.paths:
            table.resume(path, now)
        table.set_denylist(self.ports.denylist, now)
        table.set_live_planes(table.routes.live_planes(self.ports.mask), now)
        return [table], False

    def tables_of(self, profile: EvRules) -> list[EvTable]:
        """Of the QPs that use the profile."""
        return [each.requester.table for each in self._mrc_connections() if each.profile is profile]

    def apply_profile(self, profile: EvRules, now: float) -> None:
        """Take in a change of the profile."""
        for connection in self._mrc_connections():
            if connection.profile is profile:
                self._apply_ports(connection, now)

    def set_carrier(self, mask: int, now: float) -> None:
        """Bit p of `mask` is set if port p has carrier."""
        self._carrier = mask
        self._update_ports(now)

    def enable_port(self, port: int, enabled: bool, now: float) -> None:
        """A disabled port sends nothing, and peers are told that it is down. What is on its way still arrives."""
        if not 0 <= port < len(self.config.ports):
            raise ValueError(f"there is no port {port}; give 0 to {len(self.config.ports) - 1}")
        self._disabled = self._disabled & ~(1 << port) | (not enabled) << port
        self._update_ports(now)

    def set_denylist(self, denylist: Denylist, now: float) -> None:
        self.ports.denylist = denylist
        for address in self._peers:
            self._update_paths(address, now)

    def receive(self, packet: Packet, now: float, waited_s: float = 0.0) -> None:
        """A record that is for this NIC, or any frame's bytes. `waited_s` is how long ago it reached the NIC."""
        if packet.framer is None:
            self.receive_frame(packet.frame, now, waited_s)
        else:
            self._dispatch(packet, now, waited_s)

    def receive_frame(self, frame: bytes, now: float, waited_s: float = 0.0) -> None:
        if (header := self.parser.header(frame)) is None:
            self.counters.ignored += not self.echoes.relay(frame)
        elif header.trim_reason or (header.fits(frame) and header.has_right_icrc(frame)):  # a stub has lost its iCRC
            self._dispatch(header.packet(frame), now, waited_s)
        elif header.fits(frame):
            self.counters.icrc_errors += 1
        else:
            self.counters.ignored += 1

    def _dispatch(self, packet: Packet, now: float, waited_s: float) -> None:
        if now < self._remapping_until:
            self.counters.ignored += 1
        elif (connection := self._connections.get(packet.qpn)) is not None and connection.peer_address == packet.source:
            if connection.aborted:
                return
            self._touch(connection)
            self._is_in_use = True
            try:
                connection.receive(packet, now, waited_s)
            except Exception as error:
                self._abort([connection], error, now)
        elif packet.qpn == wire.ENDPOINT_QPN and (not packet.trim_reason or packet.source == self._address):
            self._receive_endpoint(packet, now, waited_s)
        else:
            self.counters.ignored += 1

    def transmit(self, now: float, room: list[int], budget: int) -> Outbox:
        """The packets to send. At most `budget` are data, and at most `room[p]` of those go to port p."""
        if now < self._remapping_until:
            self._deadline = self._remapping_until
            return []
        self._remapping_until = LONG_AGO
        if now >= self._deadline:
            self._run_timers(now)
        for connection in self._touched:
            if not connection.ready and not connection.aborted and connection.wants_turn():
                connection.ready = True
                self._ready.append(connection)
        if self._ready:
            self._is_in_use = True
            self._take_turns(now, room, budget)
        for connection in self._touched:
            connection.touched = False
            if not connection.aborted and (deadline := self._deadline_of(connection, now)) < self._deadline:
                self._deadline = deadline
            if isinstance(connection, MrcConnection) and connection.peer.deadline < self._deadline:
                self._deadline = connection.peer.deadline
            if connection.work.completions:
                self._collect_completions(connection.work)
        self._touched.clear()
        return self.take_packets()

    def take_packets(self) -> Outbox:
        """Return the queued packets. Runs no timers, and sends no more data."""
        if self._remapping_until != LONG_AGO:
            return []
        packets = self._outbox.copy()
        self._outbox.clear()
        return [each for each in packets if not self._disabled >> each.port & 1] if self._disabled else packets

    def deadline(self) -> float:
        return self._deadline

    @property
    def backlogged(self) -> bool:
        """Whether data is waiting for room in a port."""
        return (
            bool(self._ready)
            and self._remapping_until == LONG_AGO
            and any(connection.can_send() for connection in self._ready)
        )

    @property
    def has_pending_work(self) -> bool:
        """Whether something has happened since the last transmit that may need another."""
        return bool(self._touched or self._outbox) and self._remapping_until == LONG_AGO

    @property
    def has_completions(self) -> bool:
        return bool(self._completions)

    def take_completions(self) -> list[Completion]:
        completions, self._completions = self._completions, []
        return completions

    def restamp(self, planned: float, actual: float) -> None:
        """The frames of `transmit(planned)` were held up until `actual`, and must not look overdue for it."""
        for connection in self._connections.values():
            connection.restamp(planned, actual)

    def _take_turns(self, now: float, room: list[int], budget: int) -> None:
        """One packet for each QP in turn. A QP that found no room keeps its place at the front."""
        ready, blocked = self._ready, 0  # how many at the front have found none
        while len(ready) > blocked and budget > 0 and _has_any(room):
            connection = ready[blocked]
            try:
                sent = connection.send(now, room, 1 if len(ready) > blocked + 1 else budget)
            except Exception as error:
                self._abort([connection], error, now)
                continue
            budget -= sent
            if sent or connection.can_send():  # a selector that declines may have set a timer
                self._touch(connection)
            if not connection.wants_turn():
                ready.pop(blocked).ready = False
            elif not sent:
                blocked += 1
            elif len(ready) > blocked + 1:
                ready.append(ready.pop(blocked))

    def _touch(self, connection: Connection) -> None:
        if not connection.touched:
            connection.touched = True
            self._touched.append(connection)

    def _collect_completions(self, work: WorkQueues) -> None:
        self._completions += work.completions
        work.completions.clear()

    def _abort(self, connections: Iterable[Connection], error: Exception, now: float) -> None:
        causes = explain(error)
        for connection in connections:
            connection.work.fail(Status.INTERNAL_ERROR, now, *causes)
            self._shut(connection)
            self._collect_completions(connection.work)

    def _shut(self, connection: Connection) -> None:
        connection.aborted = True
        if connection.ready:
            connection.ready = False
            self._ready.remove(connection)
        connection.close()

    def _on_ev_event(self, profile: int, qpn: int, peer: str, event: EvEvent) -> None:
        self.ev_events.add(NodeEvEvent(event.time_s, profile, qpn, peer, event.ev, event.state, event.cause))

    def _update_ports(self, now: float) -> None:
        before, self.ports.mask = self.ports.mask, self._carrier & ~self._disabled
        if not (changed := before ^ self.ports.mask):
            return
        self.ports.version += 1
        if before & changed and self.ports.mask and self.config.remap_s and self._is_in_use:
            self._remapping_until = now + self.config.remap_s
        for port in [port for port in range(len(self.config.ports)) if changed >> port & 1]:
            kind = "port down" if before >> port & 1 else "port up"
            self.port_events.append((self.ports.version, AsyncEvent(now, kind, port=port)))
        for address, peer in self._peers.items():
            self._update_paths(address, now)
            peer.announce_ports(now)

    def _deadline_of(self, connection: Connection, now: float) -> float:
        try:
            connection.due_s = connection.deadline()
            return connection.due_s
        except Exception as error:
            self._abort([connection], error, now)
            return NEVER

    def _run_timers(self, now: float) -> None:
        self._deadline = NEVER
        for peer in self._peers.values():
            if peer.deadline <= now:
                peer.announce_ports(now)
            self._deadline = min(self._deadline, peer.deadline)
        for connection in self._connections.values():
            if connection.aborted:
                continue
            is_known = connection.due_s > now and not connection.touched
            if (deadline := connection.due_s if is_known else self._deadline_of(connection, now)) <= now:
                self._touch(connection)
                try:
                    connection.handle_timer(now)
                except Exception as error:
                    self._abort([connection], error, now)
            else:
                self._deadline = min(self._deadline, deadline)

    def _receive_endpoint(self, packet: Packet, now: float, waited_s: float) -> None:
        peer, size = self._peers.get(packet.source), len(packet.body)
        is_request = packet.opcode == wire.ENDPOINT_REQUEST
        if is_request and packet.source == self._address:  # perhaps trimmed, and so shorter than a whole request
            self.echoes.on_return(packet, now)
        elif is_request and size >= wire.ERTH_BODY.size:
            mask = self.endpoint.on_request(packet, peer.routes if peer else None, waited_s)
            if peer is not None and mask is not None and peer.on_port_status(mask):
                self._update_paths(packet.source, now)
        elif packet.opcode == wire.ENDPOINT_RESPONSE and size >= wire.EETH_BODY.size:
            word, op, _ = wire.EETH_BODY.unpack_from(packet.body)
            request_id, is_status = word & 0xFFFF, op >> 2 & 3 == wire.OP_PORT_STATUS
            if not is_status:
                self.endpoint.on_response(packet.source, request_id, now)
            elif peer is None:
                self.counters.ignored += 1
            else:
                peer.on_status_response(request_id, now)
                self._deadline = min(self._deadline, peer.deadline)
        else:
            self.counters.ignored += 1

    def _mrc_connections(self, address: bytes | None = None) -> list[MrcConnection]:
        """To one peer, or to all."""
        found = [each for each in self._connections.values() if address is None or address == each.peer_address]
        return [each for each in found if isinstance(each, MrcConnection)]

    def _update_paths(self, address: bytes, now: float) -> None:
        peer = self._peers[address]
        peer.refresh()
        for connection in self._mrc_connections(address):
            self._apply_ports(connection, now)

    def _apply_ports(self, connection: MrcConnection, now: float) -> None:
        if connection.aborted:
            return
        self._touch(connection)
        try:
            connection.apply_ports(self.ports.denylist, now)
        except Exception as error:
            self._abort([connection], error, now)
