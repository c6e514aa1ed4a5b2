"""`fault` and `heal`, `deny` and `allow`."""

import shlex
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mrclab.cli import output
from mrclab.cli.options import Json, Name
from mrclab.errors import BadInput
from mrclab.model.edits import ManualEdit, script_of
from mrclab.units import counted, parse_time

if TYPE_CHECKING:
    from mrclab.lab import Lab

_TARGETS = "A link (p0-leaf0:spine1, h0:p3), a switch, a host, a plane (p3), all, or a pattern ('p*-spine0')."


def fault(
    kind: Annotated[str, typer.Argument(metavar="KIND", help="One of those above.")],
    target: Annotated[str, typer.Argument(metavar="TARGET", help=_TARGETS)],
    value: Annotated[list[str] | None, typer.Argument(metavar="[VALUE]", help="For a kind that takes one.")] = None,
    duration: Annotated[str | None, typer.Option("--for", metavar="TIME", help="Heal after this long.")] = None,
    one_way: Annotated[bool, typer.Option("--one-way", help="Hit only what leaves the named node.")] = False,
    name: Name = None,
    as_json: Json = False,
) -> None:
    """Break something.

    \b
    down            the carrier is lost
    blackhole       silent: the carrier stays
    loss 20%        random loss
    corrupt 1%      one bit is flipped
    rate 2mbit      slower links
    delay 5ms       needs netem
    flap 1s/3s      down, up, and again, until Ctrl-C or --for
    reboot 5s       down, then back
    miswire LINK    two cables are swapped
    slow 2x         a straggling host
    crash           a host loses all its ports
    pause-storm     a host or switch sends PFC pauses without end
    """
    from mrclab.lab import Lab

    lab = Lab(name)
    duration_s = None if duration is None else parse_time(duration, lab.topology.round_trip_s)
    if duration_s == 0:
        raise BadInput("--for needs a time of more than 0")
    active = lab.fault(kind, target, " ".join(value) if value else None, one_way=one_way, duration_s=duration_s)
    if active.timed:
        with active, suppress(KeyboardInterrupt):  # Ctrl-C is how a flap is meant to end
            output.note(f"In force: {active.fault}. It heals when this command ends; Ctrl-C ends it now.")
            active.wait()
    if as_json:
        output.print_json({**active.fault.as_json(), "healed": active.timed})
    else:
        print(f"Healed: {active.fault}" if active.timed else f"In force: {active.fault}")


def heal(
    target: Annotated[str | None, typer.Argument(metavar="[TARGET]", help=_TARGETS)] = None,
    kind: Annotated[
        str | None,
        typer.Option("--kind", metavar="KIND", help="Heal only faults of this kind."),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List what would go, and change nothing.")] = False,
    save: Annotated[
        Path | None, typer.Option("--save", metavar="FILE", help="First write the changes made by hand as a script.")
    ] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Put back the changes that the last heal removed.")] = False,
    name: Name = None,
    as_json: Json = False,
) -> None:
    """Heal a target's faults, or restore the whole fabric, whoever broke it."""
    from mrclab.lab import Lab
    from mrclab.teaching.marker import set_up_edits

    if undo and (target or kind or dry_run or save):
        raise BadInput("--undo puts back all that the last heal removed, so it takes no target and no other option")
    lab = Lab(name)
    if undo:
        _print_put_back(lab.undo_restore(), as_json)
        return
    if save is not None:
        _save(lab, target, save)
    healed, removed = lab.healing(target, kind, dry_run)
    left = [each for each in lab.faults() if each not in healed]
    given = set_up_edits(name)  # which would give a lesson's answers away
    own = [each for each in removed if each not in given]
    if own != removed:
        output.note(
            f"{'This would undo' if dry_run else 'That undid'} some of the lesson's set-up, which is not listed."
        )
    removed = own
    if as_json:
        #: `healed`: the faults that were lifted
        #: `faults`: those that are left
        #: `removed`: the changes made by hand that were undone
        #: `dry_run`: whether all this was only listed
        faults = {"healed": [each.as_json() for each in healed], "faults": [each.as_json() for each in left]}
        output.print_json({**faults, "removed": [each._asdict() for each in removed], "dry_run": dry_run})
        return
    for each in healed:
        print(f"{'Would heal' if dry_run else 'Healed'}: {each}")
    if removed:
        print(f"{'Would remove' if dry_run else 'Removed'} {counted(len(removed), 'change')} made by hand:")
        _print_edits(removed)
    if dry_run:
        print("Nothing was changed." if healed or removed else "There is nothing to heal.")
    elif (target or "all").strip().lower() == "all" and kind is None:
        print("The fabric matches its model.")
    elif not healed:
        print("No such fault was listed.")
    if not dry_run and any(each.repeatable for each in removed):
        print("'mrclab heal --undo' runs those commands again.")
    for each in left:
        print(f"Still in force: {each}")


def _save(lab: "Lab", target: str | None, path: Path) -> None:
    from mrclab.files import replacing

    edits = lab.edits(None if (target or "all").strip().lower() == "all" else target)
    if not edits:  # an earlier save may be there
        output.note(f"Nothing was changed by hand, so {path} was not written.")
        return
    with replacing(path) as file:
        file.write(script_of(edits, lab.name).encode())
    saved = counted(sum(each.repeatable for each in edits), "change")
    output.note(f"Saved {saved}. To restore: sudo sh {shlex.quote(str(path))}")


def _print_put_back(edits: list[ManualEdit], as_json: bool) -> None:
    restored, lost = ([each for each in edits if each.repeatable == wanted] for wanted in (True, False))
    if as_json:
        output.print_json({"restored": [each._asdict() for each in restored], "lost": [e._asdict() for e in lost]})
        return
    for heading, part in (("Put back", restored), ("Cannot put back", lost)):
        if part:
            print(f"{heading} {counted(len(part), 'change')}:")
            _print_edits(part)


def _print_edits(edits: list[ManualEdit]) -> None:
    for each in edits:
        print(" ", *str(each).split())


def deny(
    target: Annotated[str, typer.Argument(metavar="TARGET", help="A link, a switch or a plane, or a pattern.")],
    name: Name = None,
    as_json: Json = False,
) -> None:
    """Drain a link, switch or plane: keep every NIC off it."""
    from mrclab.diagnosis.acceptance.capacity import Capacity
    from mrclab.lab import Lab
    from mrclab.model.weak_planes import weakest_plane

    lab = Lab(name)
    lab.deny(target)
    if len(Capacity(lab.layout, lab.denied()).connected(lab.hosts)) < len(lab.hosts):
        output.warn("some hosts now have no path to each other, and their writes will fail; see 'mrclab allow'")
    elif lab.topology.path_selection.split()[0] != "weighted" and (weak := weakest_plane(lab.layout, lab.denied())):
        output.warn(f"{weak}. Deny all of p{weak.plane}, or use path_selection=weighted")
    if as_json:
        output.print_json({"denied": lab.denied()})
    else:
        print(f"Drained: {lab.layout.target(target).name} carries no MRC traffic until it is allowed again.")


def allow(
    target: Annotated[str, typer.Argument(metavar="TARGET", help="What was denied, or all.")],
    name: Name = None,
    as_json: Json = False,
) -> None:
    """Let NICs use what was denied again."""
    from mrclab.lab import Lab

    lab = Lab(name)
    lifted = lab.allow(target)
    if as_json:
        output.print_json({"allowed": lifted, "denied": lab.denied()})
    else:
        print(f"Allowed: {', '.join(lifted)}" if lifted else "That was not denied.")
        if lab.denied():
            print(f"Still denied: {', '.join(lab.denied())}")
