"""Follows the jobs from failure to failure, with the spare servers that they share."""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from mrclab.drills.month.intervals import NOBODY


class Failure(NamedTuple):
    """A crash, which is of a server; or else the network failed one job, at some places or between them."""

    time_s: float  # from when the job does nothing more
    fault: int
    until_s: float  # when it is repaired
    server: int = NOBODY
    job: int = NOBODY
    noticed_s: float = 0.0  # when that job gives up
    places: Sequence[int] = ()  # the servers' numbers, whichever spares stand there by now


class Stop(NamedTuple):
    time_s: float
    fault: int


@dataclass
class Life:
    """One job's. It trains from each of `starts_s`, unless the next of `stops` comes first."""

    places: set[int]
    restart_s: float
    end_s: float
    starts_s: list[float]
    stops: list[Stop] = field(default_factory=list)
    waited_s: float = 0.0  # for a repair, since no spare could help
    ready_s: float = 0.0  # from when it has all that it needs

    def stop(self, time_s: float, fault: int, ready_s: float, noticed_s: float = 0.0) -> None:
        """A failure while it waits to give up, or for a repair, only makes it wait longer."""
        if not self.starts_s[0] <= time_s < self.end_s:
            self.starts_s[0] = max(self.starts_s[0], ready_s) if time_s < self.end_s else self.starts_s[0]
            return
        if time_s > self.ready_s or not self.stops:
            self.stops.append(Stop(time_s, fault))
            self.starts_s.append(math.inf)
        self.waited_s += max(0, min(ready_s, self.end_s) - max(time_s, self.ready_s, noticed_s))
        self.ready_s = max(self.ready_s, ready_s, noticed_s)
        self.starts_s[-1] = self.ready_s + self.restart_s


class Servers:
    """A spare takes the place of the server that failed, which is a spare itself once it has been repaired."""

    def __init__(self, count: int, lives: Sequence[Life]) -> None:
        self._lives, self._back_s = lives, defaultdict[int, float](float)
        self._server_at = {place: place for life in lives for place in life.places}
        self._place_of = dict(self._server_at)
        self._spares = [(0.0, server) for server in range(count) if server not in self._place_of]  # a heap
        self.spares = len(self._spares)

    def follow(self, failures: Iterable[Failure]) -> None:
        for time_s, fault, until_s, server, job, noticed_s, places in sorted(failures):
            if server == NOBODY:
                life = self._lives[job]
                ready = [self._replace(place, time_s, until_s) for place in places if place in life.places]
                life.stop(time_s, fault, max(ready, default=until_s), noticed_s)
            elif (place := self._place_of.get(server)) is None:
                self._back_s[server] = max(self._back_s[server], until_s)
            else:
                ready_s = self._replace(place, time_s, until_s)
                for life in (life for life in self._lives if place in life.places):
                    life.stop(time_s, fault, ready_s)

    def _replace(self, place: int, now: float, until_s: float) -> float:
        """Return when that place has a working server again."""
        back_s, spares, failed = self._back_s, self._spares, self._server_at[place]
        back_s[failed] = max(back_s[failed], until_s)
        while spares and spares[0][0] < back_s[spares[0][1]]:  # it has crashed since it was listed
            heapq.heapreplace(spares, (back_s[spares[0][1]], spares[0][1]))
        if spares and max(now, spares[0][0]) < back_s[failed]:
            _, self._server_at[place] = heapq.heapreplace(spares, (back_s[failed], failed))
            self._place_of[self._server_at[place]] = self._place_of.pop(failed)
        return max(now, back_s[self._server_at[place]])
