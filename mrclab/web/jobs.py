"""The traffic that the page starts. Each job runs in the lab's background until it is stopped or fails."""

import itertools
import threading
from contextlib import ExitStack
from typing import Any

from mrclab.errors import BadInput, suggest
from mrclab.lab import Lab
from mrclab.model.topology import Topology
from mrclab.workloads.driver import Driver
from mrclab.workloads.incast import Incast
from mrclab.workloads.stream import Stream
from mrclab.workloads.workload import Workload

KINDS = ("write", "incast", "allreduce")
MAX_JOBS = 8
MAX_HOSTS = 8  # in an incast or an all-reduce
_ALLREDUCE_RTTS = 24  # how much each step reduces, in round trips at line rate
_UNSHAPED_ALLREDUCE_BYTES = 32 << 20


def default_transport(topology: Topology) -> str:
    return "roce" if topology.pfc else "mrc"  # MRC would keep the queues too short for any pause


class Job:
    def __init__(self, lab: Lab, driver: Driver, kind: str, source: str, destination: str, transport: str) -> None:
        self.kind, self.transport = kind, transport
        self._scheduler = driver.scheduler
        with ExitStack() as stack:
            self.title, self._workloads = _make(lab, kind, source, destination, transport, stack)
            self._resources = stack.pop_all()
        try:
            self._scheduler.call(lambda: [*map(driver.start, self._workloads)])
        except BaseException:
            self.stop()
            raise

    @property
    def error(self) -> str | None:
        return next((workload.error for workload in self._workloads if workload.error), None)

    def stop(self) -> None:
        self._scheduler.call(self._resources.close)

    def as_json(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "title": self.title,
            "transport": self.transport,
            "error": self.error,
            "verified_bytes": sum(workload.verified_bytes for workload in self._workloads),
            "corrupt_bytes": sum(workload.corrupt_bytes for workload in self._workloads),
        }


class Jobs:
    def __init__(self, lab: Lab) -> None:
        self._lab = lab
        self._driver = Driver(lab, lab.background)
        self._lock = threading.Lock()
        self._ids = itertools.count(1)
        self._jobs: dict[int, Job] = {}

    def start(self, kind: str, source: str, destination: str, transport: str | None = None) -> int:
        with self._lock:
            if len(self._jobs) >= MAX_JOBS:
                raise BadInput(f"the page runs {MAX_JOBS} jobs at most; stop one first")
            transport = transport or default_transport(self._lab.topology)
            job = Job(self._lab, self._driver, kind, source, destination, transport)
            self._jobs[number := next(self._ids)] = job
        return number

    def stop(self, number: int | None = None) -> None:
        """One job, or all of them. One that is already gone is no error: two pages may be open."""
        with self._lock:
            stopped = [self._jobs.pop(each) for each in list(self._jobs) if number in (None, each)]
        for job in stopped:
            job.stop()

    def as_json(self) -> list[dict[str, Any]]:
        jobs = self._jobs.copy()
        for job in jobs.values():
            if job.error is not None:  # it stays listed, but the rest of an incast must not go on
                job.stop()
        return [{"id": number, **job.as_json()} for number, job in jobs.items()]


def _make(
    lab: Lab, kind: str, source: str, destination: str, transport: str, stack: ExitStack
) -> tuple[str, list[Workload]]:
    if kind == "write":
        source, destination = lab.layout.host(source).name, lab.layout.host(destination).name
        stream = stack.enter_context(Stream(lab, source, destination, transport=transport))
        return f"write {source} → {destination}", [stream]
    if kind == "incast":
        destination = lab.layout.host(destination).name
        senders = _spread([host for host in lab.hosts if host != destination], MAX_HOSTS - 1)
        incast = stack.enter_context(Incast(lab, senders, destination, transport=transport))
        return f"incast {len(senders)}:1 → {destination}", [*incast.streams]
    if kind == "allreduce":
        from mrclab.workloads.collective import Collective  # numpy is slow to import

        topology, hosts = lab.topology, _spread(lab.hosts, MAX_HOSTS)
        size = round((topology.line_rate_bps or 0) / 8 * topology.round_trip_s * _ALLREDUCE_RTTS / 4096) * 4096
        collective = Collective(lab, kind, hosts, size or _UNSHAPED_ALLREDUCE_BYTES, transport=transport)
        return f"all-reduce of {len(hosts)} hosts", [stack.enter_context(collective)]
    raise BadInput(f"unknown traffic '{kind}'; {suggest(kind, KINDS)}")


def _spread(hosts: list[str], most: int) -> list[str]:
    count = min(len(hosts), most)
    return [hosts[index * len(hosts) // count] for index in range(count)]
