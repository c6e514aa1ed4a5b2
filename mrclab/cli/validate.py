"""`validate`: the staged acceptance test."""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mrclab.cli import output
from mrclab.cli.lifecycle import slowdown_advice, warn_of_orphans
from mrclab.cli.options import Json, Name
from mrclab.errors import EXIT_FAILED, EXIT_INCONCLUSIVE

if TYPE_CHECKING:
    from mrclab.diagnosis.acceptance.results import CheckResult, Stage, Validation

_STYLES = {"pass": "green", "fail": "red", "inconclusive": "yellow", "skipped": "dim"}
_ROW = "{:8}{:20}{}{}"


def validate(
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a report, with the heat map of the pairs.")
    ] = None,
    until: Annotated[str, typer.Option(metavar="host|rack|fabric", help="The last stage to run.")] = "fabric",
    peers: Annotated[
        int | None, typer.Option(metavar="N", help="Test each host against N others in a stage, not against all.")
    ] = None,
    name: Name = None,
    as_json: Json = False,
) -> None:
    """Is this running lab fit for use? Test it in stages: hosts, racks, then the whole."""
    from mrclab import files
    from mrclab.diagnosis.acceptance import stages
    from mrclab.diagnosis.acceptance.page import render_page
    from mrclab.lab import Lab

    def show(stage: "Stage", check: "CheckResult") -> None:
        if as_json:
            output.note(f"{stage.name}: {check.name}: {check.verdict}")
            return
        if len(stage.checks) == 1 and stage.name == "host":
            print(output.styled(_ROW.format("stage", "check", f"{'verdict':14}", "result"), "bold"))
        verdict = output.styled(f"{check.verdict:14}", _STYLES[check.verdict])
        print(_ROW.format(stage.name, check.name, verdict, check.summary), flush=True)

    lab = Lab(name)
    warn_of_orphans(lab)
    with nullcontext() if html is None else files.replacing(html) as page:  # a bad path is refused before the test
        result = stages.validate(lab, until=until.strip().lower(), peers=peers, progress=show)
        if page is not None:
            page.write(render_page(result, lab.layout).encode())
    if as_json:
        output.print_json(result.as_json())
    else:
        _print_outcome(result, html)
    _warn(result)
    raise typer.Exit({"fail": EXIT_FAILED, "inconclusive": EXIT_INCONCLUSIVE}.get(result.verdict, 0))


def _print_outcome(result: "Validation", html: Path | None) -> None:
    print()
    if result.faults:
        rows = [
            (" or ".join((fault.target, *fault.alternatives)), fault.kind, stage, fault.detail)
            for stage, _, fault in result.faults
        ]
        output.print_table(("target", "kind", "stage", "evidence"), rows)
        print()
    for stage in result.stages:
        if stage.set_aside:
            print(f"Set aside in the {stage.name} stage: {', '.join(stage.set_aside)}")
    if result.unobserved:
        print(f"Links and switches that probes could not judge: {len(result.unobserved)}; 'mrclab map' lists them.")
    report = f" The report is {html}." if html else ""
    print(f"Verdict: {output.styled(result.verdict, _STYLES[result.verdict])}, after {result.seconds:.0f} s.{report}")


def _warn(result: "Validation") -> None:
    for warning in result.warnings:
        output.warn(warning)
    if result.suggested_slowdown:
        output.note(f"The machine did not keep up. {slowdown_advice(result.suggested_slowdown)}")
