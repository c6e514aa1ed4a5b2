"""Chooses the port and the segments of a packet that a trace builds itself."""

from mrclab.errors import BadInput
from mrclab.model import addresses
from mrclab.model.graph import Node
from mrclab.model.layout import Layout
from mrclab.model.paths import path_over, paths_between
from nic_agent.transport.echo import MAX_SEGMENTS


def choose_path(
    layout: Layout,
    source: Node,
    destination: Node | None,
    plane: int | None,
    way: tuple[int | None, int | None, str | None],
) -> tuple[int, str | None]:
    """The port to leave by, and the segments. `way` is a spine, an EV or an address, of which one may be given."""
    (spine, ev, address), planes = way, len(source.ports)
    if sum(each is not None for each in way) > 1:
        raise BadInput("an address, an EV and a spine each name a path; give one of --address, --ev and --spine")
    spines = len(layout.spines[0])
    for what, number, limit in (("plane", plane, planes), ("spine", spine, spines)):
        if number is not None and not 0 <= number < limit:
            known = f"0 to {limit - 1}" if limit else "none, so choose a path with --ev"
            raise BadInput(f"this fabric has no {what} {number}; it has {known}")
    if address is not None:
        segments = [segment.strip() for segment in address.split(",")]
        if len(segments) > MAX_SEGMENTS:
            raise BadInput(f"a packet has room for {MAX_SEGMENTS} segments at most, not {len(segments)}")
        first, *_ = [(addresses.usids_in(segment) or [0])[0] for segment in segments]
        facing = [number for number, port in enumerate(source.ports.values()) if port.peer.usid == first]
        named = facing[0] if facing else first >> 12 if first >> 12 < planes else 0
        return named if plane is None else plane, ",".join(segments)
    if destination is None or destination.kind != "host":
        raise BadInput("a plane, a spine or an EV is a path to a host; for any other destination give --segments")
    if ev is not None:
        paths = {path.ev: path for path in paths_between(layout, source, destination)}
        if ev not in paths or plane not in (None, paths[ev].plane):
            where = "" if plane is None else f" in plane {plane}"
            raise BadInput(f"EV {ev} is no path from {source.name} to {destination.name}{where}; see 'mrclab paths'")
        return paths[ev].plane, paths[ev].address if layout.topology.routing == "srv6" else None
    if spine is None and layout.topology.routing != "srv6" and source is not destination:
        return plane or 0, None  # as the NICs send: the switches choose the way
    if spine is None and plane is None:
        path = paths_between(layout, source, destination, steered=True)[0]
    else:
        path = path_over(layout, source, destination, plane or 0, spine)
    return path.plane, path.address
