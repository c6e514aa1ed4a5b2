"""Compiles the ports' tc program: `python -m tools.tc_program`. A test checks that the object is current.

The object is kept in git, so that nobody who only uses the lab needs a compiler for it. It is the same for every
little-endian machine.
"""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from switch_agent.libbpf import OBJECT

COMPILER = [sys.executable, "-m", "ziglang", "cc", "-target", "bpfel-freestanding", "-mcpu=v3"]
FLAGS = ["-O2", "-g", "-Wall", "-Werror", "-fdebug-compilation-dir=."]  # libbpf reads the maps' types from what -g adds


def compiled() -> bytes:
    with TemporaryDirectory() as scratch:
        caches = dict.fromkeys(("ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR"), scratch)
        command = [*COMPILER, *FLAGS, "-c", "port.bpf.c", "-o", str(output := Path(scratch, "port.bpf.o"))]
        subprocess.run(command, cwd=os.path.dirname(OBJECT), env=os.environ | caches, check=True)
        return output.read_bytes()


if __name__ == "__main__":
    Path(OBJECT).write_bytes(compiled())
