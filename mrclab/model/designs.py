"""The networks that MRC is compared with, each derived from an MRC fabric so that the comparison is fair."""

import math
import re
from dataclasses import dataclass, replace
from typing import Any

from mrclab.errors import BadInput, refusing_as_bad_input, suggest
from mrclab.model.algorithms import check_choice
from mrclab.model.design_names import DESIGNS, NAMES
from mrclab.model.layout import layout_of
from mrclab.model.packet_limits import beyond_packets
from mrclab.model.roce_buffers import needed_queue_bdps
from mrclab.model.three_tiers import in_three_tiers
from mrclab.model.topology import FRAME_BYTES, MAX_QUEUE_FRAMES, Topology
from nic_agent.additions import NONE
from nic_agent.policies.choice import split_choice
from nic_agent.policies.registry import REGISTRY, kind_of

ROCE_CAVEAT = (
    "The design roce runs without PFC and DCQCN: it keeps 1.5 bandwidth-delay products in flight for each destination, "
    "over buffers deep enough to lose nothing to congestion. For what PFC does to bystanders, see roce-pfc."
)
_NAME = re.compile(r"(?P<base>.*?)(?:-(?P<protocol>bgp|bfd))?(?P<tiers>-three-tier)?(?:-(?P<qps>[0-9]{1,4})qps?)?")
_EXAMPLES = ("mrc-three-tier", "roce-16qp", "roce-dcqcn-bgp-three-tier-8qp", "mrc+reps")
_MAX_QPS = 64
_TINY_QUEUE_BDPS = 1e-6  # which no rate can make too deep for the lab


@dataclass(frozen=True)
class Design:
    """A transport, and the routing of the fabric under it."""

    name: str
    transport: str
    routing: str
    bfd: bool
    variant: str
    qps: int | None  # None: as the traffic says
    all_planes: bool = False  # whether the drill's outages are repeated in every plane
    algorithms: tuple[tuple[str, str], ...] = ()  # keys of the topology, and what they are set to
    three_tier: bool = False

    @property
    def label(self) -> str:
        bgp = "BGP with BFD" if self.bfd else "BGP"
        routing = {"srv6": "SRv6", "ecmp": "ECMP", "bgp": bgp, "adaptive": "adaptive routing"}[self.routing]
        qps = f", {self.qps} QP{'s' * (self.qps > 1)}" if self.qps else ""
        return (
            f"{'MRC' if self.transport == 'mrc' else 'RoCE'} over {routing}"
            + f"{',' * (self.routing == 'bgp' and self.bfd)} with {self.variant}" * bool(self.variant)
            + " in one plane of three tiers" * self.three_tier
            + qps
            + "".join(f", {text}" for _, text in self.algorithms)
            + ", faults in all planes" * self.all_planes
        )

    @property
    def is_as_published(self) -> bool:
        return self.variant == DESIGNS["mrc-published"][3]

    def with_faults_in_all_planes(self) -> "Design":
        return replace(self, name=f"{self.name}-all-planes", all_planes=True)

    def fabric(self, topology: Topology) -> Topology:
        """This design's counterpart of an MRC fabric."""
        shaped = in_three_tiers(merged_planes(topology)) if self.three_tier else topology
        if "PFC" in self.variant:
            shaped = lossless_fabric(shaped, with_dcqcn="DCQCN" in self.variant)
        elif self.transport == "roce":
            shaped = roce_fabric(shaped)
        elif self.is_as_published:
            shaped = replace(shaped, additions=NONE, resend_reserve=None)
        chosen: dict[str, Any] = dict(self.algorithms)
        return replace(shaped, routing="bgp" if self.gains_bgp(topology) else self.routing, bfd=self.bfd, **chosen)

    def gains_bgp(self, topology: Topology) -> bool:
        """No deployed RoCE fabric is without a routing protocol, so with deployed timers none here is."""
        is_static_roce = self.transport == "roce" and self.routing == "ecmp"
        return is_static_roce and topology.timers == "deployed" and not topology.is_drawn


