"""What a fabric must keep within to carry packets. The flow engine has none of these limits."""

import math

from mrclab.errors import BadInput, Unsupported
from mrclab.model import addresses
from mrclab.model.shapes.wiring import KINDS, Wiring
from mrclab.model.topology import Topology

MAX_LINKS = 262_144
MAX_HOSTS = 65_536  # which a MAC address has room for
MAX_WAYS = 256  # in one plane, which an EV has room for
_PLURALS = {"leaf": "leaves", "spine": "spines", "core": "cores"}


def beyond_packets(topology: Topology) -> str | None:
    """Why no packet engine and no export can have it, if that is so."""
    if topology.is_drawn:
        return None
    if topology.tiers > len(_PLURALS):
        return f"this fabric has {topology.tiers} tiers, and an address has room for a path over {len(_PLURALS)}"
    wiring, each = Wiring(topology), topology.hosts_per_leaf
    figures = [
        (topology.link_count, "links", MAX_LINKS),
        (topology.host_count, "hosts", MAX_HOSTS),
        (max(each) if isinstance(each, tuple) else each, "hosts under a leaf", addresses.MAX_HOSTS_PER_LEAF),
    ]
    for level, (kind, tier) in enumerate(zip(KINDS, wiring.tiers, strict=False)):
        counted = f"{_PLURALS[kind]} in a plane" + ", times their parallel links" * (wiring.strands(level) > 1)
        figures.append((tier.size * wiring.strands(level), counted, addresses.most_usids(kind)))
    ways = math.prod(stage.fan * stage.parallel for stage in wiring.stages)
    for number, what, limit in (*figures, (ways, "ways between two leaves of a plane", MAX_WAYS)):
        if number > limit:
            return f"this fabric has {number:,} {what}, and a lab of packets holds {limit:,} at most"
    return None


def check_packet_limits(topology: Topology) -> None:
    if cause := beyond_packets(topology):
        raise BadInput(f"{cause}; drills can run it with --engine flow")


def check_probes_can_tell_links_apart(topology: Topology) -> None:
    if topology.has_parallel_links:
        raise Unsupported("map and validate cannot tell parallel links apart; use more spines in their place")
