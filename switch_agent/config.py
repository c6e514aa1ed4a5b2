"""What a node is told about itself. A host's ports and routes are described in the same way as a switch's."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

MTU = 4400  # a full write packet, and room for an SRH
SID_DEVICE = "sid"  # holds the SID route, which on lo would be a reject route and on a port would die with it
SID_IFINDEX = 2000
_MIN_QUEUE_PACKETS = 10_000  # of the qdiscs; the limit that counts is the tc program's
_MAX_QUEUE_PACKETS = 32_767  # recent kernels refuse a longer txqueuelen
_BURST_S = 0.004  # what a shaper may make up for after a late timer

_INTERFACE = {
    "disable_ipv6": 0,
    "accept_dad": 0,  # or the first packets fail
    "accept_ra": 0,
    "accept_redirects": 0,
    "router_solicitations": 0,
    "ignore_routes_with_linkdown": 1,  # as in hardware, an ECMP group does without a port that has no carrier
    "seg6_enabled": 1,  # lets a classic SRH in
}


class SwitchError(Exception):
    """The kernel, or libbpf, refused."""


@dataclass(frozen=True)
class Queue:
    """A port's shaper and data queue."""

    rate_bps: float
    limit_bytes: int | None  # None: the sender is trusted to hold back, so nothing is dropped
    trimming: bool = False
    ecn_bytes: tuple[int, int] | None = None  # marking ramps from the first depth to the second
    resend_reserve: bool = True  # whether its last places are kept for resends


class Lossless(NamedTuple):
    """A port's part in PFC."""

    rate_bps: float  # as planned; a pause is counted in its bits
    buffer_bytes: int  # that all ports of its switch share; 0 in a host
    headroom_bytes: int
    cable_rtt_s: float
    watchdog_s: float  # 0: none
    mark_chance: float  # at the upper end of the queue's ramp. Such a port marks a frame as it leaves
    storms: bool = False  # it pauses its neighbour for no reason


MAX_MATCHES = 4  # at one port


class Match(NamedTuple):
    """Some frames. The control class is what a switch sends ahead of data: acknowledgements, probes and stubs."""

    least_bytes: int = 0
    most_bytes: int = 0xFFFF
    data: bool = True
    control: bool = True

    def holds(self, size: int, is_control: bool) -> bool:
        return self.least_bytes <= size <= self.most_bytes and (self.control if is_control else self.data)


@dataclass(frozen=True)
class Impairment:
    """What happens to the packets that arrive at a port. Shares are from 0 to 1."""

    loss: float = 0.0
    transit_loss: float = 0.0  # spares what is addressed to the link itself, such as BGP
    corrupt: float = 0.0
    delay_s: float = 0.0
    matched: tuple[tuple[Match, "Impairment"], ...] = ()  # more of the three shares, for some frames only

    def shares(self, size: int, is_control: bool) -> tuple[float, float, float]:
        """The first three, for such a frame."""
        found = self.loss, self.transit_loss, self.corrupt
        for match, more in self.matched:
            if match.holds(size, is_control):
                loss, transit_loss, corrupt = (a + b - a * b for a, b in zip(found, more.shares(0, False), strict=True))
                found = loss, transit_loss, corrupt
        return found


@dataclass(frozen=True)
class PortConfig:
    id: int  # its place in the BPF maps
    peer_id: int  # the port at the other end of the cable
    interface: str
    ifindex: int
    neighbour: str  # the link-local address and the MAC address that the plan puts at the other end
    neighbour_mac: str
    queue: Queue | None  # None: unshaped
    faces_host: bool = False
    up: bool = True
    impairment: Impairment = Impairment()
    lossless: Lossless | None = None
    udp_port: int = 4791  # MRC's
    trim_dscps: tuple[int, ...] = (26, 34, 44, 46)  # trimmable, resent, trimmed, and trimmed at the last hop
    addresses: tuple[str, str] | None = None  # on a numbered link: its own and the other end's, in one /64
    strand: int = 0  # which of several parallel links it is on. The nth brings packets to the node's nth uSID

    @property
    def next_hop(self) -> str:
        return self.addresses[1] if self.addresses else self.neighbour


@dataclass(frozen=True)
class Route:
    """`action` is "forward" over `ports`, "drop", or one of the kernel's SRv6 behaviours: "shift" or "decapsulate"."""

    prefix: str
    action: str = "forward"
    ports: tuple[str, ...] = ()


@dataclass(frozen=True)
class NodeConfig:
    name: str
    mac: str
    ports: tuple[PortConfig, ...]
    routes: tuple[Route, ...]
    address: str | None = None  # a host's; switches have none, and forward
    shifted_usid: int = 0  # the uSID that the tc program shifts; 0 where the kernel does
    hash_salt: int = 0
    loopback: str | None = None  # in a numbered fabric: its address on lo, which is also its tunnel source
    has_sid_device: bool = False  # it has one anyway if a route shifts

    @property
    def is_host(self) -> bool:
        return self.address is not None


def burst_bytes(queue: Queue) -> int:
    return max(2 * MTU, round(queue.rate_bps / 8 * _BURST_S))


def queue_packets(queue: Queue | None) -> int:
    return min(max(_MIN_QUEUE_PACKETS, ((queue and queue.limit_bytes) or 0) // 128), _MAX_QUEUE_PACKETS)


def sysctls(forwarding: bool, interfaces: Iterable[str] = ()) -> dict[str, int]:
    """By path below /proc/sys. Interfaces that are made afterwards inherit the defaults, and need not be listed."""
    settings = {"net/ipv6/fib_multipath_hash_policy": 1, "net/ipv4/ip_forward": 0}  # or it is the machine's
    for scope in ("all", "default", *interfaces):
        settings |= {f"net/ipv6/conf/{scope}/{key}": value for key, value in _INTERFACE.items()}
        settings[f"net/ipv6/conf/{scope}/forwarding"] = int(forwarding)
    return settings
