"""Adds a flow's readings to its time series. It is apart from the recorders to be compiled."""

from typing import Any, Final

from mrclab.gauges.readings import FlowReading
from mrclab.results.recording import FlowSeries
from mrclab.results.spans import rounded
from nic_agent.transport.counters import COUNTER_NAMES

FLOW_COUNTERS: Final = (
    *("placed_bytes", "packets", "retransmits", "trimmed", "marked"),
    *("lost", "timeouts", "recovered", "recovery_s"),
)
_PLACES: Final = [COUNTER_NAMES.index(name) for name in FLOW_COUNTERS]


class FlowLog:
    def __init__(self, first: FlowReading, origin_s: float) -> None:
        """`first` names the flow and its counters, and is not added."""
        self._origin_s = origin_s
        self._times_s: list[float] = []
        self._planes: list[list[int]] = []
        self._counters: dict[str, list[Any]] = {name: [] for name in (*first.algorithm_counters, *FLOW_COUNTERS)}
        self._own = [self._counters[name] for name in FLOW_COUNTERS]
        self.series = FlowSeries(
            source=first.source,
            destination=first.destination,
            time_s=self._times_s,
            counters=self._counters,
            plane_packets=self._planes,
        )

    def add(self, reading: FlowReading) -> None:
        self._times_s.append(rounded(reading.time_s - self._origin_s))
        self._planes.append(reading.plane_packets)
        for name, value in reading.algorithm_counters.items():
            self._counters[name].append(rounded(value))
        for values, place in zip(self._own, _PLACES):  # noqa: B905 - with `strict` it is not compiled to a plain loop
            total = reading.values[place]
            values.append(total if isinstance(total, int) else rounded(total))

    def repeat(self, time_s: float) -> None:
        """Nothing has changed up to then."""
        self._times_s.append(rounded(time_s - self._origin_s))
        self._planes.append(self._planes[-1])
        for values in self._counters.values():
            values.append(values[-1])
