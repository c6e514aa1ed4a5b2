"""One end of a link, with the queueing, marking, trimming and impairments of the kernel's tc program.

As under the kernel's shaper, a frame crosses the moment that its turn comes, and the next one waits for its length.
So an idle port costs no event.
"""

import random
from collections.abc import Callable
from typing import Final

from mrclab.engines.virtual.clock import VirtualClock
from mrclab.engines.virtual.events import Event
from mrclab.engines.virtual.frame import Frame, FrameQueue
from mrclab.engines.virtual.header import HEADER_BYTES
from nic_agent.codec import wire
from switch_agent.config import Impairment, PortConfig
from switch_agent.counters import PortCounters

RESERVED_PART: Final = 18  # this part of a queue is kept for resends
_UNIMPAIRED: Final = Impairment()


class VirtualNode(Event):
    """A host or a switch, as its ports see it."""

    def accept(self, frame: Frame) -> None:
        raise NotImplementedError

    def on_room(self) -> None:
        """Called when a port's data queue has drained to its `low_frames`."""


class VirtualPort(Event):
    """It is in the event queue while frames wait for the link."""

    def __init__(self, clock: VirtualClock, rng: random.Random, node: VirtualNode) -> None:
        super().__init__()
        # What each frame needs comes first, so that it lies together in memory.
        self._clock = clock
        self._node = node
        self.far_end = self  # until it is plugged in
        self.data = FrameQueue()
        self._control = FrameQueue()
        self.taps: list[Callable[[Frame, bool], None]] = []  # each gets a frame, and whether it is leaving
        self.intercept: Callable[[Frame], None] | None = None  # if set, it gets what arrives, in the node's place
        self._impairment: Impairment | None = None
        self._free_at = self._byte_s = 0.0
        self.low_frames = -1
        self.queue_bytes = self.queue_peak_bytes = 0
        self.tx_packets = self.tx_bytes = self.rx_packets = self.rx_bytes = 0
        self.number = 0  # among its node's ports
        self._control_dscps = 0  # a bit for each
        self.carrier = True
        self._backlogged = False  # an event is due at `_free_at`
        self._trimming = False
        self._limit_bytes: int | None = None
        self._ecn_bytes: tuple[int, int] | None = None
        self._reserve_bytes = self._stub_dscp = 0
        self._trimmable_dscps = (0, 0)
        self.tx_local = self.rx_local = 0  # counted by whoever sends such frames
        self.marks = self.trims = self.queue_drops = self.link_drops = self.transit_drops = self.corrupted = 0
        self._rng = rng

    def configure(self, config: PortConfig, carrier: bool) -> None:
        queue = config.queue
        assert queue is not None, "virtual links are always shaped"
        self._byte_s = 8 / queue.rate_bps
        self._limit_bytes, self._trimming, self._ecn_bytes = queue.limit_bytes, queue.trimming, queue.ecn_bytes
        trimmable, resent, trimmed, trimmed_last = config.trim_dscps
        self._trimmable_dscps = trimmable, resent
        self._control_dscps = 1 << wire.DSCP_CONTROL | 1 << trimmed | 1 << trimmed_last
        self._stub_dscp = trimmed_last if config.faces_host else trimmed
        self._reserve_bytes = (queue.limit_bytes or 0) // RESERVED_PART * queue.resend_reserve
        self._impairment = None if config.impairment == _UNIMPAIRED else config.impairment
        self.carrier = carrier
        if not carrier:
            self.data.clear()
            self._control.clear()
            self.queue_bytes = 0

    def counters(self) -> PortCounters:
        """A virtual shaper is never late, so its two times stay 0."""
        moved = self.tx_packets, self.tx_bytes, self.rx_packets, self.rx_bytes, self.marks, self.trims
        lost = self.queue_drops, self.link_drops, self.transit_drops, self.corrupted
        return PortCounters(self.queue_bytes, *moved, *lost, self.queue_peak_bytes, 0, 0, self.tx_local, self.rx_local)

    def send(self, frame: Frame) -> None:
        if not self.carrier:
            return
        size, dscp = frame.size, frame.traffic_class >> 2
        if is_data := not self._control_dscps >> dscp & 1:
            if (depth := self.queue_bytes) and not self._admit(frame, dscp, depth):
                return
            if depth + size > self.queue_peak_bytes:
                self.queue_peak_bytes = depth + size
        self.tx_packets += 1
        self.tx_bytes += size
        if not self._backlogged:
            now = self._clock.time_s
            if now >= self._free_at:
                self._free_at = now + size * self._byte_s
                self._cross(frame)
                return
            self._backlogged = True
            self._clock.events.add(self, self._free_at)
        if is_data:
            self.data.put(frame)
            self.queue_bytes += size
        else:
            self._control.put(frame)

    def receive(self, frame: Frame) -> None:
        for tap in self.taps:
            tap(frame, False)
        if self._impairment is not None:
            self._receive_impaired(frame, self._impairment)
            return
        self.rx_packets += 1
        self.rx_bytes += frame.size
        self._arrive(frame)

    def holds(self, frame: Frame) -> bool:
        """Whether this very frame is waiting to leave."""
        return self._control.holds(frame) or self.data.holds(frame)

    def wait_s(self) -> float:
        """How long the link needs for the data that it has already."""
        return max(0.0, self._free_at - self._clock.time_s) + self.queue_bytes * self._byte_s

    def arrival_delay_s(self) -> float:
        return 0.0 if self._impairment is None else self._impairment.delay_s

    def hand_to_node(self, frame: Frame) -> None:
        frame.way_in = self.number
        self._node.accept(frame)

    def _arrive(self, frame: Frame) -> None:
        if self.intercept is None:
            self.hand_to_node(frame)
        else:
            self.intercept(frame)

    def _cross(self, frame: Frame) -> None:
        far = self.far_end
        if self.taps or far.taps or far._impairment is not None or far.intercept is not None or frame.is_pause:
            for tap in self.taps:
                tap(frame, True)
            far.receive(frame)
        else:  # which is what `receive` comes to on a plain link
            far.rx_packets += 1
            far.rx_bytes += frame.size
            frame.way_in = far.number
            far._node.accept(frame)

    def _admit(self, frame: Frame, dscp: int, depth: int) -> bool:
        """Mark a data frame that finds a queue, or else trim or drop it and return False."""
        if (limit := self._limit_bytes) is None:
            return True
        if depth + frame.size > limit - (self._reserve_bytes if dscp == self._trimmable_dscps[0] else 0):
            if self._trimming and dscp in self._trimmable_dscps:
                self.trims += 1
                frame.trim(self._stub_dscp)
                self.send(frame)
            else:
                self.queue_drops += 1
            return False
        if self._ecn_bytes is not None and frame.traffic_class & wire.CE:
            low, high = self._ecn_bytes
            if depth > low and self._rng.random() * (high - low + 1) < depth - low:
                frame.traffic_class |= wire.CE
                self.marks += 1
        return True

    def happen(self) -> None:
        """The link is free, so send the next frame."""
        if self._control.count:
            frame = self._control.take()
        elif self.data.count:
            frame = self.data.take()
            self.queue_bytes -= frame.size
            if self.data.count == self.low_frames:
                self._node.on_room()
        else:  # the link went down meanwhile
            self._backlogged = False
            return
        self._free_at += frame.size * self._byte_s
        if self._control.count or self.data.count:
            self._clock.events.add(self, self._free_at)
        else:
            self._backlogged = False
        self._cross(frame)

    def _receive_impaired(self, frame: Frame, impairment: Impairment) -> None:
        chance = self._rng.random
        loss, transit_loss, corrupt = impairment.loss, impairment.transit_loss, impairment.corrupt
        if impairment.matched:
            is_control = bool(self._control_dscps >> (frame.traffic_class >> 2) & 1)
            loss, transit_loss, corrupt = impairment.shares(frame.size, is_control)
        if loss and chance() < loss:
            self.link_drops += 1
            return
        self.rx_packets += 1
        self.rx_bytes += frame.size
        if transit_loss and chance() < transit_loss:
            self.transit_drops += 1
            return
        if corrupt and chance() < corrupt:
            self._corrupt(frame)
        if impairment.delay_s:
            self._clock.post(self._clock.time_s + impairment.delay_s, self._arrive, frame)
        else:
            self._arrive(frame)

    def _corrupt(self, frame: Frame) -> None:
        data = bytearray(frame.encode())
        if len(data) > (start := _behind_udp(data)):
            data[self._rng.randrange(start, len(data))] ^= 1 << self._rng.randrange(8)
            frame.overwrite(bytes(data))
            self.corrupted += 1


def _behind_udp(frame: bytearray) -> int:
    """Where the network's headers end, so that only an end-to-end check can notice damage from there on."""
    offset, protocol = HEADER_BYTES, frame[20]
    if protocol == wire.NEXT_SRH:
        offset, protocol = offset + 8 + 8 * frame[offset + 1], frame[offset]
    if protocol == wire.NEXT_IN_IPV6:
        offset, protocol = offset + 40, frame[offset + 6]
    return (offset if protocol == wire.NEXT_UDP else HEADER_BYTES) + 8
