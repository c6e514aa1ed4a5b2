"""The entries of a timeline that bring many faults: drawn from the seed, or replayed from a file."""

from dataclasses import dataclass, replace
from pathlib import Path
from random import Random
from typing import Annotated, Any

from mrclab.drills.actions import Action, Planned
from mrclab.drills.fault_files import table_faults, trace_faults
from mrclab.drills.fault_rates import FaultRate
from mrclab.drills.lengths import LENGTHS, Lengths, lengths_of
from mrclab.drills.plan import planned_fault
from mrclab.drills.published_rates import LINK_MTBF_S, PUBLISHED_RATES
from mrclab.drills.scope import Scope, file_path, time_text, words
from mrclab.model.faults import Fault, make_fault
from mrclab.model.groups import GROUPS, Members, members_of
from mrclab.reading import fields

MAX_RANDOM_FAULTS = 10_000


@dataclass(frozen=True, kw_only=True)
class _AtARate(Action):
    until: Annotated[str | None, time_text("with an mtbf: when the last may begin")] = None

    def rate(self, scope: Scope, **keys: Any) -> FaultRate:
        """Its stream has the seed and what fails, and neither its place in the file nor how often it fails."""
        start_s = scope.start(self.at, "at")
        if (end_s := scope.duration_s if self.until is None else scope.moment(self.until, "until")) <= start_s:
            raise scope.error(f"until: {self.until} is not after {self.at}", "until")
        stream = f"{scope.seed} {keys['kind']} {keys['among']}"
        scope.streams[stream] += 1
        return FaultRate(start_s=start_s, end_s=end_s, stream=f"{stream} {scope.streams[stream]}", **keys)


@dataclass(frozen=True, kw_only=True)
class BreakAtRandom(_AtARate):
    """Faults whose kinds and targets are drawn from the drill's seed: so many, or at a rate."""

    key = "random"
    random: Annotated[tuple[str, ...], words("kinds of fault, each with its value, like [down, loss 20%]")]
    among: Annotated[tuple[str, ...], words(f"targets, or groups of them: {', '.join(GROUPS)}")] = ("uplinks",)
    count: Annotated[int | None, fields.count(1, MAX_RANDOM_FAULTS, "how many faults; by default 1")] = None
    every: Annotated[str | None, time_text("the time from one to the next; by default 0s")] = None
    mtbf: Annotated[str | None, time_text("in the place of those: each member's mean time between faults")] = None
    for_: Annotated[Any, LENGTHS] = None

    def plan(self, scope: Scope, rng: Random) -> Planned:
        groups = [self._group(scope, index) for index in range(len(self.among))]
        for index, kind in enumerate(self.random):  # whatever this seed draws, another seed must work too
            with scope.blaming("random", index):
                for group in groups:
                    _fault(scope, kind, group[0][0])
        lengths = self.for_ and lengths_of(scope, self.for_)
        for key in ("count", "every") if self.mtbf else ("until",):
            if getattr(self, key) is not None:
                raise scope.error(f"{key} {'cannot go with' if self.mtbf else 'needs an'} mtbf; leave it out", key)
        if self.mtbf is None:
            return self._so_many(scope, rng, groups, lengths)
        return self._at_a_rate(scope, groups, scope.length(self.mtbf, "mtbf"), lengths)

    def _so_many(self, scope: Scope, rng: Random, groups: list[Members], lengths: Lengths | None) -> Planned:
        decks: list[list[int]] = [[] for _ in groups]
        for start_s in self.starts(scope, self.count or 1, self.every or "0s"):
            chosen = rng.randrange(len(groups))
            members = len(group := groups[chosen])
            decks[chosen] = decks[chosen] or rng.sample(range(members), min(members, MAX_RANDOM_FAULTS))
            kind, targets = rng.choice(self.random), group[decks[chosen].pop()]
            end_s = None if lengths is None else start_s + lengths.at(0 if lengths.is_fixed else rng.random())
            with scope.blaming("random"):
                faults = [_fault(scope, kind, target) for target in targets]
            yield from (planned_fault(fault, start_s, end_s) for fault in faults)

    def _at_a_rate(self, scope: Scope, groups: list[Members], mtbf_s: float, lengths: Lengths | None) -> Planned:
        """The kinds share the rate evenly."""
        for among, group in zip(map(str.lower, self.among), groups, strict=True):
            for fault in (_fault(scope, kind, group[0][0]) for kind in self.random):
                keys = {"kind": fault.kind, "value": fault.value, "among": among, "lengths": lengths}
                yield self.rate(scope, mtbf_s=mtbf_s * len(self.random), **keys)

    def _group(self, scope: Scope, index: int) -> Members:
        with scope.blaming("among", index):
            return members_of(scope.layout, self.among[index].lower())


def _fault(scope: Scope, written: str, target: str) -> Fault:
    kind, _, value = written.partition(" ")
    return make_fault(scope.layout, kind, target, value.strip() or None, slowdown=scope.slowdown)


@dataclass(frozen=True, kw_only=True)
class PublishedFailures(_AtARate):
    """GPUs, NICs, switches and links fail at the rates that operators have published."""

    key = "failures"
    failures: Annotated[str, fields.choice("published")]
    link_mtbf: Annotated[str | None, time_text("a link's mean time between flaps; by default 11y")] = None

    def plan(self, scope: Scope, rng: Random) -> Planned:
        scale = (scope.layout.topology.slow_motion or 1) / scope.slowdown  # of the file's own clock
        if scale != 1:
            raise scope.error("published rates need a fabric at real scale, like link_rate: 100gbit", "failures")
        link_s = LINK_MTBF_S * scope.slowdown if self.link_mtbf is None else scope.length(self.link_mtbf, "link_mtbf")
        for kind, among, mtbf_s, lengths in PUBLISHED_RATES:
            slowed = replace(lengths, figures=(lengths.figures[0] * scope.slowdown, *lengths.figures[1:]))
            own_s = mtbf_s * scope.slowdown if mtbf_s else link_s
            yield self.rate(scope, kind=kind, value=None, among=among, mtbf_s=own_s, lengths=slowed)


@dataclass(frozen=True, kw_only=True)
class Replay(Action):
    """The faults of a file, whose times count from `at`. Those after the end of the drill are left out."""

    key = "replay"
    replay: Annotated[Path, file_path("the path of a CSV table or a JSON trace, from the drill's folder")]
    servers: Annotated[int | None, fields.count(1, 1 << 20, "of a trace: how many servers it watched")] = None

    def plan(self, scope: Scope, rng: Random) -> Planned:
        path, at_s = scope.folder / self.replay, scope.start(self.at, "at")
        if not (is_trace := path.suffix.lower() == ".json") and self.servers:
            raise scope.error("servers is for a JSON trace, and a table names its own targets", "servers")
        with scope.blaming("replay"):
            found = [*(trace_faults(scope, path, self.servers) if is_trace else table_faults(scope, path))]
        if not (due := [each for each in found if at_s + each.start_s < scope.duration_s]):
            raise scope.error(f"{path} has no fault within the drill, which lasts {scope.duration_text}", "replay")
        for start_s, end_s, fault in due:
            yield planned_fault(fault, at_s + start_s, None if end_s is None else at_s + end_s)
