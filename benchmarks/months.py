"""What a month costs to run, as whole commands with their pages; and Llama 3's run beside Meta's figure.

python -m benchmarks.months
"""

import json
import statistics
import sys
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

from benchmarks.harness import report
from benchmarks.large_fabrics import Cost, cost_of
from benchmarks.published_jobs import FITTED, PUBLISHED
from mrclab.drills import load_drill, run_drill
from mrclab.drills.counterparts import counterpart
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


def llama(every: str, restart: str) -> list[float]:
    """Its 419 stops in 54 days: 42 of them as links that die, on RoCE, and the rest as crashes. A figure a seed."""
    published, gpu_days = PUBLISHED[FITTED].drill, 16_384 * 54
    entry = {"job": published["traffic"][0]["job"], "checkpoint": {"every": every, "takes": "100s"}, "restart": restart}
    timeline = [
        {"at": "0s", "random": "crash", "among": "hosts", "mtbf": f"{gpu_days / 377}d"},
        {"at": "0s", "random": "down", "among": "host_links", "mtbf": f"{gpu_days / 42}d", "for": "1h"},
    ]
    drill = {"topology": published["topology"] | {"leaves": 520}, "duration": "54d", "traffic": [entry]}
    drill |= {"timeline": timeline, "report": [{"metric": "effective_time"}]}
    drills = (load_drill(drill, seed=seed, for_packets=False) for seed in (1, 2, 3))
    on_roce = (counterpart(each, parse_design("roce-16qp"), same_share=False) for each in drills)
    return [run_drill(each, engine="flow").measurements[0].measured or 0 for each in on_roce]


def main() -> None:
    with TemporaryDirectory() as name:
        for design in DESIGNS:
            for leaves, most_s in ((512, 120), (64, 15)):
                found = cost(Path(name), month(leaves, design, 30, 200_000), design)
                shown, is_met = (
                    f"{found.seconds:.1f} s, {found.gigabytes:.2f} GB",
                    found.seconds <= most_s and found.gigabytes <= 4,
                )
                report(f"{256 * leaves:,} GPUs on {design}", shown, f"{most_s} s, 4 GB", is_met)
        short, long = (cost(Path(name), month(512, "mrc", days, 200_000), "mrc") for days in (30, 300))
        growth = long.seconds / short.seconds
        report("300 days against 30", f"{growth:.1f} times as long, in {long.gigabytes:.1f} GB", "10", growth <= 10)
    for every, restart in (("2h", "20min"), ("2h", "5min"), ("25min", "20min"), ("25min", "5min")):
        effective = statistics.median(llama(every, restart))
        print(f"Llama 3 with a checkpoint every {every} and restarts of {restart}: {effective:.1%}")


if __name__ == "__main__":
    main()
