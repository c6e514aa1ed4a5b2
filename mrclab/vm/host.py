"""A guest that mirrors the calling process: the same files, working directory and Python."""

import os
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path

from mrclab.errors import BadInput
from mrclab.vm.guest import Guest
from mrclab.vm.launch import launch

ROOT = Path("/")
# HOME is kept because `pip install --user` lives there, and QEMU may not be allowed to read /root.
PASSED_VARIABLES = ("HOME", "LANG", "TERM")
# `ip` and `tc` are in sbin, which Debian leaves off an ordinary user's PATH.
SYSTEM_PATH = ("/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin")


def run(
    command: Sequence[str],
    *,
    cpus: int = 2,
    memory_mib: int = 2048,
    timeout_s: float | None = None,
    kernel_package: Path | None = None,
    forwards: Sequence[tuple[int, int]] = (),
) -> int:
    """Run `command`, or a shell if it is empty, as root in a guest, on this process's standard streams.

    Returns its exit status, which is 128 + N if signal N ended it. `timeout_s` covers the boot but not the download.
    Each of `forwards` is a TCP port on this machine's loopback, and the port on the guest's that it leads to.
    """
    try:
        workdir = Path.cwd()
    except FileNotFoundError:
        raise BadInput("the current directory has been deleted, so it cannot be shared; change to another") from None
    venv = Path(sys.prefix).resolve()
    guest = Guest(
        root=ROOT,
        command=tuple(command) or shell(),
        environment=environment(),
        workdir=workdir,
        shared=None if workdir == ROOT else workdir,
        cached=venv.relative_to(workdir) if workdir != ROOT and workdir in venv.parents else None,
        cpus=cpus,
        memory_mib=memory_mib,
        forwards=tuple(forwards),
    )
    return launch(guest, timeout_s=timeout_s, kernel_package=kernel_package)


def shell() -> tuple[str, ...]:
    # The user's start-up files could reorder PATH, and take many seconds under emulation.
    if os.access("/bin/bash", os.X_OK):
        return ("env", r"PS1=\h:\w\$ ", "/bin/bash", "--norc")
    return ("/bin/sh",)


def environment() -> dict[str, str]:
    passed = {k: v for k, v in os.environ.items() if k in PASSED_VARIABLES or k.startswith("MRCLAB_")}
    path = dict.fromkeys([sysconfig.get_path("scripts"), *os.get_exec_path(), *SYSTEM_PATH])
    return {"HOME": "/root", "USER": "root", **passed, "PATH": os.pathsep.join(path)}
