"""Runs one command in several hosts at once, passes on its output line by line, and ends all that it started."""

import math
import os
import selectors
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

from mrclab.engines.engine import OutputLine, RankExit
from mrclab.engines.kernel import processes, syscalls
from mrclab.errors import Unsupported
from mrclab.model.graph import Node

_TERMINATION_S = 2.0  # between SIGTERM and SIGKILL
_LONGEST_LINE_BYTES = 1 << 20


class KernelRankJob:
    """See `mrclab.engines.engine.RankJob`. Each process has its own UTS namespace, which marks its descendants."""

    def __init__(self, move_in: Callable[[Node], None], on_line: Callable[[OutputLine], None]) -> None:
        self.exits: list[RankExit] = []  # in order
        self._move_in, self._on_line = move_in, on_line
        self._stack = ExitStack()
        self._selector = self._stack.enter_context(selectors.DefaultSelector())
        self._processes: list[subprocess.Popen[bytes]] = []
        self._namespaces: set[str] = set()
        self._stopping = False

    def __enter__(self) -> "KernelRankJob":
        return self

    def __exit__(self, *exception: object) -> None:
        with processes.undisturbed(), self._stack:
            self._stopping = True
            try:
                for process in self._processes:
                    if process.returncode is None:  # so it has not been waited for, and its id is still its own
                        os.killpg(process.pid, signal.SIGTERM)
                self._pump(time.monotonic() + _TERMINATION_S, self._all_exited)
            finally:
                for process in self._processes:
                    process.kill()
                processes.end_all(self._namespaces, set(), "uts")
            self._pump(time.monotonic() + _TERMINATION_S, lambda: not self._selector.get_map())

    def start(self, host: Node, command: Sequence[str], environment: Mapping[str, str]) -> None:
        def start() -> subprocess.Popen[bytes]:
            self._move_in(host)
            # Held open, or a later namespace could be given its number.
            self._stack.callback(os.close, os.open("/proc/thread-self/ns/uts", os.O_RDONLY))
            self._namespaces.add(os.readlink("/proc/thread-self/ns/uts"))
            pipe, nothing = subprocess.PIPE, subprocess.DEVNULL
            return subprocess.Popen(
                command,
                env=environment,
                stdin=nothing,
                stdout=pipe,
                stderr=pipe,
                start_new_session=True,
                preexec_fn=_prepare_child,
            )

        # Moving in is for good, so it takes a thread. The process is killed when that ends, as on `kill -9`.
        with processes.undisturbed():
            try:
                process = self._stack.enter_context(ThreadPoolExecutor(1)).submit(start).result()
            except (OSError, ValueError) as error:
                cause = "no such program" if isinstance(error, FileNotFoundError | ValueError) else error.strerror
                raise Unsupported(f"cannot run '{command[0]}': {cause}") from None
            rank = len(self._processes)
            self._processes.append(self._stack.enter_context(process))
            for stream in (process.stdout, process.stderr):
                assert stream is not None
                line = partial(OutputLine, rank, host.name, stream is process.stderr)
                self._selector.register(stream, selectors.EVENT_READ, partial(self._read, line, bytearray()))
            self._stack.callback(os.close, handle := syscalls.open_process(process.pid))
            self._selector.register(handle, selectors.EVENT_READ, partial(self._reap, rank, host.name))

    def wait(self, grace_s: float) -> None:
        self._pump(math.inf, lambda: self._all_exited() or any(each.status for each in self.exits))
        self._pump(time.monotonic() + grace_s, self._all_exited)

    def _all_exited(self) -> bool:
        return len(self.exits) == len(self._processes)

    def _pump(self, until_s: float, done: Callable[[], bool]) -> None:
        while not done() and (left_s := until_s - time.monotonic()) > 0:
            for key, _ in self._selector.select(min(left_s, 3600)):
                key.data(key.fd)

    def _read(self, line: Callable[[bytes], OutputLine], unfinished: bytearray, fd: int) -> None:
        if not (data := os.read(fd, 1 << 16)):
            self._selector.unregister(fd)
        unfinished += data
        lines = unfinished.splitlines(keepends=True)  # a progress bar's carriage returns end lines too
        unfinished.clear()
        if data and not lines[-1].endswith(b"\n") and len(lines[-1]) < _LONGEST_LINE_BYTES:
            unfinished += lines.pop()
        for text in lines:
            self._on_line(line(bytes(text.rstrip(b"\r\n"))))

    def _reap(self, rank: int, host: str, fd: int) -> None:
        self._selector.unregister(fd)
        self.exits.append(RankExit(rank, host, self._processes[rank].wait(), self._stopping))


def _prepare_child() -> None:
    syscalls.die_with_parent()
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
