"""A drawing of the fabric as SVG: one panel a plane, each with its switches and all the hosts."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any, NamedTuple

from mrclab.exports.placement import least_width, place
from mrclab.exports.placement.parts import BOX_HEIGHT, LABEL_HEIGHT, Label, Placement, Point
from mrclab.model import addresses
from mrclab.model.graph import Link, Node
from mrclab.model.layout import Layout, Target
from mrclab.templating import render
from mrclab.units import format_rate

PAGE_WIDTH = 1040  # exceeded when a single plane does not fit, or the drawing would be taller than it is wide
PHONE_WIDTH = 330
MARGIN, GAP, PADDING, HEADING = 12, 12, 10, 52
PANEL_HEADING, KEY_LINE = 30, 20
CHARACTER_WIDTH = 7


@dataclass
class Panel:
    corner: Point
    title: str
    placement: Placement
    marked: bool = False
    badges: list[Label] = field(default_factory=list)


class Mark(NamedTuple):
    number: int
    target: Target
    label: str


class PlaneDrawing(NamedTuple):
    svg: str
    width: float


def fabric_svg(layout: Layout, marks: Mapping[str, str] = MappingProxyType({})) -> str:
    """An `<svg>` element that works as a file and inside a page.

    `marks` maps targets (a link, a switch, a host, a plane, `all` or a pattern) to labels. Each is drawn heavy and
    dashed, with a number that a key under the drawing explains.
    """
    planes, room = layout.topology.planes, PAGE_WIDTH - 2 * (MARGIN + PADDING)
    numbered = [Mark(number, layout.target(name), label) for number, (name, label) in enumerate(marks.items(), 1)]
    needed = 2 * PADDING + least_width(layout, room)
    fitting = max(1, (PAGE_WIDTH - 2 * MARGIN + GAP) // (max(needed, 200) + GAP))
    rows = math.ceil(planes / fitting)
    columns = math.ceil(planes / rows)
    panel_width = max(needed, (PAGE_WIDTH - 2 * MARGIN + GAP) // columns - GAP)
    panel_height = PANEL_HEADING + place(layout, 0, panel_width - 2 * PADDING).height + PADDING
    while columns < planes and HEADING + rows * (panel_height + GAP) > columns * (panel_width + GAP):
        rows = math.ceil(planes / (columns := columns + 1))
    columns = math.ceil(planes / rows)
    placements = [place(layout, plane, panel_width - 2 * PADDING) for plane in range(planes)]
    panel_width, panel_height = placements[0].width + 2 * PADDING, PANEL_HEADING + placements[0].height + PADDING
    width = 2 * MARGIN + columns * (panel_width + GAP) - GAP

    panels = []
    for plane, placement in enumerate(placements):
        row, column = divmod(plane, columns)
        corner = Point(MARGIN + column * (panel_width + GAP), HEADING + row * (panel_height + GAP))
        panels.append(_panel(corner, plane, placement, numbered))

    key_top = HEADING + rows * (panel_height + GAP)
    key = _key(numbered, (width - 2 * MARGIN - 30) // CHARACTER_WIDTH)
    return render(
        "fabric.svg.j2",
        title=summary(layout),
        in_page=False,
        guide=guide(layout),
        width=width,
        height=key_top + len(key) * KEY_LINE + (MARGIN if key else 0),
        panels=panels,
        panel_size=Point(panel_width, panel_height),
        key=[(key_top + (line + 0.5) * KEY_LINE, *entry) for line, entry in enumerate(key)],
        **_shared(numbered),
    )


def plane_drawings(layout: Layout, marks: Sequence[Mark]) -> list[PlaneDrawing]:
    """For a report: each plane with a mark of its own, or else the first, as an element in the page's colours."""
    width = max(PHONE_WIDTH - 2 * PADDING, least_width(layout, PAGE_WIDTH - 2 * (MARGIN + PADDING)))
    parts = [part for mark in marks for part in mark.target.parts if part.kind not in ("host", "all")]
    drawings = []
    for plane in sorted({link.plane for part in parts for link in part.links}) or [0]:
        placement = place(layout, plane, width)
        size = Point(placement.width + 2 * PADDING, PANEL_HEADING + placement.height + PADDING)
        panel = _panel(Point(0, 0), plane, placement, marks)
        frame = {"title": panel.title, "width": size.x, "height": size.y, "panel_size": size, "key": ()}
        svg = render("fabric.svg.j2", in_page=True, panels=[panel], **frame, **_shared(marks))
        drawings.append(PlaneDrawing(svg, size.x))
    return drawings


