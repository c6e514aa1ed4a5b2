"""Records a drill on a lab: one task runs its traffic and takes samples, while another plays its timeline."""

from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from mrclab.drills.drill import Drill
from mrclab.drills.matrix_recording import MatrixRecorder
from mrclab.drills.plan import Flows, Load
from mrclab.drills.playback import Playback
from mrclab.drills.port_recording import PortRecorder
from mrclab.drills.recording import TrafficRecorder
from mrclab.drills.verdicts import Progress, Recording
from mrclab.engines.scheduler import Steps
from mrclab.gauges.overload import OverloadGauge
from mrclab.gauges.sampling import take_sample
from mrclab.jobs.training import Training
from mrclab.lab import Lab
from mrclab.results.questions import Facts
from mrclab.results.recording import WHOLE_FABRIC, Series
from mrclab.units import format_time
from mrclab.workloads.driver import Driver

MAX_SAMPLES = 2000
_GROWTH = 10  # a drill that may end early is sampled as if it would last so many times as long as it has
SHORTEST_INTERVAL_S = 0.05
SAMPLED_QPS_PER_S = 1000  # on the wall clock; or reading their counters would hold up the traffic
TOLERATED_LATE_SAMPLES = 4  # by how much the timeline may lag


def record(drill: Drill, lab: Lab, progress: Progress | None) -> Recording:
    with ExitStack() as stack:
        stack.enter_context(lab.instruments.prioritised())
        driver = Driver(lab)
        return driver.finish(_record(drill, lab, driver, progress, stack))


def _recorder_of(load: Load) -> type[TrafficRecorder]:
    if isinstance(load, Training):
        from mrclab.drills.job_recording import JobRecorder  # it imports numpy

        return JobRecorder
    return MatrixRecorder if isinstance(load, Flows) else TrafficRecorder


def _record(drill: Drill, lab: Lab, driver: Driver, progress: Progress | None, stack: ExitStack) -> Steps[Recording]:
    selections = drill.selections
    windows = {each.window for each in selections}
    traffic = [_recorder_of(each.load)(lab, each, stack) for each in drill.traffic]
    longest_interval_s = shortest_interval_s = max(lab.topology.round_trip_s, SHORTEST_INTERVAL_S)
    waiting = list(traffic)
    edges = {0.0, drill.duration_s, *(edge for window in windows for edge in window)}
    moments = sorted(edges | {edge for each in drill.traffic for edge in (each.start_s, each.end_s)})

    playback = Playback(lab, driver.scheduler, drill.timeline, drill.seed)
    stack.callback(playback.close)
    if lab.topology.runs_bgp:
        stack.enter_context(lab.instruments.watch_routes(partial(playback.record, "routing")))
    ports = PortRecorder(lab.layout, (each.target for each in selections if each.target), take_sample(lab))
    series = Series(traffic=[each.series for each in traffic], ports=ports.series)
    gauge, marks = OverloadGauge(lab, driver), {}
    origin_s, now_s = playback.start(), 0.0
    while True:
        running = [each for each in traffic if each.running]
        sample = take_sample(lab, (workload for each in running for workload in each.workloads))
        ports.add(sample, origin_s)
        for each in running:
            each.add(sample)
            if each.done or each.planned.end_s <= now_s:
                each.stop(sample)
        for each in [each for each in waiting if each.planned.start_s <= now_s]:
            waiting.remove(each)
            each.start(driver, origin_s)
        over = drill.end_early and traffic and not waiting and not any(each.running for each in traffic)
        while moments and (over or moments[0] <= now_s):
            if (moment_s := moments.pop(0)) in edges:
                marks[moment_s] = gauge.mark()
        playback.check()
        playback.react(Facts(lab.layout, series, playback.events), ports.series[WHOLE_FABRIC].time_s[-1])
        if progress is not None:
            progress(min(now_s, drill.duration_s), series, playback.events)
        if not moments and not any(each.running for each in traffic):
            break
        qps = max((each.qps for each in traffic), default=0) if lab.real_time else 0
        likely_s = min(drill.duration_s, _GROWTH * now_s) if drill.end_early else drill.duration_s
        interval_s = max(shortest_interval_s, likely_s / MAX_SAMPLES, qps / SAMPLED_QPS_PER_S)
        longest_interval_s = max(longest_interval_s, interval_s)
        next_s = min([now_s + interval_s, *(moments[:1] or [now_s])])
        if moments and moments[0] - next_s < interval_s / 4:  # samples that are close together make noisy rates
            next_s = moments[0]
        yield origin_s + next_s - lab.now()
        now_s = max(next_s, lab.now() - origin_s)

    overload = gauge.between(marks[0.0], marks[drill.duration_s])
    if playback.late_s > TOLERATED_LATE_SAMPLES * longest_interval_s:
        late = f"the timeline ran {format_time(playback.late_s)} late"
        overload = replace(overload, reasons=[*overload.reasons, late])
    by_window = {window: gauge.between(marks[window[0]], marks[window[1]]) for window in windows}
    return Recording(series, playback.events, overload, by_window)
