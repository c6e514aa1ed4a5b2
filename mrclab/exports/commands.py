"""The `ip` and `tc` commands that set up one node, as they would be typed there."""

from typing import NamedTuple

from mrclab.errors import BadInput
from mrclab.model.configs import queue_bytes_of
from mrclab.model.graph import Node, Port
from mrclab.model.layout import Layout
from mrclab.model.routing import PlannedRoute, next_hop, routes_of
from mrclab.model.topology import FRAME_BYTES, Topology
from mrclab.units import exact_rate
from nic_agent.codec import wire
from switch_agent.config import MTU, SID_DEVICE, Queue, burst_bytes, queue_packets

SHIFT = "encap seg6local action End flavors next-csid lblen 32 nflen 16 count"
_CONTROL_DSCPS = (wire.DSCP_TRIMMED, wire.DSCP_TRIMMED_LAST_HOP, wire.DSCP_CONTROL)


class SetupCommand(NamedTuple):
    command: str
    purpose: str


def require_static_routes(topology: Topology) -> None:
    if topology.runs_bgp:
        cause = f"an exported fabric runs no routing daemon, so it cannot have routing: {topology.routing}"
        raise BadInput(f"{cause}; use srv6 or ecmp")
    if topology.pfc:
        raise BadInput("an exported fabric has no process to send and obey pauses; set pfc=false")


def node_steps(layout: Layout, node: Node) -> list[SetupCommand]:
    """What comes before the ports."""
    steps = [SetupCommand("ip link set lo up", "")]
    if node.kind == "host":
        return [
            *steps,
            SetupCommand(f"ip address add {layout.address(node)}/128 dev lo nodad", "one address for all ports"),
        ]
    return [
        *steps,
        SetupCommand(f"ip link add {SID_DEVICE} up type veth peer name {SID_DEVICE}-peer", "holds the uSID's route"),
        SetupCommand(f"ip link set {SID_DEVICE}-peer up", ""),
    ]


def port_commands(interface: str, neighbour: str, neighbour_mac: str) -> list[str]:
    return [
        f"ip link set dev {interface} mtu {MTU} gso_max_segs 1 up",
        f"ip neighbour replace {neighbour} lladdr {neighbour_mac} dev {interface} nud permanent",
    ]


def shaper_of(topology: Topology, port: Port) -> tuple[str, int, int] | None:
    """A port's rate, burst and queue limit, as tc takes them. None if its link is unlimited.

    As in a lab, a host is trusted to hold back, so its queues are too long to fill.
    """
    if (rate_bps := port.link.rate_bps) is None:
        return None
    limit_bytes = max(queue_bytes_of(topology, port.link), 2 * FRAME_BYTES)
    if port.node.kind == "host":
        limit_bytes = queue_packets(None) * FRAME_BYTES
    return exact_rate(rate_bps), burst_bytes(Queue(rate_bps, None)), limit_bytes


def shaper_commands(
    topology: Topology, interface: str, rate: str, burst: int | str, limit_bytes: int | str
) -> list[str]:
    """Control may use the whole link. Data has no rate of its own, and borrows what is left."""
    shared = f"ceil {rate} burst {burst} cburst {burst} quantum {MTU}"
    device = f"add dev {interface}"
    return [
        f"tc qdisc {device} root handle 1: htb default 20",
        f"tc class {device} parent 1: classid 1:1 htb rate {rate} {shared}",
        f"tc class {device} parent 1:1 classid 1:10 htb rate {rate} {shared} prio 0",
        f"tc class {device} parent 1:1 classid 1:20 htb rate 8bit {shared} prio 1",
        f"tc qdisc {device} parent 1:20 bfifo limit {limit_bytes}",
        *(
            f"tc filter {device} parent 1: protocol ipv6 prio 1 u32 match ip6 priority {dscp << 2:#x} 0xfc flowid 1:10"
            for dscp in map(topology.dscp_for, _CONTROL_DSCPS)
        ),
    ]


def route_steps(layout: Layout, node: Node) -> list[SetupCommand]:
    routes = (SetupCommand(_route_command(layout, node, route), route.purpose) for route in routes_of(layout, node))
    return [*(_address_steps(node) if layout.topology.numbered else ()), *routes]


def _address_steps(node: Node) -> list[SetupCommand]:
    steps = [SetupCommand(f"ip sr tunsrc set {node.loopback}", "the source of the outer headers that it adds")]
    if node.kind != "host":
        steps.append(SetupCommand(f"ip address add {node.loopback}/128 dev lo nodad", "its loopback"))
    never_a_source = " preferred_lft 0" * (node.kind == "host")
    for port in node.ports.values():
        peer, device = port.peer, f"dev {port.interface}"
        steps += (
            SetupCommand(f"ip address add {port.address}/64 {device} nodad{never_a_source}", f"to {peer.node.name}"),
            SetupCommand(f"ip neighbour replace {peer.address} lladdr {peer.node.mac} {device}", peer.node.name),
        )
    return steps


def _route_command(layout: Layout, node: Node, route: PlannedRoute) -> str:
    if route.action == "drop":
        return f"ip route add blackhole {route.prefix} proto static"
    if route.action == "shift":
        way = f"{SHIFT} dev {SID_DEVICE}"
    elif route.action == "decapsulate":
        way = f"encap seg6local action End.DT6 table local count dev {route.ports[0]}"
    else:
        hops = [f"via {next_hop(layout, node.ports[interface])} dev {interface}" for interface in route.ports]
        way = hops[0] if len(hops) == 1 else " ".join(f"nexthop {hop}" for hop in hops)
    return f"ip route add {route.prefix} proto static {way}"
