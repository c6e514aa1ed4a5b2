"""A handle on a lab in the kernel. Any number of processes may hold one; changes are made under the lab's lock."""

import atexit
import copy
import json
import os
import socket
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

from mrclab.engines.engine import Agent, LabGone, Linux, PortTap, Sighting, SpineTap
from mrclab.engines.kernel import processes, teardown
from mrclab.engines.kernel.agents import WorkerWatch, hosts_with_agents, watches_of
from mrclab.engines.kernel.namespaces import Namespaces
from mrclab.engines.kernel.state import LabState, Store
from mrclab.engines.scheduler import Scheduler
from mrclab.errors import LabError
from mrclab.model.conditions import Conditions, FaultList, Injected, Owner
from mrclab.model.denials import denylist_entries
from mrclab.model.edits import ManualEdit
from mrclab.model.graph import Node, Port
from mrclab.model.layout import Layout
from nic_agent.config import AGENT_NICENESS
from nic_agent.linux.sockets import carrier_mask
from nic_agent.policies.registry import REGISTRY
from nic_agent.verbs.client import Nic
from nic_agent.verbs.session import Session
from switch_agent.config import SwitchError
from switch_agent.counters import PortCounters
from switch_agent.datapath import Datapath

if TYPE_CHECKING:
    from mrclab.engines.kernel.bgp import Routers
    from mrclab.engines.kernel.wiring import Wiring
    from mrclab.model.effects import Effects
    from mrclab.model.tables import RouteAnswer, RouteQuery, Table
    from switch_agent.edits import Edit

T = TypeVar("T")


