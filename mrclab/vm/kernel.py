"""Takes the kernel image and the few modules that the guest needs out of a Debian package."""

import hashlib
import lzma
import re
import struct
from dataclasses import dataclass
from pathlib import Path

from mrclab.model.errors import BadInput, Unsupported
from mrclab.vm import packages
from mrclab.vm.cache import cached, note

BOOT_MODULES = ("virtio_pci", "virtio_console", "9pnet_virtio", "9p", "overlay")
LAB_MODULES = ("veth", "dummy", "ifb", "sch_htb", "sch_ingress", "cls_bpf", "sch_netem", "cls_u32", "act_mirred")
MODULES = (*BOOT_MODULES, *LAB_MODULES, "tcp_diag")  # the last gives the counters of TCP traffic
XZ_MAGIC = b"\xfd7zXZ\0"


@dataclass(frozen=True)
class Kernel:
    image: Path
    modules: tuple[Path, ...]  # Each comes after those that it depends on.


def find_kernel(package: Path | None) -> Kernel:
    """The kernel in the file `package`, or else Debian's current one. Only the first call unpacks it."""

    def fill(folder: Path, scratch: Path) -> None:
        deb = package or packages.download(packages.default_kernel(), scratch)
        note(f"unpacking {deb.name}")
        _keep(packages.unpack(deb, scratch / "tree"), folder, deb.name)

    # The list of modules is part of the name, so that a release which needs more does not reuse an older entry.
    recipe = hashlib.sha256(" ".join(MODULES).encode()).hexdigest()[:8]
    entry = cached(f"kernel-{_digest(package) if package else 'debian'}-{recipe}", fill)
    return Kernel(entry / "image", tuple(entry / f"{name}.ko" for name in (entry / "order").read_text().split()))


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
    ordered = _in_load_order(modules, package)
    for name, code in ordered.items():
        (folder / f"{name}.ko").write_bytes(code)
    (folder / "order").write_text("\n".join(ordered))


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


def _in_load_order(modules: Path, package: str) -> dict[str, bytes]:
    # The package has no modules.dep, which is made on installation. Each module names its own dependencies.
    files = {_module_name(path.name): path for pattern in ("*.ko", "*.ko.xz") for path in modules.rglob(pattern)}
    built_in = {_module_name(line) for path in modules.glob("modules.builtin") for line in path.read_text().split()}
    ordered: dict[str, bytes] = {}

    def add(name: str) -> None:
        if name in ordered or name in built_in:
            return
        if name not in files:
            raise Unsupported(
                f"{package} has no module {name}, plain or xz-compressed; "
                "use Debian's standard linux-image-VERSION-amd64, not the cloud flavour"
            )
        code = files[name].read_bytes()
        if code.startswith(XZ_MAGIC):
            code = lzma.decompress(code)
        if depends := re.search(rb"depends=([\w,-]+)\0", code):
            for dependency in depends[1].decode().split(","):
                add(_module_name(dependency))
        ordered[name] = code

    for name in MODULES:
        add(name)
    return ordered


def _module_name(path: str) -> str:
    return Path(path).name.partition(".")[0].replace("-", "_")
