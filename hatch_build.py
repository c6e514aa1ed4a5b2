"""Build hook: compiles the transport, and packs the product's files. It writes none."""

import os
import runpy
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

PACKAGES = ("mrclab/", "nic_agent/", "switch_agent/")
DATA_FOLDERS = ("topologies/", "drills/", "experiments/", "examples/", "templates/", "docs/lessons/")
MODULES_FOLDER = "mrclab_compiled"  # nic_agent/compiled.py looks for it


class BuildHook(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._scratch = TemporaryDirectory()
        if version != "editable":
            build_data["force_include"].update(self._places())
        if self.target_name == "sdist":
            return
        if (modules := self._compile_modules()) is not None:
            build_data["force_include_editable" if version == "editable" else "force_include"][modules] = MODULES_FOLDER
            build_data.update(pure_python=False, infer_tag=True)

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()

    def _places(self) -> Iterator[tuple[str, str]]:
        """Each file to pack, and its path in the package."""
        for name in runpy.run_path(os.path.join(self.root, "provision", "product.py"))["files"]():
            if self.target_name == "sdist" or name.startswith(PACKAGES):
                yield str(Path(self.root, name)), name
            elif name.startswith(DATA_FOLDERS):
                yield str(Path(self.root, name)), f"mrclab/data/{name}"

    def _compile_modules(self) -> str | None:
        """Return their folder, or None: the lab works without them, so no failure here may stop the set-up."""
        output = os.path.join(self._scratch.name, MODULES_FOLDER)
        if os.environ.get("MRCLAB_COMPILED") == "0":
            return None
        return (
            None
            if subprocess.run([sys.executable, "-B", "mypyc_build.py", output], cwd=self.root).returncode
            else output
        )
