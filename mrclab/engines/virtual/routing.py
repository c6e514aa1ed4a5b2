"""The switches' hashed routes as sessions and drains change them. It stands for BGP, with only what decides the ways.

Each switch keeps to the next hops that the plan gives it, less those whose session is down or whose neighbour has
withdrawn the prefix. That is what eBGP comes to in a Clos fabric whose AS numbers rule out detours (RFC 7938).
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from enum import IntEnum
from functools import cache

from mrclab.engines.engine import next_hops_in_words
from mrclab.engines.virtual.clock import VirtualClock
from mrclab.engines.virtual.switch import VirtualSwitch
from mrclab.model import addresses
from mrclab.model.graph import Link, Node, Port
from mrclab.model.layout import Layout


class Offer(IntEnum):
    """What a way to a prefix is worth. A drained one still forwards, and is taken if there is no other."""

    NONE = 0
    DRAINED = 1
    GOOD = 2


class Routing:
    def __init__(
        self, layout: Layout, clock: VirtualClock, switches: Mapping[str, VirtualSwitch], update_s: float
    ) -> None:
        """`update_s` is from a change in one switch's routes until its neighbours have changed theirs."""
        self.watchers: list[Callable[[str], object]] = []  # each is told of every change in a leaf's routes
        self._layout, self._clock, self._switches, self._update_s = layout, clock, switches, update_s
        self._planned = cache(self._plan)
        self._down: set[Port] = set()  # the ends at which a session is
        self._drained: set[Link] = set()
        # These three have only what differs from a healthy fabric, each by prefix.
        self._heard = defaultdict[Port, dict[str, Offer]](dict)
        self._told = defaultdict[Node, dict[str, Offer]](dict)
        self.changed_ways = defaultdict[Node, dict[str, tuple[Port, ...]]](dict)

    def set_session(self, port: Port, up: bool) -> None:
        if up == (port in self._down):
            self._down ^= {port}
            self._choose(port.node, self._planned(port.node))

    def set_drained(self, links: set[Link]) -> None:
        changed, self._drained = sorted(links ^ self._drained, key=lambda link: link.lower.id), links
        for switch in dict.fromkeys(port.node for link in changed for port in link.ports if not link.to_host):
            self._choose(switch, self._planned(switch))

    def _plan(self, switch: Node) -> dict[str, tuple[Port, ...]]:
        return {route.prefix: route.ports for route in self._layout.shape.hashed_routes(switch)}

    def _offer(self, port: Port, prefix: str) -> Offer:
        own = Offer.NONE if port in self._down else Offer.DRAINED if port.link in self._drained else Offer.GOOD
        return min(own, self._heard[port].get(prefix, Offer.GOOD))

    def _choose(self, switch: Node, prefixes: Iterable[str]) -> None:
        planned, current, told = self._planned(switch), self.changed_ways[switch], self._told[switch]
        to_tell, changed = {}, {}
        for prefix in prefixes:
            offers = {port: self._offer(port, prefix) for port in planned[prefix]}
            best = max(offers.values())
            ways = tuple(port for port, offer in offers.items() if offer == best > Offer.NONE)
            if ways != current.get(prefix, planned[prefix]):
                changed[prefix] = current[prefix] = ways
                self._switches[switch.name].set_route(prefix, [port.interface for port in ways])
            if best != told.get(prefix, Offer.GOOD):
                to_tell[prefix] = told[prefix] = best
        if to_tell:
            self._clock.post(self._clock.time_s + self._update_s, self._deliver, (switch, to_tell))
        if changed and switch.kind == "leaf":
            self._report(switch, changed)

    def _deliver(self, update: tuple[Node, dict[str, Offer]]) -> None:
        sender, offers = update
        for port in (each.peer for each in sender.ports.values() if not each.link.to_host):
            planned = self._planned(port.node)
            if used := {prefix: offer for prefix, offer in offers.items() if port in planned.get(prefix, ())}:
                self._heard[port] |= used
                self._choose(port.node, used)

    def _report(self, leaf: Node, changed: dict[str, tuple[Port, ...]]) -> None:
        prefixes = map(addresses.leaf_prefix, range(self._layout.topology.leaves))
        counts = {index: len(changed[prefix]) for index, prefix in enumerate(prefixes) if prefix in changed}
        for watcher in self.watchers:
            watcher(next_hops_in_words(leaf, counts))
