"""A lab's network namespaces.

They are pinned on a tmpfs in the lab's own folder, and /run/netns gets symbolic links to them. So a link's target
says whose it is, whatever its name, and one unmount releases them all.
"""

import os
import socket
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mrclab.engines.kernel import syscalls
from mrclab.errors import BadInput, LabError, Unsupported

IP_NETNS = Path("/run/netns")
_CURRENT = "/proc/thread-self/ns/net"


@contextmanager
def _returning() -> Iterator[None]:
    home = os.open(_CURRENT, os.O_RDONLY)
    try:
        yield
    finally:
        syscalls.set_network_namespace(home)
        os.close(home)


@contextmanager
def scratch_namespace() -> Iterator[None]:
    """Puts the calling thread in a new namespace, which ends with the block unless it is pinned."""
    try:
        with _returning():  # going nowhere and back shows whether this process may change namespaces at all
            pass
    except OSError as error:
        raise Unsupported(f"cannot use namespaces: {error.strerror}; run a container with --privileged") from None
    with _returning():
        try:
            syscalls.unshare(syscalls.CLONE_NEWNET)
        except OSError as error:
            raise Unsupported(f"cannot make a network namespace: {error.strerror}") from None
        yield


class Namespaces:
    def __init__(self, lab: str, folder: Path) -> None:
        self._lab = lab
        self.folder = folder
        self._pins = folder / "netns"

    def name(self, node: str) -> str:
        """As `ip netns` shows it."""
        return f"{self._lab}-{node}"

    def path(self, node: str) -> Path:
        return self._pins / node

    def nodes(self) -> list[str]:
        return os.listdir(self._pins) if self._pins.is_dir() else []

    def prepare(self, nodes: Iterable[str]) -> None:
        for node in nodes:
            if os.path.lexists(IP_NETNS / self.name(node)):
                raise BadInput(f"a namespace named {self.name(node)} exists and is not this lab's; use another --name")
        IP_NETNS.mkdir(exist_ok=True)
        self._pins.mkdir()
        try:
            syscalls.mount("mrclab", self._pins, "tmpfs")
            syscalls.mount("none", self._pins, flags=syscalls.MS_PRIVATE)
        except OSError as error:
            raise Unsupported(f"cannot mount: {error.strerror}; run a container with --privileged") from None

    def pin(self, node: str, pid: int | None = None) -> None:
        """Make the calling thread's namespace, or that of a process, the node's."""
        self.path(node).touch()
        syscalls.mount(_CURRENT if pid is None else f"/proc/{pid}/ns/net", self.path(node), flags=syscalls.MS_BIND)
        (IP_NETNS / self.name(node)).symlink_to(self.path(node))

    @contextmanager
    def opened(self, node: str) -> Iterator[int]:
        if not self.exists(node):
            raise LabError(f"the namespace {self.name(node)} is gone; take the lab down and bring it up again")
        fd = os.open(self.path(node), os.O_RDONLY)
        try:
            yield fd
        finally:
            os.close(fd)

    def exists(self, node: str) -> bool:
        try:
            return self.path(node).stat().st_dev == os.stat(_CURRENT).st_dev
        except OSError:
            return False

    @contextmanager
    def inside(self, node: str) -> Iterator[None]:
        """Moves the calling thread. Sockets and processes that it makes there stay there."""
        with self.opened(node) as fd, _returning():
            syscalls.set_network_namespace(fd)
            yield

    def move_in(self, node: str, hosts_file: Path) -> None:
        """For good, and with the node's own /sys, host name and /etc/hosts, which nothing outside sees."""
        with self.opened(node) as fd:
            syscalls.set_network_namespace(fd)
        syscalls.unshare(syscalls.CLONE_NEWNS | syscalls.CLONE_NEWUTS)
        syscalls.mount("none", "/", flags=syscalls.MS_SLAVE | syscalls.MS_REC)
        socket.sethostname(node)
        for arguments in (("sysfs", "/sys", "sysfs", 0), (str(hosts_file), "/etc/hosts", "none", syscalls.MS_BIND)):
            with suppress(OSError):  # conveniences, which some containers forbid
                syscalls.mount(*arguments)

    def identities(self) -> set[str]:
        """What /proc/PID/ns/net reads for a process in the lab."""
        return {f"net:[{self.path(node).stat().st_ino}]" for node in self.nodes() if self.exists(node)}

    def release(self) -> None:
        for link in IP_NETNS.iterdir() if IP_NETNS.is_dir() else ():
            with suppress(OSError):  # not a link, or another lab has just removed it
                if link.readlink().parent == self._pins:
                    link.unlink()
        with suppress(OSError):
            syscalls.detach(self._pins)
