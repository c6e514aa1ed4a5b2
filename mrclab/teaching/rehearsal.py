"""Takes a lesson as students would: types its page, its solution and its attempts into a shell, all in one lab."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from mrclab.errors import EXIT_INCONCLUSIVE, LabError
from mrclab.lab import Lab
from mrclab.teaching import course
from mrclab.teaching.attempts import AFTER_SOLUTION, CONTINUED, read_attempts
from mrclab.teaching.lesson import Lesson, sentences
from mrclab.teaching.pages import Block
from mrclab.teaching.work import repeat, write_files

_TIMEOUT_S = 600
_STRICT_WAIT = 'wait() { for job in ${@:-$(jobs -p)}; do builtin wait "$job"; done; }'  # a bare one hides failures
# A transfer that a busy machine limited has still done what the page says, and a student would type on.
_MRCLAB = f"""case $1 in write | collective) ;; *) exec {{program}} "$@" ;; esac
{{program}} "$@"
status=$?
[ $status = {EXIT_INCONCLUSIVE} ] || exit $status"""


class Mismatch(LabError):
    """A lesson does not do what its page or its attempts say."""


def rehearse(
    lesson: Lesson, seed: int | None = None, program: Sequence[str] = (), hand_in: bool = False
) -> Iterator[str]:
    """Yield the name of each step that went as written. `program` is what the shell runs for `mrclab`.

    With `hand_in`, the solution's work must also pass when it is repeated, as in a recheck.
    """
    values = lesson.variant(seed)
    page, attempts = lesson.page(values), read_attempts(lesson, values)
    name = f"learn-{os.urandom(3).hex()}"
    with TemporaryDirectory() as scratch, ExitStack() as stack:
        (folder := Path(scratch, "student")).mkdir()
        lab = stack.enter_context(course.start(lesson, name, seed, private=True, student_folder=folder))
        student = _Student(lab, Path(scratch), program or (sys.executable, "-P", "-m", "mrclab"))
        step = "the page"
        try:
            student.type_in([block for block in page.opening if "mrclab learn start" not in block.text] + page.body)
            student.expect_problems()
            yield step
            if page.solution:
                step = "the solution"
                student.type_in(page.solution)
                student.expect_done()
                yield step
            if page.solution and hand_in:
                step = "the solution, handed in"
                student.hand_in()
                yield step
            follows_a_wrong_one = False
            for attempt in attempts:
                step = attempt.heading
                if attempt.begins != CONTINUED:
                    student.begin_again()
                if attempt.begins == AFTER_SOLUTION:
                    student.type_in(page.solution)
                if attempt.is_right:
                    if not (follows_a_wrong_one and attempt.begins == CONTINUED):  # which has just shown this
                        student.expect_problems()  # or the attempt would prove nothing
                    student.type_in(attempt.blocks)
                    student.expect_done()
                else:
                    student.type_in(attempt.blocks)
                    student.expect_problems(attempt.complaints)
                follows_a_wrong_one = not attempt.is_right
                yield step
        except Mismatch as error:
            raise Mismatch(f"{lesson.name}, {step}: {error}") from None


def _pattern(shown: str) -> str:
    """`…` stands for any text, and the word N for any number but 0."""
    pattern = ".*".join(re.escape(" ".join(part.split())) for part in re.split(r"…|\.\.\.", shown))
    return re.sub(r"\bN\b", lambda word: r"(?:N|(?<![\w.,:])[0-9.,]*[1-9][0-9.,]*(?!\w))", pattern)


class _Student:
    """A shell with a folder of its own, a `sudo` that only runs its arguments, and a `mrclab` for this lab."""

    def __init__(self, lab: Lab, scratch: Path, program: Sequence[str]) -> None:
        self._lab, self._folder, tools = lab, scratch / "student", scratch / "bin"
        self._output = scratch / "output"
        tools.mkdir()
        for name, script in (("sudo", 'exec "$@"'), ("mrclab", _MRCLAB.format(program=shlex.join(program)))):
            (tools / name).write_text(f"#!/bin/sh\n{script}\n")
            (tools / name).chmod(0o755)
        path = os.pathsep.join([str(tools), str(Path(sys.executable).parent), *os.get_exec_path()])
        self._environment = os.environ | {"PATH": path, "MRCLAB_NAME": lab.name}

    def begin_again(self) -> None:
        """Cheaper than a new lab, but its counters and the programs in its nodes run on."""
        shutil.rmtree(self._folder)
        self._set_up(self._folder)

    def hand_in(self) -> None:
        work, _ = course.required(self._lab.name).work(self._folder)
        self._set_up(elsewhere := self._folder.with_name("marker"))
        write_files(work, elsewhere)
        if troubles := repeat(self._lab, work):
            raise Mismatch(f"{troubles[0]}: {work.commands}")
        self.expect_done(elsewhere)

    def _set_up(self, folder: Path) -> None:
        folder.mkdir()
        self._lab.allow()
        self._lab.heal()
        course.required(self._lab.name).set_up(self._lab, folder)

    def expect_done(self, folder: Path | None = None) -> None:
        if problems := sentences(course.required(self._lab.name).check(folder or self._folder)):
            raise Mismatch("the check should pass, and says:\n" + "\n".join(problems))

    def expect_problems(self, complaints: Sequence[str] = ()) -> None:
        if not (problems := sentences(course.required(self._lab.name).check(self._folder))):
            raise Mismatch("the check passes, though the task is not done")
        for complaint in complaints:
            if not any(re.search(_pattern(complaint), " ".join(problem.split())) for problem in problems):
                raise Mismatch(f"the check should say '{complaint}', and says:\n" + "\n".join(problems))

    def type_in(self, blocks: Sequence[Block]) -> None:
        commands = printed = ""
        for block in blocks:
            if block.kind == "sh":
                commands, printed = block.text, self._run(block)
            elif block.kind == "text":
                lines = [" ".join(line.split()) for line in printed.splitlines()]
                for shown in filter(str.strip, block.text.splitlines()):
                    if not any(re.fullmatch(_pattern(shown), line) for line in lines):
                        raise Mismatch(f"no line is like '{shown}' after\n{commands}which printed:\n{printed}")

    def _run(self, block: Block) -> str:
        """Output goes to a file, because a daemon that the commands start would hold a pipe open."""
        command = ["bash", "-e", "-o", "pipefail", "-c", f"{_STRICT_WAIT}\n{block.text}"]
        self._output.unlink(missing_ok=True)
        with self._output.open("a+", errors="replace") as output:
            shell = subprocess.Popen(
                command,
                cwd=self._folder,
                env=self._environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
            try:
                with suppress(subprocess.TimeoutExpired):
                    shell.wait(_TIMEOUT_S)
            finally:
                if (status := shell.poll()) is None:
                    os.killpg(shell.pid, signal.SIGKILL)
                    shell.wait()
            output.seek(0)
            printed = output.read()
        if status != block.status or "Traceback (most recent call last)" in printed:
            ending = f"did not end in {_TIMEOUT_S} s" if status is None else f"ended with status {status}"
            raise Mismatch(f"these commands {ending}:\n{block.text}They printed:\n{printed}")
        return printed
