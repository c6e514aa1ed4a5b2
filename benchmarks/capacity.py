"""**Shaped links.** An all-reduce runs on all eight hosts of the default fabric at ever higher link rates, until the
machine no longer keeps up. Each of a packet's four queues releases it on a timer of its own, so much of a worker's
time is the kernel's. The default link rate is 10 Mb/s.
"""

import time

from benchmarks.harness import row
from mrclab import Lab
from mrclab.gauges.overload import Overload, OverloadGauge
from mrclab.workloads.collective import Collective
from mrclab.workloads.driver import Driver

RATES_MBIT = (5, 8, 10, 12, 16, 20, 30, 40, 60, 80)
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
        load = {"Packets a second": f"{rate:,.0f}", "The busiest worker": f"{overload.worker_load:.0%}"}
        row({"Links": f"{link_mbit} Mb/s", **load, "The run": verdict})
        if overload.reasons:
            break
