"""What `compare` and `sweep` share: their options, and the making and showing of their runs."""

import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from mrclab.cli import output
from mrclab.cli.progress import ProgressView, StudyProgress
from mrclab.errors import Unsupported
from mrclab.model.design_names import NAMES
from mrclab.units import counted

if TYPE_CHECKING:
    from mrclab.drills.verdicts import Progress
    from mrclab.reports.sweep_folder import SweepFolder
    from mrclab.results.sweep import Sweep, SweepRun
    from mrclab.studies.pool import FinishedRun, RunOptions
    from mrclab.studies.sweep_plan import SweepPlan

DESIGNS_HELP = (
    f"Any of {', '.join(NAMES)}. Add -bgp or -bfd to one that hashes, then -three-tier, then -16qp for 16 QPs a "
    "transfer, and +NAME for an algorithm of MRC's."
)
Varied = Annotated[
    list[str] | None,
    typer.Option(
        metavar="KEY=A,B",
        help="A key of the topology, or like traffic.size or timeline.at, and its values; repeatable.",
    ),
]
Losses = Annotated[
    str, typer.Option(metavar="P,P", help="Run once with each of these rates of random loss, like 0,0.1%,1%.")
]
Seeds = Annotated[int, typer.Option(metavar="N", help="Repeat with this many seeds, for ECMP's hashes too.")]
FirstSeed = Annotated[int | None, typer.Option(metavar="N", min=0, help="Start from this seed, not the drill's.")]
Faults = Annotated[
    str,
    typer.Option(
        metavar="same-share|same-place",
        help="Whether a fault costs each design the same share of its capacity, or hits the same place in each.",
    ),
]


def run_options(engine: str, jobs: int | None, scheduler: str | None) -> "RunOptions":
    from mrclab.engines.choice import traits_of
    from mrclab.studies.pool import RunOptions
    from mrclab.studies.sweep import RETRIES

    traits_of(engine)
    options = RunOptions(jobs, scheduler, RETRIES, output.note)
    options.check(engine)
    return options


def check_runs(plan: "SweepPlan", engine: str, dataplane: str) -> None:
    """Raise unless this machine can make them all."""
    from mrclab.drills.runner import check_machine

    for _, trial in plan.runs:
        try:
            check_machine(trial.drill, engine, dataplane)
        except Unsupported as error:
            if trial.design.name and "needs the virtual engine" in str(error):
                raise Unsupported(f"{trial.design.name} cannot run here: {error}") from None
            raise


def carry_out(plan: "SweepPlan", engine: str, dataplane: str, options: "RunOptions", out: Path | None) -> "Sweep":
    """Make the runs, show how far they have come, and write them to `out`."""
    from mrclab.studies.store import KEPT_RUNS, RunStore
    from mrclab.studies.sweep import Sweeper

    is_comparison, planned = plan.sweep.is_comparison, len(plan.runs)
    watched: set[int] = set()  # the runs of a comparison that this process makes, which are shown event by event

    @contextmanager
    def watch(index: int) -> Iterator["Progress"]:
        trial, again = plan.runs[index][1], ", again, because the machine did not keep up" * (index in watched)
        watched.add(index)
        progress.clear()
        output.note(f"{index + 1} of {planned}: {trial.label}, seed {trial.drill.seed}{again}")
        with ProgressView(trial.drill) as view:
            yield view.show

    def on_run(ended: int, run: "SweepRun", finished: "FinishedRun") -> None:
        if finished.index not in watched:
            progress.show(ended, planned, [str(run)], finished)
        if folder is not None and is_comparison:
            folder.write_run(plan.sweep, run)

    from mrclab.engines.choice import traits_of

    with TemporaryDirectory(prefix="mrclab-") as scratch, StudyProgress() as progress:
        # Virtual time would give the same result again. The kernel engine measures, so a comparison asks it afresh.
        kept = out / KEPT_RUNS if out and (traits_of(engine).is_repeatable or not is_comparison) else None
        sweeper = Sweeper(plan, RunStore(kept or Path(scratch), engine, dataplane))
        folder = None if out is None else _open_folder(out, plan, sweeper.so_far())
        resuming = f" Those that finish are kept in {out}, and the same command resumes." * bool(kept)
        output.note(f"{plan.sweep.name}: {counted(planned, 'run')} on the {engine} engine.{resuming}")
        try:
            return sweeper.run(replace(options, watch=watch) if is_comparison else options, on_run)
        finally:  # after Ctrl-C too, the folder has what was finished
            if folder is not None:
                folder.write(sweeper.so_far())


def _open_folder(out: Path, plan: "SweepPlan", empty: "Sweep") -> "SweepFolder":
    from mrclab.reports.sweep_folder import SweepFolder  # loads matplotlib

    folder = SweepFolder(out, empty, plan.identities(empty.engine))
    if folder.earlier is not None:
        output.note(f"{out} had another {empty.kind}, which is now in {folder.earlier}.")
    return folder


def conclude(sweep: "Sweep", out: Path | None, as_json: bool, quiet: bool = False) -> NoReturn:
    from mrclab.reports.sweep_findings import opening
    from mrclab.reports.sweep_table import how_to_read, table_of
    from mrclab.reports.text import explanation
    from mrclab.results.result import exit_status

    if as_json:
        output.print_json(sweep.as_json())
    elif not quiet:
        output.print_table(*table_of(sweep))
        print()
        published = [f"Published: {sweep.published}"] * bool(sweep.published)
        for paragraph in (opening(sweep), how_to_read(sweep), *published, *sweep.notes):
            print(textwrap.fill(paragraph, 110, break_on_hyphens=False))
    for run in (run for run in sweep.runs if run.verdict != "pass"):
        for line in explanation(run.result):
            output.note(f"{run}: {line}")
    if out is not None:
        output.note(f"The page is {out / f'{sweep.kind}.html'}.")
    raise typer.Exit(exit_status(sweep.verdict, (run.result for run in sweep.runs)))