def parse_design(text: str) -> Design:
    """One of DESIGNS, with any routing, tiers and QPs: `roce-pfc-bgp-three-tier-8qp`, or algorithms: `mrc+reps`."""
    name = text.strip().lower()
    base, *choices = re.split(r"\s*\+\s*(?=[a-z])", name)
    match = _NAME.fullmatch(base)
    if match is None or match["base"] not in DESIGNS:
        raise BadInput(f"unknown design '{text}'; {suggest(base, [*NAMES, *_EXAMPLES])}")
    transport, routing, bfd, variant = DESIGNS[match["base"]]
    if match["protocol"]:
        if routing != "ecmp":
            raise BadInput(f"the design '{text}' cannot be; only one with static hashed routes takes -bgp or -bfd")
        routing, bfd = "bgp", match["protocol"] == "bfd"
    qps = None if match["qps"] is None else int(match["qps"])
    if qps is not None and not 1 <= qps <= _MAX_QPS:
        raise BadInput(f"the design '{text}' cannot have {qps} QPs; give 1 to {_MAX_QPS}")
    algorithms = dict(map(_algorithm, choices))
    if len(algorithms) < len(choices) or (choices and transport != "mrc"):
        raise BadInput(f"the design '{text}' cannot be; only MRC takes a congestion controller and a path selector")
    chosen = tuple(algorithms.items())
    return Design(name, transport, routing, bfd, variant, qps, algorithms=chosen, three_tier=bool(match["tiers"]))


def _algorithm(text: str) -> tuple[str, str]:
    """The key of a topology that takes this algorithm, and its value."""
    with refusing_as_bad_input():
        if (algorithm := REGISTRY.find(name := split_choice(text)[0])) is None:
            raise BadInput(f"unknown algorithm '{name}'; {suggest(name, REGISTRY.names())} (--plugin loads a file)")
    key = kind_of(algorithm).replace(" ", "_")
    return key, check_choice(key, text)


def lossless_queue_bdps(topology: Topology) -> float:
    """What its RoCE counterpart needs. Unlimited links have no queues, and nor has the flow engine."""
    if topology.link_rate_bps is None or beyond_packets(topology):
        return 0.0
    return needed_queue_bdps(replace(_one_plane(topology), routing="ecmp", bfd=False, ecmp_seed=0))


def roce_fabric(topology: Topology) -> Topology:
    """One plane with the same switches, hosts, total rates and delays; hashed, with deep buffers."""
    fabric, queue_bdps = _one_plane(topology), max(topology.queue_bdps, lossless_queue_bdps(topology))
    if topology.link_rate_bps is not None:
        kinds = {(link.rate_bps or 0, link.delay_s) for link in layout_of(topology).typical_links}
        bdp_bytes = max(topology.bdp_bytes(rate_bps * topology.planes, delay_s) for rate_bps, delay_s in kinds)
        deepest_bdps = (MAX_QUEUE_FRAMES - 1) * FRAME_BYTES / bdp_bytes
        queue_bdps = min(queue_bdps, math.floor(deepest_bdps) or deepest_bdps)
    return replace(fabric, routing="ecmp" if topology.routing == "srv6" else topology.routing, queue_bdps=queue_bdps)


def lossless_fabric(topology: Topology, with_dcqcn: bool) -> Topology:
    """As `roce_fabric`, but with PFC in the place of deep queues. A profile of DCQCN that it names is kept."""
    profile = "off" if not with_dcqcn else "default" if topology.dcqcn == "off" else topology.dcqcn
    return replace(_one_plane(topology), routing="ecmp", queue_bdps=1.0, pfc=True, ecn=with_dcqcn, dcqcn=profile)


def merged_planes(topology: Topology) -> Topology:
    """One plane with the same total rates, and the same kind of queues."""
    kept: dict[str, Any] = {key: getattr(topology, key) for key in ("trimming", "ecn", "queue_bdps", "pfc", "dcqcn")}
    return replace(_one_plane(topology), **kept)


def _one_plane(topology: Topology) -> Topology:
    planes = topology.planes
    return replace(
        topology,
        planes=1,
        link_rate_bps=topology.link_rate_bps and topology.link_rate_bps * planes,
        uplink_rate_bps=topology.uplink_rate_bps and topology.uplink_rate_bps * planes,
        site_rate_bps=topology.site_rate_bps and topology.site_rate_bps * planes,
        real_link_rate_bps=topology.real_link_rate_bps * planes,
        trimming=False,
        ecn=False,
        pfc=False,
        dcqcn="off",
        queue_bdps=_TINY_QUEUE_BDPS,
    )


def unfair_to_roce(topology: Topology) -> list[str]:
    """How this fabric holds RoCE back. Empty if it does not."""
    reasons = []
    if topology.planes > 1:
        reasons.append(f"a QP keeps to one of its {topology.planes} planes")
    if (
        topology.link_rate_bps is not None
        and not topology.pfc
        and topology.queue_bdps < roce_fabric(topology).queue_bdps
    ):
        reasons.append("its queues are shallow enough to overflow, and there is no PFC")
    return reasons
