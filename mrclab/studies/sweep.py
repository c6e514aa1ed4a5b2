"""Makes the runs of a sweep or a comparison, and judges each."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace

from mrclab.drills.flow.limits import MODEL_NOTE
from mrclab.results.metrics.table import metric_named
from mrclab.results.outcome import outcome_in_words, outcome_of
from mrclab.results.recording import Series
from mrclab.results.result import DrillResult, Verdict
from mrclab.results.sweep import DESIGN, LOSS, Point, Sweep, SweepRun
from mrclab.results.timer_notes import OTHER_TIMERS, TURNED_ON, UNSETTLED
from mrclab.results.wording import listed
from mrclab.studies.designs import Trial
from mrclab.studies.pool import FinishedRun, RunOptions, run_drills
from mrclab.studies.store import RunStore
from mrclab.studies.sweep_plan import SweepPlan
from mrclab.units import counted
from nic_agent.transport.work import Status

RETRIES = 2  # of a run that the machine did not keep up with


class Sweeper:
    """Holds the runs that have ended, so that an interrupted sweep can still be written."""

    def __init__(self, plan: SweepPlan, store: RunStore) -> None:
        self._plan, self._store = plan, store
        self._ended: dict[int, SweepRun] = {}

    def run(self, options: RunOptions, on_run: Callable[[int, SweepRun, FinishedRun], None] | None = None) -> Sweep:
        """`on_run` hears of each run as it ends, and of how many have."""
        with closing(run_drills([trial.drill for _, trial in self._plan.runs], self._store, options)) as runs:
            for run in runs:
                kept = f"{run.path.parent.name}/{run.path.name}" if run.result.is_final else None
                self._ended[run.index] = self._judged(*self._plan.runs[run.index], run.result.untimed(), kept)
                if on_run is not None:
                    on_run(len(self._ended), self._ended[run.index], run)
        return self.so_far()

    def so_far(self) -> Sweep:
        runs = [self._ended[index] for index in sorted(self._ended)]
        notes = [*self._plan.sweep.notes, *_notes_of(runs)]
        return replace(self._plan.sweep, engine=self._store.engine, runs=runs, notes=notes)

    def _judged(self, point: Point, trial: Trial, result: DrillResult, kept: str | None) -> SweepRun:
        """A comparison keeps each run whole, and holds MRC to the drill's claim. A sweep keeps what its table needs."""
        is_comparison, traffic = self._plan.sweep.is_comparison, result.series.traffic
        result = replace(
            _without_ev_metrics(result) if trial.design.transport != "mrc" else result, compared_as=trial.label
        )
        verdict: Verdict = "error" if result.verdict == "error" else "inconclusive" if result.warnings else "pass"
        if outcome_of(result) == "corrupt data" or any(Status.INTERNAL_ERROR in error for error in result.errors):
            verdict = "fail"  # a plugin that raises gives no result
        times = [each.failed_s for each in traffic] if result.errors else [each.hung_s for each in traffic]
        is_claimed = is_comparison and trial.is_as_claimed and point.keys() <= {DESIGN, LOSS}
        return SweepRun(
            point=point,
            design=trial.design,
            loss=trial.loss,
            result=result if is_comparison else replace(result, series=Series()),
            outcome=outcome_of(result),
            ending=outcome_in_words(result),
            trouble_s=min((time_s for time_s in times if time_s is not None), default=None),
            clock="real_time" if trial.drill.on_real_timers else "slow_motion",
            verdict=result.verdict if verdict == "pass" and is_claimed else verdict,
            is_trusted=verdict == "pass",
            file=f"runs/{trial.stem}.json" if is_comparison else kept,
        )


def _notes_of(runs: list[SweepRun]) -> Iterator[str]:
    """What a run says of its timers holds for its row of the table too."""
    for timers in dict.fromkeys(str(run.result.topology.get("timers", "tight")) for run in runs):
        alike = [run for run in runs if run.result.topology.get("timers", "tight") == timers]
        if where := _runs_that_say(TURNED_ON, alike):
            yield f"The result turned on a timer in {where}, under `timers: {timers}`. {OTHER_TIMERS[timers]}."
    if any(MODEL_NOTE in run.result.notes for run in runs):
        yield MODEL_NOTE
    doubted = Counter((run.design.name, caveat) for run in runs for caveat in run.limits)
    for (design, caveat), count in doubted.items():
        yield f"In {counted(count, 'run')}{f' of {design}' if design else ''}, {caveat}."
    if where := _runs_that_say(UNSETTLED, runs):
        yield f"{UNSETTLED} in {where}. Longer traffic may fare differently."


def _runs_that_say(opening: str, runs: list[SweepRun]) -> str:
    totals = Counter(run.design.name for run in runs)
    found = Counter(run.design.name for run in runs if any(note.startswith(opening) for note in run.result.notes))
    parts = [
        ("every run" if count == totals[name] else f"{count} of the {totals[name]} runs") + f" of {name}" * bool(name)
        for name, count in found.items()
    ]
    return listed(parts, most=len(parts)) if parts else ""


def _without_ev_metrics(result: DrillResult) -> DrillResult:
    """RoCE retires no EVs because it has none, and a count of 0 would read as praise."""
    for each in result.figures:
        if metric_named(each.metric).source == "paths":
            each.measured, each.unfinished = None, None
            each.shown, each.cause = "nothing to measure", "only MRC has paths to retire"
    return result
