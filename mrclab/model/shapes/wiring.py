"""A Clos fabric as arithmetic: which link joins which nodes, and what each is called. It holds no list of them.

A tier's switches fall into blocks, and all those of a block have the same hosts below them: a leaf is a block by
itself, and a pod's spines are one. The nth switch of a block is joined to the nth group of the block above. Each switch
of the top tier has a long link to its counterpart in every other site.

Links are numbered plane by plane. In each, hosts' links come first, then each tier's links upward, and then the long
ones. A port's id is twice its link's number, plus 1 at the upper end.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate, combinations, pairwise
from typing import NamedTuple

from mrclab.model import addresses
from mrclab.model.addresses import LeafPort
from mrclab.model.topology import Topology

HOSTS = -1  # their level, below that of the leaves
KINDS = ("leaf", "spine", "core", "super")  # by level
_NUMBER = "(0|[1-9][0-9]{0,8})"
_NODE = re.compile(rf"h{_NUMBER}|p{_NUMBER}-({'|'.join(KINDS)}){_NUMBER}")
_INTERFACE = re.compile(rf"(.*?)(?:-{_NUMBER})?")


class Place(NamedTuple):
    """A node. A host is in every plane, and has 0 here."""

    level: int
    plane: int
    number: int

    @property
    def kind(self) -> str:
        return "host" if self.level == HOSTS else KINDS[self.level]

    @property
    def name(self) -> str:
        if self.level == HOSTS:
            return f"h{self.number}"
        return addresses.switch_name(self.kind, self.plane, self.number)


class Tier(NamedTuple):
    blocks: int
    width: int  # the switches of one block

    @property
    def size(self) -> int:
        return self.blocks * self.width


class Stage(NamedTuple):
    """A plane's links of one kind."""

    first: int
    size: int
    fan: int  # how many nodes each lower one is joined to,
    parallel: int  # and by how many links
    rate_bps: float | None
    delay_s: float


class Cable(NamedTuple):
    lower: Place
    upper: Place
    stage: Stage
    strand: int  # which of the parallel links it is


