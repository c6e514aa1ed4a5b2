"""Copies a kernel's networking modules out of its package, with the index that modprobe needs to load them.

A package has no such index, which is made on installation. Each module names its own dependencies and aliases.
"""

import lzma
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from mrclab.errors import Unsupported

# These are loaded from the initramfs. The first five reach the host's files, where all the others lie. The last two
# would make spare interfaces if they were loaded on demand.
BOOT_MODULES = ("virtio_pci", "virtio_console", "9pnet_virtio", "9p", "overlay", "dummy", "ifb")
# Below the package's kernel/: every protocol and virtual link, and the checksums that they ask for by name.
ON_DEMAND = ("net/**/*", "drivers/net/*", "drivers/net/bonding/*", "drivers/net/vxlan/*", "crypto/crc32*")
_SUFFIXES = (".ko", ".ko.xz")


def copy_modules(source: Path, folder: Path, package: str) -> list[str]:
    """Fill `folder` from a package's /lib/modules/RELEASE. Returns the modules to load at boot, in order."""
    files = {_name(path): path for path in source.rglob("*") if path.name.endswith(_SUFFIXES)}
    built_in = {_name(Path(line)) for path in source.glob("modules.builtin") for line in path.read_text().split()}
    needs: dict[str, list[str]] = {}  # Each module's list has a dependency after those that it depends on.
    aliases: list[str] = []

    def add(name: str) -> None:
        if name in needs or name in built_in:
            return
        if name not in files:
            raise Unsupported(
                f"{package} has no module {name}, plain or xz-compressed; "
                "use Debian's standard linux-image-VERSION-amd64, not the cloud flavour"
            )
        code = files[name].read_bytes()
        if files[name].suffix == ".xz":
            code = lzma.decompress(code)
        (folder / f"{name}.ko").write_bytes(code)
        aliases.extend(f"alias {alias} {name}\n" for alias in _info(code, "alias"))
        direct = [_name(Path(each)) for names in _info(code, "depends") for each in names.split(",")]
        for dependency in direct:
            add(dependency)
        needs[name] = _in_load_order(direct, needs)

    found = (path for pattern in ON_DEMAND for path in source.glob(f"kernel/{pattern}"))
    for name in (*BOOT_MODULES, *(_name(path) for path in found if path.name.endswith(_SUFFIXES))):
        add(name)
    # modprobe loads a line's dependencies from the right.
    lines = (" ".join([f"{name}.ko:", *(f"{each}.ko" for each in reversed(needs[name]))]) + "\n" for name in needs)
    (folder / "modules.dep").write_text("".join(lines))
    (folder / "modules.alias").write_text("".join(aliases))
    return _in_load_order(BOOT_MODULES, needs)


def _in_load_order(names: Iterable[str], needs: Mapping[str, Sequence[str]]) -> list[str]:
    """The modules and all that they need, less those that are built in."""
    return [*dict.fromkeys(each for name in names if name in needs for each in (*needs[name], name))]


def _info(code: bytes, key: str) -> list[str]:
    """The values of one key in a module's .modinfo, which is a run of `key=value` strings."""
    return [value.decode() for value in re.findall(rb"%b=([!-~]+)\0" % key.encode(), code) if b"%" not in value]


def _name(path: Path) -> str:
    return path.name.partition(".")[0].replace("-", "_")
