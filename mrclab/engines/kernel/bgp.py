"""`routing: bgp`: FRR's daemons in each switch's namespace, with their files in the lab's folder."""

import json
import os
import shlex
import socket
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from mrclab.engines.kernel import frr, vty
from mrclab.engines.kernel.namespaces import Namespaces
from mrclab.errors import BadInput, LabError
from mrclab.model import addresses
from mrclab.model.edits import ManualEdit
from mrclab.model.graph import Node
from mrclab.model.layout import Layout
from mrclab.model.timers import BGP_TIMERS
from mrclab.model.topology import Topology

MAX_SWITCHES = 128
CONVERGENCE_TIMEOUT_S = 60.0
_TIMEOUT_S = 15.0  # after a heal, before daemons that have not found their routes again are restarted
_SPINE_AS, _LEAF_AS = 65000, 4_200_000_000


def check_possible(topology: Topology) -> None:
    if (switches := topology.planes * (topology.leaves + topology.spines)) > MAX_SWITCHES:
        raise BadInput(f"routing: bgp runs FRR in every switch, {MAX_SWITCHES} at most, and this fabric has {switches}")
    for daemon in _daemons(topology):
        frr.program(daemon)


def _daemons(topology: Topology) -> list[str]:
    return ["zebra", *["bfdd"] * topology.bfd, "bgpd"]


class Routers:
    def __init__(self, layout: Layout, namespaces: Namespaces, lab_folder: Path) -> None:
        self._layout = layout
        self._namespaces = namespaces
        self._folder = lab_folder / "frr"

    def start(self) -> None:
        """Returns once every switch has all its routes, and every BFD session is up."""
        self._restart(self._layout.switches)
        if lack := self._wait(CONVERGENCE_TIMEOUT_S):
            raise LabError(f"BGP has not converged in {CONVERGENCE_TIMEOUT_S:.0f} s: {lack}")

    def edits(self, nodes: Iterable[Node]) -> list[ManualEdit]:
        """What has been done to these nodes' daemons since they started, with `vtysh` or otherwise."""
        found = []
        for switch in (node for node in nodes if node.kind != "host"):
            commands = []
            for daemon in _daemons(self._layout.topology):
                if (now := self._running_config(switch, daemon)) is None:
                    found.append(ManualEdit(switch.name, f"{daemon} was stopped", False))
                elif (first := self._first_config(switch, daemon)).exists():
                    commands += vty.changes(first.read_text(), now)
            if commands:
                found.append(ManualEdit(switch.name, self._vtysh(switch, commands), True))
        return found

    def restore(self, found: Iterable[ManualEdit], expect_routes: bool) -> None:
        """Undo what `edits` has found, by starting those switches' daemons afresh.

        `expect_routes` says that nothing else is wrong in the fabric. It then sees to it that all routes are back.
        """
        self._restart([self._layout.nodes[name] for name in dict.fromkeys(edit.node for edit in found)])
        if expect_routes and self._wait(_TIMEOUT_S):
            self.start()  # somebody has deleted routes behind FRR's back

    def lacking(self) -> Iterator[str]:
        """What the switches' kernels, and BFD, do not have yet."""
        for switch in self._layout.switches:
            counts = next_hops(self._namespaces, switch)
            for leaf in range(self._layout.topology.leaves):
                wanted = 1 if switch.kind == "spine" else self._layout.topology.spines * (leaf != switch.index)
                if (found := counts[addresses.leaf_prefix(leaf)]) < wanted:
                    yield f"{switch.name} has {found} of {wanted} next hops to leaf {leaf}"
            if self._layout.topology.bfd and self._bfd_sessions(switch) < len(_fabric_interfaces(switch)):
                yield f"{switch.name} has a BFD session that is not up"

    def _wait(self, timeout_s: float) -> str | None:
        deadline = time.monotonic() + timeout_s
        while (lack := next(self.lacking(), None)) and time.monotonic() < deadline:
            time.sleep(0.05)
        return lack

    def _restart(self, switches: Sequence[Node]) -> None:
        pool = ThreadPoolExecutor(2 * len(os.sched_getaffinity(0)))
        try:
            list(pool.map(self._launch, switches))
        finally:
            pool.shutdown(cancel_futures=True)

    def _launch(self, switch: Node) -> None:
        from mrclab.templating import render

        folder, is_leaf = self._folder / switch.name, switch.kind == "leaf"
        values = {
            "switch": switch,
            "timers": BGP_TIMERS,
            "bfd": self._layout.topology.bfd,
            "as_number": _LEAF_AS + switch.usid if is_leaf else _SPINE_AS + (switch.plane or 0),
            "router_id": f"10.0.{switch.usid >> 8}.{switch.usid & 0xFF}",
            "interfaces": _fabric_interfaces(switch),
            "prefix": addresses.leaf_prefix(switch.index) if is_leaf else None,
        }
        configs = {daemon: render(f"frr/{daemon}.conf.j2", **values) for daemon in _daemons(self._layout.topology)}
        frr.restart(self._namespaces, switch.name, folder, configs)
        for daemon in configs:
            if (config := self._running_config(switch, daemon)) is None:
                raise LabError(f"FRR's {daemon} does not answer on {switch.name}; see its log in {folder}")
            self._first_config(switch, daemon).write_text(config)

    def _first_config(self, switch: Node, daemon: str) -> Path:
        """Holds the configuration in the daemon's own words, which leave out defaults and reorder the template's."""
        return self._folder / switch.name / f"{daemon}.first"

    def _running_config(self, switch: Node, daemon: str) -> str | None:
        try:
            return vty.ask(self._folder / switch.name / f"{daemon}.vty", "show running-config")
        except OSError:
            return None

    def _vtysh(self, switch: Node, commands: list[str]) -> str:
        """It asks which lab it is run in, since a saved script may be run in another."""
        folder = f"{self._folder.parents[1]}/$(basename $(ip netns identify) -{switch.name})/frr/{switch.name}"
        return f"vtysh --vty_socket {folder} " + " ".join(f"-c {shlex.quote(command)}" for command in commands)

    def _bfd_sessions(self, switch: Node) -> int:
        """Those that are up, and have left the slow timers with which BFD starts."""
        try:
            peers = json.loads(vty.ask(self._folder / switch.name / "bfdd.vty", "show bfd peers json"))
        except (OSError, ValueError):
            return 0
        return sum(p["status"] == "up" and p["remote-transmit-interval"] == BGP_TIMERS.bfd_interval_ms for p in peers)


def next_hops(namespaces: Namespaces, switch: Node) -> Counter[str]:
    """How many the switch's kernel has for each prefix."""
    with namespaces.inside(switch.name):
        rows = [line.split() for line in Path("/proc/thread-self/net/ipv6_route").read_text().splitlines()]
    return Counter(f"{socket.inet_ntop(socket.AF_INET6, bytes.fromhex(r[0]))}/{int(r[1], 16)}" for r in rows)


def _fabric_interfaces(switch: Node) -> list[str]:
    return [interface for interface, port in switch.ports.items() if port.peer.node.kind != "host"]
