"""What applications call: register memory, connect QPs, post work and poll for its completion.

`mrclab.Lab.nic` opens a Nic, and `mrclab.Lab.connect` joins two of them.
"""

import math
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, Self

from nic_agent.codec.wire import DSCP_CONTROL, DSCP_NO_TRIM
from nic_agent.config import Capabilities, PeerConfig, QpConfig
from nic_agent.transport.notices import AsyncEvent
from nic_agent.transport.work import MAX_MESSAGE_BYTES, Completion
from nic_agent.verbs.pipe import Answer, P, Pipe, R, Request
from nic_agent.verbs.records import QpEndpoint
from nic_agent.verbs.reports import NicReport, QpHistory, QpReport, QpTotals
from nic_agent.verbs.session import Session


class MemoryRegion:
    """Memory that the NIC shares. A peer writes to it by `address` and `key`."""

    def __init__(self, context: "Nic", memory: memoryview, address: int, key: int) -> None:
        self.context = context
        self.memory = memory
        self.address = address
        self.key = key
        self.registered = True

    def __len__(self) -> int:
        return len(self.memory)

    def deregister(self) -> None:
        """Its key stops working. `memory` stays readable."""
        if self.registered:
            self.registered = False
            self.context.call(Session.deregister, self.key)


class QueuePair:
    """One end of a reliable connection."""

    def __init__(self, context: "Nic", config: QpConfig, qpn: int, first_psn: int, offer: Capabilities) -> None:
        self.context = context
        self.config = config
        self.qpn = qpn
        self.first_psn = first_psn
        self._offer = offer
        self.connected = False
        self._destroyed = False

    @property
    def endpoint(self) -> QpEndpoint:
        """What the QP at the other end connects to."""
        return QpEndpoint(self.context.host, self._live_qpn(), self.first_psn, self.config.transport, self._offer)

    def connect(
        self,
        peer: PeerConfig,
        peer_qpn: int,
        peer_psn: int,
        seed: int | None = None,
        offered: Capabilities | None = None,
    ) -> None:
        self.context.call(Session.connect, self._live_qpn(), peer, peer_qpn, peer_psn, seed, offered)
        self.connected = True

    def post_write(
        self,
        source: MemoryRegion,
        remote_address: int,
        remote_key: int,
        *,
        offset: int = 0,
        length: int | None = None,
        immediate: int | None = None,
        wr_id: int = 0,
    ) -> None:
        """Write `length` bytes from `offset` in `source`, by default all of it. Leave them alone until it completes.

        With `immediate`, the peer gets a completion too, which uses up one of its posted receives.
        """
        qpn = self._live_qpn()
        length = len(source) - offset if length is None else length
        if not self.connected:
            raise ValueError("the QP is not connected")
        if source.context is not self.context or not source.registered:
            raise ValueError("the source memory is not registered with this QP's context")
        if not 0 <= offset <= offset + length <= len(source):
            raise ValueError(f"bytes {offset} to {offset + length} lie outside a region of {len(source)}")
        if length > MAX_MESSAGE_BYTES:
            raise ValueError(f"a write holds {MAX_MESSAGE_BYTES} bytes at most; split it")
        if not (0 <= remote_address < (1 << 64) - length and 0 <= remote_key < 1 << 32):
            raise ValueError("a remote address has 64 bits and a key has 32")
        if immediate is not None and not 0 <= immediate < 1 << 32:
            raise ValueError("an immediate has 32 bits")
        remote = (int(remote_address), int(remote_key), None if immediate is None else int(immediate))
        self.context.pipe.tell(
            Session.post_write, qpn, int(wr_id), source.key, int(offset), int(offset + length), remote
        )

    def post_recv(self, count: int = 1) -> None:
        """Accept this many more immediates. One that finds none posted fails the QP."""
        if count < 0:
            raise ValueError("the count of receives cannot be negative")
        self.context.call(Session.post_recv, self._live_qpn(), int(count))

    def advertise(self, *, mpr: int | None = None, penalty: int | None = None) -> None:
        """As a receiver, hold the sender back: with a smaller MPR, or with a penalty of 1 to 127 until one of 0."""
        self.context.call(Session.advertise, self._live_qpn(), mpr and int(mpr), penalty and int(penalty))

    def report(self) -> QpReport:
        qpn = self._live_qpn()
        return self.context.ask_reports()()[qpn]

    def counters(self) -> dict[str, Any]:
        """The same as `report`, as one flat dictionary."""
        return self.report().as_dict()

    def take_events(self) -> list[dict[str, Any]]:
        """The changes of EV state since the last call: `time_s`, `ev`, `state`, `cause` and `lost_at_s`."""
        return [asdict(event) for event in self.context.call(Session.take_events, self._live_qpn())]

    def destroy(self) -> None:
        """Safe to repeat."""
        if not self._destroyed:
            self.connected, self._destroyed = False, True
            self.context.call(Session.destroy_qp, self.qpn)

    def ask_end(self) -> Answer[tuple[QpTotals, QpHistory]]:
        """Destroy it without waiting. The answer is the last of its records."""
        self.connected, self._destroyed = False, True
        return self.context.pipe.ask(Session.end_qp, self.qpn)

    def _live_qpn(self) -> int:
        if self._destroyed:
            raise self.context.pipe.error(f"{self.context.host}'s QP {self.qpn} has been destroyed")
        return self.qpn


