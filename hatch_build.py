"""Build hook: compiles the switches' BPF program and packs the data folders."""

import subprocess
import sys
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

DATA_FOLDERS = ("topologies", "drills", "templates", "docs/lessons")
BPF_SOURCE = "switch_agent/port.bpf.c"
BPF_OBJECT = "switch_agent/port.bpf.o"


class BuildHook(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        compiler = [sys.executable, "-m", "ziglang", "cc", "-target", "bpfel-freestanding", "-mcpu=v3"]
        flags = ["-O2", "-g", "-Wall", "-Werror", "-fdebug-compilation-dir=."]
        subprocess.run([*compiler, *flags, "-c", BPF_SOURCE, "-o", BPF_OBJECT], cwd=self.root, check=True)
        if version == "editable":
            return  # a checkout reads all of these where they lie
        build_data["artifacts"].append(BPF_OBJECT)
        for folder in DATA_FOLDERS:
            build_data["force_include"][str(Path(self.root, folder))] = f"mrclab/data/{folder}"
