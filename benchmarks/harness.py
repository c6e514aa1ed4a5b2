"""What the benchmarks share: running streams through windows of time, and printing a figure beside its target."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, Self

from mrclab import Lab
from mrclab.workloads.driver import Driver
from mrclab.workloads.strain import StrainGauge
from mrclab.workloads.stream import Stream


def report(figure: str, measured: str, target: str = "", met: bool = True) -> None:
    print(f"{figure:58} {measured:46} {target}{'' if met else '  MISSED'}", flush=True)


def timed(action: Callable[[], object]) -> float:
    started = time.monotonic()
    action()
    return time.monotonic() - started


class Traffic:
    """Streams on one lab. At the end of its block it insists on exact data, and says if the machine lagged."""

    def __init__(self, lab: Lab) -> None:
        self.lab = lab
        self.streams: list[Stream] = []
        self.driver = Driver(lab)
        self._gauge = StrainGauge(lab, self.driver)
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()
        if problems := [stream.error or "corrupt" for stream in self.streams if stream.error or stream.corrupt_bytes]:
            raise SystemExit(f"a write failed: {problems[0]}")
        for reason in self._gauge.read().reasons:
            print(f"    (inconclusive: {reason})")

    def start(self, source: str, destination: str, **options: Any) -> Stream:
        self.streams.append(self._stack.enter_context(Stream(self.lab, source, destination, **options)))
        self.driver.start(self.streams[-1])
        return self.streams[-1]

    def run(self, rtts: float) -> None:
        self.driver.run(time.monotonic() + rtts * self.lab.topology.round_trip_s)

    def goodputs(self, rtts: float) -> list[float]:
        """Each stream's, over the next round trips, as a share of the line rate."""
        before = [stream.flow_counters()[0][1] for stream in self.streams]
        self.run(rtts)
        after = [stream.flow_counters()[0][1] for stream in self.streams]
        line_rate = (self.lab.topology.line_rate_bps or 0) / 8
        return [
            (b["placed_bytes"] - a["placed_bytes"]) / (b["time_s"] - a["time_s"]) / line_rate
            for a, b in zip(before, after, strict=True)
        ]

    def total(self, counter: str, streams: slice = slice(None)) -> float:
        return float(sum(stream.flow_counters()[0][0][counter] for stream in self.streams[streams]))
