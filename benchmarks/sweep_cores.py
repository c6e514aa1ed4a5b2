"""**Cores.** A [sweep](sweeps.md) of 4 queue sizes × 3 EV counts × 3 seeds runs on one core, and then on two."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import report, timed

DRILL = {
    "topology": "two-racks",
    "duration": "40rtt",
    "traffic": [{"permutation": "all"}],
    "report": [{"metric": "goodput"}, {"metric": "trims"}],
}
SWEEP = ["--vary", "queue=0.25bdp,0.5bdp,1bdp,2bdp", "--vary", "evs=2,4,8", "--seeds", "3"]


def sweep(jobs: int) -> tuple[float, str]:
    """Return the time of the whole command, and its CSV."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "load.yaml").write_text(json.dumps(DRILL))
        command = [sys.executable, "-m", "mrclab", "sweep", "load.yaml", *SWEEP, "--jobs", str(jobs), "--out", "out"]
        seconds = timed(lambda: subprocess.run(command, cwd=folder, check=True, capture_output=True))
        return seconds, Path(folder, "out", "sweep.csv").read_text()


if __name__ == "__main__":
    (one_s, one), (two_s, two) = sweep(1), sweep(2)
    report("The figures on two cores", "the same" if one == two else "different", "those of one", one == two)
    measured = f"{one_s / two_s:.2f} times as fast: {two_s:.1f} s against {one_s:.1f} s"
    report("36 runs on two cores", measured, "1.5 times", one_s / two_s >= 1.5)
