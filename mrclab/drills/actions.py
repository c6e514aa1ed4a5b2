"""What every entry under `timeline` has."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from random import Random
from typing import Annotated, ClassVar

from mrclab.drills.fault_rates import FaultRate
from mrclab.drills.plan import PlannedEvent
from mrclab.drills.scope import DrillEntry, Scope, text, time_text


@dataclass(frozen=True)
class Undo:
    """A heal or an allow. It exists only while a file is read, and becomes the end of what it undoes."""

    start_s: float
    action: str
    target: str


Planned = Iterator[PlannedEvent | Undo | FaultRate]


@dataclass(frozen=True, kw_only=True)
class Action(DrillEntry, ABC):
    key: ClassVar[str]

    name: Annotated[str | None, text("a name for sweeps to refer to")] = None
    at: Annotated[str, time_text("when it happens")]

    @abstractmethod
    def plan(self, scope: Scope, rng: Random) -> Planned:
        """Check the entry against the fabric, and say what is to be done when."""

    def starts(self, scope: Scope, number: int, every: str) -> list[float]:
        first_s, every_s = scope.start(self.at, "at"), scope.seconds(every, "every")
        if first_s + (number - 1) * every_s >= scope.duration_s:
            message = f"the last of these {number} would come after the drill, which lasts {scope.duration_text}"
            raise scope.error(message, "every")
        return [first_s + index * every_s for index in range(number)]
