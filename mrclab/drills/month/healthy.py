"""The jobs' steps on the healthy fabric, and how long they would take if some of their tasks were slower."""

import math
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from mrclab.drills.drill import Drill
from mrclab.drills.flow.arrays import Numbers, Values
from mrclab.drills.flow.job_player import JobPlayer
from mrclab.drills.flow.run import Run
from mrclab.errors import BadInput
from mrclab.jobs.graph import COMPUTE, NONE
from mrclab.jobs.step import Step
from mrclab.results.recording import TrafficSeries

_MOST_STEPS = 20  # that a quick job makes beside one step of a slow one
_LONGEST_STEP_S = 86_400.0
_NUMBERS_AT_A_TIME = 20_000_000


class HealthyStep:
    """One job's. Times count from its start. `span` has the numbers of its exchanges among those of all jobs."""

    def __init__(self, step: Step, span: range, rtt_s: float) -> None:
        self.graph, self.seconds, self.span, tasks = step.graph, step.seconds, span, step.graph.tasks
        self._order, self._earlier = step.order, [step.earlier(number) for number in range(len(tasks))]
        starts_s, ends_s = np.array(step.starts_s) - step.start_s, np.array(step.ends_s) - step.start_s
        self._own_s, self._exchanges = (
            np.array([getattr(task, key) for task in tasks]) for key in ("seconds", "exchange")
        )
        self._fabric_s = ends_s - starts_s - self._own_s
        self._latency_s = np.minimum(self._fabric_s, rtt_s)
        sends = np.flatnonzero(self._exchanges != NONE)
        sends = sends[np.lexsort((ends_s[sends], self._exchanges[sends]))]
        # Each time that it sends, by exchange and then by time.
        self.exchange: Numbers = self._exchanges[sends]
        self.from_s, self.to_s = (ends_s - self._fabric_s)[sends], ends_s[sends]
        self.size = np.array([tasks[number].size for number in sends], np.float64)
        self.slack_s = self._slack(ends_s - starts_s, ends_s)[sends]  # by which it can be late at no cost
        self.kinds = [tasks[number].kind for number in sends[np.unique(self.exchange, return_index=True)[1]]]
        self.network_share = 1 - self._replay(0 * self._fabric_s, np.ones((self.columns, 1)), 0)[0] / self.seconds

    @property
    def columns(self) -> int:
        """The things that can be slow: each exchange, and then each lane's compute."""
        return len(self.span) + len(self.graph.lanes)

    def seconds_with(self, factors: Values) -> Values:
        """`factors` has a row for each of `columns`, and a step is worked out for each column of it."""
        parts = np.array_split(factors, 1 + factors.shape[1] * len(self._order) // _NUMBERS_AT_A_TIME, axis=1)
        return np.concatenate([self._replay(self._fabric_s - self._latency_s, part, 1) for part in parts])

    def next_send(self, exchanges: Numbers, moments_s: Values) -> tuple[Values, Values]:
        """From those moments of the step: how long until each of its exchanges is sending, and its slack then."""
        places = np.searchsorted(self.exchange * 2 * self.seconds + self.to_s, exchanges * 2 * self.seconds + moments_s)
        is_past = np.append(self.exchange, NONE)[places] != exchanges
        places[is_past] = np.searchsorted(self.exchange, exchanges[is_past])
        return np.maximum(0, self.from_s[places] + is_past * self.seconds - moments_s), self.slack_s[places]

    def _slack(self, taken_s: Values, ends_s: Values) -> Values:
        latest_s = np.full(len(ends_s), self.seconds)
        for number in reversed(self._order):
            for earlier in self._earlier[number]:
                latest_s[earlier] = min(latest_s[earlier], latest_s[number] - taken_s[number])
        slack_s: Values = np.maximum(0, latest_s - ends_s)
        return slack_s

    def _replay(self, sending_s: Values, factors: Values, latency: float) -> Values:
        ends_s = np.zeros((len(self._order), factors.shape[1]))
        for number in self._order:
            task, row = self.graph.tasks[number], ends_s[number]
            for earlier in self._earlier[number]:
                np.maximum(row, ends_s[earlier], out=row)
            row += task.seconds * factors[len(self.span) + task.lane] if task.kind == COMPUTE else task.seconds
            if task.exchange != NONE:
                row += latency * self._latency_s[number] + sending_s[number] * factors[task.exchange]
        longest_s: Values = ends_s.max(axis=0)
        return longest_s


class Healthy:
    """All jobs are played together, for as long as the slowest takes over a step."""

    def __init__(self, drill: Drill) -> None:
        steps_s = self._play(drill, [1] * len(drill.traffic))
        if max(counts := [min(_MOST_STEPS, math.ceil(max(steps_s) / each - 0.1)) for each in steps_s]) > 1:
            self._play(drill, counts)

    def overlaps(self) -> csr_array:
        """By exchange and exchange: the bytes that the second sends while the first sends one of its own.

        Jobs drift against each other, so those of another job count at their mean rate.
        """
        rows = np.zeros((count := self.steps[-1].span.stop, count))
        for step, other in ((step, other) for step in self.steps for other in self.steps):
            sent = np.bincount(step.exchange, step.size, len(step.span))
            for exchange, column in enumerate(other.span):
                own = other.exchange == exchange
                times_s, totals = np.stack([other.from_s[own], other.to_s[own]], 1), np.cumsum(other.size[own])
                curve = times_s.ravel(), np.stack([totals - other.size[own], totals], 1).ravel()
                meanwhile = np.interp(step.to_s, *curve) - np.interp(step.from_s, *curve)
                meanwhile = meanwhile if other is step else (step.to_s - step.from_s) * totals[-1] / other.seconds
                rows[step.span.start : step.span.stop, column] = np.bincount(step.exchange, meanwhile, len(sent)) / sent
        return csr_array(rows)

    def _play(self, drill: Drill, counts: list[int]) -> list[float]:
        traffic = [
            replace(each, start_s=0.0, end_s=_LONGEST_STEP_S, load=replace(load, iterations=count, recovery=None))
            for each, load, count in zip(drill.traffic, drill.trainings.values(), counts, strict=True)
        ]
        calm = replace(drill, traffic=traffic, timeline=[], rates=(), expectations=[], reports=[], end_early=True)
        run = Run(replace(calm, duration_s=_LONGEST_STEP_S))
        self.network = run.network
        self.series: list[TrafficSeries] = run.record(None).series.traffic
        self.steps: list[HealthyStep] = []
        for player in run.players:
            assert isinstance(player, JobPlayer)
            if player.walk.slowest is None:
                raise BadInput(f"a step of {player.planned.name} takes over a day; give it a smaller batch")
            self.steps.append(HealthyStep(player.walk.slowest, player.span, drill.topology.round_trip_s))
        return [step.seconds for step in self.steps]
