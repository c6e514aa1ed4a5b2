"""**Steadiness.** h0 writes to h7 on the healthy default fabric. First the machine is quiet, and the rate is a share of
line rate, from the first packet to the last acknowledgement. Then two processes spin on each core, and each end's
agent is stopped for a second. A machine that gets in the way must not be taken for a broken path.
"""

import os
import signal
import subprocess
import sys
import time

from benchmarks.harness import report
from mrclab import Driver, Lab, Stream, write

BUSY_S = 8


def undisturbed(lab: Lab) -> None:
    result = write(lab, "h0", "h7", 64 << 20)
    share = result.goodput_bps / (result.line_rate_bps or 1)
    uneven = max(abs(packets * len(result.plane_packets) / result.packets - 1) for packets in result.plane_packets)
    measured = f"{share:.1%}, {result.retransmits} resent, {result.paths_used} paths, planes ±{uneven:.1%}"
    report(
        "A write of 64 MiB", measured, "92%, 0, 32, ±2%", share >= 0.92 and not result.retransmits and uneven <= 0.02
    )


def disturbed(lab: Lab) -> None:
    spin = [sys.executable, "-c", f"import time; end = time.time() + {BUSY_S}\nwhile time.time() < end: pass"]
    driver = Driver(lab)
    with Stream(lab, "h0", "h7") as stream:
        driver.start(stream)
        hogs = [subprocess.Popen(spin) for _ in range(2 * len(os.sched_getaffinity(0)))]
        while any(hog.poll() is None for hog in hogs):
            driver.run(time.monotonic() + 0.1)
        for pid in filter(None, (lab.agents()[host] for host in ("h0", "h7"))):
            os.kill(pid, signal.SIGSTOP)
            time.sleep(1)
            os.kill(pid, signal.SIGCONT)
            driver.run(time.monotonic() + 2)
        retirements = stream.flows[0].near.counters()["retirements"]
    assert stream.error is None and not stream.corrupt_bytes
    report("A write on the disturbed machine", f"{retirements} EVs retired", "0", not retirements)


if __name__ == "__main__":
    with Lab.up(private=True) as default:
        undisturbed(default)
        disturbed(default)
