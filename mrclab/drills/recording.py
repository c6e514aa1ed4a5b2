"""Runs the workloads of each traffic entry, and turns samples into its time series."""

import bisect
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack

from mrclab.drills.backlog import Backlog
from mrclab.drills.flow_log import FlowLog
from mrclab.drills.plan import Flows, PlannedTraffic, TcpFlow, Writes, empty_series
from mrclab.drills.stalls import FlowGaps, joint_stalls, unchanged
from mrclab.gauges.sampling import Sample, take_sample
from mrclab.jobs.training import Training
from mrclab.lab import Lab
from mrclab.model.paths import path_of
from mrclab.model.reach import IdleFabric, route_names
from mrclab.results.recording import EvChange, FlowRecord, FlowSeries, StepRecord
from mrclab.results.spans import common, rounded, since
from mrclab.workloads.bursts import Bursts
from mrclab.workloads.collective import Collective
from mrclab.workloads.driver import Driver
from mrclab.workloads.flow_paths import FlowPaths
from mrclab.workloads.matrix_traffic import MatrixTraffic
from mrclab.workloads.stream import Stream
from mrclab.workloads.tcp import TcpStream
from mrclab.workloads.workload import Workload
from nic_agent.codec.routes import plane_of
from nic_agent.policies.ev_event import EvEvent
from nic_agent.transport.gaps import Span
from nic_agent.verbs.client import Nic

HANG_S = 1.0  # at least, where timers run in real time
SAMPLES_BETWEEN_HISTORIES = 20  # a NIC keeps thousands of gaps and changes of EV state


def make_workloads(lab: Lab, planned: PlannedTraffic) -> Iterator[Workload]:
    load, options = planned.load, planned.qp.as_options()
    if isinstance(load, TcpFlow):
        yield TcpStream(lab, load.source, load.destination, streams=load.streams, via=load.via, over=load.over)
    elif isinstance(load, Writes):
        options |= {"size": load.size, "message_bytes": load.message_bytes}
        for number, pair in enumerate(zip(load.sources, load.destinations, strict=True)):
            yield Stream(lab, *pair, seed=load.seeds[number], pinned_evs=load.pins and load.pins[number], **options)
    else:
        options |= {"seed": load.seed, "pinned_evs": load.pins}
        if isinstance(load, Flows):
            yield MatrixTraffic(lab, load.matrix, keep_qps=load.keep_qps, concurrency=load.concurrency, **options)
        elif isinstance(load, Training):
            from mrclab.workloads.graph_traffic import GraphTraffic  # it imports numpy

            yield GraphTraffic(lab, load.graph(lab.topology), load.iterations, **options)
        elif load.senders:
            options |= {"concurrency": load.senders, "gap_s": load.compute_s}
            yield Bursts(lab, load.hosts, load.size, iterations=load.iterations, **options)
        else:
            options |= {"iterations": load.iterations, "compute_s": load.compute_s}
            yield Collective(lab, load.pattern, load.hosts, load.size, **options)


