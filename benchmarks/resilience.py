"""A write from h0 to h7 of the default fabric, healthy and through each kind of failure."""

import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack

from benchmarks.harness import Traffic, report
from mrclab import Lab, write

SETTLE_RTTS, WINDOW_RTTS = 10, 25
STEADY_FAULTS = {
    "the sender's port down": (["down h0:p0"], 0.82),
    "the receiver's port down": (["down h7:p0"], 0.82),
    "four ports down": ([f"down h0:p{plane}" for plane in range(4)], 0.46),
    "one path drops 20%": (["loss p0-leaf0:spine1 20%"], 0.90),
    "0.1% loss on all planes": (["loss all 0.1%"], 0.85),
    "1% loss on all planes": (["loss all 1%"], 0.50),
    "1% corrupted": (["corrupt all 1%"], 0.50),
}


def healthy(lab: Lab) -> None:
    result = write(lab, "h0", "h7", 64 << 20)
    share = result.goodput_bps / (result.line_rate_bps or 1)
    uneven = max(abs(packets * len(result.plane_packets) / result.packets - 1) for packets in result.plane_packets)
    measured = f"{share:.1%}, {result.retransmits} resent, {result.paths_used} paths, planes ±{uneven:.1%}"
    report("64 MiB write", measured, "92%, 0, 32, ±2%", share >= 0.92 and not result.retransmits and uneven <= 0.02)


def broken_path(lab: Lab, kind: str, target: str) -> None:
    rtt_s = lab.topology.round_trip_s
    with Traffic(lab) as traffic:
        qp = traffic.start("h0", "h7").flows[0].near
        traffic.run(SETTLE_RTTS)
        with lab.fault(kind, target):
            traffic.run(SETTLE_RTTS)
            (share,) = traffic.goodputs(WINDOW_RTTS)
        healed_s = time.monotonic()
        traffic.run(WINDOW_RTTS)
        events = qp.take_events()
    retire = max((e["time_s"] - e["lost_at_s"] for e in events if e["state"] == "ASSUMED_BAD"), default=1e9) / rtt_s
    restore = max((e["time_s"] - healed_s for e in events if e["cause"] == "probed"), default=1e9) / rtt_s
    measured = f"retired in {retire:.1f} rtt, {share:.1%}, back in {restore:.1f} rtt"
    report(f"{kind} {target}", measured, "3, 90%, 20", retire <= 3 and share >= 0.9 and restore <= 20)


def steady_fault(lab: Lab, name: str, faults: list[str], target: float) -> None:
    with Traffic(lab) as traffic, ExitStack() as stack, lab.nic("h7") as receiver:
        traffic.start("h0", "h7")
        traffic.run(SETTLE_RTTS / 2)
        errors = receiver.counters()["icrc_errors"]
        for fault in faults:
            stack.enter_context(lab.fault(*fault.split()))
        traffic.run(SETTLE_RTTS)
        (share,) = traffic.goodputs(WINDOW_RTTS)
        errors = receiver.counters()["icrc_errors"] - errors
    report(name, f"{share:.1%}" + (f", {errors} iCRC errors" if errors else ""), f"{target:.0%}", share >= target)


def disturbed(lab: Lab) -> None:
    """This lags on purpose, so it ends by saying that its goodput would be inconclusive."""
    spin = [sys.executable, "-c", "import time; end = time.time() + 8\nwhile time.time() < end: pass"]
    with Traffic(lab) as traffic:
        traffic.start("h0", "h7")
        hogs = [subprocess.Popen(spin) for _ in range(2 * len(os.sched_getaffinity(0)))]
        while any(hog.poll() is None for hog in hogs):
            traffic.run(1)
        for pid in filter(None, (lab.agents()[host] for host in ("h0", "h7"))):
            os.kill(pid, signal.SIGSTOP)
            time.sleep(1)
            os.kill(pid, signal.SIGCONT)
            traffic.run(SETTLE_RTTS)
        retirements = traffic.total("retirements")
        report("all cores busy, then each agent paused for 1 s", f"{retirements:.0f} EVs retired", "0", not retirements)


def main() -> None:
    with Lab.up(private=True) as lab:
        healthy(lab)
        for kind in ("down", "blackhole"):
            for target in ("p0-leaf0:spine1", "p0-spine1"):
                broken_path(lab, kind, target)
        for name, (faults, least) in STEADY_FAULTS.items():
            steady_fault(lab, name, faults, least)
        disturbed(lab)


if __name__ == "__main__":
    main()
