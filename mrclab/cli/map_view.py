"""Prints a map, and keeps the live view of `map --watch`. In a pipe that is a line for each change instead."""

from collections import defaultdict, deque
from collections.abc import Iterator
from itertools import groupby
from typing import Self

from rich.console import Group
from rich.live import Live
from rich.text import Text

from mrclab.cli import output
from mrclab.cli.progress import time_of_day
from mrclab.diagnosis.denials import Denials
from mrclab.diagnosis.findings import FabricMap
from mrclab.lab import Lab
from mrclab.model.graph import Node
from mrclab.model.layout import Layout

_GLYPHS = {
    "well": ("●", "green"),
    "dead": ("✕", "bold red"),
    "lossy": ("%", "bold yellow"),
    "flapping": ("~", "bold magenta"),
    "slow": ("▼", "bold cyan"),
    "unexplained": ("!", "bold red"),
    "unobserved": ("?", "dim"),
}
_EVENTS_SHOWN = 8
_NAMES_SHOWN = 12
_SWITCHES_A_ROW = 4


def print_map(lab: Lab, found: FabricMap, changes: Denials | None) -> None:
    if found.faults:
        rows = [(" or ".join((each.target, *each.alternatives)), each.kind, each.detail) for each in found.faults]
        output.print_table(("target", "kind", "evidence"), rows)
        print()
    for line in (*_unobserved(found), *_changes(changes), _summary(lab, found)):
        print(line)
    if changes is None and (denied := lab.denied()):
        print(f"Denied: {', '.join(denied)}")


def _summary(lab: Lab, found: FabricMap) -> str:
    count = len(found.faults)
    parts = f"{len(lab.layout.links):,} links and {len(lab.layout.switches):,} switches"
    probes = f"{found.answered:,} of {found.probes:,} probes came back in {found.seconds:.1f} s"
    if found.verdict == "inconclusive":
        return f"Inconclusive: no fault was found in {parts}, but one may have been missed; {probes}."
    return f"{count or 'No'} fault{'' if count == 1 else 's'} in {parts}; {probes}."


def _unobserved(found: FabricMap) -> Iterator[str]:
    by_reason = defaultdict(list)
    for target, reason in found.unobserved.items():
        by_reason[reason].append(target)
    for reason, targets in by_reason.items():
        more = f" and {len(targets) - _NAMES_SHOWN} more" if len(targets) > _NAMES_SHOWN else ""
        yield f"Not observed ({reason}): {', '.join(targets[:_NAMES_SHOWN])}{more}"
    if not found.every_port_pair:
        yield "The fabric is too large to probe between every two ports of every switch."


def _changes(changes: Denials | None) -> Iterator[str]:
    if changes is not None:
        yield from (f"Denied: {target}" for target in changes.denied)
        yield from (f"Allowed again: {target}" for target in changes.allowed)
        yield from (f"Not denied: {target}, since {reason}" for target, reason in changes.not_denied.items())


def _draw_planes(layout: Layout, states: dict[str, str]) -> Text:
    text = Text("For each leaf: its hosts' links [the leaf] its uplinks. Then the spines.\n\n")
    for plane, (leaves, spines) in enumerate(zip(layout.leaves, layout.spines, strict=True)):
        text.append(f"  p{plane}  ", _GLYPHS[states[f"p{plane}"]][1] if f"p{plane}" in states else None)
        for leaf in leaves:
            text.append(_draw_switch(leaf, states)).append("  ")
        text.append("│ ")
        for spine in spines:
            text.append(*_GLYPHS[states.get(spine.name, "well")])
        text.append("\n")
    return text


def _draw_switches(layout: Layout, states: dict[str, str]) -> Text:
    text = Text("For each switch: its hosts' links [the switch] its other links.\n\n")
    width = max(len(switch.name) for switch in layout.switches)
    for _, tier in groupby(layout.switches, lambda switch: (switch.plane, switch.kind)):
        for place, switch in enumerate(tier):
            text.append("\n" if place and not place % _SWITCHES_A_ROW else "")
            text.append(f"  {switch.name:>{width}} ").append(_draw_switch(switch, states))
        text.append("\n")
    return text


def _draw_switch(switch: Node, states: dict[str, str]) -> Text:
    def glyphs(to_host: bool) -> list[tuple[str, str]]:
        links = (port.link for port in switch.ports.values() if port.link.to_host == to_host)
        return [_GLYPHS[states.get(link.name, "well")] for link in links]

    return Text.assemble(*glyphs(True), "[", _GLYPHS[states.get(switch.name, "well")], "]", *glyphs(False))


class WatchView:
    def __init__(self, lab: Lab) -> None:
        self._lab = lab
        self._live = Live(Text("Probing…"), console=output.console(stderr=True), auto_refresh=False, transient=True)
        self._kinds: dict[str, str] | None = None
        self._refusals: set[str] = set()
        self._events: deque[str] = deque(maxlen=_EVENTS_SHOWN)

    def __enter__(self) -> Self:
        if self._live.console.is_terminal:
            self._live.start(refresh=True)
        return self

    def __exit__(self, *exception: object) -> None:
        self._live.stop()

    def show(self, found: FabricMap, changes: Denials | None) -> None:
        for event in self._updates(found, changes):
            self._events.append(f"{time_of_day()}  {event}")
            if not self._live.is_started:
                output.note(self._events[-1])
        if self._live.is_started:
            self._live.update(Group(self._render(found)), refresh=True)

    def _updates(self, found: FabricMap, changes: Denials | None) -> list[str]:
        before = self._kinds or {}
        updates = [_summary(self._lab, found)] if self._kinds is None else []
        updates += [str(fault) for fault in found.faults if before.get(fault.target) != fault.kind]
        updates += [f"{target} is well again" for target in before if found.is_well(target)]
        updates += [line for line in _changes(changes) if line not in self._refusals]
        self._refusals = {line for line in _changes(changes) if line.startswith("Not")}
        self._kinds = {target: kind for target, kind in before.items() if not found.is_well(target)}
        self._kinds |= {fault.target: fault.kind for fault in found.faults}
        return updates

    def _render(self, found: FabricMap) -> Text:
        layout = self._lab.layout
        states = dict.fromkeys(found.unobserved, "unobserved")
        states |= {name: fault.kind for fault in found.faults for name in (fault.target, *fault.alternatives)}
        text = _draw_planes(layout, states) if layout.topology.is_leaf_spine else _draw_switches(layout, states)
        text.append("\n  ")
        for state, glyph in _GLYPHS.items():
            text.append(*glyph).append(f" {state}   ")
        denied = [f"Denied: {', '.join(names)}"] if (names := self._lab.denied()) else []
        lines = [*map(str, found.faults), *_unobserved(found), *found.warnings, *denied, _summary(self._lab, found)]
        text.append("\n\n" + "\n".join(lines))
        # A view that is taller than the terminal can be neither read to its end nor erased.
        rows = list(text.split())[: self._live.console.height - 1]
        if (room := self._live.console.height - len(rows) - 2) > 0:
            rows += [Text(), *(Text(event, "dim") for event in list(self._events)[-room:])]
        return Text("\n", no_wrap=True, overflow="ellipsis").join(rows)
