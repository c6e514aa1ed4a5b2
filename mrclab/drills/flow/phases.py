"""Turns a timeline into what it does to ports and to the routing's knowledge of them, and when."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from mrclab.drills.drill import Drill
from mrclab.drills.flow import costs
from mrclab.drills.flow.limits import MAX_PHASES
from mrclab.drills.plan import PlannedDenial, PlannedEvent, PlannedFault, beats
from mrclab.errors import BadInput
from mrclab.model.effects import other_ends, ports_hit
from mrclab.model.faults import CARRIER_KINDS, Fault
from mrclab.model.layout import Layout, Target
from mrclab.model.timers import BGP_TIMERS, BGP_UPDATE_S, bgp_scale, link_detection_s
from mrclab.model.topology import Topology
from mrclab.results.recording import TimelineEvent

# A dead port delivers nothing, and a dark one has no carrier either. Whoever sends into a shunned port knows better
# than to, and all switches know of a withdrawn one. A denied one is out by order. A slow host's runs are its number.
Kind = Literal["dead", "dark", "shunned", "withdrawn", "denied", "rate", "loss", "slow"]
Effect = Literal["outage", "silence", "rate", "loss", "slow", "none"]  # of a fault
_EFFECTS: dict[str, Effect] = {"rate": "rate", "slow": "slow", "delay": "none"}


class Phase(NamedTuple):
    start_s: float
    end_s: float
    kind: Kind
    runs: Sequence[range]  # the ids of the ports that send
    amount: float = 0.0


def phases_of(drill: Drill) -> list[Phase]:
    phases: list[Phase] = []
    for event in timeline_of(drill):
        if isinstance(event, PlannedDenial):
            phases.append(
                Phase(event.start_s, _end_s(event), "denied", both_ways(drill.layout.target(event.target).ends))
            )
        elif isinstance(event, PlannedFault):
            for phase in _of_fault(drill, event):
                phases += [phase] * (phase.start_s < min(phase.end_s, drill.duration_s) and bool(phase.runs))
                if len(phases) > MAX_PHASES:
                    raise BadInput(f"this timeline changes the fabric over {MAX_PHASES:,} times; flap less often")
    return phases


def events_of(drill: Drill, until_s: float) -> list[TimelineEvent]:
    """As a packet engine would have recorded them by then."""
    events = []
    for each in timeline_of(drill):
        if isinstance(each, PlannedFault):
            fault, words, undoing = each.fault, str(each.fault), ("heal", f"heal {each.fault}")
            begun = TimelineEvent(time_s=each.start_s, action="fault", text=words, kind=fault.kind, target=fault.target)
            begun.details = fault.as_json()
        elif isinstance(each, PlannedDenial):
            words, undoing = f"deny {each.target}", ("allow", f"allow {each.target}")
            begun = TimelineEvent(time_s=each.start_s, action="deny", text=words, target=each.target)
        else:
            continue
        events += [begun] * (each.start_s <= until_s)
        if (end_s := _end_s(each)) <= until_s:
            begun.end_s, (action, text) = end_s, undoing
            events.append(TimelineEvent(time_s=end_s, action=action, text=text, kind=begun.kind, target=begun.target))
    return sorted(events, key=lambda event: event.time_s)


def timeline_of(drill: Drill) -> Iterator[PlannedEvent]:
    """As on a lab, a part is denied once however often that is asked for, and the first end of a denial lifts it."""
    ends_s, denied_until_s = defaultdict[str, list[float]](list), dict[str, float]()
    for event in drill.timeline:
        if isinstance(event, PlannedDenial) and event.end_s is not None:
            ends_s[event.target].append(event.end_s)
    for event in drill.timeline:
        if not isinstance(event, PlannedDenial):
            yield event
        elif event.start_s >= denied_until_s.get(event.target, 0):
            end_s = min((each for each in ends_s[event.target] if each > event.start_s), default=None)
            denied_until_s[event.target] = _end_s(denial := replace(event, end_s=end_s))
            yield denial


def _end_s(event: PlannedFault | PlannedDenial) -> float:
    return math.inf if event.end_s is None else event.end_s


def both_ways(runs: Sequence[range]) -> list[range]:
    return [*runs, *map(other_ends, runs)]


def effect_of(fault: Fault) -> Effect:
    if fault.kind in ("loss", "corrupt") and fault.amounts[0] < 1:
        return "loss"
    return "outage" if fault.kind in CARRIER_KINDS else _EFFECTS.get(fault.kind, "silence")


def ports_affected(layout: Layout, fault: Fault, target: Target) -> list[range]:
    """The ids of the ports that send into it."""
    hit, effect = ports_hit(fault, target), effect_of(fault)
    if fault.kind == "miswire":  # each end gets frames that are meant for another, and drops them
        return both_ways([*target.ends, *layout.target(fault.value or "").ends])
    if effect == "outage" or (effect == "silence" and target.kind == "switch" and not fault.one_way):
        return both_ways(hit)
    return hit if effect == "rate" else [*map(other_ends, hit)]


class Routing(NamedTuple):
    """How long switches that choose the way take. BGP's timers are at their means, and without BGP they never end."""

    carrier_s: float  # until a switch sees that its link is down,
    silence_s: float  # or that it is silent
    neighbour_s: float  # from then until BGP has told its neighbours,
    everyone_s: float  # and all the rest
    back_s: float  # from the repair until the link is used again

    @staticmethod
    def of(topology: Topology) -> "Routing":
        if not topology.runs_bgp:
            return Routing(link_detection_s(topology), math.inf, math.inf, math.inf, 0.0)
        timers, scale = BGP_TIMERS, bgp_scale(topology)
        bfd_s, step_s = (timers.bfd_multiplier - 0.5) * timers.bfd_interval_ms / 1000, BGP_UPDATE_S * scale
        silence_s = (bfd_s if topology.bfd else timers.hold_s - timers.keepalive_s / 2) * scale
        back_s = timers.connect_retry_s / 2 * scale + step_s
        return Routing(link_detection_s(topology), silence_s, step_s, topology.tiers * step_s, back_s)


