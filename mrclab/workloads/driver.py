"""Runs any number of workloads in one thread, by their completions and their timers."""

import math
import selectors
import time
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Self

from mrclab.lab import Completion, Lab, Nic, QueuePair

_ADVICE = {"retry limit exceeded": "no path answered, so every path one way or the other is broken or denied"}


@dataclass(frozen=True)
class Flow:
    """One QP that a workload writes with, and its counterpart at the receiver."""

    near: QueuePair
    far: QueuePair

    @property
    def source(self) -> str:
        return self.near.context.host

    @property
    def destination(self) -> str:
        return self.far.context.host


class Workload(ABC):
    def __init__(self, lab: Lab) -> None:
        self.lab = lab
        self.nics: dict[str, Nic] = {}
        self.flows: list[Flow] = []
        self.done = False
        self.error: str | None = None
        self.verified_bytes = 0
        self.corrupt_bytes = 0
        self.backlog_bytes = 0  # what each sender keeps posted, and its NIC can go on with while this process is late
        self.wake_s = math.inf  # on the monotonic clock: when `on_timer` is due

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Frees its QPs and memory, which also stops what is still being sent."""
        for nic in self.nics.values():
            nic.close()

    def nic(self, host: str) -> Nic:
        name = self.lab.layout.host(host).name
        if name not in self.nics:
            self.nics[name] = self.lab.nic(name)
        return self.nics[name]

    def connect(self, source: str, destination: str, **options: Any) -> Flow:
        """`options` are those of `Lab.connect`. The receiver accepts any number of immediates."""
        flow = Flow(*self.lab.connect(self.nic(source), self.nic(destination), **options))
        flow.far.post_recv(1 << 62)
        self.flows.append(flow)
        return flow

    def flow_counters(self) -> list[tuple[dict[str, Any], dict[str, Any]]]:
        """For each flow, the counters of its sending QP and of its receiving one."""
        for nic in self.nics.values():  # all at once: a busy worker takes a while to get round to each
            nic.ask("qp_counters")
        by_host = {host: nic.answer() for host, nic in self.nics.items()}
        return [(by_host[f.source][str(f.near.qpn)], by_host[f.destination][str(f.far.qpn)]) for f in self.flows]

    def check(self, expected: bytes, received: memoryview) -> None:
        if len(expected) == len(received) and expected.startswith(received):  # far quicker than == on a view
            self.verified_bytes += len(expected)
        else:
            wrong = sum(a != b for a, b in zip(expected, received, strict=False))
            self.corrupt_bytes += wrong + abs(len(expected) - len(received))

    def fail(self, host: str, completion: Completion) -> None:
        advice = _ADVICE.get(completion.status)
        self.error = self.error or f"{host}'s QP failed: {completion.status}" + (f"; {advice}" if advice else "")
        self.done = True

    @abstractmethod
    def start(self, now: float) -> None: ...

    @abstractmethod
    def on_completion(self, host: str, completion: Completion) -> None:
        """A successful one. A failed one ends the workload."""

    def on_timer(self, now: float) -> None:  # noqa: B027 - most workloads have no timer
        """`wake_s` has come, and has been reset."""


class Driver:
    def __init__(self, lab: Lab) -> None:
        self.workloads: list[Workload] = []
        self.stalled_s = 0.0  # time by which this process, not the fabric, kept completions waiting
        self._rtt_s = lab.topology.round_trip_s
        self._bytes_per_s = (lab.topology.line_rate_bps or math.inf) / 8
        self._accounted_s = 0.0
        self._selector = selectors.PollSelector()

    def start(self, workload: Workload) -> None:
        self.workloads.append(workload)
        for nic in workload.nics.values():
            self._selector.register(nic, selectors.EVENT_READ, (workload, nic))
        workload.start(time.monotonic())

    def remove(self, workload: Workload) -> None:
        """Before closing a workload while others go on."""
        self.workloads.remove(workload)
        for nic in workload.nics.values():
            self._selector.unregister(nic)

    def run(self, until_s: float = math.inf) -> bool:
        """Until that time on the monotonic clock, or until every workload is done. True if they are."""
        for workload in self.workloads:
            for nic in workload.nics.values():
                if nic.has_completions:
                    self._dispatch(workload, nic)
        while running := [workload for workload in self.workloads if not workload.done]:
            wait_s = min(until_s, *(workload.wake_s for workload in running)) - time.monotonic()
            for key, _ in self._selector.select(min(max(wait_s, 0), 60)):
                self._dispatch(*key.data)
            now = time.monotonic()
            for workload in running:
                if workload.wake_s <= now and not workload.done:
                    self._account(workload.wake_s)
                    workload.wake_s = math.inf
                    workload.on_timer(now)
            if now >= until_s:
                break
        return all(workload.done for workload in self.workloads)

    def _dispatch(self, workload: Workload, nic: Nic) -> None:
        while completions := nic.poll():
            self._account(completions[0].time_s, workload.backlog_bytes)
            for completion in completions:
                if workload.done:
                    return
                if completion.ok:
                    workload.on_completion(nic.host, completion)
                else:
                    workload.fail(nic.host, completion)
            if not nic.has_completions:
                return

    def _account(self, due_s: float, backlog_bytes: int = 0) -> None:
        """Of a backlog, two round trips' worth may be in flight. Lateness counts from when half the rest is gone."""
        now = time.monotonic()
        patience_s = max(self._rtt_s, backlog_bytes / self._bytes_per_s - 2 * self._rtt_s) / 2
        if (late_s := now - max(due_s + patience_s, self._accounted_s)) > 0:
            self.stalled_s += late_s
            self._accounted_s = now
