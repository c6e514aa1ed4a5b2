"""What all traffic has in common: its NICs and QPs, its count of checked bytes, and how it ends."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

from mrclab.gauges.readings import FlowReading
from mrclab.lab import Completion, Lab, Nic, QueuePair
from mrclab.model.reach import longest_round_trip_s
from nic_agent.transport.work import Status
from nic_agent.verbs.pipe import Answer, R

if TYPE_CHECKING:
    from mrclab.workloads.driver import Driver
    from mrclab.workloads.flow_paths import FlowPaths

_NO_PATH = "no path answered, so every path one way or the other is broken, denied or overloaded"
_SPREAD = "the switches spread its packets over their routes, and too few got through"
_HASHED = "a RoCE QP keeps to the one path that it is hashed onto, and nothing came back over that"


@dataclass(slots=True, unsafe_hash=True)
class Flow:
    """One QP that a workload writes with, and its counterpart at the receiver."""

    near: QueuePair
    far: QueuePair
    source: str = field(init=False)
    destination: str = field(init=False)

    def __post_init__(self) -> None:
        self.source, self.destination = self.near.context.host, self.far.context.host

    @property
    def reverse(self) -> "Flow":
        return Flow(self.far, self.near)


def failure_cause(lab: Lab, completion: Completion, hosts: Iterable[str], unanswered: str = _NO_PATH) -> str:
    """A failed completion's status and cause. If nothing answered, and the hosts' NICs run, that is `unanswered`."""
    cause = completion.cause
    if completion.status == Status.RETRY_EXCEEDED:
        agents = lab.instruments.agents()
        cause = next((trouble for host in hosts if host in agents and (trouble := agents[host].trouble)), unanswered)
    if completion.traceback:
        cause = f"{cause}\n{completion.traceback}"
    return completion.status + (f"; {cause}" if cause else "")


class Workload(ABC):
    """A state machine that a `Driver` runs, by its completions and its timers."""

    def __init__(self, lab: Lab) -> None:
        self.lab = lab
        self.nics: dict[str, Nic] = {}
        self.flows: list[Flow] = []
        self.connect_options: dict[str, Any] = {}  # of its latest flow
        self.driver: Driver | None = None  # while it is being run
        self.done = False
        self.error: str | None = None
        self.failed_s = math.inf  # the time of its first failure
        self.failed_flow: Flow | None = None  # the one in which that was
        self.started_s = self.finished_s = 0.0  # the latter is when its newest piece of work ended
        self.verified_bytes = 0
        self.corrupt_bytes = 0
        self.backlog_bytes = 0  # what each sender keeps posted, and its NIC can go on with while this process is late

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Frees its QPs and memory, which also stops what is still being sent."""
        if self.driver is not None:
            self.driver.remove(self)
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
        self.connect_options = options
        self.flows.append(flow)
        return flow

    @property
    def rtt_s(self) -> float:
        """The longest unloaded round trip of its flows."""
        return longest_round_trip_s(self.lab.layout, ((flow.source, flow.destination) for flow in self.flows))

    def by_flow(self, ask: Callable[[Nic], Answer[dict[int, R]]]) -> list[tuple[R, R]]:
        """Ask each NIC about its QPs. For each flow, return the answers for the sending QP and the receiving one."""
        # All are asked before any is waited for: a busy worker takes a while to get round to each.
        asked = {host: ask(nic) for host, nic in self.nics.items()}
        by_host = {host: answer() for host, answer in asked.items()}
        return [(by_host[flow.source][flow.near.qpn], by_host[flow.destination][flow.far.qpn]) for flow in self.flows]

    def read_flows(self) -> list[FlowReading]:
        totals = zip(self.by_flow(Nic.ask_totals), self.flows, strict=True)
        return [FlowReading(flow.source, flow.destination, sent, received) for (sent, received), flow in totals]

    def flow_counters(self) -> list[tuple[dict[str, Any], dict[str, Any]]]:
        """For each flow, the counters of its sending QP and of its receiving one."""
        return [(sent.as_dict(), received.as_dict()) for sent, received in self.by_flow(Nic.ask_reports)]

    def spines(self, paths: "FlowPaths") -> list[list[str] | None]:
        """For each reading of traffic that the switches hash: where its packets were seen."""
        return [*paths.of_qps(self.flows)]

    def check(self, received: memoryview, expected: bytes, start: int, length: int) -> None:
        """What has arrived should be that part of `expected`."""
        if length == len(received) and expected.startswith(received, start):  # far quicker than == on a view
            self.verified_bytes += length
        else:
            wrong = sum(a != b for a, b in zip(expected[start : start + length], received, strict=False))
            self.corrupt_bytes += wrong + abs(length - len(received))

    def set_timer(self, time_s: float) -> None:
        """Have `on_timer` called then."""
        assert self.driver is not None, "a workload sets timers only while it runs"
        self.driver.set_timer(self, time_s)

    def fail(self, error: str) -> None:
        self.error, self.done = self.error or error, True
        self.failed_s = min(self.failed_s, self.lab.now())

    def on_failed_completion(self, host: str, completion: Completion) -> None:
        self.fail(self.note_failure(host, completion))

    def note_failure(self, host: str, completion: Completion) -> str:
        """Keep the time and the flow of a first failure, and return its cause."""
        both_ways = (each for flow in self.flows for each in (flow, flow.reverse))  # credits go the other way
        flow = next((flow for flow in both_ways if (flow.source, flow.near.qpn) == (host, completion.qpn)), None)
        if completion.time_s < self.failed_s:
            self.failed_s, self.failed_flow = completion.time_s, flow
        unanswered = _HASHED if self.connect_options.get("transport") == "roce" else _NO_PATH
        unanswered = _SPREAD if self.lab.topology.routing == "adaptive" else unanswered
        hosts = [flow.destination, host] if flow else [host]
        return f"{host}'s QP failed: {failure_cause(self.lab, completion, hosts, unanswered)}"

    @abstractmethod
    def start(self, now: float) -> None: ...

    @abstractmethod
    def on_completion(self, host: str, completion: Completion) -> None:
        """Take a successful one. A failed one ends the workload."""

    def on_timer(self, now: float) -> None:  # noqa: B027 - most workloads have no timer
        """A time that it has asked for has come."""
