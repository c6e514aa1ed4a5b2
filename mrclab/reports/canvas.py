"""Turns a matplotlib plot into a figure of a report, which the `figure` macro in figure.html.j2 shows.

Each plot is laid out twice, for a desk and for a phone, as inline SVG whose colours follow the page's. Its legend and
its events are HTML, so that they wrap, and can be read on hover without a script.
"""

import io
import re
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple
from xml.etree import ElementTree

import matplotlib as mpl
from matplotlib.artist import Artist
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from mrclab.units import format_time

INK, FAINT, RULE, PAPER = "#1c2430", "#556070", "#dde2e8", "#fffffe"  # not pure white, which stays white in the dark
ALARM, CALM, WARNING, DENIAL = "#b3261e", "#cfe8d5", "#f0b429", "#4a5fc1"
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#6b5b95", "#7f7f7f", "#b5a300", INK)
MAX_LANES = 8
# The colours that page.html.j2 replaces in dark mode, by the names of its variables.
_VARIABLES = {INK: "ink", FAINT: "faint", RULE: "rule", PAPER: "paper", ALARM: "alarm", CALM: "calm", DENIAL: "denial"}
_VARIABLES |= {COLOURS[0]: "blue", COLOURS[6]: "purple"}
_WIDTHS_PX = {"wide": 900, "narrow": 360}
_PX_PER_INCH = 72  # so that a point is a pixel
_LABEL_ROOM = 6  # percent of the axis, which holds an event's number on a phone
_HOVER = "hover:"
_STYLE: Any = {
    "svg.fonttype": "none",
    "text.parse_math": False,  # names are users' text
    "font.size": 12,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.facecolor": "none",
    "figure.facecolor": "none",
    "grid.color": RULE,
    "text.color": INK,
    **dict.fromkeys(("axes.edgecolor", "axes.labelcolor", "xtick.color", "ytick.color"), FAINT),
}


@dataclass(frozen=True)
class Interval:
    """Something that happened from `start` to `end` on a plot's x axis. For an instant, the two are equal."""

    start: float
    end: float
    kind: Literal["fault", "deny", "traffic", "step", "compute", "note"]
    label: str
    text: str  # all about it, shown on hover
    number: int | None = None  # of its row in the page's timeline
    ended: bool = True  # False if the run ended first


class Bar(NamedTuple):
    """An interval's place above a plot, in percent of the axis. `room` is what its label may take."""

    interval: Interval
    lane: int
    left: float
    width: float
    room: float


class Rendering(NamedTuple):
    """A plot at one width. `margins` lie to the left of its axes, to the right and below, in percent of that width."""

    name: str
    svg: str
    margins: tuple[float, float, float]


class Plot(NamedTuple):
    title: str
    caption: str
    renderings: list[Rendering]
    legend: list[tuple[str, str, str]]  # a label, a CSS colour, and "line", "dashed" or "area"
    bars: list[Bar]


class Table(NamedTuple):
    title: str
    headings: list[str]
    rows: list[list[str]]
    note: str = ""


class Canvas:
    """What a painter draws on: matplotlib's `axes`, and the parts of a figure that the page shows."""

    def __init__(self) -> None:
        self.figure = Figure()
        self.axes = self.figure.add_subplot()
        self.height_px = 230.0
        self.left_px: dict[str, float] | None = None  # fixed margins by width, for plots whose x axes must line up
        self.intervals: Sequence[Interval] = ()
        self.legend: list[tuple[str, str, str]] = []

    def line(self, x: ArrayLike, y: ArrayLike, label: str, colour: str | None = None, **style: Any) -> Line2D:
        """Draw a curve in the next colour, and name it in the legend and on hover. `style` is matplotlib's."""
        colour = colour or COLOURS[len(self.legend) % len(COLOURS)]
        (line,) = self.axes.plot(x, y, **{"color": colour, "linewidth": 1.5, **style})
        self.name(label, colour, "dashed" if line.is_dashed() else "line")
        self.hover(line, label)
        self.axes.grid(visible=True, axis="y")
        return line

    def crosses(self, x: Sequence[float], at_top: bool, colour: str, text: str) -> None:
        """Mark places that have no value at the edge of the plot, so that they are not simply missing."""
        if x:
            style: Any = {"color": colour, "ms": 9, "clip_on": False, "transform": self.axes.get_xaxis_transform()}
            (marks,) = self.axes.plot(x, [0.97 if at_top else 0.03] * len(x), "X", **style)
            self.hover(marks, text)

    def name(self, label: str, colour: str, shape: str = "area") -> None:
        """Add an entry to the legend."""
        self.legend.append((label, _themed(colour), shape))

    def hover(self, artist: Artist, text: str) -> None:
        artist.set_gid(_HOVER + "".join(filter(str.isprintable, text)))


