"""Faults that come at a rate. They are drawn only once the fabric is known, since each of its parts has that rate."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

from mrclab.drills.lengths import Lengths
from mrclab.model.faults import Fault, make_fault
from mrclab.model.groups import members_of
from mrclab.model.layout import Layout
from mrclab.units import format_time


class Drawn(NamedTuple):
    start_s: float
    end_s: float  # infinite if it is not repaired
    member: int


@dataclass(frozen=True, kw_only=True)
class FaultRate:
    """One kind of fault among one group. Each member fails by itself, at random, `mtbf_s` apart on average."""

    start_s: float
    end_s: float  # no fault begins after it
    kind: str
    value: str | None  # after any slowdown
    among: str
    mtbf_s: float
    lengths: Lengths | None
    stream: str  # seeds its draws

    def in_words(self, slowdown: float) -> str:
        what = " ".join(filter(None, (self.kind, self.value)))
        lengths = f", for {self.lengths.at(0.5) / slowdown:g} s in the median" if self.lengths else ""
        span = f"from {self.start_s / slowdown:g} s to {self.end_s / slowdown:g} s"
        return f"{what} among {self.among} with an mtbf of {format_time(self.mtbf_s / slowdown)}{lengths}, {span}"

    def fault(self, layout: Layout, target: str | None = None) -> Fault:
        """On that target, or else on the group's first."""
        return make_fault(layout, self.kind, target or members_of(layout, self.among)[0][0], self.value)

    def expected(self, layout: Layout) -> float:
        return len(members_of(layout, self.among)) * (self.end_s - self.start_s) / self.mtbf_s

    def draw(self, members: int) -> Iterator[Drawn]:
        """Members draw in blocks that double. So a larger group or a longer drill has all of a smaller one's faults."""
        for first in (0, *(1 << power for power in range((members - 1).bit_length()))):
            random, size, start_s = Random(f"{self.stream} {first}").random, max(1, first), self.start_s
            while (start_s := start_s - self.mtbf_s / size * math.log1p(-random())) < self.end_s:
                member, share = first + int(random() * size), random()
                if member < members:
                    yield Drawn(start_s, start_s + (self.lengths.at(share) if self.lengths else math.inf), member)
