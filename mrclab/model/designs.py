"""The networks that MRC is compared with, each derived from an MRC fabric so that the comparison is fair."""

import math
import re
from dataclasses import dataclass, replace

from mrclab.model.errors import BadInput, suggest
from mrclab.model.topology import FRAME_BYTES, MAX_QUEUE_FRAMES, Topology

ROCE_WINDOW_BDPS = 1.5
ROCE_CAVEAT = (
    "RoCE runs without PFC and DCQCN: it keeps 1.5 bandwidth-delay products in flight for each destination, over "
    "buffers deep enough to lose nothing to congestion. Nothing here shows what PFC does to bystanders."
)
_DESIGNS = {  # transport, routing, BFD
    "mrc": ("mrc", "srv6", False),
    "mrc-ecmp": ("mrc", "ecmp", False),
    "roce": ("roce", "ecmp", False),
    "roce-bgp": ("roce", "bgp", False),
    "roce-bfd": ("roce", "bgp", True),
}
NAMES = tuple(_DESIGNS)
_NAME = re.compile(r"(.*?)(?:-([0-9]{1,4})qps?)?")
_MAX_QPS = 64


@dataclass(frozen=True)
class Design:
    name: str
    transport: str
    routing: str
    bfd: bool
    qps: int | None  # None: as the traffic says

    @property
    def label(self) -> str:
        routing = {"srv6": "SRv6", "ecmp": "ECMP", "bgp": "BGP with BFD" if self.bfd else "BGP"}[self.routing]
        qps = f", {self.qps} QP{'s' * (self.qps > 1)}" if self.qps else ""
        return f"{'MRC' if self.transport == 'mrc' else 'RoCE'} over {routing}{qps}"

    def fabric(self, topology: Topology) -> Topology:
        """This design's counterpart of an MRC fabric."""
        shaped = roce_fabric(topology) if self.transport == "roce" else topology
        return replace(shaped, routing=self.routing, bfd=self.bfd)


def parse_design(text: str) -> Design:
    """One of NAMES, perhaps with a number of QPs for each transfer: `roce-16qp`."""
    name = text.strip().lower()
    match = _NAME.fullmatch(name)
    if match is None or match[1] not in _DESIGNS:
        raise BadInput(f"unknown design '{text}'; {suggest(name, [*NAMES, 'roce-16qp'])}")
    qps = None if match[2] is None else int(match[2])
    if qps is not None and not 1 <= qps <= _MAX_QPS:
        raise BadInput(f"the design '{text}' cannot have {qps} QPs; give 1 to {_MAX_QPS}")
    return Design(name, *_DESIGNS[match[1]], qps)


def lossless_queue_bdps(topology: Topology) -> float:
    """Room for the window of every pair of hosts whose packets could meet in one port."""
    hosts, below = topology.host_count, topology.hosts_per_leaf
    return ROCE_WINDOW_BDPS * max(1, hosts - 1, below * (hosts - below))


def roce_fabric(topology: Topology) -> Topology:
    """One plane with the same leaves, spines, hosts, total rate and round trip; hashed, with deep buffers."""
    queue_bdps = max(topology.queue_bdps, lossless_queue_bdps(topology))
    if topology.line_rate_bps is not None:
        frames = topology.line_rate_bps / 8 * topology.round_trip_s / FRAME_BYTES
        queue_bdps = min(queue_bdps, math.floor((MAX_QUEUE_FRAMES - 1) / frames))
    return replace(
        topology,
        planes=1,
        link_rate_bps=topology.line_rate_bps,
        real_link_rate_bps=topology.real_link_rate_bps * topology.planes,
        routing="ecmp" if topology.routing == "srv6" else topology.routing,
        trimming=False,
        ecn=False,
        queue_bdps=queue_bdps,
    )


def unfair_to_roce(topology: Topology) -> list[str]:
    """How this fabric holds RoCE back. Empty if it does not."""
    reasons = []
    if topology.planes > 1:
        reasons.append(f"a QP keeps to one of its {topology.planes} planes")
    if topology.link_rate_bps is not None and topology.queue_bdps < roce_fabric(topology).queue_bdps:
        reasons.append("its queues are shallow enough to overflow, and there is no PFC")
    return reasons
