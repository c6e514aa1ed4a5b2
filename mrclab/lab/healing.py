"""Healing: lifts faults, undoes what was done by hand, and can do that again."""

from typing import NamedTuple

from mrclab.engines.engine import Engine
from mrclab.errors import BadInput, LabError, suggest
from mrclab.model.conditions import Conditions
from mrclab.model.edits import ManualEdit
from mrclab.model.faults import KINDS, Fault
from mrclab.model.graph import Node
from mrclab.model.layout import Layout

_COMMAND_TIMEOUT_S = 60


class Healing(NamedTuple):
    faults: list[Fault]  # that were lifted
    edits: list[ManualEdit]  # that were undone


def heal(engine: Engine, target: str | None, kind: str | None, dry_run: bool, keep_edits: bool) -> Healing:
    if kind is not None and kind not in KINDS:
        raise BadInput(f"unknown fault '{kind}'; {suggest(kind, KINDS)}")
    layout = engine.layout
    aim = None if target is None or target.strip().lower() == "all" else layout.target(target)

    def is_aimed(fault: Fault) -> bool:
        names = (layout.target(fault.target).name, fault.value if fault.kind == "miswire" else None)
        return (aim is None or any(part.name in names for part in aim.parts)) and kind in (None, fault.kind)

    def aimed(conditions: Conditions) -> list[Fault]:
        return [entry.fault for entry in conditions.faults if is_aimed(entry.fault)]

    def remove(conditions: Conditions) -> list[Fault]:
        lifted = aimed(conditions)
        conditions.faults.remove_if(lambda entry: is_aimed(entry.fault))
        return lifted

    earlier = engine.removed_edits()
    faults = aimed(engine.conditions()) if dry_run else engine.change(remove, keep_edits)
    # If a faulted port was broken by hand, lifting the fault has already restored the fabric.
    edits = latest if (latest := engine.removed_edits()) != earlier else []
    if keep_edits or kind is not None or (aim is not None and faults):
        return Healing(faults, edits)
    nodes = nodes_on(layout, None if aim is None else aim.name)
    return Healing(faults, edits + (engine.edits(nodes) if dry_run else engine.restore(nodes)))


def nodes_on(layout: Layout, target: str | None) -> list[Node]:
    """Those at either end of a target's links, or all."""
    links = layout.links if target is None else layout.target(target).links
    return [*dict.fromkeys(port.node for link in links for port in link.ports)]


def repeat_edits(engine: Engine) -> list[ManualEdit]:
    """One that fails does not stop the others. One that is in force already is not made twice."""
    if not (removed := engine.removed_edits()):
        raise BadInput("no heal has removed anything from this lab, so there is nothing to put back")
    nodes, linux, failures = engine.layout.nodes, engine.linux("changes by hand"), []
    present = set(engine.edits(nodes[name] for name in {edit.node for edit in removed}))
    for edit in removed:
        if edit.repeatable and edit not in present:
            result = linux.run(nodes[edit.node], ["sh", "-c", edit.text], _COMMAND_TIMEOUT_S)
            if result.returncode:
                failures.append((edit, result.stderr))
    # Deleting one end of a cable deletes the other, so some commands fail because their work is done.
    present = set(engine.edits(nodes[edit.node] for edit, _ in failures))
    if failures := [(edit, reason) for edit, reason in failures if edit not in present]:
        first = " ".join(f"'{failures[0][0]}': {failures[0][1]}".split())
        raise LabError(f"{len(failures)} of {len(removed)} changes could not be made again, such as {first}")
    return removed
