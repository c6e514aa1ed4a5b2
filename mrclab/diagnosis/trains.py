"""Rates from probes. Full-size probes sent back to back return spaced by the slowest link of their loop."""

import math
import statistics
from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from mrclab.diagnosis.classes import LONGEST_BYTES, ProbeClass
from mrclab.diagnosis.loops import Floats, Mask, PlaneLoops
from mrclab.model.graph import Port
from mrclab.model.topology import FRAME_BYTES

SLOW_SHARE = 0.8  # of a loop's planned rate
_CRAWL_SHARE = 0.2  # one evenly spaced train this slow is proof, and a second would clog the link
_FASTEST_BPS = 200e6  # above this a NIC agent cannot send a train faster than its link takes it
_SHAPER_BURST_S = 0.004
_GAPS = 9
_MIN_GAPS = 3
_TAIL = 3
_TRIES = 3  # a busy machine can stretch a train, so a loop's rate is its best
_LOOPS_PER_SUSPECT = 4
_LOOPS_PER_HOST = 16  # with more, the hosts' links limit how many trains can run at once


@dataclass(frozen=True)
class Gauge:
    """How to measure loops whose planned rates lie between these two."""

    slowest_bps: float
    fastest_bps: float

    @classmethod
    def of(cls, plane: PlaneLoops) -> "Gauge | None":
        slowest_bps, fastest_bps = float(plane.planned_bps.min()), float(plane.planned_bps.max())
        return cls(slowest_bps, fastest_bps) if fastest_bps <= _FASTEST_BPS else None

    @property
    def burst(self) -> int:
        """The probes that an idle shaper lets through at once."""
        return 1 + max(2, math.ceil(self.fastest_bps / 8 * _SHAPER_BURST_S / FRAME_BYTES))

    @property
    def length(self) -> int:
        return self.burst + 1 + _GAPS

    @property
    def duration_s(self) -> float:
        return self.length * FRAME_BYTES * 8 / self.slowest_bps

    def rate_bps(self, times_s: list[float | None]) -> float | None:
        """By the median gap, which a late timer does not move. None if too few came back."""
        gaps_s = self._gaps_s(times_s)
        return LONGEST_BYTES * 8 / max(statistics.median(gaps_s), 1e-9) if gaps_s else None

    def is_even(self, times_s: list[float | None]) -> bool:
        """Whether a train came back as a shaper spaces it. A machine that stalls delivers it in bunches."""
        gaps_s = self._gaps_s(times_s)
        return bool(gaps_s) and min(gaps_s) > statistics.median(gaps_s) / 2

    def _gaps_s(self, times_s: list[float | None]) -> list[float]:
        whole = [(number, time_s) for number, time_s in enumerate(times_s) if time_s is not None and time_s < math.inf]
        steps = pairwise(whole[self.burst :])
        gaps_s = [later - earlier for (first, earlier), (second, later) in steps if second == first + 1]
        return gaps_s if len(gaps_s) >= _MIN_GAPS else []


@dataclass
class Train:
    loop: int
    sent_s: float
    times_s: list[float | None]  # filled in as its probes return
    final_bps: float | None = None  # once all are back

    @property
    def is_over(self) -> bool:
        """Probes keep their order, so one from near the end shows that those missing before it are lost."""
        return any(time_s is not None for time_s in self.times_s[-_TAIL:])