class KernelEngine:
    """See `mrclab.engines.engine.Engine`. What `status` does not need is imported on first use."""

    kind = "kernel"
    real_time = True

    def __init__(self, name: str) -> None:
        self.name = name
        self.store = Store(name)
        state = self.store.load_ready()
        self.id = state.id
        self.dataplane = state.dataplane
        self.layout = Layout(state.topology)
        self.namespaces = Namespaces(name, self.store.folder)
        self._bpf_ids = state.bpf_ids
        self._watches = watches_of(self.store, state)
        self._pauser = WorkerWatch(self.store, state.id, "pauser", state.workers[-1]) if state.topology.pfc else None
        REGISTRY.offer(self.store.plugins())

    @cached_property
    def background(self) -> Scheduler:
        from mrclab.engines.kernel.clock import BackgroundClock

        return BackgroundClock()

    @cached_property
    def _routers(self) -> "Routers | None":
        if self.layout.topology.routing != "bgp":
            return None
        from mrclab.engines.kernel.bgp import Routers

        return Routers(self.layout, self.namespaces, self.store.folder)

    def now(self) -> float:
        return time.monotonic()

    def scheduler(self) -> Scheduler:
        from mrclab.engines.kernel.clock import WallClock

        return WallClock()

    def draw_seed(self) -> int:
        return int.from_bytes(os.urandom(8))

    def open_nic(self, host: Node) -> Nic:
        if host.name in self._watches:
            return self._watches[host.name].open_nic(host.name)
        from mrclab.engines.kernel.external import ExternalPipe

        with self.namespaces.inside(host.name):
            return Nic(host.name, ExternalPipe(self.layout, host))

    def agents(self) -> dict[str, Agent]:
        self.conditions()
        found = {watch: watch.agent() for watch in set(self._watches.values())}
        agents = {host.name: found[self._watches[host.name]] for host in hosts_with_agents(self.layout)}
        if self._pauser is not None and (trouble := self._pauser.agent().trouble):  # no NIC is of use without it
            return {host: agent._replace(trouble=agent.trouble or trouble) for host, agent in agents.items()}
        return agents

    def conditions(self) -> LabState:
        state = self.store.load()
        if state is None or state.id != self.id or not state.ready:
            raise LabGone(self.name)
        return state

    def change(self, edit: Callable[[Conditions], T], keep_edits: bool = False) -> T:
        with ExitStack() as answers, self._locked() as before, processes.undisturbed():
            result = edit(after := copy.deepcopy(before))
            for name in set(after.all_denied) - set(before.all_denied):
                denylist_entries(self.layout, name)  # which refuses one that only a drain could serve
            if after.faults != before.faults:
                self._change_ports(before, after, keep_edits)
            if after != before:
                self.store.save(after)
                old, new = ((each.all_denied, each.effects(self.layout).slowness) for each in (before, after))
                if new != old:
                    self._tell_nics(after, answers)
        return result

    def edits(self, nodes: Iterable[Node]) -> list[ManualEdit]:
        with self._locked() as state, self._wiring() as wiring:
            found = wiring.edits(nodes, state.effects(self.layout))
            return _listed(found) + (self._routers.edits(found) if self._routers else [])

    def removed_edits(self) -> list[ManualEdit]:
        with self._locked(), suppress(FileNotFoundError):
            return [ManualEdit(*each) for each in json.loads(self.store.removed.read_text())]
        return []

    def restore(self, nodes: Iterable[Node]) -> list[ManualEdit]:
        with ExitStack() as answers, self._locked() as state, self._wiring() as wiring:
            chosen = list(nodes)
            in_routers = self._routers.edits(chosen) if self._routers else []
            removed = self._restore(wiring, chosen, state.effects(self.layout), in_routers)
            self._tell_nics(state, answers)
            if self._routers:
                whole = set(chosen) >= set(self.layout.switches)
                self._routers.restore(in_routers, expect_routes=whole and not state.faults)
        return removed

    def owner(self) -> Owner:
        atexit.unregister(self._lift_own)
        atexit.register(self._lift_own)
        return processes.myself()

    def is_alive(self, owner: Owner) -> bool:
        return processes.is_running(*owner)

    def port_counters(self) -> Sequence[PortCounters]:
        with self._datapath() as datapath:
            return datapath.counters()

    def carriers(self) -> dict[str, bool]:
        carriers: dict[str, bool] = {}
        for switch in self.layout.switches:
            if ports := [port for port in switch.ports.values() if port.link.name not in carriers]:
                with self.namespaces.inside(switch.name), socket.socket(socket.AF_INET6, socket.SOCK_DGRAM) as handle:
                    mask = carrier_mask(handle, [port.interface for port in ports])
                carriers |= {port.link.name: bool(mask >> bit & 1) for bit, port in enumerate(ports)}
        return carriers

    def reshaped(self, ports: Iterable[Port]) -> list[Port]:
        effects = self.conditions().effects(self.layout)
        with self._wiring() as wiring:
            return [port for port in ports if wiring.is_reshaped(port, effects)]

    @contextmanager
    def prioritised(self) -> Iterator[None]:
        """Threads that it starts meanwhile inherit the priority."""
        before = os.getpriority(os.PRIO_PROCESS, 0)
        with suppress(PermissionError):
            os.setpriority(os.PRIO_PROCESS, 0, min(before, AGENT_NICENESS))
        try:
            yield
        finally:
            os.setpriority(os.PRIO_PROCESS, 0, before)

    def tap_ports(self, ports: Sequence[Port], slots: int) -> PortTap:
        from mrclab.engines.kernel.tap import Tap, on_interfaces

        try:
            with self.namespaces.inside(ports[0].node.name):
                return Tap(slots, on_interfaces(port.ifindex for port in ports))
        except OSError as error:
            raise LabError(f"cannot capture in {ports[0].node.name}: {error.strerror or error}") from None

    def tap_spines(self) -> SpineTap:
        from mrclab.engines.kernel.spine_tap import KernelSpineTap

        return KernelSpineTap(self.layout, self.namespaces)

    def watch_routes(self, on_change: Callable[[str], object]) -> AbstractContextManager[None]:
        from mrclab.engines.kernel.route_watch import watching_routes

        return watching_routes(self.layout, self.namespaces, on_change)

    def send_frame(self, port: Port, frame: bytes) -> None:
        from mrclab.engines.kernel.sightings import send_frame

        send_frame(self.namespaces, port, frame)

    def follow(self, port: Port, destination: Node, frame: bytes, timeout_s: float) -> tuple[list[Sighting], bytes]:
        from mrclab.engines.kernel.sightings import follow

        return follow(self.layout, self.namespaces, port, destination, frame, timeout_s)

    def read_table(self, node: Node) -> "Table":
        from mrclab.engines.kernel.tables import read_table

        return read_table(self.namespaces, node.name)

    def look_up(self, node: Node, query: "RouteQuery") -> "RouteAnswer":
        from mrclab.engines.kernel.tables import look_up

        return look_up(self.namespaces, node.name, query)

    def discover_cabling(self) -> tuple[dict[Port, Port], set[Port]]:
        from mrclab.engines.kernel.cabling import discover

        return discover(self.layout, self.namespaces)

    def linux(self, purpose: str) -> Linux:
        from mrclab.engines.kernel.programs import NodePrograms

        return NodePrograms(self.layout, self.namespaces, self.store, self.dataplane)

    def down(self) -> None:
        atexit.unregister(self._lift_own)
        teardown.remove(self.name, self.id)

    def _lift_own(self) -> None:
        """At exit: end the faults and denials that this process was to end, since nothing else would."""

        def lift(conditions: Conditions) -> None:
            me = processes.myself()
            conditions.faults.remove_if(lambda entry: entry.owner == me)
            conditions.allow([name for name, owner in conditions.denial_owners.items() if owner == me])

        with suppress(LabError):
            self.change(lift)

    def _change_ports(self, before: LabState, after: LabState, keep_edits: bool) -> None:
        old, new = before.effects(self.layout), after.effects(self.layout)
        known = {entry.id for entry in before.faults}
        added = [entry for entry in after.faults if entry.id not in known]
        # First, all that is or will be in force, so that whatever a killed command has done is on the list.
        listed: list[Injected] = [replace(entry, engaged=True) for entry in before.faults]
        self.store.save(replace(before, faults=FaultList(listed + added)))
        with self._wiring() as wiring:
            try:
                wiring.change(old, new)
            except LabError as error:  # somebody has changed the same ports by hand
                if not added and not keep_edits:
                    self._restore(wiring, self.layout.nodes.values(), new)
                    return
                self.store.save(before)
                with suppress(LabError):
                    wiring.change(new, old)
                raise LabError(f"{error}; if the fabric was changed by hand, 'mrclab heal' restores it") from None

    def _restore(
        self, wiring: "Wiring", nodes: Iterable[Node], effects: "Effects", more: Sequence[ManualEdit] = ()
    ) -> list[ManualEdit]:
        """`more` are edits that the caller undoes, and that go on the same record."""
        found = wiring.edits(nodes, effects)
        if removed := [*_listed(found), *more]:
            self.store.removed.write_text(json.dumps(removed))
        wiring.restore(found, effects)
        return removed

    def _tell_nics(self, state: LabState, answers: ExitStack) -> None:
        """Send now, under the lock, and leave the waiting to `answers`. A stopped agent reads it when it resumes."""
        denied, slowness = state.denylist(self.layout), state.effects(self.layout).slowness
        version = time.monotonic_ns()
        for host, agent in self.agents().items():
            if agent.pid is not None:
                nic = answers.enter_context(self._watches[host].open_nic(host))
                answer = nic.pipe.ask(Session.set_conditions, version, denied, slowness.get(host, 1.0))
                if agent.trouble is None:
                    answers.callback(answer)

    @contextmanager
    def _locked(self) -> Iterator[LabState]:
        with self.store.locked():
            yield self.conditions()

    @contextmanager
    def _datapath(self) -> Iterator[Datapath]:
        """Opened for each use, so that a forgotten handle keeps no BPF object alive."""
        try:
            datapath = Datapath.open(self._bpf_ids, len(self.layout.ports))
        except SwitchError as error:
            self.conditions()
            raise LabError(f"{error}; take the lab down and bring it up again") from None
        with closing(datapath):
            yield datapath

    @contextmanager
    def _wiring(self) -> Iterator["Wiring"]:
        from mrclab.engines.kernel.wiring import Wiring

        with self._datapath() as datapath:
            yield Wiring(self.layout, self.namespaces, datapath, self.dataplane)


def _listed(found: "dict[Node, list[Edit]]") -> list[ManualEdit]:
    return [ManualEdit(node.name, edit.text, edit.repeatable) for node, edits in found.items() for edit in edits]
