"""Notes on the timers that a run's figures turned on, and on a congestion control that had no time to settle."""

from collections.abc import Iterator
from dataclasses import replace

from mrclab.model.denials import is_inner
from mrclab.model.faults import CARRIER_KINDS
from mrclab.model.timers import link_detection_s, port_remap_s
from mrclab.model.topology import Topology
from mrclab.results.metrics.table import METRICS
from mrclab.results.questions import Facts, Selection
from mrclab.results.recording import FlowSeries
from mrclab.results.wording import listed
from mrclab.units import format_time

TURNED_ON, UNSETTLED = "This result turned on", "DCQCN had not settled"  # by which a sweep finds them
SETTLING_S = 6e-3  # at real scale: twenty of DCQCN's usual increase timers
_STEADY = 0.05  # the most by which goodput may still change from one quarter of that time to the next
OTHER_TIMERS = {
    "tight": "`timers: deployed` has the far longer ones of real clusters, where a RoCE QP waits 4.3 s",
    "deployed": "`timers: tight` has timeouts of a few round trips, and switches and NICs that react as quickly",
}


def timer_notes(facts: Facts, duration_s: float) -> Iterator[str]:
    topology, whole = facts.layout.topology, Selection(None, None, (0.0, duration_s))
    if timers := [*_timers_that_ran(facts, whole)]:
        setting = topology.timers
        yield f"{TURNED_ON} {listed(timers, most=6)}, under `timers: {setting}`. {OTHER_TIMERS[setting]}."
    yield from _unsettled(facts)


def _timers_that_ran(facts: Facts, whole: Selection) -> Iterator[str]:
    layout, traffic = facts.layout, facts.series.traffic
    has_waited = any(each.hung_s is not None or (each.rates and each.rates.waited) for each in traffic)
    if whole.measure(METRICS["timeouts"], facts) or has_waited:
        yield "the timeout of its QPs"
    outages = [each.target or "" for each in facts.events if each.action == "fault" and each.kind in CARRIER_KINDS]
    links = [link for name in dict.fromkeys(outages) for link in layout.target(name).typical_links]
    if (wait_s := link_detection_s(layout.topology)) and not all(link.to_host for link in links):
        yield f"the {_real(wait_s, layout.topology)} that switches take to notice a dead link"
    is_edge = not all(is_inner(layout, name) for name in dict.fromkeys(outages))
    topology = layout.topology
    ports = max(len(host.ports) for host in layout.hosts) if topology.is_drawn else topology.planes
    if (wait_s := port_remap_s(topology)) and is_edge and ports > 1:
        yield f"the {_real(wait_s, layout.topology)} that a NIC takes to do without a port"
    if any(each.action == "routing" for each in facts.events):
        yield "the timers of BGP"
    if layout.topology.pfc and whole.measure(METRICS["watchdog_trips"], facts):
        yield "PFC's watchdog"


def _real(time_s: float, topology: Topology) -> str:
    return format_time(time_s / (topology.slow_motion or 1))


def _unsettled(facts: Facts) -> Iterator[str]:
    """It has settled once it has had its time since the latest traffic was first cut, and goodput has levelled out."""
    topology = facts.layout.topology
    cut = [
        (min(times), each.end_s)
        for each in facts.series.traffic
        if (times := [time_s for time_s in map(_first_cut_s, each.flows) if time_s is not None])
    ]
    if not cut:
        return
    start_s, end_s = max(start_s for start_s, _ in cut), max(end_s for _, end_s in cut)
    ran = f"{UNSETTLED}: the traffic ran for at most {_real(end_s - start_s, topology)} after its first cut"
    if end_s - start_s < SETTLING_S * (topology.slow_motion or 1):
        yield f"{ran}, and it needs {format_time(SETTLING_S)} or more. Longer traffic may fare differently."
        return
    quarter_s = (end_s - start_s) / 4
    last = Selection(None, None, (end_s - quarter_s, end_s))
    before = replace(last, window=(end_s - 2 * quarter_s, end_s - quarter_s))
    late, early = (each.measure(METRICS["goodput"], facts) for each in (last, before))
    is_calm = all(each.time_s < start_s for each in facts.events) and not any(t.finished for t in facts.series.traffic)
    if is_calm and late and early and abs(late / early - 1) > _STEADY:
        yield f"{ran}, and its goodput still changed by {abs(late / early - 1):.0%} in the last quarter of that."


def _first_cut_s(flow: FlowSeries) -> float | None:
    """The last sample before it."""
    for name, totals in flow.counters.items():
        if name.startswith("dcqcn") and name.endswith(".cuts") and totals[-1]:
            return flow.time_s[max(0, next(index for index, total in enumerate(totals) if total) - 1)]
    return None
