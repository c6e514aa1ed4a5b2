"""Marks students' work by doing it again. Each student gets a guest that sees no file of the class."""

import json
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from mrclab.errors import BadInput, LabError
from mrclab.teaching.lesson import Lesson
from mrclab.teaching.progress import LessonRecord, share_done
from mrclab.vm import qemu, sealed
from mrclab.vm.busybox import find_busybox
from mrclab.vm.kernel import find_kernel
from mrclab.vm.launch import launch

GUEST_MEMORY_MIB = 2048
_BOOT_S = 120


class Rechecked(NamedTuple):
    mark: float | None  # None: it could not be marked, which need not be the student's fault
    troubles: list[str]


class Rechecker:
    def __init__(self, root: Path, folders: Mapping[str, Path], limit_s: float) -> None:
        self._root, self._folders, self._limit_s = root, folders, limit_s

    def marks(self, records: Sequence[LessonRecord]) -> list[Rechecked]:
        """Of one student's records, all of which have work. It may be called from several threads."""
        lessons = [(str(self._folders[r.lesson]), r.seed, r.work and r.work.model_dump()) for r in records]
        command = [sys.executable, "-P", "-m", __name__, str(self._root), str(_BOOT_S + self._limit_s * len(records))]
        order = json.dumps({"lessons": lessons, "limit_s": self._limit_s})
        ended = subprocess.run(command, input=order, capture_output=True, text=True, errors="replace")
        found = [Rechecked(None, [f"its guest ended: {ended.stderr.strip()[-200:]}"])] * len(records)
        for line in (json.loads(line) for line in ended.stdout.splitlines() if line.startswith('{"place"')):
            mark = None if "failure" in line else share_done(line.get("tasks", {}))
            found[line["place"]] = Rechecked(mark, line.get("troubles", [line.get("failure")]))
        return found


@contextmanager
def rechecking(lessons: Mapping[str, Lesson], private: Sequence[Path], limit_s: float) -> Iterator[Rechecker]:
    """`private` are the files that no guest may see."""
    visible = {folder.resolve() for folder in sealed.visible_folders()}
    own = {key: each.folder for key, each in lessons.items() if not visible.intersection(each.folder.parents)}
    for path in private:
        for folder in {*visible, *own.values()}.intersection(path.resolve().parents):
            raise BadInput(f"{path} lies in {folder}, which students' guests can read; move it")
    qemu.find_qemu(), find_kernel(None), find_busybox()
    with TemporaryDirectory(prefix="mrclab-") as scratch:
        sealed.fill_root(root := Path(scratch, "root"))
        folders = {key: each.folder for key, each in lessons.items()}
        for key, folder in own.items():
            folders[key] = Path("/lessons", folder.name)
            shutil.copytree(folder, root / "lessons" / folder.name)
        yield Rechecker(root, folders, limit_s)


if __name__ == "__main__":  # a guest takes its process's standard streams
    try:
        replay = [sys.executable, "-P", "-m", "mrclab.teaching.replay"]
        launch(sealed.sealed_guest(Path(sys.argv[1]), replay, GUEST_MEMORY_MIB), timeout_s=float(sys.argv[2]))
    except LabError as error:
        sys.exit(str(error).partition("\n")[0])
