"""What a drill's timeline can do. To add an action, subclass `Action` with a field of its name, and list it."""

from dataclasses import dataclass, replace
from itertools import chain
from random import Random
from typing import Annotated

from mrclab.diagnosis.findings import DURATION_S, MAX_DURATION_S
from mrclab.drills.actions import Action, Planned, Undo
from mrclab.drills.plan import PlannedDenial, PlannedEvent, PlannedFault, PlannedMaps, Trigger, planned_fault
from mrclab.drills.ramps import Ramp, RampKeys
from mrclab.drills.random_faults import BreakAtRandom, PublishedFailures, Replay
from mrclab.drills.reactions import Condition
from mrclab.drills.scope import DrillEntry, Scope, text, time_text, words
from mrclab.errors import suggest
from mrclab.model import faults
from mrclab.model.denials import check_denial
from mrclab.model.layout import Target
from mrclab.reading import fields
from mrclab.units import parse_size
from switch_agent.config import MAX_MATCHES, Match


def resolve(entries: list[tuple[Scope, PlannedEvent | Undo]]) -> list[PlannedEvent]:
    """Put the entries in the order of their times, and end each fault or denial where it is undone."""
    events: list[PlannedEvent] = []
    undoable: dict[str, dict[str, list[int]]] = {"heal": {}, "allow": {}}  # by target: places in `events`
    matches = set[Match]()
    for scope, entry in sorted(entries, key=lambda pair: pair[1].start_s):
        if isinstance(entry, PlannedFault):
            undoable["heal"].setdefault(scope.layout.target(entry.fault.target).name, []).append(len(events))
        elif isinstance(entry, PlannedDenial) and not (entry.when and entry.when.allows):
            undoable["allow"].setdefault(entry.target, []).append(len(events))
        if isinstance(entry, PlannedFault) and entry.fault.match:
            matches.add(entry.fault.match)
            if len(matches) > MAX_MATCHES:
                raise scope.error(f"a drill may have {MAX_MATCHES} different matches, and this is one more", "match")
        if not isinstance(entry, Undo):
            events.append(entry)
            continue
        earlier = undoable[entry.action]
        if entry.target != "all" and entry.target not in earlier:
            hint = suggest(entry.target, sorted(earlier)) if earlier else "check the order of the times"
            raise scope.error(f"there is nothing to {entry.action} on {entry.target} by then; {hint}", entry.action)
        for places in earlier.values() if entry.target == "all" else [earlier[entry.target]]:
            while places:
                event = events[index := places.pop()]
                if not isinstance(event, PlannedMaps) and (event.end_s is None or event.end_s > entry.start_s):
                    events[index] = replace(event, end_s=entry.start_s)
    staged = (each.in_stages(scope.duration_s) if isinstance(each, Ramp) else [each] for each in events)
    return sorted(chain[PlannedEvent].from_iterable(staged), key=lambda event: event.start_s)


@dataclass(frozen=True, kw_only=True)
class MatchKeys(DrillEntry):
    """The only frames that a blackhole, a loss or a corruption hits."""

    size: Annotated[tuple[str, ...], words("the least and the most bytes of a whole frame, like [1500, 9000]")] = ()
    class_: Annotated[
        str | None, fields.choice("data", "control", meaning="control is acknowledgements, probes and stubs")
    ] = None

    def match(self, scope: Scope) -> Match:
        if not (self.size or self.class_):
            raise scope.error("a match needs a size or a class")
        with scope.blaming("size"):
            sizes = [0 if text == "0" else min(parse_size(text), Match().most_bytes) for text in self.size]
        if sizes and not (len(sizes) == 2 and sizes[1] >= max(1, sizes[0])):
            raise scope.error("size: needs the least and the most bytes, like [1500, 9000]", "size")
        least, most = sizes or Match()[:2]
        return Match(least, most, self.class_ != "control", self.class_ != "data")


@dataclass(frozen=True, kw_only=True)
class _Repeated(Action):
    """Applies to several targets, together or in turn, and may be undone after a while."""

    for_: Annotated[str | None, time_text("how long each lasts")] = None
    every: Annotated[str, time_text("the time from one target to the next")] = "0s"

    def spans(self, scope: Scope, number: int) -> list[tuple[float, float | None]]:
        starts = self.starts(scope, number, self.every)
        length_s = None if self.for_ is None else scope.length(self.for_, "for")
        return [(start_s, None if length_s is None else start_s + length_s) for start_s in starts]


