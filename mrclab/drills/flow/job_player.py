"""Plays a job's graph on the flow engine. Each exchange is one transfer, whose pairs go at one pace."""

import math

import numpy as np

from mrclab.drills.flow import limits
from mrclab.drills.flow.arrays import Numbers
from mrclab.drills.flow.players import Player
from mrclab.errors import LabError
from mrclab.jobs.training import Training
from mrclab.jobs.walk import Walk
from mrclab.results.job_series import JobSeries

_NOTABLE = 0.02  # of its time, that the round trips of short messages have to take


class JobPlayer(Player):
    @property
    def finished_s(self) -> float:
        return self.steps[-1].end_s if self.walk.done else math.inf

    @property
    def next_s(self) -> float:
        return self.walk.next_s if self._has_begun else self.planned.start_s

    def start(self) -> None:
        load = self.planned.load
        assert isinstance(load, Training)
        self._load, self._has_begun, self._topology = load, False, self._network.fabric.topology
        self.walk = Walk(load.graph(self._topology), load.iterations, lambda: self._network.ports.slowness)
        self.steps = self.walk.steps

    def on_time(self, now: float) -> None:
        if not self._has_begun:
            self._has_begun = True
            self.walk.begin(now)
        for exchange, size, due_s in self.walk.advance(now):
            self._motion.release(self.own[exchange : exchange + 1], due_s, size)
        if len(self.steps) > limits.MAX_STEPS or len(self.steps) * len(self.walk.graph.tasks) > limits.MAX_TASKS:
            raise LabError(limits.too_many_steps(self.planned.name, len(self.steps) - 1))

    def on_ended(self, transfers: Numbers) -> None:
        if (self._motion.failed_s[transfers] < math.inf).any():
            self.stop()
            return
        for transfer in transfers.tolist():
            exchange, end_s = transfer - self.span.start, float(self._motion.end_s[transfer])
            self.walk.sent(exchange, end_s, self._motion.held_by(transfer))

    def stop(self) -> None:
        super().stop()
        self._has_begun = True
        self.walk.stop()

    def job(self) -> JobSeries:
        if (step := self.walk.slowest) is not None:
            sizes = np.array([task.size for number, task in enumerate(step.graph.tasks) if number in step.held_by])
            short = (sizes < self._short_bytes).sum() / len(step.graph.lanes)
            self.limits += [limits.SMALL_MESSAGES] * bool(short * self._topology.round_trip_s > _NOTABLE * step.seconds)
        return self._load.series(self._topology, step)
