"""A Mininet network that the lab's agents program."""

import resource
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, Self

from mininet.log import output
from mininet.net import Mininet
from mininet.node import Node

from mrclab.engines.kernel import trials
from mrclab.engines.kernel.build import build
from mrclab.engines.kernel.folder import require_root
from mrclab.engines.kernel.namespaces import scratch_namespace
from mrclab.engines.names import lab_name
from mrclab.errors import BadInput, LabError, Unsupported
from mrclab.lab import Lab
from mrclab.mininet.iperf import measure
from mrclab.mininet.topo import FabricTopo

_PACKAGES = {"mnexec": "mininet", "ifconfig": "net-tools", "ip": "iproute2", "ping": "iputils-ping"}


@contextmanager
def machine_limits_untouched() -> Iterator[None]:
    """The first `Mininet()` of a process raises a dozen machine-wide sysctls, unless it thinks that this is done."""
    before, Mininet.inited = Mininet.inited, True
    try:
        yield
    finally:
        Mininet.inited = before


class FabricNet(Mininet):
    """`start` has Mininet make the nodes and links, and programs them as `mrclab up` does. Then `lab` is the `Lab`.

    As a context manager it starts and stops itself.
    """

    built: bool

    def __init__(self, topo: FabricTopo, *, name: str | None = None, dataplane: str = "auto") -> None:
        self._name = lab_name(name)
        _check_machine()
        self._dataplane = trials.choose_dataplane(dataplane)
        self._lab: Lab | None = None
        with machine_limits_untouched():
            super().__init__(topo, controller=None, build=False)

    @property
    def lab(self) -> Lab:
        if self._lab is None:
            raise LabError("this network is not running; call start() first")
        return self._lab

    def start(self) -> None:
        """Leaves a network that is ready, or nothing."""
        if self._lab is not None:
            return
        _allow_open_files(3 * len(self.topo.layout.nodes) + 1024)
        try:
            super().start()
            pids = {name: self[name].pid for name in self.topo.layout.nodes}
            build(self._name, self.topo.layout.topology, self._dataplane, private=True, adopt=pids)
            self._lab = Lab(self._name)
        except BaseException as error:
            self.stop()
            if isinstance(error, OSError):
                raise Unsupported(f"Mininet cannot make its nodes, which need a terminal each: {error}") from None
            raise

    def stop(self) -> None:
        """The links end with their namespaces, which is far quicker than deleting them one by one."""
        if self._lab is not None:
            self._lab.down()
        self.stopXterms()
        for node in self.values():
            node.terminate()
        for made in (self.hosts, self.switches, self.links, self.nameToNode):
            made.clear()
        self._lab, self.built = None, False

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def stopXterms(self) -> None:
        """Mininet's own also kills, by name, the X11 tunnels of every other Mininet."""
        while self.terms:
            term = self.terms.pop()
            term.kill()
            term.wait()

    def configLinkStatus(self, src: str, dst: str, status: str) -> None:
        """As the lab's `down` fault, since an interface that is merely set up again has lost its routes."""
        near, far = self.lab.layout.node(src), self.lab.layout.node(dst)
        if status not in ("up", "down"):
            raise BadInput(f"a link can be set up or down, not '{status}'")
        if (port := next((port for port in near.ports.values() if port.peer.node is far), None)) is None:
            raise BadInput(f"no link joins {near.name} and {far.name}; 'net' lists the links")
        self.set_state(port.link.name, up=status == "up")

    def set_state(self, target: str, up: bool) -> None:
        """Take a link or a switch down, or bring it back."""
        if not up:
            self.lab.fault("down", target)
        elif not self.lab.heal(target, "down"):  # then it may have been set down by hand
            self.lab.restore(target)

    def iperf(
        self, hosts: Sequence[Node] | None = None, l4Type: str = "TCP", udpBw: str = "10M", seconds: int = 5, **_: Any
    ) -> list[str]:
        """With iperf3. Mininet's own speaks only IPv4, and begins by killing every iperf on the machine."""
        client, server = (host.name for host in hosts or (self.hosts[0], self.hosts[-1]))
        output(f"*** Iperf: testing {l4Type} bandwidth between {client} and {server}\n")
        result = measure(self.lab, client, server, seconds, udpBw if l4Type == "UDP" else None)
        output(f"*** Results: {result}\n")
        return result


def _check_machine() -> None:
    require_root()
    for program, package in _PACKAGES.items():
        if shutil.which(program) is None:
            raise Unsupported(f"Mininet needs {program}; run 'apt-get install --no-install-recommends {package}'")
    with scratch_namespace():  # where mnexec cannot make one, Mininet waits for its shell for ever
        pass


def _allow_open_files(wanted: int) -> None:
    """For this process alone."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (min(wanted, hard), hard))
