"""The NIC's end of one application's context. Its QPs and memory end with it, however the application ends."""

import itertools
import math
import random
from collections.abc import Callable, Sequence

from nic_agent.codec.routes import Denylist
from nic_agent.config import Capabilities, PeerConfig, QpConfig
from nic_agent.policies.ev import EvState, Path
from nic_agent.policies.ev_event import EvEvent
from nic_agent.policies.loading import Plugin
from nic_agent.policies.profiles import EvRules
from nic_agent.policies.registry import REGISTRY
from nic_agent.transport.echo import MAX_PADDING, MAX_SEGMENTS
from nic_agent.transport.memory import Message, Region
from nic_agent.transport.mrc.connection import MrcConnection
from nic_agent.transport.notices import AsyncEvent, NodeEvEvent
from nic_agent.transport.qp import WorkQueues
from nic_agent.transport.work import Completion, Status
from nic_agent.verbs.reports import NicReport, PathReport, QpHistory, QpReport, QpTotals
from nic_agent.verbs.service import NicService

_REGION_SPACING = 1 << 40
_FIRST_FREE_PORT = 49152
_WORST_FIRST = [EvState.DENIED, EvState.ASSUMED_BAD, EvState.SKIP, EvState.GOOD]


class Session:
    """Each public method but `close` is a request. It takes the time first, and refuses with a ValueError."""

    def __init__(self, service: NicService, complete: Callable[[Completion], None], rng: random.Random) -> None:
        self.qps: dict[int, WorkQueues] = {}
        self._service = service
        self._core = service.core
        self._deliver = complete
        self._cq_room = math.inf  # below 0 once it has overflowed
        self._async_events: list[AsyncEvent] = []
        self._errors_reported: set[int] = set()
        self._ports_reported = service.core.ports.version
        self._profiles: list[int] = []
        self._mailbox_ports: list[int] = []
        self._rng = rng
        self._regions: dict[int, Region] = {}

    def close(self) -> None:
        while self.qps:
            self._service.destroy_qp(self.qps.popitem()[0])
        self._service.regions -= len(self._regions)
        self._regions.clear()
        while self._profiles:
            del self._core.profiles[self._profiles.pop()]
        while self._mailbox_ports:
            del self._service.mailboxes[self._mailbox_ports.pop()]

    def register(self, now: float, memory: memoryview, remote_write: bool) -> tuple[int, int]:
        """Return the region's address and key."""
        key = self.add_region(now, region := Region(0, memory, remote_write))
        return region.address, key

    def add_region(self, now: float, region: Region) -> int:
        """Give it an address, and return its key."""
        while (key := self._rng.getrandbits(32)) in self._regions:
            pass
        region.address = (1 + len(self._regions)) * _REGION_SPACING
        self._regions[key] = region
        self._service.regions += 1
        return key

    def deregister(self, now: float, key: int) -> None:
        del self._regions[key]
        self._service.regions -= 1

    def load_plugin(self, now: float, name: str, plugin: Plugin) -> None:
        """Have the algorithm of that name ready, for the QPs that are made from now on."""
        REGISTRY.ensure(name, plugin)

    def limit_cq(self, now: float, depth: int) -> None:
        self._cq_room = float(depth)

    def polled(self, now: float, count: int) -> None:
        """The application has taken so many completions from a CQ that has a limit."""
        if self._cq_room >= 0:
            self._cq_room += count

    def take_async_events(self, now: float) -> list[AsyncEvent]:
        events, self._async_events = self._async_events, []
        for qpn, work in self.qps.items():
            if work.error is not None and qpn not in self._errors_reported:
                self._errors_reported.add(qpn)
                events.append(AsyncEvent(work.error_time_s, "qp error", qpn, work.error))
        events += [event for version, event in self._core.port_events if version > self._ports_reported]
        self._ports_reported = self._core.ports.version
        return sorted(events, key=lambda event: event.time_s)

    def create_qp(self, now: float, config: QpConfig) -> tuple[int, int, Capabilities]:
        """Return the QP's number, its first PSN, and what it offers."""
        if self._cq_room < 0:
            raise ValueError("this context's CQ has overflowed; open a new one")
        work = self._core.create_qp(config, self._regions, now)
        self.qps[work.qpn] = work
        self._service.adopt(work, self._complete)
        return work.qpn, work.first_psn, config.capabilities

    def connect(
        self,
        now: float,
        qpn: int,
        peer: PeerConfig,
        peer_qpn: int,
        peer_psn: int,
        seed: int | None,
        offered: Capabilities | None,
    ) -> None:
        self._core.connect(self.qps[qpn].qpn, peer, peer_qpn, peer_psn, now, seed, offered)
        self._service.peers[qpn] = peer.address

    def open_mailbox(self, now: float, port: int) -> int:
        """Take notes for a port, or with 0 for a free one, and return the port. Each comes as a completion's `cause`.

        Applications swap endpoints this way. It stands for a management network, so it sends no packet.
        """
        mailboxes = self._service.mailboxes
        if port in mailboxes:
            raise ValueError(f"another program listens on port {port}")
        port = port or next(free for free in itertools.count(_FIRST_FREE_PORT) if free not in mailboxes)
        mailboxes[port] = self._deliver
        self._mailbox_ports.append(port)
        return port

    def leave_note(self, now: float, port: int, text: str) -> bool:
        if (deliver := self._service.mailboxes.get(port)) is not None:
            deliver(Completion(0, "note", Status.SUCCESS, port, 0, None, now, text))
        return deliver is not None

    def destroy_qp(self, now: float, qpn: int) -> None:
        self._service.destroy_qp(self.qps.pop(qpn).qpn)

    def post_write(
        self, now: float, qpn: int, wr_id: int, key: int, start: int, end: int, remote: tuple[int, int, int | None]
    ) -> None:
        """`remote` is the address, the key and the immediate."""
        message = Message(wr_id, self._regions[key].memory[start:end], *remote)
        self._core.post_write(self.qps[qpn].qpn, message, now)

    def post_recv(self, now: float, qpn: int, count: int) -> None:
        self._core.post_receives(self.qps[qpn].qpn, count, now)

    def advertise(self, now: float, qpn: int, mpr: int | None, penalty: int | None) -> None:
        if not isinstance(connection := self._core.connection(self.qps[qpn].qpn), MrcConnection):
            raise ValueError("only a connected MRC QP has an MPR and a penalty to advertise")
        connection.responder.advertise(mpr, penalty)

    def qp_reports(self, now: float) -> dict[int, QpReport]:
        return {qpn: self._service.qp_report(work, now) for qpn, work in self.qps.items()}

    def qp_totals(self, now: float) -> dict[int, QpTotals]:
        return {qpn: self._totals(work, now) for qpn, work in self.qps.items()}

    def take_events(self, now: float, qpn: int) -> list[EvEvent]:
        connection = self._core.connection(self.qps[qpn].qpn)
        if not isinstance(connection, MrcConnection) or connection.started is None:
            return []
        events, connection.started.table.events = connection.started.table.events, []
        return events

    def take_histories(self, now: float) -> dict[int, QpHistory]:
        return {qpn: self._history(work, now) for qpn, work in self.qps.items()}

    def end_qp(self, now: float, qpn: int) -> tuple[QpTotals, QpHistory]:
        """Destroy it, and return the last of its records."""
        last = self._totals(self.qps[qpn], now), self._history(self.qps[qpn], now)
        self.destroy_qp(now, qpn)
        return last

    def report(self, now: float) -> NicReport:
        return self._service.report(now)

    def paths(self, now: float, peer: PeerConfig) -> list[PathReport]:
        tables, sending = self._core.tables_to(peer, now)
        by_ev: dict[int, list[Path]] = {}
        for path in (path for table in tables for path in table.paths):
            by_ev.setdefault(path.ev, []).append(path)
        entropies = {path.ev: table.entropy(path) for table in tables[::-1] for path in table.paths}
        return [
            PathReport(
                ev=ev,
                plane=uses[0].plane,
                state=min((path.state for path in uses), key=_WORST_FIRST.index),
                active=any(path.active for path in uses),
                port_up=tables[0].is_live(uses[0]),
                sending=sending,
                rtt_s=max(path.rtt_s for path in uses),
                packets=sum(path.packets for path in uses),
                losses=sum(path.losses for path in uses),
                marks=sum(path.marks for path in uses),
                trims=sum(path.trims for path in uses),
                retirements=sum(path.retirements for path in uses),
                entropy=entropies[ev],
            )
            for ev, uses in sorted(by_ev.items())
        ]

    def set_conditions(self, now: float, version: int, denied: Sequence[Sequence[int]], slowness: float) -> None:
        """Take the denylist and the host's slowness, unless newer ones have overtaken these."""
        if version > self._service.conditions_version:
            self._service.conditions_version = version
            self._service.set_conditions(now, Denylist(denied), slowness)

    def probe(self, now: float, routes: Sequence[tuple[int, str]], padding: int, dscp: int) -> list[int]:
        if not 0 <= padding <= MAX_PADDING or not all(0 <= plane < len(self._core.config.ports) for plane, _ in routes):
            raise ValueError(f"a probe needs one of the NIC's planes, and {MAX_PADDING} bytes of padding at most")
        try:
            return [self._core.echoes.send(plane, address, padding, dscp, now) for plane, address in routes]
        except OSError:
            raise ValueError(f"a probe needs an IPv6 address, or up to {MAX_SEGMENTS} with commas between") from None

    def probe_results(self, now: float, probe_ids: Sequence[int]) -> list[float | None]:
        return self._core.echoes.results(probe_ids)

    def create_ev_profile(self, now: float, evs: Sequence[int], count: int, min_active: int) -> int:
        """Return its id. It lasts as long as this context, and then as long as a QP uses it."""
        profile = EvRules(next(self._service.profile_ids), list(evs), count, min_active)
        self._core.profiles[profile.id] = profile
        self._profiles.append(profile.id)
        return profile.id

    def deny_ev(self, now: float, profile_id: int, ev: int, denied: bool) -> None:
        profile = self._core.profiles[profile_id]
        profile.set_denied(
            ev, denied, [[path.ev for path in each.paths if path.healthy] for each in self._core.tables_of(profile)]
        )
        self._core.apply_profile(profile, now)

    def replace_ev(self, now: float, profile_id: int, old: int, new: int) -> None:
        profile = self._core.profiles[profile_id]
        if any(new not in table.routes for table in self._core.tables_of(profile)):
            raise ValueError(f"EV {new} is not a path of every QP that uses the profile")
        profile.replace(old, new)
        self._core.apply_profile(profile, now)

    def ev_states(self, now: float, profile_id: int) -> dict[int, EvState]:
        """For each of the profile's EVs, the worst of its states in the QPs that use it."""
        profile = self._core.profiles[profile_id]
        states = dict.fromkeys(profile.evs, EvState.GOOD) | dict.fromkeys(profile.denied, EvState.DENIED)
        for path in (path for table in self._core.tables_of(profile) for path in table.paths):
            if not profile.evs or path.ev in profile.evs:
                states[path.ev] = min(path.state, states.get(path.ev, path.state), key=_WORST_FIRST.index)
        return dict(sorted(states.items()))

    def take_ev_events(self, now: float) -> tuple[list[NodeEvEvent], int]:
        return self._core.ev_events.take()

    def enable_port(self, now: float, port: int, enabled: bool) -> None:
        self._core.enable_port(port, enabled, now)

    def learn_route(self, now: float, peer: PeerConfig) -> None:
        """So that the peer's probes are answered along their own paths."""
        self._core.latencies.learn(peer)
        self._core.endpoint.learn(peer)

    def probe_peer(self, now: float, peer: PeerConfig, evs: Sequence[int], control: bool) -> list[int]:
        self._core.latencies.learn(peer)
        return self._core.endpoint.probe(self._core.endpoint.learn(peer), evs, control, now)

    def peer_probe_results(self, now: float, probe_ids: Sequence[int]) -> list[float | None]:
        return self._core.endpoint.results(probe_ids)

    def _totals(self, work: WorkQueues, now: float) -> QpTotals:
        if (connection := self._core.connection(work.qpn)) is None:
            return now, work.counters.values(), [], {}
        return now, work.counters.values(), connection.plane_packets(), connection.algorithm_counters()

    def _history(self, work: WorkQueues, now: float) -> QpHistory:
        idle = work.idle.take(None if work.writes or work.error else now)
        return self.take_events(now, work.qpn), idle, work.deliveries.take(now), work.arrivals.take(now)

    def _complete(self, completion: Completion) -> None:
        """A completion that finds the CQ full is lost, as are all later ones, and every QP of the context fails."""
        self._cq_room -= 1
        if self._cq_room >= 0:
            self._deliver(completion)
        elif self._cq_room == -1:
            self._async_events.append(AsyncEvent(completion.time_s, "cq overflow"))
            for qpn in self.qps:
                self._core.fail_qp(qpn, Status.CQ_OVERFLOW, completion.time_s)
