"""Routes traffic that is spread over all its paths packet by packet: by MRC's NICs, or by adaptive switches."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from mrclab.drills.flow import costs
from mrclab.drills.flow.arrays import Flags, Numbers, Values, sums
from mrclab.drills.flow.bundles import Step, Ways
from mrclab.drills.flow.ports import UP, Fabric, Ports
from mrclab.drills.flow.routes import Part, Routes, joined, slow_senders
from mrclab.model.shapes.wiring import HOSTS

_MANY_PLANES, _FAR_LESS = 4, 0.6  # then the weak one's marks are too few to hold a flow back at once
_LEANING_PLANES = 8


def leaning(weakest: Values, next_weakest: Values, planes: int) -> Values:
    """What a plane that is weaker than all the rest is worth. Among many, NICs just send less there."""
    if planes < _LEANING_PLANES:
        return weakest
    gained = np.minimum(weakest + costs.LEANING_SHARE * (next_weakest - weakest), costs.LEANING_MOST * next_weakest)
    return np.where(weakest > 0, np.maximum(weakest, gained), 0)


def _with_leaning(total_bps: Values) -> Values:
    """By bundle and plane."""
    ordered, found = np.sort(total_bps, axis=1), total_bps.copy()
    worth_bps = leaning(ordered[:, 0], ordered[:, :2].max(axis=1), total_bps.shape[1])
    found[np.arange(len(found)), total_bps.argmin(axis=1)] = worth_bps
    return found


class _Bundles(NamedTuple):
    step: Step
    total_bps: Values  # by bundle and plane
    strain: Values | None  # by the step's pairs and plane: how much of its bundle a bit takes, if not just one
    name: Callable[[int, int | None], str]  # of a bundle in one plane, or in all

    @property
    def at_sender(self) -> bool:
        return (self.step.level, self.step.way) == (HOSTS, UP)

    def part(self, pairs: Numbers, resources: Numbers, shares: Values, capacity_bps: Values) -> Part:
        """A resource for each bundle. It goes by the name of its weakest plane, if it has one."""

        def name(bundle: int) -> str:
            rates_bps = self.total_bps[bundle]
            return self.name(bundle, int(rates_bps.argmin()) if np.ptp(rates_bps) else None)

        return Part(pairs, resources, shares, capacity_bps, np.full(len(capacity_bps), self.at_sender), name)

    def by_plane(self, pairs: Numbers, resources: Numbers, shares: Values, bundles: Numbers) -> Part:
        """A resource for each plane of those bundles."""
        part, planes = self.part(pairs, resources, shares, self.total_bps[bundles].ravel()), self.total_bps.shape[1]
        return part._replace(name=lambda resource: part.name(int(bundles[resource // planes])))


class Sprayer:
    """Unless it is `weighted`, a flow loads all the planes that it can use evenly, so the weakest sets its pace."""

    def __init__(self, ways: Ways, weights: Values, by_nics: bool, weighted: bool) -> None:
        self._ways, self._weights, self._by_nics, self._weighted = ways, weights, by_nics, weighted

    def route(self, ports: Ports) -> Routes:
        """NICs keep off a link that has only just come back, or loses more than it is worth, if all have another."""
        if not self._by_nics:
            return self._route(ports, ports.flags("shunned", "denied"))
        unusable, doubtful = ports.flags("dead", "denied"), ports.flags("shunned")
        if ports.has("loss"):
            is_lossy = ports.loss * costs.MRC_LOSS_FACTOR > 1
            ports.fabric.view(is_lossy, ports.fabric.wiring.to_hosts)[:] = False  # which MRC cannot tell from the rest
            doubtful |= is_lossy
        routes = self._route(ports, unusable | doubtful)
        if routes.blocked.any() and (doubtful & ~unusable).any():
            return min(routes, self._route(ports, unusable), key=lambda each: each.blocked.sum())
        return routes

    def _route(self, ports: Ports, avoided: Flags) -> Routes:
        fabric, steps, count = ports.fabric, self._ways.steps, len(self._weights)
        rate_bps = np.where(avoided, 0, ports.rate_bps)
        totals = [step.total(fabric, rate_bps) for step in steps]
        bundles = [*zip(steps, totals, strict=True)]
        if is_damaged := avoided.any() or ports.has("rate"):
            bundles += self._ways.in_common(rate_bps, totals, self._weights * fabric.healthy_bps[0])
            if self._by_nics and not self._weighted:
                bundles[2:] = [(step, _with_leaning(total)) for step, total in bundles[2:]]
        most_bps = np.full((count, fabric.planes), np.inf)  # by pair and plane
        for step, total in bundles:
            most_bps[step.pairs] = np.minimum(most_bps[step.pairs], total[step.bundles])
        blocked = ~most_bps.any(axis=1)
        most_bps[blocked] = 1
        split = most_bps if self._weighted else np.sign(most_bps)
        split = split / split.sum(axis=1, keepdims=True)
        strains = self._strains(fabric, bundles[2 : len(steps)]) if self._by_nics and is_damaged else []
        by_place = dict(enumerate(strains, 2))  # the hosts' own links come first
        loads = [
            _Bundles(step, total, by_place.get(place), partial(self._ways.words, step, place >= len(steps)))
            for place, (step, total) in enumerate(bundles)
        ]
        parts = self._pooled(loads, split, most_bps) if self._weighted else self._even(loads, split)
        parts.append(slow_senders(steps[0].bundles, ports.slowness, fabric.topology.line_rate_bps or 0))
        loss = self._share(fabric, split, rate_bps * ports.loss, rate_bps) if ports.has("loss") else np.zeros(count)
        dark = self._in_the_dark(ports) if ports.has("dead") else np.zeros(count)
        blocked |= (dark > 0) & (not self._by_nics)
        is_lopsided = np.zeros(count, bool)
        for step, total in (
            zip(steps[2:], totals[2:], strict=True) if fabric.planes >= _MANY_PLANES and not self._weighted else ()
        ):
            is_weak = (total > 0) & (total < _FAR_LESS * total.max(axis=1, keepdims=True))
            is_lopsided[step.pairs] |= is_weak.any(axis=1)[step.bundles]
        port_bits = partial(self._port_bits, fabric, split, rate_bps)
        return Routes(*joined(parts, count), blocked, loss, dark, is_lopsided, port_bits, lambda port: None)

    def _strains(self, fabric: Fabric, inner: list[tuple[Step, Values]]) -> list[Values]:
        """A NIC loads its ways evenly. If it has lost some at one step, it leans on fewer links at all the others too.

        Those links are then the first to fill, and marks move only some of the rest of the traffic off them.
        """
        kept = [(total / step.total(fabric, fabric.healthy_bps).max())[step.bundles] for step, total in inner]
        least = np.ones((len(self._weights), fabric.planes))
        for (step, _), share in zip(inner, kept, strict=True):
            least[step.pairs] = np.minimum(least[step.pairs], share)
        least[least == 0] = 1
        excess = (np.maximum(0, share / least[step.pairs] - 1) for (step, _), share in zip(inner, kept, strict=True))
        return [1 + (1 - costs.EVENING_SHARE) * each for each in excess]

    def _even(self, loads: list[_Bundles], split: Values) -> list[Part]:
        """Where all who take a bundle use the same planes, only the tightest of them counts."""
        used, parts = np.asarray(split.any(axis=0)), []
        is_odd = ((split > 0) != used).any(axis=1)
        for each in loads:
            (step, total, strain, _), count = each, len(each.total_bps)
            is_mixed = np.zeros(count, bool)
            is_mixed[step.bundles[is_odd[step.pairs]]] = True
            apart, room, shares = is_mixed[step.bundles], total, np.ones(len(step.pairs))
            if strain is not None:
                load = np.array([sums(step.bundles, own * self._weights[step.pairs], count) for own in strain.T]).T
                room = total / np.maximum(load, 1e-12)
            tightest = np.where(used, room, np.inf).argmin(axis=1)
            shares = shares if strain is None else strain[np.arange(len(strain)), tightest[step.bundles]]
            folded = total[np.arange(count), tightest] * used.sum()
            parts.append(each.part(step.pairs[~apart], step.bundles[~apart], shares[~apart], folded))
            if apart.any():
                by_plane = split[step.pairs[apart]] * (1 if strain is None else strain[apart])
                place, plane = np.nonzero(by_plane)
                resources = (np.cumsum(is_mixed) - 1)[step.bundles[apart][place]] * len(used) + plane
                pairs, mixed = step.pairs[apart][place], np.flatnonzero(is_mixed)
                parts.append(each.by_plane(pairs, resources, by_plane[place, plane], mixed))
        return parts

    @staticmethod
    def _pooled(loads: list[_Bundles], split: Values, most_bps: Values) -> list[Part]:
        """All planes serve as one, but no pair gets more than its own way has in each."""
        everyone = np.arange(len(most_bps))
        own = loads[0].part(everyone, everyone, np.ones(len(everyone)), most_bps.sum(axis=1))
        parts = [
            own._replace(
                name=lambda pair: f"the ways from h{loads[0].step.bundles[pair]} to h{loads[1].step.bundles[pair]}"
            )
        ]
        for each in loads:
            pairs = each.step.pairs
            shares = np.ones(len(pairs)) if each.strain is None else (split[pairs] * each.strain).sum(axis=1)
            parts.append(each.part(pairs, each.step.bundles, shares, each.total_bps.sum(axis=1)))
        return parts

    def _in_the_dark(self, ports: Ports) -> Values:
        """A NIC knows of its own ports' carrier, and soon of its peer's. A switch knows only its own."""
        fabric, dead = ports.fabric, ports.flags("dead") & ~ports.flags("denied")
        if self._by_nics:
            fabric.view(dead, fabric.wiring.to_hosts)[fabric.view(ports.flags("dark"), fabric.wiring.to_hosts)] = False
        else:
            dead &= ~ports.flags("withdrawn")
            for stage in fabric.stages:
                fabric.view(dead, stage)[..., UP] &= ~fabric.view(ports.flags("shunned"), stage)[..., UP]
        even = np.full((len(self._weights), fabric.planes), 1 / fabric.planes)
        return self._share(fabric, even, dead, fabric.healthy_bps > 0)

    def _share(self, fabric: Fabric, split: Values, part: Values | Flags, whole: Values | Flags) -> Values:
        """For each pair, the share of its packets that meet `part` at any step."""
        spared = np.ones_like(split)
        for step in self._ways.steps:
            if (total := step.total(fabric, part)).any():
                spared[step.pairs] *= 1 - (total / np.maximum(step.total(fabric, whole), 1e-300))[step.bundles]
        met: Values = (split * (1 - spared)).sum(axis=1)
        return met

    def _port_bits(self, fabric: Fabric, split: Values, rate_bps: Values, sent_bits: Values) -> Values:
        """A bundle's links share its load by their rates."""
        found, by_plane = np.zeros(len(rate_bps)), (split * sent_bits[:, None]).T
        for step in self._ways.steps:
            links = step.links(fabric, rate_bps)
            load = np.array([sums(step.bundles, each[step.pairs], links.shape[1]) for each in by_plane])
            bits = links * (load / np.maximum(links.sum(axis=2), 1e-300))[..., None]
            if step.level < len(fabric.stages):
                stage = fabric.wiring.to_hosts if step.level == HOSTS else fabric.stages[step.level]
                fabric.view(found, stage)[..., step.way] = bits.reshape(fabric.planes, -1)
            else:
                ids: Numbers = step.links(fabric, np.arange(len(found)))
                np.add.at(found, ids, bits)
        return found
