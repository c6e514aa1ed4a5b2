"""These are whole `drill` commands on the flow engine, in which every host writes 1 GiB to another. The first fabric
has 131,072 hosts on eight planes, with 2,000 dead uplinks, and its command also writes the page. Each change of a
fabric routes all traffic again, so a drill with many changes takes longer.

The last fabric is one hashed plane of four tiers, with one QP for each host. SimGrid, a general simulator of flows, is
handed the same flows with their paths, and shares the links max-min fairly too. The full size is `--zones 4`, on
which SimGrid takes minutes.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from benchmarks.harness import report
from mrclab.drills import load_drill
from mrclab.drills.flow.network import Network
from mrclab.drills.flow.transfers import transfers_of

SIZE = 1 << 30
REST = {"duration": "1s", "end_early": True, "report": [{"metric": "completion_time"}]}


class Cost(NamedTuple):
    seconds: float
    gigabytes: float
    output: str

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.gigabytes:.2f} GB"


def sprayed(leaves: int) -> dict[str, Any]:
    """With 256 hosts under each leaf, and 2,000 dead uplinks for 512 leaves."""
    return {
        "topology": {"planes": 8, "leaves": leaves, "spines": 256, "hosts_per_leaf": 256, "link_rate": "100gbit"},
        "traffic": [{"permutation": "all", "size": SIZE}],
        "timeline": [{"at": "0s", "random": ["down"], "among": "uplinks", "count": 2000 * leaves // 512}],
    }


def hashed(zones: int) -> dict[str, Any]:
    """With 32,768 hosts in each zone."""
    shape = {"planes": 1, "tiers": 4, "leaves": 1024 * zones, "spines": 1024 * zones, "pods": 32 * zones}
    links = {"hosts_per_leaf": 32, "parallel_links": [1, 1, 64 // zones], "link_rate": "800gbit", "routing": "bgp"}
    traffic = [{"permutation": "all", "size": SIZE, "transport": "roce"}]
    return {"topology": shape | {"zones": zones} | links, "traffic": traffic}


def cost_of(*command: str | Path) -> Cost:
    started_s = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        output = process.stdout.read() if process.stdout else ""
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} ended with {status}: {output}")
    return Cost(time.perf_counter() - started_s, usage.ru_maxrss * 1024 / 1e9, output)


def drill(folder: Path, name: str, keys: dict[str, Any], *options: str | Path) -> Cost:
    (path := folder / f"{name}.yaml").write_text(json.dumps(keys | REST), encoding="utf-8")
    return cost_of(sys.executable, "-m", "mrclab", "drill", path, "--engine", "flow", "--json", *options)


def hashed_paths(keys: dict[str, Any], path: Path) -> int:
    """Write the links of each flow, so that SimGrid is spared the routing. Returns a flow's bytes on the wire."""
    planned = load_drill(keys | REST, for_packets=False)
    network = Network(planned, [transfers_of(planned.traffic[0], planned.topology, planned.topology.round_trip_s)])
    network.advance(0)
    path.write_text(json.dumps(network.routes.usage.tolil().rows.tolist()), encoding="utf-8")
    return round(SIZE * network.wire_bits / 8)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--simgrid", action="store_true")
    parser.add_argument("--zones", type=int, choices=(2, 4), default=4, help="of 32,768 hosts, in the hashed plane")
    arguments = parser.parse_args()
    with TemporaryDirectory() as name:
        folder = Path(name)
        small, large = (drill(folder, f"of-{n}", sprayed(n), "--out", folder / "out") for n in (51, 512))
        report("131,072 hosts on 8 planes", str(large), "10 s, 2 GB", large.seconds <= 10 and large.gigabytes <= 2)
        page, result = ((folder / "out" / f"of-512.{suffix}").stat().st_size / 1e6 for suffix in ("html", "json"))
        report("Its page and its result", f"{page:.2f} MB, {result:.1f} MB", "2 MB, 20 MB", page < 2 and result < 20)
        growth = large.seconds / small.seconds, large.gigabytes / small.gigabytes
        measured = "{:.1f} times the time, {:.1f} times the memory".format(*growth)
        report("Against 13,056 hosts", measured, "12 times at most", max(growth) <= 12)
        own = drill(folder, "hashed", keys := hashed(arguments.zones))
        end_ms = 1e3 * json.loads(own.output)["drills"][0]["measurements"][0]["measured"]
        hosts = 32_768 * arguments.zones
        report(f"{hosts:,} hosts on one hashed plane", f"{own}; the last flow ends at {end_ms:.0f} ms")
        if arguments.simgrid:
            size = hashed_paths(keys, paths := folder / "paths.json")
            peer = cost_of("/usr/bin/python3", Path(__file__).with_name("simgrid_permutation.py"), paths, str(size))
            report("The same on SimGrid", f"{peer}; the last flow ends at {1e3 * float(peer.output):.0f} ms")
            speed = peer.seconds / own.seconds
            report("Against SimGrid", f"{speed:.0f} times as fast", "10 times", speed >= 10)


if __name__ == "__main__":
    main()
