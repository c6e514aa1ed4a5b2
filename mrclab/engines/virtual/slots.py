"""Receive slots that have memory only from a message's first packet until it has been checked.

A stream posts many round trips ahead, so nearly all of its slots are empty at any time. The few buffers that are in
use go round among all streams, and stay in the processor's cache.
"""

import mmap
import sys
from contextlib import suppress
from functools import cache
from typing import Final

from nic_agent.codec.records import Write
from nic_agent.transport.memory import Region

_HUGE_BYTES: Final = 2 << 20  # a larger region has huge pages, or each packet would cost a page fault
_MOST_SPARE_BYTES: Final = 64 << 20
_NOTHING: Final = memoryview(b"")


def zeroed(size: int) -> memoryview:
    """Its pages cost nothing until they are written, and private ones cost less than shared ones then."""
    pages = mmap.mmap(-1, max(size, 1), access=mmap.ACCESS_COPY)
    if sys.platform == "linux" and size >= _HUGE_BYTES:
        with suppress(OSError):  # a kernel may be built without them
            pages.madvise(mmap.MADV_HUGEPAGE)
    return memoryview(pages)[:size]


@cache
def _zeros(size: int) -> bytes:
    return bytes(size)


class SpareBuffers:
    """Those of one lab."""

    def __init__(self) -> None:
        self._by_size: dict[int, list[memoryview]] = {}
        self._bytes = 0

    def take(self, size: int) -> memoryview:
        if not (spare := self._by_size.get(size)):
            return zeroed(size)
        self._bytes -= size
        return spare.pop()

    def give_back(self, buffer: memoryview) -> None:
        if self._bytes < _MOST_SPARE_BYTES:
            buffer[:] = _zeros(len(buffer))  # so that old content cannot pass for a later message
            self._by_size.setdefault(len(buffer), []).append(buffer)
            self._bytes += len(buffer)


class LentSlots(Region):
    """See `nic_agent.verbs.pipe.Slots`."""

    def __init__(self, spare: SpareBuffers, count: int, slot_bytes: int) -> None:
        super().__init__(0, _NOTHING)
        self.size, self.key = count * slot_bytes, 0
        self._spare, self._slot_bytes = spare, slot_bytes
        self._capacity = 1 << (slot_bytes - 1).bit_length()  # so that slots of like sizes share buffers
        self._buffers: list[memoryview | None] = [None] * count

    def store(self, start: int, write: Write) -> bool:
        slot = start // self._slot_bytes
        start -= slot * self._slot_bytes
        if start + write.size > self._slot_bytes:
            return False
        self._buffer(slot)[start : start + write.size] = write.payload
        return True

    def read(self, slot: int, length: int) -> memoryview:
        return self._buffer(slot)[:length]

    def free(self, slot: int) -> None:
        if (buffer := self._buffers[slot]) is not None:
            self._buffers[slot] = None
            self._spare.give_back(buffer)

    def close(self) -> None:
        for slot in range(len(self._buffers)):
            self.free(slot)

    def _buffer(self, slot: int) -> memoryview:
        if (buffer := self._buffers[slot]) is None:
            buffer = self._buffers[slot] = self._spare.take(self._capacity)
        return buffer
