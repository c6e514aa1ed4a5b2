"""The plots of drills. Those over time share one axis, with the timeline's events above it and shaded."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from itertools import cycle, islice, pairwise

import numpy as np
from matplotlib.colors import LinearSegmentedColormap, to_rgba

from mrclab.model.topology_file import stored_topology
from mrclab.reports.canvas import ALARM, CALM, COLOURS, DENIAL, FAINT, WARNING, Canvas, Plot, draw, in_own_units
from mrclab.reports.flow_plots import flow_plots
from mrclab.reports.goodput_plots import MAX_LINES, paint_goodput
from mrclab.reports.job_plots import step_plots
from mrclab.reports.large_fabric import large_plots
from mrclab.reports.month_plots import month_plots
from mrclab.reports.timeline import event_intervals, traffic_intervals
from mrclab.results.curves import Values, bin_edges, flow_rates, flows_of, plane_shares, port_rates, rates
from mrclab.results.recording import WHOLE_FABRIC, EvChange, FlowSeries
from mrclab.results.result import DrillResult
from mrclab.results.wording import seconds

MAX_EV_ROWS = MAX_PAUSE_ROWS = 24
MAX_STEPS_DRAWN = 300
_STATES = {
    "GOOD": (CALM, "in use"),
    "SKIP": (WARNING, "resting"),
    "ASSUMED_BAD": (ALARM, "retired"),
    "DENIED": (DENIAL, "denied"),
}

Painter = Callable[[DrillResult, Canvas], str | None]  # returns the caption, or None if there is nothing to show


def plots(result: DrillResult) -> list[Plot]:
    """The first is the page's main plot."""
    painters: dict[str, Painter] = {
        "Goodput": _over_time(paint_goodput),
        "Step time": _over_time(_steps),
        "Each plane's share": _over_time(_planes),
        "EV states": _over_time(_ev_states),
        "Queues": _over_time(_queues),
        "Pauses": _over_time(_pauses),
        "Trims, marks and losses": _over_time(_congestion),
    }
    drawn = (draw(title, partial(paint, result)) for title, paint in painters.items())
    if not (result.series.ports and result.duration_s):
        return []
    if result.series.faults is not None:
        return [*month_plots(result), *step_plots(result)]
    if result.series.fabric is not None:  # the flow engine counts no packets
        return [*step_plots(result), *filter(None, islice(drawn, 2)), *flow_plots(result), *large_plots(result)]
    return [*step_plots(result), *flow_plots(result), *filter(None, drawn)]


def _over_time(paint: Painter) -> Painter:
    def framed(result: DrillResult, canvas: Canvas) -> str | None:
        canvas.left_px, canvas.height_px = {"wide": 62, "narrow": 54}, 200
        if (caption := paint(result, canvas)) is not None:
            canvas.axes.set(xlim=(0, result.duration_s), xlabel="seconds")
            if result.slow_motion == 1:
                in_own_units(canvas.axes.xaxis, "time")
            canvas.intervals = [*event_intervals(result), *traffic_intervals(result)]
        return caption

    return framed


def _middles(edges: Values) -> Values:
    return (edges[:-1] + edges[1:]) / 2


