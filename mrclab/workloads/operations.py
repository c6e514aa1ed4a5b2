"""One rank's part in a collective. Drills, the `collective` command and the torch backend all run these.

An operation sees only its own rank's channels and data. Its owner calls `start` once, and then `advance` with each
channel that has had a completion, until it is `done`. All ranks must run the same operations in the same order.
"""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from mrclab.errors import LabError
from mrclab.workloads.channel import TAG_MASK, Arrival, ChannelEnd
from mrclab.workloads.patterns import Pattern


class Operands(Protocol):
    """A rank's input and its result. `start` counts bytes from the beginning of the collective's buffer."""

    def load(self, start: int, target: memoryview) -> None:
        """Fill `target` from the input."""

    def reduce(self, start: int, partial: memoryview) -> None:
        """Combine the input into `partial`, in place."""

    def store(self, origin: int, start: int, data: memoryview) -> None:
        """Take a piece of the result, which set out from the rank `origin`."""


class Operation(ABC):
    """A state machine that is driven by its channels' completions."""

    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def advance(self, channel: ChannelEnd) -> None: ...

    @abstractmethod
    def awaited(self) -> Iterable[ChannelEnd]:
        """The channels whose peers still owe it a message or a signal, or must still take one."""

    @property
    @abstractmethod
    def done(self) -> bool:
        """Whether it has received everything, and all its messages have been acknowledged."""


def _untag(arrival: Arrival, numbers: range) -> int:
    """A tag holds the low bits of a number that is close to the message's own place among the operation's."""
    place, half = arrival.number - numbers.start, TAG_MASK // 2
    return place + ((arrival.tag - place + half) & TAG_MASK) - half


def _check_length(arrival: Arrival, length: int) -> None:
    if len(arrival.data) != length:
        raise LabError(
            f"a slice of {len(arrival.data):,} bytes came where one of {length:,} was due; "
            "every rank must call the same collectives, in the same order and with the same sizes"
        )


