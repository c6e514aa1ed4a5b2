"""What a class costs its server. Each function is one measurement, and its docstring is the method on its page."""

import argparse
import resource
import subprocess
import sys
from itertools import pairwise
from tempfile import TemporaryDirectory

from benchmarks.harness import ROOT, row, say


def student() -> None:
    """**One student.** A guest starts the lesson `sid`, runs one `exec`, and checks the unsolved task. These times are
    those of an emulated processor, unless the machine has KVM."""
    steps = {"`learn start`": "learn start sid", "`exec`": "exec h0 -- true", "`learn check`": "learn check"}
    script = "date +%s.%N; " + "".join(f"mrclab {words} >/dev/null 2>&1; date +%s.%N; " for words in steps.values())
    with TemporaryDirectory() as folder:
        guest = [sys.executable, "-m", "mrclab", "vm", "--", "sh", "-c", f"{script}test -f mrclab-progress.json"]
        times = subprocess.check_output(guest, cwd=folder, stdin=subprocess.DEVNULL).split()
    seconds = (f"{end - start:.0f} s" for start, end in pairwise(map(float, times)))
    memory = f"{resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1000:.0f} MB"
    row({"The guest's memory": memory, **dict(zip(steps, seconds, strict=True))})


def recheck() -> None:
    """**A recheck.** Thirty submissions are made by solving lessons, and `learn marks --recheck` marks them and an
    absentee. Among them are a copy, an edited verdict, a half-right exam, a script that never ends, and one that tries
    to write outside its lab."""
    with TemporaryDirectory() as folder:
        say(subprocess.check_output([sys.executable, ROOT / "tests/teaching/classroom.py", folder, "30"], text=True))


if __name__ == "__main__":
    MEASUREMENTS = {each.__name__: each for each in (student, recheck)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=MEASUREMENTS)
    MEASUREMENTS[parser.parse_args().name]()
