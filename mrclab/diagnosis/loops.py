"""The routes that probes take through one plane, and the parts that each of them crosses.

Every route is a loop, since a NIC hears only its own probes:

    host, leaf, host                                   the host's link and its leaf
    host, leaf, spine, leaf, host                      an uplink and a spine as well
    host, leaf, spine, far leaf, spine, leaf, host     a leaf without its hosts' links, and each uplink one way only
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np
from numpy.typing import NDArray

from mrclab.model.addresses import usid_address
from mrclab.model.layout import Layout, Node, Port

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

_WITNESSES = 2  # hosts that probe each uplink from below, and from afar: one bad host link must not hide it
_FEW_TOURS = 48  # a plane with no more long loops than this gets them all


@dataclass(frozen=True)
class Loop:
    host: str
    address: str
    ports: tuple[Port, ...]  # those that it leaves by


@dataclass(frozen=True)
class Suspect:
    """A link, one direction of an uplink, a switch, or the whole plane."""

    target: str
    one_way_from: str | None = None


def loop_through(layout: Layout, host: Node, switches: Sequence[Node]) -> Loop:
    plane = switches[0].plane or 0
    ports = tuple(_port_towards(near, far) for near, far in pairwise([host, *switches, host]))
    return Loop(host.name, usid_address([*(each.usid for each in switches), layout.usid(host, plane)]), ports)


def _port_towards(near: Node, far: Node) -> Port:
    return near.ports[f"p{far.plane}" if near.kind == "host" else far.name.rpartition("-")[2]]


class PlaneLoops:
    """`crossings[loop, suspect]` is how often the one crosses the other."""

    def __init__(self, layout: Layout, plane: int) -> None:
        self.plane = plane
        self.loops = [loop_through(layout, host, switches) for host, switches in dict.fromkeys(_routes(layout, plane))]
        links = [link for link in layout.links if link.plane == plane]
        uplinks = [link for link in links if link.lower.node.kind == "leaf"]
        # Where two fit the answers alike, the earlier is named. A loop crosses a host's link both ways or not at all.
        self.suspects = [Suspect(link.name) for link in links]
        self.suspects += [Suspect(switch.name) for switch in (*layout.leaves[plane], *layout.spines[plane])]
        self.suspects += [Suspect(link.name, port.node.name) for link in uplinks for port in link.ports]
        # With fewer leaves, naming them all says as much.
        self.suspects += [Suspect(f"p{plane}")] if layout.topology.leaves > 2 else []
        self.whole = np.array([suspect.one_way_from is None for suspect in self.suspects])
        columns = {suspect: column for column, suspect in enumerate(self.suspects)}
        self.crossings = np.zeros((len(self.loops), len(self.suspects)), np.int8)
        for row, loop in enumerate(self.loops):
            for port in loop.ports:
                for part in (Suspect(port.link.name), Suspect(port.link.name, port.node.name), Suspect(port.node.name)):
                    if part in columns:
                        self.crossings[row, columns[part]] += 1
        self.crossings[:, [suspect.target == f"p{plane}" for suspect in self.suspects]] = 1
        self.crosses = self.crossings > 0

    def crossed_by(self, loops: Mask) -> Mask:
        """The suspects that any of these loops crosses."""
        return np.asarray(self.crosses[loops].any(axis=0))

    def other_targets(self, column: int, rivals: Mask) -> tuple[str, ...]:
        names = dict.fromkeys(self.suspects[rival].target for rival in np.flatnonzero(rivals))
        return tuple(name for name in names if name != self.suspects[column].target)


def _routes(layout: Layout, plane: int) -> Iterator[tuple[Node, tuple[Node, ...]]]:
    leaves, spines = layout.leaves[plane], layout.spines[plane]
    below = [[port.peer.node for port in leaf.ports.values() if port.peer.node.kind == "host"] for leaf in leaves]
    for leaf, hosts in zip(leaves, below, strict=True):
        yield from ((host, (leaf,)) for host in hosts)
        for turn in range(max(_WITNESSES * len(spines), len(hosts))):
            yield hosts[turn % len(hosts)], (leaf, spines[turn // _WITNESSES % len(spines)], leaf)
    if len(layout.hosts) * (len(leaves) - 1) * len(spines) ** 2 <= _FEW_TOURS:
        for home, far, out, back in product(leaves, leaves, spines, spines):
            if far is not home:
                yield from ((host, (home, out, far, back, home)) for host in below[home.index])
    elif len(leaves) > 1:
        for far, out, witness in product(leaves, spines, range(_WITNESSES)):
            home = leaves[(far.index + 1 + (out.index + witness) % (len(leaves) - 1)) % len(leaves)]
            back = spines[(out.index + 1 + witness) % len(spines)]
            hosts = below[home.index]
            yield hosts[(_WITNESSES * out.index + witness) % len(hosts)], (home, out, far, back, home)
