"""What a NIC is told about itself, its peers and its connections. All of it survives a trip through JSON."""

import socket
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from nic_agent.additions import ALL
from nic_agent.codec.wire import FULL_FRAME_BYTES, PMTU, TIMESTAMP_TICK_S, TRIM_DSCPS, UDP_PORT

AGENT_NICENESS = -10  # other work on the machine should slow itself, not the fabric
PORT_QUEUE_RTTS = 1 / 6  # what a NIC keeps queued in a port: it may be this late before the link falls idle
ROCE_TIMEOUT_RTTS = 4
_MIN_PORT_FRAMES = 4
# Unshaped links have a round trip of microseconds, far below the scheduler's noise. Timers use at least this.
UNSHAPED_RTT_S = 0.05
REAL_RTT_S = 12e-6
# The specification's limits. Its timeouts are TIMEOUT_UNIT_S × 2^n.
TIMEOUT_UNIT_S, MAX_TIMEOUT_EXPONENT = 1.024e-6, 24
MAX_LINEAR_RETRIES = 7
ENDLESS_RETRIES = 25  # this many exponential retries means that a QP never gives up
MAX_MPR = 32
MAX_WRITE_IMM_LIMIT = 4096


@dataclass(frozen=True)
class NicConfig:
    """One NIC. Each sequence has an entry for each port."""

    name: str
    address: str
    mac: str
    ports: Sequence[str]
    gateway_macs: Sequence[str]
    port_usids: Sequence[int]  # what the leaves call the ports that face this NIC
    port_rate_bps: float | None  # of the fastest; None: unshaped
    rtt_s: float  # the fabric's own, which its queues are sized for. Each peer has another. 0 when unshaped
    trimming: bool
    slow_motion: float = UNSHAPED_RTT_S / REAL_RTT_S  # by which the specification's absolute times are multiplied
    longest_pause_s: float = 0.0  # for how long PFC could hold a packet back on its way; 0 without PFC
    remap_s: float = 0.0  # for so long a NIC in use neither sends nor receives, when it loses one of several ports
    service_time: bool = False  # whether its answers to EV probes allow for the time that they waited in it
    mtu_bytes: int = PMTU
    udp_port: int = UDP_PORT
    trim_dscps: Sequence[int] = TRIM_DSCPS  # trimmable, resent, trimmed, and trimmed at the last hop

    @cached_property
    def packed_address(self) -> bytes:
        return socket.inet_pton(socket.AF_INET6, self.address)

    @cached_property
    def port_macs(self) -> list[bytes]:
        """The start of every frame that leaves by each port: the leaf's MAC address, then the NIC's."""
        return [bytes.fromhex((gateway + self.mac).replace(":", "")) for gateway in self.gateway_macs]

    @property
    def frame_bytes(self) -> int:
        return FULL_FRAME_BYTES - PMTU + self.mtu_bytes

    @cached_property
    def timestamp_tick_s(self) -> float:
        return TIMESTAMP_TICK_S * self.slow_motion

    @property
    def frame_s(self) -> float:
        """How long a port takes to send a full frame. 0 when unshaped."""
        return self.frame_bytes * 8 / self.port_rate_bps if self.port_rate_bps else 0.0

    @property
    def port_queue_frames(self) -> int:
        """What the NIC keeps queued in each shaped port."""
        return max(_MIN_PORT_FRAMES, round(self.rtt_s * PORT_QUEUE_RTTS / self.frame_s))

    @cached_property
    def timer_rtt_s(self) -> float:
        return self.rtt_s or UNSHAPED_RTT_S


class PathConfig(NamedTuple):
    """One EV, apart from its two ends. The peer has the same number for the same links."""

    ev: int  # its upper byte is the plane; otherwise it is opaque
    # The uSIDs between its first switch and its last; 0 for what the switches choose. None if those two are one.
    between: tuple[int, ...] | None
    latency_s: float  # one way, unloaded
    share: float = 1.0  # the load that it is planned to carry, as a share of the busiest in its plane
    spare: bool = False  # it is to be used only in the place of another
    # For each link between two switches, which of several parallel ones it is. That is added to the switch's uSID.
    strands: tuple[int, ...] = ()


