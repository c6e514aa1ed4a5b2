"""A reliable, ordered channel of messages between two programs. `dialing` opens one.

Its work is done by callbacks on `lab.background`, so it goes on while the program computes, as a NIC's does. `send`,
`recv` and `close` are for any other thread. The remaining methods are for callbacks on that scheduler.
"""

import atexit
import math
import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from numbers import Real
from typing import Any, Self

from mrclab.errors import BadInput, LabError
from mrclab.lab import Lab, Nic
from mrclab.workloads.channel import ChannelEnd
from mrclab.workloads.patterns import MAX_SLICE_BYTES
from mrclab.workloads.workload import failure_cause

SLOT_BYTES = MAX_SLICE_BYTES
_MORE_FOLLOWS = 1  # the tag of each slot of a message but its last
_PING_RTTS, _SHORTEST_PING_S = 8, 0.25
_open_channels: set["Channel"] = set()  # of labs that outlive this process


class ChannelClosed(LabError, EOFError):
    """One end has closed the channel, or its program has ended."""


class TimedOut(LabError, TimeoutError):
    """What was waited for did not come in time."""


def deadline_after(lab: Lab, timeout_s: float | None) -> float:
    if timeout_s is not None and not (isinstance(timeout_s, Real) and timeout_s >= 0):
        raise BadInput(f"a timeout cannot be {timeout_s!r}; give seconds, or None to wait for ever")
    return lab.now() + (math.inf if timeout_s is None else timeout_s)