class Nic:
    """One application's use of one NIC, for one thread at a time. Closing it frees its QPs and memory."""

    def __init__(self, host: str, pipe: Pipe) -> None:
        self.host = host
        self.closed = False
        self.failure: Exception | None = None  # set by a scheduler that has found the agent gone or stopped
        self._pipe = pipe
        self._cq_is_limited = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        if not self.closed:
            self.closed = True
            self._pipe.close()

    @property
    def pipe(self) -> Pipe:
        if self.closed:
            raise self._pipe.error(f"this context on {self.host}'s NIC has been closed; lab.nic opens a new one")
        return self._pipe

    def fileno(self) -> int:
        """Readable when a completion comes. Other calls may read it first: see `has_completions`."""
        return self.pipe.fileno()

    @property
    def has_completions(self) -> bool:
        """Whether completions have been read, and wait for `poll`."""
        return bool(self._pipe.completions)

    def register(self, size: int, remote_write: bool = True) -> MemoryRegion:
        """New memory, filled with zeros."""
        if size < 0:
            raise ValueError("the size of a region cannot be negative")
        return MemoryRegion(self, *self.pipe.register(int(size), bool(remote_write)))

    def register_constant(self, content: memoryview) -> MemoryRegion:
        """Memory to write from, with content that nobody will change. In virtual time it is not copied."""
        return MemoryRegion(self, *self.pipe.register_constant(content))

    def limit_cq(self, depth: int) -> None:
        """Let only so many completions wait for `poll`. By default there is no limit. Call it before `create_qp`."""
        self.call(Session.limit_cq, int(depth))
        self._cq_is_limited = True

    def async_events(self) -> list[AsyncEvent]:
        """Since the last call: this context's QPs that have failed, its CQ's overflow, and the NIC's ports' changes."""
        return self.call(Session.take_async_events)

    def create_qp(self, config: QpConfig | None = None) -> QueuePair:
        config = config or QpConfig()
        return QueuePair(self, config, *self.call(Session.create_qp, config))

    def poll(self, timeout_s: float | None = 0) -> list[Completion]:
        """The completions of all of this context's QPs. Waits up to `timeout_s` for the first; None waits for ever."""
        self.pipe.wait(math.inf if timeout_s is None else timeout_s)
        return self.take_completions()

    def take_completions(self) -> list[Completion]:
        """Those that have been read already."""
        completions, self._pipe.completions = self._pipe.completions, []
        if completions and self._cq_is_limited and not self.closed:
            self._pipe.tell(Session.polled, len(completions))
        return completions

    def report(self) -> NicReport:
        """The whole NIC's, over all its clients."""
        return self.call(Session.report)

    def counters(self) -> dict[str, Any]:
        """The same as `report`, as one flat dictionary."""
        return self.report().as_dict()

    def qp_counters(self) -> dict[int, dict[str, Any]]:
        """Those of each of this context's QPs, by QPN."""
        return {qpn: report.as_dict() for qpn, report in self.ask_reports()().items()}

    def probe(
        self, routes: Sequence[tuple[int, str]], padding: int = 0, control: bool = True, dscp: int | None = None
    ) -> list[int]:
        """Send a probe out of each plane's port to each uSID address, which should lead back here. Returns their ids.

        `control` probes pass the data queues; others wait in them. `dscp` names the class outright.
        """
        if dscp is not None and not 0 <= dscp < 64:
            raise self.pipe.error("a DSCP is 0 to 63")
        chosen = dscp if dscp is not None else DSCP_CONTROL if control else DSCP_NO_TRIM
        return self.ask_probe([(int(plane), str(to)) for plane, to in routes], int(padding), int(chosen))()

    def probe_results(self, probe_ids: Sequence[int]) -> list[float | None]:
        """Each probe's time in the fabric, without the added latency; None if it is not back, inf if trimmed."""
        return self.ask_probe_results([int(each) for each in probe_ids])()

    def open_mailbox(self, port: int) -> int:
        """Take notes for a port, or with 0 for a free one, and return it. Each comes as a completion's `cause`."""
        return self.call(Session.open_mailbox, port)

    def leave_note(self, port: int, text: str) -> bool:
        """False if no mailbox of this NIC has the port."""
        return self.call(Session.leave_note, port, text)

    # These send a request and return what waits for its answer, so that many NICs can be asked at once.

    def ask_totals(self) -> Answer[dict[int, QpTotals]]:
        return self.pipe.ask(Session.qp_totals)

    def ask_reports(self) -> Answer[dict[int, QpReport]]:
        return self.pipe.ask(Session.qp_reports)

    def ask_histories(self) -> Answer[dict[int, QpHistory]]:
        """Since they were last asked for."""
        return self.pipe.ask(Session.take_histories)

    def ask_probe(self, routes: list[tuple[int, str]], padding: int, dscp: int) -> Answer[list[int]]:
        return self.pipe.ask(Session.probe, routes, padding, dscp)

    def ask_probe_results(self, probe_ids: list[int]) -> Answer[list[float | None]]:
        return self.pipe.ask(Session.probe_results, probe_ids)

    def call(self, request: Request[P, R], *arguments: P.args, **keywords: P.kwargs) -> R:
        return self.pipe.ask(request, *arguments, **keywords)()
