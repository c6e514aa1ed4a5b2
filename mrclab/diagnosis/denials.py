"""Keeps the NICs off what a map has found. The map's denials are a list apart from the operator's."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cache
from itertools import combinations

from mrclab.diagnosis.findings import UNEXPLAINED, FabricMap
from mrclab.errors import BadInput
from mrclab.lab import Lab
from mrclab.model.denials import denylist_entries
from mrclab.model.graph import Node
from mrclab.model.layout import Layout
from mrclab.results.metrics.maps import FINDING_KINDS


@dataclass
class Denials:
    denied: list[str] = field(default_factory=list)  #: the parts that this map denied
    #: those that an earlier map had denied, and this one saw to be well
    allowed: list[str] = field(default_factory=list)
    not_denied: dict[str, str] = field(default_factory=dict)  #: by target, why a finding was not denied


def apply_denials(lab: Lab, found: FabricMap, hold: Collection[str] = (), owned: bool = False) -> Denials:
    """Deny what was found, and lift the map's earlier denials of parts that it saw to be well, but for `hold`.

    A guess is never denied: neither one of several alternatives, nor a plane whose losses are unexplained.
    """
    changes = Denials()

    def revise(own: list[str], operators: list[str]) -> list[str]:
        changes.allowed = [target for target in own if found.is_well(target) and target not in hold]
        kept = [target for target in own if target not in changes.allowed]
        dead = [fault.target for fault in found.faults if fault.kind == "dead"]
        worst_first = (*FINDING_KINDS, UNEXPLAINED)
        for fault in sorted(found.faults, key=lambda each: (worst_first.index(each.kind), -(each.loss or 0))):
            if fault.target in kept:
                continue
            if fault.kind == UNEXPLAINED:
                changes.not_denied[fault.target] = "no part of it is known to be at fault"
            elif fault.alternatives:
                changes.not_denied[fault.target] = f"the fault may as well be in {' or '.join(fault.alternatives)}"
            elif reason := _objection(lab.layout, fault.target, [*kept, *operators], dead):
                changes.not_denied[fault.target] = reason
            else:
                kept.append(fault.target)
                changes.denied.append(fault.target)
        return kept

    lab.revise_map_denials(revise, owned)
    return changes


def _objection(layout: Layout, target: str, denied: list[str], dead: list[str]) -> str | None:
    try:
        denylist_entries(layout, target)
    except BadInput as error:
        return str(error)
    unusable = [*denied, *(other for other in dead if other != target)]
    # A dead part carries nothing anyway. Shunning most of a fabric for lesser faults would be worse than they are.
    for planes, left in (
        (1, "no path"),
        (1 if target in dead else layout.topology.planes / 2, "under half their planes"),
    ):
        if stranded := cut_off(layout, [*unusable, target], planes) - cut_off(layout, unusable, planes):
            return "{} and {} would have {} left".format(*min(stranded), left)
    return None


def cut_off(layout: Layout, targets: Iterable[str], planes: float = 1) -> set[tuple[str, str]]:
    """The pairs of hosts that have paths in fewer than `planes` planes without these links, switches and planes."""
    gone = {link for target in targets for link in layout.target(target).links}

    @cache
    def joined(first: Node, last: Node) -> bool:
        return any(gone.isdisjoint(port.link for port in way.ports) for way in layout.shape.ways(first, last).ways)

    def planes_left(source: Node, destination: Node) -> int:
        pairs = layout.shape.port_pairs(source, destination)
        return sum(a.link not in gone and b.link not in gone and joined(a.peer.node, b.peer.node) for a, b in pairs)

    return {(a.name, b.name) for a, b in combinations(layout.hosts, 2) if planes_left(a, b) < planes}
