#!/usr/bin/env python3
"""Runs mrclab from this checkout. On first use it sets up .venv, with the versions in requirements.lock.

MRCLAB_VENV puts the venv elsewhere. MRCLAB_EXTRAS adds optional extras, with commas between them: mininet, dev.
"""

from __future__ import annotations

import fcntl
import hashlib
import os
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

ROOT = Path(__file__).resolve().parent
VENV = Path(os.environ.get("MRCLAB_VENV") or ROOT / ".venv").absolute()
PYTHON = VENV / "bin" / "python"
STAMP = VENV / "mrclab-stamp"
PACKAGES = ("mrclab", "nic_agent", "switch_agent")
INPUTS = ("pyproject.toml", "requirements.lock", "hatch_build.py", "switch_agent/port.bpf.c")
BPF_OBJECT = ROOT / "switch_agent" / "port.bpf.o"
OLDEST_PYTHON = (3, 11)
PIP_WHEEL = "pip-25.2-py3-none-any.whl"
PIP_SHA256 = "6d67a2b4e7f14d8b31b8b52648866fa717f45a1eb70e83002f4331d07e953717"
EXIT_UNSUPPORTED = 3


def fail(message: str) -> NoReturn:
    print(f"mrclab: {message}", file=sys.stderr)
    sys.exit(EXIT_UNSUPPORTED)


def use_newer_python() -> NoReturn:
    for minor in range(20, OLDEST_PYTHON[1] - 1, -1):
        if python := shutil.which(f"python3.{minor}"):
            os.execv(python, [python, __file__, *sys.argv[1:]])
    fail(
        f"this needs Python 3.11 or later, and found {sys.version.split()[0]}; on Ubuntu 22.04: apt install python3.11"
    )


def fingerprint() -> str:
    return hashlib.sha256(
        b"\0".join([bytes(ROOT), bytes(VENV), *((ROOT / name).read_bytes() for name in INPUTS)])
    ).hexdigest()


def stamped() -> list[str]:
    """The fingerprint of what is installed, then its extras."""
    try:
        return STAMP.read_text().split()
    except OSError:
        return []


def is_current(extras: set[str]) -> bool:
    stamp = stamped()
    return stamp[:1] == [fingerprint()] and extras <= set(stamp[1:]) and PYTHON.exists() and BPF_OBJECT.exists()


def run(*command: str | Path) -> None:
    if subprocess.run(command, stdin=subprocess.DEVNULL, stdout=sys.stderr, cwd=ROOT).returncode:
        fail("the set-up failed, as shown above; it needs to reach PyPI. Run the command again to retry")


def fetch_pip() -> Path:
    """Debian and Ubuntu ship Python without pip, and installing theirs would change the machine."""
    from urllib.parse import urljoin
    from urllib.request import urlopen

    index = os.environ.get("PIP_INDEX_URL", "https://pypi.org/simple").rstrip("/") + "/pip/"
    try:
        with urlopen(index, timeout=60) as page:
            links = re.findall(rf'href="([^"#]*{re.escape(PIP_WHEEL)})["#]', page.read().decode())
        with urlopen(urljoin(index, links[0]), timeout=60) as download:
            wheel = download.read()
    except (OSError, IndexError) as error:
        fail(f"cannot download pip ({error}); check the network, or install the package python3-venv")
    if hashlib.sha256(wheel).hexdigest() != PIP_SHA256:
        fail(f"the download of {PIP_WHEEL} has the wrong checksum; install the package python3-venv instead")
    (VENV / PIP_WHEEL).write_bytes(wheel)
    return VENV / PIP_WHEEL


def pip_command() -> list[str | Path]:
    for attempt in (("-c", "import pip"), ("-m", "ensurepip")):
        if not subprocess.run([PYTHON, *attempt], capture_output=True).returncode:
            return [PYTHON, "-m", "pip"]
    return [PYTHON, fetch_pip() / "pip"]


def give_to_user() -> None:
    """Under sudo, so that the owner of the checkout can update and delete it."""
    owner = ROOT.stat()
    if os.geteuid() != 0 or os.environ.get("SUDO_UID") != str(owner.st_uid):
        return
    caches = [cache for package in PACKAGES for cache in (ROOT / package).rglob("__pycache__")]
    for top in (BPF_OBJECT, *caches, *([VENV] if VENV.parent == ROOT else [])):
        for path in (top, *top.rglob("*")):
            with suppress(OSError):
                os.lchown(path, owner.st_uid, owner.st_gid)


def set_up(extras: set[str]) -> None:
    if VENV.exists() and not (VENV / "pyvenv.cfg").exists() and (VENV.is_file() or any(VENV.iterdir())):
        fail(f"{VENV} exists and is not a Python venv; move it, or set MRCLAB_VENV")
    print(f"Setting up {VENV}. This takes a minute, once.", file=sys.stderr)
    extras |= set(stamped()[1:])
    try:
        VENV.mkdir(parents=True, exist_ok=True)
        STAMP.unlink(missing_ok=True)
        if not PYTHON.exists():  # never made, or made for a Python that has since been upgraded away
            run(sys.executable, "-m", "venv", "--clear", "--without-pip", VENV)
        project = f".[{','.join(sorted(extras))}]" if extras else "."
        quiet = ("--quiet", "--disable-pip-version-check")
        run(*pip_command(), "install", *quiet, "--constraint", "requirements.lock", "--editable", project)
        run(PYTHON, "-m", "compileall", "-q", *PACKAGES)
        STAMP.write_text(" ".join([fingerprint(), *sorted(extras)]))
    except OSError as error:
        fail(f"cannot set up {VENV}: {error.strerror}; use sudo, or set MRCLAB_VENV to a folder that you can write")
    finally:
        give_to_user()


def main() -> None:
    if sys.version_info < OLDEST_PYTHON:
        use_newer_python()
    if sys.platform != "linux":
        fail("a lab needs Linux; elsewhere, run 'vagrant up'")
    extras = set(re.findall(r"[a-z]+", os.environ.get("MRCLAB_EXTRAS", "")))
    extras |= {"mininet"} & set(sys.argv[1:2])
    if not is_current(extras):
        with open(__file__) as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # another command may be setting it up
            if not is_current(extras):
                set_up(extras)
    os.environ["PATH"] = os.pathsep.join([str(PYTHON.parent), *os.get_exec_path()])
    os.execv(PYTHON, [str(PYTHON), "-P", "-m", "mrclab", *sys.argv[1:]])


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
    except PermissionError as error:
        fail(f"cannot use {error.filename or PYTHON}: {error.strerror}; use sudo, or set MRCLAB_VENV to a new folder")
