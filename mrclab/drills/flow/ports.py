"""The state of every port at one moment, as arrays by id, and views of those by the part of the fabric."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from mrclab.drills.flow.arrays import Flags, Numbers, Values
from mrclab.drills.flow.phases import Phase
from mrclab.model.shapes.wiring import Stage, Wiring
from mrclab.model.topology import Topology

UP, DOWN = 0, 1  # the way in which a link's two ports send
A = TypeVar("A", bound=NDArray[Any])


class Fabric:
    """A `Wiring` for many hosts and links at a time."""

    def __init__(self, topology: Topology) -> None:
        self.topology, self.wiring = topology, (wiring := Wiring(topology))
        self.tiers, self.stages, self.planes = wiring.tiers, wiring.stages, topology.planes
        self.healthy_bps = np.empty(2 * topology.link_count)
        for stage in wiring.all_stages:
            self.view(self.healthy_bps, stage)[:] = stage.rate_bps
        self.leaf, self.leaf_port = np.empty((2, topology.host_count), np.int64)  # by host
        for leaf in range(topology.leaves):
            hosts = as_slice(under := wiring.hosts_under(leaf))
            self.leaf[hosts], self.leaf_port[hosts] = leaf, np.arange(len(under))

    def view(self, by_port: A, stage: Stage) -> A:
        """By plane, link and way."""
        part: A = by_port.reshape(self.planes, -1, 2)[:, stage.first : stage.first + stage.size]  # type: ignore[assignment]
        return part

    def by_block(self, by_port: NDArray[Any], level: int, way: int) -> NDArray[Any]:
        """The links above a level: by plane, block, the upper switch's place in its own block, and strand."""
        stage = self.stages[level]
        return self.view(by_port, stage)[..., way].reshape(self.planes, self.tiers[level].blocks, -1, stage.parallel)

    def by_sites(self, by_port: NDArray[Any]) -> NDArray[Any]:
        """The long links: by plane, the site that sends times the number of sites plus the other, and place."""
        sites, pairs, width = self.topology.sites, self.wiring.site_pairs, self.tiers[-1].width
        found = np.zeros((self.planes, sites * sites, width), by_port.dtype)
        links = self.view(by_port, self.wiring.long).reshape(self.planes, width, len(pairs), 2)
        for number, (near, far) in enumerate(pairs):
            found[:, near * sites + far], found[:, far * sites + near] = (
                links[..., number, UP],
                links[..., number, DOWN],
            )
        return found

    def blocks(self, hosts: Numbers) -> list[Numbers]:
        """By level, the block that each is under."""
        return [self.leaf[hosts] * tier.blocks // self.tiers[0].blocks for tier in self.tiers]

    def meeting(self, sources: Numbers, destinations: Numbers) -> Numbers:
        """The level at which each pair's way turns down again. One above the top stands for a long link."""
        apart: Numbers = np.not_equal(self.blocks(sources), self.blocks(destinations)).sum(axis=0)
        return apart

    def narrowest_bps(self, meeting: Numbers) -> tuple[Values, Values]:
        """For pairs that meet at those levels: their slowest link, and the most that the healthy fabric gives them."""
        stages, widths = [self.wiring.to_hosts, *self.stages, self.wiring.long], [tier.width for tier in self.tiers]
        links_bps = np.array([stage.rate_bps for stage in stages], np.float64)
        steps_bps = links_bps * [stage.parallel for stage in stages] * [*widths, widths[-1]] * self.planes
        return np.minimum.accumulate(links_bps)[meeting], np.minimum.accumulate(steps_bps)[meeting]


class Ports:
    """What the phases in force make of a fabric."""

    def __init__(self, fabric: Fabric, phases: Iterable[Phase]) -> None:
        self.fabric, self._by_kind = fabric, dict[str, list[Phase]]()
        for phase in phases:
            self._by_kind.setdefault(phase.kind, []).append(phase)

    def has(self, *kinds: str) -> bool:
        return any(kind in self._by_kind for kind in kinds)

    def flags(self, *kinds: str) -> Flags:
        """Which ports are in any of those states."""
        found = np.zeros(len(self.fabric.healthy_bps), bool)
        for part, _ in self._parts(*kinds):
            found[part] = True
        return found

    @cached_property
    def rate_bps(self) -> Values:
        rates = self.fabric.healthy_bps.copy() if self.has("rate") else self.fabric.healthy_bps
        for part, rate_bps in self._parts("rate"):
            rates[part] = np.minimum(rates[part], rate_bps)
        return rates

    @cached_property
    def loss(self) -> Values:
        loss = np.zeros(len(self.fabric.healthy_bps))
        for part, share in self._parts("loss"):
            loss[part] = 1 - (1 - loss[part]) * (1 - share)
        return loss

    @cached_property
    def slowness(self) -> Values:
        """By host."""
        factors = np.ones(self.fabric.topology.host_count)
        for part, factor in self._parts("slow"):
            factors[part] *= factor
        return factors

    def _parts(self, *kinds: str) -> Iterable[tuple[slice, float]]:
        phases = (phase for kind in kinds for phase in self._by_kind.get(kind, ()))
        return ((as_slice(run), phase.amount) for phase in phases for run in phase.runs)


def as_slice(run: range) -> slice:
    return slice(run.start, run.stop, run.step)
