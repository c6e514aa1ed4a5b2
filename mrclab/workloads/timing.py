"""Times a collective at one message size, as nccl-tests does."""

import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from mrclab.errors import BadInput
from mrclab.gauges.overload import OverloadGauge
from mrclab.lab import Lab
from mrclab.workloads.collective import Collective
from mrclab.workloads.driver import Driver
from nic_agent.transport.counters import QpCounters


@dataclass(frozen=True, kw_only=True)
class CollectiveResult:
    size_bytes: int  #: the collective's size
    steps: int  #: how many steps were timed
    seconds: float | None  #: the collective's mean time. None if no step ended
    median_step_s: float | None  #: the median step, with its compute
    worst_step_s: float | None  #: the longest step, with its compute
    algorithm_bps: float  #: the size over the mean time
    bus_bps: float  #: what each NIC sent in that time: the figure to hold against line rate
    retransmits: int  #: the data packets sent again
    trimmed: int  #: the trim NACKs that reached the senders
    straggler: str | None  #: the host that was the straggler in most steps, if one was
    corrupt_bytes: int  #: the bytes of the results that were wrong
    verified: bool  #: whether there was no error
    error: str | None  #: why it failed, if it did
    warnings: list[str]  #: how the machine failed to keep up
    slowdown: int  #: a slowdown that would let it keep up
    slow_ports: list[str]  #: the ports whose shapers were slowed by hand


def time_collective(
    lab: Lab, kind: str, hosts: Sequence[str], size: int | str, *, iterations: int = 1, warmup: int = 0, **options: Any
) -> CollectiveResult:
    """`warmup` steps that are checked but not timed, then `iterations`. `options` are those of `Collective`."""
    if iterations < 1 or warmup < 0:
        raise BadInput("a collective needs 1 or more iterations, and 0 or more to warm up")
    with Collective(lab, kind, hosts, size, iterations=warmup + iterations, **options) as job:
        driver = Driver(lab)
        gauge = OverloadGauge(lab, driver)
        driver.start(job)
        driver.run()
        overload, sent = gauge.read(), sum((flow.counters for flow in job.read_flows()), QpCounters())
    steps = job.steps[warmup:]
    error = f"{job.corrupt_bytes:,} bytes of the results are wrong" if job.corrupt_bytes else job.error
    stragglers = Counter(step.straggler for step in steps)
    return CollectiveResult(
        size_bytes=job.size,
        steps=len(steps),
        seconds=statistics.fmean(step.collective_s for step in steps) if steps else None,
        median_step_s=statistics.median(step.seconds for step in steps) if steps else None,
        worst_step_s=max((step.seconds for step in steps), default=None),
        algorithm_bps=job.algorithm_bps(steps),
        bus_bps=job.bus_bps(steps),
        retransmits=sent.retransmits,
        trimmed=sent.trimmed,
        straggler=next((host for host, count in stragglers.items() if 2 * count > len(steps)), None),
        corrupt_bytes=job.corrupt_bytes,
        verified=error is None,
        error=error,
        warnings=overload.reasons,
        slowdown=overload.slowdown,
        slow_ports=overload.slow_ports,
    )
