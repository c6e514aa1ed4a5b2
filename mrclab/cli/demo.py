"""`demo`: a lab, one write through two failures, and a summary."""

from dataclasses import asdict
from typing import Annotated

import typer

from mrclab.cli import lifecycle, output
from mrclab.cli.options import Dataplane, Engine, Json, Plugins, Settings, Slowdown
from mrclab.cli.progress import Stopwatch
from mrclab.cli.write import print_result, warn_of_overload
from mrclab.errors import EXIT_INCONCLUSIVE
from mrclab.units import format_time

_NEXT_STEP = "To break one yourself in a browser: mrclab ui --engine virtual"


def demo(
    topology: Annotated[str, typer.Option(metavar="NAME|FILE", help="The fabric to build.")] = "default",
    settings: Settings = None,
    slowdown: Slowdown = 1,
    plugins: Plugins = None,
    dataplane: Dataplane = "auto",
    engine: Engine = "kernel",
    as_json: Json = False,
) -> None:
    """Build a lab, write through a switch failure and a port failure, and clean up."""
    from mrclab.cli.demo_view import DemoView
    from mrclab.demo.play import run
    from mrclab.demo.story import story_of
    from mrclab.lab import Lab
    from mrclab.model.layout import layout_of
    from mrclab.workloads.write import WriteFailed

    checked = lifecycle.chosen_topology(topology, settings, slowdown)
    story = story_of(layout_of(checked))
    stopwatch = Stopwatch()
    with Lab.up(checked, dataplane=dataplane, private=True, engine=engine) as lab:
        output.note(f"Built a lab in {stopwatch.seconds:.1f} s.\n{lifecycle.description(lab)}\n")
        with DemoView(lab.layout, story) as view:
            result, phases = run(lab, story, view.show)
    if as_json:
        output.print_json(asdict(result) | {"dataplane": lab.dataplane, "phases": [asdict(phase) for phase in phases]})
    if not result.verified:
        raise WriteFailed(result)
    if not as_json:
        print()
        rows = [
            (phase.event, f"{phase.goodput_bps / (result.path_rate_bps or 1):.1%}", phase.paths_in_use, phase.reaction)
            for phase in phases
        ]
        output.print_table(["event", "goodput", "paths", "what the NIC did"], rows, "<>>")
        real = format_time(result.rtt_s / (checked.slow_motion or 1))
        print(f"A round trip stands for {real} at real scale.\n")
        print_result(result, lab.layout)
        print("\nThe lab is gone again. " + ("To build one that stays: mrclab up" if lab.real_time else _NEXT_STEP))
    if warn_of_overload(result, command="demo"):
        raise typer.Exit(EXIT_INCONCLUSIVE)
