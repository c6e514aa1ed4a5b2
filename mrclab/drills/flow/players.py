"""Each kind of traffic entry as it plays on the flow engine: which of its transfers start when."""

import itertools
import math
import random

import numpy as np

from mrclab.drills.flow import limits
from mrclab.drills.flow.arrays import Numbers
from mrclab.drills.flow.motion import Motion
from mrclab.drills.flow.network import Network
from mrclab.drills.flow.transfers import numbers, pattern_of
from mrclab.drills.plan import Flows, PlannedTraffic, Steps
from mrclab.errors import LabError
from mrclab.results.job_series import JobSeries
from mrclab.results.recording import StepRecord
from mrclab.workloads.matrix import WaitingFlows


class Player:
    """Writes, which all start at once. Its transfers are `own`, by their numbers among all."""

    def __init__(self, planned: PlannedTraffic, span: range, network: Network, motion: Motion) -> None:
        self.planned, self.span, self._network, self._motion = planned, span, network, motion
        self.own = np.arange(span.start, span.stop)
        self.steps: list[StepRecord] = []
        self.limits: list[str] = []
        self.start()

    @property
    def finished_s(self) -> float:
        """Infinite if it has not sent all that it had to."""
        return float(self._motion.end_s[self.own].max())

    @property
    def next_s(self) -> float:
        """When `on_time` is due."""
        return math.inf

    def start(self) -> None:
        self._motion.release(self.own, self.planned.start_s)
        self._note_small(float(np.median(self._network.transfers.size[self.own])))

    def on_ended(self, transfers: Numbers) -> None:
        """They have finished or failed."""

    def on_time(self, now: float) -> None:
        """`next_s` has come."""

    def stop(self) -> None:
        self._motion.stop(self.span.start, self.span.stop)

    def job(self) -> JobSeries | None:
        return None

    @property
    def _short_bytes(self) -> float:
        topology = self._network.fabric.topology
        return max((topology.line_rate_bps or 0) * topology.round_trip_s / 8, limits.FEW_PACKETS * topology.mtu)

    def _note_small(self, size_bytes: float) -> None:
        self.limits += [limits.SMALL_MESSAGES] * (size_bytes < self._short_bytes)


class MatrixPlayer(Player):
    def start(self) -> None:
        load = self.planned.load
        assert isinstance(load, Flows)
        self._flows, self._waiting = load.matrix.flows, WaitingFlows(load.matrix)
        self._has_triggers = bool(load.matrix.triggers)
        starts_s = np.array([math.inf if flow.trigger else flow.start_s for flow in self._flows])
        self._motion.release(self.own[starts_s < math.inf], self.planned.start_s + starts_s[starts_s < math.inf])
        self._note_small(float(self._network.transfers.size[self.own].min()))

    def on_ended(self, transfers: Numbers) -> None:
        end_s = self._motion.end_s
        for transfer in transfers[np.argsort(end_s[transfers])] if self._has_triggers else ():
            flow, arrived_s = self._flows[transfer - self.own[0]], end_s[transfer] - self._network.rtt_s[transfer] / 2
            for trigger, time_s in ((flow.recv_done_trigger, arrived_s), (flow.send_done_trigger, end_s[transfer])):
                if time_s < self.planned.end_s and (due := self._waiting.activate(trigger)):
                    self._motion.release(self.own[due], time_s)


class StepPlayer(Player):
    """A barrier between two steps takes a round trip."""

    @property
    def finished_s(self) -> float:
        return self.steps[-1].end_s if len(self.steps) == self._load.iterations else math.inf

    def start(self) -> None:
        load = self.planned.load
        assert isinstance(load, Steps)
        network, topology = self._network, self._network.fabric.topology
        self._load, self._hosts, self._rng = load, numbers(load.hosts), random.Random(load.seed)
        self._rtt_s = float(network.rtt_s[self.own].max())
        self._pattern = pattern = pattern_of(self.planned, topology, max(self._rtt_s, topology.round_trip_s))
        self._senders = itertools.cycle(load.senders)
        pairs = np.isin(network.transfers.transfer, self.own)
        slice_s = pattern.slice_bytes * network.wire_bits / (topology.line_rate_bps or math.inf)
        hop_s = float(network.pair_rtt_s[pairs].mean()) / 2 + slice_s  # a slice is passed on once it is whole
        waves = -(-pattern.slices // pattern.window)
        self._least_s = waves * pattern.hops * hop_s + self._rtt_s / 2 if pattern.hops > 1 else 0.0
        self._filling_s = (pattern.ranks - 2) * hop_s * (load.pattern == "broadcast")
        self._note_small(load.size / pattern.chunks if pattern.hops > 1 else load.size * pattern.bus_factor)
        self._begin(self.planned.start_s)

    def on_ended(self, transfers: Numbers) -> None:
        self._unfinished -= len(transfers)
        if (self._motion.failed_s[transfers] < math.inf).any():
            self.stop()
        elif not self._unfinished:
            end_s = max(float(self._motion.end_s[self._sending].max()), self._ready_s + self._least_s) + self._filling_s
            if end_s <= self.planned.end_s:
                self._end_step(end_s)

    def _end_step(self, end_s: float) -> None:
        pattern = self._pattern
        bus_bps = 8 * pattern.elements * pattern.element_bytes * pattern.bus_factor / (end_s - self._ready_s)
        compute_s = self._ready_s - self._began_s
        self.steps.append(
            StepRecord(start_s=self._began_s, end_s=end_s, bus_bandwidth_bps=bus_bps, compute_s=compute_s)
        )
        if len(self.steps) > limits.MAX_STEPS:
            most = f"{limits.MAX_STEPS:,} steps, the most that the flow engine records"
            raise LabError(f"{self.planned.name} has made {most}; set iterations, or shorten the drill")
        if len(self.steps) != self._load.iterations:
            self._begin(end_s + self._rtt_s)

    def _begin(self, start_s: float) -> None:
        load, self._sending = self._load, self.own
        if load.senders:
            self._sending = self.own[sorted(self._rng.sample(range(len(self.own)), next(self._senders)))]
        slowness = 1 if load.senders else float(self._network.ports.slowness[self._hosts].max())
        self._began_s, self._ready_s = start_s, start_s + load.compute_s * slowness
        self._unfinished = len(self._sending)
        self._motion.release(self._sending, self._ready_s)
