"""The virtual engine has a [model of BGP and BFD](baselines.md#bgp). Each fault runs once on FRR, on the kernel engine,
and with several seeds on the model. The times are from the fault to the last change of a leaf's routes. The model's
one constant is **fitted**, to `link-down` alone. Without `--only`, a spine also goes down, and a link goes silent one
way.

A lost carrier is passed on as soon as it is noticed. The hold timer runs from the last keepalive, so the time for a
silent link is spread over one keepalive interval. If it is silent one way only, the end that still hears gets one more
keepalive, and holds on for longer. Neither BGP nor BFD tests what a switch forwards for others, so neither ever finds
the silent spine.
"""

import argparse
import math
from functools import partial
from typing import Any

from benchmarks.harness import row
from mrclab.drills import load_drill, run_drill
from mrclab.drills.counterparts import counterpart
from mrclab.drills.drill import DrillSource
from mrclab.model.designs import parse_design
from mrclab.results.outcome import outcome_of
from mrclab.results.result import DrillResult
from mrclab.studies.designs import with_seeds

SCATTER_S = 0.15  # FRR's own time over a change varies by this much on a busy machine
_WIDER: dict[str, Any] = {
    "topology": {"planes": 1, "leaves": 4, "spines": 3, "hosts_per_leaf": 1},
    "duration": "16s",
    "traffic": [{"permutation": "all"}],
    "report": [{"metric": "convergence_time"}],
}
DRILLS: dict[str, DrillSource] = {  # the model's one constant was fitted to the first alone
    **{name: name for name in ("link-down", "link-silent", "spine-silent")},
    "spine-down": _WIDER | {"timeline": [{"at": "2s", "fault": "down", "target": "p0-spine2"}]},
    "one-way": _WIDER
    | {"timeline": [{"at": "2s", "fault": "blackhole", "target": "p0-leaf3:spine0", "one_way": True}]},
}


def last_routes(result: DrillResult) -> dict[tuple[str, str], str]:
    """How many next hops each leaf ended with to each leaf, where that changed."""
    routes: dict[tuple[str, str], str] = {}
    for leaf, changes in (event.text.split(": ") for event in result.events if event.action == "routing"):
        routes |= {(leaf, change.split()[-1]): change.split()[0] for change in changes.split(", ")}
    return routes


def convergence_s(result: DrillResult) -> float:
    fault_s = next(event.time_s for event in result.events if event.action == "fault")
    return max((event.time_s - fault_s for event in result.events if event.action == "routing"), default=math.inf)


def _in_words(*times_s: float) -> str:
    return " to ".join(dict.fromkeys("never" if each == math.inf else f"{each:.2f} s" for each in times_s))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=DRILLS, default=[*DRILLS])
    parser.add_argument("--seeds", type=int, default=20, help="of the model")
    arguments = parser.parse_args()
    for name in arguments.only:
        for design in map(parse_design, ("roce-bgp-16qp", "roce-bfd-16qp")):
            seeded = with_seeds(partial(load_drill, DRILLS[name]), arguments.seeds)
            drills = [counterpart(each, design, True) for each in seeded]
            real, models = run_drill(drills[0]), [run_drill(each, engine="virtual") for each in drills]
            times_s, real_s = [*map(convergence_s, models)], convergence_s(real)
            is_alike = all(last_routes(each) == last_routes(real) for each in models)
            is_alike = is_alike and outcome_of(models[0]) == outcome_of(real)
            is_within = min(times_s) - SCATTER_S <= real_s <= max(times_s) + SCATTER_S
            frr = _in_words(real_s) + ("" if is_within else " (outside)")
            times = {"FRR": frr, "The model": _in_words(min(times_s), max(times_s))}
            alike = {"The same routes and outcome": "yes" if is_alike else "no"}
            row({"Fault": f"`{name}`", "Design": f"`{design.name}`", **times, **alike})


if __name__ == "__main__":
    main()
