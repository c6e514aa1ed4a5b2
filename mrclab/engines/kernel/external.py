"""Verbs for a host whose NIC is somebody else's program. docs/own-nic.md describes the JSON that they swap."""

import json
import mmap
import os
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from mrclab.errors import LabError
from mrclab.model.configs import nic_config
from mrclab.model.graph import Node
from mrclab.model.layout import Layout
from mrclab.model.paths import paths_between
from nic_agent.codec import wire
from nic_agent.config import Capabilities, PeerConfig, QpConfig
from nic_agent.linux import memfd
from nic_agent.linux.client import SocketPipe
from nic_agent.transport.qp import WorkQueues
from nic_agent.transport.work import Completion, Status
from nic_agent.verbs.pipe import P, R, Request
from nic_agent.verbs.reports import QpHistory, QpReport, QpTotals

SOCKET = "\0mrclab-nic"  # an abstract name, so each host's namespace has its own
_LONGEST_LINE = 1 << 16
_ANSWERS = {
    "memory": {"address": range(1 << 63), "key": range(1 << 32)},
    "create_qp": {"qpn": range(wire.ENDPOINT_QPN + 1, 1 << 24), "first_psn": range(1 << 24)},
}  # what each must have


class _ProgramWatch:
    """See `nic_agent.linux.client.AgentWatch`."""

    def __init__(self, host: str) -> None:
        self._host = host

    def error(self, message: str) -> Exception:
        return LabError(message)

    def gone(self) -> Exception:
        return LabError(
            f"{self._host} is external, and no program serves as its NIC; start one with "
            f"'mrclab exec {self._host} -- CMD', and give a drill --on"
        )

    def check(self) -> None:
        """Its process is not known."""


