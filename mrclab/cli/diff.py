"""`diff`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mrclab.cli import output
from mrclab.cli.options import Json
from mrclab.units import counted

if TYPE_CHECKING:
    from mrclab.studies.diff import Difference

_COLOURS = {
    "worse": "red",
    "edited": "red",
    "not compared": "yellow",
    "better": "green",
    "changed": "bold",
    "new": "bold",
}
_TOLERANCE_HELP = "How far a figure may move, like 5%, or retransmits=20% for one metric; repeatable.  [default: 3%]"


def diff(
    old: Annotated[Path, typer.Argument(metavar="OLD", help="Stored results: a folder, or its index.json.")],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="The results to hold against them.")],
    tolerance: Annotated[list[str] | None, typer.Option(metavar="[METRIC=]P", help=_TOLERANCE_HELP)] = None,
    accept: Annotated[
        bool,
        typer.Option("--accept-edits", help="List changes to the drills' faults and bounds, and do not fail for them."),
    ] = False,
    as_json: Json = False,
) -> None:
    """Hold new results against stored ones, and name each figure that got worse.

    The exit status is 1 if a figure got worse or went missing, or if a drill's faults or bounds were edited. It is 4
    if a run was inconclusive, and nothing else is wrong.
    """
    from mrclab.studies.diff import Tolerances, diff_results

    difference = diff_results(old, new, Tolerances.parse(tolerance or []), accept)
    if as_json:
        output.print_json(difference.as_json())
    else:
        _print(difference, accept)
    raise typer.Exit(difference.exit_status)


def _print(difference: "Difference", accept: bool) -> None:
    for drill in (each for each in difference.drills if each.status != "same"):
        remark = f": {drill.remark}" if drill.remark else ""
        print(f"{drill.name}: {output.styled(drill.status, _COLOURS[drill.status])}{remark}")
        if drill.settings:
            print(f"  {'set-up':7}  {'; '.join(drill.settings)}")
        for edit in drill.edits:
            print(f"  {'edited':7}  {edit}")
        for figure in (each for each in drill.figures if each.status != "same"):
            print(f"  {output.styled(f'{figure.status:7}', _COLOURS[figure.status])}  {figure.subject}: {figure.text}")
        print()
    figures = counted(sum(len(each.figures) for each in difference.drills), "figure")
    tally = ", ".join(f"{n} {status}" for status, n in Counter(each.status for each in difference.drills).items())
    tolerance = f"{difference.tolerances.usual * 100:g}%"
    print(f"{counted(len(difference.drills), 'drill')}: {tally} ({figures}, with a tolerance of {tolerance}).")
    if not accept and any(each.edits for each in difference.drills):
        print("If those edits are meant, give --accept-edits, or store the new results as the baseline.")
