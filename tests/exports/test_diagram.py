from itertools import pairwise
from xml.etree import ElementTree

import pytest
from exports.graphs import mesh

from mrclab.errors import BadInput
from mrclab.exports.diagram import fabric_svg
from mrclab.model.layout import Layout
from mrclab.model.topology import Topology

SVG = "{http://www.w3.org/2000/svg}"


def drawn(marks, **settings):
    return ElementTree.fromstring(fabric_svg(Layout(Topology(**settings)), marks))


def dashed_links(root):
    return {line.findtext(f"{SVG}title") for line in root.iter(f"{SVG}line") if line.get("stroke-dasharray")}


def texts(root):
    return [text.text for text in root.iter(f"{SVG}text")]


@pytest.mark.parametrize(
    "settings",
    [{}, {"rails": 2}, {"leaves": 2, "spines": 32}, {"leaves": 16, "hosts_per_leaf": 8}, {"planes": 1, "spines": 256}],
)
def test_every_link_is_drawn_and_no_two_nodes_overlap(settings):
    root = drawn({}, **settings)
    assert len(list(root.iter(f"{SVG}line"))) == Topology(**settings).link_count
    for panel in root.findall(f"{SVG}g"):
        boxes = sorted([float(box.get(key)) for key in ("y", "x", "width")] for box in panel.findall(f"*/*/{SVG}rect"))
        assert len(boxes) > 8
        for (y, x, width), (next_y, next_x, _) in pairwise(boxes):
            assert y != next_y or x + width < next_x


def test_marks_show_without_colour_and_are_explained():
    root = drawn({"p1-spine2:leaf3": "loss 20%", "p0-leaf1": "dead", "h3": "slow", "p5": "denied"})
    assert dashed_links(root) == {"p1-leaf3:spine2 to p1-spine2:leaf3"}
    dashed_boxes = [box for box in root.iter(f"{SVG}rect") if box.get("stroke-dasharray")]
    assert len(dashed_boxes) == 1 + 8 + 1  # the leaf, the host in every plane, the plane
    assert {"p1-leaf3:spine2 — loss 20%", "p0-leaf1 — dead", "h3 — slow", "p5 — denied"} <= set(texts(root))
    assert [texts(root).count(number) for number in "1234"] == [2, 2, 9, 2]  # in the drawing, and in the key


def test_all_marks_the_hosts_links():
    assert len(dashed_links(drawn({"all": "loss 1%"}))) == 64


def test_a_pattern_marks_each_match_with_one_number():
    root = drawn({"p*-leaf0:spine1": "down"}, planes=3)
    assert dashed_links(root) == {f"p{plane}-leaf0:spine1 to p{plane}-spine1:leaf0" for plane in range(3)}
    assert texts(root).count("1") == 3 + 1


def test_groups_and_links_with_figures_of_their_own_are_named():
    shown = texts(drawn({}, planes=1, sites=2, tiers=3, uplink_rate_bps=5e6, site_rate_bps=2e6))
    assert {"site 1", "pod 3", "core1", "uplinks: 5 Mb/s", "long links: 2 Mb/s, 540 ms"} <= set(shown)
    assert {"r19", "2 Mb/s", "20 ms"} <= set(texts(ElementTree.fromstring(fabric_svg(Layout(mesh(20, seed=1))))))


def test_a_label_stays_text():
    assert "h0 — <script>&  </svg>" in texts(drawn({"h0": "<script>&\0\n</svg>"}))


def test_an_unknown_target_is_refused():
    with pytest.raises(BadInput, match="p9"):
        drawn({"p9": "down"})


@pytest.mark.parametrize("settings", [{}, {"leaves": 2, "spines": 32}, {"tiers": 3}])
def test_many_planes_make_a_landscape(settings):
    root = drawn({}, **settings)
    assert int(root.get("width")) >= int(root.get("height"))
