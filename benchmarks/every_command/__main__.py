"""Every command, the Python API and the pages run once on a small input, and once on one ten times as large.

A command's time is that of the whole process, Python's start included. The small fabric has 8 hosts on four planes,
and the large one 80. Commands on the kernel engine also wait for packets in slow motion. `validate` tests every pair
of hosts, so its work grows a hundredfold. Give `simulated` or `kernel` to run only that half.
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.every_command import kernel, pages, simulated
from benchmarks.every_command.bench import Bench
from benchmarks.harness import row
from mrclab.units import format_time

PARTS = {
    "simulated": (simulated.drills, simulated.months, simulated.others, simulated.python, pages.pages),
    "kernel": (kernel.running_lab, kernel.forwarding, kernel.others),
}


def measure(parts: list[str], scale: int) -> dict[tuple[str, str], float]:
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), scale)
        for part in parts:
            for step in PARTS[part]:
                step(bench)
        return bench.seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; by default all")
    if unknown := set(parts := parser.parse_args().parts or [*PARTS]) - set(PARTS):
        parser.error(f"unknown part {unknown.pop()}")
    small, large = measure(parts, 1), measure(parts, 10)
    for (what, grows), seconds in small.items():
        more = large.get((what, grows))
        later, ratio = (format_time(more), f"{more / seconds:.1f}") if more else ("", "")
        row({"What": what, "Small input": grows, "Time": format_time(seconds), "Tenfold": later, "Ratio": ratio})


if __name__ == "__main__":
    main()
