"""The kernel's own counters of TCP sockets, as `ss -i` reads them."""

import socket
import struct
from collections.abc import Iterator
from typing import NamedTuple

from mrclab.errors import Unsupported

NETLINK_SOCK_DIAG = 4
LISTENING = 10
_BY_FAMILY, _DUMP, _INFO = 20, 0x301, 2
_HEADER = struct.Struct("=IHHII")
_REQUEST = struct.pack("=BBBxI48x", socket.AF_INET6, socket.IPPROTO_TCP, 1 << _INFO - 1, 0xFFFFFFFF)
_SOCKET_BYTES = 72
_TCP_INFO = struct.Struct("=100xI16xQQI")


class TcpSocket(NamedTuple):
    state: int
    port: int
    peer_port: int
    retransmits: int
    acked_bytes: int
    received_bytes: int
    packets: int


def tcp_sockets(diag: socket.socket) -> Iterator[TcpSocket]:
    """Those of the namespace in which `diag`, a NETLINK_SOCK_DIAG socket, was opened."""
    diag.send(_HEADER.pack(_HEADER.size + len(_REQUEST), _BY_FAMILY, _DUMP, 0, 0) + _REQUEST)
    while True:
        data = memoryview(diag.recv(1 << 16))
        while data:
            length, kind, *_ = _HEADER.unpack_from(data)
            if kind != _BY_FAMILY:  # the end, with an error number
                if any(data[_HEADER.size :][:4]):
                    raise Unsupported("TCP traffic needs the kernel's socket counters: the modules inet_diag, tcp_diag")
                return
            body, data = data[_HEADER.size : length], data[length + 3 & ~3 :]
            attributes = body[_SOCKET_BYTES:]
            while attributes:
                size, name = struct.unpack_from("=HH", attributes)
                if name == _INFO:
                    yield TcpSocket(body[1], *struct.unpack_from("!HH", body, 4), *_TCP_INFO.unpack_from(attributes, 4))
                attributes = attributes[size + 3 & ~3 :]