class Channel:
    """One end, in `host`, of a channel to `peer`. It owns its context on the NIC."""

    def __init__(self, lab: Lab, nic: Nic, peer: str, end: ChannelEnd) -> None:
        self.host, self.peer, self.end = nic.host, peer, end
        self.error: LabError | None = None  # why it has failed
        self.inbox: deque[bytearray] = deque()
        self.wanted = 0  # messages are taken from their slots, which are then credited, until `inbox` has so many
        self.is_awaited = False  # by an operation that uses `end` directly
        self.on_change: Callable[[], object] = lambda: None
        self._lab, self._nic = lab, nic
        self._outbox: deque[memoryview] = deque()  # what is left of each message
        self.posted = self.sent = 0  # messages: all so far, and those that have left the outbox
        self._partial = bytearray()
        self._due: range | None = None  # the number of the next slot's worth
        self._closing = self._said_closed = self._heard = False
        lab.background.watch(nic, self._take_completions)
        if lab.real_time:  # in virtual time no program can vanish, and timers would hide a wait that has no end
            _open_channels.add(self)
            self._ping_if_quiet()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __iter__(self) -> Iterator[bytes]:
        """Each message, until the peer closes."""
        try:
            while True:
                yield self.recv()
        except ChannelClosed:
            return

    def send(self, data: Any, timeout_s: float | None = None) -> None:
        """Send bytes, or any other buffer, as one message. Waits only while the peer has no room for it."""
        try:
            message = bytes(memoryview(data))
        except TypeError:
            raise BadInput(f"a message is bytes or another buffer, not {type(data).__name__}") from None
        until_s = deadline_after(self._lab, timeout_s)
        number = self._lab.background.call(lambda: self.post(message))
        self._wait(until_s, lambda: self.sent >= number, f"{self.peer} had no room for a message")

    def recv(self, timeout_s: float | None = None) -> bytes:
        """The next message, whole. Raises ChannelClosed once the peer has closed and none is left."""
        until_s = deadline_after(self._lab, timeout_s)
        self._lab.background.call(lambda: self.want(1))
        try:
            self._wait(until_s, lambda: bool(self.inbox), f"no message came from {self.peer}")
        finally:
            self.wanted = 0
        return bytes(self.inbox.popleft())

    def close(self) -> None:
        """Wait until what was sent has arrived, and tell the peer. Safe to repeat; a program's exit does it too."""
        close_all([self])

    def post(self, message: bytes) -> int:
        """Queue a message. Its memory is free once `sent` reaches the number that this returns."""
        if (obstacle := self.obstacle()) is not None:
            raise obstacle
        self._outbox.append(memoryview(message))
        self.posted += 1
        self._advance()
        return self.posted

    def want(self, count: int) -> None:
        self.wanted = count
        self._advance()

    def begin_close(self) -> None:
        self._closing = True
        self._outbox.clear()
        self._advance()

    def abort(self) -> None:
        """End at once, and tell nobody."""
        self.on_change = lambda: None
        self._fail(ChannelClosed(f"this channel from {self.host} to {self.peer} has been closed"))

    def obstacle(self) -> LabError | None:
        """Why nothing more will come or go, if that is so."""
        if self.end.peer_closed:
            return ChannelClosed(f"the program in {self.peer} has closed its channel to {self.host}, or has ended")
        if self.error is None and self._closing:
            return ChannelClosed(f"this channel from {self.host} to {self.peer} has been closed")
        return self.error

    def _wait(self, until_s: float, done: Callable[[], bool], late: str) -> None:
        background = self._lab.background
        background.run(until_s, lambda: done() or self.obstacle() is not None)
        if not (done() or background.call(done)):  # between callbacks, the last messages have been taken too
            raise self.obstacle() or TimedOut(f"{late} in time")

    def _take_completions(self) -> None:
        try:
            if self._nic.failure is not None:
                raise self._nic.failure
            self._heard = True
            for completion in self._nic.take_completions():
                if completion.ok:
                    self.end.on_completion(completion)
                elif not self.end.peer_closed:
                    gone = f"the program in {self.peer} has died, or no path between the two works"
                    cause = failure_cause(self._lab, completion, (self.peer, self.host), gone)
                    raise LabError(f"the QP from {self.host} to {self.peer} failed: {cause}")
        except Exception as error:
            self._fail(error)
        self._advance()
        self.on_change()

    def _advance(self) -> None:
        try:
            if self._closing or self.error is not None:
                self._advance_close()
            else:
                self._fill_slots()
                self._empty_slots()
        except LabError as error:
            self._fail(error)

    def _fill_slots(self) -> None:
        end = self.end
        while self._outbox and end.can_send and not end.peer_closed:
            part, rest = self._outbox[0][:SLOT_BYTES], self._outbox[0][SLOT_BYTES:]
            end.next_slot(len(part))[:] = part
            end.send(len(part), _MORE_FOLLOWS if rest else 0)
            if rest:
                self._outbox[0] = rest
            else:
                self._outbox.popleft()
                self.sent += 1

    def _empty_slots(self) -> None:
        while len(self.inbox) < self.wanted:
            self._due = self._due or self.end.expect(1)
            if (arrival := self.end.take(self._due.stop)) is None:
                return
            self._due = None
            self._partial += arrival.data
            if arrival.tag != _MORE_FOLLOWS:
                self.inbox.append(self._partial)
                self._partial = bytearray()
            self.end.release(arrival)

    def _advance_close(self) -> None:
        end = self.end
        if self.error is not None or end.peer_closed or (self._said_closed and not end.controls_under_way):
            self._release()
        elif end.flushed and not self._said_closed:
            self._said_closed = True
            end.say_closed()

    def _ping_if_quiet(self) -> None:
        """A peer that was killed says nothing. But its QP has gone with it, so a write to that fails."""
        if self._nic.closed or self.end.peer_closed:
            return
        is_waiting = self.is_awaited or self._outbox or len(self.inbox) < self.wanted
        if is_waiting and not self._heard and self.end.flushed and not self.end.controls_under_way:
            try:
                self.end.ping()
            except LabError as error:
                self._fail(error)
                self.on_change()
        self._heard = False
        wait_s = max(_PING_RTTS * self._lab.topology.timer_rtt_s, _SHORTEST_PING_S)
        self._lab.background.at(self._lab.now() + wait_s, self._ping_if_quiet)

    def _fail(self, error: Exception) -> None:
        self.error = self.error or (error if isinstance(error, LabError) else LabError(repr(error)))
        self._release()

    def _release(self) -> None:
        self._lab.background.watch(self._nic, None)
        self._nic.close()
        _open_channels.discard(self)


def close_all(channels: Iterable[Channel]) -> None:
    """Close them side by side, which takes no longer than closing one."""
    closing = [channel for channel in channels if not channel._nic.closed]
    for channel in closing:
        channel._lab.background.call(channel.begin_close)
    for channel in closing:
        channel._lab.background.run(done=lambda nic=channel._nic: nic.closed)  # type: ignore[misc]


atexit.register(lambda: close_all([*_open_channels]))
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_open_channels.clear)  # they remain the parent's
