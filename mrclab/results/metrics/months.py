"""The metrics of jobs that checkpoint and restart. With several jobs, each counts by its GPUs."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from mrclab.results.job_series import JobSeries
from mrclab.results.month_series import EFFECTIVE, LOSSES, OF_THE_NETWORK, USES, MonthSeries
from mrclab.results.view import View, ratio

_IN_STEPS = (*EFFECTIVE, "slowdowns", "stalls", "stragglers")
Measure = Callable[[View], float | None]


class _Part(NamedTuple):
    """One job, in the bins that lie in a window."""

    job: JobSeries
    month: MonthSeries
    bins: slice

    def seconds(self, uses: Iterable[str] = USES) -> float:
        return float(self.month.seconds.array[[[*USES].index(use) for use in uses], self.bins].sum())

    @property
    def steps(self) -> float:
        return self.seconds(EFFECTIVE) / self.month.step_s


def _parts(view: View) -> Iterator[_Part]:
    for job, month in ((each.job, each.month) for each in view.traffic if each.job and each.month):
        first = bisect_left(month.edges_s, view.start_s)
        yield _Part(job, month, slice(first, max(first, bisect_right(month.edges_s, view.end_s) - 1)))


def or_in_a_month(usual: Measure, in_a_month: Measure) -> Measure:
    return lambda view: (in_a_month if any(each.month for each in view.traffic) else usual)(view)


def gpu_hours(view: View, uses: Iterable[str] = LOSSES) -> float | None:
    hours = [part.job.gpus * part.seconds(uses) / 3600 for part in _parts(view)]
    return sum(hours) if hours else None


def share(view: View, uses: Iterable[str]) -> float | None:
    return ratio(gpu_hours(view, uses) or 0, gpu_hours(view, USES) or 0)


def effective_time(view: View) -> float | None:
    return share(view, EFFECTIVE)


def network_cost(view: View) -> float | None:
    return share(view, OF_THE_NETWORK)


def restarts(view: View) -> int | None:
    counts = [sum(map(view.holds, part.month.restarts_s)) for part in _parts(view)]
    return sum(counts) if counts else None


def network_restarts(view: View) -> int | None:
    if (log := view.faults) is None:
        return None
    stops = (
        each for part in _parts(view) for each in zip(part.month.restarts_s, part.month.restart_faults, strict=True)
    )
    return sum(view.holds(time_s) and log.forms[log.form.array[fault]].kind != "crash" for time_s, fault in stops)


def steps(view: View) -> int:
    return sum(math.floor(part.steps + 1e-6) for part in _parts(view))


def step_time(view: View) -> float | None:
    """The mean of those that were kept."""
    parts = [*_parts(view)]
    return ratio(sum(part.seconds(_IN_STEPS) for part in parts), sum(part.steps for part in parts))


def worst_step_time(view: View) -> float | None:
    return max(float(part.month.worst_step_s.array[part.bins].max(initial=0)) for part in _parts(view)) or None


def mfu(view: View) -> float | None:
    """Over all of the time, with restarts and checkpoints."""
    parts = [part for part in _parts(view) if part.job.ideal_s]
    ideal_s = sum(part.job.gpus * part.steps * (part.job.ideal_s or 0) for part in parts)
    return ratio(ideal_s, sum(part.job.gpus * part.seconds() for part in parts))


def exposed_communication(view: View) -> float | None:
    """Of a healthy step."""
    shares = [(each.job.gpus, each.steps[0].exposed_s / each.steps[0].seconds) for each in view.traffic if each.job]
    return ratio(sum(gpus * own for gpus, own in shares), sum(gpus for gpus, _ in shares))


def injected_faults(view: View) -> int:
    starts_s = view.faults.start_s.array if view.faults else None
    return 0 if starts_s is None else int(((view.start_s <= starts_s) & (starts_s <= view.end_s)).sum())
