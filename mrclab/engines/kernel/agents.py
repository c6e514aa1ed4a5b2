"""Starts the workers that run a lab's NICs, and waits until they can reach every link."""

import json
import math
import os
import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import asdict

from mrclab.engines.engine import Agent, LabGone
from mrclab.engines.kernel import processes
from mrclab.engines.kernel.namespaces import Namespaces
from mrclab.engines.kernel.spawning import Inheritance
from mrclab.engines.kernel.state import LabState, Store, WorkerProcess
from mrclab.errors import BadInput, LabError
from mrclab.model.configs import nic_config
from mrclab.model.graph import Node
from mrclab.model.layout import Layout
from mrclab.model.paths import FabricPath
from mrclab.model.round_trips import round_trips_over_all_links
from nic_agent.linux import sockets
from nic_agent.linux.client import SocketPipe
from nic_agent.verbs.client import Nic
from switch_agent.datapath import Datapath

NICS_PER_WORKER = 64  # at most, so that a worker stays far below the stock limit of 1,024 open files
READY_TIMEOUT_S = 60.0
STOPPED_TIMEOUT_S = 5.0  # a shorter pause is ridden out
_DYING_S = 1.0
_HOSTS_NAMED = 8
_RESEND_S = 0.1


class WorkerWatch:
    """Says why a worker does not answer. See `nic_agent.linux.client.AgentWatch`."""

    def __init__(self, store: Store, lab_id: str, name: str, worker: WorkerProcess) -> None:
        self._store, self._lab_id, self._worker = store, lab_id, worker
        self._log = store.folder / f"{name}.log"
        self._stopped_s = (-math.inf, -math.inf)  # when it was first and last seen stopped, without a break

    def agent(self) -> Agent:
        pid = self._worker.pid
        if not processes.is_running(pid, self._worker.started):
            return Agent(None, f"{self._subject} has died{self._last_words()}; take the lab down and bring it up again")
        if processes.is_stopped(pid):
            return Agent(pid, f"{self._subject} is stopped; resume it with 'kill -CONT {pid}'")
        return Agent(pid)

    def open_nic(self, host: str) -> Nic:
        return Nic(host, SocketPipe(host, self._store.socket_path(host), self))

    def error(self, message: str) -> Exception:
        return LabError(message)

    def gone(self) -> Exception:
        if (state := self._store.load()) is None or state.id != self._lab_id or state.going_down:
            return LabGone(self._store.name)
        deadline = time.monotonic() + _DYING_S  # its sockets close a moment before it ends
        while self.agent().pid is not None and time.monotonic() < deadline:
            time.sleep(0.01)
        return LabError(self.agent().trouble or f"{self._subject} has closed the connection")

    def check(self) -> None:
        if not processes.is_stopped(self._worker.pid):
            self._stopped_s = (-math.inf, -math.inf)
            return
        now, (first_s, last_s) = time.monotonic(), self._stopped_s
        self._stopped_s = (first_s if now - last_s < STOPPED_TIMEOUT_S else now, now)
        if now - self._stopped_s[0] >= STOPPED_TIMEOUT_S and (trouble := self.agent().trouble):
            raise LabError(trouble)

    @property
    def _subject(self) -> str:
        hosts = self._worker.hosts
        if not hosts:
            return f"the agent that runs PFC (process {self._worker.pid})"
        names = ", ".join(hosts[:_HOSTS_NAMED]) + " and others" * (len(hosts) > _HOSTS_NAMED)
        return f"the NIC agent of {names} (process {self._worker.pid})"

    def _last_words(self) -> str:
        """A private lab takes its logs with it, so the cause goes into the message."""
        with suppress(OSError, IndexError):
            return f" ({self._log.read_text(errors='replace').strip().splitlines()[-1]})"
        return ""


def watches_of(store: Store, state: LabState) -> dict[str, WorkerWatch]:
    """By host, in the order of the workers."""
    watches = [WorkerWatch(store, state.id, f"worker{number}", worker) for number, worker in enumerate(state.workers)]
    return {host: watch for watch, worker in zip(watches, state.workers, strict=True) for host in worker.hosts}


