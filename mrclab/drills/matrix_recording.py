"""Records a matrix, whose QPs come and go. Each pair of hosts has one series, which grows only while it is busy."""

import math
from collections import defaultdict
from contextlib import ExitStack

from mrclab.drills.flow_log import FlowLog
from mrclab.drills.plan import PlannedTraffic
from mrclab.drills.recording import SAMPLES_BETWEEN_HISTORIES, TrafficRecorder, make_workloads
from mrclab.drills.stalls import FlowGaps
from mrclab.gauges.readings import FlowReading
from mrclab.gauges.sampling import Sample
from mrclab.lab import Lab
from mrclab.results.recording import FlowSeries
from mrclab.results.spans import common, union
from mrclab.workloads.matrix import ENDLESS
from mrclab.workloads.matrix_traffic import MatrixTraffic, QpUse
from mrclab.workloads.workload import Workload
from nic_agent.transport.gaps import Span
from nic_agent.verbs.client import Nic
from nic_agent.verbs.reports import QpHistory

Pair = tuple[str, str]


class MatrixRecorder(TrafficRecorder):
    def __init__(self, lab: Lab, planned: PlannedTraffic, stack: ExitStack) -> None:
        super().__init__(lab, planned, stack)
        self._by_pair: dict[Pair, FlowSeries] = {}
        self._pair_logs: dict[Pair, FlowLog] = {}
        self._destroyed: dict[Pair, FlowReading] = {}  # the totals of the pair's QPs that are gone
        self._qp_gaps = defaultdict[QpUse, FlowGaps](FlowGaps)
        self._sampled_s = 0.0
        self._last_stored: dict[QpUse, tuple[int, float]] = {}  # by QP: its total, and since when
        self._stalled: dict[QpUse, float] = {}  # those that were stopped in a stall, and when it began
        # Each of these lists is already joined over several QPs.
        self._busy: list[Span] = []
        self._between_deliveries: list[list[Span]] = []
        self._between_arrivals: list[list[Span]] = []

    def _make_workloads(self, stack: ExitStack) -> list[Workload]:
        (traffic,) = map(stack.enter_context, make_workloads(self._lab, self.planned))
        assert isinstance(traffic, MatrixTraffic)
        self._traffic = traffic
        return [traffic]

    def _begin(self, first: Sample) -> None:
        self._sampled_s = first.time_s

    def _add_flows(self, sample: Sample) -> None:
        traffic, totals, moved = self._traffic, dict[Pair, FlowReading](), dict[Pair, None]()
        ended = traffic.take_ended()
        histories = []
        for use in ended:
            assert use.ended is not None
            (sent, sender), (received, receiver) = use.ended[0](), use.ended[1]()
            pair = use.flow.source, use.flow.destination
            self._destroyed[pair] = FlowReading(*pair, sent, received).plus(self._destroyed.get(pair))
            self._last_stored.pop(use, None)
            histories.append((sender, receiver))
            if use.first_used_s is not None:
                moved[pair] = None
        for use, reading in zip(traffic.uses, sample.flows[traffic], strict=True):
            pair = reading.source, reading.destination
            totals[pair] = reading.plus(totals.get(pair) or self._destroyed.get(pair))
            if self._last_stored.get(use, (None,))[0] != reading.placed_bytes:
                self._last_stored[use] = reading.placed_bytes, sample.time_s
            if use.first_used_s is not None and (use.user or (use.released_s or 0) >= self._sampled_s):
                moved[pair] = None
        for pair in moved:
            if (total := totals.get(pair)) is None:
                (total := self._destroyed[pair]).time_s = sample.time_s
            self._extend(pair, total)
        self._sampled_s = sample.time_s
        self._add_histories(ended, histories)
        self._fold_gaps(ended, sample.time_s)
        if len(self.series.time_s) % SAMPLES_BETWEEN_HISTORIES == 0:
            self._take_histories()

    def _extend(self, pair: Pair, reading: FlowReading) -> None:
        """A pair that has been idle first gets a point at the sample before, up to which its totals stay level."""
        if (log := self._pair_logs.get(pair)) is None:
            log = self._pair_logs[pair] = FlowLog(reading, self._origin_s)
            self._by_pair[pair] = log.series
            self.series.flows.append(log.series)
            log.add(reading.zeroed(self._sampled_s))
        elif len(self.series.time_s) > 2 and log.series.time_s[-1] <= self.series.time_s[-3]:
            log.repeat(self._sampled_s)
        log.add(reading)

    def _take_histories(self) -> None:
        histories = self._traffic.by_flow(Nic.ask_histories)
        self._add_histories(self._traffic.uses, histories)

    def _add_histories(self, uses: list[QpUse], histories: list[tuple[QpHistory, QpHistory]]) -> None:
        for use, (sender, receiver) in zip(uses, histories, strict=True):
            self._qp_gaps[use].add(sender, receiver)
            if sender[0] and (flow := self._by_pair.get((use.flow.source, use.flow.destination))):
                flow.ev_changes += self._ev_changes(flow, sender[0])

    def _fold_gaps(self, uses: list[QpUse], now: float) -> None:
        """Keep of these QPs' gaps only what the stalls need, since there may be a great many QPs."""
        busy, deliveries, arrivals = [], [], []
        for use in uses:
            gaps = self._qp_gaps.pop(use)
            if use.first_used_s is None:
                continue
            life = use.first_used_s, now if use.released_s is None else use.released_s
            own_busy = gaps.busy(life)
            if flow := self._by_pair.get((use.flow.source, use.flow.destination)):
                flow.stalls += (stalls := gaps.stalls(own_busy))
                if use.user is not None and stalls and stalls[-1][1] >= now:
                    self._stalled[use] = stalls[-1][0]
            busy += own_busy
            deliveries.append(_extended(gaps.between_deliveries, life))
            arrivals.append(_extended(gaps.between_arrivals, life))
        if deliveries:
            self._busy += union(busy)
            self._between_deliveries.append(common(deliveries))
            self._between_arrivals.append(common(arrivals))

    def _find_stalls(self, run: Span) -> None:
        self._fold_gaps(self._traffic.uses, run[1])
        busy = union(self._busy)
        self.series.stalls = self._relative(common([busy, *self._between_deliveries]))
        self.series.waits = self._relative(common([busy, *self._between_arrivals]))
        for flow in self.series.flows:
            flow.stalls = self._relative(sorted(flow.stalls))

    def _find_hangs(self) -> None:
        longest_s = self._longest_gap_s(self._traffic)
        for use, since_s in self._stalled.items():
            if self.series.end_s - self._since(max(since_s, self._last_stored[use][1])) >= longest_s:
                flow = self._by_pair[use.flow.source, use.flow.destination]
                flow.hung_s = min(self._since(since_s), math.inf if flow.hung_s is None else flow.hung_s)

    def _finish(self) -> None:
        traffic, last_ends = self._traffic, defaultdict[Pair, float](float)
        for planned, start_s, end_s in zip(traffic.matrix.flows, traffic.starts_s, traffic.ends_s, strict=True):
            pair = planned.source, planned.destination
            if planned.size != ENDLESS:
                self._record_flow(*pair, planned.size, start_s, end_s)
            last_ends[pair] = max(last_ends[pair], math.inf if end_s is None else end_s)
        for pair, flow in self._by_pair.items():
            flow.finished_s = self._since(last_ends[pair]) if last_ends[pair] < math.inf else None
            flow.ev_changes.sort(key=lambda change: change.time_s)


def _extended(gaps: dict[float, float], life: Span) -> list[Span]:
    """A QP's gaps, with all the time before and after its life, in which it delivers nothing either."""
    spans = [*gaps.items()]
    before = spans.pop(0)[1] if spans and spans[0][0] <= life[0] else life[0]
    if before >= life[1]:
        return [(-math.inf, math.inf)]
    after = spans.pop()[0] if spans and spans[-1][1] >= life[1] else life[1]
    return [(-math.inf, before), *(span for span in spans if span[1] <= after), (after, math.inf)]
