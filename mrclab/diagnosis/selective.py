"""Losses that no whole link or switch explains, such as those of a switch that drops between two of its ports.

Probes cannot place these, since any switch on a loop can tell from a packet's address where else it goes. A part is
named only if its counters are missing the packets too. Otherwise the losses are reported as unexplained.
"""

from collections.abc import Mapping

import numpy as np

from mrclab.diagnosis.findings import UNEXPLAINED, Finding
from mrclab.diagnosis.loops import Floats, Mask, PlaneLoops
from mrclab.units import counted

MIN_LOST = 3  # fewer lost probes than this are no finding
_MIN_LOST_IN_SWITCH = 8  # a switch also drops a few for a link that goes down for a moment
_COUNTED_SHARE = 0.7  # of the lost probes, that a part's counters must be missing
_PARTS_SHOWN = 6


def place_losses(
    plane: PlaneLoops, lost: Floats, missing: Mapping[str, int], probes: str
) -> tuple[list[Finding], Mask]:
    """Return the findings, and the loops that remain unexplained. `lost` is by loop, and `probes` says which were."""
    found: list[Finding] = []
    left = lost > 0
    counts = np.array([missing.get(suspect.target, 0) for suspect in plane.suspects]) * plane.whole
    least = np.array([MIN_LOST if ":" in suspect.target else _MIN_LOST_IN_SWITCH for suspect in plane.suspects])
    while left.any():
        explained = lost[left] @ plane.crosses[left]
        confirmed = (explained >= least) & (counts >= _COUNTED_SHARE * explained)
        if not confirmed.any():
            break
        column = int((explained * confirmed).argmax())
        own = left & plane.crosses[:, column]
        rivals = confirmed & plane.crosses[own].all(axis=0)
        target = plane.suspects[column].target
        detail = f"it drops some {probes}{_port_pair(plane, own, target)}"
        detail += f"; its counters are missing {counted(int(counts[column]), 'packet')}"
        found.append(Finding(target, "lossy", detail, alternatives=plane.other_targets(column, rivals)))
        left &= ~own
    if lost[left].sum() >= MIN_LOST:
        found.append(_unexplained(plane, lost, left, probes))
    return found, left


def _port_pair(plane: PlaneLoops, loops: Mask, switch: str) -> str:
    """The switch's two ports, if all of these loops go in by one and out by the other."""
    turns = [{turn for turn in plane.loops[row].turns if turn.target == switch} for row in np.flatnonzero(loops)]
    common = [turn.port_pair for turn in set.intersection(*turns) if turn.port_pair]
    if len(common) == 2 and common[0] == common[1][::-1]:  # a loop that goes there and back hides the direction
        return " between {} and {}".format(*sorted(common[0]))
    return " from {} to {}".format(*common[0]) if len(common) == 1 else ""


def _unexplained(plane: PlaneLoops, lost: Floats, loops: Mask, probes: str) -> Finding:
    name = f"p{plane.plane}"
    everywhere = np.flatnonzero(plane.whole & plane.crosses[loops].all(axis=0))
    common = [target for column in everywhere if (target := plane.suspects[column].target) != name]
    detail = f"{int(lost[loops].sum()):,} {probes} were lost on {counted(int(loops.sum()), 'loop')}"
    detail += ", and no link or switch accounts for them"
    if common:
        detail += f"; they all cross {', '.join(common[:_PARTS_SHOWN])}" + ", …" * (len(common) > _PARTS_SHOWN)
    return Finding(name, UNEXPLAINED, detail, suspects=tuple(common))
