"""What the key `timers` stands for. `deployed` is what real clusters run, and `tight` is short enough for slow motion.

A result can turn on which of the two it had, so each figure here has its source in docs/baselines.md.
"""

import math
from dataclasses import dataclass

from mrclab.model.algorithms import timeout_s
from mrclab.model.topology import Topology
from mrclab.units import parse_time
from nic_agent.config import ENDLESS_RETRIES, ROCE_TIMEOUT_RTTS, NicConfig, QpConfig

NCCL_TIMEOUT_S, NCCL_RETRIES = 4.096e-6 * 2**20, 7  # of a RoCE QP
_MRC_TIMEOUT = "2^20"
_LINK_DETECTION = {"tight": "4rtt", "deployed": "50ms"}
_PORT_REMAP = {"tight": "0s", "deployed": "1s"}
_WATCHDOG = {"tight": "200rtt", "deployed": "200ms"}


@dataclass(frozen=True)
class BgpTimers:
    """FRR's own for data centres, but for a quicker reconnection."""

    keepalive_s: int = 3
    hold_s: int = 9
    connect_retry_s: int = 1
    bfd_interval_ms: int = 300
    bfd_multiplier: int = 3

    def describe(self) -> str:
        bfd = f"{self.bfd_multiplier} × {self.bfd_interval_ms} ms"
        return f"keepalive {self.keepalive_s} s, hold time {self.hold_s} s; BFD, where it is on, {bfd}"


BGP_TIMERS = BgpTimers()
# Fitted to FRR 8.4 on the drill link-down: the time that a switch takes over one change, until its neighbours have it.
BGP_UPDATE_S = 0.1


def bgp_scale(topology: Topology) -> float:
    """By which BGP's timers are multiplied. FRR's cannot be slowed, so tight ones keep to the lab's own clock."""
    return (topology.slow_motion or 1) if topology.timers == "deployed" else 1 / topology.needed_slowdown


def link_detection_s(topology: Topology) -> float:
    """From the death of a link between switches until they know. Under SRv6 they would do nothing about it."""
    if topology.link_detection == "auto" and topology.routing == "srv6":
        return 0.0
    return _lab_time_s(topology, topology.link_detection, _LINK_DETECTION)


def port_remap_s(topology: Topology) -> float:
    return _lab_time_s(topology, topology.port_remap, _PORT_REMAP)


def watchdog_s(topology: Topology) -> float:
    rtts = topology.pfc_watchdog_rtts
    return _lab_time_s(topology, "auto", _WATCHDOG) if rtts is None else rtts * topology.round_trip_s


def mrc_retries(topology: Topology) -> tuple[float | None, int, int]:
    """The timeout, which is None if it follows the round trip, and the linear and the exponential retries."""
    is_deployed, exponential = topology.timers == "deployed", topology.exponential_retries
    if exponential is None:
        exponential = ENDLESS_RETRIES if is_deployed else QpConfig.exponential_retries
    text = _MRC_TIMEOUT if is_deployed and topology.ack_timeout == "auto" else topology.ack_timeout
    slow_motion = topology.slow_motion or (1 if is_deployed else NicConfig.slow_motion)
    return timeout_s(text, topology.timer_rtt_s, slow_motion), topology.linear_retries, exponential


def roce_retries(topology: Topology) -> tuple[float | None, int, int]:
    """Likewise. Operators see to it that a QP outlasts routing, so giving up first would be unfair."""
    if topology.timers == "deployed":
        return NCCL_TIMEOUT_S * (topology.slow_motion or 1), NCCL_RETRIES, 0
    to_outlast = math.ceil(2 * BGP_TIMERS.hold_s / (ROCE_TIMEOUT_RTTS * topology.timer_rtt_s)) * topology.runs_bgp
    return None, max(QpConfig.linear_retries, to_outlast), QpConfig.exponential_retries


def _lab_time_s(topology: Topology, written: str, usual: dict[str, str]) -> float:
    """From round trips, or from a time at real scale. Unlimited links have no round trips to wait for."""
    text, slow_motion = usual[topology.timers] if written == "auto" else written, topology.slow_motion or 1
    if "rtt" in text and not topology.round_trip_s:
        return 0.0
    return parse_time(text, topology.round_trip_s / slow_motion) * slow_motion
