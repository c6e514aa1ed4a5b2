"""Changes a drill that was written for MRC so that it means the same on another design."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from mrclab.drills.drill import Drill
from mrclab.drills.fault_rates import FaultRate
from mrclab.drills.plan import PlannedDenial, PlannedEvent, PlannedFault, PlannedTraffic, TcpFlow, beats
from mrclab.model.algorithms import ALGORITHM_KEYS
from mrclab.model.denials import is_inner
from mrclab.model.designs import Design, merged_planes
from mrclab.model.faults import CARRIER_KINDS, Fault, make_fault
from mrclab.model.groups import is_group
from mrclab.model.layout import Layout, layout_of
from mrclab.model.splits import splits_a_plane
from mrclab.model.three_tiers import same_parts
from mrclab.results.questions import Question, Selection
from switch_agent.config import Match

_PLANE = re.compile(r"\bp([0-9])\b")
_PLANES = re.compile(r"\bp([0-9]\b|\[[^]]*\])")  # as a pattern may name them
_OUTAGES = (*CARRIER_KINDS, "blackhole")
_DEGRADATIONS = ("rate", "loss", "corrupt")


def counterpart(drill: Drill, design: Design, same_share: bool, drains: bool = True) -> Drill:
    """With `same_share`, a design with one plane gets faults that cost it the same share of capacity, if any can.

    With `drains`, a design whose switches choose the way has what is denied above its leaves drained.
    """
    topology = design.fabric(drill.topology)
    timeline = drill.timeline
    if design.routing != "srv6":  # maps and the other denials need source routes
        drained = [event for event in timeline if drains and _is_inner_denial(drill.layout, event)]
        timeline = [event for event in timeline if isinstance(event, PlannedFault) or event in drained]
    if not topology.pfc:
        timeline = [e for e in timeline if not (isinstance(e, PlannedFault) and e.fault.kind == "pause-storm")]
    is_reshaped = (topology.planes, topology.tiers) != (drill.topology.planes, drill.topology.tiers)
    traffic = [_traffic(each, design, is_reshaped) for each in drill.traffic]
    rates = tuple(rate for rate in drill.rates if topology.pfc or rate.kind != "pause-storm")
    changed = replace(drill, timeline=timeline, traffic=traffic, rates=rates)
    if topology.planes != drill.topology.planes:
        changed = _in_one_plane(changed, same_share)
    if topology.tiers != drill.topology.tiers:
        changed = _in_three_tiers(changed, layout_of(topology))
    return replace(changed, topology=topology)


def in_all_planes(drill: Drill) -> Drill | None:
    """The drill with each outage and denial above the leaves repeated in every plane. None if that changes nothing.

    One plane cannot lose an eighth of a link. So this is how eight planes come to lose the same share as it does.
    """
    faults = [event for event in drill.timeline if isinstance(event, PlannedFault)]
    pooled, planes = set(_poolable(drill, faults)), range(drill.topology.planes)
    timeline: list[PlannedEvent] = []
    for event in drill.timeline:
        if isinstance(event, PlannedFault) and _is_inner_outage(drill.layout, event.fault) and event not in pooled:
            timeline += [_in_plane(drill.layout, event, plane) for plane in planes]
        elif isinstance(event, PlannedDenial) and _is_inner_denial(drill.layout, event):
            timeline += [replace(event, target=_PLANE.sub(f"p{plane}", event.target)) for plane in planes]
        else:
            timeline.append(event)
    timeline = list(dict.fromkeys(timeline))
    return None if set(timeline) == set(drill.timeline) else replace(drill, timeline=timeline)


def _in_one_plane(drill: Drill, same_share: bool) -> Drill:
    """Each link of which has the rate of that link in all planes together."""
    topology = merged_planes(drill.topology)
    layout, faults = layout_of(topology), [event for event in drill.timeline if isinstance(event, PlannedFault)]
    pooled = _poolable(drill, faults) if same_share else []
    timeline: list[PlannedEvent] = [*_pool(drill, layout, pooled)]
    timeline[:0] = [_in_plane(layout, each, 0, drill.topology.planes) for each in faults if each not in pooled]
    timeline += dict.fromkeys(
        replace(event, target=_PLANE.sub("p0", event.target))
        for event in drill.timeline
        if isinstance(event, PlannedDenial) and _is_inner_denial(drill.layout, event)
    )
    timeline.sort(key=lambda event: event.start_s)
    moved = _with_questions(replace(drill, timeline=timeline), lambda target: _PLANES.sub("p0", target))
    rates = tuple(_rate_in_one_plane(drill, each) for each in drill.rates)
    return replace(moved, topology=topology, rates=rates)


def _rate_in_one_plane(drill: Drill, rate: FaultRate) -> FaultRate:
    """A group has other members there, each of which fails as often."""
    value = _value_in_plane(rate.fault(drill.layout), 0, drill.topology.planes)
    return replace(rate, among=_PLANES.sub("p0", rate.among), value=value)


def _in_three_tiers(drill: Drill, layout: Layout) -> Drill:
    """A question about a spine goes to that of the first pod."""
    parts, timeline = partial(same_parts, drill.layout, layout), list[PlannedEvent]()
    for event in drill.timeline:
        if isinstance(event, PlannedFault):
            fault = event.fault
            value = parts(fault.value or "")[0] if fault.kind == "miswire" else fault.value
            timeline += [_moved(layout, event, name, value) for name in parts(fault.target)]
        elif isinstance(event, PlannedDenial):
            timeline += [replace(event, target=layout.target(name).name) for name in parts(event.target)]
        else:
            timeline.append(event)
    rates = tuple(
        each if is_group(layout, each.among) else replace(each, among=parts(each.among)[0]) for each in drill.rates
    )
    return _with_questions(replace(drill, timeline=timeline, rates=rates), lambda target: parts(target)[0])


def _is_inner_denial(layout: Layout, event: PlannedEvent) -> bool:
    return isinstance(event, PlannedDenial) and is_inner(layout, event.target)


def unequal_faults(drill: Drill) -> list[Fault]:
    """Those that no fault of a single plane can match: the loss of one of a host's ports, or of its leaves."""
    layout = drill.layout
    one_plane = [fault for fault in drill.faults if _PLANE.search(fault.target) and not fault.match]
    return [f for f in one_plane if f.kind == "miswire" or (f.kind in _OUTAGES and not _is_inner_outage(layout, f))]


