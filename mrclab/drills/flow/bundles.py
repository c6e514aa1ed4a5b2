"""Bundles: all the links of a plane at one step of the way between two hosts. Spraying loads each as one."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mrclab.drills.flow.arrays import Flags, Numbers, Values
from mrclab.drills.flow.ports import DOWN, UP, Fabric
from mrclab.model.shapes.wiring import HOSTS

_BLOCKS = ("leaf", "pod", "zone")  # by level
_CHUNK = 4_000_000  # numbers at a time


class Step(NamedTuple):
    """The links above one level, in one way. Above the top are the long links."""

    level: int
    way: int
    pairs: Numbers  # those that take it,
    bundles: Numbers  # and the bundle of each

    def links(self, fabric: Fabric, by_port: NDArray[Any]) -> NDArray[Any]:
        """By plane, bundle and link."""
        if self.level == HOSTS:
            return fabric.view(by_port, fabric.wiring.to_hosts)[..., self.way, None]
        if self.level == len(fabric.stages):
            return fabric.by_sites(by_port)
        return fabric.by_block(by_port, self.level, self.way).reshape(
            fabric.planes, fabric.tiers[self.level].blocks, -1
        )

    def total(self, fabric: Fabric, by_port: NDArray[Any]) -> Values:
        """By bundle and plane."""
        return np.ascontiguousarray(self.links(fabric, by_port).sum(axis=2).T, np.float64)


class Ways:
    """The steps that some pairs of hosts take. The first is the sender's own links."""

    def __init__(self, fabric: Fabric, sources: Numbers, destinations: Numbers) -> None:
        self._fabric, self.meeting = fabric, fabric.meeting(sources, destinations)
        self._near, self._far = near, far = fabric.blocks(sources), fabric.blocks(destinations)
        everyone = np.arange(len(sources))
        self.steps = [Step(HOSTS, UP, everyone, sources), Step(HOSTS, DOWN, everyone, destinations)]
        for level in range(len(fabric.tiers)):
            if not len(pairs := np.flatnonzero(self.meeting > level)):
                break
            if level < len(fabric.stages):
                self.steps += Step(level, UP, pairs, near[level][pairs]), Step(level, DOWN, pairs, far[level][pairs])
            else:
                self.steps.append(
                    Step(level, UP, pairs, near[level][pairs] * fabric.topology.sites + far[level][pairs])
                )

    def words(self, step: Step, is_common: bool, bundle: int, plane: int | None) -> str:
        """A bundle's name, in one plane or in all."""
        if step.level == HOSTS:
            return f"the links of h{bundle}" if plane is None else f"the link h{bundle}:p{plane}"
        pair, level = step.pairs[(step.bundles == bundle).argmax()], min(step.level, len(self._fabric.stages))
        word = "site" if level == len(self._fabric.stages) else _BLOCKS[level]
        near, far = (f"{word}{blocks[level][pair]}" for blocks in (self._near, self._far))
        where = "" if plane is None else f" in p{plane}"
        if is_common or word == "site":
            return f"the ways from {near} to {far}{where}"
        return (f"the uplinks of {near}" if step.way == UP else f"the links down to {far}") + where

    def in_common(self, rate_bps: Values, totals: list[Values], demand_bps: Values) -> Iterator[tuple[Step, Values]]:
        """Two blocks that have each lost other links can use only what both have left, so that is a bundle too.

        Yields such bundles with their rates, but only those that might be tighter than `totals`, which are the rates
        of `steps`, and than the pairs' demand of each plane.
        """
        fabric, count = self._fabric, len(self.meeting)
        lost, least, healthy = np.zeros((count, fabric.planes)), *np.full((2, count, fabric.planes), np.inf)
        inner = sorted(zip(self.steps[2:], totals[2:], strict=True), key=lambda each: (-each[0].level, each[0].way))
        for step, total in inner:
            whole = step.total(fabric, fabric.healthy_bps).max()
            lost[step.pairs] += 1 - (own := total[step.bundles]) / whole
            least[step.pairs], healthy[step.pairs] = (
                np.minimum(least[step.pairs], own),
                np.minimum(healthy[step.pairs], whole),
            )
            if step.way == DOWN:
                near, far = self._near[step.level][step.pairs], self._far[step.level][step.pairs]
                _, firsts, groups = np.unique(near << 32 | far, return_index=True, return_inverse=True)
                wanted, pairs = np.bincount(groups, demand_bps[step.pairs])[:, None], step.pairs[firsts]
                surely = healthy[pairs] * (1 - lost[pairs]) * (1 + 1e-9)
                in_doubt: Flags = ((surely < np.minimum(wanted, least[pairs])) & (least[pairs] > 0)).any(axis=1)
                if (chosen := in_doubt[groups]).any():
                    bundles = (np.cumsum(in_doubt) - 1)[groups[chosen]]
                    yield (
                        Step(step.level, UP, step.pairs[chosen], bundles),
                        self._shared(rate_bps, step.level, pairs[in_doubt]),
                    )

    def _shared(self, rate_bps: Values, level: int, pairs: Numbers) -> Values:
        """By pair and plane, the most that can pass between its two blocks at that level."""
        fabric, top = self._fabric, len(self._fabric.stages)
        joints = [[fabric.by_block(rate_bps, each, way).sum(axis=3) for way in (UP, DOWN)] for each in range(top)]
        found, long = np.empty((len(pairs), fabric.planes)), fabric.by_sites(rate_bps)
        for meeting in np.unique(self.meeting[pairs]):
            places = np.flatnonzero(self.meeting[pairs] == meeting)
            size = len(places) * fabric.planes * fabric.tiers[min(meeting, top)].width
            for part in np.array_split(places, 1 + size // _CHUNK):
                near, far = ([blocks[pairs[part]] for blocks in side] for side in (self._near, self._far))
                most: Any = long[:, near[top] * fabric.topology.sites + far[top]] if meeting > top else np.inf
                for each in reversed(range(level, min(meeting, top))):
                    most = np.minimum(
                        most, np.minimum(joints[each][UP][:, near[each]], joints[each][DOWN][:, far[each]])
                    )
                    most = most.reshape(fabric.planes, len(part), fabric.tiers[each].width, -1).sum(axis=3)
                found[part] = most.sum(axis=2).T
        return found
