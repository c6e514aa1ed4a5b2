"""Runs what a student wrote without root, so that it can use a lab's network but cannot touch the check."""

import json
import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from mrclab.lab import Lab
from mrclab.teaching.exercise import Exercise, NotYet

MEMORY_BYTES = 1 << 30
TIMEOUT_S = 120  # in all, while a check waits for a program
_LONGEST_LINE = 1 << 16
_NOBODY = 65534
_CAPABILITIES = "-all,+net_admin,+net_raw,+dac_read_search"  # the last, since Python may be in root's own folder


def confined(command: Sequence[str]) -> list[str]:
    user = [f"--reuid={_NOBODY}", f"--regid={_NOBODY}", "--clear-groups", "--no-new-privs"]
    rights = [f"--{kind}={_CAPABILITIES}" for kind in ("inh-caps", "ambient-caps", "bounding-set")]
    return ["setpriv", *user, *rights, "prlimit", f"--as={MEMORY_BYTES}", "--", *command]


class _Program:
    def __init__(self, process: "subprocess.Popen[bytes]", name: str) -> None:
        assert process.stdin and process.stdout
        self._name, self._left_s, self._unread = name, float(TIMEOUT_S), b""
        self._input, self._output = process.stdin.fileno(), process.stdout.fileno()

    def tell(self, message: object) -> None:
        with suppress(BrokenPipeError):  # which `line` finds out
            os.write(self._input, json.dumps(message).encode() + b"\n")

    def line(self) -> str:
        """Empty at its end."""
        while b"\n" not in self._unread and len(self._unread) < _LONGEST_LINE:
            began_s = time.monotonic()
            if self._left_s <= 0 or not select.select([self._output], [], [], self._left_s)[0]:
                raise NotYet(f"{self._name} was stopped, because it took over {TIMEOUT_S} s.")
            self._left_s -= time.monotonic() - began_s
            if not (data := os.read(self._output, _LONGEST_LINE)):
                break
            self._unread += data
        line, end, self._unread = self._unread.partition(b"\n")
        return (line + end).decode(errors="replace")


@contextmanager
def _python(lab: Lab, node: str, name: str, *arguments: str) -> Iterator[_Program]:
    with lab.inside(node):
        pipe, command = subprocess.PIPE, confined([sys.executable, "-B", "-P", *arguments])
        process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, start_new_session=True)
    with process:
        try:
            yield _Program(process, name)
        finally:
            os.killpg(process.pid, signal.SIGKILL)


@contextmanager
def student_program(lab: Lab, exercise: Exercise, name: str, node: str) -> Iterator[None]:
    """Run a student's Python file in a node during the block, which begins once it has printed `ready`."""
    with _python(lab, node, name, str(exercise.file(name))) as program:
        last = "it printed nothing"
        while (line := program.line()).strip() != "ready":
            if not line:
                raise NotYet(f"{name} ended before it printed 'ready': {last}")
            last = line.strip()
        yield


@contextmanager
def student_function(lab: Lab, exercise: Exercise, name: str, function: str) -> Iterator[Callable[..., Any]]:
    """Give a function of a student's Python file to call. It takes and returns JSON, and may be passed functions."""
    code = exercise.read(name)

    def answer(arguments: Sequence[Any]) -> Any:
        while True:
            try:
                kind, *facts = json.loads(program.line())
                if kind == "result":
                    return facts[0]
                if kind == "error":
                    raise NotYet(str(facts[0]))
                program.tell(arguments[facts[0]](*facts[1:]))
            except (ValueError, TypeError, LookupError) as error:
                raise NotYet(f"{name} ended, or made a call that cannot be answered ({error}).") from None

    def call(*arguments: Any) -> Any:
        program.tell([{"callable": callable(each), "value": None if callable(each) else each} for each in arguments])
        return answer(arguments)

    with _python(lab, lab.hosts[0], name, str(Path(__file__).with_name("serve_function.py"))) as program:
        program.tell([name, code, function])
        answer(())
        yield call
