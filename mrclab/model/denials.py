"""What a denial comes to. NICs keep off what they can name, and where the switches choose, those are drained."""

from mrclab.errors import BadInput
from mrclab.model.layout import Layout


def is_inner(layout: Layout, name: str) -> bool:
    """Whether it is a link between switches, or a switch above the leaves."""
    target = layout.target(name)
    if target.kind == "link":
        return not target.links[0].to_host
    return target.kind == "switch" and layout.node(target.name).kind != "leaf"


def is_drain(layout: Layout, name: str) -> bool:
    return layout.topology.routing != "srv6" and is_inner(layout, name)


def check_denial(layout: Layout, name: str) -> None:
    if (target := layout.target(name)).kind in ("host", "all"):
        raise BadInput(f"denying {target.name} would leave no path; deny a link, a switch or a plane")


def denylist_entries(layout: Layout, name: str) -> list[list[int]]:
    """A link, switch or plane as NICs know it: a switch is its uSID, and a link is those of its two ends."""
    target, routing = layout.target(name), layout.topology.routing
    check_denial(layout, name)
    if target.kind == "plane":
        return [[usid] for usid in dict.fromkeys(each.upper.usid for each in target.links if each.to_host)]
    if is_drain(layout, name):
        raise BadInput(
            f"with routing: {routing} the switches choose the way, so NICs cannot avoid {target.name}; "
            "only the virtual engine can drain it"
        )
    if target.kind == "link":
        return [[port.usid for port in target.links[0].ports]]
    return [[usid] for usid in layout.node(target.name).usids]
