"""Each [path selector](algorithms.md) meets four loads on `two-racks`, in virtual time. A cell has the goodput, and in
brackets the share of packets resent, from round trip 25 to 60, as the median of three seeds. In the last two columns
one of the 16 uplinks slows to a tenth, or silently drops everything, under the permutation. With one of a leaf's eight
uplinks slow, the capacity allows 85.8%, and with it dead, 84.6%. An incast is congestion at the receiver's own ports,
which no choice of path avoids.
"""

import argparse
import statistics

from benchmarks.harness import row
from mrclab.drills import load_drill, run_drill

SELECTORS = ("mrc", "oblivious", "reps", "weighted")
_EVERYONE = [{"permutation": "all"}]
_LINK = {"at": "5rtt", "target": "p0-leaf0:spine1"}
LOADS: dict[str, dict[str, object]] = {
    "permutation": {"traffic": _EVERYONE},
    "7:1 incast": {"traffic": [{"incast": "all", "to": "h0"}]},
    "slow link": {"traffic": _EVERYONE, "timeline": [_LINK | {"fault": "rate", "value": "1mbit"}]},
    "dead link": {"traffic": _EVERYONE, "timeline": [_LINK | {"fault": "blackhole"}]},
}


def measure(load: str, selector: str, seed: int) -> list[float]:
    """Goodput as a share of line rate, and the share of packets that were resent."""
    report = [{"metric": metric, "during": ["25rtt", "60rtt"]} for metric in ("goodput", "retransmit_share")]
    source = {"topology": "two-racks", "duration": "60rtt", "report": report, **LOADS[load]}
    result = run_drill(load_drill(source, settings={"path_selection": selector}, seed=seed), engine="virtual")
    goodput_bps, resent = (each.measured or 0.0 for each in result.measurements)
    return [goodput_bps / (result.line_rate_bps or 1), resent]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", type=int, nargs="?", default=3)
    seeds = range(1, 1 + parser.parse_args().seeds)
    for selector in SELECTORS:
        cells = {}
        for load in LOADS:
            goodput, resent = map(statistics.median, zip(*(measure(load, selector, s) for s in seeds), strict=True))
            cells[load.capitalize()] = f"{goodput:.1%} ({resent:.1%})"
        row({"Selector": f"`{selector}`", **cells})


if __name__ == "__main__":
    main()
