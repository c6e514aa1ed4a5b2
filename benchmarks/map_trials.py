"""These are seeded trials of [`map`](operations.md#map) on the default fabric. A trial is `exact` if the map named the
broken parts and no others, and `listed` if one was among alternatives that no probe can tell apart. It is `hidden` if
one fault lay behind the other and was reported as unobserved, and `partly` if only one of two was named. It is
`wrong` if the map blamed only healthy parts in a finding, or passed a broken fabric.

In the `injected` trials, one or two links or switches are down, silent, or lose 10% to 80% of their packets.
"""

import argparse
import os
import random
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from benchmarks.hand_faults import draw_hand_faults, judge_hand_faults, size_range_fault
from benchmarks.harness import EXIT_FINDINGS, note, row
from mrclab import Lab
from mrclab.diagnosis.classes import LONGEST_BYTES
from mrclab.diagnosis.findings import FabricMap
from mrclab.diagnosis.mapper import map_fabric
from mrclab.model.faults import Fault, make_fault
from mrclab.model.layout import Layout
from mrclab.workloads.driver import Driver
from mrclab.workloads.stream import Stream

LIMIT_S = 5.0  # for a map of the default fabric with injected faults, or none
SIZES_LIMIT_S = 10.0  # for one that finds a rule on a range of sizes
LOSSES = ("10%", "10%", "20%", "30%", "50%", "80%")
BUSY_FABRICS: dict[str, tuple[str, dict[str, object]]] = {
    "default": ("default", {}),
    "wide": ("wide", {}),
    "256 spines": ("default", {"planes": 1, "leaves": 2, "spines": 256}),
    "large": ("large", {}),
}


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


@contextmanager
def busy_machine() -> Iterator[None]:
    """One spinning process for each core. Each ends by itself if this one is killed."""
    spin = "import os\nparent = os.getppid()\nwhile os.getppid() == parent: pass"
    with ExitStack() as stack:
        for _ in range(os.cpu_count() or 1):
            stack.callback(stack.enter_context(subprocess.Popen([sys.executable, "-c", spin])).kill)
        yield


class Trials:
    """Runs the kinds of trial, prints each, and counts their verdicts."""

    def __init__(self, seeds: range, maps: int, engine: str) -> None:
        self._seeds, self._maps, self._engine = seeds, maps, engine
        self.verdicts: Counter[tuple[str, str]] = Counter()
        self.slowest_s: dict[str, float] = {}

    def hand(self) -> None:
        """The `hand` trials have one or two faults that are made with `ip`, `tc` or `nft`, of which the lab knows
        nothing. They drop by class, by pair of ports, by size or one way. In each of the `sizes` trials, an `nft` rule
        drops a range of 500 packet lengths. Both need the kernel engine, and the sample is small: larger ones have had
        trials that were only `listed` or `partly` found. The kinds `healthy` and `busy` map healthy fabrics, under load
        and on a busy machine, where a large fabric takes minutes.
        """
        with Lab.up("default", private=True) as lab:
            for seed in self._seeds:
                faults = draw_hand_faults(lab.layout, seed)
                for fault in faults:
                    fault.make(lab)
                found = map_fabric(lab)
                self._record("hand", f"{seed} {faults[0].family}", judge_hand_faults(faults, found), faults, found)
                for fault in faults:
                    lab.heal(fault.node)

    def sizes(self) -> None:
        """The ranges start at even steps from nothing up to the longest packet."""
        with Lab.up("default", private=True) as lab:
            for number, seed in enumerate(self._seeds):
                fault = size_range_fault(lab.layout, number * (LONGEST_BYTES - 100) // len(self._seeds), seed)
                fault.make(lab)
                found = map_fabric(lab)
                self._record("sizes", str(seed), judge_hand_faults([fault], found), [fault], found)
                lab.heal(fault.node)

    def injected(self) -> None:
        with Lab.up("default", engine=self._engine, private=True) as lab:
            for seed in self._seeds:
                faults = draw_faults(lab.layout, seed)
                with ExitStack() as stack:
                    for fault in faults:
                        stack.enter_context(lab.inject(fault))
                    found = map_fabric(lab)
                self._record("injected", str(seed), judge(faults, found), faults, found)

    def healthy(self) -> None:
        with Lab.up("default", private=True) as lab:
            self._map_healthy("idle", "default", lab)
            with full_load(lab):
                self._map_healthy("loaded", "default", lab)

    def busy(self) -> None:
        for name, (topology, settings) in BUSY_FABRICS.items():
            with Lab.up(topology, settings, private=True) as lab, busy_machine():
                self._map_healthy("busy", name, lab)

    def _map_healthy(self, kind: str, name: str, lab: Lab) -> None:
        for _ in range(self._maps):
            found = map_fabric(lab)
            self._record(kind, name, "wrong" if found.faults else found.verdict, [], found)

    def _record(self, kind: str, label: str, verdict: str, faults: Sequence[object], found: FabricMap) -> None:
        self.verdicts[kind, verdict] += 1
        self.slowest_s[kind] = max(self.slowest_s.get(kind, 0), found.seconds)
        said = "; ".join([*map(str, found.faults), *found.warnings] or sorted(set(found.unobserved.values())))
        note(f"{kind} {label:12} {verdict:12} {found.seconds:.1f} s  [{' | '.join(map(str, faults))}]  {said}")


def main() -> int:
    kinds = ("hand", "sizes", "injected", "healthy", "busy")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", help=f"any of {', '.join(kinds)}; by default all")
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--healthy", type=int, default=5, help="maps of each healthy fabric")
    parser.add_argument("--engine", choices=("kernel", "virtual"), default="kernel", help="of the injected trials")
    options = parser.parse_args()
    if unknown := set(options.kinds) - set(kinds):
        parser.error(f"unknown kind of trial: {', '.join(sorted(unknown))}")
    trials = Trials(range(options.first_seed, options.first_seed + options.trials), options.healthy, options.engine)
    for kind in options.kinds or kinds:
        getattr(trials, kind)()
    for kind, slowest_s in trials.slowest_s.items():
        counts = (f"{count} {verdict}" for (each, verdict), count in trials.verdicts.items() if each == kind)
        row({"Trials": f"`{kind}`", "Results": ", ".join(counts), "The slowest map": f"{slowest_s:.1f} s"})
    too_slow = any(trials.slowest_s.get(kind, 0) >= LIMIT_S for kind in ("injected", "idle", "loaded"))
    too_slow |= trials.slowest_s.get("sizes", 0) >= SIZES_LIMIT_S
    return EXIT_FINDINGS if too_slow or any(verdict == "wrong" for _, verdict in trials.verdicts) else 0


if __name__ == "__main__":
    sys.exit(main())
