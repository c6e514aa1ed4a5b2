"""Shares a fabric in one state among the transfers that are moving, and sees where max-min is not the whole truth."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from mrclab.drills.flow import limits
from mrclab.drills.flow.arrays import Flags, Numbers, Values
from mrclab.drills.flow.routes import Routes
from mrclab.drills.flow.solver import deciding, max_min
from mrclab.model.topology import FRAME_BYTES, Topology

_TOLERANCE = 1e-3  # between rates that are settled together
_SOLUTIONS_KEPT = 512  # the steps of a collective or a job ask the same again
_FEW = 1000  # transfers, which are solved afresh each time
_STILL_ALIKE = 0.7  # the share of more than that which must be left, for what was seen of their queues to hold
_FULL, _OVERLOADED, _SWAMPED = 0.99, 1.02, 1.8  # what a queue sends, and what it is offered, against its rate
_LEAST_WINDOW_PACKETS = 4  # with less for each QP, trims and timeouts set the pace
_MRC_LOSS = 2e-3  # from which on a run is a matter of luck. For RoCE any is


class Users(NamedTuple):
    """By transfer."""

    bits: Values  # on the wire, for each byte of payload
    qps: Values  # for each unit of a resource that it takes
    is_single: Flags  # it is one pair of hosts
    loss: Values
    is_lopsided: Flags


class Shares(NamedTuple):
    """For each of the transfers that are `moving`."""

    moving: Numbers
    bytes_per_s: Values
    is_queued: Flags  # it meets a switch that is offered more than it can send
    limits: dict[str, Flags]  # which of them meet each
    tightest: Numbers  # the resource that limits it


class Sharing:
    def __init__(self, topology: Topology, is_mrc: bool, usage: csr_array, routes: Routes, users: Users) -> None:
        self._topology, self._is_mrc, self._routes, self._users = topology, is_mrc, routes, users
        bits = usage.data * np.repeat(users.bits, np.diff(usage.indptr))
        self._usage = csr_array((bits, usage.indices, usage.indptr), shape=usage.shape)
        self._kept = np.arange(usage.shape[1])  # each resource's number in `routes`
        if 0 < usage.shape[0] <= _FEW < usage.nnz:
            self._kept = deciding(self._usage, routes.capacity_bps, routes.at_sender)
            self._usage = self._usage[:, self._kept]
        self._capacity_bps, self._at_sender = routes.capacity_bps[self._kept], routes.at_sender[self._kept]
        self._solutions: dict[bytes, Shares] = {}
        self._last: Shares | None = None
        self._spare_bps, self._looked_at = self._capacity_bps, 0  # under the last, and how many there were at a look

    def name(self, resource: int) -> str:
        return self._routes.name(int(self._kept[resource]))

    def share(self, moving: Numbers) -> Shares:
        if len(moving) > _FEW:
            self._last = self._solve_again(moving) or self._solve(moving)
            return self._last
        if (found := self._solutions.get(key := moving.tobytes())) is None:
            if len(self._solutions) >= _SOLUTIONS_KEPT:
                del self._solutions[next(iter(self._solutions))]
            found, self._last = self._solutions.setdefault(key, self._solve(moving)), None
        return found

    def _solve_again(self, moving: Numbers) -> Shares | None:
        """If some have only left, no transfer that was slower than all of those gains by it."""
        if (last := self._last) is None or len(moving) < _STILL_ALIKE * self._looked_at:
            return None
        stays = np.isin(last.moving, moving, kind="table")
        if stays.sum() < len(moving):
            return None
        rates = last.bytes_per_s.copy()
        touched = np.flatnonzero(rates >= rates.min(initial=np.inf, where=~stays) * (1 - 2 * _TOLERANCE))
        self._spare_bps = self._spare_bps + rates[touched] @ (usage := self._usage[last.moving[touched]])
        if len(again := np.flatnonzero(stays[touched])):
            usage, used = _narrowed(usage[again])
            rates[touched[again]] = found = max_min(usage, self._spare_bps[used], _TOLERANCE)
            self._spare_bps[used] -= found @ usage
        met = {words: which[stays] for words, which in last.limits.items()}
        return Shares(moving, rates[stays], last.is_queued[stays], met, last.tightest[stays])

    def _solve(self, moving: Numbers) -> Shares:
        usage, used = _narrowed(self._usage[moving])
        capacity, at_sender = self._capacity_bps[used], self._at_sender[used]
        load = (rates := max_min(usage, capacity, _TOLERANCE)) @ usage
        if len(moving) > _FEW:
            self._spare_bps, self._looked_at = self._capacity_bps.copy(), len(moving)
            self._spare_bps[used] -= load
        met = {limits.LOSS: self._users.loss[moving] > _MRC_LOSS * self._is_mrc}
        is_queued, topology = np.zeros(len(moving), bool), self._topology
        if (topology.pfc or self._is_mrc) and (is_full := (load > _FULL * capacity) & ~at_sender).any():
            offered = max_min(usage, np.where(at_sender, capacity, np.inf), _TOLERANCE) @ usage
            is_queued = usage @ (is_overloaded := is_full & (offered > _OVERLOADED * capacity)) > 0
            if topology.pfc:
                met[limits.PAUSES if topology.dcqcn == "off" else limits.DCQCN] = is_queued
            elif is_overloaded.any():
                is_swamped = is_full & (offered > _SWAMPED * capacity)
                met |= self._hard_for_nscc(usage, moving, capacity, is_overloaded, is_swamped)
        # Of several that are full, the first in the order of the routes, which begins at the hosts.
        firsts = np.where(load > _FULL * capacity, np.arange(len(load)), len(load) - 1)
        tightest = np.minimum.reduceat(firsts[usage.indices], usage.indptr[:-1])
        met = {words: which for words, which in met.items() if which.any()}
        return Shares(moving, rates, is_queued, met, tightest if isinstance(used, slice) else used[tightest])

    def _hard_for_nscc(
        self, usage: csr_array, moving: Numbers, capacity: Values, is_overloaded: Flags, is_swamped: Flags
    ) -> dict[str, Flags]:
        """A flow that has two full queues gets less than its share beside those that have one."""
        topology, (bits, qps, is_single, _, is_lopsided) = self._topology, (each[moving] for each in self._users)
        queues = usage @ is_swamped / bits
        has_plain_flows = (is_single & (queues < 1.5)) @ usage > 0
        packets = capacity / 8 * topology.round_trip_s / FRAME_BYTES
        is_thronged = is_overloaded & ((qps / bits) @ usage * _LEAST_WINDOW_PACKETS > packets)
        return {
            limits.TWO_BOTTLENECKS: is_single & (queues > 1.5) & (usage @ (is_swamped & has_plain_flows) > 0),
            limits.THRONG: usage @ is_thronged > 0,
            limits.LOPSIDED: is_lopsided & (usage @ is_swamped > 0),
        }


def _narrowed(usage: csr_array) -> tuple[csr_array, Numbers | slice]:
    """To the resources that are used, if those are few, so that a few flows cost no more on a large fabric."""
    if 4 * usage.nnz > usage.shape[1]:
        return usage, slice(None)
    used, columns = np.unique(usage.indices, return_inverse=True)
    return csr_array((usage.data, columns, usage.indptr), shape=(usage.shape[0], len(used))), used
