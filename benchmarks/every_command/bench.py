"""A folder of inputs of one size, and a stopwatch for what is run on them."""

import gc
import json
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from benchmarks.harness import note, timed

HOSTS = "8 hosts"  # the small fabric
PASSABLE = (0, 1, 4)  # a failed check, or a machine that fell behind, has still done the work


class Bench:
    """`scale` is 1 or 10. Each time is kept under the name of what was run and of what grows with the scale."""

    def __init__(self, folder: Path, scale: int) -> None:
        self.folder, self.scale = folder, scale
        self.name = f"bench{os.getpid()}"
        self.seconds: dict[tuple[str, str], float] = {}
        self.hosts = 8 * scale
        self.last_host = f"h{self.hosts - 1}"
        self.fabric = {"planes": 4, "leaves": 4 * scale, "spines": 2, "hosts_per_leaf": 2}
        self.write("fabric.yaml", self.fabric)

    def write(self, name: str, content: object) -> None:
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_text(json.dumps(content), encoding="utf-8")

    def line(self, words: str) -> list[str]:
        return [sys.executable, "-m", "mrclab", "--name", self.name, *words.split()]

    def run(self, words: str, typed: str = "") -> None:
        result = subprocess.run(self.line(words), cwd=self.folder, input=typed, capture_output=True, text=True)
        if result.returncode not in PASSABLE or "Traceback" in result.stderr:
            sys.exit(f"mrclab {words}: {result.stderr}")

    def time(self, what: str, grows: str, action: Callable[[], object]) -> None:
        gc.collect()  # what an earlier call left is not this one's cost
        self.seconds[what, grows] = timed(action)
        note(f"{what}: {self.seconds[what, grows]:.2f} s")

    def command(self, words: str, grows: str = "", what: str = "", typed: str = "") -> None:
        """One for which nothing grows is run once."""
        if grows or self.scale == 1:
            self.time(f"`{what or words.split()[0]}`", grows, lambda: self.run(words, typed))