def _shared(marks: Sequence[Mark]) -> dict[str, Any]:
    """What the template needs for any panel."""
    parts = [part for mark in marks for part in mark.target.parts]
    marked: set[Node | Link | None] = {part.node for part in parts if part.kind in ("host", "switch")}
    marked |= {link for part in parts if part.kind in ("link", "all") for link in part.links}
    sizes = {"inset": Point(PADDING, PANEL_HEADING), "box_height": BOX_HEIGHT, "label_height": LABEL_HEIGHT}
    return {"marked": marked, "usid_prefix": addresses.usid_prefix, **sizes}


def _panel(corner: Point, plane: int, placement: Placement, marks: Sequence[Mark]) -> Panel:
    panel = Panel(corner, f"plane {plane} · {addresses.plane_prefix(plane)}", placement)
    _add_badges(panel, f"p{plane}", marks)
    return panel


def summary(layout: Layout) -> str:
    """The fabric's shape in one line."""
    topology = layout.topology
    if topology.is_drawn:
        switches = _count(len(layout.switches), "switch", "switches")
    else:
        tiers = [_count(topology.leaves, "leaf", "leaves"), _count(topology.spines, "spine", "spines")]
        tiers += [_count(topology.core_count, "core", "cores")] * (topology.tiers >= 3)
        tiers += [_count(topology.super_count, "super", "supers")] * (topology.tiers == 4)
        groups = [f"{topology.pod_count} pods"] * (topology.tiers >= 3)
        groups += [f"{topology.sites} sites"] * (topology.sites > 1)
        switches = f"{_count(topology.planes, 'plane', 'planes')} of {', '.join(tiers[:-1])} and {tiers[-1]}"
        switches += f" in {' and '.join(groups)}" * bool(groups)
    rates = sorted({link.rate_bps or 0 for link in layout.typical_links})
    rate = " to ".join(map(format_rate, sorted({rates[0], rates[-1]}))) if rates[0] else "unlimited rate"
    rails = f" on {topology.rails} rails" if topology.rails > 1 else ""
    return f"{switches}, {_count(topology.host_count, 'host', 'hosts')}{rails}, {topology.link_count:,} links at {rate}"


def _count(number: int, one: str, many: str) -> str:
    return f"{number:,} {one if number == 1 else many}"


def guide(layout: Layout) -> str:
    """How to read the drawing."""
    topology = layout.topology
    if topology.is_drawn:
        sentences = ["Switches are shaded, and hosts are not."]
    elif topology.tiers == 3:
        sentences = ["From the top: cores, spines, leaves and hosts."]
    else:
        sentences = ["Spines above, leaves between, hosts below."]
    if topology.planes > 1:
        sentences.append("Every panel shows the same hosts: each has one port in each plane.")
    if any(link.rate_bps != topology.link_rate_bps for link in layout.links):
        sentences.append(f"A link runs at {format_rate(topology.link_rate_bps)} unless it says otherwise.")
    return " ".join(sentences)


def _add_badges(panel: Panel, plane: str, marks: Sequence[Mark]) -> None:
    placement = panel.placement
    wires, boxes = {wire.link: wire for wire in placement.wires}, {box.node: box for box in placement.boxes}
    for number, target in ((mark.number, part) for mark in marks for part in mark.target.parts):
        if target.kind == "link" and (wire := wires.get(target.links[0])):
            spots = wire.badge_spots
        elif target.kind in ("host", "switch") and target.node in boxes:
            box = boxes[target.node]
            spots = [Point(round(box.centre.x + box.width / 2 - 2, 1), box.centre.y - BOX_HEIGHT / 2 - 3)]
        elif target.kind == "all" or target.name == plane:
            panel.marked |= target.kind == "plane"
            spots = [Point(placement.width - 6 - 20 * place, -PANEL_HEADING / 2) for place in range(2)]
        else:
            continue
        free = (spot for spot in spots if all(math.dist(spot, badge.at) >= 17 for badge in panel.badges))
        panel.badges.append(Label(next(free, spots[0]), str(number)))


def _key(marks: list[Mark], characters: int) -> list[tuple[str, str]]:
    """Lines of the key, each with its badge's number; a line that continues a label has none."""
    lines = []
    for number, target, label in marks:
        printable = "".join(character if character.isprintable() else " " for character in label).strip()
        first, *rest = textwrap.wrap(f"{target.name} — {printable}" if printable else target.name, characters)
        lines += [(str(number), first), *(("", line) for line in rest)]
    return lines
