"""Works out stalls from the gaps that the NICs have recorded."""

from collections.abc import Sequence

from mrclab.results.recording import Span
from mrclab.results.spans import common, intersection, union
from nic_agent.verbs.reports import QpHistory


class FlowGaps:
    """One flow's gaps so far, each as its end by its start: a gap that is still going on is reported again."""

    def __init__(self) -> None:
        self.idle: dict[float, float] = {}
        self.between_deliveries: dict[float, float] = {}
        self.between_arrivals: dict[float, float] = {}

    def add(self, sender: QpHistory, receiver: QpHistory) -> None:
        self.idle.update(sender[1])
        self.between_deliveries.update(receiver[2])
        self.between_arrivals.update(receiver[3])

    def busy(self, run: Span) -> list[Span]:
        """When the sender had a write outstanding. That leaves out compute, barriers and gaps between bursts."""
        (start, until), busy = run, []
        for idle_from, idle_until in self.idle.items():
            if start < (end := min(idle_from, until)):
                busy.append((start, end))
            start = max(start, idle_until)
        return [*busy, (start, until)] if start < until else busy

    def stalls(self, busy: list[Span]) -> list[Span]:
        return intersection([*self.between_deliveries.items()], busy)


def joint_stalls(flows: Sequence[FlowGaps], run: Span) -> tuple[list[Span], list[Span]]:
    """While any flow had a write outstanding: when none delivered data in order, and when none completed a message."""
    busy = union(span for flow in flows for span in flow.busy(run))
    stalls = common([busy, *([*flow.between_deliveries.items()] for flow in flows)])
    return stalls, common([busy, *([*flow.between_arrivals.items()] for flow in flows)])


def unchanged(times: Sequence[float], totals: Sequence[float]) -> list[Span]:
    """For traffic that has only samples to show: the runs of them in which a total stood still."""
    steps = zip(times, times[1:], totals, totals[1:], strict=False)
    return union((start, end) for start, end, before, after in steps if before == after)
