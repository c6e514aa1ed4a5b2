"""`train`."""

import json
import statistics
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mrclab.cli import output
from mrclab.cli.options import Json, Slowdown
from mrclab.errors import EXIT_INCONCLUSIVE, LabError
from mrclab.units import format_time

if TYPE_CHECKING:
    from mrclab.reports.training import TrainingRun


def train(
    steps: Annotated[int, typer.Option(metavar="N", help="Of each run.")] = 60,
    out: Annotated[Path, typer.Option(metavar="DIR", help="For training.png and training.json.")] = Path("training"),
    slowdown: Slowdown = 1,
    as_json: Json = False,
) -> None:
    """Train a PyTorch model on four hosts while the fabric breaks, on MRC and on RoCE, and plot both."""
    from mrclab.files import write_text
    from mrclab.reports.ownership import claim_folder
    from mrclab.reports.training import plot_training
    from mrclab.studies.training import train_through_faults

    runs = train_through_faults(steps, slowdown, output.note)
    claim_folder(out, ("training.json", "training.png"))
    if (healthy := next(runs)).error:
        raise LabError(f"the training failed without any fault: {healthy.error}")
    mrc, roce = runs
    same = mrc.weights == healthy.weights and len(set(mrc.weights.values())) == 1
    #: `engine`: always `kernel`
    #: `same_weights`: whether every host of MRC's run with faults ended with the weights of the healthy run
    #: `runs`: the healthy run, and then MRC's and RoCE's with faults
    result = {"engine": "kernel", "same_weights": same, "runs": [*map(asdict, (healthy, mrc, roce))]}
    write_text(out / "training.json", json.dumps(result, indent=2) + "\n")
    plot_training(healthy, [mrc, roce], out / "training.png")
    if as_json:
        output.print_json(result)
    else:
        headings = ["run", "steps", "time", "median step", "worst step", "last loss", "weights"]
        output.print_table(headings, map(_row, (healthy, mrc, roce)), "<>>>>><")
        if same:
            print("\nThrough the faults, MRC's weights equal those of the healthy run, bit for bit.")
        if roce.error:
            print(f"On RoCE, {roce.error}")
        print(f"The plot is {out / 'training.png'}")
    if late := next((run for run in (healthy, mrc, roce) if run.warnings), None):
        output.warn(f"this machine lengthened the steps ({late.warnings[0]}); try --slowdown {2 * slowdown:g}")
    if not same:
        raise LabError(f"on MRC, {mrc.error or 'the weights differ from those of the run without faults'}")
    if late:
        raise typer.Exit(EXIT_INCONCLUSIVE)


def _row(run: "TrainingRun") -> list[object]:
    seconds = [step.seconds for step in run.steps]
    figures = ["-"] * 3
    if seconds:
        figures = [format_time(statistics.median(seconds)), format_time(max(seconds)), f"{run.steps[-1].loss:.4f}"]
    weights = "failed" if run.error else " ".join(sorted({digest[:12] for digest in run.weights.values()}))
    return [run.name, len(seconds), format_time(run.ended_s), *figures, weights]
