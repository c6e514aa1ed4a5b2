"""Records one traffic entry on the flow engine."""

import math
from collections import defaultdict
from functools import partial

import numpy as np

from mrclab.drills.drill import Drill
from mrclab.drills.flow import limits
from mrclab.drills.flow.arrays import Numbers, Values, sums
from mrclab.drills.flow.motion import Motion, Stride
from mrclab.drills.flow.network import Network
from mrclab.drills.flow.players import Player
from mrclab.drills.flow.samples import Samples
from mrclab.drills.plan import empty_series
from mrclab.results.rate_series import FlowTable, HostTotals, Packed, RateSeries
from mrclab.results.recording import TrafficSeries
from nic_agent.transport.work import Status

_TOTALS_KEPT = 2000
_HOSTS_TOTALS_KEPT = 200_000  # in all entries together, but for those at the edges of the drill's windows
_BENDS = 9
_ERRORS_NAMED = 10
_NOTABLE = 0.05  # of its bytes or of its time, that a limit has to touch


class TrafficTally:
    def __init__(self, drill: Drill, player: Player, network: Network, motion: Motion) -> None:
        self.player, self._drill, self._network, self._motion = player, drill, network, motion
        transfers, own, self._first = network.transfers, player.own, player.span.start
        self._pairs = pairs = self.own(transfers.transfer)
        self._senders, self._receivers = (
            np.unique(hosts[pairs], return_inverse=True) for hosts in (transfers.source, transfers.destination)
        )
        self._weights = sums(transfers.transfer[pairs] - self._first, transfers.weight[pairs], len(own))
        self._placed, self._totals = 0.0, Samples[float](_TOTALS_KEPT)
        self._sent = Samples[Values](
            min(_TOTALS_KEPT, _HOSTS_TOTALS_KEPT // (len(drill.traffic) * max(1, pairs.stop - pairs.start)))
        )
        self._capacity: list[tuple[float, float]] = []
        self._met = defaultdict[str, float](float)
        self.caveats = [*limits.limits_of(drill, player.planned)]

    def own(self, transfers: Numbers) -> slice:
        """Where its own are among some that are sorted."""
        return slice(*np.searchsorted(transfers, [self._first, self.player.span.stop]))

    def add(self, stride: Stride) -> None:
        part = self.own(stride.moving)
        moved, until_s = (
            stride.moved[part] * self._weights[stride.moving[part] - self._first],
            stride.until_s[part],
        )
        if len(early_s := until_s[(stride.start_s < until_s) & (until_s < stride.end_s)]) > _NOTABLE * len(moved):
            spans_s = np.maximum(
                until_s - stride.start_s, np.finfo(float).tiny
            )  # so the total is far from a straight line
            for time_s in np.unique(np.quantile(early_s, np.linspace(0, 1, _BENDS))).tolist():
                placed = self._placed + float(moved @ (np.minimum(spans_s, time_s - stride.start_s) / spans_s))
                self._totals.offer(time_s, partial(float, placed))
        self._placed += (placed := float(moved.sum()))
        for words, transfers in stride.limits.items():
            self._met[words] += placed * bool(len(transfers[self.own(transfers)]))

    def sample(self, now: float, pinned: bool) -> None:
        self._totals.offer(now, lambda: self._placed, pinned)
        self._sent.offer(now, lambda: self._by_host(self._senders), pinned)

    def note_capacity(self, now: float, by_pair: Values) -> None:
        if (share := float(by_pair[self._pairs].min(initial=1))) != (self._capacity[-1][1] if self._capacity else 1):
            self._capacity.append((now, share))

    def series(self, end_s: float) -> TrafficSeries:
        """The last sample has been taken."""
        player, motion, own = self.player, self._motion, self.player.own
        series, stop_s = empty_series(player.planned, self._drill.topology), min(end_s, player.planned.end_s)
        failed = own[np.argsort(motion.failed_s[own])][: (motion.failed_s[own] < math.inf).sum()]
        failed = failed[:1] if player.planned.has_steps else failed
        series.finished, series.steps = player.finished_s <= stop_s, player.steps
        series.end_s = min(stop_s, self.ended_s)
        series.job = player.job()
        pairs = map(self._network.pair_words, motion.cut_pair[failed[:_ERRORS_NAMED]].tolist())
        series.errors = [f"the QP {pair} failed: {Status.RETRY_EXCEEDED}" for pair in pairs]
        series.failed_s = float(motion.failed_s[failed[0]]) if len(failed) else None
        is_stuck = (motion.failed_s[own] == math.inf) & (motion.end_s[own] == math.inf) & (series.end_s == stop_s)
        is_stuck &= (motion.stopped_s[own] < math.inf) | (motion.paused_until_s[own] > stop_s)
        hung = own[
            is_stuck & (motion.still_since_s[own] <= stop_s - series.longest_gap_s(self._drill.topology.round_trip_s))
        ]
        ends_s = np.full(len(own), player.finished_s) if player.planned.has_steps else motion.end_s[own]
        ends_s = np.where(ends_s <= stop_s, ends_s, math.inf)
        table = self._table(ends_s, stop_s) if player.planned.has_flow_times else None
        received = np.array([np.zeros(len(self._receivers[0])), self._by_host(self._receivers)])
        met = (words for words, placed in self._met.items() if placed > _NOTABLE * self._placed)
        waited_s, is_tight = motion.waited_s[own].max(initial=0), self._drill.topology.timers == "tight"
        # One try more or less would show. A QP that idles between slices may also wait for a whole queue's time.
        if is_tight and waited_s > _NOTABLE * (series.end_s - series.start_s) * (not player.planned.has_steps):
            self.caveats.append(limits.RETRIES)
        series.rates = RateSeries(
            time_s=self._totals.times,
            placed_bytes=self._totals.values,
            senders=self._totals_of(self._senders, ends_s, self._sent.times, np.array(self._sent.values)),
            receivers=self._totals_of(self._receivers, ends_s, [series.start_s, series.end_s], received),
            flows=table,
            unfinished=int((table.time_s.array == math.inf).sum()) if table else 0,
            capacity_left=self._capacity,
            failures=len(failed),
            hung_pairs=int(np.isin(self._network.transfers.transfer[self._pairs], hung).sum()),
            hung_s=float(motion.still_since_s[hung].min()) if len(hung) else None,
            waited=bool(waited_s or len(failed)),
            limits=list(dict.fromkeys([*player.limits, *met, *self.caveats])),
        )
        return series

    @property
    def ended_s(self) -> float:
        """When the last of its transfers finished or failed."""
        motion, own = self._motion, self.player.own
        if self.player.planned.has_steps:
            return min(self.player.finished_s, float(motion.failed_s[own].min(initial=math.inf)))
        return float(np.minimum(motion.end_s[own], motion.failed_s[own]).max())

    def _by_host(self, side: tuple[Numbers, Numbers]) -> Values:
        transfers, pairs = self._network.transfers, self._pairs
        return sums(side[1], self._motion.moved[transfers.transfer[pairs]] * transfers.weight[pairs], len(side[0]))

    def _totals_of(
        self, side: tuple[Numbers, Numbers], ends_s: Values, times: list[float], totals: Values
    ) -> HostTotals:
        until_s = np.zeros(len(side[0]))
        np.maximum.at(until_s, side[1], ends_s[self._network.transfers.transfer[self._pairs] - self._first])
        moved = Packed.of(np.diff(totals, axis=0), "<f4")
        return HostTotals(
            hosts=Packed.of(side[0], "<i4"), until_s=Packed.of(until_s, "<f8"), sample_s=times, moved_bytes=moved
        )

    def _table(self, ends_s: Values, stop_s: float) -> FlowTable:
        """An entry with flow times has one pair for each transfer."""
        network, own, fabric = self._network, self.player.own, self._network.fabric
        size, start_s = network.transfers.size[own], self._motion.start_s[own]
        start_s = np.where(start_s <= stop_s, start_s, math.inf)
        slowest_bps, rate_bps = fabric.narrowest_bps(network.ways.meeting[self._pairs])
        ideal_s = network.rtt_s[own] + np.maximum(0, 8 * size / rate_bps - 8 * fabric.topology.mtu / slowest_bps)
        sized, time_s = size < math.inf, np.subtract(ends_s, start_s, out=ends_s.copy(), where=ends_s < math.inf)
        return FlowTable(
            source=Packed.of(network.transfers.source[self._pairs][sized], "<i4"),
            destination=Packed.of(network.transfers.destination[self._pairs][sized], "<i4"),
            size=Packed.of(size[sized], "<i8"),
            start_s=Packed.of(start_s[sized], "<f8"),
            time_s=Packed.of(time_s[sized], "<f4"),
            ideal_s=Packed.of(ideal_s[sized], "<f4"),
        )
