"""Joins one NIC's state machine to its sockets: the added latency, back-pressure from its ports, and carrier."""

import mmap
import socket
import struct
import time
from collections.abc import Sequence
from contextlib import suppress

from nic_agent.codec.packets import unread
from nic_agent.config import NicConfig
from nic_agent.linux import sockets
from nic_agent.linux.transmitter import Transmitter
from nic_agent.policies.ev import NEVER
from nic_agent.transport.qp import Outbox
from nic_agent.verbs.service import NicService

TICKS_PER_RTT = 40
_UNSHAPED_BATCH = 128
_READ_BATCH = 16384
_FRAME_LIMIT = 4608
_GAUGE = struct.Struct("=IIQ")  # bytes in, bytes out, and when that reading goes stale
_TIMESPEC = struct.Struct("=qq")
_ANCILLARY_BYTES = socket.CMSG_SPACE(_TIMESPEC.size)


def _wall_clock_offset_s() -> float:
    """The monotonic clock less the wall clock. Losing the CPU in mid-reading can only raise it, so read it twice."""
    return min(-time.time() + time.monotonic(), -time.time() + time.monotonic())


class Device:
    """`gauge_offsets` says where each port's queue gauge lies in `gauges`, the counters that the kernel shares."""

    def __init__(
        self,
        config: NicConfig,
        wire: socket.socket,
        link_watch: socket.socket,
        gauges: mmap.mmap,
        gauge_offsets: Sequence[int],
    ) -> None:
        self.service = NicService(config)
        self.nic = self.service.core
        self.wire = wire
        self.link_watch = link_watch
        self.counters = self.service.device
        self.wake = NEVER
        self._config = config
        self._gauges, self._frame_bytes = gauges, config.frame_bytes
        self._transmitter = Transmitter(wire, config.ports)
        self._tick_s = config.rtt_s / TICKS_PER_RTT
        self._gauge_offsets = gauge_offsets
        self._port_frames = config.port_queue_frames if config.port_rate_bps else 0
        self._more_to_read = False
        wire.setblocking(False)
        link_watch.setblocking(False)
        self.on_link_change(time.monotonic())

    def on_link_change(self, now: float) -> None:
        with suppress(OSError):
            while self.link_watch.recv(64):
                pass
        self._transmitter.find_ports()
        self.nic.set_carrier(sockets.carrier_mask(self.wire, self._config.ports), now)

    def read(self, now: float) -> None:
        """Empty the socket."""
        count = 0
        try:
            if not self._tick_s:
                receive, recv = self.nic.receive_frame, self.wire.recv
                while count < _UNSHAPED_BATCH:
                    receive(recv(_FRAME_LIMIT), now)
                    count += 1
                return
            # The kernel stamps arrivals by the wall clock, which may be stepped: hence the clamp to the present.
            offset_s, arrive = _wall_clock_offset_s(), self.service.arrive
            while count < _READ_BATCH:
                frame, ancillary, _, _ = self.wire.recvmsg(_FRAME_LIMIT, _ANCILLARY_BYTES)
                count += 1
                seconds, nanoseconds = _TIMESPEC.unpack(ancillary[0][2])
                arrived = seconds + nanoseconds * 1e-9 + offset_s
                arrive(unread(frame), min(arrived, time.monotonic()) if arrived > now else arrived)
        except BlockingIOError:
            pass
        finally:
            self.counters.rx_frames += count
            self._more_to_read = count == _UNSHAPED_BATCH

    def step(self, now: float) -> None:
        """Deliver what is due, send what can go, and set `wake`."""
        nic = self.nic
        if not self._tick_s:
            self._send(nic.transmit(now, [_UNSHAPED_BATCH] * len(self._config.ports), _UNSHAPED_BATCH))
            self.wake = now if nic.backlogged or self._more_to_read else nic.deadline()
            return
        slack_s = self._port_frames * self._config.frame_s
        self.counters.stalled_s += max(0.0, now - self.wake - slack_s)
        self.service.receive_due(now)
        frames = self.service.transmit(now, self._room(now))
        self._send(frames)
        if frames and (sent := time.monotonic()) - now > slack_s:
            nic.restamp(now, sent)
        self.wake = now if nic.backlogged else min(nic.deadline(), self.service.next_due_s)
        self.wake = max(self.wake, now + self._tick_s / 2)  # the worker rounds it up to a tick

    def flush(self) -> None:
        self._send(self.nic.take_packets())

    def update_counters(self) -> None:
        """Fetch those that only the kernel keeps."""
        self.counters.socket_drops += sockets.take_drops(self.wire)
        self.counters.worker_cpu_s = time.process_time()

    def _room(self, now: float) -> list[int]:
        room = []
        for offset in self._gauge_offsets:
            enqueued, drained, stale_at_ns = _GAUGE.unpack_from(self._gauges, offset)
            frames = -(-((enqueued - drained) & 0xFFFFFFFF) // self._frame_bytes)
            stale = now * 1e9 > stale_at_ns  # the queue was lost with the link: one packet mends the gauge
            room.append(max(int(stale), self._port_frames - frames))
        return room

    def _send(self, packets: Outbox) -> None:
        self.counters.send_errors += self._transmitter.send([(each.port, each.encode()) for each in packets])
        self.counters.tx_frames += len(packets)
