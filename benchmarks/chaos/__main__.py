"""Chaos runs are small seeded drills in virtual time, over random fabrics, transports, algorithms, traffic and faults,
with PFC and drawn graphs among them. None may crash or deliver a wrong byte. In nine of ten, each fault either heals
soon or spares a path, and then no QP may fail and all traffic must finish within 4,000 round trips. RoCE under PFC
can miss that, because two of its timeouts may last longer. In one of 25 the writes have no end. Then,
45 round trips after the last fault, each must have a quarter of its max-min share and half of its earlier rate, and
all together 85% of theirs.

The seeds from 200,000 on were not used to design the transport. `--show SEED` prints a run as a drill, and
`tests/virtual/hard` keeps those that were hard. The tests run those and the first 125 seeds.
"""

import argparse
import sys
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import yaml

from benchmarks.chaos.cases import SHARING_EVERY, Case, make_case
from benchmarks.chaos.checks import run_case
from benchmarks.harness import EXIT_FINDINGS, JOBS, ROOT, note, row, say
from mrclab.model.topology_file import parse_settings
from nic_agent.additions import ADDITIONS, ALL, NONE


def run_seed(settings: dict[str, str], seed: int) -> tuple[str | None, Counter[str]]:
    try:
        case = make_case(seed)
        case.drill["topology"] |= settings
        problem, seen = run_case(case)
    except Exception as error:  # a crash is a finding, and the other seeds still run
        return f"{type(error).__name__}: {error}", Counter()
    if problem is not None and case.drill["topology"].get("congestion_control") == "fixed":
        problem += " (with no congestion control)"
    return problem, seen + Counter({"runs that left a path": int(case.leaves_a_path)})


def run_seeds(seeds: range, settings: dict[str, str]) -> Iterator[tuple[str | None, Counter[str]]]:
    with ProcessPoolExecutor(JOBS) as pool:
        yield from pool.map(partial(run_seed, settings), seeds, chunksize=25)


def check(seeds: range, settings: dict[str, str]) -> int:
    """Return the number of problems."""
    problems, totals = list[str](), Counter[str]()
    for seed, (problem, seen) in zip(seeds, run_seeds(seeds, settings), strict=True):
        totals.update(seen)
        if problem is not None:
            problems.append(f"- Seed {seed}: {problem}.")
            note(problems[-1])
    counts = {name.capitalize(): totals[name] for name in ("runs that left a path", "runs about shares", "packets")}
    counts = {"Runs": len(seeds), **counts, "Resent": totals["retransmits"], "Broke a rule": len(problems)}
    row({heading: f"{count:,}" for heading, count in counts.items()})
    if problems:
        say("\n".join(problems))
    return len(problems)


def unsolved() -> None:
    """**Known failures.** `tests/virtual/unsolved` keeps runs from a sample of 30,000 that broke a rule, though none
    crashed or delivered a wrong byte. This checks them again.

    - In `nscc-plain-fails`, an MRC QP fails although a path is left. It has two EVs in use, and that path is slow or
      long. Some of these fail under `nscc` too.
    - In `fixed-window-fails`, an MRC QP with no congestion control fails likewise.
    - In `roce-fails`, a RoCE QP fails with neither PFC nor congestion control.
    - In `small-share`, a write gets under a quarter of its share.
    - In `slow-return`, the rates have not come back far enough after the faults.
    """
    broken: dict[str, list[bool]] = {}
    for file in sorted(ROOT.glob("tests/virtual/unsolved/*.yaml")):
        drill = yaml.safe_load(file.read_bytes())
        problem, _ = run_case(Case(drill, leaves_a_path=True, is_about_shares=drill["seed"] % SHARING_EVERY == 0))
        note(f"{file.stem}: {problem}")
        broken.setdefault(file.stem.rpartition("-")[0], []).append(problem is not None)
    for kind, found in broken.items():
        row({"Kind": f"`{kind}`", "Drills": len(found), "Still break a rule": sum(found)})


def each_addition(seeds: range) -> None:
    """**What each addition is worth.** The same runs are repeated without each of [the lab's additions](additions.md)
    in turn. The runs are small and few, so an addition that changes little here may matter in a larger case, such as
    a large incast, heavy loss on every path or a path that fails one way. The last column is the mean share of its
    max-min rate that the worst write had, in the runs whose writes have no end.
    """
    usual = [*run_seeds(seeds, {})]
    for text in (ALL, NONE, *(f"no-{name}" for name in ADDITIONS)):
        runs = usual if text == ALL else [*run_seeds(seeds, {"additions": text})]
        totals = sum((seen for _, seen in runs), Counter[str]())
        differ = sum(ours != theirs for ours, theirs in zip(runs, usual, strict=True)) / len(seeds)
        problems = sum(problem is not None for problem, _ in runs)
        rtts = totals["round trips that they took"] / totals["transfers that ended"]
        resent = totals["retransmits"] / totals["packets"]
        share = totals["percent of its share that their worst flow had"] / max(1, totals["runs about shares"])
        counts = {"Runs that differ": f"{differ:.0%}", "Broke a rule": problems}
        figures = {"Round trips a transfer": f"{rtts:.1f}", "Resent": f"{resent:.1%}", "Worst share": f"{share:.0f}%"}
        row({"`additions`": f"`{text}`", **counts, **figures})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("runs", type=int, nargs="?", default=10_000)
    parser.add_argument("--first", type=int, default=0, metavar="SEED")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take every Nth seed")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="a key of every topology")
    parser.add_argument("--show", type=int, metavar="SEED")
    parser.add_argument("--each-addition", action="store_true", help="repeat the runs without each addition in turn")
    parser.add_argument("--unsolved", action="store_true", help="check the runs that are known to break a rule")
    arguments = parser.parse_args()
    seeds = range(arguments.first, arguments.first + arguments.runs * arguments.every, arguments.every)
    if arguments.show is not None:
        print(yaml.safe_dump(make_case(arguments.show).drill, default_flow_style=None, sort_keys=False), end="")
    elif arguments.unsolved:
        unsolved()
    elif arguments.each_addition:
        each_addition(seeds)
    elif check(seeds, parse_settings(arguments.set)):
        sys.exit(EXIT_FINDINGS)


if __name__ == "__main__":
    main()
