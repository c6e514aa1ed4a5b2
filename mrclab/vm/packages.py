"""Fetches and unpacks Debian packages without installing them. None of it needs root."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from mrclab.errors import BadInput, Unsupported
from mrclab.vm.cache import note

KERNEL_METAPACKAGE = "linux-image-amd64"
NEWER_METAPACKAGE = "linux-image-6.12-amd64"  # Debian 12 has it, beside its own Linux 6.1.
OWN_KERNEL = "download a Debian linux-image-VERSION-amd64 package and name it with --kernel FILE.deb"


def default_kernel() -> str:
    """The name of the package that holds the newest kernel which this Debian release supports."""
    if not shutil.which("apt-cache"):
        raise Unsupported(f"cannot fetch the guest's kernel, because apt is not installed; {OWN_KERNEL}")
    answers = "".join(_call("apt-cache", "depends", name).stdout for name in (KERNEL_METAPACKAGE, NEWER_METAPACKAGE))
    if found := re.findall(r"Depends: (linux-image-\d\S*)", answers):
        return str(max(found, key=lambda name: [int(number) for number in re.findall(r"\d+", name)]))
    raise Unsupported(
        f"apt knows no package {KERNEL_METAPACKAGE}; on Debian run 'sudo apt-get update', elsewhere {OWN_KERNEL}"
    )


def download(package: str, folder: Path) -> Path:
    """Download `package` into `folder`, which must hold no other package."""
    if not shutil.which("apt-get"):
        raise Unsupported(f"cannot fetch {package}, because apt is not installed; {OWN_KERNEL}")
    note(f"downloading {package}, once")
    answer = _call("apt-get", "download", package, cwd=folder)
    files = list(folder.glob("*.deb"))
    if answer.returncode or not files:
        raise Unsupported(
            f"apt cannot download {package} ({_complaint(answer)}); "
            "its lists may be stale, so check the network and run 'sudo apt-get update'"
        )
    return files[0]


def unpack(deb: Path, folder: Path) -> Path:
    if not shutil.which("dpkg-deb"):
        raise Unsupported(f"cannot unpack {deb.name}, because dpkg-deb is not installed; install the package dpkg")
    answer = _call("dpkg-deb", "-x", str(deb.absolute()), str(folder))
    if answer.returncode:
        raise BadInput(
            f"cannot unpack {deb.name} ({_complaint(answer)}); "
            "check that it is a whole Debian package, and that the cache's disk has 500 MB free"
        )
    return folder


def _call(*command: str, cwd: Path | None = None) -> subprocess.CompletedProcess[str]:
    # apt translates "Depends", and standard input belongs to the guest.
    return subprocess.run(
        command,
        cwd=cwd,
        env={**os.environ, "LC_ALL": "C"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )


def _complaint(answer: subprocess.CompletedProcess[str]) -> str:
    lines = [line for line in answer.stderr.splitlines() if line and not line.startswith("W: ")]
    return lines[0] if lines else f"exit status {answer.returncode}"
