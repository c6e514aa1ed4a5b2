#!/usr/bin/env python3
"""Runs mrclab from this checkout. On first use it sets up .venv, with the versions in requirements.lock.

MRCLAB_VENV puts the venv elsewhere, and then nothing needs to be written to the checkout. MRCLAB_EXTRAS adds optional
extras, with commas between them: mininet, dask, chakra, torch, dev.
"""

from __future__ import annotations

import hashlib
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NoReturn

ROOT = Path(__file__).resolve().parent
VENV = Path(os.environ.get("MRCLAB_VENV") or ROOT / ".venv").absolute()
PYTHON = VENV / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
STAMP = VENV / "mrclab-stamp"
LOCK = VENV / "mrclab-lock"
INSTALLED = Path("/usr/local/lib/mrclab")  # provision/install.sh keeps a copy of the product there
PACKAGES = ("mrclab", "nic_agent", "switch_agent")
INPUTS = ("pyproject.toml", "requirements.lock", "hatch_build.py", "mypyc_build.py")
SELDOM_IMPORTED = r"site-packages.(torch|sympy|.*\btests\b)"
OLDEST_PYTHON = (3, 11)
PIP_WHEEL = "pip-25.2-py3-none-any.whl"
PIP_SHA256 = "6d67a2b4e7f14d8b31b8b52648866fa717f45a1eb70e83002f4331d07e953717"
EXIT_UNSUPPORTED = 3


def fail(message: str) -> NoReturn:
    print(f"mrclab: {message}", file=sys.stderr)
    sys.exit(EXIT_UNSUPPORTED)


def launcher() -> list[str]:
    """How to run this script again. A shared folder may lack file modes, or be mounted noexec."""
    script = os.path.join(os.path.dirname(sys.argv[0]) or ".", os.path.basename(sys.argv[0]))
    return [script] if os.access(script, os.X_OK) else ["python3", script]


def refuse_folder(cause: str) -> NoReturn:
    if sys.platform == "win32":
        fail(f"cannot use {VENV}: {cause}; set MRCLAB_VENV to a folder that you can write")
    other = shlex.quote(os.path.expanduser("~/.cache/mrclab/venv"))
    sudo = "sudo " if "SUDO_UID" in os.environ else ""
    command = shlex.join([*launcher(), *sys.argv[1:]])
    fail(f"cannot use {VENV}: {cause}; keep the venv elsewhere, as in: {sudo}MRCLAB_VENV={other} {command}")


def become(*command: str) -> NoReturn:
    if sys.platform == "win32":  # Its exec returns to the shell at once, and loses the exit status.
        signal.signal(signal.SIGINT, lambda *_: None)  # The child gets Ctrl-C too, and decides.
        sys.exit(subprocess.call(command))
    os.execv(command[0], command)


def use_newer_python() -> NoReturn:
    for minor in range(20, OLDEST_PYTHON[1] - 1, -1):
        if python := shutil.which(f"python3.{minor}"):
            become(python, __file__, *sys.argv[1:])
    fail(
        f"this needs Python 3.11 or later, and found {sys.version.split()[0]}; on Ubuntu 22.04: apt install python3.11"
    )


def fingerprint(root: Path, venv: Path) -> str:
    """Of this checkout's inputs, as if it lay at `root` and were set up in `venv`."""
    inputs = ((ROOT / name).read_bytes().replace(b"\r\n", b"\n") for name in INPUTS)
    return hashlib.sha256(b"\0".join([bytes(root), bytes(venv), *inputs])).hexdigest()


def stamped(venv: Path) -> list[str]:
    """The fingerprint of what is installed, then its extras."""
    try:
        return (venv / STAMP.name).read_text().split()
    except OSError:
        return []


def is_current(root: Path, venv: Path, extras: set[str]) -> bool:
    stamp = stamped(venv)
    has_python = os.path.exists(venv / PYTHON.relative_to(VENV))
    return stamp[:1] == [fingerprint(root, venv)] and extras <= set(stamp[1:]) and has_python and not is_noexec(venv)


def run(*command: str | Path) -> None:
    # pip loads compiled modules from the temporary folder, and /tmp may be small or mounted noexec.
    scratch = VENV / "tmp"
    scratch.mkdir(exist_ok=True)
    try:
        environment = {**os.environ, "TMPDIR": str(scratch)}
        if subprocess.run(command, stdin=subprocess.DEVNULL, stdout=sys.stderr, cwd=ROOT, env=environment).returncode:
            fail("the set-up failed, as shown above. It needs to reach PyPI, and 1 GB of disk; run it again to retry")
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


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
    if sys.platform == "win32" or os.geteuid() != 0 or os.environ.get("SUDO_UID") != str(owner.st_uid):
        return
    caches = [cache for package in PACKAGES for cache in (ROOT / package).rglob("__pycache__")]
    for top in (*caches, *([VENV] if VENV.parent == ROOT else [])):
        for path in (top, *top.rglob("*")):
            with suppress(OSError):
                os.lchown(path, owner.st_uid, owner.st_gid)


