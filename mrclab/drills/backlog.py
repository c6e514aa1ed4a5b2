"""How long a packet may have to wait in the buffers of a lossless fabric, and still arrive."""

import math
from collections import deque

from mrclab.gauges.sampling import Sample
from mrclab.model.topology import Topology

_SAMPLES_KEPT = 20  # which are a round trip apart or more
_THROUGHOUT = 0.99


class Backlog:
    def __init__(self, topology: Topology) -> None:
        self._topology, self._most_held_bytes = topology, 0
        self._recent: deque[Sample] = deque(maxlen=_SAMPLES_KEPT)

    def add(self, sample: Sample) -> None:
        if self._topology.pfc and sample.ports:
            self._most_held_bytes = max(self._most_held_bytes, sum(port.held_bytes for port in sample.ports))
            self._recent.append(sample)

    def longest_wait_s(self, window_s: float) -> float:
        """The time to send all that they have held; but none, if a storm has lasted for all of that last window.

        A storm shows as a port that is paused by a neighbour which holds nothing from it.
        """
        if len(self._recent) < 2:
            return 0.0
        *earlier, last = self._recent
        first = next((each for each in earlier if each.time_s >= last.time_s - window_s), earlier[-1])
        idle = (port ^ 1 for port, counters in enumerate(last.ports) if not counters.held_bytes)  # their neighbours
        paused_ns = max((last.ports[port].paused_ns - first.ports[port].paused_ns for port in idle), default=0)
        is_stuck = paused_ns / 1e9 >= _THROUGHOUT * (last.time_s - first.time_s)
        return 0.0 if is_stuck else 8 * self._most_held_bytes / (self._topology.link_rate_bps or math.inf)