def hosts_with_agents(layout: Layout) -> list[Node]:
    return [host for host in layout.hosts if host.name not in layout.topology.external]


def worker_count(hosts: int) -> int:
    """One for each core, unless MRCLAB_WORKERS says otherwise."""
    wanted = os.environ.get("MRCLAB_WORKERS") or str(len(os.sched_getaffinity(0)))
    if not wanted.isdecimal() or not int(wanted):
        raise BadInput(f"MRCLAB_WORKERS is '{wanted}'; give a positive whole number")
    return min(hosts, max(int(wanted), math.ceil(hosts / NICS_PER_WORKER)))


def start_workers(layout: Layout, store: Store, namespaces: Namespaces, datapath: Datapath) -> Iterator[WorkerProcess]:
    count = worker_count(len(served := hosts_with_agents(layout)))
    for number in range(count):
        hosts = served[number::count]
        with ExitStack() as stack:
            inheritance, nics = Inheritance(stack), []
            (gauges_fd,) = inheritance.add([datapath.counters_fd])
            for host in hosts:
                opened = _open_sockets(layout, host, store, namespaces, stack)
                offsets = [Datapath.gauge_offset(port.id) for port in host.ports.values()]
                config = asdict(nic_config(layout, host))
                nics.append({"config": config, "gauge_offsets": offsets, "fds": inheritance.add(opened)})
            settings = store.folder / f"worker{number}.json"
            gauges = {"gauges_fd": gauges_fd, "gauges_bytes": Datapath.gauge_offset(len(layout.ports))}
            settings.write_text(json.dumps({"nics": nics, **gauges, "first_unused_fd": inheritance.first_unused}))
            with namespaces.inside(hosts[0].name):  # so that it is the lab's even before its id is on record
                pid = inheritance.spawn("nic_agent.linux.worker", settings)
        yield WorkerProcess(pid, processes.start_time(pid) or 0, [host.name for host in hosts])


def _open_sockets(layout: Layout, host: Node, store: Store, namespaces: Namespaces, stack: ExitStack) -> list[int]:
    with namespaces.inside(host.name):
        wire = stack.enter_context(sockets.open_wire(timestamps=bool(layout.topology.round_trip_s)))
        link_watch = stack.enter_context(sockets.open_link_watch())
        listener = stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_STREAM))
    listener.bind(str(store.socket_path(host.name)))
    store.socket_path(host.name).chmod(0o600)
    listener.listen(1024)
    return [wire.fileno(), link_watch.fileno(), listener.fileno()]


def wait_until_ready(layout: Layout, store: Store, state: LabState) -> None:
    """Returns once a probe has crossed every link in both directions, and every NIC sees its ports up."""
    deadline, watches = time.monotonic() + READY_TIMEOUT_S, watches_of(store, state)
    trips: dict[Node, list[FabricPath]] = {host: [] for host in layout.hosts}
    is_routed = layout.topology.blank == "none"  # blank switches pass no probe
    for trip in round_trips_over_all_links(layout) if is_routed else ():
        trips[trip.ports[0].node].append(trip)
    for host in hosts_with_agents(layout):
        waiting = trips[host]
        with watches[host.name].open_nic(host.name) as nic:
            while not all(nic.report().ports_up) and time.monotonic() < deadline:
                time.sleep(0.005)
            while waiting := _unanswered(layout, nic, waiting):
                if time.monotonic() > deadline:
                    route = " to ".join(node.name for node in waiting[0].nodes)
                    raise LabError(f"the fabric does not carry a probe from {route}; 'mrclab doctor' may say why")


def _unanswered(layout: Layout, nic: Nic, trips: list[FabricPath]) -> list[FabricPath]:
    probes = nic.probe([(trip.plane, trip.address) for trip in trips])
    give_up = time.monotonic() + _RESEND_S + layout.topology.round_trip_s / 4
    while None in (results := nic.probe_results(probes)) and time.monotonic() < give_up:
        time.sleep(0.001)
    return [trip for trip, result in zip(trips, results, strict=True) if result is None]
