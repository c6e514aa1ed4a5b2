"""The kernel's TCP as a workload, over ECMP or over one chosen SRv6 path."""

from contextlib import ExitStack

from mrclab.errors import BadInput
from mrclab.gauges.readings import FlowReading
from mrclab.lab import Completion, Lab
from mrclab.model.paths import path_via
from mrclab.workloads.flow_paths import FlowPaths
from mrclab.workloads.workload import Workload
from nic_agent.transport.counters import QpCounters
from nic_agent.verbs.reports import QpTotals

MAX_STREAMS = 64
_WATCH_S = 0.25


class TcpStream(Workload):
    """`streams` connections that send until it is closed. With `via`, both ways take an SRv6 path over that switch.

    With `over`, channels of that transport carry them.
    iperf3 does not check what arrives, so `verified_bytes` stays 0: use `read_flows`.
    """

    def __init__(
        self, lab: Lab, sender: str, receiver: str, *, streams: int = 1, via: str | None = None, over: str | None = None
    ) -> None:
        super().__init__(lab)
        near, far = lab.layout.host(sender), lab.layout.host(receiver)
        if near is far:
            raise BadInput(f"{near.name} is both the source and the destination; choose two hosts")
        if not 1 <= streams <= MAX_STREAMS:
            raise BadInput(f"TCP traffic cannot have {streams} streams; give 1 to {MAX_STREAMS}")
        self.source, self.destination, self._is_hashed = near.name, far.name, not (via or over)
        if (switch := None if via is None else lab.layout.node(via)) is not None:
            path_via(lab.layout, near, far, switch)
        self.test = lab.linux("TCP traffic").open_tcp(near, far, streams, switch, bool(over))
        self._resets: list[str] = []
        with ExitStack() as stack:
            stack.callback(self.test.close)
            if over:
                from mrclab.workloads.forwarding import Forward  # it imports asyncio

                port = self.test.port
                stack.enter_context(Forward(lab, near.name, port, far.name, port, self._resets.append, transport=over))
            self._stack = stack.pop_all()

    def close(self) -> None:
        super().close()
        self._stack.close()

    def start(self, now: float) -> None:
        self.test.start()
        self.set_timer(now + _WATCH_S)

    def on_completion(self, host: str, completion: Completion) -> None:
        raise AssertionError("TCP uses no NIC")

    def on_timer(self, now: float) -> None:
        self.set_timer(now + _WATCH_S)
        if (reason := next(iter(self._resets), None) or self.test.ending()) is not None:
            self.fail(f"the TCP connection from {self.source} failed: {reason}")

    def read_flows(self) -> list[FlowReading]:
        """One reading, over all its connections."""
        placed_bytes, packets, retransmits = self.test.totals()
        counters = QpCounters(packets=packets, retransmits=retransmits, placed_bytes=placed_bytes)
        totals: QpTotals = self.lab.now(), counters.values(), [], {}
        return [FlowReading(self.source, self.destination, totals, totals)]

    def spines(self, paths: FlowPaths) -> list[list[str] | None]:
        streams = paths.of_tcp(self.source, self.destination, self.test.data_ports())
        return [[*dict.fromkeys(spine for each in streams for spine in each)] if self._is_hashed else None]
