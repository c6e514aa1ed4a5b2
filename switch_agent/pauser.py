"""The process that runs PFC for all ports of a lossless lab. Its argument is a JSON file, and its sockets are open.

The tc program counts what each port has put into its switch's buffer. This process reads those counts on a tick, sends
pause frames over the links, and stops the data queue of each port that receives one.
"""

import json
import os
import select
import socket
import sys
import time
from contextlib import suppress
from typing import Any

from switch_agent import pfc
from switch_agent.config import MTU, Lossless
from switch_agent.datapath import Datapath
from switch_agent.pfc import Gate, PauseReceiver, PauseSender

TICKS_PER_RTT = 40
_IDLE_TICKS = 10  # it sleeps for this many while every buffer is empty
_NICENESS = -10
_UNSURE_BYTES = 8 * MTU  # two counts that are read a moment apart may differ by this much


class PfcPort:
    """`requests` are the netlink messages that work the gate of its data queue."""

    def __init__(self, node: "PfcNode", entry: dict[str, Any]) -> None:
        self.node, self.id, self.interface = node, entry["id"], entry["interface"]
        self.requests = {name: bytes.fromhex(request) for name, request in entry["requests"].items()}
        config = Lossless(**entry["lossless"])
        self.sender, self.receiver = PauseSender(config), PauseReceiver(config)
        self.gate = Gate.OPEN
        self.written_off = self.late_ns = 0

    def send(self, quanta: int | None) -> None:
        with suppress(OSError):  # the port is down
            self.node.wire.sendto(pfc.pause_frame(self.node.mac, quanta), (self.interface, pfc.ETH_P_PAUSE))

    def ask_kernel(self, request: str) -> None:
        self.node.netlink.send(self.requests[request])
        with suppress(BlockingIOError):
            while self.node.netlink.recv(4096):  # a refusal means that the port is being replaced
                pass


class PfcNode:
    def __init__(self, entry: dict[str, Any]) -> None:
        self.mac = bytes.fromhex(entry["mac"].replace(":", ""))
        self.wire, self.netlink = (socket.socket(fileno=fd) for fd in entry["fds"])
        self.wire.setblocking(False)
        self.netlink.setblocking(False)
        self.ports = {port["interface"]: PfcPort(self, port) for port in entry["ports"]}
        self.leaked_bytes = 0  # as of the last tick


class Pauser:
    def __init__(self, settings: dict[str, Any]) -> None:
        self._datapath = Datapath(settings["datapath_fds"], settings["ports"])
        self._nodes = {node.wire.fileno(): node for node in map(PfcNode, settings["nodes"])}
        self._tick_s, self._timeout_s = settings["rtt_s"] / TICKS_PER_RTT, settings["reaction_s"]
        self._wires = select.epoll()
        for fd in self._nodes:
            self._wires.register(fd, select.EPOLLIN)

    def run(self) -> None:
        last_s = time.monotonic()
        while True:
            now = time.monotonic()
            late_s, last_s = now - last_s - self._timeout_s, now
            for fd, _ in self._wires.poll(0):
                self._read(self._nodes[fd], now)
            busy = [self._serve(node, now, late_s) for node in self._nodes.values()]
            time.sleep(self._tick_s * (1 if any(busy) else _IDLE_TICKS))

    @staticmethod
    def _read(node: PfcNode, now: float) -> None:
        with suppress(OSError):
            while True:
                frame, (interface, *_) = node.wire.recvfrom(128)
                if interface in node.ports and (quanta := pfc.quanta_in(frame)) is not None:
                    node.ports[interface].receiver.on_frame(now, quanta)

    def _serve(self, node: PfcNode, now: float, late_s: float) -> bool:
        """Return whether anything is buffered or paused."""
        ports, datapath = node.ports.values(), self._datapath
        readings = [datapath.buffered(port.id) for port in ports]
        held = [each.held_bytes for each in readings]
        used_bytes, busy = sum(held), False
        self._write_off(node, held, sum(each.queue_bytes for each in readings))
        for port, reading in zip(ports, readings, strict=True):
            sender, receiver = port.sender, port.receiver
            if reading.storms != sender.config.storms:
                sender.config = sender.config._replace(storms=reading.storms)
            if not (reading.held_bytes or reading.storms or sender.pausing or receiver.due_s() < float("inf")):
                continue
            busy = True
            if (quanta := sender.step(now, reading.held_bytes, used_bytes)) is not None:
                port.send(quanta)
            port.late_ns += round(max(0.0, late_s) * 1e9) * bool(reading.held_bytes)
            self._work_gate(port, receiver.advance(now))
            totals = sender.sent, receiver.received, round(receiver.paused_s(now) * 1e9), receiver.watchdog_trips
            datapath.note_pauses(port.id, port.written_off, port.gate is Gate.DISCARDING, *totals, port.late_ns)
        return busy

    def _work_gate(self, port: PfcPort, gate: Gate) -> None:
        before, port.gate = port.gate, gate
        if Gate.PAUSED in (before, gate):
            self._datapath.exempt_queue(port.id, 2 * self._timeout_s)
        if gate is before:
            return
        # Only on a change: each request lets one more frame out.
        port.ask_kernel({Gate.OPEN: "open", Gate.PAUSED: "close", Gate.DISCARDING: "flush"}[gate])
        if gate is Gate.DISCARDING:
            self._datapath.empty_queue(port.id)
        elif gate is Gate.OPEN:
            port.send(None)  # the shaper looks at its queues again only when it is given a frame

    def _write_off(self, node: PfcNode, held: list[int], queued_bytes: int) -> None:
        """Data that is lost with its queue, as when a link goes down, would count against its ports for ever.

        Which ports it came in by is not known, so all give up their share of it. Once the queues drain, that is exact.
        """
        leaked_bytes = sum(held) - queued_bytes
        sure_bytes, node.leaked_bytes = min(leaked_bytes, node.leaked_bytes), leaked_bytes
        leaks = sure_bytes > (_UNSURE_BYTES if queued_bytes else 0)
        for port, own_bytes in zip(node.ports.values(), held, strict=True):
            if own_bytes < 0 or leaks:
                port.written_off += own_bytes if own_bytes < 0 else own_bytes * sure_bytes // sum(held)
                node.leaked_bytes = 0


def main() -> None:
    with open(sys.argv[1]) as file:
        settings = json.load(file)
    os.closerange(settings["first_unused_fd"], 1 << 16)  # whatever leaked from the shell that ran `up`
    os.chdir("/")
    with suppress(PermissionError):
        os.setpriority(os.PRIO_PROCESS, 0, _NICENESS)
    Pauser(settings).run()
