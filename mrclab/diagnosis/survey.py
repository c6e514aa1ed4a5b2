"""Maps a fabric: rounds of probes over every loop, more of them where some go missing, and trains in between."""

import math
import random
import threading
import time
from collections import Counter

import numpy as np

from mrclab.diagnosis.findings import DURATION_S, MAX_DURATION_S, FabricMap
from mrclab.diagnosis.inference import Answers, infer
from mrclab.diagnosis.loops import PlaneLoops
from mrclab.diagnosis.outages import find_outages
from mrclab.diagnosis.prober import Prober
from mrclab.diagnosis.trains import PROBE_BYTES, TRAIN_PADDING, Gauge, Train, Trains
from mrclab.lab import Lab
from mrclab.model.errors import BadInput
from mrclab.model.topology import FRAME_BYTES

ROUND_S = 0.125
CROSSINGS = 240  # of every link in a survey, at least
_MIN_ROUNDS = 10
_LEAST_SHARE = 0.6  # of the planned rounds
_EXTRA_ROUNDS = 9  # to finish trains, or to see whether a part that went silent comes back
_EXTRA_PROBES = 800  # in a round, shared among the planes that lose some
_LINK_SHARE = 0.15  # the most that small probes take of a link
_PROBES_PER_S = 12_000
_JITTER_S = 0.002  # of the machine, in a loop's best time


class _Plane:
    """What has been sent into one plane, and has come back."""

    def __init__(self, loops: PlaneLoops, hosts: set[str], gauge: Gauge | None) -> None:
        self.loops = loops
        self.rows = [row for row, loop in enumerate(loops.loops) if loop.host in hosts]
        self.trains = None if gauge is None else Trains(loops, gauge)
        self.rounds: list[tuple[list[int], list[float | None]]] = []  # each probe's loop, and its time
        self.troubled = False

    def queue_round(self, prober: Prober, repeats: int) -> None:
        rows = self.rows * repeats
        random.shuffle(rows)  # or the same loops would always wait behind the others
        self.rounds.append((rows, prober.queue([self.loops.loops[row] for row in rows])))

    def queue_trains(self, prober: Prober) -> bool:
        """False once there is nothing more to measure."""
        if self.trains is None:
            return False
        usable = np.zeros(len(self.loops.loops), bool)
        for rows, times_s in self.rounds[-3:]:
            usable[[row for row, time_s in zip(rows, times_s, strict=True) if time_s is not None]] = True
        for row in self.trains.next_loops(usable, time.monotonic()):
            times_s = prober.queue([self.loops.loops[row]] * self.trains.gauge.length, TRAIN_PADDING)
            self.trains.sent.append(Train(row, time.monotonic(), times_s))
        return bool(self.trains.under_way(time.monotonic()))

    def answers(self) -> Answers:
        sent, answered = np.zeros((2, len(self.loops.loops), len(self.rounds)))
        quickest_s = np.full(len(self.loops.loops), np.inf)
        for number, (probes, results) in enumerate(self.rounds):
            rows, times_s = np.array(probes, int), np.array(results, float)
            np.add.at(sent[:, number], rows, 1)
            np.add.at(answered[:, number], rows, ~np.isnan(times_s))
            np.fmin.at(quickest_s, rows, times_s)
        return Answers(self.loops, sent, answered, quickest_s, self.trains)

    def fell_silent(self) -> bool:
        """Whether a part has stopped answering during the survey, and has not come back."""
        if not self.troubled:
            return False
        answers = self.answers()
        return any(not each.came_back for each in find_outages(self.loops, answers.sent, answers.answered))


