"""Folders in the user's cache that are built once, and are either whole or absent."""

import fcntl
import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from mrclab.errors import LabError

_SHARED = "/var/cache"


def cache_dir() -> Path:
    base = Path(os.environ.get("XDG_CACHE_HOME", ""))
    return (base if base.is_absolute() else Path.home() / ".cache") / "mrclab" / "vm"


def note(message: str) -> None:
    print(f"mrclab vm: {message}", file=sys.stderr, flush=True)


def cached(name: str, build: Callable[[Path, Path], None]) -> Path:
    """The cache's folder `name`, which may be in the cache that all users share.

    If it is absent, `build(folder, scratch)` fills it first.
    """
    if os.path.isdir(shared := Path(os.environ.get("MRCLAB_SHARED_CACHE") or _SHARED) / "mrclab" / "vm" / name):
        return shared
    entry = cache_dir() / name
    try:
        if not entry.is_dir():
            entry.parent.mkdir(parents=True, exist_ok=True)
            with (entry.parent / "lock").open("w") as lock:
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    note(f"waiting for another run to fill {entry.parent}")
                    fcntl.flock(lock, fcntl.LOCK_EX)
                if not entry.is_dir():
                    _build(entry, build)
    except OSError as error:
        raise LabError(f"cannot fill {entry}: {error}; make room there, or set XDG_CACHE_HOME elsewhere") from error
    return entry


def _build(entry: Path, build: Callable[[Path, Path], None]) -> None:
    # The lock is held, so any unfinished work belongs to a run that was killed. Its dpkg-deb may still be
    # writing, which is why the folder is not reused.
    for abandoned in entry.parent.glob("partial-*"):
        shutil.rmtree(abandoned, ignore_errors=True)
    partial = entry.parent / f"partial-{os.urandom(4).hex()}"
    folder, scratch = partial / "entry", partial / "scratch"
    try:
        folder.mkdir(parents=True)
        scratch.mkdir()
        build(folder, scratch)
        for path in folder.iterdir():
            with path.open("rb") as file:
                os.fsync(file.fileno())
        folder.rename(entry)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