@dataclass(frozen=True)
class Reach:
    """The paths between two NICs. All pairs that are placed alike share one, however many hosts a fabric has."""

    planes: Sequence[tuple[int, int]]  # for each, this NIC's port and the peer's. Only a drawn fabric's ever differ
    paths: Sequence[PathConfig]
    block: bytes  # what comes before the uSIDs in an address. Empty: packets have no outer header, and are hashed
    rate_bps: float | None  # the most that the healthy fabric carries; None: unshaped
    switch_queue_s: float  # the longest wait in one switch port on the way

    @cached_property
    def by_ev(self) -> dict[int, PathConfig]:
        return {path.ev: path for path in self.paths}

    @cached_property
    def ports(self) -> list[int]:
        """This NIC's, by plane."""
        return [own for own, _ in self.planes]

    @cached_property
    def rtt_s(self) -> float:
        """The unloaded round trip of the longest path. 0 when unshaped."""
        return 2 * max(path.latency_s for path in self.paths)

    @cached_property
    def shortest_rtt_s(self) -> float:
        return 2 * min(path.latency_s for path in self.paths)


Attachment = Sequence[tuple[int, int]]  # for each of a NIC's ports, its own uSID and its switch's


class PeerConfig(NamedTuple):
    """How to reach another NIC."""

    address: str
    reach: Reach
    near: Attachment
    far: Attachment


class Capabilities(NamedTuple):
    """What an MRC QP offers as a responder. Two QPs exchange these when they are connected."""

    mpr: int = MAX_MPR  # it accepts 128 times as many PSNs beyond those that have all arrived
    write_imm_limit: int = 128
    dynamic_mpr: bool = False  # on only if both have it
    trim_nacks: bool = True
    service_time: bool = False


@dataclass(frozen=True)
class QpConfig:
    """Settings of one queue pair."""

    transport: str = "mrc"  # or "roce"
    evs: int = 256  # the size of the EV set, with the same number in each plane; further paths are spares
    pinned_evs: Sequence[int] = ()  # use these and no others
    ev_profile: int = 0  # one that the node's controller has made, in place of the two above
    congestion_control: str = "nscc"  # a name in the registry, and any settings: "nscc gamma=0.5"
    path_selection: str = "mrc"  # likewise
    additions: str = ALL  # which of the lab's own rules it may use
    retire_evs: bool = True
    ack_timeout_s: float | None = None  # None: three round trips more than the measured one
    linear_retries: int = 7
    exponential_retries: int = 3
    timestamps: bool = False
    capabilities: Capabilities = Capabilities()  # noqa: RUF009 - a tuple
    unordered: bool = False  # RoCE: whether packets are placed as they come, and resent one by one
    first_psn: int | None = None  # None: random

    def check(self) -> None:
        """Raise a ValueError for a setting that is out of range."""
        if self.transport not in ("mrc", "roce"):
            raise ValueError(f"unknown transport {self.transport!r}: use mrc or roce")
        most_linear = MAX_LINEAR_RETRIES if self.transport == "mrc" else 1 << 30  # RoCE's stand for a longer timeout
        for name, value, low, high in (
            ("linear_retries", self.linear_retries, 0, most_linear),
            ("exponential_retries", self.exponential_retries, 0, ENDLESS_RETRIES),
            ("mpr", self.capabilities.mpr, 1, MAX_MPR),
            ("write_imm_limit", self.capabilities.write_imm_limit, 1, MAX_WRITE_IMM_LIMIT),
        ):
            if not low <= value <= high:
                raise ValueError(f"{name} cannot be {value}; give {low} to {high}")
        if self.ack_timeout_s is not None and not self.ack_timeout_s > 0:
            raise ValueError("the ACK timeout must be above 0")