def _steps(result: DrillResult, canvas: Canvas) -> str | None:
    entries = [traffic for traffic in result.series.traffic if traffic.has_run]
    if not (stepped := [each for each in zip(entries, cycle(COLOURS)) if each[0].steps][:MAX_LINES]):
        return None
    for traffic, colour in stepped:  # in the colours that they have under Goodput
        group = -(-len(traffic.steps) // MAX_STEPS_DRAWN)
        groups = (traffic.steps[first : first + group] for first in range(0, len(traffic.steps), group))
        steps = [max(each, key=lambda step: step.seconds) for each in groups]
        starts, ends = (np.array([getattr(step, end) for step in steps]) for end in ("start_s", "end_s"))
        canvas.axes.hlines(ends - starts, starts, ends, color=colour, linewidth=1.5)
        canvas.line(ends, ends - starts, traffic.name, colour, linestyle="", marker="o", markersize=4)
    canvas.axes.set(ylim=(0, canvas.axes.dataLim.ymax * 1.15), ylabel="seconds a step")
    if result.slow_motion == 1:
        in_own_units(canvas.axes.yaxis, "a step's time")
    thinned = " Of steps that follow closely, the longest is drawn." * any(
        len(t.steps) > MAX_STEPS_DRAWN for t, _ in stepped
    )
    return "Each line spans one step, and ends in a dot at its barrier." + thinned


def _planes(result: DrillResult, canvas: Canvas) -> str | None:
    edges, is_drawn = bin_edges(result), "links" in result.topology
    if len(shares := 100 * plane_shares(result, edges)) < 2 or not shares.any():
        return None
    shares = np.hstack([shares, shares[:, -1:]])
    layers = canvas.axes.stackplot(edges, shares, colors=COLOURS, step="post", alpha=0.8, linewidth=0)
    for number, (layer, colour) in enumerate(zip(layers, cycle(COLOURS))):
        canvas.name(label := f"{'port p' if is_drawn else 'plane '}{number}", colour)
        canvas.hover(layer, label)
    canvas.axes.set(ylim=(0, 100), ylabel="% of packets sent")
    return f"Data packets by the {'NIC port' if is_drawn else 'plane'} that they left on, over all senders."


def _rows(canvas: Canvas, labels: list[str]) -> None:
    """Name the rows 0, 1, 2 and so on, from the top."""
    left_px = min(170, 14 + 6.6 * max(map(len, labels)))
    canvas.left_px, canvas.height_px = {"wide": left_px, "narrow": left_px}, 54 + 15 * max(len(labels), 2)
    canvas.axes.set_yticks(range(len(labels)), labels, size=11)
    canvas.axes.set_ylim(len(labels) - 0.4, -0.6)


def _ev_states(result: DrillResult, canvas: Canvas) -> str | None:
    rows: list[tuple[FlowSeries, list[EvChange]]] = []
    for flow in (flows := flows_of(result.series.traffic)):
        by_ev: dict[int, list[EvChange]] = {}
        for change in flow.ev_changes:
            by_ev.setdefault(change.ev, []).append(change)
        rows += [(flow, changes) for changes in by_ev.values()]
    if not rows:
        return None
    total = len(rows)
    rows.sort(key=lambda row: (all(change.state in ("GOOD", "SKIP") for change in row[1]), -len(row[1])))
    rows = sorted(rows[:MAX_EV_ROWS], key=lambda row: row[1][0].time_s)
    labels, is_drawn = [], "links" in result.topology
    for number, (flow, changes) in enumerate(rows):
        ev, route = changes[0].ev, changes[0].route
        middle = route[len(route) // 2]  # which names the path, unless the fabric is drawn
        labels.append(f"{flow.source}→{flow.destination} {f'EV {ev}' if middle == '?' or is_drawn else middle}")
        times = [flow.time_s[0], *(change.time_s for change in changes), flow.time_s[-1]]
        spans = [(start, end - start) for start, end in pairwise(times)]
        states = ["GOOD", *(change.state for change in changes)]
        colours = [_STATES.get(state, (FAINT,))[0] for state in states]
        bars = canvas.axes.broken_barh(spans, (number - 0.4, 0.8), facecolors=colours)
        outages = [
            f"{_STATES[change.state][1]} ({change.cause}) from {seconds(change.time_s)} to {seconds(end_s)}"
            for change, end_s in zip(changes, times[2:], strict=True)
            if change.state in ("ASSUMED_BAD", "DENIED")
        ]
        canvas.hover(bars, "; ".join([f"EV {ev}: {' → '.join(route)}", *outages[:5], *["…"] * (len(outages) > 5)]))
    _rows(canvas, labels)
    for state, (colour, meaning) in _STATES.items():
        canvas.name(f"{meaning} ({state})", colour)
    moves = Counter(change.state for flow in flows for change in flow.ev_changes)
    shown = f"the {MAX_EV_ROWS} most troubled of {total:,}" if total > MAX_EV_ROWS else "those"
    counts = f"Retirements: {moves['ASSUMED_BAD']:,}. Rests: {moves['SKIP']:,}."
    return f"An entropy value (EV) names one path of a QP. These are {shown} that changed state. {counts}"


def _queues(result: DrillResult, canvas: Canvas) -> str | None:
    if not (limit_bytes := stored_topology(result.topology).queue_bytes):
        return None
    for name, ports in list(result.series.ports.items())[:MAX_LINES]:
        depths = 100 * np.array(ports.counters["queue_bytes"]) / limit_bytes
        canvas.line(ports.time_s, depths, "deepest anywhere" if name == WHOLE_FABRIC else name, linewidth=1.2)
    canvas.axes.set_ylim(0, max(105, canvas.axes.get_ylim()[1]))
    canvas.axes.set_ylabel("% of the switch's buffer" if result.topology.get("pfc") else "% of the queue's limit")
    return "The data queues of switch ports, from their own counters."


def _pauses(result: DrillResult, canvas: Canvas) -> str | None:
    if not (ports := result.series.ports[WHOLE_FABRIC]).paused_s:
        return None
    edges = bin_edges(result)
    longest = sorted(ports.paused_s, key=lambda name: -ports.paused_s[name][-1])[:MAX_PAUSE_ROWS]
    names = sorted(longest, key=lambda name: (ports.paused_s[name].count(0), name))  # as the pause reached them
    shares = [rates(edges, ports.time_s, ports.paused_s[name]) for name in names]
    colour = "#8b6fd6"  # which shows on light and dark alike
    fading = LinearSegmentedColormap.from_list("paused", [to_rgba(colour, 0), to_rgba(colour, 1)])
    extent = (0, result.duration_s, len(names) - 0.5, -0.5)
    canvas.axes.imshow(shares, fading, vmin=0, vmax=1, extent=extent, aspect="auto", interpolation="nearest")
    _rows(canvas, names)
    for label, opacity in (("paused a quarter of the time", "40"), ("half", "80"), ("all of it", "ff")):
        canvas.name(label, colour + opacity)
    shown = (
        "ports" if len(names) == len(ports.paused_s) else f"{len(names)} most paused of {len(ports.paused_s):,} ports"
    )
    return f"The {shown} that PFC stopped, in the order in which the pause reached them."


def _congestion(result: DrillResult, canvas: Canvas) -> str | None:
    edges = bin_edges(result)
    rate = partial(port_rates, result, edges)
    lines = {
        "trimmed": rate("trims"),
        "ECN marked": rate("marks"),
        "dropped by a queue": rate("queue_drops"),
        "hit by injected loss or errors": rate("link_drops", "transit_drops", "corrupted"),
        "found lost by senders": flow_rates(result, edges, "lost"),
        "resent": flow_rates(result, edges, "retransmits"),
    }
    if not any(values.any() for values in lines.values()):
        return None
    for (name, values), colour in zip(lines.items(), (*COLOURS[:4], ALARM, COLOURS[4]), strict=True):
        if values.any():  # what is resent often lies right on what was lost or trimmed
            canvas.line(_middles(edges), values, name, colour, linestyle="--" if name == "resent" else "-")
    canvas.axes.set(ylim=(0, None), ylabel="packets a second")
    absent = ", ".join(name for name, values in lines.items() if not values.any())
    caption = "Over the whole fabric. No port counts what a link that is down loses, so only the senders find that."
    return caption + f" No packet was counted as: {absent}." * bool(absent)
