"""Seeded random [jobs](jobs.md) of 32 and 64 GPUs run on the flow engine and on the virtual engine, and their step
times are compared. Each is shrunk until a GPU sends 48 MiB in a step. Half have experts, and half have two faults.
"""

import argparse
import random
import statistics
from typing import Any, NamedTuple

from benchmarks.harness import note, row
from mrclab.drills import load_drill, run_drill


class Agreement(NamedTuple):
    error: float  # of the flow engine's step time
    communication: float  # the share of the step, with packets
    caveat: str | None


def random_job(seed: int, mebibytes: int) -> dict[str, Any]:
    """Odd seeds have experts, and every other pair of seeds has faults. It is shrunk until a GPU sends so much."""
    rng, has_experts, has_faults = random.Random(seed), seed % 2, seed // 2 % 2
    gpus, server, planes = rng.choice((32, 64)), rng.choice((4, 8)), rng.choice((2, 4, 8))
    tp, pp, cp = rng.choice((1, 2, 4)), rng.choice((1, 2, 4)), rng.choice((1, 1, 2))
    dp = gpus // (tp * pp * cp)
    model = {"layers": 8, "hidden": rng.choice((2048, 4096)), "heads": 32, "vocabulary": 32000}
    model |= {"experts": 16, "active_experts": 2, "expert_ffn": 2048} if has_experts else {}
    job = {"model": model, "tp": tp, "pp": pp, "cp": cp, "dp": dp, "ep": min(dp, 8) if has_experts else 1}
    job |= {"sequence": 4096, "microbatches": 4, "interleave": rng.choice((1, 2)) if pp > 1 else 1}
    job |= {"sharding": rng.choice(("none", "optimizer")), "overlap": rng.choice(("none", "dp", "all"))}
    fabric = {"planes": planes, "leaves": gpus // 8, "spines": 8, "hosts_per_leaf": 8, "gpus_per_server": server}
    entry = {"job": job, "iterations": 1, "placement": rng.choice(("packed", "scattered"))}
    drill = {"topology": fabric | {"link_rate": f"{400 // planes}gbit"}, "seed": seed, "duration": "10s"}
    drill |= {"end_early": True, "traffic": [entry], "report": [{"metric": "step_time"}]}
    whole = load_drill(drill, for_packets=False)
    graph = whole.trainings["job"].graph(whole.topology)
    entry["shrink"] = max(1, round(sum(graph.fabric_bytes.values()) / gpus / (mebibytes << 20)))
    kinds = (("down", "uplinks"), ("blackhole", "spines"), ("down", "host_links"), ("slow 1.3x", f"h{seed % gpus}"))
    faults = [{"at": "0s", "random": kind, "among": among} for kind, among in rng.sample(kinds, 2 * has_faults)]
    return drill | {"timeline": faults}


def agreement(drill: dict[str, Any]) -> Agreement:
    model, packets = (run_drill(drill, engine=engine) for engine in ("flow", "virtual"))
    (ours,), (theirs,) = (each.series.traffic[0].steps for each in (model, packets))
    communication = 1 - (theirs.parts["compute"] + theirs.parts["bubble"]) / theirs.seconds
    return Agreement(ours.seconds * packets.slowdown / theirs.seconds - 1, communication, model.measurements[0].caveat)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--jobs", type=int, default=40)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--mebibytes", type=int, default=48, help="that a GPU sends in a step")
    arguments, sizes = parser.parse_args(), []
    for seed in range(arguments.first, arguments.first + arguments.jobs):
        found = agreement(drill := random_job(seed, arguments.mebibytes))
        faults = ", ".join(f"{each['random']} among {each['among']}" for each in drill["timeline"]) or "healthy"
        kind = f"{'experts' if seed % 2 else 'dense'}, {found.communication:.0%} communication, {faults}"
        note(f"{seed:4} {found.error:+7.1%}  {kind}; {found.caveat or ''}")
        sizes.append(abs(found.error))
    within = sum(size <= 0.05 for size in sizes)
    errors = {"Median difference": f"{statistics.median(sizes):.1%}", "Worst": f"{max(sizes):.1%}"}
    row({"Jobs": len(sizes), **errors, "Within 5%": within})


if __name__ == "__main__":
    main()
