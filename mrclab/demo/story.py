"""Chooses what the demo breaks, so that its write always has a path left."""

from dataclasses import dataclass

from mrclab.errors import BadInput
from mrclab.model.graph import Node, Port
from mrclab.model.layout import Layout
from mrclab.model.paths import paths_between


@dataclass(frozen=True)
class Story:
    source: Node
    destination: Node
    switch: Node  # which stops forwarding
    port: Port | None  # the source's, which then goes down. None if it cannot spare one


def story_of(layout: Layout) -> Story:
    """The first host writes to the last one that it can reach round a failed switch."""
    topology, source = layout.topology, layout.hosts[0]
    if topology.link_rate_bps is None:
        raise BadInput("the demo needs shaped links; set link_rate")
    if topology.is_drawn and topology.routing != "srv6":
        raise BadInput("on a drawn fabric the demo needs routing: srv6, or the NIC cannot steer round a switch")
    for destination in reversed(layout.hosts[1:]):
        paths = paths_between(layout, source, destination, steered=True)
        # From the middle of each path outwards, and the first path last.
        for path in (path for path in (*paths[1:], paths[0]) if not path.spare):
            switches = path.nodes[1:-1]
            for switch in sorted(switches, key=lambda each: abs(switches.index(each) - (len(switches) - 1) / 2)):
                if left := [other for other in paths if switch not in other.nodes]:
                    port = left[-1].ports[0]
                    can_spare = any(other.ports[0] is not port for other in left)
                    return Story(source, destination, switch, port if can_spare else None)
    raise BadInput(f"the demo fails a switch that a write can do without, and no write from {source.name} has one")