@dataclass(frozen=True, kw_only=True)
class Break(_Repeated):
    """A fault, as for `mrclab fault`."""

    key = "fault"
    fault: Annotated[str, text(" or ".join(faults.KINDS))]
    target: Annotated[
        tuple[str, ...], words("a link, switch, host, plane, all, or a pattern like p*-spine0; or a list")
    ]
    value: Annotated[str | None, text("the fault's value, like 20% or 1s/3s")] = None
    one_way: Annotated[bool, fields.switch("whether it hits only what leaves the named node")] = False
    ramp: RampKeys | None = None
    match: MatchKeys | None = None

    def plan(self, scope: Scope, rng: Random) -> Planned:
        kind, _, value = self.fault.lower().partition(" ")
        if value and kind in faults.KINDS:
            raise scope.error(f"give the value a key of its own: 'fault: {kind}, value: {value}'", "fault")
        if self.fault.lower() not in faults.KINDS:
            raise scope.error(f"unknown fault '{self.fault}'; {suggest(self.fault, faults.KINDS)}", "fault")
        targets = _targets(scope, self.target, "target")
        for (_, target), span in zip(targets, self.spans(scope, len(targets)), strict=True):
            name = target.port.name if target.port else target.name
            match = self.match.match(scope.inside("match")) if self.match else None
            with scope.blaming("value"):
                fault = faults.make_fault(scope.layout, kind, name, self.value, self.one_way, scope.slowdown, match)
            if self.ramp is None:
                yield planned_fault(fault, *span)
            else:
                yield Ramp(*span, fault, self.ramp.stages(scope.inside("ramp"), fault))


@dataclass(frozen=True, kw_only=True)
class Heal(Action):
    """Lifts the drill's faults on a target, or all of them."""

    key = "heal"
    heal: Annotated[tuple[str, ...], words("the targets of earlier faults, or all")]

    def plan(self, scope: Scope, rng: Random) -> Planned:
        for _, target in _targets(scope, self.heal, "heal"):
            yield Undo(scope.moment(self.at, "at"), "heal", target.name)


@dataclass(frozen=True, kw_only=True)
class _Reacting(Action):
    """With `when`, it waits from its time on for a condition, and acts each time that this holds."""

    when: Condition | None = None
    hold: Annotated[str | None, time_text("with when: how long a part first stays as it last became")] = None

    def trigger(self, scope: Scope, target: Target, allows: bool) -> Trigger | None:
        if self.when is None and self.hold is not None:
            raise scope.error("hold is for an entry that has when", "hold")
        part, hold_s = target.port.name if target.port else target.name, scope.seconds(self.hold or "0s", "hold")
        return self.when.trigger(scope.inside("when"), part, hold_s, allows) if self.when else None


@dataclass(frozen=True, kw_only=True)
class Deny(_Repeated, _Reacting):
    """Keeps every NIC off a link, switch or plane. Where the switches choose the way, it drains it."""

    key = "deny"
    deny: Annotated[tuple[str, ...], words("a link, switch or plane; or a list of them")]

    def plan(self, scope: Scope, rng: Random) -> Planned:
        targets = _targets(scope, self.deny, "deny")
        for (index, target), span in zip(targets, self.spans(scope, len(targets)), strict=True):
            with scope.blaming("deny", index):
                check_denial(scope.layout, target.name)
            yield PlannedDenial(*span, target.name, self.trigger(scope, target, allows=False))


@dataclass(frozen=True, kw_only=True)
class Allow(_Reacting):
    """Lifts the drill's denial of a target, or all of them."""

    key = "allow"
    allow: Annotated[tuple[str, ...], words("what was denied, or all")]

    def plan(self, scope: Scope, rng: Random) -> Planned:
        for _, target in _targets(scope, self.allow, "allow"):
            if (trigger := self.trigger(scope, target, allows=True)) is None:
                yield Undo(scope.moment(self.at, "at"), "allow", target.name)
                continue
            with scope.blaming("allow"):
                check_denial(scope.layout, target.name)
            yield PlannedDenial(scope.start(self.at, "at"), None, target.name, trigger)


@dataclass(frozen=True, kw_only=True)
class Map(Action):
    """Probes the fabric as `mrclab map` does. With `deny`, it keeps the NICs off what it finds."""

    key = "map"
    map: Annotated[str, fields.choice("report", "deny", meaning="what to do with the findings")]
    for_: Annotated[str | None, time_text("how long to go on mapping; without it there is one map")] = None
    every: Annotated[str, time_text("how long each map probes")] = f"{DURATION_S}s"

    def plan(self, scope: Scope, rng: Random) -> Planned:
        start_s, length_s = scope.start(self.at, "at"), scope.length(self.every, "every")
        if start_s + length_s >= scope.duration_s:
            raise scope.error(f"a map takes {self.every}, so this one would end after the drill; start earlier", "at")
        until_s = start_s + (0 if self.for_ is None else scope.length(self.for_, "for"))
        length_s = min(length_s, MAX_DURATION_S)
        yield PlannedMaps(start_s, until_s, length_s, self.map == "deny")


def _targets(scope: Scope, written: tuple[str, ...], key: str) -> list[tuple[int, Target]]:
    """With patterns expanded. Each comes with its place in the list."""
    targets = []
    for index, name in enumerate(written):
        with scope.blaming(key, index):
            targets += [(index, part) for part in scope.layout.target(name).parts]
    return targets


ACTIONS: dict[str, type[Action]] = {
    action.key: action for action in (Break, BreakAtRandom, PublishedFailures, Replay, Heal, Deny, Allow, Map)
}
