"""Builds a virtual fabric from the model, and applies faults and denials to it."""

import os
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from itertools import compress, count
from operator import attrgetter, ne
from typing import TypeVar

from mrclab.engines.engine import Agent, LabGone, Linux, Sighting
from mrclab.engines.virtual import inspection
from mrclab.engines.virtual.clock import VirtualClock
from mrclab.engines.virtual.frame import frame_of
from mrclab.engines.virtual.host import VirtualHost
from mrclab.engines.virtual.lossless import LosslessPort, SharedBuffer
from mrclab.engines.virtual.pipe import DirectPipe
from mrclab.engines.virtual.port import VirtualNode, VirtualPort
from mrclab.engines.virtual.routing import Routing
from mrclab.engines.virtual.sessions import Sessions
from mrclab.engines.virtual.slots import SpareBuffers
from mrclab.engines.virtual.switch import VirtualSwitch
from mrclab.engines.virtual.taps import VirtualPortTap, VirtualSpineTap
from mrclab.errors import BadInput, Unsupported
from mrclab.model.conditions import Conditions, Owner
from mrclab.model.configs import nic_config, port_config
from mrclab.model.edits import ManualEdit
from mrclab.model.effects import Effects, EffectsLedger
from mrclab.model.graph import Node, Port
from mrclab.model.layout import Layout, layout_of
from mrclab.model.tables import RouteAnswer, RouteQuery, Table
from mrclab.model.timers import BGP_UPDATE_S, bgp_scale
from mrclab.model.topology import Topology
from nic_agent.codec.routes import Denylist
from nic_agent.verbs.client import Nic
from switch_agent.config import PortConfig
from switch_agent.counters import PortCounters

T = TypeVar("T")
# No counter of a port without PFC changes unless one of these does.
_activity = attrgetter("tx_packets", "rx_packets", "queue_bytes", "queue_drops", "link_drops", "tx_local", "rx_local")


def _needs_kernel(purpose: str) -> Unsupported:
    return Unsupported(f"{purpose} needs the kernel engine: the virtual one has no Linux in its nodes")


def check_possible(topology: Topology, dataplane: str, needs_linux: str | None) -> None:
    if needs_linux is not None:
        raise _needs_kernel(needs_linux)
    if topology.external:
        raise _needs_kernel("an external host")
    if topology.link_rate_bps is None:
        raise BadInput("unlimited links run at the machine's own speed, which virtual time lacks; set link_rate")
    if dataplane != "auto":
        raise BadInput(f"the virtual engine has one data plane of its own, so it cannot use '{dataplane}'")


def _healthy_configs(layout: Layout) -> list[PortConfig]:
    """By port. Those that are alike share one, since a virtual port reads none of the names and addresses in it."""
    shared: dict[object, PortConfig] = {}
    configs = []
    for port in layout.ports:
        if (kind := (port.node.kind, port.peer.node.kind, port.link.rate_bps, port.link.delay_s)) not in shared:
            shared[kind] = port_config(layout.topology, port, Effects())
        configs.append(shared[kind])
    return configs


