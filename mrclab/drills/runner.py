"""Runs a drill: an engine records its plan, and the recording is judged."""

import gc
import math
import platform
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

from mrclab.drills import packet_run
from mrclab.drills.draws import check_draws, with_drawn_faults
from mrclab.drills.drill import Drill, DrillSource, load_drill
from mrclab.drills.flow.limits import beyond_flows, check_steps
from mrclab.drills.verdicts import Circumstances, Progress, aborted, judge
from mrclab.engines.choice import check_engine, traits_of
from mrclab.errors import BadInput, LabError, Unsupported
from mrclab.jobs.training import Training
from mrclab.lab import Lab
from mrclab.model.topology import Topology
from mrclab.results.result import DrillResult
from mrclab.units import format_rate, format_size, format_time

GC_THRESHOLD = 1_000_000  # a run makes that many objects and hardly a cycle, so Python should seldom search for one
MOST_JOB_PAIRS, MOST_STEP_BYTES = 50_000, 16 << 30  # with packets. Such a step takes minutes in virtual time
LONGEST_PACKET_RUN_S = 240 * 3600.0  # which in the usual slow motion outlasts a deployed RoCE QP's retries


def lacking(drill: Drill, engine: str) -> str | None:
    """What of it that engine has no means for, on any machine."""
    if drill.needs_linux and not traits_of(engine).has_linux:
        return f"{drill.needs_linux} needs the kernel engine"
    if drill.is_month and traits_of(engine).moves_packets:
        return "a job that checkpoints or restarts needs --engine flow, unless it has iterations"
    return None if traits_of(engine).moves_packets else beyond_flows(drill)


def check_machine(drill: Drill, engine: str = "kernel", dataplane: str = "auto") -> None:
    """Raise if the engine cannot run this drill here."""
    moves_packets = traits_of(engine).moves_packets
    if not moves_packets and dataplane != "auto":
        raise BadInput(f"the {engine} engine has no data plane, so it cannot use '{dataplane}'")
    if (drill.is_month or not moves_packets) and (cause := lacking(drill, engine)):
        raise Unsupported(cause)
    check_draws(drill)
    if not moves_packets:
        check_steps(drill)
        return
    faults = [*drill.faults, *(rate.fault(drill.layout) for rate in drill.rates)]
    check_engine(engine, drill.topology, dataplane, faults, drill.needs_linux, denials=drill.denials)
    if drill.topology.is_real_scale:
        raise BadInput(f"packets cannot run at {format_rate(drill.topology.link_rate_bps)}; give --slowdown")
    for name, load in drill.trainings.items():
        _check_for_packets(name, load, drill.topology)
    if drill.duration_s > LONGEST_PACKET_RUN_S:
        longest = format_time(LONGEST_PACKET_RUN_S / drill.slowdown)
        raise BadInput(f"with packets this drill can run for {longest} at most; for longer, use --engine flow")


def _check_for_packets(name: str, load: Training, topology: Topology) -> None:
    graph = load.graph(topology)
    if (pairs := sum(len(each.sources) for each in graph.exchanges)) > MOST_JOB_PAIRS:
        limit = f"with packets the limit is {MOST_JOB_PAIRS:,}"
        raise BadInput(f"{name} connects {pairs:,} pairs of GPUs, and {limit}; use --engine flow")
    if (size := sum(graph.fabric_bytes.values())) > MOST_STEP_BYTES:
        shrink = 10 ** math.ceil(math.log10(10 * load.shrink * size / MOST_STEP_BYTES))
        raise BadInput(
            f"a step of {name} sends {format_size(size)}, and with packets the limit is {format_size(MOST_STEP_BYTES)};"
            f" give its entry 'shrink: {shrink}', or use --engine flow"
        )


def run_drill(
    drill: Drill | DrillSource,
    lab: Lab | None = None,
    *,
    dataplane: str = "auto",
    progress: Progress | None = None,
    engine: str = "kernel",
    captures: Mapping[str, Path] | None = None,
) -> DrillResult:
    """Run a drill on a private lab, or on `lab`, which is left with none of the drill's faults or denials.

    `captures` gives a pcap file for each link whose frames are wanted.
    """
    if not isinstance(drill, Drill):
        running = None if lab is None else lab.topology
        drill = load_drill(drill, running=running, for_packets=traits_of(engine).moves_packets)
    if lab is not None and lab.topology.settings() != drill.topology.settings():
        raise BadInput(f"the drill was loaded for another fabric than '{lab.name}'; load it with running=lab.topology")
    check_machine(drill, engine if lab is None else lab.engine, dataplane if lab is None else "auto")
    with ExitStack() as stack:
        stack.callback(gc.set_threshold, *gc.get_threshold())
        gc.set_threshold(GC_THRESHOLD)
        if drill.is_month:
            from mrclab.drills.month.run import record_month  # it imports numpy and scipy

            return judge(drill, record_month(drill), _circumstances(engine, ""))
        drill = with_drawn_faults(drill)
        if lab is None and not traits_of(engine).moves_packets:
            from mrclab.drills.flow.run import record  # likewise

            return judge(drill, record(drill, progress), _circumstances(engine, ""))
        if lab is None:
            lab = Lab.up(drill.topology, dataplane=dataplane, private=True, engine=engine, seed=drill.seed)
            stack.enter_context(lab)
        circumstances = _circumstances(lab.engine, lab.dataplane)
        for link, file in (captures or {}).items():
            stack.enter_context(lab.capture(link, file))
        recording = packet_run.record(drill, lab, progress)
    return judge(drill, recording, circumstances)


def attempt(drill: Drill, engine: str, run: Callable[[], DrillResult]) -> DrillResult:
    """The result of `run`, or one with the verdict `error` if that raises a LabError or the machine runs short."""
    try:
        return run()
    except LabError as error:
        return not_run(drill, engine, error)
    except OSError as error:
        return not_run(drill, engine, LabError.from_os_error(error))


def not_run(drill: Drill, engine: str, error: LabError) -> DrillResult:
    return aborted(drill, _circumstances(engine, ""), error)


def _circumstances(engine: str, dataplane: str) -> Circumstances:
    now = datetime.now(UTC)  # noqa: TID251 - a date for readers, which decides nothing
    started = now.isoformat(timespec="seconds")
    return Circumstances(engine, dataplane, platform.release() if traits_of(engine).has_linux else "", started)
