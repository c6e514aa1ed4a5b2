"""Writes classic pcap, a packet at a time."""

import struct
from typing import BinaryIO

LINK_ETHERNET = 1
MAX_SNAP_BYTES = 262_144
MAGIC_NANOSECONDS = 0xA1B23C4D


class PcapWriter:
    """With `live`, every packet is flushed at once, for a reader at the other end of a pipe."""

    def __init__(
        self, file: BinaryIO, *, link_type: int = LINK_ETHERNET, snap_bytes: int = MAX_SNAP_BYTES, live: bool = False
    ) -> None:
        self._file = file
        self._snap_bytes = snap_bytes
        self._live = live
        self._put(struct.pack("<IHH8xII", MAGIC_NANOSECONDS, 2, 4, snap_bytes, link_type))

    def write(self, frame: bytes, time_ns: int, length: int | None = None) -> None:
        """`length` is the frame's length on the wire, if `frame` is only its start."""
        kept = frame[: self._snap_bytes]
        self._put(struct.pack("<4I", *divmod(time_ns, 10**9), len(kept), length or len(frame)) + kept)

    def _put(self, data: bytes) -> None:
        self._file.write(data)
        if self._live:
            self._file.flush()
