"""The metrics of training jobs. With several jobs, each counts by its GPUs."""

import math
from collections.abc import Callable
from dataclasses import replace

from mrclab.results.job_series import JobSeries
from mrclab.results.metrics.flows import step_time, whole_steps
from mrclab.results.recording import StepRecord
from mrclab.results.view import View, ratio


def _share_of_steps(view: View, part_s: Callable[[JobSeries, StepRecord], float | None]) -> float | None:
    weighted, gpus = 0.0, 0
    for traffic in view.traffic:
        own = replace(view, traffic=[traffic])
        if (job := traffic.job) is None:
            continue
        if step_time(own) == math.inf:
            return math.inf
        if (parts_s := [part_s(job, step) for step in whole_steps(own)]) and None not in parts_s:
            weighted += job.gpus * sum(filter(None, parts_s)) / sum(step.seconds for step in whole_steps(own))
            gpus += job.gpus
    return ratio(weighted, gpus)


def mfu(view: View) -> float | None:
    return _share_of_steps(view, lambda job, _: job.ideal_s)


def exposed_communication(view: View) -> float | None:
    return _share_of_steps(view, lambda _, step: step.exposed_s)
