"""The address plan: uSIDs, the addresses that are made of them, and hosts' own addresses."""

import socket
import struct
from collections.abc import Sequence
from typing import NamedTuple

from mrclab.errors import BadInput
from nic_agent.codec.routes import containers

BLOCK = "fcbb:bb00::/32"
HOST_BLOCK = "fd00::/48"
MAX_PLANES = 8
MAX_LEAVES = 512
MAX_SPINES = MAX_CORES = 256
MAX_HOSTS_PER_LEAF = 256
USIDS_PER_ADDRESS = 6

_BLOCK_WORDS = (0xFCBB, 0xBB00)
PACKED_BLOCK = struct.pack("!2H", *_BLOCK_WORDS)
_NUMBERED_WORD = 0xFD01
_RANGES = {
    "leaf": (0x100, MAX_LEAVES),
    "spine": (0x400, MAX_SPINES),
    "core": (0x500, MAX_CORES),
    "router": (0x600, 256),
    "port": (0x800, MAX_HOSTS_PER_LEAF),
}
_WORDS = struct.Struct("!8H")


class Usid(NamedTuple):
    kind: str  # leaf, spine or core; router, a switch of a drawn fabric; or port, a switch's port to a host
    plane: int
    number: int

    def __str__(self) -> str:
        if self.kind == "router":  # only its topology knows its name
            return f"switch {self.number}"
        return f"port {self.number} of plane {self.plane}" if self.kind == "port" else switch_name(*self)


class LeafPort(NamedTuple):
    """Where a host is plugged in, which is the same in every plane."""

    leaf: int
    port: int


def switch_name(kind: str, plane: int, number: int) -> str:
    return f"p{plane}-{kind}{number}"


def usid(kind: str, plane: int, number: int) -> int:
    base, limit = _RANGES[kind]
    if not (0 <= plane < MAX_PLANES and 0 <= number < limit):
        raise BadInput(f"{kind} {number} of plane {plane} is outside the plan of {MAX_PLANES} planes × {limit}")
    return plane << 12 | base + number


def most_usids(kind: str) -> int:
    return _RANGES[kind][1]


def explain_usid(value: int) -> Usid | None:
    """None if the plan has no such uSID."""
    for kind, (base, limit) in _RANGES.items():
        if value >> 12 < MAX_PLANES and 0 <= (value & 0xFFF) - base < limit:
            return Usid(kind, value >> 12, (value & 0xFFF) - base)
    return None


def leaf_port_of(host: int, hosts_per_leaf: int, rails: int = 1) -> LeafPort:
    server, rail = divmod(host, rails)
    return LeafPort(server // hosts_per_leaf * rails + rail, server % hosts_per_leaf)


def host_address(leaf_port: LeafPort) -> str:
    return _format([0xFD00, 0, 0, leaf_port.leaf, 0, 0, 0, leaf_port.port + 1])


def leaf_prefix(leaf: int) -> str:
    return _format([0xFD00, 0, 0, leaf]) + "/64"


def switch_prefix(value: int) -> str:
    """In a numbered fabric, covers the loopback of the switch with this uSID, and the links that are named after it."""
    return _format([_NUMBERED_WORD, value]) + "/32"


def loopback_address(value: int) -> str:
    return _format([_NUMBERED_WORD, value, 0, 0, 0, 0, 0, 1])


def link_address(own: int, other: int) -> str:
    """One end of a numbered link, from the uSIDs of its two ends. The link is a /64."""
    return _format([_NUMBERED_WORD, *sorted((own, other)), 0, 0, 0, 0, own])


def usid_address(usids: Sequence[int]) -> str:
    if len(usids) > USIDS_PER_ADDRESS:
        raise BadInput(f"an address holds {USIDS_PER_ADDRESS} uSIDs at most, not {len(usids)}")
    return _format([*_BLOCK_WORDS, *usids])


def segment_list(usids: Sequence[int]) -> list[str]:
    return [socket.inet_ntop(socket.AF_INET6, container) for container in containers(PACKED_BLOCK, usids)]


def usid_prefix(value: int) -> str:
    return usid_address([value]) + "/48"


def plane_prefix(plane: int) -> str:
    """Covers every uSID of a plane."""
    return usid_address([plane << 12]) + "/36"


def usids_in(address: str) -> list[int] | None:
    """The uSIDs of an address, without the zeros at its end. None if it is outside the block."""
    try:
        words = list(_WORDS.unpack(socket.inet_pton(socket.AF_INET6, address.strip())))
    except (OSError, ValueError):
        raise BadInput(f"'{address}' is not an IPv6 address") from None
    if tuple(words[:2]) != _BLOCK_WORDS:
        return None
    while not words[-1]:
        words.pop()
    return words[2:]


def _format(words: list[int]) -> str:
    return socket.inet_ntop(socket.AF_INET6, _WORDS.pack(*words, *[0] * (8 - len(words))))