def _traffic(traffic: PlannedTraffic, design: Design, is_reshaped: bool) -> PlannedTraffic:
    keeps_paths = design.routing == "srv6" and not is_reshaped

    if isinstance(load := traffic.load, TcpFlow):
        return replace(
            traffic, load=replace(load, via=load.via if keeps_paths else None, over=load.over and design.transport)
        )
    changes: dict[str, Any] = {"transport": design.transport, "qps": design.qps or traffic.qp.qps}
    if traffic.transport == "roce":  # its controller is RoCE's, and the design chooses that
        changes["congestion_control"] = None
    if design.transport != "mrc":
        changes |= dict.fromkeys(("evs", *ALGORITHM_KEYS))
    changes |= dict.fromkeys(dict(design.algorithms))  # the fabric's then count
    unpinned: dict[str, Any] = {} if keeps_paths else {"pins": ()}
    return replace(traffic, qp=replace(traffic.qp, **changes), load=replace(load, **unpinned))


def _with_questions(drill: Drill, new_target: Callable[[str], str]) -> Drill:
    def moved(selection: Selection) -> Selection:
        return replace(selection, target=selection.target and new_target(selection.target))

    def asked(each: Question) -> Question:
        return replace(each, selection=moved(each.selection), baseline=each.baseline and moved(each.baseline))

    def watched(event: PlannedEvent) -> PlannedEvent:
        if isinstance(event, PlannedDenial) and event.when:
            return replace(event, when=replace(event.when, question=asked(event.when.question)))
        return event

    expectations, reports = [*map(asked, drill.expectations)], [*map(asked, drill.reports)]
    return replace(drill, expectations=expectations, reports=reports, timeline=[*map(watched, drill.timeline)])


def _in_plane(layout: Layout, event: PlannedFault, plane: int, faster: int = 1) -> PlannedFault:
    """The same place in another plane. On links that are `faster`, a slowed one keeps the same share of its rate."""
    fault = event.fault
    target, value = _PLANE.sub(f"p{plane}", fault.target), _value_in_plane(fault, plane, faster)
    return _moved(layout, event, target, value)


def _moved(layout: Layout, event: PlannedFault, target: str, value: str | None) -> PlannedFault:
    fault = event.fault
    return replace(event, fault=make_fault(layout, fault.kind, target, value, fault.one_way, match=fault.match))


def _value_in_plane(fault: Fault, plane: int, faster: int) -> str | None:
    value = f"{fault.amounts[0] * faster:f}bit" if fault.kind == "rate" else fault.value
    return value and _PLANE.sub(f"p{plane}", value)


