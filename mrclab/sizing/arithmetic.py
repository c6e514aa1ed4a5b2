"""Sizes real fabrics by arithmetic: each plane is a folded Clos of identical switches, 1:1 above its leaves."""

import math
import re
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import NamedTuple

from mrclab.errors import BadInput
from mrclab.model import addresses
from mrclab.units import counted, format_rate

MAX_HOSTS = 10**9
MAX_PORTS = 10**6
_WHOLE_PATHS = ("leaf, port", "leaf, spine, leaf, port", "leaf, spine, core, spine, leaf, port")


def _ceil(numerator: int, denominator: int) -> int:
    return -(-numerator // denominator)


def parse_ratio(text: str) -> Fraction:
    """An oversubscription: `3:1`, `1.5:1`, `3:2`, or just `3`."""
    number = r"([0-9]{1,6}(?:\.[0-9]{1,6})?)"
    match = re.fullmatch(rf"{number}(?: *: *{number})?", text.strip())
    if match is None or not Fraction(match[2] or 1):
        raise BadInput(f"'{text}' is not an oversubscription; write a leaf's hosts to its uplinks, like 3:1")
    return Fraction(match[1]) / Fraction(match[2] or 1)


def format_ratio(ratio: Fraction | float) -> str:
    return f"{float(ratio):.4g}:1"


class DecodedPath(NamedTuple):
    """What a uSID address says. It does not hold the sender, only the sender's leaf."""

    plane: int
    source_leaf: int
    spine: int | None  # the first that it crosses. None if it turns at the leaf
    destination: int
    core: int | None = None  # None if it turns below the third tier


@dataclass(frozen=True, kw_only=True)
class FabricSize:
    """The fabric with the fewest tiers that joins `hosts` NICs, each split evenly over `planes`."""

    hosts: int
    planes: int = 8
    nic_bps: float = 800e9
    switch_bps: float = 51.2e12
    oversubscription: Fraction = Fraction(1)  # the most hosts that a leaf may have for each uplink

    def __post_init__(self) -> None:
        if not 1 <= self.hosts <= MAX_HOSTS:
            raise BadInput(f"cannot size a fabric for {self.hosts:,} NICs; give from 1 to {MAX_HOSTS:,}")
        if not 1 <= self.planes <= MAX_PORTS:
            raise BadInput(f"a fabric cannot have {self.planes:,} planes; give from 1 to {MAX_PORTS:,}")
        if not 1 <= self.ports <= MAX_PORTS or (self.hosts > self.ports and self.fan < 2):
            switch = f"a switch of {format_rate(self.switch_bps)} has {counted(self.ports, 'port')}"
            need = f"{MAX_PORTS:,} at most" if self.ports > MAX_PORTS else "at least 4 to build tiers"
            raise BadInput(f"{switch} of {format_rate(self.port_bps)}, and needs {need}; check both rates' units")
        ratio = format_ratio(self.oversubscription)
        if self.oversubscription < 1:
            raise BadInput(f"an oversubscription of {ratio} is below 1:1; write a leaf's hosts first, like 3:1")
        if self.hosts > self.ports and not self.uplinks:
            raise BadInput(f"at {ratio}, a leaf of {self.ports:,} ports has none left for an uplink")

    @property
    def port_bps(self) -> float:
        return self.nic_bps / self.planes

    @property
    def ports(self) -> int:
        """Of one switch."""
        return math.floor(self.switch_bps / self.port_bps + 1e-9)

    @property
    def fan(self) -> int:
        """Between the leaves and the top tier, a switch has this many ports down and as many up."""
        return self.ports // 2

    @property
    def uplinks(self) -> int:
        """Of a leaf that has a tier above it."""
        return self.ports // (1 + self.oversubscription)

    def capacity(self, tiers: int) -> int:
        """The most hosts that so many tiers can join."""
        return self.ports * (1 if tiers == 1 else self._block_hosts(tiers - 2))

    def _block_hosts(self, tier: int) -> int:
        """The hosts below one switch of a tier that is not the top one. Leaves are tier 0."""
        return int(math.floor(self.uplinks * self.oversubscription) * self.fan**tier)

    def _block_switches(self, tier: int) -> int:
        """How many switches of that tier have the same hosts below them."""
        return 1 if tier == 0 else int(self.uplinks * self.fan ** (tier - 1))

    @property
    def tiers(self) -> int:
        tiers = 1
        while self.capacity(tiers) < self.hosts:
            tiers += 1
        return tiers

    @property
    def max_hosts(self) -> int:
        return self.capacity(self.tiers)

    @property
    def hosts_per_leaf(self) -> int:
        return self.ports if self.tiers == 1 else self._block_hosts(0)

    @property
    def leaf_ratio(self) -> Fraction | None:
        """A full leaf's hosts for each uplink, which whole ports may put below `oversubscription`."""
        return None if self.tiers == 1 else Fraction(self.hosts_per_leaf, self.uplinks)

    @property
    def _pods(self) -> int:
        """The groups that the top tier joins. With two tiers each is one leaf."""
        return _ceil(self.hosts, self._block_hosts(self.tiers - 2))

    @property
    def _spread(self) -> int:
        """How many top switches share the uplinks of one below: the fewest that can take an equal number each."""
        uplinks = self.uplinks if self.tiers == 2 else self.fan
        least = _ceil(self._pods * uplinks, self.ports)
        return next(count for count in range(least, uplinks + 1) if uplinks % count == 0)

    @property
    def top_parallel_links(self) -> int:
        """From a switch to each of the top tier that it is joined to."""
        return (self.uplinks if self.tiers == 2 else self.fan) // self._spread

    def filled(self) -> "FabricSize":
        """With all the hosts that its last leaf, pod or zone has room for."""
        return replace(self, hosts=self._pods * self._block_hosts(self.tiers - 2))

    @property
    def switches_by_tier(self) -> list[int]:
        """In one plane, leaves first."""
        if self.tiers == 1:
            return [1]
        lower = (_ceil(self.hosts, self._block_hosts(t)) * self._block_switches(t) for t in range(self.tiers - 1))
        return [*lower, self._spread * self._block_switches(self.tiers - 2)]

    @property
    def switches(self) -> int:
        return self.planes * sum(self.switches_by_tier)

    @property
    def links(self) -> int:
        """At the port rate, hosts' links included."""
        lower = self.switches_by_tier[:-1]
        return self.planes * (self.hosts + self.uplinks * sum(lower[:1]) + self.fan * sum(lower[1:]))

    @property
    def optics(self) -> int:
        """Transceivers of the NIC's rate. Every link has two ends, and one transceiver serves `planes` of them."""
        return 2 * self.links // self.planes

    @property
    def hops(self) -> int:
        """Switches on the longest path."""
        return 2 * self.tiers - 1

    @property
    def paths_per_pair(self) -> int:
        """Between the farthest two hosts: one through each top switch of each plane."""
        return self.planes * self.switches_by_tier[-1]

    @property
    def routes_per_switch(self) -> int:
        """Static uSID routes in the fullest switch: one for each neighbour."""
        if self.tiers == 1:
            return self.hosts
        leaf = self.hosts_per_leaf + (self._spread if self.tiers == 2 else self.uplinks)
        middle = 0 if self.tiers == 2 else self.fan + (self._spread if self.tiers == 3 else self.fan)
        return max(self._pods, leaf, middle)

    @property
    def link_failure_share(self) -> float | None:
        """The share of a leaf's uplink bandwidth that one failed uplink takes. None with one tier."""
        return None if self.tiers == 1 else 1 / self.uplinks

    @property
    def port_failure_share(self) -> float:
        """The share of a NIC's bandwidth that one failed port takes."""
        return 1 / self.planes

    def single_plane(self, full_tiers: int | None = None) -> "FabricSize":
        """The same parts as one plane: for the same hosts, or else for all that `full_tiers` tiers can join."""
        if full_tiers is None:
            return replace(self, planes=1)
        return replace(self, planes=1, hosts=replace(self, planes=1, hosts=1).capacity(full_tiers))

    def path(
        self, source: int, destination: int, plane: int = 0, spine: int | None = None, core: int | None = None
    ) -> DecodedPath:
        """By default it climbs no higher than it must, over the first spine and core that it can take."""
        self._check_addressable()
        self._check("host", source, self.hosts)
        self._check("host", destination, self.hosts)
        self._check("plane", plane, self.planes)
        first, last = source // self.hosts_per_leaf, destination // self.hosts_per_leaf
        if spine is None and core is None and first == last:
            return DecodedPath(plane, first, None, destination)
        spines = self._spines_above(first)
        if core is not None:
            self._check("core", core, sum(self.switches_by_tier[2:]))
        if spine is None:
            spine = spines[0 if core is None else core // self._spread]
        self._check("spine", spine, sum(self.switches_by_tier[1:2]))
        if spine not in spines:
            raise BadInput(f"leaf {first} has no link to spine {spine}; its spines are {spines[0]} to {spines[-1]}")
        if core is not None or spines != self._spines_above(last):
            cores = range(spines.index(spine) * self._spread, (spines.index(spine) + 1) * self._spread)
            if (core := cores[0] if core is None else core) not in cores:
                raise BadInput(f"spine {spine} has no link to core {core}; its cores are {cores[0]} to {cores[-1]}")
        return DecodedPath(plane, first, spine, destination, core)

    def address(self, path: DecodedPath) -> str:
        """The outer destination that the sender writes."""
        leaf_port, hops = addresses.leaf_port_of(path.destination, self.hosts_per_leaf), list[tuple[str, int]]()
        if path.spine is not None:
            hops += ("leaf", path.source_leaf), ("spine", path.spine)
            if path.core is not None:
                hops += ("core", path.core), ("spine", self._spines_above(leaf_port.leaf)[path.spine % self.uplinks])
        hops += ("leaf", leaf_port.leaf), ("port", leaf_port.port)
        return addresses.usid_address([addresses.usid(kind, path.plane, number) for kind, number in hops])

    def path_of(self, address: str) -> DecodedPath:
        """The reverse of `address`."""
        self._check_addressable()
        usids = addresses.usids_in(address)
        if usids is None:
            raise BadInput(f"{address} is outside the uSID block {addresses.BLOCK}")
        hops = [hop for hop in map(addresses.explain_usid, usids) if hop]
        wholes = _WHOLE_PATHS[: max(2, self.tiers)]
        if len(hops) < len(usids) or ", ".join(hop.kind for hop in hops) not in wholes:
            raise BadInput(f"{address} is not a whole path, which is {' or else '.join(reversed(wholes))}")
        if len({hop.plane for hop in hops}) > 1:
            raise BadInput(f"{address} mixes planes, and no link joins two planes")
        first, *_, port = hops
        self._check("leaf", first.number, self.switches_by_tier[0])
        self._check("port", port.number, self.hosts_per_leaf)
        source, destination = first.number * self.hosts_per_leaf, hops[-2].number * self.hosts_per_leaf + port.number
        way_up = (hop.number for hop in hops[1 : len(hops) // 2])
        path = self.path(source, destination, port.plane, *way_up)
        if addresses.usids_in(self.address(path)) != usids:
            raise BadInput(f"{address} is no path: no links lead from {hops[-4]} over {hops[-3]} to {hops[-2]}")
        return path

    def _spines_above(self, leaf: int) -> range:
        if self.tiers < 3:
            return range(sum(self.switches_by_tier[1:]))
        return range(first := leaf // self.fan * self.uplinks, first + self.uplinks)

    def _check_addressable(self) -> None:
        if self.tiers > 3:
            raise BadInput(f"the lab's address plan covers three tiers, and this fabric has {self.tiers}")

    @staticmethod
    def _check(thing: str, number: int, count: int) -> None:
        if not 0 <= number < count:
            known = f"the numbers run from 0 to {count - 1}" if count else "it has none"
            raise BadInput(f"this fabric has no {thing} {number}; {known}")