class Mapper:
    """Makes any number of maps of one lab. Setting `stop` from another thread cuts the current one short."""

    def __init__(self, lab: Lab, duration_s: float = DURATION_S, stop: threading.Event | None = None) -> None:
        if not 0 < duration_s <= MAX_DURATION_S:
            raise BadInput(f"a map cannot probe for {duration_s:g}s; give more than 0, and {MAX_DURATION_S:g}s at most")
        self._stop = stop or threading.Event()
        self._lab = lab
        self._planes = [PlaneLoops(lab.layout, plane) for plane in range(lab.topology.planes)]
        rate_bps, plane = lab.topology.link_rate_bps or math.inf, self._planes[0]
        self._frame_s = FRAME_BYTES * 8 / rate_bps
        busiest = max(Counter(port.id for loop in plane.loops for port in loop.ports).values())
        # One probe round every loop of a plane takes this long, at the share of a link that probes may have.
        pass_s = busiest * PROBE_BYTES * 8 / rate_bps / _LINK_SHARE
        cost_s = max(pass_s, len(plane.loops) * len(self._planes) / _PROBES_PER_S)
        passes = math.ceil(CROSSINGS / plane.crossings[:, plane.whole].sum(axis=0).min())
        self._rounds = max(_MIN_ROUNDS, round(duration_s / max(ROUND_S, cost_s)))
        self._repeats = math.ceil(passes / self._rounds)
        self._round_s = max(duration_s / self._rounds, cost_s * self._repeats, 2 * self._frame_s)
        self._most_repeats = int(min(self._round_s / max(pass_s, 1e-9), 1000))

    def survey(self) -> FabricMap:
        started_s = time.monotonic()
        with Prober(self._lab) as prober:
            gauge = Gauge.of(self._lab.topology.link_rate_bps)
            planes = [_Plane(loops, prober.hosts, gauge) for loops in self._planes]
            self._probe(prober, planes)
            self._await_stragglers(prober, planes)
        answers = [plane.answers() for plane in planes]
        best_s = np.concatenate([each.quickest_s for each in answers])
        # Even a control frame waits for the data frames that are on the wire ahead of it.
        overhead_s = float(np.quantile(np.clip(best_s, 0, self._frame_s + _JITTER_S), 0.1))
        prompt_s = 2 * (self._frame_s + overhead_s) + _JITTER_S
        results = [infer(each, prompt_s) for each in answers]
        return FabricMap(
            faults=[finding for findings, _ in results for finding in findings],
            unobserved={target: why for _, unobserved in results for target, why in unobserved.items()},
            probes=int(sum(each.sent.sum() for each in answers)),
            answered=int(sum(each.answered.sum() for each in answers)),
            seconds=time.monotonic() - started_s,
            rates_bps={k: v for each in planes if each.trains for k, v in each.trains.link_rates_bps().items()},
        )

    def _probe(self, prober: Prober, planes: list[_Plane]) -> None:
        started_s, measuring = time.monotonic(), list(planes)
        for number in range(self._rounds + _EXTRA_ROUNDS):
            # A machine that falls behind does fewer rounds, down to what it takes to observe every link.
            overtime = max(number, (time.monotonic() - started_s) / self._round_s + 0.3) - self._rounds
            if overtime >= 0 and number >= _LEAST_SHARE * self._rounds:
                # Trains over a lossy part may never give a rate, and are not waited for.
                timing = any(not each.troubled for each in measuring)
                unfinished = timing and (overtime < _EXTRA_ROUNDS / 3 or number < self._rounds)
                if not unfinished and (overtime >= _EXTRA_ROUNDS or not any(each.fell_silent() for each in planes)):
                    return
            troubled = sum(plane.troubled for plane in planes)
            for plane in planes:
                extra = _EXTRA_PROBES // troubled // len(plane.loops.loops) if plane.troubled else 0
                plane.queue_round(prober, max(self._repeats, min(self._repeats + extra, self._most_repeats)))
            # Planes start in turn, so that trains never take all of a NIC's ports at once.
            measuring = [p for p in measuring if number <= p.loops.plane % _MIN_ROUNDS // 2 or p.queue_trains(prober)]
            prober.send()
            # Uneven rounds cannot keep step with a flapping link.
            due_s = started_s + (number + 1 + random.uniform(-0.2, 0.2)) * self._round_s
            if self._stop.wait(max(due_s - time.monotonic(), 0.2 * self._round_s)):
                return
            prober.collect(thorough=False)
            for plane in planes:
                plane.troubled = any(None in times_s for _, times_s in plane.rounds[-_MIN_ROUNDS - 1 : -1])

    def _await_stragglers(self, prober: Prober, planes: list[_Plane]) -> None:
        """A NIC reads its socket between two requests, so a stalled machine cannot make answers look lost."""
        for _ in range(3):
            prober.collect()
            if not any(None in times_s for plane in planes for _, times_s in plane.rounds):
                return
            self._stop.wait(0.03 + 4 * self._frame_s)
        prober.collect()


def map_fabric(lab: Lab, duration_s: float = DURATION_S) -> FabricMap:
    """Probe every link for about `duration_s`, and name the fewest links and switches that explain the answers."""
    return Mapper(lab, duration_s).survey()
