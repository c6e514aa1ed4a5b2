"""Files that the lab writes for users: whole or not at all, and owned by whoever ran sudo."""

import csv
import io
import os
import re
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from mrclab.errors import BadInput, LabError

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def give_to_user(file: Path | int) -> None:
    """Hand something that the lab has just made to the user behind sudo, if there is one."""
    uid, gid = os.environ.get("SUDO_UID", ""), os.environ.get("SUDO_GID", "")
    if uid.isdecimal() and gid.isdecimal() and sys.platform != "win32" and os.geteuid() == 0:
        with suppress(OSError):  # shared folders of virtual machines have no owners to change
            os.chown(file, int(uid), int(gid), follow_symlinks=isinstance(file, int))


def make_folder(path: Path) -> None:
    try:
        for folder in reversed([path, *path.parents]):
            if not folder.is_dir():
                folder.mkdir()
                give_to_user(folder)
    except FileExistsError as error:
        if not path.is_dir():
            raise BadInput(f"cannot make the folder {path}: {error.filename} is a file") from None
    except OSError as error:
        raise BadInput(f"cannot make the folder {path}: {error.strerror}") from None


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` if the block ends well, and leaves no trace if it does not."""
    try:
        existing = path.stat() if path.exists() else None
        fd = _descriptor(path)
        special = fd is not None or (existing is not None and not stat.S_ISREG(existing.st_mode))  # /dev/null, a pipe
        target = path if special else path.resolve()
        file = open(target if fd is None else os.dup(fd), "wb") if special else _nameless_file(target.parent)  # noqa: SIM115
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}") from None
    try:
        with file:
            yield file
            if not special:
                _publish(file, target, existing)
    except OSError as error:
        if isinstance(error, BrokenPipeError):
            raise
        raise LabError(f"cannot write {path}: {error.strerror}") from None


def write_text(path: Path, text: str, executable: bool = False) -> None:
    with replacing(path) as file:
        file.write(text.encode())
    if executable and path.is_file() and _descriptor(path) is None:
        path.chmod(path.stat().st_mode | 0o111)


def csv_text(rows: Iterable[Iterable[object]], line_end: str = "\n") -> str:
    """Return a table as CSV. Text that a spreadsheet would take for a formula gets an apostrophe before it."""

    def as_cell(value: object) -> object:
        if isinstance(value, str) and value.startswith(_FORMULA_STARTS):
            return f"'{value}"
        return int(value) if isinstance(value, float) and value.is_integer() else value

    csv.writer(text := io.StringIO(), lineterminator=line_end).writerows(map(as_cell, row) for row in rows)
    return text.getvalue()


def _descriptor(path: Path) -> int | None:
    """The open file that a name like /dev/stdout stands for. The shell may have opened it to append to a log."""
    if match := re.fullmatch(r"/(?:dev|proc/self)/fd/([0-9]{1,9})", str(path)):
        return int(match[1])
    return {"/dev/stdout": 1, "/dev/stderr": 2}.get(str(path))


def _nameless_file(folder: Path) -> BinaryIO:
    """Having no name, it vanishes even after `kill -9`."""
    if sys.platform == "linux":
        with suppress(OSError):  # not every filesystem has them
            return open(os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o666), "w+b")
    return tempfile.TemporaryFile(dir=folder)


def _give_name(file: BinaryIO, name: Path) -> None:
    if sys.platform == "linux":
        with suppress(OSError):
            # Only with a directory descriptor does Python ask the kernel to follow the link in /proc.
            os.link(f"/proc/self/fd/{file.fileno()}", name, src_dir_fd=file.fileno())
            return
    file.seek(0)
    with name.open("xb") as copy:
        shutil.copyfileobj(file, copy)


def _publish(file: BinaryIO, target: Path, existing: os.stat_result | None) -> None:
    file.flush()
    staged = target.with_name(f".mrclab-{os.urandom(6).hex()}")
    try:
        _give_name(file, staged)
        if existing is None:
            give_to_user(staged)
        elif sys.platform != "win32":
            with suppress(OSError):
                os.chown(staged, existing.st_uid, existing.st_gid, follow_symlinks=False)
                staged.chmod(stat.S_IMODE(existing.st_mode))
        staged.replace(target)
    finally:
        staged.unlink(missing_ok=True)
