"""Reads pcap and pcapng, plain or compressed, from a file or a pipe, a packet at a time.

scapy has readers too, but they take a second to import, and end in silence where a file is cut.
"""

import bz2
import gzip
import io
import lzma
import struct
import zlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from mrclab.errors import BadInput
from mrclab.packets.pcap import MAGIC_NANOSECONDS

MAX_RECORD_BYTES = 1 << 24  # a longer one is damage, and must not be taken as a reason to allocate
_SECTION = b"\n\r\r\n"
_INTERFACE, _OLD_PACKET, _SIMPLE_PACKET, _PACKET = 1, 2, 3, 6
_NAME, _RESOLUTION, _OFFSET = 2, 9, 14
_BYTE_ORDERS = {b"\x4d\x3c\x2b\x1a": "<", b"\x1a\x2b\x3c\x4d": ">"}
# By magic: the byte order, nanoseconds a tick, and extra bytes in each record's header (Kuznetzov's tcpdump has 8).
_CLASSIC = {
    struct.pack(f"{order}I", magic): (order, tick_ns, extra)
    for order in "<>"
    for magic, tick_ns, extra in ((0xA1B2C3D4, 1000, 0), (MAGIC_NANOSECONDS, 1, 0), (0xA1B2CD34, 1000, 8))
}
_UNPACKERS: dict[bytes, Callable[..., Any]] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zX": lzma.open}
_OTHER_FORMATS = {
    b"\x28\xb5\x2f\xfd": "it is compressed with zstd; pipe it through 'zstd -dc' into 'mrclab decode -'",
    b"\x04\x22\x4d\x18": "it is compressed with lz4; pipe it through 'lz4 -dc' into 'mrclab decode -'",
    b"PK\x03\x04": "it is a zip archive; unpack it first",
    b"": "it is empty",
}


class Record(NamedTuple):
    frame: bytes
    length: int  # on the wire
    link_type: int
    time_ns: int | None = None
    interface: str | None = None


class _Interface(NamedTuple):
    link_type: int
    snap_bytes: int
    ticks_per_s: int
    offset_s: int
    name: str | None


class _Damage(Exception):
    """Nothing more can be read. The message completes a sentence about the file."""


class _Rewound(io.RawIOBase):
    """A stream with its first bytes put back, since a pipe cannot seek."""

    def __init__(self, start: bytes, rest: io.BufferedIOBase) -> None:
        self._start, self._rest = start, rest

    def read(self, size: int = -1, /) -> bytes:
        data, self._start = self._start[:size], self._start[size:]
        return data or self._rest.read1(size)


class CaptureReader:
    """Iterate over it once. If the file is cut or damaged, the records end there and `warning` says so."""

    def __init__(self, file: io.BufferedIOBase, name: str) -> None:
        self.warning: str | None = None
        self._file = file
        self._name = name
        try:
            self._magic = self._read(4)
            for start, unpack in _UNPACKERS.items():
                if self._magic.startswith(start):
                    self._file = unpack(_Rewound(self._magic, file))
                    self._magic = self._read(4)
                    break
        except _Damage as damage:
            raise BadInput(f"{name} {damage} before its first packet") from None
        if self._magic != _SECTION and self._magic not in _CLASSIC:
            cause = _OTHER_FORMATS.get(self._magic, f"it starts with the bytes {self._magic.hex(' ')}")
            raise BadInput(f"{name} is not a pcap or pcapng file: {cause}")

    def __iter__(self) -> Iterator[Record]:
        count = 0
        try:
            for record in self._pcapng() if self._magic == _SECTION else self._classic():
                count += 1
                yield record
        except _Damage as damage:
            self.warning = f"{self._name} {damage} " + (f"after packet {count}" if count else "before its first packet")

    def _read(self, size: int) -> bytes:
        try:
            return self._file.read(size)
        except EOFError:
            raise _Damage("is cut short") from None
        except (OSError, zlib.error, lzma.LZMAError) as error:
            raise _Damage(f"cannot be read ({error})") from None

    def _take(self, size: int, *, may_end: bool = False) -> bytes:
        if not 0 <= size <= MAX_RECORD_BYTES:
            raise _Damage("is damaged (a record's length is impossible)")
        data = self._read(size)
        if len(data) < size and (data or not may_end):
            raise _Damage("is cut short")
        return data

    def _classic(self) -> Iterator[Record]:
        order, tick_ns, extra = _CLASSIC[self._magic]
        link_type = struct.unpack(f"{order}16xI", self._take(20))[0] & 0xFFFF  # the top bits describe the FCS
        header = struct.Struct(f"{order}4I{extra}x")
        while data := self._take(header.size, may_end=True):
            seconds, ticks, captured, length = header.unpack(data)
            yield Record(self._take(captured), max(length, captured), link_type, seconds * 10**9 + ticks * tick_ns)

    def _pcapng(self) -> Iterator[Record]:
        order = "<"
        interfaces: list[_Interface] = []
        start = self._magic + self._take(8)
        while start:
            if start.startswith(_SECTION):
                if start[8:] not in _BYTE_ORDERS:
                    raise _Damage("is damaged (a section has no byte order)")
                order, interfaces = _BYTE_ORDERS[start[8:]], []
            kind, size = struct.unpack_from(f"{order}II", start)
            block = start + self._take(size - len(start))
            if block[-4:] != block[4:8]:
                raise _Damage("is damaged (a block's two lengths differ)")
            try:
                if kind == _INTERFACE:
                    interfaces.append(_interface(block[8:-4], order))
                elif kind in (_PACKET, _OLD_PACKET, _SIMPLE_PACKET):
                    yield _packet(kind, block[8:-4], order, interfaces)
            except struct.error:
                raise _Damage("is damaged (a block is too short)") from None
            except IndexError:
                raise _Damage("is damaged (a packet names an interface that was never described)") from None
            start = self._take(12, may_end=True)


def _interface(body: bytes, order: str) -> _Interface:
    link_type, snap_bytes = struct.unpack_from(f"{order}H2xI", body)
    options, offset = {}, 8
    while offset + 4 <= len(body):
        code, size = struct.unpack_from(f"{order}HH", body, offset)
        options[code] = body[offset + 4 : offset + 4 + size]
        offset += 4 + size + -size % 4
    resolution = (options.get(_RESOLUTION) or b"\x06")[0]
    ticks_per_s = 2 ** (resolution & 0x7F) if resolution & 0x80 else 10**resolution
    offset_s = struct.unpack(f"{order}q", options.get(_OFFSET, bytes(8)))[0]
    name = options.get(_NAME, b"").rstrip(b"\0").decode(errors="replace")
    return _Interface(link_type, snap_bytes, ticks_per_s, offset_s, name or None)


def _packet(kind: int, body: bytes, order: str, interfaces: list[_Interface]) -> Record:
    if kind == _SIMPLE_PACKET:
        [length], port = struct.unpack_from(f"{order}I", body), interfaces[0]
        return Record(body[4 : 4 + min(length, port.snap_bytes or length)], length, port.link_type, None, port.name)
    index, high, low, captured, length = struct.unpack_from(order + ("5I" if kind == _PACKET else "H2x4I"), body)
    port, frame = interfaces[index], body[20 : 20 + captured]
    time_ns = (high << 32 | low) * 10**9 // port.ticks_per_s + port.offset_s * 10**9
    return Record(frame, max(length, len(frame)), port.link_type, time_ns, port.name)