class Ring(Operation):
    """All-reduce, reduce-scatter or all-gather. Each slice is passed on as soon as it arrives, so all steps overlap.

    A chunk is always reduced in the ring's order, whatever the timing, so floating-point results repeat exactly.
    """

    def __init__(
        self, pattern: Pattern, rank: int, operands: Operands, upstream: ChannelEnd, downstream: ChannelEnd
    ) -> None:
        self._pattern, self._rank, self._operands = pattern, rank, operands
        self._upstream, self._downstream = upstream, downstream
        self._reducing_hops = 0 if pattern.kind == "allgather" else pattern.ranks - 1
        self._shift = -1 if pattern.kind == "reducescatter" else 0  # so that chunk r ends its way at rank r
        self._numbers = upstream.expect(pattern.slices * pattern.hops)
        self._to_receive = self._to_send = len(self._numbers)
        self._begun = 0
        self._waiting: deque[tuple[int, bytes | None]] = deque()  # a tag, and None for a slice of this rank's own

    def start(self) -> None:
        for _ in range(self._pattern.window):
            self._begin_slice()
        self.advance(self._upstream)

    def advance(self, channel: ChannelEnd) -> None:
        self._send_waiting()
        # An arrival never waits in its slot for room downstream. If all did, the ring would deadlock.
        while arrival := self._upstream.take(self._numbers.stop):
            self._on_slice(arrival)
            self._upstream.release(arrival)

    def awaited(self) -> Iterable[ChannelEnd]:
        return [self._upstream] * bool(self._to_receive) + [self._downstream] * bool(self._to_send)

    @property
    def done(self) -> bool:
        return not self._to_receive and not self._to_send and self._downstream.flushed

    def _on_slice(self, arrival: Arrival) -> None:
        pattern, data = self._pattern, arrival.data
        index, hop = divmod(tag := _untag(arrival, self._numbers), pattern.hops)
        origin = (self._rank - hop - 1) % pattern.ranks
        start, length = pattern.span((origin + self._shift) % pattern.ranks, index)
        _check_length(arrival, length)
        self._to_receive -= 1
        if hop < self._reducing_hops:
            self._operands.reduce(start, data)
        if hop + 1 >= self._reducing_hops:
            self._operands.store(origin, start, data)
        if hop + 1 == pattern.hops:  # one slice has ended its way here, so another may begin
            self._begin_slice()
            self._send_waiting()
        elif self._downstream.can_send:
            self._downstream.next_slot(length)[:] = data
            self._send(length, tag + 1)
        else:
            self._waiting.append((tag + 1, bytes(data)))

    def _begin_slice(self) -> None:
        if self._begun < self._pattern.slices:
            self._waiting.append((self._begun * self._pattern.hops, None))
            self._begun += 1

    def _send_waiting(self) -> None:
        pattern, downstream = self._pattern, self._downstream
        while self._waiting and downstream.can_send:
            tag, data = self._waiting.popleft()
            if data is None:
                start, length = pattern.span((self._rank + self._shift) % pattern.ranks, tag // pattern.hops)
                self._operands.load(start, downstream.next_slot(length))
            else:
                downstream.next_slot(length := len(data))[:] = data
            self._send(length, tag)

    def _send(self, length: int, tag: int) -> None:
        self._downstream.send(length, tag)
        self._to_send -= 1


class Chain(Operation):
    """A broadcast, passed from rank to rank. The root has no `upstream`, and the last rank no `downstream`."""

    def __init__(
        self,
        pattern: Pattern,
        root: int,
        operands: Operands,
        upstream: ChannelEnd | None,
        downstream: ChannelEnd | None,
    ) -> None:
        self._pattern, self._root, self._operands = pattern, root, operands
        self._upstream, self._downstream = upstream, downstream
        self._numbers = upstream.expect(pattern.slices) if upstream else range(0)
        self._handled = 0

    def start(self) -> None:
        upstream, downstream = self._upstream, self._downstream
        # An arrival waits in its slot for room downstream, so a slow link holds back the root.
        while self._handled < self._pattern.slices and (downstream is None or downstream.can_send):
            if upstream is None:
                assert downstream is not None
                start, length = self._pattern.span(0, index := self._handled)
                self._operands.load(start, downstream.next_slot(length))
            elif arrival := upstream.take(self._numbers.stop):
                start, length = self._pattern.span(0, index := _untag(arrival, self._numbers))
                _check_length(arrival, length)
                self._operands.store(self._root, start, arrival.data)
                if downstream is not None:
                    downstream.next_slot(length)[:] = arrival.data
                upstream.release(arrival)
            else:
                return
            if downstream is not None:
                downstream.send(length, index)
            self._handled += 1

    def advance(self, channel: ChannelEnd) -> None:
        self.start()

    def awaited(self) -> Iterable[ChannelEnd]:
        if self._upstream is not None and not self._upstream.has_received(self._numbers):
            yield self._upstream
        if self._downstream is not None and self._handled < self._pattern.slices:
            yield self._downstream

    @property
    def done(self) -> bool:
        return self._handled == self._pattern.slices and (self._downstream is None or self._downstream.flushed)


@dataclass(slots=True)
class Transfer:
    """One chunk of a pattern, to or from one peer. The pattern's buffer begins at `offset` in the operands."""

    peer: int
    channel: ChannelEnd
    pattern: Pattern
    chunk: int = 0
    offset: int = 0
    moved: int = field(default=0, init=False)  # slices

    def span(self, index: int) -> tuple[int, int]:
        start, length = self.pattern.span(self.chunk, index)
        return self.offset + start, length


class Exchange(Operation):
    """Sends straight to peers, and receives straight from them: all-to-all, send and receive, gather and scatter."""

    def __init__(self, operands: Operands, sends: Iterable[Transfer], receives: Iterable[Transfer]) -> None:
        self._operands = operands
        self._sends = {each.channel: each for each in sends if each.pattern.slices}  # both hold the unfinished
        self._receives = {
            each.channel: (each, each.channel.expect(each.pattern.slices)) for each in receives if each.pattern.slices
        }

    def start(self) -> None:
        for channel in [*self._sends, *self._receives]:
            self.advance(channel)

    def advance(self, channel: ChannelEnd) -> None:
        if (sending := self._sends.get(channel)) is not None:
            while sending.moved < sending.pattern.slices and channel.can_send:
                start, length = sending.span(sending.moved)
                self._operands.load(start, channel.next_slot(length))
                channel.send(length)
                sending.moved += 1
            if sending.moved == sending.pattern.slices and channel.flushed:
                del self._sends[channel]
        if channel in self._receives:
            receiving, numbers = self._receives[channel]
            while arrival := channel.take(numbers.stop):
                start, length = receiving.span(arrival.number - numbers.start)
                _check_length(arrival, length)
                self._operands.store(receiving.peer, start, arrival.data)
                channel.release(arrival)
                receiving.moved += 1
            if receiving.moved == len(numbers):
                del self._receives[channel]

    def awaited(self) -> Iterable[ChannelEnd]:
        return [*self._receives, *(each.channel for each in self._sends.values() if each.moved < each.pattern.slices)]

    @property
    def done(self) -> bool:
        return not self._sends and not self._receives


class Barrier(Operation):
    """Every rank signals the root, which signals them all once it has heard from each. That takes one round trip.

    The root is given a channel to each other rank, and each of those its channel to the root.
    """

    def __init__(self, is_root: bool, channels: Sequence[ChannelEnd]) -> None:
        self._is_root, self._channels = is_root, channels
        self._unheard = dict.fromkeys(channels)

    def start(self) -> None:
        for channel in self._channels:
            if not self._is_root:
                channel.signal()
            self.advance(channel)

    def advance(self, channel: ChannelEnd) -> None:
        if channel.signals and channel in self._unheard:
            channel.signals -= 1
            del self._unheard[channel]
            for each in self._channels if self._is_root and not self._unheard else ():
                each.signal()

    def awaited(self) -> Iterable[ChannelEnd]:
        return self._unheard

    @property
    def done(self) -> bool:
        return not self._unheard