class ExternalPipe(SocketPipe):
    """It must be made inside the host. Its counters are of whole messages, as the program reports them.

    Each request of a `Session` that it can serve is the method of that name with `_on_` before it.
    """

    def __init__(self, layout: Layout, host: Node) -> None:
        super().__init__(host.name, SOCKET, _ProgramWatch(host.name))
        self._layout, self._node, self._config = layout, host, nic_config(layout, host)
        self._qps: dict[int, WorkQueues] = {}
        self._writes: dict[int, tuple[int, int, int, int | None]] = {}  # QPN, wr_id, length and immediate, by id

    def ask(self, request: Request[P, R], *arguments: P.args, **keywords: P.kwargs) -> Callable[[], R]:
        if (serve := getattr(self, f"_on_{request.__name__}", None)) is None:
            raise self.error(f"{self._host} is external, and the exchange with its NIC has no {request.__name__}")
        result: R = serve(*arguments)
        return lambda: result

    def tell(self, request: Request[P, None], *arguments: P.args, **keywords: P.kwargs) -> None:
        self.ask(request, *arguments, **keywords)

    def register(self, size: int, remote_write: bool) -> tuple[memoryview, int, int]:
        fd = memfd.create(f"mrclab-{self._host}", max(size, 1))
        try:
            answer = self._request("memory", fd, size=size, writable=remote_write)
            return memoryview(mmap.mmap(fd, max(size, 1)))[:size], answer["address"], answer["key"]
        finally:
            os.close(fd)

    def _pack(self, message: object) -> bytes:
        return json.dumps(message).encode() + b"\n"

    def _take_unread(self) -> None:
        *lines, rest = self._unread.split(b"\n")
        self._unread = rest
        for line in filter(bytearray.strip, [*lines, *[rest] * (len(rest) > _LONGEST_LINE)]):
            try:
                if "event" in (message := json.loads(line)):
                    self._take_event(message)
                else:
                    self._answers[message["id"]] = message.get("error"), message
            except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
                shown = line[:100].decode(errors="replace")
                raise self.error(f"{self._host}'s NIC sent a line that the exchange does not have: {shown!r}") from None

    def _request(self, op: str, fd: int | None = None, **facts: object) -> dict[str, Any]:
        self._send({"op": op, "id": (number := next(self._numbers)), **facts}, fd)
        answer: dict[str, Any] = self._answer(number)
        for key, allowed in _ANSWERS.get(op, {}).items():
            if type(answer.get(key)) is not int or answer[key] not in allowed:
                raise self.error(f"{self._host}'s NIC must answer {op} with a {key} from {allowed[0]} to {allowed[-1]}")
        return answer

    def _take_event(self, event: dict[str, Any]) -> None:
        now, kind = time.monotonic(), event["event"]
        if kind == "written":
            qpn, wr_id, length, immediate = self._writes.pop(event["id"])
            self.completions.append(Completion(qpn, "write", Status.SUCCESS, wr_id, length, immediate, now))
            self._qps[qpn].counters.packets += max(1, -(-length // self._config.mtu_bytes))
            self._qps[qpn].idle.last = now
        elif (work := self._qps.get(event["qpn"])) is None:  # it has been destroyed meanwhile
            return
        elif kind == "received":
            length, immediate = int(event["length"]), int(event["immediate"])
            self.completions.append(Completion(work.qpn, "receive", Status.SUCCESS, 0, length, immediate, now))
            work.counters.placed_bytes += length
            work.deliveries.note(now)
            work.arrivals.note(now)
        else:
            work.error, cause = {"failed": Status.INTERNAL_ERROR}[kind], str(event.get("cause", ""))[:200]
            self.completions.append(Completion(work.qpn, "receive", work.error, 0, 0, None, now, cause))

    def _on_create_qp(self, config: QpConfig) -> tuple[int, int, Capabilities]:
        if config.transport != "mrc":
            raise self.error(f"{self._host} is external, and the exchange with its NIC is for MRC alone")
        answer = self._request("create_qp")
        qpn, offer = answer["qpn"], Capabilities(**{key: answer[key] for key in Capabilities._fields if key in answer})
        try:
            QpConfig(capabilities=offer).check()
        except (ValueError, TypeError) as error:
            raise self.error(f"{self._host}'s NIC offers what cannot be: {error}") from None
        self._qps[qpn] = WorkQueues(qpn, answer["first_psn"], {}, time.monotonic(), self._config)
        return qpn, answer["first_psn"], offer

    def _on_connect(
        self, qpn: int, way: PeerConfig, peer_qpn: int, peer_psn: int, seed: int | None, offered: Capabilities | None
    ) -> None:
        topology, node = self._layout.topology, self._node
        peer = next(host for host in self._layout.hosts if host.address == way.address)
        paths = [
            {
                "ev": path.ev,
                "port": path.ports[0].interface,
                "gateway_mac": path.ports[0].peer.node.mac,
                "segments": path.segments if topology.routing == "srv6" else [],
                "udp_source_port": wire.entropy_of(path.ev) & 0xFFFF,
            }
            for path in paths_between(self._layout, node, peer)
        ]
        far = {"host": peer.name, "address": peer.address, "qpn": peer_qpn, "first_psn": peer_psn}
        dscps = dict(zip(("data", "resend", "trimmed", "trimmed_last_hop"), topology.trim_dscps, strict=True))
        self._request(
            "connect",
            qpn=qpn,
            address=node.address,
            mac=node.mac,
            peer=far | (offered or Capabilities())._asdict(),
            paths=paths,
            mtu=topology.mtu,
            udp_port=topology.udp_port,
            dscps=dscps | {"no_trim": wire.DSCP_NO_TRIM, "control": wire.DSCP_CONTROL},
            rtt_s=way.reach.rtt_s,
        )

    def _on_post_write(
        self, qpn: int, wr_id: int, key: int, start: int, end: int, remote: tuple[int, int, int | None]
    ) -> None:
        if not self._is_writing(qpn):
            self._qps[qpn].idle.note(time.monotonic())
        self._writes[number := next(self._numbers)] = qpn, wr_id, end - start, remote[2]
        place = dict(zip(("address", "remote_key", "immediate"), remote, strict=True))
        self._send(
            {"op": "write", "id": number, "qpn": qpn, "key": key, "offset": start, "length": end - start} | place
        )

    def _on_post_recv(self, qpn: int, count: int) -> None:
        """It takes any number of immediates."""

    def _on_destroy_qp(self, qpn: int) -> None:
        with suppress(LabError):  # a program that has ended has no QPs
            self._request("destroy_qp", qpn=qpn)
        del self._qps[qpn]

    def _on_end_qp(self, qpn: int) -> tuple[QpTotals, QpHistory]:
        last = self._on_qp_totals()[qpn], self._history(self._qps[qpn])
        self._on_destroy_qp(qpn)
        return last

    def _on_qp_totals(self) -> dict[int, QpTotals]:
        return {qpn: (time.monotonic(), work.counters.values(), [], {}) for qpn, work in self._qps.items()}

    def _on_qp_reports(self) -> dict[int, QpReport]:
        return {
            qpn: QpReport(time.monotonic(), each.counters.copy(), each.error, [], 0) for qpn, each in self._qps.items()
        }

    def _on_take_histories(self) -> dict[int, QpHistory]:
        return {qpn: self._history(work) for qpn, work in self._qps.items()}

    def _history(self, work: WorkQueues) -> QpHistory:
        now = time.monotonic()
        idle = work.idle.take(None if self._is_writing(work.qpn) else now)
        return [], idle, work.deliveries.take(now), work.arrivals.take(now)

    def _is_writing(self, qpn: int) -> bool:
        return any(each[0] == qpn for each in self._writes.values())
