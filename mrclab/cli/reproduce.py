"""`reproduce`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mrclab.cli import output
from mrclab.cli.drill import DEFAULT_FOLDER
from mrclab.cli.options import AnyEngine, Jobs, Json, Plugins, Scheduler
from mrclab.cli.progress import StudyProgress

if TYPE_CHECKING:
    from mrclab.results.reproduction import Reproduction

_FOLDER = DEFAULT_FOLDER / "paper"
_COLOURS = {"reproduced": "green", "differs": "yellow", "not run": "red"}


def reproduce(
    ids: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[ID|FILE]...", help="The paper's results, or your files. Default: all.", show_default=False
        ),
    ] = None,
    full: Annotated[bool, typer.Option("--full", help="Use larger messages and longer runs.")] = False,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Write the page here, and keep the runs.")] = _FOLDER,
    engine: AnyEngine = "virtual",
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    plugins: Plugins = None,
    slowdown: Annotated[float, typer.Option(metavar="N", help="Divide rates and multiply times by this.")] = 1,
    listing: Annotated[bool, typer.Option("--list", help="Check and list the experiments, and run nothing.")] = False,
    as_json: Json = False,
) -> None:
    """Does the lab agree with the MRC paper? Run its experiments, and set each result beside the published one.

    Finished runs are kept, so the same command resumes after an interruption. A result that differs is still a result:
    the exit status is 0 if every experiment was run.
    """
    from mrclab.drills.drill import check_slowdown
    from mrclab.drills.runner import check_machine
    from mrclab.engines.choice import traits_of
    from mrclab.studies.experiment import load_experiment, shipped_experiments
    from mrclab.studies.pool import RunOptions

    traits_of(engine)
    check_slowdown(slowdown)
    options = RunOptions(jobs, scheduler, notify=output.note)
    options.check(engine)
    experiments = [load_experiment(each, full, slowdown) for each in dict.fromkeys(ids or shipped_experiments())]
    if listing:
        keys = ("id", "source", "title", "published", "evidence")
        if as_json:
            output.print_json({"experiments": [{key: getattr(each, key) for key in keys} for each in experiments]})
        else:
            rows = [(each.id, each.evidence or "-", each.title) for each in experiments]
            output.print_table(["id", "evidence", "experiment"], rows)
        return
    drills = (reading.drill for each in experiments for reading in each.readings)
    check_machine(min(drills, key=lambda drill: drill.topology.link_count), engine)

    from mrclab.reports.reproduction_page import PAGE, stored_outcomes, write_reproduction  # loads matplotlib
    from mrclab.studies.reproduce import Reproducer, not_asked_for
    from mrclab.studies.store import KEPT_RUNS, RunStore

    reproducer = Reproducer(experiments, RunStore(out / KEPT_RUNS, engine), full)
    others, papers = stored_outcomes(out), shipped_experiments()
    if any(each.id in papers for each in experiments):  # the page counts all of the paper's, whichever were run
        others = [*(not_asked_for(each, engine) for each in papers), *others]
    write_reproduction(out, reproducer.so_far(), others)  # whatever ends this command leaves no earlier status standing
    output.note(f"Running on the {engine} engine. Finished runs are kept in {out}, and the same command resumes.")
    try:
        with StudyProgress() as progress:
            result = reproducer.run(options, progress.show)
    finally:  # after Ctrl-C too, the page has what was finished
        write_reproduction(out, reproducer.so_far(), others)
    if as_json:
        output.print_json(result.as_json())
    else:
        _print(result)
    output.note(f"The results are in {out / PAGE}.")
    raise typer.Exit(result.exit_status)


def _print(result: "Reproduction") -> None:
    width = max(len(each.id) for each in result.results)
    for each in result.results:
        status, evidence = output.styled(f"{each.status:10}", _COLOURS[each.status]), each.evidence
        print(f"{each.id:{width}}  {status}  {each.title}{f' ({evidence})' if evidence else ''}")
        lines = [f"{miss.label}: {miss.shown}, where the rule is {miss.rule}" for miss in each.missed]
        for line in [each.problem.cause] if each.problem else lines:
            print(f"{'':{width + 16}}{line}")
    print(f"{result.tally[0].upper()}{result.tally[1:]}, on the {result.engine} engine.")
