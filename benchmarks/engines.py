"""**The kernel engine against the virtual one.** The shipped drills run on both. Rates agree if they are within 3
points of line rate, and times if they are within one round trip. Each figure that does not agree is listed. Some are
over a few seconds in which packets are lost or trimmed at random. Without `--all` it runs a sample, in two minutes.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import mrclab, note, row, say
from mrclab.drills import DrillResult, load_result
from mrclab.reading.shipped import shipped_names

SAMPLE = ("line-rate", "latency", "port-loss", "spine-reboot", "incast-victim", "lossy-nic-link")
RATE_TOLERANCE = 3.0  # points of line rate
TIME_TOLERANCE = 1.0  # round trips


@dataclass(frozen=True)
class Row:
    subject: str
    unit: str
    tolerance: float
    kernel: float | None
    virtual: float | None

    @property
    def agrees(self) -> bool:
        if self.kernel is None or self.virtual is None:
            return self.kernel == self.virtual
        return abs(self.kernel - self.virtual) <= self.tolerance

    def __str__(self) -> str:
        values = ("-" if value is None else f"{value:.1f}{self.unit}" for value in (self.kernel, self.virtual))
        return f"{self.subject}: {' against '.join(values)}"


def rows(kernel: DrillResult, virtual: DrillResult) -> Iterator[Row]:
    assert (kernel.engine, virtual.engine) == ("kernel", "virtual") and kernel.line_rate_bps and virtual.line_rate_bps
    for pair in zip([*kernel.checks, *kernel.measurements], [*virtual.checks, *virtual.measurements], strict=True):
        if pair[0].unit == "bps":
            unit, tolerance, scales = "%", RATE_TOLERANCE, (100 / kernel.line_rate_bps, 100 / virtual.line_rate_bps)
        elif pair[0].unit == "s":
            unit, tolerance, scales = " rtt", TIME_TOLERANCE, (1 / kernel.rtt_s, 1 / virtual.rtt_s)
        else:
            continue
        first, second = (each.measured and each.measured * scale for each, scale in zip(pair, scales, strict=True))
        yield Row(pair[1].label or pair[1].subject, unit, tolerance, first, second)


def compare(names: list[str], kernel_folder: Path, virtual_folder: Path) -> None:
    table: list[Row] = []
    for name in names:
        results = [load_result(folder / f"{name}.json") for folder in (kernel_folder, virtual_folder)]
        table += (own := list(rows(*results)))
        note("\n".join(f"{name}, {each}" for each in own))
        agreed = f"{sum(each.agrees for each in own)} of {len(own)}"
        outside = "; ".join(str(each) for each in own if not each.agrees)
        verdicts = {"Kernel": results[0].verdict, "Virtual": results[1].verdict}
        row({"Drill": f"`{name}`", **verdicts, "Figures that agree": agreed, "The others, kernel first": outside})
    say(f"In all, {sum(each.agrees for each in table)} of {len(table)} figures agree.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="*", type=Path, metavar="KERNEL VIRTUAL", help="compare these stored results")
    parser.add_argument("--all", action="store_true", help="run every shipped drill that both engines can")
    arguments = parser.parse_args()
    if len(folders := arguments.folders) not in (0, 2):
        parser.error("give the results of both engines, or none")
    if folders:
        compare([file.stem for file in sorted(folders[1].glob("*.json")) if file.stem != "index"], *folders)
        return
    names = [name for name in shipped_names("drills") if name != "tcp"] if arguments.all else [*SAMPLE]
    with TemporaryDirectory() as scratch:
        for engine in ("kernel", "virtual"):
            mrclab("drill", *names, "--engine", engine, "--out", Path(scratch, engine))
        compare(names, Path(scratch, "kernel"), Path(scratch, "virtual"))


if __name__ == "__main__":
    main()
