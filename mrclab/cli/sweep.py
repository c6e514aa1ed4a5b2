"""`sweep`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from mrclab import files
from mrclab.cli import study
from mrclab.cli.drill import DEFAULT_FOLDER
from mrclab.cli.options import AnyEngine, Dataplane, Jobs, Json, OtherTopology, Plugins, Scheduler, Settings
from mrclab.cli.study import DESIGNS_HELP, Faults, FirstSeed, Losses, Seeds, Varied
from mrclab.errors import BadInput
from mrclab.units import parse_share

_OUT_HELP = f"Write the page, CSV and JSON here, and keep the runs.  [default: {DEFAULT_FOLDER}/sweep-NAME]"


def sweep(
    source: Annotated[str, typer.Argument(metavar="NAME|FILE", help="A drill.")],
    vary: Varied = None,
    designs: Annotated[
        str | None, typer.Option(metavar="A,B", help=f"{DESIGNS_HELP}  [default: the drill as it is written]")
    ] = None,
    loss: Losses = "",
    seeds: Seeds = 1,
    seed: FirstSeed = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    csv: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the CSV here too.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help=_OUT_HELP)] = None,
    topology: OtherTopology = None,
    settings: Settings = None,
    plugins: Plugins = None,
    slowdown: Annotated[float, typer.Option(metavar="N", help="Divide rates and multiply times by this.")] = 1,
    dataplane: Dataplane = "auto",
    engine: AnyEngine = "virtual",
    faults: Faults = "same-share",
    as_json: Json = False,
) -> None:
    """Which setting is best? Run one drill with every combination of some settings, designs and seeds.

    Finished runs are kept, so the same command resumes after an interruption. A check that fails is a finding: the exit
    status is 0 unless a run aborts, corrupts data or stays inconclusive.
    """
    from mrclab.model.topology_file import parse_settings
    from mrclab.studies.sweep_plan import parse_varied, plan_sweep

    options = study.run_options(engine, jobs, scheduler)
    plan = plan_sweep(
        source,
        parse_varied(vary or []),
        designs=None if designs is None else designs.split(","),
        losses=[parse_share(word) for word in loss.split(",")] if loss else None,
        seeds=seeds,
        seed=seed,
        topology=topology,
        settings=parse_settings(settings or []),
        slowdown=slowdown,
        faults=faults,
        engine=engine,
    )
    study.check_runs(plan, engine, dataplane)
    out = out or _folder_for(plan.sweep.name)
    if csv is not None:
        _check_csv(csv, out)
    result = study.carry_out(plan, engine, dataplane, options, out)
    if csv is not None:
        files.write_text(csv, files.csv_text(result.as_rows()))
    study.conclude(result, out, as_json, quiet=csv == Path("/dev/stdout"))


def _folder_for(name: str) -> Path:
    return DEFAULT_FOLDER / ("sweep-" + re.sub(r"[^\w-]", "_", name)[:60])


def _check_csv(csv: Path, out: Path) -> None:
    """Before the runs, which may take hours."""
    if csv.is_dir():
        raise BadInput(f"cannot write {csv}: it is a folder")
    if not csv.parent.is_dir() and csv.parent.resolve() not in (out.resolve(), *out.resolve().parents):
        raise BadInput(f"cannot write {csv}: there is no folder {csv.parent}")
    if csv.suffix.lower() in (".yaml", ".yml", ".json", ".py", ".html"):
        raise BadInput(f"--csv would put a table in {csv}; give it a name that ends in .csv")
