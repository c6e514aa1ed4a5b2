"""Takes the kernel image and its modules out of a Debian package."""

import hashlib
import lzma
import struct
from dataclasses import dataclass
from pathlib import Path

from mrclab.errors import BadInput
from mrclab.vm import packages
from mrclab.vm.cache import cached, note
from mrclab.vm.modules import BOOT_MODULES, ON_DEMAND, copy_modules

XZ_MAGIC = b"\xfd7zXZ\0"


@dataclass(frozen=True)
class Kernel:
    image: Path
    modules: Path  # The folder that the guest sees as /lib/modules/RELEASE.
    boot_modules: tuple[Path, ...]  # Each comes after those that it depends on.


def find_kernel(package: Path | None) -> Kernel:
    """The kernel in the file `package`, or else the one that apt offers. Only the first call unpacks it."""

    def fill(folder: Path, scratch: Path) -> None:
        deb = package or packages.download(packages.default_kernel(), scratch)
        note(f"unpacking {deb.name}")
        _keep(packages.unpack(deb, scratch / "tree"), folder, deb.name)

    # The list of modules is part of the name, so that a release which needs more does not reuse an older entry.
    recipe = hashlib.sha256(" ".join((*BOOT_MODULES, *ON_DEMAND)).encode()).hexdigest()[:8]
    entry = cached(f"kernel-{_digest(package) if package else 'debian'}-{recipe}", fill)
    order = (entry / "order").read_text().split()
    return Kernel(entry / "image", entry, tuple(entry / f"{name}.ko" for name in order))


def _digest(package: Path) -> str:
    try:
        with package.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:16]
    except OSError as error:
        raise BadInput(f"cannot read the kernel package {package}: {error.strerror}; name a .deb file") from error


def _keep(tree: Path, folder: Path, package: str) -> None:
    image = next(tree.glob("boot/vmlinuz-*"), None)
    modules = next((path for base in ("usr/lib", "lib") for path in tree.glob(f"{base}/modules/*")), None)
    if image is None or modules is None:
        raise BadInput(f"{package} does not hold both a kernel and its modules; {packages.OWN_KERNEL}")
    (folder / "image").write_bytes(_quickest_form(image, package))
    (folder / "order").write_text("\n".join(copy_modules(modules, folder, package)))


def _quickest_form(image: Path, package: str) -> bytes:
    """The bare ELF kernel if QEMU can enter it by PVH, since an emulated CPU spends seconds on undoing xz."""
    packed = image.read_bytes()
    if packed[0x202:0x206] != b"HdrS":
        raise BadInput(f"{package} is not a kernel for x86-64; {packages.OWN_KERNEL}")
    setup_bytes = (packed[0x1F1] + 1) * 512
    payload = packed[setup_bytes + struct.unpack_from("<I", packed, 0x248)[0] :]
    config = image.with_name(image.name.replace("vmlinuz", "config"))
    if payload.startswith(XZ_MAGIC) and config.is_file() and b"\nCONFIG_PVH=y" in config.read_bytes():
        return lzma.LZMADecompressor().decompress(payload)
    return packed
