"""What the benchmarks share. What a benchmark prints is Markdown for its page, and its progress goes to stderr."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
JOBS = int(os.environ.get("BENCHMARK_JOBS", 0)) or os.cpu_count() or 1  # processes, where nothing is timed
EXIT_FINDINGS = 3  # the measurement is complete, and some of its runs broke a rule

_open_headings: list[str] = []  # of the table that was printed last, if nothing has followed it


def say(paragraph: str) -> None:
    _open_headings.clear()
    print(f"\n{paragraph}", flush=True)


def note(progress: str) -> None:
    print(progress, file=sys.stderr, flush=True)


def row(cells: dict[str, object]) -> None:
    """Print a row by its headings. Other headings than the last row's start a new table."""
    if [*cells] != _open_headings:
        say(_line(cells) + "\n" + "|---" * len(cells) + "|")
        _open_headings.extend(cells)
    print(_line(cells.values()), flush=True)


def _line(cells: Iterable[object]) -> str:
    return "| " + " | ".join(str(cell).strip().replace("|", r"\|") for cell in cells) + " |"


def report(figure: str, measured: str, target: str = "", met: bool = True) -> None:
    row({"Figure": figure, "Measured": measured, "Target": target + ("" if met else " (missed)")})


def timed(action: Callable[[], object]) -> float:
    started = time.monotonic()
    action()
    return time.monotonic() - started


def in_turns(measurements: Sequence[Callable[[], float]], rounds: int) -> list[float]:
    """The median of each. They take turns, so that a passing disturbance of the machine hits all alike."""
    found = [[measure() for measure in measurements] for _ in range(rounds)]
    return [statistics.median(each) for each in zip(*found, strict=True)]


def mrclab(*arguments: str | Path, folder: Path = ROOT) -> str:
    """What the command prints. A drill that fails or is inconclusive is a result too."""
    done = subprocess.run([sys.executable, "-m", "mrclab", *arguments], cwd=folder, capture_output=True, text=True)
    if done.returncode not in (0, 1, 4) or not done.stdout:
        sys.exit(f"mrclab {' '.join(map(str, arguments))} ended with {done.returncode}:\n{done.stderr}")
    return done.stdout


@cache
def python_of(checkout: Path) -> Path:
    """The Python that has that checkout's modules. Another release is set up first, if it needs that."""
    if checkout == ROOT:
        return Path(sys.executable)
    subprocess.run([sys.executable, checkout / "lab.py", "--version"], check=True, stdout=subprocess.DEVNULL)
    if (python := checkout / ".venv/bin/python").resolve() != Path(sys.executable).resolve():
        sys.exit(f"{checkout / '.venv'} has another build of Python, which would skew the figures; delete it")
    return python
