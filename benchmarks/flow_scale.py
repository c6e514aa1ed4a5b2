"""**Many flows.** Short flows arrive at random on 64 hosts, at 40% load. Time and memory should grow no faster than the
number of packets. The run of two flows shows the cost of starting up.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness import report

FEW = 1000
TOPOLOGY = {"planes": 2, "leaves": 8, "spines": 8, "hosts_per_leaf": 8}
ARRIVALS = {"arrivals": "all", "load": "40%", "sizes": {"4KiB": "70%", "32KiB": "28%", "256KiB": "2%"}}


class Cost(NamedTuple):
    cpu_s: float
    peak_mb: float
    packets: float


def cost_of(flows: int) -> Cost:
    """Of the whole command, which also writes the result and its page."""
    drill = {
        "topology": TOPOLOGY,
        "duration": "200s",
        "end_early": True,
        "traffic": [ARRIVALS | {"flows": flows}],
        "expect": [{"metric": "finished_flows", "at_least": flows}],
    }
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "flows.yaml").write_text(json.dumps(drill))
        command = [sys.executable, "-m", "mrclab", "drill", "flows.yaml", "--engine", "virtual", "--out", "results"]
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"the drill with {flows:,} flows did not pass")
        # In a process of its own, since a child's peak memory starts from its parent's.
        count = "import json, sys; r = json.load(sys.stdin); flows = r['series']['traffic'][0]['flows']; "
        count += "print(sum(f['counters']['packets'][-1] for f in flows))"
        with Path(folder, "results", "flows.json").open() as result:
            packets = subprocess.check_output([sys.executable, "-c", count], stdin=result, text=True)
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6, float(packets))


if __name__ == "__main__":
    costs = {flows: cost_of(flows) for flows in (2, FEW, int(sys.argv[1]) if sys.argv[1:] else 10 * FEW)}
    for flows, cost in costs.items():
        figures = f"{cost.packets:,.0f} packets, {cost.cpu_s:.1f} CPU s, {cost.peak_mb:.0f} MB"
        report(f"{flows:,} flows", figures)
    start_up, few, many = costs.values()
    bound = many.packets / few.packets
    for name, field in (("CPU time", 0), ("peak memory", 1)):
        base, less, more = (float(cost[field]) for cost in (start_up, few, many))
        measured = f"{more / less:.1f} times; without start-up {(more - base) / (less - base):.1f}"
        report(f"Growth of {name}", measured, f"the packets' {bound:.1f} at most", more / less <= bound)
