"""Plays a timeline on a lab, keeps a record of what it did, and undoes whatever is left at the end."""

import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from mrclab.drills.plan import PlannedDenial, PlannedEvent, PlannedFault, PlannedMaps
from mrclab.engines.scheduler import Scheduler, Steps, Task
from mrclab.lab import ActiveFault, Lab
from mrclab.results.questions import Facts
from mrclab.results.recording import TimelineEvent


class Playback:
    """Events run in order, as one slow task, so that on the kernel engine they do not hold up the traffic."""

    def __init__(self, lab: Lab, scheduler: Scheduler, timeline: Sequence[PlannedEvent], seed: int) -> None:
        self.events: list[TimelineEvent] = []
        self.late_s = 0.0  # the most by which the events of one moment began late
        self._lab, self._scheduler, self._seed = lab, scheduler, seed
        self._origin_s: float | None = None
        self._faults: dict[int, tuple[ActiveFault, TimelineEvent]] = {}  # by place in the timeline
        self._denials: dict[str, TimelineEvent] = {}
        self._map_denials: dict[str, TimelineEvent] = {}
        self._denied_before = lab.denied()
        self._tasks: list[Task[None]] = []
        self._reactions = [each for each in timeline if isinstance(each, PlannedDenial) and each.when]
        self._reacting: Task[None] | None = None
        self._changed_s: dict[str, float] = {}  # when each part was last denied or allowed
        due = [each for number, event in enumerate(timeline) for each in self._actions(number, event)]
        self._due = sorted(due, key=lambda each: each[0])

    def start(self) -> float:
        """Play what is due at 0, and then start the drill's clock. Return its origin on the lab's clock."""
        while self._due and not self._due[0][0]:
            self._due.pop(0)[1]()
        self._origin_s = self._lab.now()
        self._tasks.insert(0, self._scheduler.start(self._play(), slow=True))
        return self._origin_s

    def now(self) -> float:
        return 0.0 if self._origin_s is None else round(self._lab.now() - self._origin_s, 6)

    def check(self) -> None:
        """Raise what made an event fail."""
        for task in self._tasks:
            if task.error is not None:
                raise task.error

    def react(self, facts: Facts, now_s: float) -> None:
        """`facts` reach to `now_s`. A window never reaches back before its part's last change."""
        if self._reacting is not None and not self._reacting.done:
            return
        due = []
        for each in self._reactions:
            assert each.when is not None
            trigger, changed_s = each.when, self._changed_s.get(each.target, -math.inf)
            earliest_s = max(max(each.start_s, changed_s) + trigger.window_s, changed_s + trigger.hold_s)
            if trigger.allows == (each.target in self._denials) and earliest_s <= now_s < (each.end_s or math.inf):
                recent = replace(trigger.question.selection, window=(now_s - trigger.window_s, now_s))
                if (check := replace(trigger.question, selection=recent).check(facts)).verdict == "pass":
                    act = self._allow if trigger.allows else self._deny
                    due.append(partial(act, each.target, f", since {check.metric} is {check.shown}"))
        if due:
            self._reacting = self._scheduler.start(self._at_once(due), slow=True)
            self._tasks.append(self._reacting)

    def _at_once(self, acts: Sequence[Callable[[], None]]) -> Steps[None]:
        for act in acts:
            act()
        yield 0.0

    def close(self) -> None:
        with ExitStack() as stack:  # one that fails must not keep the others in force
            for task in self._tasks:  # the timeline's is the first, and starts no other once it is cancelled
                task.cancel()
            for active, _ in self._faults.values():
                stack.callback(active.heal)
            for name in self._denials.keys() - self._denied_before:
                stack.callback(self._lab.allow, name)
            if mapped := self._map_denials:
                stack.callback(self._lab.revise_map_denials, lambda own, _: [n for n in own if n not in mapped])

    def record(self, action: str, text: str, **facts: Any) -> TimelineEvent:
        self.events.append(event := TimelineEvent(time_s=self.now(), action=action, text=text, **facts))
        return event

    def _actions(self, number: int, event: PlannedEvent) -> list[tuple[float, Callable[[], None]]]:
        if isinstance(event, PlannedMaps):
            return [(event.start_s, lambda: self._tasks.append(self._scheduler.start(self._map(event), slow=True)))]
        begin: Callable[[], None] | None
        if isinstance(event, PlannedDenial):  # a reaction begins in `react`
            begin, end = None if event.when else partial(self._deny, event.target), partial(self._allow, event.target)
        else:
            begin, end = partial(self._inject, number, event), partial(self._lift, number)
        return [(at_s, act) for at_s, act in ((event.start_s, begin), (event.end_s, end)) if act and at_s is not None]

    def _play(self) -> Steps[None]:
        moment_s = 0.0
        for time_s, act in self._due:
            if time_s > moment_s:
                yield time_s - self.now()
                moment_s, self.late_s = time_s, max(self.late_s, self.now() - time_s)
            act()

    def _inject(self, number: int, planned: PlannedFault) -> None:
        fault = planned.fault
        event = self.record("fault", str(fault), kind=fault.kind, target=fault.target, details=fault.as_json())
        self._faults[number] = self._lab.inject(fault, owned=True), event

    def _lift(self, number: int) -> None:
        active, event = self._faults[number]
        active.heal()
        del self._faults[number]
        event.end_s = self.record("heal", f"heal {active.fault}", kind=event.kind, target=event.target).time_s

    def _deny(self, target: str, why: str = "") -> None:
        if target not in self._denials:
            self._changed_s[target] = self.now()
            self._denials[target] = self.record("deny", f"deny {target}{why}", target=target)
            if target not in self._denied_before:
                self._lab.deny(target, drain=False, owned=True)

    def _allow(self, target: str, why: str = "") -> None:
        if target in self._denials:
            self._changed_s[target] = self.now()
            if target not in self._denied_before:
                self._lab.allow(target)
            self._denials.pop(target).end_s = self.record("allow", f"allow {target}{why}", target=target).time_s

    def _map(self, planned: PlannedMaps) -> Steps[None]:
        """A map that the drill's end cuts off is void. Its denials hold for the rest of the drill."""
        from mrclab.diagnosis.denials import apply_denials
        from mrclab.diagnosis.history import History
        from mrclab.diagnosis.mapper import Mapper

        mapper, history = Mapper(self._lab, planned.length_s, seed=self._seed), History()
        while True:
            start_s = self.now()
            found = history.add((yield from mapper.steps()))
            text = "; ".join(map(str, found.faults)) or ("no faults" if found.verdict == "pass" else "inconclusive")
            self.record("map", f"map: {text}", details={"faults": [*map(asdict, found.faults)], "start_s": start_s})
            if planned.deny:
                changes = apply_denials(self._lab, found, history.on_probation(), owned=True)
                for name in changes.denied:
                    self._map_denials[name] = self.record("deny", f"map denies {name}", target=name)
                for name in changes.allowed:
                    allowed = self.record("allow", f"map allows {name}", target=name)
                    if name in self._map_denials:
                        self._map_denials.pop(name).end_s = allowed.time_s
            if self.now() >= planned.until_s:
                return
