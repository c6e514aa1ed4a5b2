"""Records a drill on the flow engine, from one event to the next."""

import math
from itertools import accumulate, pairwise, starmap

import numpy as np

from mrclab.drills.drill import Drill
from mrclab.drills.flow import limits
from mrclab.drills.flow.fabric_tally import FabricTally
from mrclab.drills.flow.job_player import JobPlayer
from mrclab.drills.flow.motion import SLACK, Motion
from mrclab.drills.flow.network import Network
from mrclab.drills.flow.phases import Phase, events_of
from mrclab.drills.flow.players import MatrixPlayer, Player, StepPlayer
from mrclab.drills.flow.retries import Retries
from mrclab.drills.flow.traffic_tally import TrafficTally
from mrclab.drills.flow.transfers import transfers_of
from mrclab.drills.plan import Flows, Steps
from mrclab.drills.verdicts import Progress, Recording
from mrclab.jobs.training import Training
from mrclab.model.timers import port_remap_s
from mrclab.results.recording import Series

_MANY_CHANGES = 100  # of a large fabric. Beyond that, those that are close together are taken as one
_LARGE_FABRIC = 20_000  # links
_PLAYERS: dict[type, type[Player]] = {Flows: MatrixPlayer, Steps: StepPlayer, Training: JobPlayer}


def record(drill: Drill, progress: Progress | None) -> Recording:
    return Run(drill).record(progress)


class Run:
    def __init__(self, drill: Drill) -> None:
        self._drill, topology = drill, drill.topology
        parts = [transfers_of(traffic, topology, topology.round_trip_s) for traffic in drill.traffic]
        self.network = network = Network(drill, parts)
        self._motion = motion = Motion(network, Retries(topology, drill.traffic[0].transport))
        network.advance(0.0)  # which is before any traffic, so no NIC has to remap
        spans = starmap(range, pairwise(accumulate((len(part.size) for part in parts), initial=0)))
        self.players = [
            _PLAYERS.get(type(traffic.load), Player)(traffic, span, network, motion)
            for traffic, span in zip(drill.traffic, spans, strict=True)
        ]
        self._tallies = [TrafficTally(drill, player, network, motion) for player in self.players]
        self._fabric = FabricTally(drill, network)
        self._note_capacity(0.0)

    def record(self, progress: Progress | None) -> Recording:
        drill, network, motion, now = self._drill, self.network, self._motion, 0.0
        edges = {edge for each in drill.selections for edge in each.window}
        edges |= {edge for each in drill.traffic for edge in (each.start_s, each.end_s)}
        asks_of_ports = any(each.metric == "link_use" for each in (*drill.expectations, *drill.reports))
        is_crowded = network.moments > _MANY_CHANGES and drill.topology.link_count > _LARGE_FABRIC
        self._sample(now, pinned=True)
        for edge_s in sorted({*edges, drill.duration_s} - {0.0}):
            while now < edge_s and not self._is_over:
                if network.next_change_s <= now:
                    is_timed = is_crowded and motion.typical_s < drill.duration_s
                    self._change(now, now + SLACK * motion.typical_s if is_timed else now)
                now = self._step(now, min(edge_s, network.next_change_s))
                if progress is not None:
                    progress(now, Series(), [])
            if self._is_over:
                break
            self._sample(now, pinned=True)
            if asks_of_ports:
                self._fabric.add(now, motion.moved)
            for tally in self._tallies:
                if tally.player.planned.end_s == now:
                    tally.player.stop()
        return self._finish(now)

    @property
    def _is_over(self) -> bool:
        return self._motion.is_idle and all(player.next_s == math.inf for player in self.players)

    def _step(self, now: float, latest_s: float) -> float:
        for player in self.players:
            if player.next_s <= now:
                player.on_time(now)
        if self._is_over:
            return now
        latest_s = min(latest_s, *(player.next_s for player in self.players))
        if self._motion.is_idle:
            self._sample(latest_s, pinned=False)
            return latest_s
        stride = self._motion.step(now, latest_s)
        for tally in self._tallies:
            tally.add(stride)
            if len(own := stride.ended[tally.own(stride.ended)]):
                tally.player.on_ended(own)
        self._sample(stride.end_s, pinned=False)
        return stride.end_s

    def _change(self, now: float, until_s: float) -> None:
        self._fabric.add(now, self._motion.moved)
        begun = self.network.advance(until_s)
        self._motion.forget_resources()
        self._remap(now, begun)
        self._note_capacity(now)
        for tally in self._tallies if any(now < phase.end_s <= until_s for phase in begun) else ():
            tally.caveats.append(limits.CROWDED)

    def _remap(self, now: float, begun: list[Phase]) -> None:
        """A NIC that loses a port stops for a while."""
        network, topology = self.network, self._drill.topology
        outages = [phase for phase in begun if phase.kind == "dark"]
        if not (outages and topology.planes > 1 and (wait_s := port_remap_s(topology))):
            return
        hosts = np.concatenate([np.arange(run.start, run.stop, run.step) for each in outages for run in each.runs])
        hosts = hosts // 2 % network.fabric.wiring.plane_links  # where that is a host's link, it is the host's number
        is_hit = np.isin(network.transfers.source, hosts) | np.isin(network.transfers.destination, hosts)
        self._motion.pause(np.flatnonzero(network.worst(is_hit)), now, now + wait_s)

    def _note_capacity(self, now: float) -> None:
        by_pair = self._fabric.capacity_left()
        for tally in self._tallies:
            tally.note_capacity(now, by_pair)

    def _sample(self, now: float, pinned: bool) -> None:
        for tally in self._tallies:
            tally.sample(now, pinned)

    def _finish(self, now: float) -> Recording:
        drill, ends_s = self._drill, (min(each.ended_s, each.player.planned.end_s) for each in self._tallies)
        end_s = float(max(ends_s)) if drill.end_early else drill.duration_s
        for time_s in sorted({now, max(now, end_s)}):
            self._sample(time_s, pinned=True)
            self._fabric.add(time_s, self._motion.moved)
        traffic = [tally.series(end_s) for tally in self._tallies]
        use = self._fabric.use(end_s)
        series = Series(traffic=traffic, ports=self._fabric.series, metrics=[*limits.MEASURED], fabric=use)
        return Recording(series, events_of(drill, end_s), notes=[limits.MODEL_NOTE])
