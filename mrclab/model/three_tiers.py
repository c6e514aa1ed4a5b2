"""A leaf-spine plane as three tiers: the same leaves with the same hosts and uplinks, in pods under cores."""

import math
from dataclasses import replace

from mrclab.errors import BadInput
from mrclab.model import addresses
from mrclab.model.graph import Node
from mrclab.model.layout import Layout
from mrclab.model.topology import Topology


def in_three_tiers(plane: Topology) -> Topology:
    """Each pod gets as many spines as the plane had, and nothing above the leaves is oversubscribed."""
    if plane.tiers >= 3:
        return plane
    choices = [pods for pods in range(2, plane.leaves + 1) if plane.leaves % (pods * plane.rails) == 0]
    if not plane.is_leaf_spine or not choices:
        raise BadInput("three tiers are derived from two in one site, with leaves that can be shared among pods")
    pods = min(choices, key=lambda pods: abs(math.log(pods * pods / plane.leaves)))
    return replace(plane, tiers=3, pods=pods, spines=pods * plane.spines, parallel_links=plane.parallel_by_tier[0])


def same_parts(two: Layout, three: Layout, name: str) -> list[str]:
    """The targets in three tiers that serve the same hosts. A spine stands for the one in its place in every pod."""
    target, width = two.target(name), two.topology.spines

    def in_pod(switch: Node, pod: int) -> str:
        return addresses.switch_name("spine", 0, pod * width + switch.index) if switch.kind == "spine" else switch.name

    if target.kind == "switch" and target.node is not None:
        return list(dict.fromkeys(in_pod(target.node, pod) for pod in range(three.topology.pod_count)))
    if target.port is None or target.port.link.to_host:
        return [name]
    pod, (_, dash, strand) = three.node(target.port.link.lower.node.name).pod, target.port.interface.partition("-")
    near, far = (in_pod(port.node, pod) for port in (target.port, target.port.peer))
    return [three.port(f"{near}:{far}{dash}{strand}").name]
