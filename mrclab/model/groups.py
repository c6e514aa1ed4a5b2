"""The groups of parts that random faults are drawn among."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import accumulate, groupby
from operator import itemgetter
from typing import Protocol

from mrclab.errors import BadInput, suggest
from mrclab.model.layout import Layout
from mrclab.model.servers import servers_of


class Members(Protocol):
    """Each is the names of the targets that fail together, which mostly is one."""

    def __len__(self) -> int: ...

    def __getitem__(self, index: int, /) -> Sequence[str]: ...


class Links:
    """So many `lanes` at a time. There may be millions, so each is named only when it is asked for."""

    def __init__(self, layout: Layout, runs: Iterable[range], lanes: int = 1) -> None:
        self._layout, self._runs, self.lanes = layout, [*runs], lanes
        self._firsts = [0, *accumulate(-(-len(run) // lanes) for run in self._runs)]

    def __len__(self) -> int:
        return self._firsts[-1]

    def __getitem__(self, index: int) -> Sequence[str]:
        return [self._layout.port_at(port_id).name for port_id in self.ends(index)]

    def ends(self, index: int) -> range:
        """The ids of a member's ports."""
        run = bisect_right(self._firsts, index) - 1
        first = (index - self._firsts[run]) * self.lanes
        return self._runs[run][first : first + self.lanes]


def _links(layout: Layout, to_hosts: bool) -> Links:
    runs = (run for plane in range(layout.topology.planes) for run in layout.shape.lower_ends(plane))
    return Links(layout, (run for run in runs if layout.port_at(run[0]).link.to_host == to_hosts))


def _transceivers(layout: Layout) -> Links:
    """One in a switch is as fast as a whole NIC, so it serves as many links as there are planes."""
    runs = (run for name in layout.shape.switch_names for run in layout.shape.ends(layout.node(name)))
    return Links(layout, runs, layout.topology.planes)


def _each(names: Iterable[str]) -> Members:
    return [(name,) for name in names]


def _switches(layout: Layout, kind: str) -> Members:
    return _each(name for name in layout.shape.switch_names if layout.node(name).kind == kind)


def _servers(layout: Layout) -> Members:
    hosts = zip(servers_of(layout.topology), layout.shape.host_names, strict=True)
    return [[name for _, name in own] for _, own in groupby(hosts, itemgetter(0))]


GROUPS: dict[str, Callable[[Layout], Members]] = {
    "uplinks": partial(_links, to_hosts=False),
    "host_links": partial(_links, to_hosts=True),
    "transceivers": _transceivers,
    "hosts": lambda layout: _each(layout.shape.host_names),
    "servers": _servers,
    "spines": partial(_switches, kind="spine"),
    "leaves": partial(_switches, kind="leaf"),
    "cores": partial(_switches, kind="core"),
    "supers": partial(_switches, kind="super"),
    "switches": lambda layout: _each(layout.shape.switch_names),
    "planes": lambda layout: _each(f"p{plane}" for plane in range(layout.topology.planes)),
}


def is_group(layout: Layout, word: str) -> bool:
    return word in GROUPS and not layout.shape.find(word)


def members_of(layout: Layout, word: str) -> Members:
    """A group, a target or a pattern."""
    if is_group(layout, word):
        if not (members := GROUPS[word](layout)):
            raise BadInput(f"this fabric has no {word}")
        return members
    if word.replace("_", "").replace("-", "").isalpha() and word != "all" and not layout.shape.find(word):
        raise BadInput(f"unknown group '{word}'; {suggest(word, GROUPS)}")
    return _each(part.name for part in layout.target(word).parts)
