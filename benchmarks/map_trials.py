"""Seeded trials of `map` on the default fabric: one or two faults each, then a healthy fabric, idle and loaded.

sudo .venv/bin/python benchmarks/map_trials.py [--trials 100] [--first-seed 0] [--healthy 5]
"""

import argparse
import random
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from mrclab import Lab
from mrclab.diagnosis.findings import FabricMap
from mrclab.diagnosis.survey import map_fabric
from mrclab.model.faults import Fault, make_fault
from mrclab.model.layout import Layout
from mrclab.workloads.driver import Driver
from mrclab.workloads.stream import Stream

LIMIT_S = 5.0
LOSSES = ("10%", "10%", "20%", "30%", "50%", "80%")


def draw_faults(layout: Layout, seed: int) -> list[Fault]:
    """Half of the pairs share a plane, where one fault can confuse or hide the other."""
    rng = random.Random(seed)
    planes = [rng.randrange(layout.topology.planes) for _ in range(rng.choice((1, 2)))]
    if rng.random() < 0.5:
        planes = planes[:1] * len(planes)
    faults: list[Fault] = []
    for plane in planes:
        links = [link.name for link in layout.links if link.plane == plane]
        switches = [switch.name for switch in layout.switches if switch.plane == plane]
        taken = [fault.target for fault in faults]
        target = rng.choice([name for name in rng.choice((links, switches)) if name not in taken])
        kind = rng.choice(("down", "blackhole", "loss"))
        faults.append(make_fault(layout, kind, target, rng.choice(LOSSES) if kind == "loss" else None))
    return faults


def judge(faults: list[Fault], found: FabricMap) -> str:
    """`exact`; `listed` among alternatives; `hidden` behind the other fault, and reported as unobserved; or `wrong`."""
    kinds = {fault.target: "lossy" if fault.kind == "loss" else "dead" for fault in faults}
    missing = set(kinds)
    for finding in found.faults:
        matches = [name for name in (finding.target, *finding.alternatives) if kinds.get(name) == finding.kind]
        if not matches:
            return "wrong"
        missing -= set(matches)
    if missing:
        return "hidden" if found.faults and missing <= set(found.unobserved) else "wrong"
    return "listed" if any(finding.alternatives for finding in found.faults) else "exact"


@contextmanager
def full_load(lab: Lab) -> Iterator[list[Stream]]:
    """Every host writes to one half the fabric away."""
    driver, stop, hosts = Driver(lab), threading.Event(), lab.hosts

    def drive() -> None:
        while not stop.is_set() and not driver.run(time.monotonic() + 0.1):
            pass

    with ExitStack() as stack:
        pairs = zip(hosts, hosts[len(hosts) // 2 :] + hosts[: len(hosts) // 2], strict=True)
        streams = [stack.enter_context(Stream(lab, *pair)) for pair in pairs]
        for stream in streams:
            driver.start(stream)
        thread = threading.Thread(target=drive)
        thread.start()
        stack.callback(thread.join)
        stack.callback(stop.set)
        yield streams


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--healthy", type=int, default=5, help="maps of the healthy fabric, idle and again loaded")
    options = parser.parse_args()
    verdicts: Counter[str] = Counter()
    times_s = [0.0]

    def record(lab: Lab, label: str, faults: list[Fault]) -> None:
        started_s = time.monotonic()
        found = map_fabric(lab)
        times_s.append(time.monotonic() - started_s)
        verdicts[f"{label.split()[0]} {(verdict := judge(faults, found))}"] += 1
        named = "; ".join(map(str, found.faults))
        print(f"{label:10} {verdict:6} {times_s[-1]:.1f} s  [{', '.join(map(str, faults))}]  {named}", flush=True)

    with Lab.up("default", private=True) as lab:
        for seed in range(options.first_seed, options.first_seed + options.trials):
            faults = draw_faults(lab.layout, seed)
            with ExitStack() as stack:
                for fault in faults:
                    stack.enter_context(lab.inject(fault))
                record(lab, f"trial {seed}", faults)
        for _ in range(options.healthy):
            record(lab, "idle", [])
        if options.healthy:
            with full_load(lab) as streams:
                started_s = time.monotonic()
                for _ in range(options.healthy):
                    record(lab, "loaded", [])
                rate_bps = sum(each.verified_bytes for each in streams) * 8 / (time.monotonic() - started_s)
            print(f"the load ran at {rate_bps / len(streams) / (lab.topology.line_rate_bps or 1):.0%} of line rate")
    print(", ".join(f"{label}: {count}" for label, count in verdicts.items()), f"| slowest {max(times_s):.1f} s")
    return int(any(label.endswith("wrong") for label in verdicts) or max(times_s) >= LIMIT_S)


if __name__ == "__main__":
    sys.exit(main())