class Wiring:
    def __init__(self, topology: Topology) -> None:
        self.topology = topology
        self.tiers = [Tier(blocks, size // blocks) for blocks, size in topology.blocks_and_switches]
        self.to_hosts = Stage(0, topology.host_count, 1, 1, topology.link_rate_bps, topology.link_delay_s)
        self.stages: list[Stage] = []  # by the level that they lead up from
        first, rate_bps = topology.host_count, topology.uplink_rate_bps or topology.link_rate_bps
        for (below, above), parallel in zip(pairwise(self.tiers), topology.parallel_by_tier, strict=True):
            fan = above.width // below.width
            self.stages.append(
                Stage(first, below.size * fan * parallel, fan, parallel, rate_bps, topology.link_delay_s)
            )
            first += self.stages[-1].size
        self.site_pairs = list(combinations(range(topology.sites), 2))
        size, rate_bps = self.tiers[-1].width * len(self.site_pairs), topology.site_rate_bps or rate_bps
        self.long = Stage(first, size, topology.sites - 1, 1, rate_bps, topology.long_link_delay_s)
        self.plane_links = first + size
        each = topology.hosts_per_leaf
        self._first_hosts = [0, *accumulate(each)] if isinstance(each, tuple) else []

    @property
    def all_stages(self) -> list[Stage]:
        return [stage for stage in (self.to_hosts, *self.stages, self.long) if stage.size]

    def leaf_port(self, host: int) -> LeafPort:
        if isinstance(each := self.topology.hosts_per_leaf, int):
            return addresses.leaf_port_of(host, each, self.topology.rails)
        leaf = bisect_right(self._first_hosts, host) - 1
        return LeafPort(leaf, host - self._first_hosts[leaf])

    def hosts_under(self, leaf: int) -> range:
        if not isinstance(each := self.topology.hosts_per_leaf, int):
            return range(*self._first_hosts[leaf : leaf + 2])
        row, rail = divmod(leaf, rails := self.topology.rails)
        return range(row * each * rails + rail, (row + 1) * each * rails, rails)

    def block_over(self, leaf: int, level: int) -> int:
        return leaf * self.tiers[level].blocks // self.tiers[0].blocks

    def cable(self, link: int) -> Cable:
        plane, number = divmod(link, self.plane_links)
        if number < self.to_hosts.size:
            return Cable(Place(HOSTS, 0, number), Place(0, plane, self.leaf_port(number).leaf), self.to_hosts, 0)
        if number >= self.long.first:
            place, pair = divmod(number - self.long.first, len(self.site_pairs))
            top, width = len(self.stages), self.tiers[-1].width
            near, far = (Place(top, plane, site * width + place) for site in self.site_pairs[pair])
            return Cable(near, far, self.long, 0)
        level = sum(stage.first <= number for stage in self.stages) - 1
        stage, below, above = self.stages[level], self.tiers[level], self.tiers[level + 1]
        joint, strand = divmod(number - stage.first, stage.parallel)
        block, place = divmod(joint, above.width)
        upper = block * above.blocks // below.blocks * above.width + place
        return Cable(Place(level, plane, joint // stage.fan), Place(level + 1, plane, upper), stage, strand)

    def ends(self, node: Place) -> Iterator[range]:
        """The ids of its ports, in runs that each hold one kind of link."""
        level, base = node.level, node.plane * self.plane_links
        if level == HOSTS:
            yield _ids(range(node.number, self.topology.planes * self.plane_links, self.plane_links), 0, 0)
            return
        block, place = divmod(node.number, (tier := self.tiers[level]).width)
        if not level:
            yield _ids(self.hosts_under(node.number), base, 1)
        else:
            stage, children = self.stages[level - 1], self.tiers[level - 1].blocks // tier.blocks
            step = tier.width * stage.parallel
            first = stage.first + block * children * step + place * stage.parallel
            for strand in range(stage.parallel):
                yield _ids(range(first + strand, first + children * step, step), base, 1)
        if level < len(self.stages):
            count = (stage := self.stages[level]).fan * stage.parallel
            yield _ids(range(node.number * count, (node.number + 1) * count), base + stage.first, 0)
            return
        for number, pair in enumerate(self.site_pairs, place * len(self.site_pairs)):
            if block in pair:
                yield _ids(range(number, number + 1), base + self.long.first, pair.index(block))

    def lower_ends(self, plane: int) -> list[range]:
        """A run for each kind of link, of which the hosts' is the first."""
        return [_ids(range(stage.size), plane * self.plane_links + stage.first, 0) for stage in self.all_stages]

    def find(self, name: str) -> Place | None:
        if (match := _NODE.fullmatch(name)) is None:
            return None
        if match[1] is not None:
            return Place(HOSTS, 0, int(match[1])) if int(match[1]) < self.to_hosts.size else None
        level, plane, number = KINDS.index(match[3]), int(match[2]), int(match[4])
        exists = plane < self.topology.planes and level < len(self.tiers) and number < self.tiers[level].size
        return Place(level, plane, number) if exists else None

    def interface(self, cable: Cable, at_upper_end: bool) -> str:
        far = cable.lower if at_upper_end else cable.upper
        if cable.stage is self.to_hosts:
            return far.name if at_upper_end else f"p{far.plane}"
        return f"{far.kind}{far.number}" + f"-{cable.strand}" * (cable.stage.parallel > 1)

    def port_id(self, node: Place, word: str) -> int | None:
        """By its interface, or by the name of the node at its other end."""
        if node.level == HOSTS and re.fullmatch(f"p{_NUMBER}", word):
            word += f"-leaf{self.leaf_port(node.number).leaf}"
        name, strand = (match[1], match[2]) if (match := _INTERFACE.fullmatch(word)) else ("", None)
        if (far := self.find(name) or self.find(f"p{node.plane}-{name}")) is None:
            return None
        lower, upper = sorted((node, far))
        for link in self._links_that_could_join(lower, upper, int(strand or 0)):
            cable = self.cable(link)
            if cable[:2] == (lower, upper) and cable.strand == int(strand or 0):
                return 2 * link + (node == upper) if (strand is None) == (cable.stage.parallel == 1) else None
        return None

    def _links_that_could_join(self, lower: Place, upper: Place, strand: int) -> list[int]:
        base = upper.plane * self.plane_links
        if lower.level == HOSTS:
            return [base + lower.number]
        if lower.level == len(self.stages):
            return [run[0] // 2 for run in self.ends(lower)]
        stage = self.stages[lower.level]
        joint = lower.number * stage.fan + upper.number % stage.fan
        return [base + stage.first + joint * stage.parallel + strand] * (strand < stage.parallel)

    def strands(self, level: int) -> int:
        """The most parallel links that a switch has to one neighbour. It has a uSID for each."""
        return max(stage.parallel for stage in self.stages[max(0, level - 1) : level + 1])


def _ids(links: range, offset: int, end: int) -> range:
    return range(2 * (links.start + offset) + end, 2 * (links.stop + offset), 2 * links.step)
