"""**Zoom.** This draws random incidents from a month on three designs, has [`zoom`](months.md) write a drill for each,
and runs that drill on the flow engine and on the virtual engine. The month has every kind of fault about equally
often, so that the rare ones are drawn too. The engines agree if the outcome is the same, and the fault's cost is
within 10% or one round trip.

As root, `--kernel 3` also runs three of the brief ones on the kernel engine. They finish there too, but have lost
clearly less time than the model says.
"""

import argparse
import random
from collections import Counter
from typing import Any

from benchmarks.harness import note, row
from mrclab.drills import load_drill, run_drill
from mrclab.drills.counterparts import counterpart
from mrclab.model.designs import parse_design
from mrclab.results.result import DrillResult
from mrclab.studies.zoom import TOLERANCE, Trial, zoom
from mrclab.units import format_time

DESIGNS = ("mrc", "roce-three-tier-8qp", "roce-ar")
_FLAPS = {"median": "5s", "p99": "1min"}
MONTH = {
    "topology": {"leaves": 16, "spines": 32, "hosts_per_leaf": 32, "link_rate": "100gbit", "gpus_per_server": 8},
    "duration": "30d",
    "traffic": [
        {
            "job": {"model": "gpt3-175b", "tp": 8, "pp": 8, "dp": 7, "sequence": 2048, "microbatches": 16},
            "checkpoint": {"every": "30min", "takes": "100s"},
        }
    ],
    "timeline": [
        {"at": "0s", "random": kind, "among": among, "mtbf": mtbf, "for": length}
        for kind, among, mtbf, length in (
            ("down", "uplinks", "1y", _FLAPS),
            ("down", "host_links", "2y", _FLAPS),
            ("down", "transceivers", "1y", _FLAPS),
            ("down", "hosts", "1y", _FLAPS),
            ("down", "spines", "200d", "2min"),
            ("blackhole", "spines", "200d", "2min"),
            ("slow 1.5x", "hosts", "1y", "1h"),
            ("crash", "hosts", "1y", "1h"),
        )
    ],
}
_KERNEL_S = 0.01  # at real scale. Longer drills would take the kernel engine hours


def month_on(design: str, seed: int) -> DrillResult:
    drill = load_drill(MONTH, seed=seed, for_packets=False)
    return run_drill(counterpart(drill, parse_design(design), same_share=False), engine="flow")


def cost_on(engine: str, drill: dict[str, Any]) -> Trial:
    """How much later it finishes than without the fault; or else when it fails or stops."""
    struck = Trial.of(run_drill(drill, engine=engine))
    if struck.outcome != "finished":
        return struck
    return struck._replace(
        seconds=struck.seconds - Trial.of(run_drill(drill | {"timeline": []}, engine=engine)).seconds
    )


def agree(model: Trial, packets: Trial, rtt_s: float) -> bool:
    """Traffic that stops for good costs all the time that the fault lasts, on any engine."""
    is_near = abs(model.seconds - packets.seconds) <= max(TOLERANCE * abs(packets.seconds), rtt_s)
    return model.outcome == packets.outcome and (is_near or model.outcome == "still stalled")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--incidents", type=int, default=20)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--kernel", type=int, default=0, help="how many of the brief ones to run there too, as root")
    arguments = parser.parse_args()
    rng, months = random.Random(arguments.seed), {design: month_on(design, arguments.seed) for design in DESIGNS}
    drawn, agreed, on_kernel = Counter[str](), Counter[str](), 0
    for _ in range(arguments.incidents):
        month = months[design := rng.choice(DESIGNS)]
        found, drill, _ = zoom(month, rng.uniform(0, month.duration_s))
        trials = [cost_on(engine, drill) for engine in ("flow", "virtual")]
        drawn[design] += 1
        agreed[design] += (is_same := agree(trials[0], trials[1], month.rtt_s))
        if on_kernel < arguments.kernel and trials[0].seconds < _KERNEL_S and design == "mrc":
            trials.append(cost_on("kernel", drill))
            on_kernel += 1
        shown = " | ".join(f"{each.outcome} {format_time(each.seconds)}" for each in trials)
        note(f"{'ok ' if is_same else 'OFF'} {design}: {found.what}, {found.outcome}: {shown}")
    for design in DESIGNS:
        row({"Design": f"`{design}`", "Incidents": drawn[design], "The engines agree on": agreed[design]})


if __name__ == "__main__":
    main()
