"""A host in virtual time: its NIC, and the events that wake it."""

import random
from typing import Final

from mrclab.engines.virtual.clock import VirtualClock
from mrclab.engines.virtual.frame import Frame
from mrclab.engines.virtual.port import VirtualNode, VirtualPort
from nic_agent.codec.packets import Packet, unread
from nic_agent.codec.wire import CE
from nic_agent.config import NicConfig
from nic_agent.policies.ev import NEVER
from nic_agent.transport.qp import Outbox
from nic_agent.verbs.service import NicService

# After a turn, a busy NIC gathers what arrives for about this long, as with interrupt moderation. The exact time is
# drawn afresh, so that senders do not lock into step with a queue.
MODERATION_RTTS: Final = 1 / 64


class VirtualHost(VirtualNode):
    """Wakes when a frame is due, a timer expires, a full port has drained, or an application has posted work."""

    def __init__(self, clock: VirtualClock, config: NicConfig, seed: int) -> None:
        super().__init__()
        self.clock = clock
        self.rng = random.Random(seed)
        self.service = NicService(config, self.rng.getrandbits(32))
        self.ports: list[VirtualPort] = []  # by plane
        self.resting_until_s = 0.0
        self._draw = self.rng.random
        self._moderation_s = config.rtt_s * MODERATION_RTTS
        self._port_frames = config.port_queue_frames
        self._room = [0] * len(config.ports)
        self._wake_s = NEVER

    def plug(self, ports: list[VirtualPort]) -> None:
        self.ports = ports
        for port in ports:
            port.low_frames = self._port_frames // 2

    def accept(self, frame: Frame) -> None:
        self.service.device.rx_frames += 1
        self.service.arrive(self._packet_in(frame), self.clock.time_s)
        if (due_s := self.service.next_due_s) < self._wake_s:
            self.wake(due_s)

    def on_carrier_change(self) -> None:
        mask = sum(port.carrier << plane for plane, port in enumerate(self.ports))
        self.service.core.set_carrier(mask, self.clock.time_s)
        self.wake(self.clock.time_s)

    def after_request(self) -> None:
        if self.service.core.has_pending_work:
            # A probe leaves at once, or its wait would count as the fabric's.
            self._send(self.service.core.take_packets())
            self.wake(self.clock.time_s)
        self.service.deliver_completions()

    def wake(self, time_s: float) -> None:
        """Take a turn at that time, unless one is due sooner."""
        if time_s < self.resting_until_s:
            time_s = self.resting_until_s
        if time_s < self.clock.time_s:
            time_s = self.clock.time_s
        if time_s < self._wake_s:
            self._wake_s = time_s
            self.clock.events.add(self, time_s)

    def on_room(self) -> None:
        if self.service.core.backlogged:
            self.wake(self.clock.time_s)

    def happen(self) -> None:
        """Take a turn."""
        now, self._wake_s = self._wake_s, NEVER
        if now < self.resting_until_s:
            self.wake(now)
            return
        self.resting_until_s = now + self._moderation_s * (0.5 + self._draw())
        service, core, room = self.service, self.service.core, self._room
        try:
            service.receive_due(now)
            for plane, port in enumerate(self.ports):
                room[plane] = self._port_frames - port.data.count
            frames = service.transmit(now, room)
        except Exception as error:  # it belongs to no one QP, but the other NICs need not suffer
            core.abort_all(error, now)
            frames = []
        if frames:
            self._send(frames)
        service.deliver_completions()
        wake_s = min(core.deadline(), service.next_due_s)
        if core.backlogged:
            # Frames that cross an idle link, or fall into a dead one, never queue, and so leave no queue to drain.
            wake_s = now if frames and all(port.data.count <= port.low_frames for port in self.ports) else wake_s
            wake_s = min(wake_s, feed_s) if (feed_s := service.next_feed()) > now else wake_s
        self.wake(wake_s)

    def _send(self, frames: Outbox) -> None:
        self.service.device.tx_frames += len(frames)
        self.clock.frames_moved = True
        for packet in frames:
            self.ports[packet.port].send(Frame(packet))

    def _packet_in(self, frame: Frame) -> Packet:
        """The record, with what the fabric has done to it, if the NIC would decode just that. Otherwise the bytes."""
        packet, parser = frame.packet, self.service.core.parser
        if packet.framer is None or frame.header.segments_left or not parser.is_ours(packet.framer, packet.opcode):
            return unread(frame.encode())
        packet.marked, packet.macs = frame.traffic_class & CE == CE, frame.header.macs
        packet.trim_reason = parser.trim_reason(frame.traffic_class >> 2)
        return packet
