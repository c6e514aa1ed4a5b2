"""Runs experiments, judges each by its rule, and then tests the reasons for those that differ."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path

from mrclab.drills.drill import Drill
from mrclab.errors import EXIT_FAILED, EXIT_INCONCLUSIVE
from mrclab.reading.documents import read_document
from mrclab.reading.shipped import find_file
from mrclab.reports.text import overload_line
from mrclab.results.reproduction import ControlOutcome, Explanation, Outcome, Problem, Reproduction
from mrclab.results.result import DrillResult
from mrclab.results.timer_notes import TURNED_ON, UNSETTLED
from mrclab.results.wording import listed
from mrclab.studies.experiment import Experiment, Reason
from mrclab.studies.experiment_file import ExperimentFile
from mrclab.studies.figures import RunQuestion
from mrclab.studies.pool import FinishedRun, RunOptions, run_drills
from mrclab.studies.store import RunStore
from mrclab.units import counted

Progress = Callable[[int, int, list[str], FinishedRun], None]  # runs finished and planned; the last one's IDs, and it


class Reproducer:
    """Holds what has been read from the runs so far. A run that several experiments need is made once."""

    def __init__(self, experiments: Sequence[Experiment], store: RunStore, full: bool = False) -> None:
        self._experiments, self._store, self._full = experiments, store, full
        self._taken: dict[RunQuestion, list[float | None]] = {}
        self._problems: dict[RunQuestion, Problem] = {}
        self._cpu_s: dict[Path, float] = {}  # of each run that has ended
        self._run_notes: dict[Path, list[str]] = {}
        self._limits: dict[Path, list[str]] = {}  # of the flow engine
        self._run_of: dict[RunQuestion, Path] = {}
        self._needed_by: dict[Path, list[str]] = {}
        paths: dict[int, Path] = {}  # many readings share a drill, and hashing one is slow
        for experiment in experiments:
            for reading in (*experiment.readings, *_readings_of(experiment.reasons)):
                if id(reading.drill) not in paths:
                    paths[id(reading.drill)] = store.path(reading.drill)
                self._run_of[reading] = path = paths[id(reading.drill)]
                self._needed_by[path] = [*dict.fromkeys([*self._needed_by.get(path, ()), experiment.id])]

    def run(self, options: RunOptions | None = None, progress: Progress | None = None) -> Reproduction:
        self._read((reading for each in self._experiments for reading in each.readings), options, progress)
        due = (reason for each in self._experiments for reason in self._due(each))
        self._read(_readings_of(due), options, progress)
        return self.so_far()

    def so_far(self) -> Reproduction:
        outcomes = [*map(self._outcome, self._experiments)]
        return Reproduction(self._store.engine, self._full, len(self._cpu_s), sum(self._cpu_s.values()), outcomes)

    def _read(self, readings: Iterable[RunQuestion], options: RunOptions | None, progress: Progress | None) -> None:
        drills: dict[Path, Drill] = {self._run_of[each]: each.drill for each in readings}
        paths = [path for path in drills if path not in self._cpu_s]
        planned = len(self._cpu_s) + len(paths)
        with closing(run_drills([drills[path] for path in paths], self._store, options)) as runs:
            for run in runs:
                path = paths[run.index]
                for reading in (reading for reading, its_path in self._run_of.items() if its_path == path):
                    if (problem := _problem(run.result, reading.question.metric)) is None:
                        self._taken[reading] = reading.take(run.result)
                    else:
                        self._problems[reading] = problem
                self._cpu_s[path], self._run_notes[path] = run.result.cpu_s, run.result.notes
                traffic = run.result.series.traffic
                self._limits[path] = [limit for each in traffic if each.rates for limit in each.rates.limits]
                if progress is not None:
                    progress(len(self._cpu_s), planned, self._needed_by[path], run)

    def _has_run(self, experiment: Experiment) -> bool:
        return all(reading in self._taken for reading in experiment.readings)

    def _due(self, experiment: Experiment) -> list[Reason]:
        missed = {figure.label for figure in experiment.rule if figure.judge(self._taken).holds is False}
        return [reason for reason in experiment.reasons if missed & set(reason.explains) and self._has_run(experiment)]

    def _notes(self, experiment: Experiment) -> Iterator[str]:
        """Of the runs that its rule reads."""
        runs = {self._run_of[reading] for figure in experiment.rule for reading in figure.readings}
        if limits := sorted({limit for run in runs for limit in self._limits.get(run, ())}):
            yield f"The model leaves out {listed(limits, most=len(limits))}."
        for opening, words in ((UNSETTLED, UNSETTLED), (TURNED_ON, "The result turned on a timer")):
            if count := sum(any(note.startswith(opening) for note in self._run_notes.get(run, ())) for run in runs):
                yield f"{words} in {count} of its {counted(len(runs), 'run')}."

    def _outcome(self, experiment: Experiment) -> Outcome:
        taken, has_run = self._taken, self._has_run(experiment)
        problems = (self._problems[each] for each in experiment.readings if each in self._problems)
        problem = None if has_run else next(problems, Problem("its runs have not finished", EXIT_FAILED))
        control = None
        if experiment.control is not None:
            figures = [figure.judge(taken) for figure in experiment.control.figures]
            control = ControlOutcome(experiment.control.setup, figures)
            if has_run and not control.fails:
                problem = Problem("its control keeps the rule too, so the rule shows nothing", EXIT_FAILED)
        return Outcome(
            id=experiment.id,
            evidence=experiment.evidence,
            control=control,
            notes=[*self._notes(experiment)],
            title=experiment.title,
            source=experiment.source,
            published=experiment.published,
            setup=experiment.setup,
            engine=self._store.engine,
            full=self._full,
            problem=problem,
            measured=[figure.judge(taken) for figure in (*experiment.rule, *experiment.beside)],
            charts=[plot.draw(taken) for plot in experiment.plots if has_run],
            reasons=[
                Explanation(list(each.explains), each.because, [figure.judge(taken) for figure in each.test])
                for each in self._due(experiment)
            ],
        )


def not_asked_for(experiment: str, engine: str) -> Outcome:
    """One of the paper's, by its ID."""
    file = read_document(find_file(experiment, "experiments", "experiment")).validate(ExperimentFile)
    problem = Problem("no command has asked for it", EXIT_FAILED)
    facts = {key: getattr(file, key) for key in ("title", "source", "published", "evidence")}
    return Outcome(id=experiment, **facts, setup="", engine=engine, problem=problem, measured=[], reasons=[], charts=[])


def _readings_of(reasons: Iterable[Reason]) -> list[RunQuestion]:
    return [reading for reason in reasons for figure in reason.test for reading in figure.readings]


def _problem(result: DrillResult, metric: str) -> Problem | None:
    """Why nothing may be read from a run. A QP that fails is no such cause: it is what some experiments show."""
    if any(traffic.corrupt_bytes for traffic in result.series.traffic):
        return Problem("a run delivered corrupt data", EXIT_FAILED)
    if result.verdict == "error":
        return Problem(" ".join(result.errors), result.error_status or EXIT_FAILED)
    if result.series.metrics is not None and metric not in result.series.metrics:
        return Problem(f"the {result.engine} engine does not measure {metric}", EXIT_INCONCLUSIVE)
    return Problem(overload_line(result), EXIT_INCONCLUSIVE) if result.warnings else None
