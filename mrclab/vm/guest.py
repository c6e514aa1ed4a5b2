"""What one guest is made of, and what it runs."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from mrclab.errors import BadInput

MAX_CPUS = 255
MIN_MEMORY_MIB = 256
MAX_PORT = 65535


@dataclass(frozen=True, kw_only=True)
class Guest:
    """`root` is the host folder that the guest sees as `/` and cannot change. It needs only `/bin/sh`.

    `workdir` is a path in the guest. `shared`, if given, is the host folder that is mounted there, writable.
    `cached` is a folder below it, as a relative path, that is faster because the guest misses the host's changes.
    `visible` are further host folders, which the guest sees where the host has them, and cannot change either.
    `forwards` pairs a TCP port on the host's loopback with the one on the guest's that it leads to.
    """

    root: Path
    command: tuple[str, ...]
    environment: Mapping[str, str]
    workdir: Path
    shared: Path | None
    cached: Path | None = None
    visible: tuple[Path, ...] = ()
    cpus: int
    memory_mib: int
    forwards: tuple[tuple[int, int], ...] = ()

    def __post_init__(self) -> None:
        if not 1 <= self.cpus <= MAX_CPUS:
            raise BadInput(f"the guest cannot have {self.cpus} CPUs; give it from 1 to {MAX_CPUS}")
        if self.memory_mib < MIN_MEMORY_MIB:
            raise BadInput(f"the guest cannot boot in {self.memory_mib} MiB; give it at least {MIN_MEMORY_MIB}")
        for port in (port for pair in self.forwards for port in pair):
            if not 1 <= port <= MAX_PORT:
                raise BadInput(f"there is no port {port} to forward; give one from 1 to {MAX_PORT}")
        if len(dict(self.forwards)) != len(self.forwards):
            raise BadInput("a port of the host is forwarded twice; give each one once")
        for word in self.command:
            if "\0" in word:
                raise BadInput(f"the argument {word!r} holds a NUL, which no program can receive; remove it")
        if self.workdir in (Path("/dev"), Path("/run")) or self.workdir.parts[1:2] in (("proc",), ("sys",)):
            raise BadInput(f"{self.workdir} cannot be shared, as the guest has its own; run from another folder")