class TrafficRecorder:
    """Runs one traffic entry. Its workloads are made at once, so that starting them later takes no time."""

    def __init__(self, lab: Lab, planned: PlannedTraffic, stack: ExitStack) -> None:
        self.planned = planned
        self.running = False
        self.series = empty_series(planned, lab.topology)
        self._lab = lab
        self._paths: FlowPaths | None = None
        self.workloads = self._make_workloads(stack)
        self._flows: dict[Workload, list[FlowSeries]] = {}
        self._logs: dict[Workload, list[FlowLog]] = {}
        self._gaps: dict[Workload, list[FlowGaps]] = {}
        self._idle = IdleFabric(lab.layout, with_bursts=lab.real_time)
        self._origin_s = self._started_s = 0.0
        self._backlog = Backlog(lab.topology)

    @property
    def qps(self) -> int:
        return sum(len(workload.flows) for workload in self.workloads)

    @property
    def done(self) -> bool:
        return all(workload.done for workload in self.workloads)

    def start(self, driver: Driver, origin_s: float) -> None:
        self.running, self._origin_s = True, origin_s
        first = take_sample(self._lab, self.workloads, ports=False)
        self._begin(first)
        self.add(first)
        self._started_s = self._lab.now()
        self.series.start_s = self._since(self._started_s)
        for workload in self.workloads:
            driver.start(workload)

    def add(self, sample: Sample) -> None:
        self.series.time_s.append(self._since(sample.time_s))
        self.series.verified_bytes.append(sum(workload.verified_bytes for workload in self.workloads))
        self._backlog.add(sample)
        self._add_flows(sample)

    def stop(self, last_sample: Sample) -> None:
        """`last_sample` has been added already."""
        series, run = self.series, (self._started_s, last_sample.time_s)
        self._take_histories()
        self.running, series.end_s = False, self._since(last_sample.time_s)
        failed = sorted((each for each in self.workloads if each.error), key=lambda each: each.failed_s)
        series.errors = [f"{each.error}{self._where_seen(each)}" for each in failed]
        series.failed_s = self._since(failed[0].failed_s) if failed else None
        series.corrupt_bytes = sum(workload.corrupt_bytes for workload in self.workloads)
        series.finished = self.done and not series.errors
        self._find_stalls(run)
        self._find_hangs()
        if self.done:
            ends = (max(each.finished_s, each.failed_s) if each.error else each.finished_s for each in self.workloads)
            series.end_s = self._since(max(ends))
        self._finish()
        for workload in self.workloads:
            workload.close()

    def _make_workloads(self, stack: ExitStack) -> list[Workload]:
        workloads = [*map(stack.enter_context, make_workloads(self._lab, self.planned))]
        is_hashed = self.planned.transport != "mrc" and self._lab.topology.routing != "adaptive"
        self._paths = stack.enter_context(FlowPaths(self._lab)) if is_hashed else None
        return workloads

    def _begin(self, first: Sample) -> None:
        for workload in self.workloads:
            self._logs[workload] = [FlowLog(each, self._origin_s) for each in first.flows[workload]]
            self._flows[workload] = [log.series for log in self._logs[workload]]
            self._gaps[workload] = [FlowGaps() for _ in workload.flows]
            self.series.flows += self._flows[workload]

    def _add_flows(self, sample: Sample) -> None:
        for workload, logs in self._logs.items():
            for log, reading in zip(logs, sample.flows[workload], strict=True):
                log.add(reading)
        if len(self.series.time_s) % SAMPLES_BETWEEN_HISTORIES == 0:
            self._take_histories()

    def _finish(self) -> None:
        for workload, flows in self._flows.items():
            end_s = workload.finished_s if workload.done and not workload.error else None
            spines = [None] * len(flows) if self._paths is None else workload.spines(self._paths)
            for flow, seen_at in zip(flows, spines, strict=True):
                flow.spines = seen_at
                flow.finished_s = None if end_s is None else self._since(end_s)
            if isinstance(workload, Stream) and workload.size:
                self._record_flow(flows[0].source, flows[0].destination, workload.size, workload.started_s, end_s)
            if isinstance(workload, Collective):
                self.series.steps += [
                    StepRecord(
                        start_s=self._since(step.start_s),
                        end_s=self._since(step.end_s),
                        bus_bandwidth_bps=workload.bus_bps([step]),
                        compute_s=round(step.seconds - step.collective_s, 6),
                    )
                    for step in workload.steps
                ]

    def _record_flow(
        self, source: str, destination: str, size: int, start_s: float | None, end_s: float | None
    ) -> None:
        ideal_s = self._idle.least_time_s(source, destination, size)
        record = FlowRecord(
            source=source,
            destination=destination,
            size=size,
            start_s=None if start_s is None else self._since(start_s),
            time_s=None if start_s is None or end_s is None else round(end_s - start_s, 9),
            ideal_s=ideal_s and round(ideal_s, 9),
        )
        self.series.flow_records.append(record)

    def _take_histories(self) -> None:
        for workload, flows in self._flows.items():
            histories = workload.by_flow(Nic.ask_histories)
            for flow, gaps, (sender, receiver) in zip(flows, self._gaps[workload], histories, strict=False):
                flow.ev_changes += self._ev_changes(flow, sender[0])
                gaps.add(sender, receiver)

    def _find_stalls(self, run: Span) -> None:
        series = self.series
        if self.planned.transport == "tcp":
            (flow,) = series.flows
            flow.stalls = series.stalls = self._stored(unchanged(series.time_s, flow.counters["placed_bytes"]))
            return
        gaps = [each for workload in self._flows for each in self._gaps[workload]]
        for flow, own in zip(series.flows, gaps, strict=True):
            flow.stalls = self._relative(own.stalls(own.busy(run)))
        series.stalls, series.waits = map(self._relative, joint_stalls(gaps, run))

    def _find_hangs(self) -> None:
        """A flow has hung if it was stopped in a stall in which it had stored nothing for too long to be a gap."""
        for workload, flows in self._flows.items():
            if workload.done:
                continue
            since_s = self.series.end_s - self._longest_gap_s(workload)
            for flow in flows:
                placed = flow.counters["placed_bytes"]
                if placed[max(0, bisect.bisect(flow.time_s, since_s) - 1)] == placed[-1]:
                    flow.hung_s = next((a for a, b in flow.stalls if a <= since_s and b >= self.series.end_s), None)
            if isinstance(workload, Collective) and all(flow.hung_s is None for flow in flows):
                # It may wait for a credit or a barrier, with no write outstanding.
                quiet = common([unchanged(flow.time_s, flow.counters["placed_bytes"]) for flow in flows])
                if quiet and quiet[-1][0] <= since_s - workload.longest_compute_s and quiet[-1][1] >= self.series.end_s:
                    flows[0].hung_s = quiet[-1][0]

    def _longest_gap_s(self, workload: Workload) -> float:
        on_real_timers = self.planned.transport == "tcp" or self._lab.topology.slow_motion is None
        usual_s = max(self.series.longest_gap_s(workload.rtt_s), HANG_S * on_real_timers)
        return usual_s + self._backlog.longest_wait_s(usual_s)

    def _where_seen(self, workload: Workload) -> str:
        """The switches at which a failed QP's packets were seen, if they are hashed."""
        if self._paths is None or (flow := workload.failed_flow) is None:
            return ""
        seen = zip(("data", "acknowledgements"), self._paths.of_qps([flow, flow.reverse]), strict=True)
        ways = [f"its {what} over {', then '.join(route_names(self._lab.layout, at))}" for what, at in seen if at]
        return f" (the switches sent {', and '.join(ways)})" if ways else ""

    def _stored(self, spans: list[Span]) -> list[Span]:
        """Traffic that has failed stays stalled for as long as it should have run."""
        stopped_s = self.series.end_s
        if not spans or spans[-1][1] < stopped_s:
            return spans
        end_s = max(stopped_s, self.planned.end_s) if self.series.errors else stopped_s
        return [(start, end_s if end >= stopped_s else end) for start, end in spans]

    def _relative(self, spans: Iterable[Span]) -> list[Span]:
        return self._stored(since(spans, self._origin_s))

    def _ev_changes(self, flow: FlowSeries, events: Sequence[EvEvent]) -> list[EvChange]:
        if not events:
            return []
        layout = self._lab.layout
        hosts = layout.host(flow.source), layout.host(flow.destination)
        routes = {ev: path_of(layout, *hosts, ev).route("?") for ev in {event.ev for event in events}}
        return [
            EvChange(
                time_s=self._since(event.time_s),
                ev=event.ev,
                plane=plane_of(event.ev),
                route=routes[event.ev],
                state=str(event.state),
                cause=str(event.cause),
                lost_at_s=None if event.lost_at_s is None else self._since(event.lost_at_s),
            )
            for event in events
        ]

    def _since(self, moment_s: float) -> float:
        return rounded(moment_s - self._origin_s)
