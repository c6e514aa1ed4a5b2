"""Records a drill whose jobs checkpoint and restart."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mrclab.drills.drill import Drill
from mrclab.drills.flow import limits
from mrclab.drills.flow.arrays import Values
from mrclab.drills.month.account import Troubles, account_of
from mrclab.drills.month.exposure import Exposure
from mrclab.drills.month.faults import Faults
from mrclab.drills.month.healthy import Healthy, HealthyStep
from mrclab.drills.month.intervals import NOBODY, Intervals
from mrclab.drills.month.restarts import Failure, Life, Servers
from mrclab.drills.month.slowdowns import shortfall, step_times, stragglers
from mrclab.drills.month.stalls import Stalls, obstacles, stalls_of
from mrclab.drills.plan import PlannedTraffic
from mrclab.drills.verdicts import Recording
from mrclab.jobs.training import Recovery
from mrclab.model.servers import servers_of
from mrclab.results.month_series import MonthSeries
from mrclab.results.rate_series import Packed
from mrclab.results.recording import WHOLE_FABRIC, PortSeries, Series, TrafficSeries

_BINS = 720


def record_month(drill: Drill) -> Recording:
    return _Month(drill).record()


class _Month:
    def __init__(self, drill: Drill) -> None:
        self._drill, self._faults, self._healthy = drill, Faults(drill), Healthy(drill)
        self._exposure = Exposure(self._healthy.network, self._healthy.overlaps())
        self._factors, cuts = shortfall(drill, self._faults, self._exposure)
        self._obstacles = obstacles(drill, self._faults, self._exposure, cuts)
        self._recoveries = [load.recovery for load in drill.trainings.values() if load.recovery]
        self._servers = np.array(servers_of(drill.topology))

    def record(self) -> Recording:
        drill, jobs = self._drill, [*zip(self._drill.traffic, self._healthy.steps, self._recoveries, strict=True)]
        stalls = [
            stalls_of(drill, step, _own(self._obstacles, step), planned.start_s, recovery.timeout_s)
            for planned, step, recovery in jobs
        ]
        lives = [
            Life({*self._servers[[*load.hosts]].tolist()}, recovery.restart_s, planned.end_s, [planned.start_s])
            for (planned, _, recovery), load in zip(jobs, drill.trainings.values(), strict=True)
        ]
        servers = Servers(int(self._servers[-1]) + 1, lives)
        servers.follow([*self._crashes(), *self._network_failures(stalls)])
        traffic = [
            self._series(healthy, *job, own, life, servers.spares)
            for healthy, job, own, life in zip(self._healthy.series, jobs, stalls, lives, strict=True)
        ]
        ports = {name: PortSeries(ports=0, time_s=[0.0, drill.duration_s]) for name in self._targets}
        series = Series(traffic=traffic, ports=ports, metrics=[*limits.MEASURED_IN_A_MONTH], faults=self._faults.log())
        return Recording(series, [], notes=[limits.MODEL_NOTE, limits.MONTH_NOTE])

    @property
    def _targets(self) -> list[str]:
        return sorted({WHOLE_FABRIC, *(each.target for each in self._drill.selections if each.target)})

    def _crashes(self) -> Iterator[Failure]:
        """A host whose crash has no end is back by the time that the job has restarted."""
        faults, own = self._faults, np.flatnonzero(self._faults.having("crash"))
        until_s = np.where(faults.end_s < math.inf, faults.end_s, faults.start_s)
        columns = faults.start_s[own], own, until_s[own], self._servers[faults.host[own]]
        return map(Failure, *(column.tolist() for column in columns))

    def _network_failures(self, stalls: list[Stalls]) -> Iterator[Failure]:
        """Spares can help if the fault has cut hosts off at their own links."""
        hits, links = self._faults.hits, self._drill.topology.link_count // self._drill.topology.planes
        hits = hits.where(self._exposure.is_at_host[hits.key])  # they are in the order of their faults
        for job, (_, failures) in enumerate(stalls):
            firsts, lasts = (np.searchsorted(hits.fault, failures.fault, side) for side in ("left", "right"))
            rows = zip(*(column.tolist() for column in (*failures[1:], firsts, lasts)), strict=True)
            for time_s, until_s, noticed_s, fault, first, last in rows:
                places = np.unique(self._servers[hits.key[first:last] // 2 % links]).tolist()
                yield Failure(time_s, fault, until_s, NOBODY, job, noticed_s, places)

    def _series(
        self,
        healthy: TrafficSeries,
        planned: PlannedTraffic,
        step: HealthyStep,
        recovery: Recovery,
        stalls: Stalls,
        life: Life,
        spares: int,
    ) -> TrafficSeries:
        faults, factors, bins_s = self._faults, _own(self._factors, step), self._bins(planned)
        slow_lanes = stragglers(step, faults, self._drill.topology.host_count)
        slow = Intervals.join(factors.where(faults.having("slow")[factors.fault]), slow_lanes)
        troubles = Troubles(stalls.spans, step_times(step, slow), step_times(step, Intervals.join(factors, slow_lanes)))
        account = account_of(life, recovery, step, troubles, faults.having("crash").astype(np.int64), bins_s)
        met, kinds = Intervals.join(factors, _own(self._obstacles, step)), sorted({*step.kinds})
        kind = np.zeros(len(faults), np.int64)
        kind[met.fault] = np.array([kinds.index(each) for each in step.kinds], np.int64)[met.key]
        assert healthy.rates is not None
        month = MonthSeries(
            step_s=step.seconds,
            edges_s=bins_s.tolist(),
            seconds=Packed.of(account.seconds, "<f8"),
            worst_step_s=Packed.of(account.worst_step_s, "<f8"),
            restarts_s=[stop.time_s for stop in life.stops],
            restart_faults=[stop.fault for stop in life.stops],
            spares=spares,
            waited_s=life.waited_s,
            timeout_s=recovery.timeout_s,
            cost_s=Packed.of(account.cost_s, "<f4"),
            stall_s=Packed.of(account.stall_s, "<f4"),
            kinds=kinds,
            kind=Packed.of(kind, "u1"),
            qps=planned.qp.qps,
            limits=[*dict.fromkeys([*healthy.rates.limits, *limits.limits_of(self._drill, planned)])],
        )
        times = {"start_s": planned.start_s, "end_s": planned.end_s, "planned_end_s": planned.end_s}
        steps = [max(healthy.steps, key=lambda each: each.seconds)]
        return replace(healthy, **times, finished=False, rates=None, steps=steps, month=month)  # type: ignore[arg-type]

    def _bins(self, planned: PlannedTraffic) -> Values:
        edges_s = [edge for each in self._drill.selections for edge in each.window]
        even_s = np.linspace(planned.start_s, planned.end_s, _BINS + 1)
        return np.unique(np.clip([*even_s, *edges_s], planned.start_s, planned.end_s))


def _own(by_exchange: Intervals, step: HealthyStep) -> Intervals:
    own = by_exchange.where((step.span.start <= by_exchange.key) & (by_exchange.key < step.span.stop))
    return own._replace(key=own.key - step.span.start)