def is_noexec(venv: Path) -> bool:
    if sys.platform != "linux":
        return False
    nearest = next(folder for folder in (venv, *venv.parents) if folder.exists())
    return bool(os.statvfs(nearest).f_flag & os.ST_NOEXEC)


def check_folder() -> None:
    """Refuse a folder that holds something else, or that is mounted so that no venv could work in it."""
    is_ours = LOCK.exists() or (VENV / "pyvenv.cfg").exists()
    if VENV.exists() and not is_ours and (VENV.is_file() or any(VENV.iterdir())):
        fail(f"{VENV} exists and is not a Python venv; move it, or set MRCLAB_VENV")
    if is_noexec(VENV):
        refuse_folder("its file system is mounted noexec")


@contextmanager
def locked() -> Iterator[None]:
    """Wait for any other command that is setting up the venv."""
    VENV.mkdir(parents=True, exist_ok=True)
    with LOCK.open("a") as lock:
        if sys.platform == "win32":
            import errno
            import msvcrt

            while True:
                try:
                    msvcrt.locking(lock.fileno(), msvcrt.LK_LOCK, 1)
                    break
                except OSError as error:
                    if error.errno != errno.EDEADLOCK:  # which is how it gives up after ten seconds
                        raise
        else:
            import fcntl

            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def make_venv() -> None:
    """In this process, so that a folder which allows no symbolic links is an OSError like any other."""
    import venv

    for old in set(VENV.iterdir()) - {LOCK}:
        if old.is_dir() and not old.is_symlink():
            shutil.rmtree(old)
        else:
            old.unlink()
    try:
        venv.create(VENV, symlinks=sys.platform != "win32")
    except ValueError as error:  # The path has a colon in it.
        refuse_folder(str(error).rstrip("."))


def set_up(extras: set[str]) -> None:
    print(f"Setting up {VENV}. This takes a minute or two, once.", file=sys.stderr)
    extras |= set(stamped(VENV)[1:])
    STAMP.unlink(missing_ok=True)
    if not PYTHON.exists():  # never made, or made for a Python that has since been upgraded away
        make_venv()
    project = f".[{','.join(sorted(extras))}]" if extras else "."
    options = ("--quiet", "--disable-pip-version-check", "--no-compile")
    run(*pip_command(), "install", *options, "--constraint", "requirements.lock", "--editable", project)
    # This only saves time later, and a read-only checkout refuses it. pip would do it on one core, and for everything.
    compile_all = [PYTHON, "-m", "compileall", "-q", "-j0", "-x", SELDOM_IMPORTED, *PACKAGES, VENV]
    subprocess.run(list(map(str, compile_all)), capture_output=True, cwd=ROOT)
    if "torch" in extras:  # Just the part that a training imports, or each rank might compile it anew.
        writing = {**os.environ, "PYTHONDONTWRITEBYTECODE": ""}
        subprocess.run([str(PYTHON), "-c", "import torch._dynamo"], capture_output=True, env=writing)
    STAMP.write_text(" ".join([fingerprint(ROOT, VENV), *sorted(extras)]))


def find_python(extras: set[str]) -> Path:
    """The Python of a venv that has what this checkout needs."""
    if is_current(ROOT, VENV, extras):
        return PYTHON
    if not os.environ.get("MRCLAB_VENV") and is_current(INSTALLED, INSTALLED / ".venv", extras):
        # A lab machine may have no network, and its shared folder may be unable to hold a venv.
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
        return INSTALLED / ".venv" / PYTHON.relative_to(VENV)
    check_folder()
    try:
        with locked():
            if not is_current(ROOT, VENV, extras):
                set_up(extras)
    finally:
        give_to_user()
    return PYTHON


def main() -> None:
    if sys.version_info < OLDEST_PYTHON:
        use_newer_python()
    extras = set(re.findall(r"[a-z]+", os.environ.get("MRCLAB_EXTRAS", "")))
    extras |= {"mininet"} & set(sys.argv[1:2])
    python = find_python(extras)
    os.environ["PATH"] = os.pathsep.join([str(python.parent), *os.get_exec_path()])
    if sys.platform != "win32":  # Python answers Ctrl-C with a traceback while it starts. mrclab lets it in again.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    become(str(python), "-P", "-X", f"mrclab_launcher={shlex.join(launcher())}", "-m", "mrclab", *sys.argv[1:])


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
    except OSError as error:
        refuse_folder(error.strerror or str(error))
