"""Recognises and ends processes, without ever mistaking one for a later owner of its id."""

import os
import select
import signal
from collections.abc import Iterator, Set
from contextlib import contextmanager, suppress
from pathlib import Path

from mrclab.engines.kernel import syscalls
from mrclab.errors import LabError

_EXIT_TIMEOUT_MS = 30_000
_BATCH = 256  # descriptors at a time


def _status(pid: int) -> list[bytes]:
    """The fields of /proc/PID/stat from the state on. Empty if there is no such process."""
    try:
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return []


def start_time(pid: int) -> int | None:
    """With the id, this names a process for good. None if it has ended."""
    fields = _status(pid)
    return None if not fields or fields[0] in b"ZX" else int(fields[19])


def myself() -> list[int]:
    return [os.getpid(), start_time(os.getpid()) or 0]


def is_stopped(pid: int) -> bool:
    return _status(pid)[:1] == [b"T"]


def lock_holder(fd: int) -> int | None:
    """The process that has locked an open file."""
    status = os.fstat(fd)
    file = f"{os.major(status.st_dev):02x}:{os.minor(status.st_dev):02x}:{status.st_ino}"
    rows = (line.split() for line in Path("/proc/locks").read_text().splitlines())
    return next((int(row[4]) for row in rows if row[5] == file), None)


@contextmanager
def undisturbed() -> Iterator[None]:
    """Signals wait until the block is over: a second Ctrl-C, or the hang-up of a shell that was inside the lab."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGINT, signal.SIGTERM, signal.SIGHUP))
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def is_running(pid: int, started: int) -> bool:
    return start_time(pid) == started


def end_all(namespaces: Set[str], known: Set[tuple[int, int]], kind: str = "net") -> None:
    """Kill every process in these namespaces of one kind, and those known by id and start time, and wait for them."""

    def belongs(pid: int) -> bool:
        try:
            inside = os.readlink(f"/proc/{pid}/ns/{kind}") in namespaces
        except OSError:
            inside = False
        return pid != os.getpid() and (inside or any(pid == one and is_running(one, at) for one, at in known))

    # Again until none is left, as they may have forked meanwhile.
    while found := [int(name) for name in os.listdir("/proc") if name.isdigit() and belongs(int(name))]:
        handles = {}
        for pid in found[:_BATCH]:
            with suppress(ProcessLookupError):
                handles[pid] = syscalls.open_process(pid)
                if belongs(pid):
                    syscalls.kill_process(handles[pid])
                else:
                    os.close(handles.pop(pid))
        for pid, handle in handles.items():
            _wait(pid, handle, reap=any(pid == one for one, _ in known))


def _wait(pid: int, handle: int, reap: bool) -> None:
    try:
        exited = select.poll()
        exited.register(handle, select.POLLIN)
        if not exited.poll(_EXIT_TIMEOUT_MS):
            raise LabError(f"process {pid} in the lab does not end when killed; run 'mrclab down' again later")
        if reap:
            with suppress(ChildProcessError):  # ours only if this process brought the lab up
                syscalls.reap_process(handle)
    finally:
        os.close(handle)
