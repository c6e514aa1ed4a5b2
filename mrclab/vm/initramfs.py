"""Packs busybox, the modules and the guest's scripts into the archive that the kernel starts from."""

import os
import stat
from collections.abc import Sequence
from pathlib import Path

from mrclab.vm import scripts

FOLDER = stat.S_IFDIR | 0o755
PROGRAM = stat.S_IFREG | 0o755
DATA = stat.S_IFREG | 0o600


def build_initramfs(busybox: Path, modules: Sequence[Path], settings: str) -> bytes:
    entries = [
        ("init", PROGRAM, scripts.BOOT.encode()),
        ("vm", FOLDER, b""),
        ("vm/busybox", PROGRAM, busybox.read_bytes()),
        ("vm/supervise", DATA, scripts.SUPERVISE.encode()),
        ("vm/session", DATA, scripts.SESSION.encode()),
        ("vm/settings", DATA, os.fsencode(settings)),
        ("modules", FOLDER, b""),
        *((f"modules/{module.name}", DATA, module.read_bytes()) for module in modules),
        ("TRAILER!!!", 0, b""),
    ]
    return b"".join(_cpio_entry(inode, *entry) for inode, entry in enumerate(entries, start=1))


def _cpio_entry(inode: int, name: str, mode: int, content: bytes) -> bytes:
    """One file in cpio's "newc" format, owned by root."""
    fields = (inode, mode, 0, 0, 1, 0, len(content), 0, 0, 0, 0, len(name) + 1, 0)
    header = "070701" + "".join(f"{field:08x}" for field in fields) + name + "\0"
    return b"".join(part + bytes(-len(part) % 4) for part in (header.encode(), content))
