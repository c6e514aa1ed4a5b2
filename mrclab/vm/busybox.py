"""The static busybox that is the guest's first process."""

import shutil
import struct
from pathlib import Path

from mrclab.errors import Unsupported
from mrclab.vm import packages
from mrclab.vm.cache import cached

PT_INTERP = 3


def find_busybox() -> Path:
    return cached("busybox", _fill) / "busybox"


def _fill(folder: Path, scratch: Path) -> None:
    program: str | Path | None
    if shutil.which("apt-get"):
        tree = packages.unpack(packages.download("busybox-static", scratch), scratch / "tree")
        program = next(tree.glob("**/bin/busybox"), None)
    else:
        program = shutil.which("busybox")
    if program is None or not _is_static(Path(program).read_bytes()):
        raise Unsupported(
            "the guest needs a statically linked busybox, and neither apt nor PATH has one; "
            "install your distribution's busybox or busybox-static package"
        )
    shutil.copyfile(program, folder / "busybox")


def _is_static(elf: bytes) -> bool:
    if not elf.startswith(b"\x7fELF\x02"):
        return False
    table, entry_size, entries = struct.unpack_from("<Q14xHH", elf, 32)
    return all(struct.unpack_from("<I", elf, table + i * entry_size)[0] != PT_INTERP for i in range(entries))
