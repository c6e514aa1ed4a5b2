"""These are whole `compare` commands, with their pages, for one step of a [job](jobs.md) on 131,072 GPUs. DeepSeek-V3
spreads its experts over 64 GPUs.
"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import report
from benchmarks.large_fabrics import REST, cost_of

FABRIC = {"leaves": 512, "spines": 256, "hosts_per_leaf": 256, "link_rate": "100gbit", "gpus_per_server": 8}
JOBS = {
    20: {"model": "llama3-405b", "tp": 8, "pp": 16, "dp": 1024, "sequence": 8192, "microbatches": 16},
    60: {"model": "deepseek-v3", "gpu": "h800", "pp": 16, "dp": 8192, "ep": 64, "sequence": 4096, "microbatches": 32},
}  # by the seconds that each may take


def main() -> None:
    with TemporaryDirectory() as name:
        for most_s, job in JOBS.items():
            drill = REST | {"topology": FABRIC, "duration": "1min", "traffic": [{"job": job, "iterations": 1}]}
            (path := Path(name) / "job.yaml").write_text(json.dumps(drill), encoding="utf-8")
            for design in ("mrc", "roce", "roce-three-tier-8qp"):
                options = ("--engine", "flow", "--designs", design, "--out", f"{name}/{most_s}{design}")
                cost = cost_of(sys.executable, "-m", "mrclab", "compare", path, *options)
                report(f"`{job['model']}` on `{design}`", str(cost), f"{most_s} s", cost.seconds <= most_s)


if __name__ == "__main__":
    main()
