"""A fault whose value moves from one amount to another, in steps."""

from dataclasses import dataclass
from typing import Annotated

from mrclab.drills.plan import PlannedFault
from mrclab.drills.scope import DrillEntry, Scope, text, time_text
from mrclab.model.faults import Fault, make_fault
from mrclab.reading.fields import count

_VALUES = {"loss": "{:.12%}", "corrupt": "{:.12%}", "rate": "{:f}bit", "delay": "{:.12f}s", "slow": "{:f}x"}


@dataclass(frozen=True, kw_only=True)
class RampKeys(DrillEntry):
    """The value goes from the fault's own to another in equal steps, and then stays there."""

    to: Annotated[str, text("the last value")]
    over: Annotated[str, time_text("from the first value to the last")]
    steps: Annotated[int, count(1, 1000, "how many times the value changes")] = 10

    def stages(self, scope: Scope, first: Fault) -> tuple[tuple[float, Fault], ...]:
        """Each value, after its time from the start."""
        if first.kind not in _VALUES:
            raise scope.error(f"the {first.kind} fault cannot ramp; {', '.join(_VALUES)} can")

        def with_value(value: str, slowdown: float = 1.0) -> Fault:
            return make_fault(scope.layout, first.kind, first.target, value, first.one_way, slowdown, first.match)

        with scope.blaming("to"):
            last = with_value(self.to, scope.slowdown)
        start, rise, over_s = first.amounts[0], last.amounts[0] - first.amounts[0], scope.length(self.over, "over")
        shares = [step / self.steps for step in range(1, self.steps)]
        between = [(share * over_s, with_value(_VALUES[first.kind].format(start + share * rise))) for share in shares]
        return (0.0, first), *between, (over_s, last)


@dataclass(frozen=True)
class Ramp(PlannedFault):
    """It exists only while a file is read, so that a heal ends all of its stages."""

    stages: tuple[tuple[float, Fault], ...] = ()

    def in_stages(self, duration_s: float) -> list[PlannedFault]:
        begun = [(self.start_s + after_s, fault) for after_s, fault in self.stages]
        begun = [each for each in begun if each[0] < (duration_s if self.end_s is None else self.end_s)]
        ends = [*(start_s for start_s, _ in begun[1:]), self.end_s]
        return [PlannedFault(start_s, end_s, fault) for (start_s, fault), end_s in zip(begun, ends, strict=False)]
