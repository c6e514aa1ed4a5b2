"""`map`: find faults from probes alone."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from mrclab.cli import output
from mrclab.cli.lifecycle import warn_of_orphans
from mrclab.cli.options import Json, Name
from mrclab.errors import EXIT_FAILED, EXIT_INCONCLUSIVE, BadInput
from mrclab.units import parse_time

if TYPE_CHECKING:
    from mrclab.diagnosis.denials import Denials
    from mrclab.diagnosis.findings import FabricMap
    from mrclab.diagnosis.mapper import Mapper
    from mrclab.lab import Lab


def map_(
    watch: Annotated[bool, typer.Option("--watch", help="Keep mapping, with a live view, until Ctrl-C.")] = False,
    deny: Annotated[
        bool, typer.Option("--deny", help="Keep the NICs off what is found, and let them back once it is well.")
    ] = False,
    duration: Annotated[
        str | None,
        typer.Option("--for", metavar="TIME", help="Probe for this long, or with --watch, stop after it."),
    ] = None,
    name: Name = None,
    as_json: Json = False,
) -> None:
    """Probe every link in every class, and name what is dead, lossy, flapping or slow."""
    from mrclab.cli import map_view
    from mrclab.diagnosis.denials import apply_denials
    from mrclab.diagnosis.mapper import Mapper
    from mrclab.lab import Lab

    lab = Lab(name)
    warn_of_orphans(lab)
    duration_s = None if duration is None else parse_time(duration, lab.topology.round_trip_s)
    if duration_s == 0:
        raise BadInput("--for needs a time of more than 0")
    if watch:
        found, changes = _watch(lab, Mapper(lab), deny, duration_s)
    else:
        found = (Mapper(lab) if duration_s is None else Mapper(lab, duration_s)).survey()
        changes = apply_denials(lab, found) if deny else None
    if as_json:
        #: `denied`: the parts that are denied. Only the command adds this
        #: `changes`: only with `--deny`
        report = found.as_json() | {"denied": lab.denied()}
        output.print_json(report | ({"changes": asdict(changes)} if changes else {}))
    else:
        map_view.print_map(lab, found, None if watch else changes)
    for warning in found.warnings:
        output.warn(warning)
    raise typer.Exit({"fail": EXIT_FAILED, "inconclusive": EXIT_INCONCLUSIVE}.get(found.verdict, 0))


def _watch(lab: "Lab", mapper: "Mapper", deny: bool, duration_s: float | None) -> tuple["FabricMap", "Denials | None"]:
    """Returns the last map. Ctrl-C before the first one leaves nothing to report."""
    from mrclab.cli.map_view import WatchView
    from mrclab.diagnosis.denials import apply_denials
    from mrclab.diagnosis.history import History

    history, started_s, last = History(), lab.now(), None
    with WatchView(lab) as view:
        try:
            while last is None or duration_s is None or lab.now() - started_s < duration_s:
                found = history.add(mapper.survey())
                last = found, apply_denials(lab, found, history.on_probation()) if deny else None
                view.show(*last)
        except KeyboardInterrupt:
            if last is None:
                raise
    return last
