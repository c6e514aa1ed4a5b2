"""What a process needs from the machine before it can build a lab, apart from kernel features."""

import os
import shlex
import site
import sys
from pathlib import Path
from typing import NamedTuple

_CAPABILITIES = {"CAP_NET_ADMIN": 12, "CAP_NET_RAW": 13, "CAP_SYS_ADMIN": 21}  # and their bits
_INITIAL_USER_NAMESPACE = 0xEFFFFFFD  # the kernel gives it this inode number
_REAL_ROOT = "a lab needs real root, or a privileged container (docker run --privileged)"
_WRITABLE = {
    "/run/mrclab": "mount a tmpfs on /run (docker run --tmpfs /run)",
    "/run/netns": "mount a tmpfs on /run/netns",
    "/proc/sys/net": "remount it writable, or use a privileged container (docker run --privileged)",
}


class Obstacle(NamedTuple):
    """Why no lab can be built, and what to do about it."""

    cause: str
    fix: str

    def __str__(self) -> str:
        return f"{self.cause}; {self.fix}"


def root_obstacle() -> Obstacle | None:
    if sys.platform != "linux":
        return Obstacle("a lab is made of network namespaces, which needs Linux", "see docs/machines.md")
    if os.geteuid() != 0:
        return Obstacle("a lab is made of network namespaces, which needs root", f"run: {sudo_command()}")
    return None


def capability_obstacle() -> Obstacle | None:
    """Root is not enough in a user namespace or in an ordinary container."""
    try:
        status = dict(line.split(b":", 1) for line in Path("/proc/self/status").read_bytes().splitlines())
    except FileNotFoundError:
        return Obstacle("/proc is not mounted", "run: mount -t proc proc /proc")
    namespace = Path("/proc/self/ns/user")
    if namespace.exists() and namespace.stat().st_ino != _INITIAL_USER_NAMESPACE:
        return Obstacle("this is root only inside a user namespace, which may load no tc program", _REAL_ROOT)
    held = int(status[b"CapEff"], 16)
    missing = [name for name, bit in _CAPABILITIES.items() if not held >> bit & 1]
    return Obstacle(f"this process lacks {' and '.join(missing)}", _REAL_ROOT) if missing else None


def mount_obstacle() -> Obstacle | None:
    for folder, fix in _WRITABLE.items():
        nearest = next(path for path in (Path(folder), *Path(folder).parents) if path.exists())
        if os.statvfs(nearest).f_flag & os.ST_RDONLY:
            return Obstacle(f"{folder} is on a read-only mount", fix)
    return None


def sudo_command() -> str:
    """This process's own command line, spelt so that it works under sudo, which resets PATH and the environment."""
    if isinstance(launcher := sys._xoptions.get("mrclab_launcher"), str):  # lab.py names itself
        words = [*shlex.split(launcher), *sys.argv[1:]]
    elif Path(sys.argv[0]).name == "mrclab":
        words = [os.path.abspath(sys.argv[0]), *sys.argv[1:]]
    else:
        words = [sys.executable, *sys.orig_argv[1:]]
    kept = ["MRCLAB_VENV", *([] if "--name" in words else ["MRCLAB_NAME"])]
    variables = [f"{name}={os.environ[name]}" for name in kept if os.environ.get(name)]
    if Path(__file__).is_relative_to(site.getusersitepackages()):  # pip install --user
        variables.append(f"PYTHONPATH={site.getusersitepackages()}")
    return shlex.join(["sudo", *variables, *words])
