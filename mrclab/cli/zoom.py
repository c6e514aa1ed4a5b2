"""`zoom`."""

import shlex
import textwrap
from pathlib import Path
from typing import Annotated

import typer

from mrclab import files
from mrclab.cli import output
from mrclab.cli.options import Json
from mrclab.errors import BadInput

_HEADER = """\
# Written by mrclab zoom. It expects what the flow engine finds, so it passes if packets agree.
# The fabric is small, so one link is a far larger share of it than in the month.
"""


def zoom(
    result: Annotated[Path, typer.Argument(metavar="RESULT.json", help="What --out wrote for a month.")],
    at: Annotated[str, typer.Option(metavar="TIME", help="A moment of it, like 3.5d or 12d04h31m07s.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="Write the drill here.")],
    of: Annotated[str | None, typer.Option(metavar="JOB", help="Look at this job.  [default: the worst hit]")] = None,
    as_json: Json = False,
) -> None:
    """Turn the fault that began nearest to a moment of a month into a small drill, to watch with packets."""
    import yaml

    from mrclab.results.stored import load_result
    from mrclab.studies import zoom as zooming

    if out.is_file() and out.stat().st_size and not out.read_bytes().startswith(_HEADER.encode()[:25]):
        raise BadInput(f"{out} exists, and zoom did not write it; choose another --out")
    at_s = zooming.parse_moment(at)
    found, drill, finding = zooming.zoom(load_result(result), at_s, of)
    files.write_text(
        out, _HEADER + yaml.safe_dump(drill, sort_keys=False, default_flow_style=None, allow_unicode=True, width=120)
    )
    if as_json:
        facts = {key: getattr(found, key) for key in ("start_s", "what", "outcome", "cost_s")}
        output.print_json({"file": str(out), "job": found.job.name, **facts, "finding": finding})
    else:
        print(textwrap.fill(drill["claim"], 110, break_on_hyphens=False))
        print(f"To see whether packets agree: mrclab drill {shlex.quote(str(out))} --engine virtual")
