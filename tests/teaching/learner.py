"""Takes lessons as a learner would, from the commands on their pages. As a script, it is what the guest runs."""

import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from mrclab.teaching import course
from mrclab.teaching.pages import find_page


def shell_environment(folder, lab_name):
    """With a `sudo` that only runs its arguments, and a `mrclab` that is this checkout's."""
    tools = Path(folder, "bin")
    tools.mkdir()
    for name, line in (("sudo", 'exec "$@"'), ("mrclab", f'exec {shlex.quote(sys.executable)} -m mrclab "$@"')):
        (tools / name).write_text(f"#!/bin/sh\n{line}\n")
        (tools / name).chmod(0o755)
    path = os.pathsep.join([str(tools), str(Path(sys.executable).parent), os.environ["PATH"]])
    return os.environ | {"PATH": path, "MRCLAB_NAME": lab_name, "PYTHONPATH": str(Path(__file__).resolve().parents[2])}


def type_in(blocks, folder, environment):
    printed = ""
    for block in blocks:
        if block.kind == "sh":
            # A bare `wait` hides failures, so here it asks each job.
            script = f'wait() {{ for job in $(jobs -p); do builtin wait "$job"; done; }}\n{block.text}'
            result = subprocess.run(
                ["bash", "-e", "-o", "pipefail", "-c", script],
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                timeout=300,
            )
            printed = f"{block.text}\nprinted:\n{result.stdout}{result.stderr}"
            assert result.returncode == block.status and "Traceback" not in result.stderr, printed
            lines = [" ".join(line.split()) for line in result.stdout.splitlines()]
        elif block.kind == "text":
            for shown in block.text.splitlines():
                pattern = ".*".join(re.escape(part.strip()) for part in " ".join(shown.split()).split("…"))
                assert any(re.fullmatch(pattern, line) for line in lines), f"no line like '{shown}' after {printed}"


def take(lesson):
    page, name = find_page(lesson), f"learn-{os.urandom(3).hex()}"
    assert [block.text for block in page.opening if block.kind == "sh"] == [f"sudo mrclab learn start {page.name}\n"]
    with course.start(page, name, private=True), tempfile.TemporaryDirectory() as folder:
        environment = shell_environment(folder, name)
        type_in(page.body, folder, environment)
        assert course.check(name), "the check passes before the solution"
        type_in(page.solution, folder, environment)
        problems = course.check(name)
        assert not problems, problems


if __name__ == "__main__":
    for lesson in sys.argv[1:]:
        take(lesson)
        print("passed", lesson, flush=True)
