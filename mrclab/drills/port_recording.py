"""Turns samples into the time series of a drill's ports."""

from collections.abc import Iterable, Sequence
from functools import cache
from itertools import compress, count
from operator import is_not, itemgetter

from mrclab.gauges.sampling import Sample
from mrclab.model.layout import Layout
from mrclab.results.recording import WHOLE_FABRIC, PortSeries
from mrclab.results.view import ports_of
from switch_agent.counters import PortCounters

PORT_COUNTERS = ("tx_bytes", "marks", "trims", "queue_drops", "link_drops", "transit_drops", "corrupted")
PAUSE_COUNTERS = ("pauses_sent", "paused_ns", "watchdog_trips")  # only with PFC


class PortRecorder:
    """Keeps a series for the whole fabric, and for each of `targets`.

    A sample adds to the last one what the busy ports have counted since. A port is idle if its queue is empty and the
    engine has handed over the very same record again.
    """

    def __init__(self, layout: Layout, targets: Iterable[str], first: Sample) -> None:
        self._ids = {name: set[int]().union(*ports_of(layout, name)) for name in (WHOLE_FABRIC, *targets)}
        self.series = {name: PortSeries(ports=len(ids)) for name, ids in self._ids.items()}
        self._last = self._start = first.ports
        self._queued = [port_id for port_id, counters in enumerate(first.ports) if counters.queue_bytes]
        self._names = PORT_COUNTERS + PAUSE_COUNTERS * layout.topology.pfc
        self._pausable = layout.ports * layout.topology.pfc
        self._scales = _queue_scales(layout)

    def add(self, sample: Sample, origin_s: float) -> None:
        last, now = self._last, sample.ports
        busy = {*self._queued, *(() if now is last else compress(count(), map(is_not, last, now)))}
        self._last, self._queued = now, [port_id for port_id in busy if now[port_id].queue_bytes]
        for name, series in self.series.items():
            ids = busy & self._ids[name]
            old, new = [last[port_id] for port_id in ids], [now[port_id] for port_id in ids]
            series.time_s.append(round(sample.time_s - origin_s, 6))
            for counter in self._names:
                totals = series.counters.setdefault(counter, [])
                totals.append((totals[-1] if totals else 0) + _sum(new, counter) - _sum(old, counter))
            series.counters.setdefault("waiting_bytes", []).append(_sum(new, "queue_bytes"))
            # A port remembers its deepest queue ever, so a new record between two samples is not missed.
            depths = [
                self._scales[port_id]
                * (b.queue_peak_bytes if b.queue_peak_bytes > a.queue_peak_bytes else b.queue_bytes)
                for port_id, a, b in zip(ids, old, new, strict=True)
            ]
            series.counters.setdefault("queue_bytes", []).append(round(max(depths, default=0)))
        self._add_pauses(now)

    def _add_pauses(self, now: Sequence[PortCounters]) -> None:
        whole = self.series[WHOLE_FABRIC]
        for port in self._pausable:
            if paused_ns := now[port.id].paused_ns - self._start[port.id].paused_ns:
                if (name := port.name) not in whole.paused_s:
                    whole.paused_s[name] = [0.0] * (len(whole.time_s) - 1)
                whole.paused_s[name].append(round(paused_ns / 1e9, 6))


def _sum(ports: Iterable[PortCounters], counter: str) -> int:
    total: int = sum(map(itemgetter(PortCounters._fields.index(counter)), ports))
    return total


def _queue_scales(layout: Layout) -> list[float]:
    """By port. A queue of another size is recorded as the usual one would be if it were as full, and a host's as 0."""
    topology = layout.topology

    @cache
    def scale(rate_bps: float | None, delay_s: float) -> float:
        size = topology.queue_bytes_at(rate_bps or 0, delay_s)
        return topology.queue_bytes / size if size else 1

    return [0 if port.node.kind == "host" else scale(port.link.rate_bps, port.link.delay_s) for port in layout.ports]