def _of_fault(drill: Drill, event: PlannedFault) -> Iterator[Phase]:
    fault, span, effect = event.fault, (event.start_s, _end_s(event)), effect_of(event.fault)
    runs = ports_affected(drill.layout, fault, target := drill.layout.target(fault.target))
    if effect == "slow" and target.node is not None:
        yield Phase(*span, "slow", [range(target.node.index, target.node.index + 1)], fault.amounts[0])
    elif effect in ("rate", "loss"):
        yield Phase(*span, "rate" if effect == "rate" else "loss", runs, fault.amounts[0])
    elif effect == "outage":
        for beat in beats(fault, *span, drill.duration_s):
            yield from _outage(drill, beat, runs)
    elif effect == "silence":
        yield from _silence(drill, span, runs, target)


def _outage(drill: Drill, span: tuple[float, float], runs: list[range]) -> Iterator[Phase]:
    (start_s, end_s), topology, inner = span, drill.topology, _inner(drill, runs)
    yield Phase(*span, "dead", runs)
    yield Phase(*span, "dark", runs)
    if _is_mrc(drill):
        yield Phase(start_s, end_s + costs.RESTORE_RTTS * topology.round_trip_s, "shunned", inner)
    elif (noticed_s := start_s + (routing := Routing.of(topology)).carrier_s) < end_s:
        yield Phase(noticed_s, end_s, "shunned", inner)
        yield from _withdrawal(routing, noticed_s, end_s, inner)


def _silence(drill: Drill, span: tuple[float, float], runs: list[range], target: Target) -> Iterator[Phase]:
    """A silent switch keeps its sessions."""
    (start_s, end_s), topology = span, drill.topology
    yield Phase(*span, "dead", runs)
    if _is_mrc(drill):
        yield Phase(start_s, end_s + costs.RESTORE_RTTS * topology.round_trip_s, "shunned", runs)
    elif target.kind == "link" and (noticed_s := start_s + (routing := Routing.of(topology)).silence_s) < end_s:
        yield from _withdrawal(routing, noticed_s, end_s, both_ways(_inner(drill, runs)))


def _withdrawal(routing: Routing, noticed_s: float, end_s: float, runs: list[range]) -> Iterator[Phase]:
    yield Phase(noticed_s + routing.neighbour_s, end_s + routing.back_s, "shunned", runs)
    yield Phase(noticed_s + routing.everyone_s, end_s + routing.back_s + routing.neighbour_s, "withdrawn", runs)


def _inner(drill: Drill, runs: list[range]) -> list[range]:
    return [run for run in runs if not drill.layout.port_at(run[0]).link.to_host]


def _is_mrc(drill: Drill) -> bool:
    return drill.traffic[0].transport == "mrc"
