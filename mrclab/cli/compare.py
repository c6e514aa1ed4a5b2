"""`compare`."""

from pathlib import Path
from typing import Annotated

import typer

from mrclab.cli import study
from mrclab.cli.options import AnyEngine, Dataplane, Jobs, Json, OtherTopology, Plugins, Scheduler, Settings
from mrclab.cli.study import Faults, FirstSeed, Losses, Seeds, Varied
from mrclab.units import parse_share

_DESIGNS_HELP = f"{study.DESIGNS_HELP}  [default: the drill's, or mrc,roce,roce-16qp]"


def compare(
    source: Annotated[str, typer.Argument(metavar="NAME|FILE", help="A drill.")],
    designs: Annotated[str | None, typer.Option(metavar="A,B", help=_DESIGNS_HELP)] = None,
    vary: Varied = None,
    loss: Losses = "0",
    seeds: Seeds = 1,
    seed: FirstSeed = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write the report and JSON here.")] = None,
    slowdown: Annotated[float, typer.Option(metavar="N", help="Divide rates and multiply times by this.")] = 1,
    topology: OtherTopology = None,
    settings: Settings = None,
    plugins: Plugins = None,
    dataplane: Dataplane = "auto",
    engine: AnyEngine = "kernel",
    faults: Faults = "same-share",
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Which design is better? Run one drill on MRC and on those that it replaces, with the same seed.

    The exit status is 1 if MRC fails the drill or any design corrupts data, and 4 if the machine did not keep up.
    A baseline that misses the drill's expectations is a result, not a failure.
    """
    from mrclab.model.topology_file import parse_settings
    from mrclab.studies.sweep_plan import parse_varied, plan_sweep

    options, losses = study.run_options(engine, jobs, scheduler), [*map(parse_share, loss.split(","))]
    plan = plan_sweep(
        source,
        parse_varied(vary or []),
        designs=None if designs is None else designs.split(","),
        losses=losses if any(losses) else None,
        seeds=seeds,
        seed=seed,
        topology=topology,
        settings=parse_settings(settings or []),
        slowdown=slowdown,
        faults=faults,
        engine=engine,
        comparison=True,
    )
    study.check_runs(plan, engine, dataplane)
    study.conclude(study.carry_out(plan, engine, dataplane, options, out), out, as_json)
