"""The highest total packet rate at which an all-reduce on all hosts of the default fabric is still conclusive."""

import time

from benchmarks.harness import report
from mrclab import Lab
from mrclab.gauges.overload import Overload, OverloadGauge
from mrclab.workloads.collective import Collective
from mrclab.workloads.driver import Driver

RATES_MBIT = (4, 6, 7, 8, 9, 10, 11, 12, 14, 16, 18, 20, 25, 30, 40, 60, 80)
RUN_S = 6


def attempt(rate_mbit: int) -> tuple[float, Overload]:
    """Write packets a second, over all hosts. The round trip shrinks as the rate grows, as slow motion has it."""
    with (
        Lab.up("default", {"link_rate": f"{rate_mbit}mbit"}, private=True) as lab,
        Collective(lab, "allreduce", lab.hosts, 32 << 20) as collective,
    ):
        driver = Driver(lab)
        gauge, started = OverloadGauge(lab, driver), time.monotonic()
        driver.start(collective)
        driver.run(started + RUN_S)
        packets = sum(sent["packets"] for sent, _ in collective.flow_counters())
        assert collective.error is None and not collective.corrupt_bytes
        return packets / (time.monotonic() - started), gauge.read()


if __name__ == "__main__":
    for link_mbit in RATES_MBIT:
        rate, overload = attempt(link_mbit)
        verdict = "; ".join(overload.reasons) or "conclusive"
        report(f"{link_mbit} Mb/s links", f"{rate:,.0f} packets/s, busiest worker {overload.worker_load:.0%}", verdict)
        if overload.reasons:
            break
