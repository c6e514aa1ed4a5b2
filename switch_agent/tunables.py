"""A node's sysctls, offloads and tunnel source. All of them belong to its namespace alone."""

import array
import fcntl
import os
import socket
import struct
from collections.abc import Iterable
from contextlib import suppress
from functools import cache

from switch_agent import netlink
from switch_agent.config import SwitchError, sysctls

_NETLINK_GENERIC = _CONTROLLER = 16
_SIOCETHTOOL, _SET_TX_CHECKSUM = 0x8946, 0x17
# Headers of generic netlink: a command, and version 1.
_GET_FAMILY, _SET_TUNNEL_SOURCE, _GET_TUNNEL_SOURCE = (bytes([command, 1, 0, 0]) for command in (3, 3, 4))


def apply_sysctls(forwarding: bool, interfaces: Iterable[str] = ()) -> None:
    for path, value in sysctls(forwarding, interfaces).items():
        try:
            fd = os.open(f"/proc/sys/{path}", os.O_RDWR)
            try:
                if os.read(fd, 16) != b"%d\n" % value:
                    os.pwrite(fd, b"%d" % value, 0)
            finally:
                os.close(fd)
        except OSError as error:
            if not path.endswith("seg6_enabled"):
                raise SwitchError(f"cannot set {path.replace('/', '.')}: {error.strerror}") from None


def changed_sysctls(forwarding: bool, interfaces: Iterable[str]) -> dict[str, str]:
    """Those that do not have the lab's value, with the one that they have."""
    changed = {}
    for path, value in sysctls(forwarding, interfaces).items():
        with suppress(OSError), open(f"/proc/sys/{path}") as file:
            if (found := file.read().strip()) != str(value):
                changed[path] = found
    return changed


def tunnel_source() -> str | None:
    """The source address of the outer headers that this node adds, if one is set."""
    if (family := _seg6_family()) is None:
        return None
    (answer,) = netlink.ask(netlink.request(family, _GET_TUNNEL_SOURCE), _NETLINK_GENERIC)
    found = netlink.attributes(answer[netlink.HEADER_BYTES + 4 :])[1]
    return socket.inet_ntop(socket.AF_INET6, found) if any(found) else None


def set_tunnel_source(address: str | None) -> None:
    """Does nothing in a kernel without SRv6. It looks first, because the kernel sleeps over each change."""
    if (family := _seg6_family()) is not None and tunnel_source() != address:
        body = _SET_TUNNEL_SOURCE + netlink.packed({1: socket.inet_pton(socket.AF_INET6, address or "::")})
        netlink.send([netlink.request(family, body)], protocol=_NETLINK_GENERIC)


@cache
def _seg6_family() -> int | None:
    question = netlink.request(_CONTROLLER, _GET_FAMILY + netlink.packed({2: b"SEG6\0"}))
    try:
        (answer,) = netlink.ask(question, _NETLINK_GENERIC)
    except SwitchError:
        return None
    return int(struct.unpack("=H", netlink.attributes(answer[netlink.HEADER_BYTES + 4 :])[1])[0])


def compute_checksums(interfaces: Iterable[str]) -> None:
    """A veth leaves checksums blank and vouches for them, so TCP would accept a corrupted packet."""
    with socket.socket(socket.AF_INET6, socket.SOCK_DGRAM) as handle:
        for interface in interfaces:
            command = array.array("I", (_SET_TX_CHECKSUM, 0))
            fcntl.ioctl(handle, _SIOCETHTOOL, struct.pack("16sP16x", interface.encode(), command.buffer_info()[0]))
