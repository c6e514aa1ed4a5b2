"""What every check works with: the lab, what is left of it, and a judge of whether the machine kept up."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import TypeVar

from mrclab.diagnosis.acceptance.capacity import Capacity, Pair
from mrclab.diagnosis.acceptance.results import CheckResult
from mrclab.gauges.overload import OverloadGauge
from mrclab.lab import Lab
from mrclab.model.graph import Port
from mrclab.model.reach import longest_round_trip_s
from mrclab.model.topology import FRAME_BYTES
from mrclab.workloads.driver import Driver
from mrclab.workloads.workload import Workload

T = TypeVar("T")
W = TypeVar("W", bound=Workload)

ATTEMPTS = 3
CORRUPT = "corrupt"  # the one kind of fault that no lack of CPU excuses
_SHORTEST_PERIOD_S = 0.05
_FEWEST_FRAMES = 8  # that the slowest link on the way carries in a period


class Validator:
    """Runs the traffic of the checks of one `validate`."""

    def __init__(self, lab: Lab) -> None:
        self.lab = lab
        self.capacity = Capacity(lab.layout, lab.denied())
        self.driver = Driver(lab)
        self.shaped = lab.topology.link_rate_bps is not None
        self._usual_s = max(lab.topology.round_trip_s, _SHORTEST_PERIOD_S)
        self.period_s = self._usual_s  # checks count their time in these, stretched for long or slow paths
        self.slowdown = 1  # that would have let the machine keep up

    def senders_within(self, packets_per_s: float) -> int:
        """How many NICs at line rate send no more than this."""
        line_rate_bps = self.lab.topology.line_rate_bps
        return max(1, int(packets_per_s * FRAME_BYTES * 8 / line_rate_bps)) if line_rate_bps else 1

    def stretch(self, pairs: Sequence[Pair]) -> float:
        """How many periods these pairs need for what ordinary neighbours do in one."""
        ports = {port for pair in pairs for port in self.capacity.ports(pair)}
        return self.stretch_over(ports, longest_round_trip_s(self.lab.layout, pairs))

    def stretch_over(self, ports: Iterable[Port], rtt_s: float) -> float:
        slowest_bps = min((port.link.rate_bps or math.inf for port in ports), default=math.inf)
        return max(self._usual_s, rtt_s, _FEWEST_FRAMES * FRAME_BYTES * 8 / slowest_bps) / self._usual_s

    @contextmanager
    def running(self, workloads: Iterable[W]) -> Iterator[list[W]]:
        with ExitStack() as stack:
            made = []
            for workload in workloads:
                stack.callback(workload.close)
                made.append(workload)
            for workload in made:
                self.driver.start(workload)
                stack.callback(self.driver.remove, workload)
            yield made
        stretch = self.stretch([(flow.source, flow.destination) for workload in made for flow in workload.flows])
        self.lab.sleep(stretch * self.period_s / 2)  # what they left in the queues must not meet the next run

    def run_for(self, periods: float) -> bool:
        """True if every workload was done sooner."""
        return self.driver.run(self.lab.now() + periods * self.period_s)

    def watched(self, measure: Callable[[], T]) -> tuple[T, list[str]]:
        """The result, and the reasons, if any, not to blame a shortfall in it on the fabric."""
        gauge = OverloadGauge(self.lab, self.driver)
        before = gauge.mark()
        result = measure()
        overload = gauge.between(before, after := gauge.mark())
        self.slowdown = max(self.slowdown, overload.slowdown)
        shared = any(nic.writing_to for each in (before, after) for nic in each.sample.nics.values())
        return result, overload.reasons + ["other traffic was running in the lab"] * shared

    def confirmed(self, measure: Callable[[], CheckResult]) -> CheckResult:
        """A check fails only if it falls short again, in a run in which the machine kept up.

        A busy machine only makes figures worse, so a pass stands whatever the overload.
        """
        for attempt in range(ATTEMPTS):
            check, doubts = self.watched(measure)
            if not check.faults or (attempt and not doubts) or any(each.kind == CORRUPT for each in check.faults):
                return check
        return replace(check, faults=[], doubts=doubts)
