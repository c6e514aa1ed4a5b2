"""Any of our topologies as a Mininet `Topo`, with the nodes and links that it is made of."""

import os
from collections.abc import Mapping
from typing import Any

from mininet.link import Intf, Link
from mininet.node import Host, Node, Switch
from mininet.topo import Topo

from mrclab.errors import LabError
from mrclab.model.layout import Layout
from mrclab.model.topology_file import TopologySource, load_topology


class FabricTopo(Topo):
    """`FabricTopo("tiny", {"link_rate": "20mbit"})` takes what `Lab.up` takes. Names are those of the model."""

    def build(self, topology: TopologySource = "default", settings: Mapping[str, object] | None = None) -> None:
        fabric = load_topology(topology, settings)
        self.layout = Layout(fabric.slowed(fabric.needed_slowdown))
        for host in self.layout.hosts:
            self.addHost(host.name, cls=FabricHost, ip=self.layout.address(host))
        for switch in self.layout.switches:
            self.addSwitch(switch.name, cls=FabricSwitch, inNamespace=True, dpid=f"{switch.usid:x}")
        for link in self.layout.links:
            lower, upper = link.ports
            ends = {"intfName1": lower.interface, "intfName2": upper.interface}
            self.addLink(
                lower.node.name, upper.node.name, cls=IndexedLink, ifindexes=(lower.ifindex, upper.ifindex), **ends
            )


class _Shell(Node):
    """A node that says so when its shell has ended. Mininet's own would wait for it for ever."""

    waiting: bool

    def startShell(self, mnopts: str | None = None) -> None:
        super().startShell(mnopts)
        # With the shell as the only holder of its terminal, reading fails once it is gone.
        with open(os.devnull) as nothing:
            os.dup2(nothing.fileno(), self.slave, inheritable=False)

    def read(self, size: int = 1024) -> Any:
        try:
            return super().read(size)
        except OSError:
            self.waiting = False
            raise LabError(f"the shell of {self.name} has ended; use 'mrclab exec {self.name} -- CMD'") from None


class FabricHost(_Shell, Host):
    def config(self, **parameters: object) -> dict[str, object]:
        """Mininet would give it an IPv4 address, and bring a port up before the agents have set it up."""
        return {}


class FabricSwitch(_Shell, Switch):
    """A namespace whose kernel forwards: no Open vSwitch, and no controller."""

    def start(self, controllers: object) -> None:
        pass

    def connected(self) -> bool:
        return True


class FabricPort(Intf):
    def config(self, **parameters: object) -> dict[str, object]:
        """It stays down until it is programmed."""
        return {}

    def IP(self) -> str | None:
        """A host has one address, on lo, for all of its ports. A switch has none."""
        address: str | None = self.node.params.get("ip")
        return address

    updateIP = IP

    def status(self) -> str:
        shown, _, missing = self.node.pexec(["ip", "-oneline", "link", "show", "dev", self.name])
        return "MISSING" if missing else "OK" if "LOWER_UP" in shown else "DOWN"


class IndexedLink(Link):
    """A veth pair with the model's interface indexes, by which the agents know their ports."""

    def __init__(self, node1: Node, node2: Node, ifindexes: tuple[int, int], **options: object) -> None:
        self._ifindexes = ifindexes
        super().__init__(node1, node2, **options | {"intf": FabricPort, "addr1": None, "addr2": None})

    def makeIntfPair(
        self, name1: str, name2: str, addr1: None, addr2: None, node1: Node, node2: Node, deleteIntfs: bool
    ) -> None:
        near, far = (
            f"name {name} index {ifindex} numtxqueues 1 numrxqueues 1"
            for name, ifindex in zip((name1, name2), self._ifindexes, strict=True)
        )
        if complaint := node1.cmd(f"ip link add {near} type veth peer {far} netns {node2.pid}"):
            raise LabError(f"cannot cable {node1.name} to {node2.name}: {complaint.strip()}")

    def __str__(self) -> str:
        return f"{self.intf1.node}:{self.intf1}<->{self.intf2.node}:{self.intf2}"