class Trains:
    """One plane's trains: what they show, and where to send the next."""

    def __init__(self, plane: PlaneLoops, gauge: Gauge, probe_class: ProbeClass) -> None:
        self.plane = plane
        self.gauge = gauge
        self.probe_class = probe_class
        self.sent: list[Train] = []
        self._few_hosts = plane.regular > _LOOPS_PER_HOST * len({loop.host for loop in plane.loops})

    def rates_bps(self) -> Floats:
        """By loop. NaN where there is none, or it is low and not yet confirmed."""
        rates = np.full(len(self.plane.loops), np.nan)
        for loop, trains in self._by_loop().items():
            measured = [rate for train in trains if (rate := self._rate_bps(train))]
            share = max(measured, default=0) / self.plane.planned_bps[loop]
            crawls = share <= _CRAWL_SHARE and any(self.gauge.is_even(train.times_s) for train in trains)
            if measured and (len(measured) >= _TRIES or share >= SLOW_SHARE or crawls):
                rates[loop] = max(measured)
        return rates

    def link_rates_bps(self) -> dict[str, float]:
        """A link is at least as fast as the best loop that crosses it, in the slower of its directions."""
        best: dict[Port, float] = {}
        for loop, rate_bps in zip(self.plane.loops, self.rates_bps(), strict=True):
            for port in () if np.isnan(rate_bps) else loop.ports:
                best[port] = max(best.get(port, 0), float(rate_bps))
        return {port.link.name: min(best[port], best[port.peer]) for port in best if port.peer in best}

    def fast(self) -> Mask:
        return np.asarray(self.rates_bps() >= SLOW_SHARE * self.plane.planned_bps)

    def cleared(self) -> Mask:
        """By suspect: whether it has proved as fast as any loop can show."""
        return np.asarray(self.plane.tests_rate[self.fast()].any(axis=0))

    def suspected(self) -> Mask:
        """By suspect: whether a slow loop crosses it, and no fast one has cleared it."""
        return self.plane.crossed_by(~np.isnan(self.rates_bps()) & ~self.fast()) & ~self.cleared()

    def stretched(self) -> list[bool]:
        """For each train over parts that have all proved fast, whether it came back slow. That is the machine."""
        well, planned_bps = self.plane.only_over(self.cleared()), self.plane.planned_bps
        rates_bps = ((self._rate_bps(train), planned_bps[train.loop]) for train in self.sent if well[train.loop])
        return [bool(rate_bps < SLOW_SHARE * planned) for rate_bps, planned in rates_bps if rate_bps]

    def under_way(self, now: float) -> list[Train]:
        return [train for train in self.sent if not train.is_over and now < self._given_up_s(train)]

    def next_loops(self, usable: Mask, now: float) -> list[int]:
        """Loops with no link in common, over the parts that no fast train has cleared yet."""
        crosses, by_loop, rates = self.plane.crosses, self._by_loop(), self.rates_bps()
        tried = np.zeros(len(usable), bool)
        tried[list(by_loop)] = True
        doubtful, tests_rate = ~self.cleared(), self.plane.tests_rate
        wanted = doubtful & (tests_rate[tried].sum(axis=0) < _LOOPS_PER_SUSPECT)
        again = [
            loop
            for loop, trains in by_loop.items()
            if np.isnan(rates[loop])
            and len(trains) < _TRIES
            and trains[-1].is_over
            and (crosses[loop] & doubtful).any()
        ]
        gains = np.count_nonzero(tests_rate & wanted, axis=1)
        fresh = np.flatnonzero(usable & ~tried & (gains > 0))
        # A loop that crosses a part under suspicion can clear nothing, so those that cross none go first.
        suspected = doubtful & tests_rate[tried].any(axis=0)
        suspicions = crosses[:, suspected].sum(axis=1)
        order = sorted(map(int, fresh), key=lambda loop: (suspicions[loop], self._rank(loop), -gains[loop]))
        busy = set()
        for train in self.under_way(now):  # one that crawls has told its rate, and must not hold up all of its loop
            ports = self.plane.loops[train.loop].ports
            crawls = rates[train.loop] < SLOW_SHARE * self.plane.planned_bps[train.loop]
            busy |= {port.link for port in (ports[:1] if crawls else ports)}
        chosen = []
        for loop in (*again, *order):
            ports = self.plane.loops[loop].ports
            if ports[0].link not in busy and busy.isdisjoint(links := {port.link for port in ports}):
                busy |= links
                chosen.append(loop)
        return chosen

    def _rank(self, loop: int) -> int:
        """A loop to a spine clears the most for the links that it takes up, and a long one for its host's link."""
        return 0 if self._few_hosts else abs(len(self.plane.loops[loop].ports) - 4)

    def _rate_bps(self, train: Train) -> float | None:
        if train.final_bps is not None:
            return train.final_bps
        rate_bps = self.gauge.rate_bps(train.times_s)
        if None not in train.times_s:
            train.final_bps = rate_bps
        return rate_bps

    def _given_up_s(self, train: Train) -> float:
        """A train may be queued behind the last one of its host, so that one's times count too."""
        host = self.plane.loops[train.loop].host
        earlier = (each for each in reversed(self.sent) if each.sent_s < train.sent_s)
        ahead = next((each.times_s for each in earlier if self.plane.loops[each.loop].host == host), [])
        times_s = (time_s for time_s in (*train.times_s, *ahead) if time_s is not None and time_s < math.inf)
        return train.sent_s + 2 * max(times_s, default=0) + 2 * self.gauge.duration_s

    def _by_loop(self) -> dict[int, list[Train]]:
        by_loop = defaultdict(list)
        for train in self.sent:
            by_loop[train.loop].append(train)
        return by_loop
