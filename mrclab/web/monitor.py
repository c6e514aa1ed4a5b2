"""Turns successive readings into what the page shows: rates, health, and which links the NICs avoid."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any

from mrclab.diagnosis.counters import Balance, lasting
from mrclab.lab import Lab
from mrclab.model.configs import queue_bytes_of
from mrclab.model.graph import Link
from mrclab.web.choices import Choices, ev_counts
from mrclab.web.readings import Reading, take_reading

FRESH_S = 0.15  # pages that ask within this time share a reading
RATE_WINDOW_S = 1.0
HEALTH_WINDOW_S = 1.5  # longer, because only the odd probe still tries a dead link
HEALTH_WINDOW_RTTS = 4  # if that is longer still
HISTORY_S = 30.0
UNWATCHED_S = 3.0  # after so long with no reading, rates start afresh and the charts have a gap
_AT_QUEUES = {"queue_drops": "dropping", "trims": "trimming", "marks": "marking"}  # the worst first


class Monitor:
    """Reads the lab only when it is asked, so a server that nobody watches costs nothing."""

    def __init__(self, lab: Lab, clock: Callable[[], float] = time.monotonic) -> None:
        """`clock` is that of whoever watches."""
        self._lab = lab
        self._clock = clock
        self._health_window_s = max(HEALTH_WINDOW_S, HEALTH_WINDOW_RTTS * lab.topology.round_trip_s)
        self._lock = threading.Lock()
        self._readings: deque[Reading] = deque()
        self._read_at_s = 0.0
        self._resumed = False
        self._choices = Choices(lab.layout)
        self._history: deque[dict[str, Any]] = deque()

    def reading(self) -> Reading:
        return self._recent()[-1]

    def history(self, after_s: float = -math.inf) -> list[dict[str, Any]]:
        """The totals of the last HISTORY_S, as far as anybody was watching. `after_gap` marks where that resumed."""
        with self._lock:
            return [each for each in self._history if each["time_s"] > after_s]

    def view(self, pair: tuple[str, str] | None = None) -> dict[str, Any]:
        """`links` is in the order of `describe_fabric`. With a pair, `paths` has its EVs."""
        readings = self._recent()
        now, for_rates = readings[-1], _ago(readings, RATE_WINDOW_S)
        for_health = _ago(readings, self._health_window_s)
        used, avoided = self._choices.used_and_avoided(now, for_rates)
        losing = self._losing(readings, for_health)
        links = [
            self._link(link, now, for_rates, link.name in losing)
            | {"in_use": link.name in used, "avoided": link.name in avoided}
            for link in self._lab.layout.links
        ]
        # A switch drops what it cannot send over a link with no carrier, through no fault of its own.
        swallowing = [
            switch.name
            for switch in self._lab.layout.switches
            if switch.name in losing
            and all(each.carriers[port.link.name] for port in switch.ports.values() for each in readings)
        ]
        damaged = [h for h, nic in now.nics.items() if nic["icrc_errors"] > for_health.nics.get(h, nic)["icrc_errors"]]
        paths = [] if pair is None or pair[0] not in now.nics else now.paths.get(pair) or self._lab.paths(*pair)
        return self._totals(readings) | {
            "links": links,
            "dropping_switches": sorted(swallowing),
            "damaged_at": damaged,
            "dead_nics": [host for host in self._lab.hosts if host not in (*now.nics, *self._lab.topology.external)],
            "pairs": len(now.pairs),
            "writing": list(now.pairs),
            "transports": now.pairs.get(pair, []) if pair else [],
            "paths": [path | {"state": self._choices.shown_state(path, now)} for path in paths],
        }

    def _totals(self, readings: list[Reading]) -> dict[str, Any]:
        """What the charts show."""
        now, then = readings[-1], _ago(readings, RATE_WINDOW_S)
        names = {host for each in readings if each.time_s >= then.time_s for _, host in each.pairs}
        ports = (port for name in names for port in self._lab.layout.host(name).ports.values())
        seconds = now.time_s - then.time_s or 1
        rises = {name: sum(getattr(port, name) for port in now.ports) for name in _AT_QUEUES}
        rises = {name: total - sum(getattr(port, name) for port in then.ports) for name, total in rises.items()}
        return {
            "time_s": now.time_s,
            "goodput_bps": sum(_goodput_bps(then.nics.get(host, nic), nic) for host, nic in now.nics.items()),
            "receivers_rate_bps": sum(port.link.rate_bps or 0 for port in ports),
            "ev_states": ev_counts(now, self._lab.topology.evs),
            "per_second": {name: math.ceil(rise / seconds) for name, rise in rises.items()},
        }

    def _recent(self) -> list[Reading]:
        """The readings that rates and health are taken from, oldest first. Somebody watched all through them."""
        with self._lock:
            if not self._readings or self._clock() - self._read_at_s > FRESH_S:
                self._read()
            return list(self._readings)

    def _read(self) -> None:
        readings, history = self._readings, self._history
        waited_s, new = self._clock() - self._read_at_s, take_reading(self._lab)
        self._read_at_s = self._clock()
        if readings and min(waited_s, new.time_s - readings[-1].time_s) > UNWATCHED_S:
            readings.clear()
            self._resumed = True
        # A virtual lab that is paused or slowed would otherwise pile up readings of one moment.
        if len(readings) > 1 and readings[-1].time_s - readings[-2].time_s < FRESH_S / 2:
            readings.pop()
        readings.append(new)
        while len(readings) > 3 and readings[2].time_s <= new.time_s - self._health_window_s:
            readings.popleft()
        if new.time_s - readings[0].time_s >= FRESH_S and (
            not history or new.time_s >= history[-1]["time_s"] + FRESH_S / 2
        ):
            history.append(self._totals(list(readings)) | {"after_gap": self._resumed})
            self._resumed = False
        while history and history[0]["time_s"] < new.time_s - HISTORY_S:
            history.popleft()

    def _losing(self, readings: list[Reading], since: Reading) -> set[str]:
        """The parts whose counters are missing more packets than then, by two readings at either end.

        The last two are a round trip apart, so that whatever was in flight at one has arrived by the other.
        """
        start = next(number for number, each in enumerate(readings) if each is since)
        ends = readings[max(0, start - 1) : start + 1], [_ago(readings, self._lab.topology.round_trip_s), readings[-1]]
        return set(lasting(*([Balance(self._lab.layout, each.ports) for each in end] for end in ends)))

    def _link(self, link: Link, now: Reading, recent: Reading, lossy: bool) -> dict[str, Any]:
        def rise(*counters: str) -> list[int]:
            ends = [(now.ports[port.id], recent.ports[port.id]) for port in link.ports]
            return [sum(getattr(new, name) - getattr(old, name) for name in counters) for new, old in ends]

        seconds = now.time_s - recent.time_s or 1
        per_second = {name: math.ceil(sum(rise(name)) / seconds) for name in _AT_QUEUES}
        health = "ok"
        if not now.carriers[link.name]:
            health = "down"
        elif lossy:
            health = "lossy"
        elif any(rise("paused_ns")):
            health = "paused"
        elif any(per_second.values()):
            health = next(word for name, word in _AT_QUEUES.items() if per_second[name])
        # A port counts whole packets as it queues them, which in one second can be more than its link carries.
        up_bps, down_bps = (round(min(sent * 8 / seconds, link.rate_bps or math.inf)) for sent in rise("tx_bytes"))
        # A host's queue is the NIC's own pacing, and says nothing about the network.
        queued = max(now.ports[port.id].queue_bytes for port in link.ports if port.node.kind != "host")
        queue = round(queued / (queue_bytes_of(self._lab.topology, link) or 1), 2)
        paused = round(min(1, max(rise("paused_ns")) / 1e9 / seconds), 2)
        rates = {"up_bps": up_bps, "down_bps": down_bps, "per_second": per_second}
        return rates | {"queue": queue, "health": health, "paused": paused}


def _goodput_bps(before: dict[str, Any], after: dict[str, Any]) -> float:
    """By the NIC's own clock, since a busy one answers late."""
    return float(after["placed_bytes"] - before["placed_bytes"]) * 8 / float(after["time_s"] - before["time_s"] or 1)


def _ago(readings: list[Reading], seconds: float) -> Reading:
    """The newest reading that is at least that old, or else the oldest."""
    return next((each for each in reversed(readings) if readings[-1].time_s - each.time_s >= seconds), readings[0])
