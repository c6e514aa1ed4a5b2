"""When a job stands still because its packets run into a fault, and when it gives up."""

import math
from typing import NamedTuple

import numpy as np

from mrclab.drills.drill import Drill
from mrclab.drills.flow import costs
from mrclab.drills.flow.arrays import Flags, Numbers
from mrclab.drills.flow.phases import Routing
from mrclab.drills.flow.retries import Retries
from mrclab.drills.month.exposure import Exposure
from mrclab.drills.month.faults import Faults
from mrclab.drills.month.healthy import HealthyStep
from mrclab.drills.month.intervals import NOBODY, Intervals, greatest, ranked, spread
from mrclab.model.timers import port_remap_s

BLOCKED, MISSED, REMAPPED = 0, 1, 2  # nothing gets through; MRC loses a packet, and goes round; its NIC stops


class Stalls(NamedTuple):
    spans: Intervals  # in order, and without overlaps
    failures: Intervals  # from when it stops until its way is back, with the time at which it gives up; one a fault


def obstacles(drill: Drill, faults: Faults, exposure: Exposure, cuts: Intervals) -> Intervals:
    """By exchange, the times in which it would run into a fault if it sent. The value says what it would meet."""
    topology, hits = drill.topology, faults.hits
    hits = hits.where(faults.is_reached & faults.having("outage", "silence")[hits.fault])
    is_outage, is_at_host = faults.having("outage")[hits.fault], exposure.is_at_host[hits.key]
    if drill.traffic[0].transport == "mrc":
        remaps = is_outage & is_at_host  # a NIC sees that by itself
        wait_s = port_remap_s(topology) * (topology.planes > 1) * (hits.start_s > drill.traffic[0].start_s)
        end_s = np.where(remaps, hits.start_s + wait_s, hits.end_s)
        met = hits._replace(end_s=end_s, value=np.where(remaps, REMAPPED, MISSED).astype(np.float64))
    else:
        routing, has_twin = Routing.of(topology), exposure.has_twin[hits.key] & exposure.is_hashed
        is_local = exposure.goes_up[hits.key] | has_twin
        silence_s = np.where(faults.on("link", "transceiver")[hits.fault], routing.silence_s, math.inf)
        told_s = np.where(is_local, np.where(is_outage, 0, routing.neighbour_s), routing.everyone_s)
        wait_s = np.where(is_at_host, math.inf, np.where(is_outage, routing.carrier_s, silence_s) + told_s)
        met = hits._replace(end_s=np.minimum(hits.end_s, hits.start_s + wait_s), value=0 * hits.value)
    if exposure.is_hashed:
        found = spread(met, exposure.takers)[0]
    else:
        met = met._replace(key=exposure.bundle[met.key])
        found = spread(_distinct(met.where(met.key != NOBODY)), exposure.by_bundle)[0]
    return _distinct(Intervals.join(found, spread(cuts._replace(value=0 * cuts.value), exposure.by_bundle)[0]))


def _distinct(intervals: Intervals) -> Intervals:
    return intervals.where(ranked(intervals)[0])


def stalls_of(drill: Drill, step: HealthyStep, met: Intervals, start_s: float, timeout_s: float) -> Stalls:
    """A fault finds the job where it would be in its step if nothing had held it up. Slack hides some of it."""
    rtt_s, retries = drill.topology.round_trip_s, Retries(drill.topology, transport := drill.traffic[0].transport)
    met = met._replace(start_s=np.maximum(met.start_s, start_s))
    wait_s, slack_s = step.next_send(met.key, (met.start_s - start_s) % step.seconds)
    is_hit: Flags = met.start_s + wait_s < met.end_s
    met, since_s, slack_s = met.where(is_hit), (met.start_s + wait_s)[is_hit], slack_s[is_hit]
    if transport == "mrc":
        resume_s = np.where(met.value == MISSED, since_s, met.end_s) + costs.RECOVERY_RTTS * rtt_s
    else:
        resume_s = since_s + rtt_s + retries.next_s(met.end_s - since_s - rtt_s)
    gives_up = (met.value != MISSED) & (met.end_s - since_s >= retries.give_up_s)
    fail_s = np.minimum(np.where(gives_up, since_s + retries.give_up_s, math.inf), since_s + slack_s + timeout_s)
    fails = gives_up | (fail_s < resume_s)
    spans = met._replace(key=0 * met.key, start_s=since_s + slack_s, end_s=resume_s).where(~fails)
    failures = met._replace(start_s=np.minimum(since_s + slack_s, fail_s), value=fail_s).where(fails)
    order: Numbers = np.argsort(failures.start_s, kind="stable")
    firsts = order[np.unique(failures.fault[order], return_index=True)[1]]
    return Stalls(greatest(spans._replace(value=-spans.start_s)), failures.where(firsts))