class VirtualEngine:
    """See `mrclab.engines.engine.Engine`. For one thread at a time; the same seed gives the same run."""

    kind = "virtual"
    dataplane = "virtual"
    real_time = False

    def __init__(self, name: str, topology: Topology, seed: int) -> None:
        self.name = name
        self.id = os.urandom(8).hex()
        self.layout = layout = layout_of(topology)
        self.background = self.clock = VirtualClock()
        self._spare = SpareBuffers()
        self._seeds, chance = random.Random(seed), random.Random(f"{seed} ports")
        self.hosts = {
            host.name: VirtualHost(self.clock, nic_config(layout, host), self.draw_seed()) for host in layout.hosts
        }
        self._switches = switches = {node.name: VirtualSwitch(layout, node) for node in layout.switches}
        nodes: dict[str, VirtualNode] = {**self.hosts, **switches}
        buffers = {node: SharedBuffer(node.mac, nodes[node.name]) for node in layout.nodes.values() if topology.pfc}
        configs = _healthy_configs(layout)
        self.ports = [  # by id
            LosslessPort(self.clock, chance, buffers[port.node], configs[port.id])
            if topology.pfc
            else VirtualPort(self.clock, chance, nodes[port.node.name])
            for port in layout.ports
        ]
        self._conditions: Conditions | None = Conditions()  # None once the lab is down
        self._ledger = EffectsLedger(layout)
        self._effects = self._ledger.effects
        for port, own, config in zip(layout.ports, self.ports, configs, strict=True):
            own.configure(config, True)
            own.far_end = self.ports[port.peer.id]
        for name, switch in switches.items():
            switch.install_routes({interface: self.ports[p.id] for interface, p in layout.nodes[name].ports.items()})
        for name, host in self.hosts.items():
            host.plug([self.ports[port.id] for port in layout.nodes[name].ports.values()])
        update_s = BGP_UPDATE_S * bgp_scale(topology) * topology.runs_bgp
        self._routing = Routing(layout, self.clock, switches, update_s)
        self._sessions = Sessions(topology, self.clock, random.Random(f"{seed} sessions"), self._routing.set_session)
        self._counters = [self.ports[0].counters()] * len(self.ports)  # as they were last read
        self._activity = [_activity(self.ports[0])] * len(self.ports)

    def now(self) -> float:
        return self.clock.time_s

    def scheduler(self) -> VirtualClock:
        return self.clock

    def draw_seed(self) -> int:
        return self._seeds.getrandbits(64)

    def open_nic(self, host: Node) -> Nic:
        self.conditions()
        return Nic(host.name, DirectPipe(self.hosts[host.name], self._spare, self.conditions))

    def agents(self) -> dict[str, Agent]:
        return dict.fromkeys(self.hosts, Agent(os.getpid()))

    def conditions(self) -> Conditions:
        if self._conditions is None:
            raise LabGone(self.name)
        return self._conditions

    def change(self, edit: Callable[[Conditions], T], keep_edits: bool = False) -> T:
        conditions, effects = self.conditions(), self._effects
        denied, slowness, result = conditions.all_denied, effects.slowness, edit(conditions)
        changes = conditions.faults.take_changes().items()
        touched = sorted({port_id for fault_id, faults in changes for port_id in self._ledger.put(fault_id, faults)})
        ends = [end for port in map(self.layout.ports.__getitem__, touched) for end in (port, effects.peer(port))]
        self._configure(ends)
        for link in dict.fromkeys(end.link for end in ends if self.layout.topology.runs_bgp and not end.link.to_host):
            self._sessions.watch(link, effects)
        if conditions.all_denied != denied:
            self._routing.set_drained(conditions.drained(self.layout))
        for name in dict.fromkeys(end.node.name for end in ends if end.node.kind == "host"):
            self.hosts[name].on_carrier_change()
        if conditions.all_denied != denied or effects.slowness != slowness:
            denylist = Denylist(conditions.denylist(self.layout))
            for name, host in self.hosts.items():
                host.service.set_conditions(self.now(), denylist, effects.slowness.get(name, 1))
                host.wake(self.now())
        return result

    def edits(self, nodes: Iterable[Node]) -> list[ManualEdit]:
        """Nobody can change a virtual node by hand, so there is nothing to list or to undo."""
        return []

    def restore(self, nodes: Iterable[Node]) -> list[ManualEdit]:
        return []

    def removed_edits(self) -> list[ManualEdit]:
        return []

    def owner(self) -> None:
        return None

    def is_alive(self, owner: Owner) -> bool:
        return True

    def port_counters(self) -> Sequence[PortCounters]:
        """An idle port keeps its record from one reading to the next, so that a reader can skip it too."""
        self.conditions()
        if self.layout.topology.pfc:  # a pause's time grows while nothing moves
            return [port.counters() for port in self.ports]
        if self.clock.frames_moved:
            self.clock.frames_moved, self._counters = False, self._counters.copy()
            for port_id in compress(count(), map(ne, map(_activity, self.ports), self._activity)):
                port = self.ports[port_id]
                self._counters[port_id], self._activity[port_id] = port.counters(), _activity(port)
        return self._counters

    def carriers(self) -> dict[str, bool]:
        return {link.name: self.ports[link.lower.id].carrier for link in self.layout.links}

    def reshaped(self, ports: Iterable[Port]) -> list[Port]:
        return []

    def prioritised(self) -> AbstractContextManager[None]:
        return nullcontext()

    def tap_ports(self, ports: Sequence[Port], slots: int) -> VirtualPortTap:
        return VirtualPortTap(self.clock, {port.ifindex: self.ports[port.id] for port in ports})

    def tap_spines(self) -> VirtualSpineTap:
        switches = (switch for switch in self.layout.switches if switch.kind != "leaf")
        return VirtualSpineTap({each.name: [self.ports[p.id] for p in each.ports.values()] for each in switches})

    @contextmanager
    def watch_routes(self, on_change: Callable[[str], object]) -> Iterator[None]:
        self._routing.watchers.append(on_change)
        try:
            yield
        finally:
            self._routing.watchers.remove(on_change)

    def send_frame(self, port: Port, frame: bytes) -> None:
        self.ports[port.id].send(frame_of(frame))

    def follow(self, port: Port, destination: Node, frame: bytes, timeout_s: float) -> tuple[list[Sighting], bytes]:
        return inspection.follow(self.layout, self.ports, self.clock, port, destination, frame, timeout_s)

    def read_table(self, node: Node) -> Table:
        return inspection.read_table(self.layout, node, self._effects, self._routing.changed_ways[node])

    def look_up(self, node: Node, query: RouteQuery) -> RouteAnswer:
        return RouteAnswer(self.read_table(node).match(query.destination))

    def discover_cabling(self) -> tuple[dict[Port, Port], set[Port]]:
        return inspection.discover_cabling(self.layout, self.ports, self.clock)

    def linux(self, purpose: str) -> Linux:
        raise _needs_kernel(purpose)

    def down(self) -> None:
        self._conditions = None
        self.clock.events.take_all()
        self._spare = SpareBuffers()

    def _configure(self, ports: Iterable[Port]) -> None:
        effects, self.clock.frames_moved = self._effects, True
        for port in ports:
            if (switch := self._switches.get(port.node.name)) is not None:
                switch.forget_decisions()
            self.ports[port.id].configure(port_config(self.layout.topology, port, effects), effects.has_carrier(port))
            self.ports[port.id].far_end = self.ports[effects.peer(port).id]
