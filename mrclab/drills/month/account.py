"""Puts each second of a job down to training or to a cause of loss, and each loss down to a fault."""

from typing import NamedTuple

import numpy as np

from mrclab.drills.flow.arrays import Numbers, Values, sums
from mrclab.drills.month.healthy import HealthyStep
from mrclab.drills.month.intervals import NOBODY, Intervals, counting, pick
from mrclab.drills.month.restarts import Life
from mrclab.jobs.training import Recovery
from mrclab.results.month_series import USES

_KEPT, _CHECKPOINT, _LOST = range(3)


class Troubles(NamedTuple):
    stalls: Intervals
    straggling: Intervals  # the step's time with the stragglers alone,
    slowed: Intervals  # and with the network's faults too


class Account(NamedTuple):
    seconds: Values  # by use, in the order of USES, and by bin
    worst_step_s: Values  # by bin
    cost_s: Values  # by fault
    stall_s: Values  # likewise, the part of that in which the job stood still


def account_of(
    life: Life, recovery: Recovery, step: HealthyStep, troubles: Troubles, is_crash: Numbers, bins_s: Values
) -> Account:
    """`is_crash` is by fault. Work that a failure undoes is put down to that failure, whatever else held it up."""
    phases = _phases(life, recovery)
    edges_s = np.unique(np.concatenate([bins_s, *(times for each in (phases, *troubles) for times in each[1:3])]))
    edges_s = edges_s[(bins_s[0] <= edges_s) & (edges_s <= bins_s[-1])]
    starts_s, seconds = edges_s[:-1], np.diff(edges_s)
    phase, stall, straggling, slowed = (each.at(starts_s) for each in (phases, *troubles))
    doing, undone_by = pick(phases.value, phase, _LOST), pick(phases.fault, phase, NOBODY)
    kept_s, lost_s = seconds * (doing == _KEPT), seconds * (doing == _LOST)
    running_s, by_crash = kept_s * (stall == NOBODY), pick(is_crash, undone_by, 1)
    lone_s = pick(troubles.straggling.value, straggling, step.seconds)
    step_s = np.maximum(lone_s, pick(troubles.slowed.value, slowed, step.seconds))
    useful_s = running_s * step.seconds / step_s
    uses = {
        "training": useful_s * (1 - step.network_share),
        "healthy_network": useful_s * step.network_share,
        "slowdowns": running_s * step.seconds / lone_s - useful_s,
        "stalls": kept_s - running_s,
        "network_restarts": lost_s * (1 - by_crash),
        "other_restarts": lost_s * by_crash,
        "stragglers": running_s * (1 - step.seconds / lone_s),
        "checkpoints": seconds * (doing == _CHECKPOINT),
    }

    def by_fault(faults: Numbers, amounts_s: Values) -> Values:
        return sums(faults + 1, amounts_s, len(is_crash) + 1)[1:]

    stall_s = by_fault(pick(troubles.stalls.fault, stall, NOBODY), uses["stalls"])
    cost_s = stall_s + by_fault(undone_by, lost_s)
    cost_s += by_fault(pick(troubles.slowed.fault, slowed, NOBODY), uses["slowdowns"])
    cost_s += by_fault(pick(troubles.straggling.fault, straggling, NOBODY), uses["stragglers"])
    firsts = np.searchsorted(starts_s, bins_s[:-1])
    held_s = pick(troubles.stalls.end_s - troubles.stalls.start_s, stall, 0)
    worst_s = np.maximum.reduceat((step_s + held_s) * (doing == _KEPT), firsts)
    return Account(np.array([np.add.reduceat(uses[use], firsts) for use in USES]), worst_s, cost_s, stall_s)


def _phases(life: Life, recovery: Recovery) -> Intervals:
    """Its whole time in order, with what it was doing as the value. What it has at the very end is kept."""
    stops_s = np.array([*(stop.time_s for stop in life.stops), life.end_s])
    faults = np.array([*(stop.fault for stop in life.stops), NOBODY])
    starts_s = np.minimum(life.starts_s, stops_s)
    every_s = min(recovery.checkpoint_every_s, 2 * life.end_s)
    cycles = ((stops_s - starts_s) // (cycle_s := every_s + recovery.checkpoint_s)).astype(np.int64)
    saved_s = starts_s + cycles * cycle_s
    cycles[-1] += 1
    run, number = counting(cycles)
    begun_s, nobody = starts_s[run] + number * cycle_s, np.full(len(run), NOBODY)
    times_s = np.minimum([begun_s, begun_s + every_s, begun_s + cycle_s], stops_s[run])
    found = Intervals.join(
        Intervals(nobody, times_s[0], times_s[1], np.full(len(run), float(_KEPT)), nobody),
        Intervals(nobody, times_s[1], times_s[2], np.full(len(run), float(_CHECKPOINT)), nobody),
        Intervals(faults[:-1], saved_s[:-1], starts_s[1:], np.full(len(life.stops), float(_LOST)), faults[:-1]),
    )
    found = found.where(found.start_s < found.end_s)
    found = found.where(np.argsort(found.start_s, kind="stable"))
    return found._replace(end_s=np.append(found.start_s[1:], life.end_s)[: len(found.key)])  # as sums may leave gaps
