"""The plots of whole flows: the CDF of their times, and their slowdown by size."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
from matplotlib.axis import Axis
from matplotlib.ticker import LogLocator, NullLocator
from numpy.typing import NDArray

from mrclab.reports.canvas import COLOURS, Canvas, Plot, draw
from mrclab.results.metrics.flows import nearest_rank
from mrclab.results.recording import FlowRecord, TrafficSeries
from mrclab.results.result import DrillResult
from mrclab.units import counted, format_size, format_time

Groups = Mapping[str, Sequence[FlowRecord]]  # by the name of their curve
_KINDS = ("matrix", "arrivals")
_POINTS = 200  # of a CDF's body, and as many again of its tail
_MANY_FLOWS = 20_000  # of one size, whose CDF says all
_SIZE_STEP = 4  # from one class of sizes to the next


def flow_plots(result: DrillResult) -> list[Plot]:
    """A curve for each matrix of a drill, and none if it has no matrix or arrivals."""
    return _plots({each.name: records for each in result.series.traffic if (records := _records(each))}, result, "")


def flow_overlays(results: Mapping[str, Sequence[DrillResult]], remark: str) -> list[Plot]:
    """A curve for each name, over the flows of all its seeds. They must share a clock."""
    groups = {
        name: [flow for run in seeds for each in run.series.traffic for flow in _records(each)]
        for name, seeds in results.items()
    }
    return _plots(groups, next(iter(results.values()))[0], remark)


def _records(traffic: TrafficSeries) -> list[FlowRecord]:
    """A few writes make no distribution, but the flow engine may have a great many."""
    records = traffic.all_flow_records()
    return records if traffic.kind in _KINDS or (traffic.rates and len(records) > _POINTS) else []


def _plots(groups: Groups, result: DrillResult, remark: str) -> list[Plot]:
    if all(flow.time_s is None for flows in groups.values() for flow in flows):
        return []
    slow_motion = None if result.layout.topology.has_two_clocks else result.slow_motion
    painters: dict[str, Callable[[Canvas], str | None]] = {
        "Flow time": partial(_cdf, groups=groups, slow_motion=slow_motion),
        "Slowdown by flow size": partial(_by_size, groups=groups),
    }
    return [plot for title, paint in painters.items() if (plot := draw(title + remark, paint))]


def _cdf(canvas: Canvas, groups: Groups, slow_motion: float | None) -> str:
    unfinished = 0
    for name, flows in [*groups.items()][: len(COLOURS)]:
        times = np.sort([flow.time_s for flow in flows if flow.time_s is not None]) / (slow_motion or 1)
        unfinished += len(flows) - len(times)
        ranks = _ranks(len(times))
        x, y = np.concatenate([times[:1], times[ranks - 1]]), np.concatenate([times[:1] * 0, ranks]) / (len(flows) or 1)
        label = f"{name} ({len(times):,} of {len(flows):,} finished)" if len(times) < len(flows) else name
        canvas.line(x, 100 * y, label, drawstyle="steps-post")
    canvas.height_px = 260
    canvas.axes.set(xscale="log", ylim=(0, 102), ylabel="% of flows")
    canvas.axes.set_xlabel("flow time at real scale" if slow_motion else "flow time")
    if (limits := canvas.axes.get_xlim())[1] < 1.1 * limits[0]:  # or its ticks would all read alike
        canvas.axes.set_xlim(limits[0] / 1.05, limits[1] * 1.05)
    _tick(canvas.axes.xaxis)
    canvas.axes.xaxis.set_major_formatter(lambda value, _: format_time(value))
    caption = "The share of the flows that took no longer, from their start until the sender knew that all had arrived."
    return caption + " A curve stops short of 100% by the flows that did not finish." * bool(unfinished)


def _ranks(count: int) -> NDArray[np.int64]:
    """Choose the points of a CDF, from 1. They lie ever closer towards the slowest flow, which is always one."""
    if count <= 2 * _POINTS:
        return np.arange(1, count + 1)
    body, tail = np.linspace(1, count, _POINTS), count + 1 - np.geomspace(1, count, _POINTS)
    return np.unique(np.concatenate([body, tail]).round().astype(np.int64))


def _by_size(canvas: Canvas, groups: Groups) -> str | None:
    if not any(flow.slowdown < math.inf for flows in groups.values() for flow in flows):
        return None  # unlimited links have no ideal time
    tops = sorted({_class_of(flow.size) for flows in groups.values() for flow in flows})
    if len(tops) == 1 and sum(map(len, groups.values())) > _MANY_FLOWS:
        return None
    fewest = math.inf
    for (name, flows), colour in zip(groups.items(), COLOURS, strict=False):
        classes = defaultdict[int, list[float]](list)
        for flow in sorted(flows, key=lambda flow: flow.slowdown):
            classes[_class_of(flow.size)].append(flow.slowdown)
        fewest = min([fewest, *map(len, classes.values())])
        for percentile, word, style in ((50, "median", {"marker": "o"}), (99, "p99", {"marker": "^", "ls": "--"})):
            values = [nearest_rank(classes[top], percentile) if top in classes else math.inf for top in tops]
            canvas.line(range(len(tops)), values, f"{name}, {word}", colour, **style)
            lost = [place for place, top in enumerate(tops) if top in classes and values[place] == math.inf]
            canvas.crosses(lost, True, colour, f"{name}, {word}: did not finish")
    canvas.height_px = 280
    labels = [format_size(top) for top in tops]
    canvas.axes.set_xticks(range(len(tops)), labels, rotation=45 * (len(tops) > 5))
    canvas.axes.set(xlim=(-0.4, len(tops) - 0.6), xlabel="flows of up to", yscale="log", ylabel="times the ideal")
    canvas.axes.set_ylim(0.9, max(2.2, canvas.axes.get_ylim()[1]))
    _tick(canvas.axes.yaxis)
    canvas.axes.yaxis.set_major_formatter("{x:,g}×")
    caption = "A flow's time over its time on the idle fabric. A cross at the top stands for an unfinished flow."
    return caption + f" The smallest class has {counted(int(fewest), 'flow')}."


def _class_of(size: int) -> int:
    """The top of the class that holds a size: 4 KiB, 16 KiB, 64 KiB and so on."""
    top = 4096
    while top < size:
        top *= _SIZE_STEP
    return top


def _tick(axis: Axis) -> None:
    """Give a logarithmic axis a few round values, however little or much it spans."""
    low, high = axis.get_view_interval()
    steps = (1, 1.5, 2, 3, 5, 7) if high < 6 * low else (1, 2, 5) if high < 150 * low else (1,)
    axis.set_major_locator(LogLocator(subs=steps))
    axis.set_minor_locator(NullLocator())
