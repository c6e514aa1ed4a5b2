"""Maps a fabric: times its loops while it is quiet, probes them round after round, then follows up what was lost.

A map is a task on the lab's scheduler. Each of its phases is a generator that yields the seconds to wait.
"""

import math
import random
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import cycle, islice

import numpy as np

from mrclab.diagnosis.counters import Balance
from mrclab.diagnosis.findings import DURATION_S, MAX_DURATION_S, FabricMap
from mrclab.diagnosis.inference import infer
from mrclab.diagnosis.loops import PlaneLoops
from mrclab.diagnosis.plane_log import PlaneLog
from mrclab.diagnosis.prober import Prober
from mrclab.diagnosis.schedule import PROBES_PER_S, Batch, Schedule
from mrclab.diagnosis.trains import Gauge, Trains
from mrclab.engines.scheduler import Steps
from mrclab.errors import BadInput
from mrclab.gauges.overload import TOLERATED_SHARE, LoadSample, OverloadGauge
from mrclab.gauges.sampling import take_sample
from mrclab.lab import Lab
from mrclab.model.configs import queue_bytes_of
from mrclab.model.packet_limits import check_probes_can_tell_links_apart
from mrclab.workloads.driver import Driver

Waits = Iterator[float]

_LEAF_SPINE_LOOP = 6  # the links of the longest loop in two tiers
_LEAST_SHARE = 0.6  # of the planned rounds
_EXTRA_ROUNDS = 9  # to see whether a part that went silent comes back
_EXTRA_PROBES = 800  # in a round, shared among the planes that lose some
_JITTER_S = 0.002  # of the machine, in a loop's best time
_ALONE = 8  # probes that a NIC sends at once to time them: together they take a quarter of a frame's time
_MOST_STEPS_ALONE = 400
_MOST_WAITS = 20  # for answers that are still trickling in
_IDLE_TRAINS = 5  # the timing ends once nothing has come back for as long as this many trains take
_CRAWL_TRAINS = 20  # or this long after the last was sent; one that crawls is read when the map ends
_FOLLOW_UP_BATCHES = 12
_STRETCHED_SHARE = 0.25  # of the trains over parts that are well
_LATE_SHARE = 0.25  # of the map's time, by which its own waits may overrun
_OTHER_FRAMES = 20  # that a quiet fabric may carry while it is timed
_SWALLOWED = 10  # a queue that fills while its link is missing this many packets is not congested, but broken


class Mapper:
    """Makes any number of maps of one lab."""

    def __init__(self, lab: Lab, duration_s: float = DURATION_S, seed: int | None = None) -> None:
        if not 0 < duration_s <= MAX_DURATION_S:
            raise BadInput(f"a map cannot probe for {duration_s:g}s; give more than 0, and {MAX_DURATION_S:g}s at most")
        check_probes_can_tell_links_apart(lab.topology)
        self._lab = lab
        self._rng = random.Random(lab.seed(seed))
        self._planes = [PlaneLoops(lab.layout, plane) for plane in range(lab.topology.planes)]
        self._schedule = Schedule(lab.topology, self._planes[0], duration_s, self._rng)

    def survey(self) -> FabricMap:
        """Make one map, and wait for it."""
        return Driver(self._lab).finish(self.steps())

    def steps(self) -> Steps[FabricMap]:
        """Make one map. Yields the seconds to wait before the next step, and returns the map."""
        with Prober(self._lab) as prober:
            survey = _Mapper(self._lab, self._planes, self._schedule, prober, self._rng)
            for wait_s in survey.run():
                due_s = self._lab.now() + wait_s
                yield wait_s
                survey.late_s += max(0.0, self._lab.now() - due_s - _JITTER_S)
            return survey.result()


