"""The lab's times are those of the whole command, and `up` returns when a probe has crossed every link. Mininet builds
the same 72 nodes and 192 shaped links, with no routes. The figures are medians of three rounds, but the topology
`large`, which has 128 hosts, is built once. After `down` has returned, the kernel goes on freeing the namespaces for a
moment. The benchmark waits for that between timings, and charges it to neither side.
"""

import os
import re
import statistics
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.harness import report, timed
from benchmarks.mininet_reference import time_mininet
from mrclab import Lab
from mrclab.model.topology_file import load_topology

NAME = f"bench{os.getpid()}"
ROUNDS = 3
IDLE_S = 10


def command(*arguments: str) -> float:
    """Seconds for the whole command, Python's start included."""
    line = [sys.executable, "-m", "mrclab", "--name", NAME, *arguments]
    return timed(lambda: subprocess.run(line, check=True, stdout=subprocess.DEVNULL))


def let_the_kernel_finish() -> None:
    """It frees namespaces in the background, which must not be charged to whatever is timed next."""
    time.sleep(3)


def used_bytes() -> int:
    """Of the whole machine, so that the kernel's share counts."""
    kib = dict(re.findall(r"(\w+):\s+(\d+)", Path("/proc/meminfo").read_text()))
    return (int(kib["MemTotal"]) - int(kib["MemAvailable"])) * 1024


def worker_cpu_s(lab: Lab) -> float:
    pids = set(lab.agents().values())
    return sum(int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) for pid in pids) / 1e9


def against_mininet() -> float:
    rounds = []
    for _ in range(ROUNDS):
        ours = command("up"), command("down")
        let_the_kernel_finish()
        rounds.append((*ours, *time_mininet(load_topology("default"))))
        let_the_kernel_finish()
    up_s, down_s, start_s, stop_s = map(statistics.median, zip(*rounds, strict=True))
    for name, ours_s, theirs_s, target in (("up", up_s, start_s, 6), ("down", down_s, stop_s, 5)):
        measured = f"{ours_s:.2f} s, {theirs_s / ours_s:.1f} times as fast as Mininet's {theirs_s:.1f} s"
        report(f"`{name}`", measured, f"{target} times", theirs_s >= target * ours_s)
    return float(up_s)


def at_rest() -> None:
    command("up")
    lab = Lab(NAME)
    before = worker_cpu_s(lab)
    time.sleep(IDLE_S)
    load = (worker_cpu_s(lab) - before) / IDLE_S
    report("The workers of an idle lab", f"{load:.2%} of a core", "2%", load < 0.02)
    for argument in ("--help", "status"):
        seconds = statistics.median(command(argument) for _ in range(ROUNDS))
        report(f"`{argument}`", f"{seconds:.2f} s", "0.3 s", seconds < 0.3)
    command("down")
    let_the_kernel_finish()


def large(default_s: float) -> None:
    before = used_bytes()
    up_s = command("up", "large")
    used = used_bytes() - before
    ratio = up_s / load_topology("large").link_count / (default_s / load_topology("default").link_count)
    report("`up large`", f"{up_s:.1f} s, {ratio:.2f} times the default's time a link", "1.5", ratio <= 1.5)
    report("Its memory, the kernel's included", f"{used / 1e6:.0f} MB", "1,500 MB", used < 1.5e9)
    report("Its all-reduce of 1 MiB, sums checked", f"{command('collective', 'allreduce', '--size', '1MiB'):.0f} s")
    report("Its `down`", f"{command('down'):.1f} s")


if __name__ == "__main__":
    try:
        default_up_s = against_mininet()
        at_rest()
        large(default_up_s)
    finally:
        command("down")
