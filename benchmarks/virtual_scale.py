"""**Size.** The large fabric has eight planes of 256 leaves and 32 spines. The idle one shows that waiting costs
nothing in virtual time. Both are whole `drill` commands.
"""

import json
import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.harness import report, timed

LARGE = {
    "topology": {"planes": 8, "leaves": 256, "spines": 32, "hosts_per_leaf": 32},
    "duration": "100rtt",
    "end_early": True,
    "traffic": [{"permutation": "all", "size": "256KiB"}],
    "timeline": [{"at": "0s", "fault": "blackhole", "target": "p0-spine0"}],
    "expect": [{"metric": "verified_bytes", "at_least": "2GiB"}, {"metric": "retransmits", "at_least": 1}],
}
IDLE = {
    "duration": "600s",
    "traffic": [{"write": ["h0", "h7"], "size": "64KiB"}],
    "expect": [{"metric": "verified_bytes", "at_least": "64KiB"}],
}


def mrclab_s(*arguments: str) -> float:
    """The time that the whole command takes. It must succeed, so a drill must pass."""
    command = [sys.executable, "-m", "mrclab", *arguments]
    return timed(lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL))


def drill_s(drill: dict[str, Any]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "drill.yaml")
        file.write_text(json.dumps(drill))
        return mrclab_s("drill", str(file), "--engine", "virtual", "--out", str(Path(folder, "results")))


if __name__ == "__main__":
    start_up_s = min(drill_s(IDLE | {"duration": "1s"}) for _ in range(3))
    idle_s = min(drill_s(IDLE) for _ in range(3))
    measured = f"{idle_s:.2f} s; one second of it {start_up_s:.2f} s"
    report("Ten minutes with one small write", measured, "start-up and 2 s", idle_s < start_up_s + 2)
    large_s = drill_s(LARGE)
    peak_gb = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9
    report("8,192 hosts write 256 KiB, a spine silent", f"{large_s:.0f} s", "under 120 s", large_s < 120)
    report("Its memory", f"{peak_gb:.2f} GB", "under 4 GB", peak_gb < 4)
