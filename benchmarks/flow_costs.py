"""Fits the flow engine's constants, one after the other, each to a few plain drills on the virtual engine.

python -m benchmarks.flow_costs [--write]

None of these drills is among those of `benchmarks.flow_accuracy`, which tests the outcome.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from scipy.optimize import minimize_scalar

from mrclab.drills import run_drill
from mrclab.drills.flow import costs

Keys = dict[str, Any]
FULL = {"planes": 2, "leaves": 6, "spines": 6, "hosts_per_leaf": 6}
NARROW = [FULL | {"spines": 3}, FULL | {"spines": 5}, FULL | {"planes": 1, "spines": 4}]
TIERS = {"planes": 1, "leaves": 6, "spines": 6, "hosts_per_leaf": 3, "tiers": 3}
ROCE = {"planes": 1, "leaves": 2, "spines": 1, "hosts_per_leaf": 1, "routing": "ecmp", "queue": "8bdp"}
ALL, ONE = [{"permutation": "all"}], [{"write": ["h0", "h9"], "size": "6MB"}]
BOTH_WAYS = [{"write": pair, "transport": "roce"} for pair in (["h0", "h1"], ["h1", "h0"])]


class Constant(NamedTuple):
    meaning: str
    most: float
    drills: list[Keys]


def rate(topology: Keys, traffic: list[Keys], start: int, end: int, *timeline: Keys) -> Keys:
    report = [{"metric": "goodput", "during": [f"{start}rtt", f"{end}rtt"]}]
    return {
        "topology": topology,
        "traffic": traffic,
        "timeline": [*timeline],
        "duration": f"{end}rtt",
        "report": report,
    }


def time(topology: Keys, traffic: list[Keys], *timeline: Keys) -> Keys:
    keys = {"topology": topology, "traffic": traffic, "timeline": [*timeline], "end_early": True}
    return keys | {"duration": "999rtt", "report": [{"metric": "completion_time"}]}


def silent(target: str, at: int, **more: str) -> Keys:
    return {"at": f"{at}rtt", "fault": "blackhole", "target": target, **more}


def lossy(share: str) -> Keys:
    return {"at": "0s", "fault": "loss", "target": "all", "value": share}


def sized(topology: Keys) -> list[Keys]:
    return [{"permutation": "all", "size": f"{4 * topology['planes']}MB"}]


def weak_plane(spines: int, lost: int) -> Keys:
    fabric = {"planes": 8, "leaves": 2, "spines": spines, "hosts_per_leaf": spines}
    return rate(fabric, ALL, 20, 120, {"at": "0s", "deny": [f"p0-leaf1:spine{spine}" for spine in range(lost)]})


DRAINED = {"at": "0s", "deny": "p0-spine1"}
CONSTANTS = {
    "MRC_ACK_SHARE": Constant("of a link, for the SACKs of as much data the other way", 0.1, [rate(FULL, ALL, 10, 40)]),
    "ROCE_ACK_SHARE": Constant("likewise", 0.1, [rate(ROCE, BOTH_WAYS, 10, 90)]),
    "EVENING_SHARE": Constant(
        "of what an even spread over uneven ways wastes, that marks win back",
        1,
        [rate(TIERS, ALL, 20, 70, {"at": "0s", "deny": target}) for target in ("p0-spine0:core1", "p0-core4")]
        + [
            rate(FULL | {"spines": n, "hosts_per_leaf": n}, ALL, 20, 70, {"at": "0s", "deny": "p0-leaf1:spine1"})
            for n in (3, 6)
        ],
    ),
    "LEANING_SHARE": Constant(
        "of what one weak plane of eight lacks, that NICs win back by sending less there",
        1,
        [weak_plane(spines, lost) for spines, lost in ((3, 1), (5, 2), (6, 2), (7, 2))],
    ),
    "LEANING_MOST": Constant(
        "the share of the other planes' rate that they reach so", 1, [weak_plane(n, 1) for n in (7, 9)]
    ),
    "SETTLING_RTTS": Constant(
        "that a flow loses once it meets a full queue",
        10,
        [time(FULL, sized(FULL), DRAINED | {"at": "6rtt"}), *(time(each, sized(each)) for each in NARROW)],
    ),
    "DEAD_PATH_RTTS": Constant(
        "of its share of the traffic that a path costs when it dies",
        30,
        [rate(FULL | {"spines": spines}, ALL, 8, 24, silent("p0-spine1", 10)) for spines in (8, 12)],
    ),
    "RECOVERY_RTTS": Constant(
        "from the loss of a packet until it is sent again",
        10,
        [time(FULL, ONE, silent("p0-spine1", at)) for at in (19, 20)],
    ),
    "RESTORE_RTTS": Constant(
        "from the repair of a path until it is back in use",
        30,
        [rate(FULL, ALL, 10, 60, silent("p0-spine1", 4, **{"for": f"{length}rtt"})) for length in (10, 20)],
    ),
    "MRC_LOSS_FACTOR": Constant(
        "the packets' time that one random loss costs",
        200,
        [rate(FULL, ALL, 10, 50, lossy(p)) for p in ("0.1%", "0.5%")],
    ),
    "ROCE_LOSS_FACTOR": Constant(
        "likewise, going back", 1000, [rate(ROCE, BOTH_WAYS, 10, 900, lossy(p)) for p in ("0.1%", "0.5%")]
    ),
}


def figure(drill: Keys, engine: str = "virtual") -> float:
    return run_drill(drill, engine=engine).measurements[0].measured or 0.0


def fit(name: str, constant: Constant, by_packets: list[float]) -> float:
    def errors(value: float) -> list[float]:
        setattr(costs, name, value)
        return [figure(drill, "flow") / real - 1 for drill, real in zip(constant.drills, by_packets, strict=True)]

    options = {"xatol": constant.most / 2000}
    best = minimize_scalar(lambda value: sum(e * e for e in errors(value)), bounds=(0, constant.most), options=options)
    left = errors(value := round(float(f"{best.x:.3g}"), 4))
    print(f"{name:20} {value:<8g} leaves errors of {', '.join(f'{each:+.1%}' for each in left)}")
    return value


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--write", action="store_true", help="put them into the engine")
    arguments = parser.parse_args()
    with ProcessPoolExecutor() as pool:
        runs = {name: pool.map(figure, constant.drills) for name, constant in CONSTANTS.items()}
        lines = [f"{name} = {fit(name, each, [*runs[name]])}  # {each.meaning}" for name, each in CONSTANTS.items()]
    if arguments.write:
        Path(costs.__file__).write_text("\n".join([f'"""{costs.__doc__}"""', "", *lines, ""]), encoding="utf-8")


if __name__ == "__main__":
    main()