def _is_inner_outage(layout: Layout, fault: Fault) -> bool:
    """Whether it takes out a link between switches, a switch above the leaves, or a whole plane."""
    target = layout.target(fault.target)
    inner = target.kind == "plane" or not any(link.to_host for link in target.typical_links)
    return fault.kind in _OUTAGES and inner and not fault.match


def _poolable(drill: Drill, faults: Sequence[PlannedFault]) -> list[PlannedFault]:
    """The faults of one plane that become a lesser fault of the one link which stands for that link in all planes.

    An outage stays one, since what a design does about it is the point, unless it would then cut hosts off.
    """
    layout = drill.layout
    inner = [each for each in faults if _is_inner_outage(layout, each.fault)]
    lesser = [each for each in faults if each.fault.kind in _DEGRADATIONS or each.fault.match]
    pooled = [each for each in lesser if _PLANE.search(each.fault.target)]
    if drill.topology.link_rate_bps is None:  # nothing can be slowed
        return pooled

    def cut_off(outages: list[PlannedFault]) -> bool:
        return splits_a_plane(layout, (_PLANE.sub("p0", each.fault.target) for each in outages))

    for moment_s in {each.start_s for each in inner} if cut_off(inner) else ():
        if cut_off(active := [each for each in inner if _holds(each, moment_s)]):
            pooled += active
    return list(dict.fromkeys(pooled))


def _holds(event: PlannedFault, moment_s: float) -> bool:
    return event.start_s <= moment_s < (math.inf if event.end_s is None else event.end_s)


def _pool(drill: Drill, layout: Layout, faults: Sequence[PlannedFault]) -> Iterator[PlannedFault]:
    """For each place and kind, one fault at a time, whose amount is that of all planes together."""
    groups: dict[tuple[str, str, bool, Match | None], list[PlannedFault]] = {}
    parts = (part for event in faults for part in _by_link_rate(drill.layout, event))
    for each in (phase for event in parts for phase in _phases(event, drill.duration_s)):
        fault = each.fault
        kind = fault.kind if fault.kind not in _OUTAGES else "loss" if fault.match else "rate"
        groups.setdefault((kind, _PLANE.sub("p0", fault.target), fault.one_way, fault.match), []).append(each)
    planes = drill.topology.planes
    for (kind, place, one_way, match), members in groups.items():
        full_bps = drill.layout.target(place).typical_links[0].rate_bps or 1
        moments = sorted({edge for each in members for edge in (each.start_s, each.end_s) if edge is not None})
        for start_s, end_s in zip(moments, [*moments[1:], None], strict=True):
            kept = [1.0] * planes  # the share of each plane's packets or rate
            for fault in (each.fault for each in members if _holds(each, start_s)):
                plane = int(_PLANE.findall(fault.target)[0])
                if kind != "rate":
                    kept[plane] *= 1 - fault.amounts[0] if fault.amounts else 0
                else:
                    kept[plane] = min(kept[plane], fault.amounts[0] / full_bps if fault.kind == "rate" else 0)
            if kind == "rate" and not any(kept):
                yield PlannedFault(start_s, end_s, make_fault(layout, "blackhole", place, None, one_way))
            elif min(kept) < 1:
                value = f"{sum(kept) * full_bps:f}bit" if kind == "rate" else f"{1 - sum(kept) / planes:.10%}"
                yield PlannedFault(start_s, end_s, make_fault(layout, kind, place, value, one_way, match=match))


def _by_link_rate(layout: Layout, event: PlannedFault) -> list[PlannedFault]:
    """One rate cannot be the same share of links that differ. So a fault of their rate becomes one for each."""
    fault, target = event.fault, layout.target(event.fault.target)
    if fault.match or fault.kind in ("loss", "corrupt") or len({link.rate_bps for link in target.typical_links}) == 1:
        return [event]
    ends = [port for link in target.links for port in link.ports]
    named = (port for port in ends if (port.node is target.node if fault.one_way else port is port.link.lower))
    return [replace(event, fault=replace(fault, target=port.name)) for port in named]


def _phases(event: PlannedFault, duration_s: float) -> Iterator[PlannedFault]:
    """A flap as its times down; any other fault as it is."""
    if event.fault.kind != "flap":
        yield event
        return
    until_s = duration_s if event.end_s is None else event.end_s
    for start_s, end_s in beats(event.fault, event.start_s, until_s, math.inf):
        yield replace(event, start_s=start_s, end_s=end_s)
