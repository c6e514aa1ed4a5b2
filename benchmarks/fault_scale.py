"""**Many faults.** One write runs on 32 hosts while ever more faults come, which all stay in force. The times leave out
Python's start and the reports.
"""

import time

from benchmarks.harness import report
from mrclab.drills import run_drill

COUNTS = (200, 1000, 4000)
_AN_ENTRY = 200
_SLACK = 1.5  # on the cost of one fault, from the fewest to the most


def cpu_s(faults: int) -> float:
    """Of reading, running and judging the drill. The faults are spread over its first 3 s."""
    every = f"{3 / _AN_ENTRY}s"
    entries = [
        {"at": f"{number}ms", "random": ["loss 0.01%"], "count": _AN_ENTRY, "every": every}
        for number in range(faults // _AN_ENTRY)
    ]
    drill = {"topology": {"leaves": 16, "spines": 8}, "duration": "30rtt", "traffic": [{"write": ["h0", "h7"]}]}
    started_s = time.process_time()
    run_drill(drill | {"timeline": entries}, engine="virtual")
    return time.process_time() - started_s


if __name__ == "__main__":
    cpu_s(0)  # imports, and builds the layout
    base_s = cpu_s(0)
    report("No fault", f"{base_s:.2f} CPU s")
    costs_s = {faults: cpu_s(faults) for faults in COUNTS}
    for faults, cost_s in costs_s.items():
        report(f"{faults:,} faults", f"{cost_s:.2f} CPU s, {(cost_s - base_s) / faults * 1e3:.2f} ms a fault")
    fewest, most = COUNTS[0], COUNTS[-1]
    growth = (costs_s[most] - base_s) / most / ((costs_s[fewest] - base_s) / fewest)
    report("Growth of the cost of one fault", f"{growth:.1f} times", f"{_SLACK} at most", growth <= _SLACK)