class _Mapper:
    """One map in the making."""

    def __init__(
        self, lab: Lab, planes: list[PlaneLoops], schedule: Schedule, prober: Prober, rng: random.Random
    ) -> None:
        self.late_s = 0.0  # by which its waits overran
        self._lab, self._schedule, self._prober, self._rng = lab, schedule, prober, rng
        self._gauge = Gauge.of(planes[0])
        self._longest = max(_LEAF_SPINE_LOOP, *(len(loop.ports) for loop in planes[0].loops))
        self._logs = [PlaneLog(loops, prober, self._gauge, rng) for loops in planes]
        self._load = OverloadGauge(lab)
        self._first = self._load.mark()
        self._started_s = self._next_batch_s = self._lab.now()
        self._shared = any(
            nic.writing_to for nic in take_sample(lab, nics=True).nics.values()
        )  # other traffic is running

    def run(self) -> Waits:
        for log in self._logs:
            log.queue_round(1)
        self._prober.send()
        for _ in range(_MOST_WAITS):  # until the answers stop coming
            yield self._schedule.round_s / self._schedule.repeats / 4
            if not self._collect() or not any(log.awaits_rounds() for log in self._logs):
                break
        yield from self._time_loops()
        yield from self._rounds()
        yield from self._await_stragglers()
        yield from self._follow_up()
        sent = self._prober.sent
        yield from self._time_loops()  # those that did not answer at first
        if self._prober.sent > sent:
            yield from self._await_stragglers()

    def result(self) -> FabricMap:
        last, layout = self._load.mark(), self._lab.layout
        missing = Balance(layout, last.sample.ports).missing(Balance(layout, self._first.sample.ports))
        dropped = (
            p for p in layout.ports if last.sample.ports[p.id].queue_drops > self._first.sample.ports[p.id].queue_drops
        )
        congested = frozenset(port for port in dropped if missing.sent_by.get(port, 0) < _SWALLOWED)
        doubts, lost_here = self._doubts(last)
        self._collect()
        prompt_s, by_part = self._prompt_s(), missing.by_part()
        maps = [infer(replace(log.answers(), missing=by_part, congested=congested), prompt_s) for log in self._logs]
        counts = [log.counts() for log in self._logs]
        found = FabricMap(
            faults=[fault for each in maps for fault in each.faults],
            unobserved={target: why for each in maps for target, why in each.unobserved.items()},
            probes=sum(sent for sent, _ in counts),
            answered=sum(back for _, back in counts),
            seconds=self._lab.now() - self._started_s,
            rates_bps={link: rate_bps for each in maps for link, rate_bps in each.rates_bps.items()},
            warnings=[warning for each in maps for warning in each.warnings],
            every_port_pair=self._logs[0].loops.every_port_pair,
        )
        return found.doubting(doubts, losses_too=lost_here)

    def _time_loops(self) -> Waits:
        """Measure delays and rates while no other probes are on their way, which would stretch both."""
        yield from self._time_delays()
        before = self._frames_of_others()
        yield from self._time_rates({log: log.trains for log in self._logs if log.trains})
        # Trains in the data class show a link's rate only if they have it to themselves.
        if not self._shared and self._frames_of_others() <= before + _OTHER_FRAMES:
            yield from self._time_rates({log: log.data_trains for log in self._logs if log.data_trains})
        if self._frames_of_others() > before + _OTHER_FRAMES:
            self._shared = True
            for log in self._logs:
                log.data_trains = None
        for log in self._logs:
            log.note_rates()

    def _time_delays(self) -> Waits:
        for _ in range(_MOST_STEPS_ALONE):
            self._collect()
            prompt_s, by_host = self._prompt_s(), Counter[str]()
            for log in self._logs:
                rows = []
                for row in self._shuffled(log.late_loops(prompt_s)):
                    by_host[host := log.loops.loops[row].host] += 1
                    rows += [row] * (by_host[host] <= _ALONE)
                if rows:
                    log.queue_alone(rows)
            if not by_host:
                return
            self._prober.send()
            yield prompt_s

    def _time_rates(self, measuring: dict[PlaneLog, Trains]) -> Waits:
        if self._gauge is None:
            return
        train_s = self._gauge.duration_s
        most_trains = max(1, int(PROBES_PER_S * self._schedule.frame_s))
        # Beside other traffic, trains never take all of a NIC's ports at once.
        most_planes = math.ceil(len(self._logs) / 2) if self._shared else len(self._logs)
        idle_steps, sent_s = 0, self._lab.now()
        while measuring and idle_steps < 2 * _IDLE_TRAINS and self._lab.now() < sent_s + _CRAWL_TRAINS * train_s:
            now = self._lab.now()
            room = most_trains - sum(len(trains.under_way(now)) for trains in measuring.values())
            for log, trains in list(measuring.items())[:most_planes]:
                if room > 0:
                    room -= log.queue_trains(trains, now, room)
                    if not trains.under_way(now):
                        del measuring[log]
            if not any(trains.under_way(now) for trains in measuring.values()):
                continue
            sent_s = now if self._prober.send() else sent_s
            yield 0.55 * train_s
            idle_steps = 0 if self._collect() else idle_steps + 1

    def _rounds(self) -> Waits:
        schedule, batches = self._schedule, deque(self._schedule.sweeps())
        # The timing has used a part of the map's time, so the rounds close up.
        started_s, planned_s = self._lab.now(), schedule.rounds * schedule.round_s
        round_s = max(planned_s - (started_s - self._started_s), 0.75 * planned_s) / schedule.rounds
        sweeps_s, swept_s = sum(batch.cost_s for batch in batches), 0.0
        for number in range(schedule.rounds + _EXTRA_ROUNDS):
            # A machine that falls behind does fewer rounds, down to what it takes to observe a link, but all sweeps.
            reached = max(number, (self._lab.now() - started_s) / round_s + 0.3)
            overtime, fewest = reached - schedule.rounds, _LEAST_SHARE * schedule.rounds
            enough = overtime >= 0 and number >= fewest and not batches
            if enough and (overtime >= _EXTRA_ROUNDS or not any(log.fell_silent() for log in self._logs)):
                return
            troubled = [log for log in self._logs if log.troubled]
            for log in self._logs:
                extra = _EXTRA_PROBES // len(troubled) // log.loops.regular if log in troubled else 0
                log.queue_round(max(schedule.repeats, min(schedule.repeats + extra, schedule.most_repeats)))
            self._prober.send()
            while batches and swept_s < sweeps_s * min((reached + 1) / schedule.rounds, (number + 1) / fewest):
                swept_s += batches[0].cost_s
                yield from self._sweep([(log, batches[0]) for log in self._logs])
                batches.popleft()
            # Uneven rounds cannot keep step with a flapping link.
            due_s = started_s + (number + 1 + self._rng.uniform(-0.2, 0.2)) * round_s
            yield max(due_s - self._lab.now(), 0.1 * round_s)
            self._prober.collect(thorough=False)

    def _sweep(self, batches: list[tuple[PlaneLog, Batch]]) -> Waits:
        if (wait_s := self._next_batch_s - self._lab.now()) > 0:
            yield wait_s
        self._next_batch_s = self._lab.now() + max(batch.cost_s for _, batch in batches)
        for log, batch in batches:
            log.queue_sweep(batch.probe_class, batch.rows)
        self._prober.send()

    def _follow_up(self) -> Waits:
        """Probe again in the classes that lost something, since a few lost probes fit many explanations."""
        plans = {}
        for log in self._logs:
            if wanted := [batch for each in log.follow_ups().items() for batch in self._schedule.batches(*each)]:
                plans[log] = islice(cycle(wanted), _FOLLOW_UP_BATCHES)
        for batches in zip(*plans.values(), strict=True):
            yield from self._sweep(list(zip(plans, batches, strict=True)))
        if plans:
            yield from self._await_stragglers()

    def _await_stragglers(self) -> Waits:
        """A NIC reads its socket between two requests, so a stalled machine cannot make answers look lost."""
        topology, step_s = self._lab.topology, 0.03 + 4 * self._schedule.frame_s
        deepest_s = max(
            min(counters.queue_bytes, queue_bytes_of(topology, port.link)) * 8 / (port.link.rate_bps or math.inf)
            for port, counters in zip(self._lab.layout.ports, self._lab.instruments.port_counters(), strict=True)
        )
        # A sweep's probe may wait in every queue of its loop, and half a round trip at a NIC that relays it.
        queues_s = self._longest * deepest_s + topology.round_trip_s / 2
        self._collect()
        best_s = np.concatenate([log.quickest_s for log in self._logs])
        longest_s = float(best_s[np.isfinite(best_s)].max(initial=0))  # of a loop with a delay on it
        quiet_steps = 0
        for _ in range(math.ceil((queues_s + longest_s) / step_s) + _MOST_WAITS):
            queued = any(log.awaits_sweeps() for log in self._logs)
            enough_steps = 2 + round((longest_s + queues_s * queued) / step_s)
            if not (queued or any(log.awaits_rounds() for log in self._logs)) or quiet_steps >= enough_steps:
                return
            yield step_s
            quiet_steps = 0 if self._collect() else quiet_steps + 1

    def _collect(self) -> int:
        """Fetch the answers, and return how many are new."""
        count = self._prober.collect()
        for log in self._logs:
            log.note_times()
        return count

    def _prompt_s(self) -> float:
        """A well loop's best time is under this. Even a control frame waits for the data frames on the wire."""
        frame_s, best_s = self._schedule.frame_s, [log.quickest_s[: log.loops.regular] for log in self._logs]
        overhead_s = float(np.quantile(np.clip(best_s, 0, frame_s + _JITTER_S), 0.1))
        return 2 * (frame_s + overhead_s) * self._longest / _LEAF_SPINE_LOOP + _JITTER_S

    def _frames_of_others(self) -> int:
        """What the hosts have sent, less this map's probes. Only a rise means anything."""
        counters = self._lab.instruments.port_counters()
        ports = (counters[port.id] for host in self._lab.layout.hosts for port in host.ports.values())
        return sum(port.tx_packets - port.tx_local for port in ports) - self._prober.sent

    def _doubts(self, last: LoadSample) -> tuple[list[str], bool]:
        """The signs that the machine did not keep up, and whether it lost packets itself.

        A shaper's lag is no such sign here: a port that was slowed by hand has it too.
        """
        overload, doubts = self._load.between(self._first, last), []
        if overload.agent_lag > TOLERATED_SHARE:
            doubts.append(f"a NIC agent ran late for {overload.agent_lag:.0%} of the time")
        if overload.socket_drops:
            doubts.append(f"the NICs' sockets dropped {overload.socket_drops:,} packets")
        if (share := self.late_s / (self._lab.now() - self._started_s)) > _LATE_SHARE:
            doubts.append(f"the map itself ran late for {share:.0%} of the time")
        stretched = [each for log in self._logs if log.trains for each in log.trains.stretched()]
        if sum(stretched) > max(2, _STRETCHED_SHARE * len(stretched)):
            doubts.append(f"{sum(stretched)} of {len(stretched)} trains over parts that are well came back stretched")
        return doubts, bool(overload.socket_drops)

    def _shuffled(self, rows: list[int]) -> list[int]:
        self._rng.shuffle(rows)
        return rows


def map_fabric(lab: Lab, duration_s: float = DURATION_S) -> FabricMap:
    """Probe every link for about `duration_s`, and name the fewest links and switches that explain the answers."""
    return Mapper(lab, duration_s).survey()
