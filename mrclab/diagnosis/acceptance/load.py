"""Latency and plane balance while every host of a group writes to the next."""

import statistics
from collections.abc import Sequence

from mrclab.diagnosis.acceptance.capacity import Pair
from mrclab.diagnosis.acceptance.results import CheckResult
from mrclab.diagnosis.acceptance.validator import Validator
from mrclab.diagnosis.classes import PROBE_BYTES, ProbeClass
from mrclab.diagnosis.findings import Finding
from mrclab.diagnosis.loops import Loop, loop_through
from mrclab.diagnosis.prober import Prober
from mrclab.model.drawing import MAX_HOPS_FROM_HOSTS
from mrclab.model.topology import HOSTS_DELAY_RTTS
from mrclab.units import format_time
from mrclab.workloads.stream import Stream
from nic_agent.codec.wire import DSCP_NO_TRIM

MEAN_WAIT, WORST_WAIT = 1.5, 3.0  # in queues, as round trips
ANSWERED = 0.75  # of the probes; a full queue drops them
BALANCE = 0.8  # a NIC's least busy plane against its busiest
_WARM_UP_PERIODS, _MEASURED_PERIODS = 4, 10


def ring(hosts: Sequence[str]) -> list[Pair]:
    return list(zip(hosts, [*hosts[1:], hosts[0]], strict=True))


def check_latency(validator: Validator, hosts: Sequence[str]) -> CheckResult:
    """Probes of the data class follow each path of the load, turn before its last leaf, and come back."""
    if not validator.shaped:
        return CheckResult("latency under load", "unlimited links have no queues", skipped=True)
    loops, waits_s = _loops(validator, hosts), []
    stretch, queue_stretches = validator.stretch(ring(hosts)), [_queue_stretch(validator, loop) for loop in loops]
    with validator.running(Stream(validator.lab, *pair) for pair in ring(hosts)), Prober(validator.lab) as prober:
        validator.run_for(_WARM_UP_PERIODS * stretch)
        for _ in range(_MEASURED_PERIODS):
            waits_s.append(prober.queue(loops, ProbeClass(DSCP_NO_TRIM, PROBE_BYTES)))
            prober.send()
            validator.run_for(stretch)
        validator.run_for((WORST_WAIT + 1) * max(queue_stretches, default=1))
        prober.collect()
    faults, probes = [], [probe for row in waits_s for probe in zip(loops, queue_stretches, row, strict=True)]
    for host in hosts:
        own = [(wait_s, validator.period_s * factor) for loop, factor, wait_s in probes if loop.host == host]
        back = [wait_s for wait_s, _ in own if wait_s is not None]
        queues = [wait_s / queue_s for wait_s, queue_s in own if wait_s is not None]
        if len(back) < ANSWERED * len(own):
            faults.append(Finding(host, "congested", f"only {len(back)} of its {len(own)} probes came back under load"))
        elif back and (statistics.fmean(queues) > MEAN_WAIT or max(queues) > WORST_WAIT):
            waits = f"{format_time(statistics.fmean(back))} on average and {format_time(max(back))} at worst"
            faults.append(Finding(host, "congested", f"its packets queue for {waits}"))
    times_s = [_idle_s(validator, loop) + wait_s for loop, _, wait_s in probes if wait_s is not None]
    if not times_s:
        return CheckResult("latency under load", "no probe came back", faults, skipped=True)
    mean_s, worst_s = statistics.fmean(times_s), max(times_s)
    cable_s, lost = statistics.fmean(_idle_s(validator, loop) for loop in loops), len(probes) - len(times_s)
    summary = f"one way: mean {format_time(mean_s)}, worst {format_time(worst_s)}, idle {format_time(cable_s)}"
    figures = {"mean_s": mean_s, "worst_s": worst_s, "idle_s": cable_s, "probes": len(times_s) + lost, "lost": lost}
    return CheckResult("latency under load", summary, faults, figures)


def check_balance(validator: Validator, hosts: Sequence[str]) -> CheckResult:
    """By the counters of the hosts' ports. A plane with a part left out is meant to carry less."""
    planes = validator.capacity.whole_planes
    if len(planes) < 2:
        return CheckResult("plane balance", "there are not two whole planes to compare", skipped=True)
    stretch = validator.stretch(ring(hosts))
    with validator.running(Stream(validator.lab, *pair) for pair in ring(hosts)):
        validator.run_for(_WARM_UP_PERIODS * stretch)
        before = validator.lab.port_counters()
        validator.run_for(_MEASURED_PERIODS * stretch)
        after = validator.lab.port_counters()
    shares: dict[str, float] = {}
    for host in hosts:
        sent = {port: after[port].tx_bytes - before[port].tx_bytes for port in (f"{host}:p{p}" for p in planes)}
        shares |= {port: count / max(1, *sent.values()) for port, count in sent.items()}
    faults = [
        Finding(port, "unbalanced", f"it carries {share:.0%} of what its NIC's busiest port does")
        for port, share in shares.items()
        if share < BALANCE and validator.shaped
    ]
    least = min(shares.values())
    return CheckResult("plane balance", f"each NIC's planes are within {1 - least:.1%}", faults, {"least_share": least})


def _loops(validator: Validator, hosts: Sequence[str]) -> list[Loop]:
    layout, loops = validator.lab.layout, []
    for host, peer in ((layout.host(source), layout.host(destination)) for source, destination in ring(hosts)):
        for near, far in layout.shape.port_pairs(host, peer):
            for way in validator.capacity.ways(near.peer.node, far.peer.node):
                onward = (port.peer.node for port in way.ports if port.peer.node.kind != "leaf")
                out = [near.peer.node, *onward][:MAX_HOPS_FROM_HOSTS]
                loops.append(loop_through(layout, host, [*out, *reversed(out[:-1])]))
    return [loop for loop in dict.fromkeys(loops) if validator.capacity.gone.isdisjoint(p.link for p in loop.ports)]


def _queue_stretch(validator: Validator, loop: Loop) -> float:
    """A long link has a longer queue, and a loop of more than four links has more queues."""
    topology = validator.lab.topology
    queue_s = max(topology.bdp_bytes(8, port.link.delay_s) for port in loop.ports)  # at a byte a second
    return validator.stretch_over(loop.ports, queue_s) * max(1, len(loop.ports) / 4)


def _idle_s(validator: Validator, loop: Loop) -> float:
    """What the model adds to a packet that takes these links, and does not add to a probe."""
    return HOSTS_DELAY_RTTS * validator.lab.topology.round_trip_s + sum(port.link.delay_s for port in loop.ports)
