"""`Lab`: build or open a lab, then use it, break it and watch it."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, Unpack, cast

from mrclab.engines.choice import build_engine, check_engine, open_engine
from mrclab.engines.engine import Agent, Engine, Linux, Sighting, SpineTap
from mrclab.engines.names import lab_name
from mrclab.engines.scheduler import Scheduler
from mrclab.lab.connections import QpMaker, QpOptions, connect_qp
from mrclab.lab.controller import CcProfile, Controller, EvProfile
from mrclab.lab.faults import ActiveFault
from mrclab.lab.healing import Healing, heal, nodes_on, repeat_edits
from mrclab.model.conditions import Conditions
from mrclab.model.configs import peer_config
from mrclab.model.denials import check_denial
from mrclab.model.edits import ManualEdit
from mrclab.model.errors import BadInput, refusing_as_bad_input
from mrclab.model.faults import Fault, make_fault
from mrclab.model.graph import Node, Port
from mrclab.model.paths import paths_between
from mrclab.model.units import parse_time
from nic_agent.verbs.client import Nic, QueuePair
from nic_agent.verbs.records import QpEndpoint
from nic_agent.verbs.session import Session
from switch_agent.counters import PortCounters

if TYPE_CHECKING:
    from subprocess import CompletedProcess  # noqa: TID251 - only a type

    from mrclab.lab.capture import Capture
    from mrclab.model.tables import RouteAnswer, RouteQuery, Table
    from mrclab.model.topology_file import TopologySource


def _given(**options: Any) -> QpOptions:
    return cast(QpOptions, {key: value for key, value in options.items() if value is not None})


class Lab:
    """`Lab(name)` opens a running lab. One from `Lab.up` is taken down at the end of its `with` block."""

    def __init__(self, name: str | None = None) -> None:
        self._attach(open_engine(lab_name(name)), built_here=False)

    def _attach(self, engine: Engine, built_here: bool) -> None:
        self._engine, self._built_here = engine, built_here
        self.name, self.id, self.engine = engine.name, engine.id, engine.kind
        self.dataplane, self.real_time = engine.dataplane, engine.real_time
        self.layout = engine.layout
        self.topology = self.layout.topology
        self._qps = QpMaker(self.topology)
        self.hosts = [host.name for host in self.layout.hosts]

    @classmethod
    def up(
        cls,
        topology: "TopologySource" = "default",
        settings: Mapping[str, object] | None = None,
        *,
        name: str | None = None,
        dataplane: str = "auto",
        private: bool = False,
        engine: str = "kernel",
        seed: int = 1,
    ) -> Self:
        """Build a lab from a shipped name, a path or a mapping of keys, with `settings` laid over it.

        A `private` lab gets a name of its own, and if this process is killed, the next `mrclab down` removes it.
        A lab on the `virtual` engine lives in this process, and `seed` decides all that is random in it.
        """
        from mrclab.model.topology_file import load_topology

        name = lab_name(f"tmp-{os.urandom(3).hex()}" if private and name is None else name)
        lab = cls.__new__(cls)
        fabric = load_topology(topology, settings)
        lab._attach(build_engine(engine, name, fabric.slowed(fabric.needed_slowdown), dataplane, private, seed), True)
        return lab

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._built_here:
            self.down()

    def down(self) -> None:
        """Remove the lab and every process in it. Safe to repeat."""
        self._engine.down()

    def now(self) -> float:
        """The lab's clock, in seconds: `time.monotonic` in the kernel, and the time since `up` in virtual time."""
        return self._engine.now()

    def sleep(self, duration: float | str) -> None:
        """Let time pass on the lab's clock: so many seconds, or a time like "25rtt"."""
        self.scheduler().run(self.now() + self._seconds(duration, "a sleep"))

    def scheduler(self) -> Scheduler:
        """Timers and tasks on the lab's clock, for the caller to run."""
        return self._engine.scheduler()

    @property
    def background(self) -> Scheduler:
        """Timers and tasks that run whenever the lab's time passes."""
        return self._engine.background

    def seed(self, given: int | None = None) -> int:
        """The given seed, or else a new one."""
        return self._engine.draw_seed() if given is None else given

    def address(self, host: str) -> str:
        return self.layout.address(self.layout.host(host))

    def nic(self, host: str, cq_depth: int | None = None) -> Nic:
        """A new context on a host's NIC. With `cq_depth`, only so many completions may wait for `poll`."""
        if cq_depth is not None and (not isinstance(cq_depth, Integral) or cq_depth < 1):
            raise BadInput(f"a CQ cannot have a depth of {cq_depth!r}; give 1 or more")
        nic = self._engine.open_nic(self.layout.host(host))
        if cq_depth is not None:
            nic.limit_cq(cq_depth)
        return nic

    def controller(self, host: str) -> Controller:
        """The controller of a host's NIC: EV profiles and events, probes to other hosts, and its ports."""
        return Controller(self, host)

    def connect(
        self,
        sender: Nic,
        receiver: Nic,
        *,
        transport: str = "mrc",
        evs: int | None = None,
        pinned_evs: Iterable[int] = (),
        ev_profile: EvProfile | None = None,
        congestion_control: str | CcProfile | None = None,
        path_selection: str | None = None,
        sender_settings: Mapping[str, object] | None = None,
        receiver_settings: Mapping[str, object] | None = None,
        first_psn: int | None = None,
        seed: int | None = None,
    ) -> tuple[QueuePair, QueuePair]:
        """A QP on each NIC, connected to each other; either can write. What is not given comes from the topology.

        `ev_profile` is for the sender's QP alone. Each end's settings are keys of a topology, like `{"mpr": 1}`.
        """
        if not isinstance(sender, Nic) or not isinstance(receiver, Nic):
            raise BadInput("connect joins two contexts, as in lab.connect(lab.nic('h0'), lab.nic('h1'))")
        hosts = self._pair(sender.host, receiver.host)
        both = _given(
            transport=transport,
            evs=evs,
            pinned_evs=tuple(pinned_evs) or None,
            first_psn=first_psn,
            congestion_control=congestion_control,
            path_selection=path_selection,
        )
        for_near, for_far = _given(ev_profile=ev_profile, settings=sender_settings), _given(settings=receiver_settings)
        made: list[QueuePair] = []
        try:
            made.append(near := self._qps.create(sender, both | for_near))
            made.append(far := self._qps.create(receiver, both | for_far))
            connect_qp(far, near.endpoint, peer_config(self.layout, hosts[1], hosts[0], transport), seed)
            connect_qp(near, far.endpoint, peer_config(self.layout, *hosts, transport), seed)
        except BaseException:
            for qp in made:
                qp.destroy()
            raise
        return near, far

    def create_qp(self, nic: Nic, **options: Unpack[QpOptions]) -> QueuePair:
        """One end of a connection, whose other end may be in another process. See `connect_qp`."""
        return self._qps.create(nic, options)

    def connect_qp(self, qp: QueuePair, endpoint: QpEndpoint | str | bytes, seed: int | None = None) -> None:
        """Connect a QP to another's `endpoint`, or to its text. The other must do the same with this one's."""
        with refusing_as_bad_input():
            endpoint = endpoint if isinstance(endpoint, QpEndpoint) else QpEndpoint.parse(endpoint)
        way = peer_config(self.layout, *self._pair(qp.context.host, endpoint.host), qp.config.transport)
        connect_qp(qp, endpoint, way, seed)

    def paths(self, source: str, destination: str) -> list[dict[str, Any]]:
        """Each EV as the source's NIC sees it, in the writes that are running, or else in the last one."""
        hosts = self._pair(source, destination)
        with self.nic(source) as nic:
            paths = nic.call(Session.paths, peer_config(self.layout, *hosts))
        planned, steered = (
            {path.ev: path for path in paths_between(self.layout, *hosts)},
            self.topology.routing == "srv6",
        )
        unknown = "any spine" if self.topology.is_leaf_spine else "any way"
        return [
            report._asdict()
            | {
                "plane": (path := planned[report.ev]).plane,
                "spine": path.spine,  #: the number of its first spine. None if there is none, and where switches hash
                #: the destination address that steers packets along it. None where switches hash
                "address": path.segments[0] if steered else None,
                "segments": path.segments if steered else [],  #: that address, and then any that go into an SRH
                "route": path.route(unknown),  #: the nodes along it, hosts included
                "delay_s": path.delay_s,  #: the delay of its links, one way
            }
            for report in paths
        ]

    def fault(
        self,
        kind: str,
        target: str,
        value: str | None = None,
        *,
        one_way: bool = False,
        duration_s: float | str | None = None,
        wait: bool = True,
    ) -> ActiveFault:
        """Inject a fault, written as for `mrclab fault`. Flaps, reboots and durations run in the background.

        With a pattern for a target, each match gets a fault of its own, and they come and go together. Where switches
        take time to notice a dead link, a fault that stays returns once they have, unless `wait` is False.
        """
        length_s = None if duration_s is None else self._seconds(duration_s, "a fault")
        faults = [make_fault(self.layout, kind, each, value, one_way) for each in self.layout.expand(target)]
        whole = faults[0] if len(faults) == 1 else replace(faults[0], target=target.strip())
        if not (active := self.inject(whole, length_s, parts=faults)).timed and wait:
            active.wait_until_noticed()
        return active

    def inject(
        self, fault: Fault, duration_s: float | None = None, owned: bool = False, parts: Sequence[Fault] = ()
    ) -> ActiveFault:
        """As `fault`, for one that has been checked already. An `owned` one is this process's to heal."""
        if fault.kind == "delay":  # the one kind that a kernel may lack
            check_engine(self.engine, self.topology, faults=[fault], lasting=True)
        return ActiveFault(self._engine, fault, duration_s, owned, parts)

    def faults(self) -> list[Fault]:
        return [entry.fault for entry in self._engine.conditions().faults]

    def orphans(self) -> tuple[list[Fault], list[str]]:
        """The faults and the denials that a process was to end, and did not because it was killed."""
        conditions, is_alive = self._engine.conditions(), self._engine.is_alive
        faults = [entry.fault for entry in conditions.faults if entry.owner and not is_alive(entry.owner)]
        owners = conditions.denial_owners
        return faults, [name for name in conditions.all_denied if name in owners and not is_alive(owners[name])]

    def heal(self, target: str | None = None, kind: str | None = None) -> list[Fault]:
        """Heal the faults that were aimed at `target`, and return them; faults that merely overlap it stay.

        With no arguments, or `all`, restore the whole fabric to the model, whoever broke it.
        """
        return self.healing(target, kind).faults

    def healing(
        self, target: str | None = None, kind: str | None = None, dry_run: bool = False, keep_edits: bool = False
    ) -> Healing:
        """As `heal`, but also returns the changes made by hand that it undid. A `dry_run` only looks.

        With `keep_edits` it only lifts faults, and raises LabError if a change made by hand prevents that.
        """
        return heal(self._engine, target, kind, dry_run, keep_edits)

    def restore(self, target: str | None = None) -> list[ManualEdit]:
        """Undo what was done by hand to the nodes on a target's links, or to all, and return it. Listed faults stay."""
        return self._engine.restore(nodes_on(self.layout, target))

    def restore_nodes(self, names: Iterable[str]) -> None:
        """As `restore`, but it leaves their neighbours alone."""
        self._engine.restore([*map(self.layout.node, names)])

    def edits(self, target: str | None = None) -> list[ManualEdit]:
        """What `restore` would undo."""
        return self._engine.edits(nodes_on(self.layout, target))

    def undo_restore(self) -> list[ManualEdit]:
        """Make again the changes that the last `heal` or `restore` undid, and return them all."""
        return repeat_edits(self._engine)

    def deny(self, target: str, drain: bool = True, owned: bool = False) -> None:
        """Keep all NICs off a link, switch or plane. With `drain`, returns once what was on its way has passed."""
        names = [part.name for part in self.layout.target(target).parts]
        for name in names:
            check_denial(self.layout, name)
        owner = self._engine.owner() if owned else None

        def add(conditions: Conditions) -> None:
            for name in names:
                if owner is None:
                    conditions.denial_owners.pop(name, None)
                elif name not in conditions.all_denied:
                    conditions.denial_owners[name] = owner
            conditions.denied = [*dict.fromkeys([*conditions.denied, *names])]

        self._engine.change(add)
        if drain:  # as long as the deepest queue takes to empty, at each of a path's four ports, and a round trip
            queues = zip(self.layout.ports, self.counters_by_port_id(), strict=True)
            deepest_s = max(counters.queue_bytes * 8 / (port.link.rate_bps or 1) for port, counters in queues)
            self.sleep(4 * deepest_s + self.topology.round_trip_s)

    def allow(self, target: str = "all") -> list[str]:
        """Lift one denial, or all of them, and return what was lifted."""
        aims = {part.name for part in self.layout.target(target).parts}

        def lift(conditions: Conditions) -> list[str]:
            conditions.allow(lifted := [name for name in conditions.all_denied if aims & {"all", name}])
            return lifted

        return self._engine.change(lift)

    def denied(self) -> list[str]:
        return self._engine.conditions().all_denied

    def revise_map_denials(self, revise: Callable[[list[str], list[str]], list[str]], owned: bool = False) -> None:
        """`revise` is given the map's denials and the operator's, and returns what the former should be."""
        owner = self._engine.owner() if owned else None

        def edit(conditions: Conditions) -> None:
            before = conditions.all_denied
            conditions.denied_by_map = revise(list(conditions.denied_by_map), list(conditions.denied))
            owners = conditions.denial_owners | {
                name: owner for name in conditions.all_denied if owner and name not in before
            }
            conditions.denial_owners = {name: owners[name] for name in conditions.all_denied if name in owners}

        self._engine.change(edit)

    def port_counters(self) -> dict[str, PortCounters]:
        """By `node:interface`."""
        return dict(zip((port.name for port in self.layout.ports), self.counters_by_port_id(), strict=True))

    def counters_by_port_id(self) -> Sequence[PortCounters]:
        return self._engine.port_counters()

    def carriers(self) -> dict[str, bool]:
        """By link."""
        return self._engine.carriers()

    def reshaped(self, ports: Iterable[Port]) -> list[Port]:
        """Those of these ports whose shaper somebody has changed by hand."""
        return self._engine.reshaped(ports)

    def agents(self) -> dict[str, int | None]:
        """For each host, the id of the process that runs its NIC, or None if that has died."""
        return {host: agent.pid for host, agent in self.agent_states().items()}

    def agent_states(self) -> dict[str, Agent]:
        return self._engine.agents()

    def prioritised(self) -> AbstractContextManager[None]:
        """For a thread that plays the hosts' applications, and so needs the NICs' priority."""
        return self._engine.prioritised()

    def capture(self, link: str | Iterable[str], file: Path | str) -> AbstractContextManager["Capture"]:
        """Write both directions of links, or of all of a node's, to a capture file while a `with` block lasts."""
        from mrclab.lab.capture import capturing_to

        return capturing_to(self._engine, link, Path(file))

    def tap(self, link: str | Iterable[str]) -> "Capture":
        """Like `capture`, but the caller reads the frames."""
        from mrclab.lab.capture import Capture

        return Capture(self._engine, link)

    def watch_routes(self, on_change: Callable[[str], object]) -> AbstractContextManager[None]:
        """While its block lasts, report each change of a leaf's BGP routes in words, perhaps from another thread."""
        return self._engine.watch_routes(on_change)

    def tap_spines(self) -> SpineTap:
        return self._engine.tap_spines()

    def send_frame(self, port: Port, frame: bytes) -> None:
        """Put it on a host's port, past its NIC."""
        self._engine.send_frame(port, frame)

    def follow(self, port: Port, destination: Node, frame: bytes, timeout_s: float) -> tuple[list[Sighting], bytes]:
        """Send one frame. Return where it was seen, and the frame as the destination took it in, if it did."""
        return self._engine.follow(port, destination, frame, timeout_s)

    def read_table(self, node: str) -> "Table":
        return self._engine.read_table(self.layout.node(node))

    def look_up(self, node: str, query: "RouteQuery") -> "RouteAnswer":
        """Ask a node which route it takes for a packet, as `ip route get` does."""
        return self._engine.look_up(self.layout.node(node), query)

    def discover_cabling(self) -> tuple[dict[Port, Port], set[Port]]:
        """By LLDP: the port that each one hears, if any, and the ports that have carrier."""
        return self._engine.discover_cabling()

    def linux(self, purpose: str) -> Linux:
        """What only the kernel engine has. The virtual engine refuses, and names `purpose`."""
        return self._engine.linux(purpose)

    def inside(self, node: str) -> AbstractContextManager[None]:
        """Moves the calling thread into a node's network namespace. Sockets opened there stay there."""
        return self.linux("entering a node").inside(self.layout.node(node))

    def run(self, node: str, command: Sequence[str], timeout_s: float = 60) -> "CompletedProcess[str]":
        """Run a program in a node, where hosts' names resolve, and capture its output."""
        if isinstance(command, str) or not command:
            raise BadInput("a command is a list of words, like ['ip', 'link']; it goes through no shell")
        return self.linux("a program in a node").run(self.layout.node(node), command, timeout_s)

    def _seconds(self, duration: float | str, what: str) -> float:
        seconds = parse_time(duration, self.topology.round_trip_s) if isinstance(duration, str) else duration
        if not isinstance(seconds, Real) or not seconds >= 0:
            raise BadInput(f"{what} cannot last {duration!r}; give seconds, or a time like '25rtt'")
        return float(seconds)

    def _pair(self, source: str, destination: str) -> tuple[Node, Node]:
        hosts = self.layout.host(source), self.layout.host(destination)
        if hosts[0] is hosts[1]:
            raise BadInput(f"{hosts[0].name} is both the source and the destination; choose two hosts")
        return hosts
