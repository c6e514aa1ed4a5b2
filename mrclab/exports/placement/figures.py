"""What a drawing says about the links that have a rate or a delay of their own."""

from collections import Counter
from typing import NamedTuple

from mrclab.model.graph import Link
from mrclab.model.layout import Layout
from mrclab.model.topology import Topology
from mrclab.units import format_rate, format_time

_MOST_ALIKE = 6  # more labels than this that say the same become one caption


class Figures(NamedTuple):
    captions: list[str]  # each for a whole class of links
    labels: dict[Link, str]


def link_figures(layout: Layout, plane: int) -> Figures:
    topology, figures = layout.topology, Figures([], {})
    classes: dict[str, dict[Link, str]] = {}
    for link in (link for link in layout.links if link.plane == plane):
        classes.setdefault(_class_of(link), {})[link] = _own_figures(topology, link)
    for name, texts in classes.items():
        [(usual, count)] = Counter(texts.values()).most_common(1)
        if topology.is_drawn and count <= _MOST_ALIKE:
            usual = ""
        others = {link: text or format_rate(link.rate_bps) for link, text in texts.items() if text != usual}
        figures.labels.update(others)
        if usual:
            figures.captions.append(f"{name}{' without a label' * bool(others)}: {usual}")
    return figures


def _class_of(link: Link) -> str:
    lower, upper = link.lower.node.kind, link.upper.node.kind
    if link.to_host:
        return "hosts' links"
    return "links between switches" if lower == "router" else "long links" if lower == upper else "uplinks"


def _own_figures(topology: Topology, link: Link) -> str:
    figures = [format_rate(link.rate_bps)] * (link.rate_bps != topology.link_rate_bps)
    return ", ".join(figures + [format_time(link.delay_s)] * (link.delay_s != topology.link_delay_s))
