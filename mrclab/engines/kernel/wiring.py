"""Brings the kernel's cables, routes and queues into line with the model and its faults."""

import errno
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

from mrclab.engines.kernel.held import HeldEntries
from mrclab.engines.kernel.namespaces import Namespaces
from mrclab.errors import LabError
from mrclab.model.configs import node_config, port_config
from mrclab.model.effects import Effects
from mrclab.model.graph import Node, Port
from mrclab.model.layout import Layout
from switch_agent import edits, entries, messages, netlink, node, repair, tunables
from switch_agent.config import NodeConfig, SwitchError
from switch_agent.datapath import Datapath
from switch_agent.edits import Edit


class KernelRefused(LabError):
    pass


class Wiring:
    def __init__(self, layout: Layout, namespaces: Namespaces, datapath: Datapath, dataplane: str) -> None:
        self._layout = layout
        self._namespaces = namespaces
        self._datapath = datapath
        self._dataplane = dataplane
        self._held = HeldEntries(namespaces.folder)

    def build(self, cabled: bool) -> None:
        """`cabled`: somebody else has made the veths, with the model's names and indexes."""
        healthy = Effects()
        if not cabled:
            self._plug([link.lower for link in self._layout.links], healthy)
        for each in self._layout.nodes.values():
            with self._at(each):
                if cabled:
                    tunables.apply_sysctls(each.kind != "host", each.ports)
                node.program(self._config(each, healthy), self._datapath)

    def change(self, before: Effects, after: Effects) -> None:
        ports = self._layout.ports
        touched = [ports[port_id] for port_id in {*before.ports, *after.ports, *before.miswired, *after.miswired}]
        moved = [port for port in touched if before.peer(port) is not after.peer(port)]
        for each, ifindexes in _by_node([*moved, *(p for p in touched if before.of(p).up > after.of(p).up)]).items():
            self._hold(each, ifindexes)
        self._replug(moved, after)
        for each, ifindexes in _by_node(moved).items():
            self._program_ports(each, ifindexes, after)
        for each in dict.fromkeys(port.node for port in touched if before.of(port) != after.of(port)):
            with self._at(each):
                node.update(self._config(each, before), self._config(each, after), self._datapath)
        raised = (port for port in touched if after.of(port).up and (port in moved or not before.of(port).up))
        for each, ifindexes in _by_node(raised).items():
            self._give_back(each, ifindexes, after)

    def edits(self, nodes: Iterable[Node], effects: Effects) -> dict[Node, list[Edit]]:
        """What has been done to these nodes by hand."""
        found = {}
        for each in nodes:
            with self._at(each):
                found[each] = edits.find(self._config(each, effects), self._held.load(each.name))
        return found

    def restore(self, found: Mapping[Node, list[Edit]], effects: Effects) -> None:
        """Undo what `edits` has found, and whatever else has been done to those nodes, but for `effects`."""
        missing = list[Port]()
        for each in found:
            config = self._config(each, effects)
            with self._at(each):
                repair.undo(config, found[each])
                peer_ifindexes = repair.cable_ends(config)
            missing += (p for p in each.ports.values() if peer_ifindexes.get(p.interface) != effects.peer(p).ifindex)
        missing += [effects.peer(port) for port in missing]
        bystanders = _by_node(port for port in missing if port.node not in found)
        for each, ifindexes in bystanders.items():
            self._hold(each, ifindexes)
        self._replug(missing, effects)
        for each in found:
            config, down = self._config(each, effects), _down(each, effects)
            planned = entries.parse(node.planned_entries(config)) if down else []
            self._held.save(each.name, (entry for entry in planned if entry.uses(down)))
            with self._at(each):
                node.program(config, self._datapath)
        for each, ifindexes in bystanders.items():
            self._program_ports(each, ifindexes, effects)
            self._give_back(each, ifindexes - _down(each, effects), effects)

    def is_reshaped(self, port: Port, effects: Effects) -> bool:
        with self._at(port.node):
            return repair.is_reshaped(port_config(self._layout.topology, port, effects))

    def _hold(self, each: Node, ifindexes: set[int]) -> None:
        """Before these ports are set down or unplugged. One that has nothing left to lose is given the plan's."""
        held = self._held.load(each.name)
        with self._at(each):
            whole = entries.overlay(entries.read(), held)
        if bare := ifindexes - {hop.ifindex for entry in whole if entry.is_neighbour for hop in entry.hops}:
            planned = entries.parse(node.planned_entries(self._config(each, Effects())))
            whole = entries.overlay(whole, [entry for entry in planned if entry.uses(bare)])
        earlier = set(held)
        self._held.save(each.name, (entry for entry in whole if entry.uses(ifindexes) or entry in earlier))

    def _give_back(self, each: Node, ifindexes: set[int], effects: Effects) -> None:
        held, down = self._held.load(each.name), _down(each, effects)
        with self._at(each):
            entries.give_back(held, ifindexes, down)
        self._held.save(each.name, (entry for entry in held if entry.uses(down)))

    def _program_ports(self, each: Node, ifindexes: set[int], effects: Effects) -> None:
        config = self._config(each, effects)
        with self._at(each):
            node.program_ports(config, self._datapath, [port for port in config.ports if port.ifindex in ifindexes])

    def _replug(self, ports: list[Port], effects: Effects) -> None:
        """`ports` has both ends of each cable."""
        for port in ports:
            with self._at(port.node):
                netlink.send([messages.delete_link(port.ifindex)], tolerate=[errno.ENODEV])
            self._datapath.empty_queue(port.id)
        self._plug([port for port in dict.fromkeys(ports) if port is port.link.lower], effects)

    def _plug(self, lower_ends: list[Port], effects: Effects) -> None:
        for port in lower_ends:
            peer = effects.peer(port)
            with self._at(port.node), self._namespaces.opened(peer.node.name) as far_side:
                netlink.send([messages.veth(port.interface, port.ifindex, peer.interface, peer.ifindex, far_side)])

    def _config(self, each: Node, effects: Effects) -> NodeConfig:
        return node_config(self._layout, each, self._dataplane, effects)

    @contextmanager
    def _at(self, each: Node) -> Iterator[None]:
        try:
            with self._namespaces.inside(each.name):
                yield
        except SwitchError as error:
            raise KernelRefused(f"{each.name}: {error}") from None


def _by_node(ports: Iterable[Port]) -> dict[Node, set[int]]:
    ifindexes: dict[Node, set[int]] = {}
    for port in ports:
        ifindexes.setdefault(port.node, set()).add(port.ifindex)
    return ifindexes


def _down(each: Node, effects: Effects) -> set[int]:
    return {port.ifindex for port in each.ports.values() if not effects.of(port).up}
