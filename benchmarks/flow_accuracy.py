"""Seeded random drills run on the [flow engine](engines.md#the-flow-engine) and on the virtual engine, and their
completion or step times are compared. Each has 16 to 128 hosts on two or three tiers, one to three faults, and 20 to
60 bandwidth-delay products from each sender. Seven in ten are MRC, and the rest hashed or adaptive RoCE. The model was
worked out on other seeds, and `python -m benchmarks.flow_costs` fits its constants to other drills. It has not been
compared with packets on larger fabrics.

A run is flagged if the engine says that it met something that the model leaves out. The fabrics are small, so a fault
often takes half of a leaf's uplinks. Most of the larger errors that are not flagged come where a leaf or a spine has
only a few links upward, and loses one.
"""

import argparse
import math
import os
import statistics
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.flow_drills import Agreement, agreement, random_drill
from benchmarks.harness import JOBS, ROOT, note, report, say
from mrclab.drills import run_drill

MEDIAN_ERROR, USUAL_ERROR, USUAL_SHARE, FLAGGED_SHARE = 0.02, 0.06, 0.95, 0.2


def compared(seed: int) -> Agreement:
    drill = random_drill(seed)
    return agreement(run_drill(drill, engine="virtual"), run_drill(drill, engine="flow"))


def plot(found: list[Agreement], path: Path) -> None:
    import matplotlib as mpl
    from matplotlib.figure import Figure

    axes = (figure := Figure((6.4, 4.2), layout="constrained")).add_subplot()
    axes.axhspan(-100 * USUAL_ERROR, 100 * USUAL_ERROR, color="#cfe8d5", label=f"within {USUAL_ERROR:.0%}")
    for is_flagged, label, marker, colour in (
        (False, "not flagged", "o", "#0072b2"),
        (True, "flagged", "x", "#d55e00"),
    ):
        own = [each for each in found if bool(each.limits) == is_flagged and each.packets + each.flows < math.inf]
        errors = [max(-50, min(50, 100 * (each.flows / each.packets - 1))) for each in own]
        axes.scatter([each.packets for each in own], errors, 14, colour, marker=marker, label=label)
    axes.set(
        xscale="log", xlabel="time on the virtual engine, in round trips", ylabel="flow engine's error, in % up to 50"
    )
    axes.set_xticks(ticks := [20, 50, 100, 200, 500], map(str, ticks))
    axes.minorticks_off()
    axes.legend()
    with mpl.rc_context({"svg.hashsalt": "flow", "svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--drills", type=int, default=200)
    parser.add_argument("--plot", type=Path)
    arguments = parser.parse_args()
    with ProcessPoolExecutor(JOBS) as pool:
        found = [*pool.map(compared, range(arguments.drills))]
    timed = [each for each in found if min(each.packets, each.flows) < math.inf]
    errors, flagged = ([each.error for each in timed if bool(each.limits) == flag] for flag in (False, True))
    median, within = statistics.median(errors), sum(error <= USUAL_ERROR for error in errors) / len(errors)
    share = sum(bool(each.limits) for each in found) / len(found)
    report(f"Median error of the {len(errors)} unflagged runs", f"{median:.1%}", "under 2%", median < MEDIAN_ERROR)
    report("Of those, within 6%", f"{within:.0%}; the worst is {max(errors):.0%} off", "95%", within >= USUAL_SHARE)
    measured = f"{share:.1%}, with a median error of {statistics.median(flagged or [0]):.1%}"
    report("Flagged runs", measured, "a fifth at most", share <= FLAGGED_SHARE)
    say(f"{len(found) - len(timed)} of {len(found)} failed or hung on both engines, and are left out of the errors.")
    for words, count in Counter(limit for each in found for limit in each.limits).most_common():
        note(f"  {count:3}  {words}")
    if arguments.plot:
        plot(found, arguments.plot)
        address = Path(os.path.relpath(arguments.plot, ROOT / "docs")).as_posix()
        say(f"![The flow engine's error on each drill, against the drill's time]({address})")


if __name__ == "__main__":
    main()
