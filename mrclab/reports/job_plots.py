"""What a page shows of a training job: one step, stage by stage, and where a step's time goes."""

from functools import partial

import numpy as np
from matplotlib.collections import PolyCollection

from mrclab.reports.canvas import COLOURS, FAINT, Canvas, Plot, Table, draw, in_own_units
from mrclab.results.job_series import BUBBLE, COMMUNICATION, JobSeries
from mrclab.results.recording import TrafficSeries
from mrclab.results.result import DrillResult
from mrclab.results.units import show_share
from mrclab.units import format_size, format_time

MOST_JOBS = 3
_MOST_SHAPES = 3000  # more are drawn as a picture, which keeps the page small
_WORK = {"forward": COLOURS[4], "backward": COLOURS[0], "compute": COLOURS[0], "optimizer": FAINT, "host": FAINT}
_COLOURS = _WORK | dict(zip(COMMUNICATION, (COLOURS[n] for n in (1, 8, 3, 2, 5, 2, 5)), strict=True))
_PARTS = {"compute": "compute", BUBBLE: "the pipeline's bubble"} | COMMUNICATION


def jobs_of(result: DrillResult) -> list[tuple[TrafficSeries, JobSeries]]:
    return [(each, each.job) for each in result.series.traffic if each.job and each.steps][:MOST_JOBS]


def step_plots(result: DrillResult) -> list[Plot]:
    drawn = (draw(f"One step of {each.name}", partial(_paint_step, each, job)) for each, job in jobs_of(result))
    return [*filter(None, drawn)]


def _paint_step(traffic: TrafficSeries, job: JobSeries, canvas: Canvas) -> str | None:
    """A lane has its compute above, and below that what it sends beside it or waits for."""
    if (tasks := job.timeline) is None or not len(lanes := tasks.lane.array):
        return None
    count = int(lanes.max()) + 1
    for label, colour in _COLOURS.items():
        if label not in tasks.labels:
            continue
        own = tasks.label.array == tasks.labels.index(label)
        top, bottom = (-0.45, 0.1) if label in _WORK else (0.28, 0.45) if label in ("dp", "pp") else (0.1, 0.28)
        x = np.stack([tasks.start_s.array[own], tasks.end_s.array[own]], axis=1)[:, [0, 1, 1, 0]]
        corners = np.stack([x, lanes[own, None] + np.array([top, top, bottom, bottom])], axis=2)
        boxes = PolyCollection([*corners], facecolors=colour, linewidths=0, rasterized=len(lanes) > _MOST_SHAPES)
        canvas.axes.add_collection(boxes)
        canvas.name(COMMUNICATION.get(label, label), colour)
    canvas.axes.set(xlim=(0, float(tasks.end_s.array.max())), ylim=(count - 0.4, -0.6), ylabel=job.lane_word)
    canvas.axes.set_yticks(range(0, count, 1 + count // 17))
    canvas.axes.locator_params("x", nbins=5)
    in_own_units(canvas.axes.xaxis, "time since the step began")
    canvas.height_px = 90 + min(30 * count, 340)
    which = "Its slowest step" if len(traffic.steps) > 1 else "A healthy step" if traffic.month else "Its step"
    shown = f", for the first {count} of {job.lanes:,} {job.lane_word}s" * (count < job.lanes)
    return f"{job.summary}. {which}{shown}, with compute above and communication below. {_pace_words(job)}"


def _pace_words(job: JobSeries) -> str:
    if (pace := job.pace) is None:
        return "It waited for no part of the fabric."
    if pace.kind not in COMMUNICATION:
        return f"The pace was set by {pace.part}, which is slow, and added {format_time(pace.seconds)}."
    waited = f"the step waited {format_time(pace.seconds)} for {COMMUNICATION[pace.kind]} there"
    return f"The pace was set by {pace.part}: {waited}."


def step_tables(result: DrillResult) -> list[Table]:
    tables = []
    for traffic, job in jobs_of(result):
        steps = sorted(traffic.steps, key=lambda step: step.seconds)
        shown = {"The median step": steps[(len(steps) - 1) // 2], "The slowest": steps[-1]}
        shown = shown if len(steps) > 1 else {"Time": steps[0]}
        rows = [
            [
                "waiting for other ranks" if kind == BUBBLE and job.lane_word == "rank" else words,
                *(
                    f"{format_time(each.parts[kind])} ({show_share(each.parts[kind] / each.seconds)})"
                    for each in shown.values()
                ),
                *(
                    format_size(sent[kind] / job.gpus) if sent.get(kind) else ""
                    for sent in (job.fabric_bytes, job.scale_up_bytes)
                ),
            ]
            for kind, words in _PARTS.items()
            if kind in steps[0].parts
        ]
        headings = ["Part", *shown, "A GPU sends over the fabric", "And inside its server"]
        note = "Communication counts only where it is exposed, which is by how much it makes the step longer."
        tables.append(Table(f"Where a step of {traffic.name} goes", headings, rows, note))
    return tables
