"""These are whole `compare` commands, with their pages, for 30 days of Llama 3 405B with 200,000 faults. The last row
has ten times the days and the faults.
"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

from benchmarks.harness import report
from benchmarks.large_fabrics import Cost, cost_of
from mrclab.drills import load_drill
from mrclab.model.designs import parse_design

DESIGNS = ("mrc", "roce-three-tier-8qp", "roce-ar")


def month(leaves: int, design: str, days: int, faults_in_30_days: int) -> dict[str, Any]:
    """The published rates, and as many more flaps as it takes on that design."""
    fabric = {
        "leaves": leaves * 33 // 32,
        "spines": 256,
        "hosts_per_leaf": 256,
        "link_rate": "100gbit",
        "gpus_per_server": 8,
    }
    job = {"model": "llama3-405b", "tp": 8, "pp": 16, "dp": 2 * leaves, "sequence": 8192, "microbatches": 16}
    traffic = [{"job": job, "checkpoint": {"every": "10min", "takes": "100s"}, "restart": "5min"}]
    drill: dict[str, Any] = {"topology": fabric, "duration": f"{days}d", "traffic": traffic}
    links = parse_design(design).fabric(load_drill(drill, for_packets=False).topology).link_count
    return drill | {
        "timeline": [{"at": "0s", "failures": "published", "link_mtbf": f"{30 * links / faults_in_30_days}d"}]
    }


def cost(folder: Path, drill: dict[str, Any], design: str) -> Cost:
    (path := folder / "long.yaml").write_text(json.dumps(drill), encoding="utf-8")
    options = ("--engine", "flow", "--designs", design, "--out", mkdtemp(dir=folder))
    return cost_of(sys.executable, "-m", "mrclab", "compare", path, *options)


def main() -> None:
    with TemporaryDirectory() as name:
        costs = {}
        for design in DESIGNS:
            for leaves, most_s in ((512, 120), (64, 15)):
                costs[design, leaves] = found = cost(Path(name), month(leaves, design, 30, 200_000), design)
                is_met = found.seconds <= most_s and found.gigabytes <= 4
                report(f"{256 * leaves:,} GPUs on `{design}`", str(found), f"{most_s} s, 4 GB", is_met)
        short, long = costs["mrc", 512], cost(Path(name), month(512, "mrc", 300, 200_000), "mrc")
        growth = long.seconds / short.seconds
        measured = f"{growth:.1f} times as long, in {long.gigabytes:.1f} GB"
        report("300 days against 30", measured, "10 times", growth <= 10)


if __name__ == "__main__":
    main()
