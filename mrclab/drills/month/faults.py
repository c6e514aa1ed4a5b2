"""All of a drill's faults as arrays, with the ports that each hits."""

import math
from array import array
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from mrclab.drills.drill import Drill
from mrclab.drills.fault_rates import FaultRate
from mrclab.drills.flow.arrays import Flags, Numbers, Values
from mrclab.drills.flow.phases import both_ways, effect_of, ports_affected, timeline_of
from mrclab.drills.month.intervals import Intervals, counting
from mrclab.drills.plan import PlannedDenial, PlannedFault, beats
from mrclab.errors import BadInput
from mrclab.model.effects import other_ends
from mrclab.model.faults import Fault
from mrclab.model.groups import Links, Members, members_of
from mrclab.results.month_series import FaultForm, FaultLog
from mrclab.results.rate_series import Packed

MAX_HITS = 20_000_000  # each of one port, once
DENIAL = "deny"


class _Aim(NamedTuple):
    """What a fault on one target comes to, whenever it happens."""

    form: int
    port: int  # the first of its target's
    runs: Sequence[range]  # the ports that send into it
    own_runs: Sequence[range] = ()  # those of a dead switch itself, which nothing reaches


class Faults:
    """`hits` are keyed by port, and `is_reached` says for each whether traffic may run into it.

    All other arrays are by fault.
    """

    def __init__(self, drill: Drill) -> None:
        self._drill, self._forms = drill, dict[FaultForm, int]()
        self._effects: list[tuple[str, float]] = []  # by form, with its amount
        self._faults, self._runs = array("d"), array("d")  # rows of 4 and of 7
        self._count, aim = 0, cache(self._aim)
        for event in timeline_of(drill):
            if isinstance(event, PlannedFault | PlannedDenial):
                fault = event.fault if isinstance(event, PlannedFault) else Fault(DENIAL, event.target)
                self._add(fault, aim(fault), event.start_s, math.inf if event.end_s is None else event.end_s)
        for rate in drill.rates:
            self._draw(rate, members_of(drill.layout, rate.among))
        table, runs = np.array(self._faults).reshape(-1, 4).T, np.array(self._runs).reshape(-1, 7).T
        del self._faults, self._runs
        self.start_s, self.end_s = table[:2]
        self.form, self.port = table[2:].astype(np.int64)
        self.amount: Values = np.array([amount for _, amount in self._effects])[self.form]
        self.host: Numbers = self.port // 2 % (drill.topology.link_count // drill.topology.planes)  # if it is of one
        faults, firsts, steps, counts, are_reached = runs[2:].astype(np.int64)
        run, numbers = counting(counts)
        start_s, end_s = np.minimum(runs[:2, run], drill.duration_s)
        self.hits = Intervals(firsts[run] + numbers * steps[run], start_s, end_s, np.ones(len(run)), faults[run])
        self.is_reached: Flags = are_reached[run] > 0

    def __len__(self) -> int:
        return len(self.form)

    def having(self, *effects: str) -> Flags:
        return np.isin(self.form, [number for number, (effect, _) in enumerate(self._effects) if effect in effects])

    def on(self, *parts: str) -> Flags:
        return np.isin(self.form, [number for form, number in self._forms.items() if form.part in parts])

    def log(self) -> FaultLog:
        return FaultLog(
            forms=[*self._forms],
            form=Packed.of(self.form, "<u4"),
            port=Packed.of(self.port, "<u4"),
            start_s=Packed.of(self.start_s, "<f8"),
            length_s=Packed.of(self.end_s - self.start_s, "<f4"),
        )

    def _draw(self, rate: FaultRate, members: Members) -> None:
        fault = rate.fault(self._drill.layout)
        aim_at = cache(lambda member: self._aim_at(rate, members[member]))
        most_s = fault.amounts[0] if fault.kind == "reboot" else math.inf
        for start_s, end_s, member in rate.draw(len(members)):
            aim = self._aim_at_links(fault, members.ends(member)) if isinstance(members, Links) else aim_at(member)
            self._add(fault, aim, start_s, min(end_s, start_s + most_s))

    def _aim_at_links(self, fault: Fault, ends: range) -> _Aim:
        return _Aim(self._form(fault, "link" if len(ends) == 1 else "transceiver"), ends[0], both_ways([ends]))

    def _aim_at(self, rate: FaultRate, names: Sequence[str]) -> _Aim:
        aims = [self._aim(rate.fault(self._drill.layout, name)) for name in names]
        return aims[0]._replace(runs=[run for aim in aims for run in aim.runs])

    def _aim(self, fault: Fault) -> _Aim:
        target = self._drill.layout.target(fault.target)
        form, port, ends = self._form(fault, target.kind), target.ends[0][0], target.ends
        if fault.kind in ("crash", "slow"):  # a host that is slow also sends slowly
            return _Aim(form, port, ends * (fault.kind == "slow"))
        runs = both_ways(ends) if fault.kind == DENIAL else ports_affected(self._drill.layout, fault, target)
        if target.kind == "switch" and len(runs) > len(ends) and effect_of(fault) != "rate":
            return _Aim(form, port, [*map(other_ends, ends)], ends)
        return _Aim(form, port, runs)

    def _form(self, fault: Fault, part: str) -> int:
        if (form := FaultForm(fault.kind, fault.value, part, fault.one_way)) not in self._forms:
            self._forms[form] = len(self._forms)
            effect = fault.kind if fault.kind in ("crash", DENIAL) else effect_of(fault)
            self._effects.append((effect, fault.amounts[0] if fault.amounts else 0.0))
        return self._forms[form]

    def _add(self, fault: Fault, aim: _Aim, start_s: float, end_s: float) -> None:
        number = len(self._faults) // 4
        self._faults.extend((start_s, end_s, aim.form, aim.port))
        for beat in beats(fault, start_s, end_s, self._drill.duration_s):
            for runs in (aim.runs, aim.own_runs):
                for run in runs:
                    self._runs.extend((*beat, number, run.start, run.step, len(run), runs is aim.runs))
                    self._count += len(run)
            if self._count > MAX_HITS:
                raise BadInput(f"this timeline hits a port over {MAX_HITS:,} times; fail less often, or fewer")
