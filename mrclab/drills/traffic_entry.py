"""What every entry under `traffic` has."""

import math
import random
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, ClassVar

from mrclab.drills.plan import Load, QpChoice
from mrclab.drills.scope import DrillEntry, Scope, Window, text, time_text, words
from mrclab.errors import BadInput
from mrclab.lab.connections import TRANSPORTS
from mrclab.model.algorithms import ALGORITHM_KEYS, CONGESTION_CONTROL, PATH_SELECTION, check_for_roce
from mrclab.model.layout import Layout
from mrclab.model.packet_limits import check_packet_limits
from mrclab.model.paths import paths_between
from mrclab.reading.fields import choice, count
from mrclab.workloads.stream import MAX_QPS


@dataclass(frozen=True, kw_only=True)
class Traffic(DrillEntry, ABC):
    key: ClassVar[str]

    name: Annotated[str | None, text("a name for expectations to refer to")] = None
    at: Annotated[str, time_text("when it starts")] = "0s"
    for_: Annotated[str | None, time_text("how long it runs at most")] = None
    transport: Annotated[str, choice(*TRANSPORTS)] = "mrc"
    qps: Annotated[int, count(1, MAX_QPS, "QPs between each pair of hosts")] = 1
    evs: Annotated[int | None, count(1, 2048, "the size of each QP's EV set")] = None
    pin: Annotated[tuple[str, ...], words("the only EVs to use, as numbers or as switches like p0-spine1")] = ()
    congestion_control: Annotated[str | None, CONGESTION_CONTROL] = None
    path_selection: Annotated[str | None, PATH_SELECTION] = None

    @abstractmethod
    def plan(self, scope: Scope, rng: random.Random) -> Load:
        """Check the entry against the fabric, and say what it sends."""

    def window(self, scope: Scope) -> Window:
        start_s = scope.start(self.at, "at")
        length_s = math.inf if self.for_ is None else scope.length(self.for_, "for")
        return start_s, min(scope.duration_s, start_s + length_s)

    def qp_choice(self, scope: Scope) -> QpChoice:
        if self.transport != "mrc" and (self.pin or self.evs):
            raise scope.error(f"{self.transport} has no EVs to choose among", "pin" if self.pin else "evs")
        if self.transport != "mrc" and self.path_selection:
            raise scope.error(f"{self.transport} has no path selection to choose", "path_selection")
        if self.transport != "mrc" and self.congestion_control:
            with scope.blaming("congestion_control"):
                check_for_roce(self.congestion_control)
        algorithms = {key: getattr(self, key) for key in ALGORITHM_KEYS}
        return QpChoice(transport=self.transport, qps=self.qps, evs=self.evs, **algorithms)

    def pins(self, scope: Scope, pairs: Iterable[tuple[str, str]]) -> tuple[int, ...]:
        """They must be paths between all of `pairs`, which are not listed unless there are any."""
        pinned, pairs = set(), dict.fromkeys(pairs if self.pin else ())
        for index, word in enumerate(self.pin):
            with scope.blaming("pin", index):
                check_packet_limits(scope.layout.topology)
                pinned |= {ev for pair in pairs for ev in _evs(scope.layout, *pair, word)}
        return tuple(sorted(pinned))


def _evs(layout: Layout, source: str, destination: str, word: str) -> list[int]:
    """An EV by its number, or all that cross a switch between their first and their last."""
    paths = paths_between(layout, layout.host(source), layout.host(destination))
    if word.isascii() and word.isdecimal() and len(word) < 10:
        found = [path.ev for path in paths if path.ev == int(word)]
    else:
        switches = {layout.node(name) for name in layout.expand(word)}
        found = [path.ev for path in paths if not path.hashed and switches & set(path.nodes[2:-2])]
    if not found:
        raise BadInput(f"{word} is no path from {source} to {destination}; give a spine, or an EV from 'mrclab paths'")
    return found
