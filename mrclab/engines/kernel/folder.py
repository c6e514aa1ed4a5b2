"""A lab's root-only folder under /run, and its lock. This imports no model, so that `exec` starts at once."""

import fcntl
import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from mrclab.engines.kernel import privileges, processes
from mrclab.engines.names import DEFAULT_NAME, LAB_NAME
from mrclab.errors import BadInput, LabError, Unsupported

RUN = Path("/run/mrclab")
_LOCK_RETRY_S = 0.002
_STOPPED_HOLDER_S = 3.0


def require_root() -> None:
    if obstacle := privileges.root_obstacle() or privileges.capability_obstacle():
        raise Unsupported(str(obstacle))


def lab_names() -> list[str]:
    return sorted(path.name for path in RUN.glob("*/") if LAB_NAME.fullmatch(path.name))


class LabFolder:
    def __init__(self, name: str) -> None:
        self.name = name
        self.folder = RUN / name
        self.hosts_file = self.folder / "hosts"
        self.replaceable = self.folder / "replaceable"  # if this file exists, a new lab may take the name
        self.removed = self.folder / "removed.json"  # the edits that the last heal to find any has undone
        self._file = self.folder / "state.json"
        self._plugins = self.folder / "plugins.json"

    def socket_path(self, host: str) -> Path:
        return self.folder / f"{host}.sock"

    @contextmanager
    def locked(self, create: bool = False) -> Iterator[bool]:
        """Excludes other commands. Gives False if there is no such lab. The folder itself is the lock."""
        while True:
            if create:
                RUN.mkdir(mode=0o700, exist_ok=True)
                with suppress(FileExistsError):
                    self.folder.mkdir(mode=0o700)
            try:
                fd = os.open(self.folder, os.O_RDONLY | os.O_DIRECTORY)
            except FileNotFoundError:
                if create:
                    continue
                break
            try:
                self._acquire(fd)
                if self._is_folder(fd):  # or else `down` has removed it while we waited
                    yield True
                    return
            finally:
                fcntl.flock(fd, fcntl.LOCK_UN)  # a child that was forked meanwhile may share the descriptor
                os.close(fd)
        yield False

    def read(self) -> dict[str, Any] | None:
        """The state file's keys. `Store.load` makes objects of them."""
        with suppress(FileNotFoundError):
            return dict(json.loads(self._file.read_text()))
        return None

    def read_ready(self) -> dict[str, Any]:
        """As `read`, but raises unless the lab is up."""
        require_root()
        name, data = self.name, self.read()
        if data is None or not data["ready"]:
            with self.locked() as exists:  # waits for an `up` that is under way
                data = self.read()
            if exists and not (data and data["ready"]):
                raise BadInput(
                    f"the lab '{name}' was left half built or half removed; run 'mrclab down' or 'mrclab up'"
                )
        if data is None:
            others = f" (these are: {', '.join(names)})" if (names := lab_names()) else ""
            option = "" if name == DEFAULT_NAME else f" --name {name}"
            raise BadInput(f"no lab named '{name}' is up{others}; start it with 'mrclab up{option}'")
        return data

    def _acquire(self, fd: int) -> None:
        """Wait for a command that is at work, but not for one that has been stopped, as by Ctrl-Z."""
        check_s = time.monotonic() + _STOPPED_HOLDER_S
        while True:
            with suppress(BlockingIOError):
                return fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
            time.sleep(_LOCK_RETRY_S)
            if time.monotonic() > check_s:
                check_s += _STOPPED_HOLDER_S
                if (pid := processes.lock_holder(fd)) is not None and processes.is_stopped(pid):
                    raise LabError(
                        f"process {pid} was stopped while it was changing the lab '{self.name}'; "
                        f"resume it with 'kill -CONT {pid}', or kill it"
                    )

    def _is_folder(self, fd: int) -> bool:
        try:
            return os.path.samestat(os.fstat(fd), self.folder.stat())
        except FileNotFoundError:
            return False
