"""What came back from one plane, as the inference takes it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from mrclab.diagnosis.classes import ProbeClass
from mrclab.diagnosis.loops import Floats, Mask, PlaneLoops
from mrclab.diagnosis.trains import Trains
from mrclab.model.graph import Port

Times = list[float | None]  # of probes: None until one is back, and infinite if it came back trimmed


@dataclass(frozen=True)
class ProbeSweep:
    """One probe of a class on each of some loops."""

    probe_class: ProbeClass
    round: int  # that was under way
    rows: list[int]
    times_s: Times

    def away(self) -> list[int]:
        """The loops whose probe is not back."""
        return [row for row, time_s in zip(self.rows, self.times_s, strict=True) if time_s is None]


@dataclass
class Answers:
    plane: PlaneLoops
    sent: Floats  # by loop and round
    answered: Floats
    quickest_s: Floats  # by loop; infinite if nothing came back
    timed_alone: Floats  # by loop: how many answers were to probes that had no others ahead of them
    trains: Trains | None = None
    data_trains: Trains | None = None
    sweeps: list[ProbeSweep] = field(default_factory=list)
    missing: Mapping[str, int] = field(default_factory=dict)  # by link or switch: packets that its counters miss
    congested: frozenset[Port] = frozenset()  # their full queues dropped packets

    @property
    def classes(self) -> list[ProbeClass]:
        """Those of the sweeps, in the order of the rows that `by_class` and `exempt` return."""
        return list(dict.fromkeys(sweep.probe_class for sweep in self.sweeps))

    def by_class(self, since: int = 0) -> tuple[Floats, Floats]:
        """Return the answered and the lost probes of the sweeps from a round on, by class and loop.

        A probe that a full queue trimmed, or may have dropped, is neither.
        """
        classes = self.classes
        answered, lost = np.zeros((2, len(classes), len(self.plane.loops)))
        for sweep in (each for each in self.sweeps if each.round >= since):
            times_s, number = np.array(sweep.times_s, float), classes.index(sweep.probe_class)
            whole = ~np.isnan(times_s) if sweep.probe_class.is_stub else np.isfinite(times_s)
            np.add.at(answered[number], sweep.rows, whole)
            np.add.at(lost[number], sweep.rows, np.isnan(times_s))
        lost[self.exempt()] = 0
        return answered, lost

    def exempt(self) -> Mask:
        """By class and loop: whether congestion may have dropped its probes."""
        across = [not self.congested.isdisjoint(loop.ports) for loop in self.plane.loops]
        return np.outer(np.array([each.is_data for each in self.classes], bool), across)
