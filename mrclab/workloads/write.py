"""One verified write from host to host, and its result."""

import math
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mrclab import files
from mrclab.engines.scheduler import Steps
from mrclab.errors import BadInput, LabError
from mrclab.gauges.overload import Overload, OverloadGauge
from mrclab.gauges.readings import sum_counters
from mrclab.lab import Lab
from mrclab.lab.connections import with_qp_settings
from mrclab.model.configs import additions_of, peer_config
from mrclab.model.reach import route_names
from mrclab.units import parse_size
from mrclab.workloads.driver import Driver
from mrclab.workloads.flow_paths import FlowPaths
from mrclab.workloads.stream import Stream
from nic_agent.transport.counters import QpCounters
from nic_agent.verbs.client import Nic

PROGRESS_S = 0.25


@dataclass(frozen=True, kw_only=True)
class WriteResult:
    source: str  #: the sending host
    destination: str  #: the receiving host
    transport: str  #: `mrc` or `roce`
    bytes: int  #: the bytes that arrived and were checked
    seconds: float  #: the time from the first post to the last completion
    goodput_bps: float  #: the payload placed for the first time, over that time
    line_rate_bps: float | None  #: the rate of all of a host's links together. None with unlimited links
    packets: int  #: the data packets sent, resends included
    retransmits: int  #: the data packets sent again
    trimmed: int  #: the trim NACKs that reached the sender
    marked: int  #: the ECN echoes that reached it, or in RoCE, the CNPs
    lost: int  #: the packets that it gave up for lost, which leaves out trims
    timeouts: int  #: how often a retry timer expired
    retirements: int  #: how often an EV was retired
    paths_used: int  #: how many paths carried data
    plane_packets: list[int]  #: the data packets sent on each plane
    #: for RoCE: the switches, other than leaves, at which each QP was seen, in order along the path
    qp_spines: list[list[str]] | None
    corrupt_bytes: int  #: the bytes that were wrong at the receiver
    verified: bool  #: whether there was no error
    error: str | None  #: why it failed, if it did
    warnings: list[str] = field(default_factory=list)  #: how the machine failed to keep up
    slowdown: int = 1  #: a slowdown that would let it keep up
    slow_ports: list[str] = field(default_factory=list)  #: the ports whose shapers were slowed by hand
    engine: str = "kernel"  #: the lab's engine
    #: the most that the healthy fabric carries between these two hosts. None with unlimited links
    path_rate_bps: float | None = None
    rtt_s: float = 0.0  #: their unloaded round trip
    additions: list[str] = field(default_factory=list)  #: the lab's unpublished rules that were on
    #: by name, the total of an algorithm's own counter
    algorithm_counters: dict[str, float] = field(default_factory=dict)


class WriteFailed(LabError):
    def __init__(self, result: WriteResult) -> None:
        super().__init__(f"the write from {result.source} to {result.destination} failed: {result.error}")
        self.result = result


class WriteInterrupted(KeyboardInterrupt):
    """Ctrl-C, with the result so far."""

    def __init__(self, result: WriteResult) -> None:
        super().__init__()
        self.result = result


def write(
    lab: Lab,
    source: str,
    destination: str,
    size: int | str | None = None,
    *,
    duration_s: float | None = None,
    file: Path | str | None = None,
    out: Path | str | None = None,
    progress: Callable[[Stream], None] | None = None,
    **options: Any,
) -> WriteResult:
    """Write `size` bytes, or for `duration_s`, or a `file`, and check every byte at the receiver.

    `out` gets the receiver's memory, if all goes well. `options` are `qps` and those of `Lab.connect`. A write that
    fails raises a LabError whose `result` says how far it got.
    """
    if sum(choice is not None for choice in (size, duration_s, file)) != 1:
        raise BadInput("a write needs exactly one of a size, a duration and a file")
    size = parse_size(size) if isinstance(size, str) else size
    if (size is not None and size < 0) or (duration_s is not None and duration_s <= 0):
        raise BadInput("a write needs a size of 0 or more, or a duration of more than 0")
    with ExitStack() as stack:
        try:
            reader = None if file is None else stack.enter_context(open(file, "rb"))
        except OSError as error:
            raise BadInput(f"cannot read {file}: {error.strerror}") from None
        sink = None if out is None else stack.enter_context(files.replacing(Path(out)))
        stream = stack.enter_context(Stream(lab, source, destination, size=size, source=reader, sink=sink, **options))
        transport = options.get("transport", "mrc")
        is_hashed = transport == "roce" and lab.topology.routing != "adaptive"
        paths = stack.enter_context(FlowPaths(lab)) if is_hashed else None
        driver = Driver(lab)
        gauge = OverloadGauge(lab, driver)
        driver.start(stream)

        def report_progress() -> Steps[None]:
            while progress is not None:
                yield PROGRESS_S
                progress(stream)

        stack.callback(driver.scheduler.start(report_progress()).cancel)
        try:
            driver.run(stream.started_s + (duration_s or math.inf))
        except KeyboardInterrupt:
            raise WriteInterrupted(summarise(stream, gauge.read(), transport, paths)) from None
        result = summarise(stream, gauge.read(), transport, paths)
        if not result.verified:
            raise WriteFailed(result)
    return result


def summarise(
    stream: Stream, overload: Overload, transport: str = "mrc", paths: FlowPaths | None = None
) -> WriteResult:
    """Of a stream that has finished, or of one so far."""
    flows = stream.read_flows()
    senders = [sent for sent, _ in stream.by_flow(Nic.ask_reports)]
    totals = sum((flow.counters for flow in flows), QpCounters())
    complete = stream.done and stream.error is None
    seconds = (stream.finished_s if complete else flows[0].time_s) - stream.started_s
    spines = None if paths is None else paths.of_qps(stream.flows)
    layout, first = stream.lab.layout, stream.flows[0]
    peer = peer_config(layout, layout.host(first.source), layout.host(first.destination))
    routes = {route for seen in spines or () for route in route_names(layout, seen)}
    error = stream.error
    as_sender = with_qp_settings(stream.lab.topology, stream.connect_options.get("sender_settings"))
    if stream.corrupt_bytes:
        error = f"{stream.corrupt_bytes:,} bytes differ at the receiver"
    elif error is None and not complete and not stream.verified_bytes:
        error = "not one whole message arrived in that time"
    return WriteResult(
        source=first.source,
        destination=first.destination,
        transport=transport,
        bytes=stream.verified_bytes,
        seconds=seconds,
        goodput_bps=totals.placed_bytes * 8 / seconds if seconds else 0.0,
        line_rate_bps=stream.lab.topology.line_rate_bps,
        paths_used=len(routes) or max(qp.paths_used for qp in senders),
        plane_packets=[sum(plane) for plane in zip(*(flow.plane_packets for flow in flows), strict=True)],
        qp_spines=spines,
        corrupt_bytes=stream.corrupt_bytes,
        verified=error is None,
        error=error,
        warnings=overload.reasons,
        slowdown=overload.slowdown,
        slow_ports=overload.slow_ports,
        engine=stream.lab.engine,
        path_rate_bps=peer.reach.rate_bps,
        rtt_s=peer.reach.rtt_s,
        additions=additions_of(as_sender, stream.connect_options),
        algorithm_counters=sum_counters(flow.algorithm_counters for flow in flows),
        packets=totals.packets,
        retransmits=totals.retransmits,
        trimmed=totals.trimmed,
        marked=totals.marked,
        lost=totals.lost,
        timeouts=totals.timeouts,
        retirements=sum(qp.retirements for qp in senders),
    )