def in_own_units(axis: Axis, label: str) -> None:
    """For times at real scale, which may be microseconds or months."""
    axis.set_major_formatter(lambda time_s, _: format_time(time_s))
    axis.set_label_text(label)


def draw(title: str, paint: Callable[[Canvas], str | None]) -> Plot | None:
    """`paint` returns the plot's caption, or None if there is nothing to show."""
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser draws the text, with its own fonts
        if (caption := paint(canvas := Canvas())) is None:
            return None
        renderings = [_render(canvas, name, title) for name in _WIDTHS_PX]
    return Plot(title, caption, renderings, canvas.legend, _bars(canvas.intervals, *canvas.axes.get_xlim()))


def _render(canvas: Canvas, name: str, title: str) -> Rendering:
    figure, width, height = canvas.figure, _WIDTHS_PX[name], canvas.height_px
    figure.set_size_inches(width / _PX_PER_INCH, height / _PX_PER_INCH)
    if canvas.left_px is None:
        figure.set_layout_engine("constrained")
    else:
        figure.subplots_adjust(canvas.left_px[name] / width, 42 / height, 1 - 14 / width, 1 - 6 / height)
    with mpl.rc_context({"svg.hashsalt": f"{title} {name}"}):  # a page's plots share one set of ids
        figure.savefig(text := io.StringIO(), format="svg", dpi=2 * _PX_PER_INCH)
    box = canvas.axes.get_position()
    left, right, below = (round(100 * share, 2) for share in (box.x0, 1 - box.x1, box.y0 * height / width))
    return Rendering(name, _inline(text.getvalue(), title), (left, right, below))


def _inline(document: str, title: str) -> str:
    """Make an SVG file into an element of a page: no namespaces, style sheet or fixed size, and the page's colours."""
    root = ElementTree.fromstring(document)
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
        element.attrib = {key.rpartition("}")[2]: value for key, value in element.attrib.items()}
        if style := element.get("style"):
            element.set("style", _themed(style))
    for parent in list(root.iter()):
        parent[:] = [child for child in parent if child.tag not in ("metadata", "style")]
        if parent.tag == "g" and (name := parent.attrib.pop("id", "")).startswith(_HOVER):
            parent.set("class", "hover")
            ElementTree.SubElement(parent, "title").text = name.removeprefix(_HOVER)
        parent.tail = None
    root.attrib = {"viewBox": root.attrib["viewBox"], "role": "img", "aria-label": title}
    return ElementTree.tostring(root, encoding="unicode")


def _themed(css: str) -> str:
    return re.sub("|".join(_VARIABLES), lambda colour: f"var(--{_VARIABLES[colour[0]]})", css)


def _bars(intervals: Sequence[Interval], low: float, high: float) -> list[Bar]:
    """Pack the intervals into lanes, traffic below the rest. Past MAX_LANES they overlap."""

    def percent(x: float) -> float:
        return round(min(100, max(0, 100 * (x - low) / (high - low))), 2)

    lanes: list[list[Interval]] = []
    for is_traffic in (False, True):
        free_from: dict[int, float] = {}
        for each in sorted(intervals, key=lambda each: each.start):
            if (each.kind in ("traffic", "step", "compute")) != is_traffic:
                continue
            lane = next((lane for lane, x in free_from.items() if x <= percent(each.start)), None)
            if lane is None and len(free_from) < MAX_LANES:
                lane = len(lanes)
                lanes.append([])
            elif lane is None:
                lane = min(free_from, key=free_from.__getitem__)
            lanes[lane].append(each)
            free_from[lane] = max(percent(each.end), percent(each.start) + _LABEL_ROOM * (each.number is not None))
    bars = []
    for lane, members in enumerate(lanes):
        lefts = [percent(each.start) for each in members]
        for each, left, next_left in zip(members, lefts, [*lefts[1:], 100], strict=True):
            bars.append(Bar(each, lane, left, round(percent(each.end) - left, 2), round(next_left - left, 2)))
    return bars
