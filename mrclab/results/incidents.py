"""One fault of a month, and what it did to a job."""

import math
from typing import Literal, NamedTuple

from mrclab.results.month_series import FaultForm, MonthSeries
from mrclab.results.recording import TrafficSeries
from mrclab.results.result import DrillResult
from mrclab.units import format_time

Outcome = Literal["restarted", "stalled", "slowed", "went on"]


class Incident(NamedTuple):
    job: TrafficSeries
    month: MonthSeries
    form: FaultForm
    port: int
    target: str
    start_s: float
    length_s: float
    outcome: Outcome
    cost_s: float
    kind: str | None  # of some traffic that it met

    @property
    def what(self) -> str:
        part = "the transceiver of " * (self.form.part == "transceiver") + self.target
        length = f"for {format_time(self.length_s)}" if self.length_s < math.inf else None
        return " ".join(filter(None, (self.form.kind, part, self.form.value, length)))

    @property
    def gpu_hours(self) -> float:
        return self.cost_s * (self.job.job.gpus if self.job.job else 0) / 3600


def incident(result: DrillResult, job: TrafficSeries, fault: int) -> Incident:
    """`fault` is its place in the result's log."""
    log, month = result.series.faults, job.month
    assert log is not None and month is not None
    form, port = log.forms[log.form.array[fault]], result.layout.port_at(int(log.port.array[fault]))
    names = {"switch": port.node.name, "host": port.node.name, "plane": f"p{port.link.plane}", "all": "all"}
    cost_s, stall_s = float(month.cost_s.array[fault]), float(month.stall_s.array[fault])
    outcome: Outcome = "stalled" if stall_s > cost_s / 2 else "slowed" if cost_s else "went on"
    return Incident(
        job,
        month,
        form,
        port.id,
        names.get(form.part, port.name),
        float(log.start_s.array[fault]),
        float(log.length_s.array[fault]),
        "restarted" if fault in month.restart_faults else outcome,
        cost_s,
        month.kinds[month.kind.array[fault]] if month.kinds else None,
    )


def dearest(result: DrillResult, count: int, of_the_network: bool = False) -> list[Incident]:
    log, found = result.series.faults, []
    for job, month in ((each, each.month) for each in result.series.traffic if each.month and log):
        assert log is not None
        costs_s = month.cost_s.array.copy()
        for number, form in enumerate(log.forms if of_the_network else ()):
            if form.kind in ("crash", "slow"):
                costs_s[log.form.array == number] = 0
        order = (-costs_s).argsort(kind="stable")[:count]
        found += [incident(result, job, fault) for fault in order.tolist() if costs_s[fault] > 0]
    return sorted(found, key=lambda each: -each.gpu_hours)[:count]


def moment_words(time_s: float) -> str:
    """Exact to the millisecond, and as `zoom --at` takes it."""
    days, rest = divmod(round(time_s * 1000), 86_400_000)
    return f"{days}d{rest // 3_600_000:02}h{rest // 60_000 % 60:02}m{rest % 60_000 / 1000:06.3f}s"
