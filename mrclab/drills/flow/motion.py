"""How far each transfer has got. Rates are constant from one event to the next."""

import math
from typing import NamedTuple

import numpy as np

from mrclab.drills.flow import costs
from mrclab.drills.flow.arrays import Numbers, Values
from mrclab.drills.flow.network import Network
from mrclab.drills.flow.retries import Retries
from mrclab.workloads.stream import AHEAD_RTTS

SLACK = 0.005  # of a typical transfer's time. Events that are no further apart are taken as one
_MANY_STARTS = 500  # with more still to come, events within a quarter of a round trip are too


class Stride(NamedTuple):
    """What happened from one event to the next."""

    start_s: float
    end_s: float
    moving: Numbers
    moved: Values  # the bytes of each of those,
    until_s: Values  # and when it had sent them
    ended: Numbers  # they finished or failed
    limits: dict[str, Numbers]  # who met each


class Motion:
    """Arrays are by transfer. An infinite time is one that has not come."""

    def __init__(self, network: Network, retries: Retries) -> None:
        self._network, self._retries, count = network, retries, len(network.transfers.size)
        self._rtt_s = network.fabric.topology.round_trip_s
        self.start_s, self.end_s, self.failed_s, self.stopped_s = np.full((4, count), math.inf)
        self.moved, self.least_end_s, self.paused_until_s, self.still_since_s = np.zeros((4, count))
        self.waited_s, self.was_queued = np.zeros(count), np.zeros(count, bool)  # the first: its longest timeout
        self._left, self._owed, self._found_out = np.zeros((3, count))  # the second is resent before the first
        self._dark, self._dark_since = np.zeros((2, count))  # its dead paths, and what it had moved when they died
        self.active, self._pending = np.empty((2, 0), np.int64)
        self._due_s: Values = np.empty(0)  # of those that are pending, in order
        self.typical_s = math.inf
        self._held_s, self._holder = np.zeros(count), np.zeros(count, np.int64)  # its longest stride, and its limit
        self.cut_pair = np.full(count, -1)  # one that had no way through

    @property
    def is_idle(self) -> bool:
        return not len(self.active) and not len(self._pending)

    def release(self, transfers: Numbers, start_s: Values | float, size: float | None = None) -> None:
        self.start_s[transfers], self.end_s[transfers], self._held_s[transfers] = start_s, math.inf, 0
        self._left[transfers] = self._network.transfers.size[transfers] if size is None else size
        tried_bytes = self.moved[transfers] - self._dark_since[transfers]
        self._found_out[transfers] *= tried_bytes >= self._network.lap_bytes  # short messages try only some paths
        pending = np.concatenate([self._pending, transfers])
        self._pending = pending[np.argsort(self.start_s[pending], kind="stable")]
        self._due_s = self.start_s[self._pending]

    def held_by(self, transfer: int) -> str:
        """What kept one that has just ended longest, in words."""
        pair, self.cut_pair[transfer] = int(self.cut_pair[transfer]), -1
        if pair >= 0:
            return f"the broken way {self._network.pair_words(pair)}"
        return self._network.sharing.name(int(self._holder[transfer]))

    def forget_resources(self) -> None:
        """New routes number them afresh."""
        self._held_s[:] = 0

    def pause(self, transfers: Numbers, now: float, until_s: float) -> None:
        self._note_still(transfers[self.stopped_s[transfers] == math.inf], now)
        self.paused_until_s[transfers] = np.maximum(self.paused_until_s[transfers], until_s)

    def stop(self, first: int, last: int) -> None:
        """Those from the first up to the last."""
        self.active = self.active[(self.active < first) | (self.active >= last)]
        self._pending = self._pending[(self._pending < first) | (self._pending >= last)]
        self._due_s = self.start_s[self._pending]

    def step(self, now: float, latest_s: float) -> Stride:
        """To the next event."""
        slack_s = SLACK * self.typical_s if self.typical_s < math.inf else 0.0
        slack_s = max(slack_s, self._rtt_s / 4 * (len(self._pending) > _MANY_STARTS))
        if due := int(np.searchsorted(self._due_s, min(now + slack_s, np.nextafter(latest_s, 0)), "right")):
            self.active = np.sort(np.concatenate([self.active, self._pending[:due]]), kind="stable")
            self._pending, self._due_s = self._pending[due:], self._due_s[due:]
        failed, wake_s = self._stall(now)
        latest_s = min(latest_s, wake_s, *self._due_s[:1])
        moving = self.active[(self.stopped_s[self.active] == math.inf) & (self.paused_until_s[self.active] <= now)]
        if len(failed) or not len(moving):
            return Stride(
                now, float(now if len(failed) else latest_s), moving[:0], np.empty(0), np.empty(0), failed, {}
            )
        _, rates, is_queued, limits, tightest = self._network.sharing.share(moving)
        begin_s = np.maximum(now, self.start_s[moving])
        self._find_dead_paths(moving, rates, begin_s)
        if self._network.is_mrc:  # a window that meets a full queue is cut too far at first
            is_new = is_queued & ~self.was_queued[moving]
            self._owed[moving[is_new]] += rates[is_new] * costs.SETTLING_RTTS * self._rtt_s
        self.was_queued[moving] |= is_queued
        sent_s = begin_s + (self._left[moving] + self._owed[moving]) / rates
        self.typical_s = math.inf
        if len(spans := (sent_s - self.start_s[moving])[sent_s < math.inf]):
            self.typical_s = float(np.median(spans[:: 1 + len(spans) // 100]))
            first = sent_s.argmin()
            slack_s = max(SLACK * (sent_s[first] - self.start_s[moving[first]]), slack_s * (len(self._pending) > 0))
            latest_s = min(latest_s, sent_s[sent_s <= sent_s[first] + slack_s].max())
        sent = rates * np.maximum(0, latest_s - begin_s)
        repaid, is_done = np.minimum(sent, self._owed[moving]), sent_s <= latest_s
        moved = np.where(is_done, self._left[moving], sent - repaid)
        self._owed[moving] -= repaid
        self._left[moving] -= moved
        self.moved[moving] += moved
        is_longer = latest_s - now >= self._held_s[moving]
        self._held_s[moving[is_longer]], self._holder[moving[is_longer]] = latest_s - now, tightest[is_longer]
        if len(done := moving[is_done]):
            self.end_s[done] = np.maximum(sent_s[is_done] + self._network.rtt_s[done], self.least_end_s[done])
            self.active = self.active[self.end_s[self.active] == math.inf]
        met = {words: moving[which] for words, which in limits.items()}
        return Stride(now, float(latest_s), moving, moved, np.minimum(sent_s, latest_s), done, met)

    def _stall(self, now: float) -> tuple[Numbers, float]:
        """Stop those that have no way through, and let the rest go on. Returns who gave up, and when to look again."""
        active, network = self.active, self._network
        is_blocked, was_blocked = network.blocked[active], self.stopped_s[active] < math.inf
        if not (is_blocked.any() or was_blocked.any()):
            paused_s = self.paused_until_s[active]
            return active[:0], paused_s.min(initial=math.inf, where=paused_s > now)
        stopped = active[is_blocked & ~was_blocked]
        self._note_still(stopped, now)
        self.cut_pair[stopped] = network.blocked_pair[stopped]
        is_new = now < self.start_s[stopped] + network.rtt_s[stopped] / 2
        self.stopped_s[stopped] = np.maximum(now, self.start_s[stopped]) + is_new * self._retries.first_wait_s
        self.waited_s[stopped] = np.maximum(self.waited_s[stopped], is_new * self._retries.first_wait_s)
        self._resume(active[was_blocked & ~is_blocked], now)
        give_up_s = self.stopped_s[active] + self._retries.give_up_s
        failed, self.active = active[give_up_s <= now], active[give_up_s > now]
        self.failed_s[failed] = now
        times_s = np.concatenate([give_up_s, self.paused_until_s[self.active]])
        return failed, times_s.min(initial=math.inf, where=times_s > now)

    def _note_still(self, transfers: Numbers, now: float) -> None:
        self.still_since_s[transfers[self.paused_until_s[transfers] <= now]] = now

    def _resume(self, transfers: Numbers, now: float) -> None:
        network, topology = self._network, self._network.fabric.topology
        since_s, rtt_s = self.stopped_s[transfers], network.rtt_s[transfers]
        if network.is_mrc:  # which probes its paths
            resume_s = np.full(len(transfers), now + costs.RECOVERY_RTTS * self._rtt_s)
        else:  # a QP without a window goes on sending what has been posted, so a NAK can end a short stall
            lost_bytes = (now - since_s) * (topology.line_rate_bps or 0) / 8
            hears = topology.pfc & (now - since_s < AHEAD_RTTS * rtt_s) & (self._left[transfers] > lost_bytes)
            resume_s = np.where(hears, now + rtt_s, since_s + rtt_s + self._retries.next_s(now - since_s - rtt_s))
            waited_s = self._retries.wait_s(now - since_s - rtt_s) * ~hears
            self.waited_s[transfers] = np.maximum(self.waited_s[transfers], waited_s)
        self.paused_until_s[transfers] = np.maximum(self.paused_until_s[transfers], resume_s)
        self.stopped_s[transfers] = math.inf

    def _find_dead_paths(self, moving: Numbers, rates: Values, begin_s: Values) -> None:
        """A QP loses what it sends down a dead path until it knows, and cannot end before that has been resent."""
        dark = self._network.in_the_dark[moving]
        if (growth := np.maximum(0, dark - self._found_out[moving])).any():
            self._owed[moving] += growth * rates * costs.DEAD_PATH_RTTS * self._rtt_s
            packets = growth * np.minimum(self._left[moving], rates * self._rtt_s) / self._network.fabric.topology.mtu
            packets *= self._network.pairs[moving]
            died = moving[dark > self._dark[moving]]
            self._dark_since[died] = self.moved[died]
            least_s = np.where(packets > 0.5, begin_s + (1 + costs.RECOVERY_RTTS) * self._rtt_s, 0)
            self.least_end_s[moving] = np.maximum(self.least_end_s[moving], least_s)
        self._found_out[moving] = self._dark[moving] = dark
