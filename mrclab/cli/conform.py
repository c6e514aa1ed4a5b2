"""`conform`."""

from typing import Annotated

import typer

from mrclab.cli import output
from mrclab.cli.options import Json, Name
from mrclab.errors import EXIT_FAILED


def conform(
    host: Annotated[str, typer.Argument(metavar="HOST", help="The host whose NIC is tested.")],
    tester: Annotated[str | None, typer.Option("--from", metavar="HOST", help="Send from this host.")] = None,
    only: Annotated[list[str] | None, typer.Option(metavar="CASE", help="Run this case alone; repeatable.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Also show what came as it was expected to.")] = False,
    name: Name = None,
    as_json: Json = False,
) -> None:
    """Test a host's NIC as an MRC receiver, with scripted packets.

    The exit status is 1 if it fails a case.
    """
    from mrclab.diagnosis.conformance import suite
    from mrclab.lab import Lab

    results = []
    for result in suite.conform(Lab(name), host, tester, only or ()):
        results.append(result)
        if not as_json:
            word = output.styled(f"{result.verdict:4}", "red" if result.verdict == "fail" else "green")
            print(f"{word}  {result.section}  {result.name}: {result.sends}", flush=True)
            for each in (each for each in result.observations if everything or not each.holds):
                print(f"{'':13}{each.what}: expected {each.expected}, and got {each.came}")
    failed = [each.name for each in results if each.verdict == "fail"]
    if as_json:
        cases = [
            each._asdict() | {"verdict": each.verdict, "observations": [seen._asdict() for seen in each.observations]}
            for each in results
        ]
        output.print_json({"host": host, "verdict": "fail" if failed else "pass", "cases": cases})
    else:
        print(f"{host} failed {len(failed)} of {len(results)} cases." if failed else f"{host} failed no case.")
    raise typer.Exit(EXIT_FAILED if failed else 0)
