"""A guest for code that is not trusted. It sees this machine's programs and mrclab, and none of its users' files."""

import os
import shutil
import site
import sys
from collections.abc import Sequence
from pathlib import Path

from mrclab.reading.shipped import data_folder
from mrclab.vm.guest import Guest
from mrclab.vm.host import SYSTEM_PATH

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib64")
_SETTINGS = ("ld.so.cache", "alternatives", "iproute2", "protocols", "services", "pam.d")  # of /etc; vtysh uses PAM
_DATA = ("topologies", "drills", "examples", "templates", "docs/lessons")
_FIRST_USER, _NOBODY = 1000, 65534


def visible_folders() -> list[Path]:
    """Not a checkout itself, in which a class's files may lie."""
    packages = [Path(__file__).parents[2] / name for name in ("mrclab", "nic_agent", "switch_agent")]
    pythons = [sys.prefix, sys.base_prefix, *({site.getusersitepackages()} & {*sys.path})]
    system = [each for each in _SYSTEM if not os.path.islink(each)]
    found = {path for path in (*map(Path, system + pythons), *packages, *map(data_folder, _DATA)) if path.is_dir()}
    return sorted(path for path in found if not found.intersection(path.parents))


def fill_root(root: Path) -> None:
    """With the little that those programs need besides."""
    for name in ("etc", "root", "tmp", "var/tmp"):
        (root / name).mkdir(parents=True)
        (root / name).chmod(0o1777 if "tmp" in name else 0o755)
    root.chmod(0o755)
    (root / "var/run").symlink_to("/run")
    for name in filter(os.path.islink, _SYSTEM):
        (root / name[1:]).symlink_to(os.readlink(name))
    for path in (Path("/etc", name) for name in _SETTINGS):
        if path.is_dir():
            shutil.copytree(path, root / "etc" / path.name, symlinks=True)
        elif path.exists():
            shutil.copy(path, root / "etc")
    for name in ("passwd", "group"):
        entries = [line.split(":") for line in Path("/etc", name).read_text().splitlines() if line.count(":") > 2]
        kept = [each for each in entries if each[2].isdecimal() and not _FIRST_USER <= int(each[2]) < _NOBODY]
        (root / "etc" / name).write_text("".join(":".join([each[0], "x", *each[2:]]) + "\n" for each in kept))
    (root / "etc/hosts").write_text("127.0.0.1 localhost\n::1 localhost\n")


def sealed_guest(root: Path, command: Sequence[str], memory_mib: int) -> Guest:
    """It shares no folder, and has no network."""
    path = os.pathsep.join([str(Path(sys.executable).parent), *SYSTEM_PATH])
    return Guest(
        root=root,
        visible=tuple(visible_folders()),
        command=tuple(command),
        environment={"HOME": "/root", "PATH": path, "LANG": "C.UTF-8", "PYTHONUSERBASE": site.getuserbase()},
        workdir=Path("/root"),
        shared=None,
        cpus=1,
        memory_mib=memory_mib,
    )
