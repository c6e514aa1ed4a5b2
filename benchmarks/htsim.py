"""**Against another simulator.** These cases run on the virtual engine and on htsim, which is Ultra Ethernet's
simulator, with NSCC and trimming. The fabric is one plane of 8 leaves × 4 spines × 4 hosts a leaf at 100 Gb/s, and
all flows of 2 MiB start together. Each time is that of the last flow's end, at real scale. htsim's headers are 2%
smaller. `HTSIM` is its program `htsim_uec`, from github.com/ultraethernet/uet-htsim at 40ccb05.
"""

import argparse
import re
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import row
from mrclab.drills import run_drill

Pairs = list[tuple[int, int]]
FABRIC, SIZE = {"planes": 1, "leaves": 8, "spines": 4, "hosts_per_leaf": 4}, 2 << 20
CASES: dict[str, Pairs] = {
    "host 0 to host 31": [(0, 31)],
    "each host i to i + 12, modulo 32": [(i, (i + 12) % 32) for i in range(32)],
    "hosts 4, 8, … 28 to host 0": [(i, 0) for i in range(4, 32, 4)],
}
_TIER = "Downlink_speed_Gbps 100\nDownlink_Latency_ns 1330\nSwitch_Latency_ns 0\n"
_OPTIONS = "-linkspeed 100000 -mtu 4160 -q 36 -ecn 7 29 -sender_cc_only -end 5000"


def htsim_command(program: Path, folder: Path, fabric: dict[str, int], pairs: Pairs, size: int) -> list[str | Path]:
    """Write its input files into the folder, from which the command must be run."""
    hosts = fabric["leaves"] * fabric["hosts_per_leaf"]
    flows = "".join(f"{a}->{b} id {number} start 0 size {size}\n" for number, (a, b) in enumerate(pairs, 1))
    (folder / "flows.cm").write_text(f"Nodes {hosts}\nConnections {len(pairs)}\n{flows}")
    (folder / "fabric.topo").write_text(
        f"Nodes {hosts}\nTiers 2\nPodsize {hosts}\n\n"
        f"Tier 0\n{_TIER}Radix_Down {fabric['hosts_per_leaf']}\nRadix_Up {fabric['spines']}\n\n"
        f"Tier 1\n{_TIER}Radix_Down {fabric['leaves']}\n"
    )
    return [program.resolve(), "-topo", "fabric.topo", "-tm", "flows.cm", "-nodes", str(hosts), *_OPTIONS.split()]


def writes(pairs: Pairs, size: int) -> list[dict[str, object]]:
    return [{"write": [f"h{a}", f"h{b}"], "size": size} for a, b in pairs]


def htsim_us(program: Path, pairs: Pairs) -> float:
    with TemporaryDirectory() as folder:
        command = htsim_command(program, Path(folder), FABRIC, pairs, SIZE)
        printed = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout
    ends_us = [float(each) for each in re.findall(r"finished at ([\d.]+)", printed)]
    assert len(ends_us) == len(pairs)
    return max(ends_us)


def virtual_us(pairs: Pairs) -> float:
    drill = {"topology": FABRIC, "duration": "200rtt", "end_early": True, "traffic": writes(pairs, SIZE)}
    result = run_drill(drill | {"report": [{"metric": "completion_time"}]}, engine="virtual")
    assert result.measurements[0].measured and result.slow_motion
    return result.measurements[0].measured / result.slow_motion * 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, metavar="HTSIM")
    program = parser.parse_args().program
    for name, pairs in CASES.items():
        theirs, ours = htsim_us(program, pairs), virtual_us(pairs)
        times = {"htsim": f"{theirs:,.0f} µs", "The virtual engine": f"{ours:,.0f} µs"}
        row({"Traffic": name, **times, "Difference": f"{ours / theirs - 1:+.1%}"})


if __name__ == "__main__":
    main()
