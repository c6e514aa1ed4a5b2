"""A node's sysctls and offloads. All of them belong to its namespace alone."""

import array
import fcntl
import os
import socket
import struct
from collections.abc import Iterable

from switch_agent.config import SwitchError

_SIOCETHTOOL, _SET_TX_CHECKSUM = 0x8946, 0x17

_INTERFACE = {
    "disable_ipv6": 0,
    "accept_dad": 0,  # or the first packets fail
    "accept_ra": 0,
    "accept_redirects": 0,
    "router_solicitations": 0,
    "ignore_routes_with_linkdown": 1,  # as in hardware, an ECMP group does without a port that has no carrier
    "seg6_enabled": 1,  # lets a classic SRH in
}


def sysctls(forwarding: bool, interfaces: Iterable[str] = ()) -> dict[str, int]:
    """By path below /proc/sys. Interfaces that are made afterwards inherit the defaults, and need not be listed."""
    settings = {"net/ipv6/fib_multipath_hash_policy": 1}
    for scope in ("all", "default", *interfaces):
        settings |= {f"net/ipv6/conf/{scope}/{key}": value for key, value in _INTERFACE.items()}
        settings[f"net/ipv6/conf/{scope}/forwarding"] = int(forwarding)
    return settings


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


def compute_checksums(interfaces: Iterable[str]) -> None:
    """A veth leaves checksums blank and vouches for them, so TCP would accept a corrupted packet."""
    with socket.socket(socket.AF_INET6, socket.SOCK_DGRAM) as handle:
        for interface in interfaces:
            command = array.array("I", (_SET_TX_CHECKSUM, 0))
            fcntl.ioctl(handle, _SIOCETHTOOL, struct.pack("16sP16x", interface.encode(), command.buffer_info()[0]))
