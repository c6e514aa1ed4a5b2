"""These are whole `drill` commands on the virtual engine, in which every payload is verified. They take turns with
`RELEASE`, a checkout of the earlier release 9c625e9, which `git worktree add RELEASE 9c625e9` makes. The first drill
also runs on [htsim](accuracy.md#the-packet-engines), a simulator in C++ that carries no payloads, and its times are
always the medians of three rounds or more.

A small drill's time is mostly Python's start and the imports. The rest is spread thinly, since a packet is an event at
each port where it waits, and so is its SACK. Short flows spend most of their time above the engine, in making QPs and
recording them.
"""

import argparse
import itertools
import json
import os
import subprocess
import tempfile
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.flow_scale import ARRIVALS, TOPOLOGY
from benchmarks.harness import ROOT, in_turns, python_of, report, timed
from benchmarks.htsim import htsim_command, writes

SMALL = {"planes": 1, "leaves": 8, "spines": 8, "hosts_per_leaf": 8}
WIDE, PAIRS, SIZE = SMALL | {"leaves": 16}, [(n, (n + 40) % 128) for n in range(128)], 8 << 20
PERMUTATION = {"permutation": "all", "size": "8MiB"}
LOSS = {"at": "0s", "fault": "loss", "target": "all", "value": "1%"}


class Case(NamedTuple):
    words: str
    target: float  # times as fast as the release
    topology: dict[str, Any]
    traffic: list[dict[str, Any]]
    timeline: tuple[dict[str, Any], ...] = ()


DRILLS = {
    "strided": Case("128 hosts each write 8 MiB to the host 40 further on", 4, WIDE, writes(PAIRS, SIZE)),
    "planes": Case("64 hosts on eight planes each write 8 MiB", 3, SMALL | {"planes": 8}, [PERMUTATION]),
    "alltoall": Case(
        "An all-to-all of 4 MiB on 64 hosts", 3, SMALL, [{"alltoall": "all", "size": "4MiB", "iterations": 1}]
    ),
    "pfc": Case(
        "64 hosts each write 8 MiB by RoCE under PFC",
        3,
        SMALL | {"routing": "ecmp", "pfc": True},
        [PERMUTATION | {"transport": "roce"}],
    ),
    "loss": Case("64 hosts each write 8 MiB with 1% loss", 3, SMALL, [PERMUTATION], (LOSS,)),
    "plugin": Case(
        "64 hosts each write 8 MiB under a plugin", 3, SMALL | {"congestion_control": "halving"}, [PERMUTATION]
    ),
    "interpreted": Case("64 hosts each write 4 MiB, interpreted", 2, SMALL, [PERMUTATION | {"size": "4MiB"}]),
    "flows": Case("10,000 short flows on 64 hosts", 6, TOPOLOGY, [ARRIVALS | {"flows": 10_000}]),
}
PLUGIN = """from mrclab.plugins import CongestionController

class Halving(CongestionController):
    name = "halving"

    def on_ack(self, ack):
        change = -2048 if ack.marked else 4096 * ack.received_bytes / self.window_bytes
        self.window_bytes = min(1.5 * self.context.bdp_bytes, max(4096, self.window_bytes + change))
"""


def command_s(command: list[str | Path], folder: Path, **environment: str) -> float:
    """It must succeed, so a drill must pass."""
    run = partial(subprocess.run, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return timed(lambda: run(command, cwd=folder, env=os.environ | environment))


def drill_s(checkout: Path, name: str, folder: Path) -> float:
    keys = {key: getattr(DRILLS[name], key) for key in ("topology", "traffic", "timeline")}
    (file := folder / f"{name}.yaml").write_text(json.dumps(keys | {"duration": "240s", "end_early": True}))
    (plugin := folder / "halving.py").write_text(PLUGIN)
    command: list[str | Path] = [python_of(checkout), "-m", "mrclab", "drill", file, "--engine", "virtual"]
    command += ["--plugin", plugin] if name == "plugin" else []
    # Both keep their bytecode, as an installed package does, whatever this environment says.
    bytecode = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(folder / "bytecode")}
    return command_s(command, checkout, MRCLAB_COMPILED=str(int(name != "interpreted")), **bytecode)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="a checkout of the other release")
    parser.add_argument("--htsim", type=Path, metavar="PROGRAM", help="htsim_uec, to run the first drill on as well")
    parser.add_argument("--only", nargs="+", choices=DRILLS, default=[*DRILLS])
    parser.add_argument("--rounds", type=int, default=3, help="of which the median is taken")
    arguments = parser.parse_args()
    checkouts = ROOT, arguments.folder.resolve()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for checkout, name in itertools.product(checkouts, ("loss", "interpreted")):
            drill_s(checkout, name, folder)  # which writes that bytecode
        for name in arguments.only:
            runs = [partial(drill_s, each, name, folder) for each in checkouts]
            if has_peer := name == "strided" and arguments.htsim:
                runs.append(partial(command_s, htsim_command(arguments.htsim, folder, WIDE, PAIRS, SIZE), folder))
            ours, theirs, *peer = in_turns(runs, max(arguments.rounds, 3 if has_peer else 1))
            words, target, *_ = DRILLS[name]
            measured = f"{ours:.2f} s, {theirs / ours:.1f} times as fast as the release's {theirs:.2f} s"
            report(words, measured, f"{target:g} times", theirs >= target * ours)
            for seconds in peer:
                measured = f"{seconds:.2f} s, so the lab takes {ours / seconds:.1f} times as long"
                report("The same on htsim", measured, "2 times at most", ours <= 2 * seconds)


if __name__ == "__main__":
    main()
