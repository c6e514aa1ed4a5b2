"""The demo's live view of planes, paths and goodput. In a pipe it prints a line for each event instead."""

from typing import Any, Self

from rich.live import Live
from rich.text import Text

from mrclab.cli import output
from mrclab.demo.play import DemoState
from mrclab.demo.story import Story
from mrclab.model.layout import Layout
from mrclab.model.paths import paths_between, rate_between
from mrclab.model.topology import FRAME_BYTES
from mrclab.units import format_rate

_GLYPHS = {
    "GOOD": ("●", "green", "in use"),
    "SKIP": ("○", "yellow", "resting"),
    "ASSUMED_BAD": ("✕", "bold red", "retired"),
    "port down": ("-", "red", "port down"),
}
_LEVELS = " ▁▂▃▄▅▆▇█"
_CHART_ROWS = 3


class DemoView:
    def __init__(self, layout: Layout, story: Story) -> None:
        self._port_name = "port p" if layout.topology.is_drawn else "plane "
        self._port_rates_bps = [port.link.rate_bps or 1 for port in story.source.ports.values()]
        self._ports = {path.ev: path.plane for path in paths_between(layout, story.source, story.destination)}
        self._rate_bps = rate_between(layout, story.source, story.destination) or 1
        self._title = f"{story.source.name} writes to {story.destination.name}"
        self._live = Live(console=output.console(stderr=True), auto_refresh=False)
        self._previous: DemoState | None = None
        self._history: list[float] = []  # goodput, as shares of what the paths carry

    def __enter__(self) -> Self:
        if self._live.console.is_terminal:
            self._live.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._live.stop()

    def show(self, sample: DemoState) -> None:
        previous = self._previous
        if previous is None or previous.event != sample.event:
            if not self._live.is_started:
                output.note(f"{self._title}: {sample.event}")
        elif self._live.is_started:
            self._live.update(self._render(previous, sample), refresh=True)
        self._previous = sample

    def _render(self, previous: DemoState, sample: DemoState) -> Text:
        interval_s = sample.flow.time_s - previous.flow.time_s
        goodput_bps = sample.flow.goodput_bps(since=previous.flow)
        self._history.append(goodput_bps / self._rate_bps)
        text = Text.assemble(f"{self._title}: ", (sample.event, "bold"), "\n\n", no_wrap=True)
        for plane, (before, after) in enumerate(
            zip(previous.flow.plane_packets, sample.flow.plane_packets, strict=True)
        ):
            load = (after - before) * FRAME_BYTES * 8 / interval_s / self._port_rates_bps[plane]
            text.append(f"  {self._port_name}{plane}  ")
            text.append(output.bar(load, 24), "cyan").append(f" {min(load, 1):4.0%}  ")
            own = [path for path in sample.paths if self._ports[path["ev"]] == plane]
            for path in own:
                text.append(*_glyph(path)).append(" " * (len(own) <= 16))
            text.append("\n")
        text.append("\n  paths    ")
        for glyph, style, meaning in _GLYPHS.values():
            text.append(glyph, style).append(f" {meaning}   ")
        text.append(
            f"\n\n  goodput  {format_rate(goodput_bps)}, {self._history[-1]:.0%} of {format_rate(self._rate_bps)}"
        )
        for row in reversed(range(_CHART_ROWS)):
            levels = (min(max(round((share * _CHART_ROWS - row) * 8), 0), 8) for share in self._history)
            text.append(f"\n{'100%' if row == _CHART_ROWS - 1 else '' if row else '0':>9}  ")
            text.append("".join(_LEVELS[level] for level in levels), "cyan")
        return text


def _glyph(path: dict[str, Any]) -> tuple[str, str]:
    return _GLYPHS[path["state"] if path["port_up"] else "port down"][:2]
