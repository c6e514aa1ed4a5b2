"""How much longer a step takes at each moment, by the capacity that is left and by the hosts that straggle."""

from typing import NamedTuple

import numpy as np

from mrclab.drills.drill import Drill
from mrclab.drills.flow import costs
from mrclab.drills.flow.arrays import Values
from mrclab.drills.flow.limits import is_weighted
from mrclab.drills.flow.phases import Routing
from mrclab.drills.flow.sprayed import leaning
from mrclab.drills.month.exposure import Exposure
from mrclab.drills.month.faults import DENIAL, Faults
from mrclab.drills.month.healthy import HealthyStep
from mrclab.drills.month.intervals import NOBODY, Intervals, greatest, greatest_and_rest, pick, spread, summed, unbroken

_ALL = 1 - 1e-6  # of a bundle, as sums come out
_GRAIN = 2e-4  # factors that are nearer to each other are taken as one


class Shortfall(NamedTuple):
    factors: Intervals  # by exchange: how many times as long it takes
    cuts: Intervals  # by bundle: it has nothing left in any plane


def shortfall(drill: Drill, faults: Faults, exposure: Exposure) -> Shortfall:
    """Faults of one bundle add up. Of those in different bundles, the worst for an exchange counts."""
    is_mrc, hits = drill.traffic[0].transport == "mrc", faults.hits
    hits = hits.where(exposure.bundle[hits.key] != NOBODY)
    amount, cost = faults.amount[hits.fault], costs.MRC_LOSS_FACTOR if is_mrc else costs.ROCE_LOSS_FACTOR
    is_slowed, is_lossy = faults.having("rate", "slow")[hits.fault], faults.having("loss")[hits.fault]
    kept = np.where(faults.having("slow")[hits.fault], 1 / np.maximum(amount, 1), amount / exposure.rate_bps[hits.key])
    is_avoided = is_lossy & is_mrc & (amount * cost > 1) & ~exposure.is_at_host[hits.key]
    is_out = faults.having("outage", "silence", DENIAL)[hits.fault] | is_avoided
    slowed = hits._replace(value=1 - np.minimum(1, kept)).where(is_slowed)
    lossy = hits._replace(value=amount * cost).where(is_lossy & ~is_avoided)
    out = hits.where(is_out)
    lost = out if exposure.is_hashed else Intervals.join(out, slowed)
    weakened, gone = _by_bundle(greatest(lost), exposure, is_weighted(drill.topology, drill.traffic[0]))
    if not is_mrc:  # BGP takes its time over a link that has come back
        back_s = Routing.of(drill.topology).back_s * (exposure.links[weakened.key] > 1)
        weakened = weakened._replace(end_s=weakened.end_s + back_s)
    found, tightness = spread(weakened, exposure.by_bundle)
    parts = [found._replace(value=found.value * tightness)]
    found, _ = spread(gone.where(gone.value <= _ALL), exposure.by_bundle)  # the hosts' links there are of no use either
    parts.append(found._replace(value=1 / (1 - found.value)))
    if exposure.is_hashed:
        found, tightness = spread(slowed, exposure.by_port)
        parts.append(found._replace(value=tightness / (1 - found.value)))
        found, _ = spread(lossy._replace(value=lossy.value / drill.traffic[0].qp.qps), exposure.by_port)
    else:
        bundles = exposure.bundle[lossy.key]
        shared = lossy._replace(key=bundles, value=lossy.value / (exposure.links[bundles] * exposure.planes))
        found, _ = spread(summed(shared), exposure.by_bundle)
    factors = Intervals.join(*parts, found._replace(value=1 + found.value))
    return Shortfall(greatest(factors.where(factors.value > 1 + _GRAIN)), unbroken(gone.where(gone.value > _ALL)))


def _by_bundle(lost: Intervals, exposure: Exposure, weighted: bool) -> tuple[Intervals, Intervals]:
    """From the share that each port has lost, to how many times as full its bundle is; and its share of lost planes.

    Planes are loaded evenly, so the weakest of those that are left sets the pace.
    """
    bundles, planes = exposure.bundle[lost.key], exposure.planes
    keys = bundles * planes + lost.key * planes // len(exposure.bundle)
    by_plane = summed(lost._replace(key=keys, value=lost.value / exposure.links[bundles]))
    by_plane = by_plane._replace(key=by_plane.key // planes)
    is_pooled = (by_plane.value > _ALL) | weighted
    shares = by_plane._replace(value=by_plane.value / planes)
    pooled = summed(shares.where(is_pooled))
    weakest, rest = greatest_and_rest(by_plane.where(~is_pooled))
    worth = leaning(1 - weakest.value, 1 - np.minimum(rest, weakest.value), planes)
    weakest = weakest._replace(value=np.where(exposure.links[weakest.key] > 1, 1 - worth, weakest.value))
    both = Intervals.join(pooled.where(pooled.value <= _ALL), weakest)
    found = summed(both._replace(value=-np.log1p(-both.value)))
    return found._replace(value=np.exp(found.value)), summed(shares.where(by_plane.value > _ALL))


def stragglers(step: HealthyStep, faults: Faults, hosts: int) -> Intervals:
    """By the step's columns. A lane computes at the pace of its slowest GPU."""
    columns, slow = np.full(hosts, NOBODY), np.flatnonzero(faults.having("slow"))
    for column, lane in enumerate(step.graph.lanes, len(step.span)):
        columns[lane] = column
    found = Intervals(columns[faults.host[slow]], faults.start_s[slow], faults.end_s[slow], faults.amount[slow], slow)
    return greatest(found.where(found.key != NOBODY))


def step_times(step: HealthyStep, factors: Intervals) -> Intervals:
    """From the factors of its columns, to its time wherever that is not the healthy one.

    Each distinct state is worked out once. The fault behind the column that costs most is to blame.
    """
    levels = np.round(np.log(factors.value) / _GRAIN).astype(np.int64)
    factors = factors._replace(value=np.exp(levels * _GRAIN))
    edges_s, ranks = np.unique(np.concatenate([factors.start_s, factors.end_s]), return_inverse=True)
    distinct, which = np.unique(factors.key << 32 | levels, return_inverse=True)
    marks = np.random.default_rng(0).integers(1 << 63, size=len(distinct), dtype=np.uint64)[which]
    np.add.at(changes := np.zeros(len(edges_s), np.uint64), ranks, np.concatenate([marks, -marks]))
    _, firsts, states = np.unique(np.cumsum(changes)[:-1], return_index=True, return_inverse=True)
    table = np.ones((step.columns, len(firsts)))
    for column in np.unique(factors.key):
        own = factors.where(factors.key == column)
        table[column] = pick(own.value, own.at(edges_s[firsts]), 1)
    weights: Values = step.seconds_with(1 + np.eye(step.columns)) - step.seconds + 1e-12
    worst = greatest(factors._replace(key=0 * factors.key, value=(factors.value - 1) * weights[factors.key]))
    blamed = pick(worst.fault, worst.at(edges_s[:-1]), NOBODY)
    found = Intervals(0 * blamed, edges_s[:-1], edges_s[1:], step.seconds_with(table)[states], blamed)
    return found.where(found.value > step.seconds * (1 + 1e-9))
