"""The metrics of the fabric: what its ports counted, and what the timeline did to it."""

import math
from collections import defaultdict
from collections.abc import Iterator

from mrclab.model.capacity import capacity_left
from mrclab.model.effects import Effects, EffectsLedger
from mrclab.model.faults import CARRIER_KINDS, fault_from_json
from mrclab.results.metrics.traffic import running
from mrclab.results.view import View, ports_of, ratio

_OUTAGES = (*CARRIER_KINDS, "blackhole")


def link_use(view: View) -> float | None:
    """A frame counts whole once it has left its queue, even if that was emptied by an outage. So the sum is capped."""
    runs = ports_of(view.layout, view.target)
    rate_bps = sum(len(run) * (view.layout.port_at(run[0]).link.rate_bps or 0) for run in runs)
    sent_bytes = max(0.0, view.port_total("tx_bytes") - view.port_total("waiting_bytes"))
    return (share := ratio(8 * sent_bytes, rate_bps * (view.end_s - view.start_s))) and min(1.0, share)


def paused_share(view: View) -> float | None:
    return ratio(view.port_total("paused_ns") / 1e9, view.ports.ports * (view.end_s - view.start_s))


def queue_peak(view: View) -> float | None:
    samples = zip(view.ports.time_s, view.ports.counters["queue_bytes"], strict=True)
    depths = [depth for time_s, depth in samples if view.holds(time_s)]
    return ratio(max(depths), view.layout.topology.queue_bytes) if depths else None


def injected_faults(view: View) -> int:
    return sum(event.action == "fault" and view.holds(event.time_s) for event in view.events)


def worst_moments(view: View) -> Iterator[tuple[Effects, list[str]]]:
    """What the faults did, and the parts that were denied or out, at each moment before something ended.

    No other moment can be worse, since it has only some of what one of these has.
    """
    begins, ends = defaultdict[float, list[int]](list), defaultdict[float, list[int]](list)
    for number, event in enumerate(view.events):
        start_s, end_s = max(event.time_s, view.start_s), math.inf if event.end_s is None else event.end_s
        if event.action in ("fault", "deny") and start_s < min(end_s, view.end_s):
            begins[start_s].append(number)
            ends[min(end_s, view.end_s)].append(number)
    ledger, has_grown = EffectsLedger(view.layout), False
    gone: dict[int, str] = {}
    for time_s in sorted({*begins, *ends}):
        if ends[time_s] and has_grown:
            yield ledger.effects, [*gone.values()]
            has_grown = False
        for number in ends[time_s]:
            ledger.put(number, ())
            gone.pop(number, None)
        for number in begins[time_s]:
            event, has_grown = view.events[number], True
            if event.action == "fault":
                ledger.put(number, [fault_from_json(view.layout, event.details)])
            is_partial = event.details.get("one_way") or event.details.get("match")
            if event.action == "deny" or (event.kind in _OUTAGES and not is_partial):
                gone[number] = event.target or ""


def least_capacity(view: View) -> float | None:
    """At the worst moment, by what the timeline did. A link that flaps counts as down."""
    if view.has_arrays:
        from mrclab.results.metrics import arrays

        return arrays.least_capacity(view)
    if not (pairs := {(flow.source, flow.destination) for flow, _ in running(view)}):
        return None
    return min((capacity_left(view.layout, pairs, *moment) for moment in worst_moments(view)), default=1.0)
