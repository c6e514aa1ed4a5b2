"""Joins this process's standard streams to a running guest until its command ends. `scripts` has the protocol."""

import os
import re
import signal
import socket
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress

from mrclab.errors import LabError
from mrclab.vm import terminal
from mrclab.vm.streams import Pipe, advance
from mrclab.vm.terminal import STDERR, STDIN, STDOUT

TICK_S = 0.1
LOG_LINES = 20


class Relay:
    """`size` is that of the terminal which the guest was told to set up, if any."""

    def __init__(self, fds: Mapping[str, int], size: os.terminal_size | None, timeout_s: float | None) -> None:
        self._fds = fds
        self._size = size
        self._timeout_s = timeout_s
        self._started = time.monotonic()
        self._control = Pipe(fds["control"])
        self._console = Pipe(fds["console"])
        self._qemu = Pipe(fds["qemu"])
        self._stdout = Pipe(fds["stdout" if size is None else "terminal"], STDOUT)
        self._stderr = Pipe(fds["stderr"], STDERR)
        self._stdin = Pipe(STDIN, fds["stdin" if size is None else "terminal"], ended=terminal.in_background())
        self._stdin_open = True
        self._streams = [self._control, self._console, self._qemu, self._stdout, self._stderr]

    def run(self) -> int:
        """The command's exit status."""
        with ExitStack() as stack:
            try:
                # The terminal is left alone until now so that Ctrl-C can end a boot.
                self._until(lambda: b"ready\n" in self._control.held)
                if self._size is not None:
                    stack.enter_context(terminal.raw())
                self._streams.append(self._stdin)
                self._until(lambda: self._control.held.count(b"\n") > 1)
                self._streams.remove(self._stdin)
                return self._finish()
            except BrokenPipeError:  # As in `mrclab vm -- yes | head`.
                return 128 + signal.SIGPIPE

    def _finish(self) -> int:
        report = re.search(rb"exit (\d+) (\d+) (\d+)\n", self._control.held)
        if report is None:
            raise self._failure("the guest cannot count the command's output", "use a kernel that has debugfs")
        status, stdout_bytes, stderr_bytes = map(int, report.groups())
        # The report can overtake output that is queued in the ports, hence the counts. The terminal's output has
        # no count, but has reached our socket by now.
        self._until(lambda: self._stdout.delivered_bytes >= stdout_bytes)
        self._until(lambda: self._stderr.delivered_bytes >= stderr_bytes)
        self._until(lambda: not advance([self._stdout], 0) and not self._stdout.held)
        return status

    def _until(self, done: Callable[[], bool]) -> None:
        while not done():
            self._check()
            self._pass_on_events()
            advance(self._streams, TICK_S)

    def _check(self) -> None:
        for name, stream in (("output", self._stdout), ("error", self._stderr)):
            if isinstance(stream.error, BrokenPipeError):
                raise stream.error
            if stream.error:
                raise LabError(f"cannot write to standard {name}: {stream.error.strerror}; send it elsewhere")
        if all(stream.ended for stream in (self._console, self._qemu, self._stdout, self._stderr)):
            when = "before the command ended" if self._control.held else "while booting"
            raise self._failure(f"the guest stopped {when}", "if it ran out of memory, raise --memory")
        if self._timeout_s is not None and time.monotonic() - self._started > self._timeout_s:
            state = "running the command" if self._control.held else "booting"
            raise self._failure(
                f"the guest was still {state} after {self._timeout_s:g} s", "raise --timeout if it needs longer"
            )

    def _pass_on_events(self) -> None:
        """Tell the guest of the end of its input, and of a new window size."""
        if not self._control.held:
            return
        with suppress(OSError):  # A dead guest is reported by `_check`.
            if self._size is None:
                if self._stdin_open and self._stdin.ended:
                    self._stdin_open = False
                    # On a full close, QEMU would drop the input that it has not yet read.
                    with socket.socket(fileno=os.dup(self._fds["stdin"])) as port:
                        port.shutdown(socket.SHUT_WR)
            elif (size := terminal.size()) != self._size:
                os.write(self._fds["control"], f"{size.lines} {size.columns}\n".encode())
                self._size = size

    def _failure(self, what: str, way_out: str) -> LabError:
        log = self._console.held.decode(errors="replace").splitlines()
        # A panic's reason, and what led to it, come before a stack trace that would fill the excerpt.
        panic = next((i for i, line in enumerate(log) if "Kernel panic" in line), len(log))
        parts = [f"{what}; {way_out}", "The end of the kernel log:"]
        parts += [f"  {line}" for line in log[: panic + 1][-LOG_LINES:] or ["(empty)"]]
        if messages := self._qemu.held.decode(errors="replace").splitlines():
            parts += ["QEMU said:", *(f"  {line}" for line in messages[-LOG_LINES:])]
        return LabError("\n".join(parts))
