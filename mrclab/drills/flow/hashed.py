"""Routes RoCE's QPs over the very links that the packet engines' switches would hash them onto."""

from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mrclab.drills.flow.arrays import Flags, Numbers, Values, sums
from mrclab.drills.flow.ports import DOWN, UP, Fabric, Ports
from mrclab.drills.flow.routes import Part, Routes, joined, slow_senders
from mrclab.model.ecmp import hash_salt, mixed
from mrclab.model.layout import layout_of
from mrclab.model.shapes.wiring import Place
from nic_agent.codec import wire

_CHUNK = 8_000_000  # choices at a time
_NOWHERE = -1  # in the place of a port, for a step that a QP does not take
Words = NDArray[np.uint32]


class Qps(NamedTuple):
    pair: Numbers
    share: Values  # of its pair's bytes
    plane: Numbers
    udp_port: Numbers  # its source port


class Hasher:
    """A transfer's messages take turns over its QPs, so they all go at the pace of the slowest."""

    def __init__(self, fabric: Fabric, sources: Numbers, destinations: Numbers, qps: Qps) -> None:
        self._fabric, self._qps, self._pair_sources = fabric, qps, sources
        self._sources, self._destinations = sources[qps.pair], destinations[qps.pair]
        self._salts = [
            np.array(
                [
                    [hash_salt(fabric.topology.ecmp_seed, Place(level, plane, n).name) for n in range(tier.size)]
                    for plane in range(fabric.planes)
                ],
                np.uint32,
            )
            for level, tier in enumerate(fabric.tiers)
        ]

    def route(self, ports: Ports) -> Routes:
        qps, count, knowledge = self._qps, len(self._pair_sources), _Knowledge(ports)
        path = self._walk(self._sources, self._destinations, knowledge)
        steps, places = np.nonzero(path != _NOWHERE)
        is_used = np.zeros(len(ports.rate_bps), bool)
        is_used[ids := path[steps, places]] = True
        at_sender = np.zeros(len(is_used), bool)
        at_sender[path[0]] = True
        resources = (np.cumsum(is_used) - 1)[ids]
        layout, used = layout_of(self._fabric.topology), np.flatnonzero(is_used)

        def link_name(resource: int) -> str:
            return f"the link {layout.port_at(int(used[resource])).name}"

        parts = [Part(qps.pair[places], resources, qps.share[places], ports.rate_bps[used], at_sender[used], link_name)]
        parts.append(slow_senders(self._pair_sources, ports.slowness, self._fabric.topology.line_rate_bps or 0))
        usage, capacity_bps, at_sender, name = joined(parts, count)
        blocked, loss = np.zeros(count, bool), np.zeros(count)
        if ports.has("dead"):  # acknowledgements are hashed for themselves
            both = np.concatenate([path, self._walk(self._destinations, self._sources, knowledge)])
            blocked[qps.pair[(ports.flags("dead")[both] & (both != _NOWHERE)).any(axis=0)]] = True
        if ports.has("loss"):
            spared = np.where(path == _NOWHERE, 1, 1 - ports.loss[path]).prod(axis=0)
            loss = sums(qps.pair, qps.share * (1 - spared), count)

        def port_bits(sent_bits: Values) -> Values:
            found = np.zeros(len(is_used))
            found[is_used] = (sent_bits @ usage)[: is_used.sum()]
            return found

        return Routes(
            usage,
            capacity_bps,
            at_sender,
            name,
            blocked,
            loss,
            np.zeros(count),
            np.zeros(count, bool),
            port_bits,
            lambda port: int((ids == port).sum()),
        )

    def ports_taken(self, ports: Ports) -> tuple[Qps, Numbers, Numbers]:
        """By step and QP, the ids of the ports that its data leaves by, and its acknowledgements; or else -1."""
        knowledge, ends = _Knowledge(ports), (self._sources, self._destinations)
        return self._qps, self._walk(*ends, knowledge), self._walk(*ends[::-1], knowledge)

    def _walk(self, sources: Numbers, destinations: Numbers, knowledge: "_Knowledge") -> Numbers:
        """The ids of the ports that each QP leaves by, with a row for each step."""
        fabric, plane, top = self._fabric, self._qps.plane, len(self._fabric.stages)
        meeting, far = fabric.meeting(sources, destinations), fabric.blocks(destinations)
        words, base = self._words(sources, destinations), plane * fabric.wiring.plane_links
        path, switch = np.full((2 * top + 3, len(sources)), _NOWHERE), fabric.leaf[sources]
        path[0], path[1] = 2 * (base + sources) + UP, 2 * (base + destinations) + DOWN

        def choose(level: int, at: Numbers, first: Numbers, count: int, way: int) -> Numbers:
            """Among so many links from `first` on, each of which has an equal range of the hash."""
            if count == 1:
                return first
            value = mixed(self._salts[level][plane[at], switch[at]], [word[at] for word in words]).astype(np.int64)
            choice: Numbers = value * count >> 32
            for part in np.array_split(np.arange(len(at)), 1 + len(at) * count // _CHUNK) if knowledge.matters else ():
                live = knowledge.live(level, way, first[part], switch[at[part]], far[0][at[part]], meeting[at[part]])
                part, live = part[some := ~live.all(axis=1)], live[some]
                choice[part] = (
                    live.cumsum(axis=1, dtype=np.int32) > (value[part] * live.sum(axis=1) >> 32)[:, None]
                ).argmax(axis=1)
            return first + choice

        for level, stage in enumerate(fabric.stages):
            at, count, above = np.flatnonzero(meeting > level), stage.fan * stage.parallel, fabric.tiers[level + 1]
            link = choose(level, at, (first := base[at] + stage.first) + switch[at] * count, count, UP)
            block, place = np.divmod((link - first) // stage.parallel, above.width)
            path[2 + 2 * level, at] = 2 * link + UP
            switch[at] = block * above.blocks // fabric.tiers[level].blocks * above.width + place
        if len(at := np.flatnonzero(meeting > top)):
            site, place = np.divmod(switch[at], fabric.tiers[top].width)
            ids = fabric.by_sites(np.arange(len(fabric.healthy_bps)))
            path[-1, at] = ids[plane[at], site * fabric.topology.sites + far[top][at], place]
        for level, stage in reversed([*enumerate(fabric.stages)]):
            at, width = np.flatnonzero(meeting > level), fabric.tiers[level + 1].width
            switch[at] = far[level + 1][at] * width + switch[at] % width
            joint = far[level][at] * width + switch[at] % width
            link = choose(level + 1, at, base[at] + stage.first + joint * stage.parallel, stage.parallel, DOWN)
            path[3 + 2 * level, at], switch[at] = 2 * link + DOWN, joint // stage.fan
        return path

    def _words(self, sources: Numbers, destinations: Numbers) -> list[Any]:
        """What a switch reads of a packet, in its own byte order."""

        def swapped(short: Any) -> Words:
            return np.asarray(short, np.uint16).byteswap().astype(np.uint32)

        leaf, leaf_port, ports = (
            self._fabric.leaf,
            self._fabric.leaf_port + 1,
            swapped(self._qps.udp_port) | swapped(wire.UDP_PORT) << 16,
        )
        ends = (
            swapped(leaf[sources]) << 16,
            swapped(leaf_port[sources]) << 16,
            swapped(leaf[destinations]),
            swapped(leaf_port[destinations]),
        )
        return [np.full(len(sources), wire.NEXT_UDP, np.uint32), ports, *ends]


class _Knowledge:
    """Which of its ports a switch would use."""

    def __init__(self, ports: Ports) -> None:
        self._ports, self._fabric = ports, ports.fabric
        self.matters = ports.has("shunned", "withdrawn", "denied")
        self._onward = cache(self._find_onward)

    def live(self, level: int, way: int, first: Numbers, switch: Numbers, leaf: Numbers, meeting: Numbers) -> Flags:
        """For each QP, which of the links from `first` on lead to its `leaf`. If none does, all count."""
        fabric = self._fabric
        stage = fabric.stages[level - way]
        count = stage.parallel if way == DOWN else stage.fan * stage.parallel
        live: Flags = np.lib.stride_tricks.sliding_window_view(self._usable[way::2], count)[first]
        if way == UP and self._ports.has("withdrawn", "denied"):
            plane, width = first // fabric.wiring.plane_links, fabric.tiers[level].width
            for turn in np.unique(top := np.minimum(meeting, len(fabric.stages))):
                at, onward = np.flatnonzero(top == turn), self._onward(level, int(turn))
                live[at] &= np.repeat(onward[plane[at], leaf[at], switch[at] % width], stage.parallel, axis=1)
        return live | ~live.any(axis=1, keepdims=True)

    def _find_onward(self, level: int, turn: int) -> Any:
        """By plane, leaf, a switch's place and its neighbour above: whether that leads to one that reaches the leaf."""
        below, fabric = self._reaches[turn], self._fabric
        return below.reshape(*below.shape[:2], fabric.tiers[level].width, fabric.stages[level].fan, -1).any(axis=4)

    @cached_property
    def _usable(self) -> Flags:
        return ~self._ports.flags("shunned", "withdrawn", "denied")

    @cached_property
    def _reaches(self) -> list[Flags]:
        """By level, plane, leaf and place: whether the switch over that leaf is known to have a way down to it."""
        fabric, known = self._fabric, ~self._ports.flags("withdrawn", "denied")
        leaves = np.arange(fabric.topology.leaves)
        found = [np.ones((fabric.planes, len(leaves), 1), bool)]
        for level, stage in enumerate(fabric.stages):
            links = np.asarray(fabric.by_block(known, level, DOWN).any(axis=3))[
                :, leaves * fabric.tiers[level].blocks // len(leaves)
            ]
            found.append(np.repeat(found[-1], stage.fan, axis=2) & links)
        return found
