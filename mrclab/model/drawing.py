"""The keys of a fabric that is drawn link by link, and the checks that it must pass before anything is built."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

from mrclab.errors import BadInput, BadSetting, suggest
from mrclab.model.addresses import MAX_PLANES
from mrclab.reading.fields import Parsed, Shorthand, key_of
from mrclab.units import exact_rate, exact_time, parse_rate, parse_time

MAX_SWITCHES = MAX_HOST_LINKS = 255
MAX_DRAWN_LINKS = 1024
MAX_PATH_SWITCHES = 60  # under the hop limit of 64, and with an SRH that fits the MTU
MAX_HOPS_FROM_HOSTS = MAX_PATH_SWITCHES // 2  # so that a probe can get there and back
_NAME = re.compile(r"[a-z][a-z0-9_-]*")
_LONGEST_NAME = 15  # a switch calls its interface after the node at the far end
_TAKEN = re.compile(r"all|default|lo|sid|sid-peer|p[0-9]|in-[0-9]+|(sit|tunl|ip6tnl|gre|gretap|erspan|ip6gre)0")


def _name(text: str) -> str:
    name = text.lower()
    if len(name) > _LONGEST_NAME:
        raise BadInput(f"'{text}' is too long for a Linux interface's name; use {_LONGEST_NAME} characters at most")
    if not _NAME.fullmatch(name):
        raise BadInput(f"'{text}' cannot name a node; start with a letter, and use only a to z, digits, - and _")
    if _TAKEN.fullmatch(name):
        raise BadInput(f"the name '{text}' is taken by Linux or by the lab itself; choose another")
    return name


NodeName = Annotated[str, Parsed(_name, "a node's name, like r1")]


@dataclass(frozen=True, kw_only=True)
class DrawnLink:
    """A link with a rate or a delay of its own."""

    __pydantic_config__: ClassVar[dict[str, Any]] = {"extra": "forbid", "alias_generator": key_of}

    between: tuple[NodeName, ...]
    rate_bps: Annotated[float | None, Parsed(parse_rate, "like 5mbit; by default link_rate")] = None
    delay_s: Annotated[
        float | None, Parsed(parse_time, "each way, like 20ms; by default a sixteenth of rtt", ("string", "integer"))
    ] = None

    def slowed(self, factor: float) -> "DrawnLink":
        rate_bps, delay_s = self.rate_bps and self.rate_bps / factor, self.delay_s and self.delay_s * factor
        return DrawnLink(between=self.between, rate_bps=rate_bps, delay_s=delay_s)

    def as_written(self) -> list[str] | dict[str, object]:
        keys: dict[str, object] = {} if self.rate_bps is None else {"rate": exact_rate(self.rate_bps)}
        keys |= {} if self.delay_s is None else {"delay": exact_time(self.delay_s)}
        return {"between": list(self.between), **keys} if keys else list(self.between)


LinkEntry = Annotated[DrawnLink, Shorthand("between", "two nodes, like [r1, r2], or {between: [r1, r2], rate: 5mbit}")]


def check_drawing(hosts: Sequence[str], switches: Sequence[str], links: Sequence[DrawnLink]) -> None:
    """Raise a BadSetting that points at the entry to blame."""
    for key, entries, most in (
        ("hosts", hosts, MAX_HOST_LINKS),
        ("switches", switches, MAX_SWITCHES),
        ("links", links, MAX_DRAWN_LINKS),
    ):
        if not entries:
            raise BadSetting(key, f"a drawn fabric needs hosts, switches and links, and this one has no {key}")
        if len(entries) > most:
            raise BadSetting(key, f"a drawn fabric has {most:,} {key} at most, not {len(entries):,}")
    places: dict[str, tuple[str, int]] = {}
    for key, names in (("hosts", hosts), ("switches", switches)):
        for index, name in enumerate(names):
            if places.setdefault(name, (key, index)) != (key, index):
                raise BadSetting(key, f"two nodes are named '{name}'", index)
    _check_links(hosts, [*places], links)
    _check_reach(hosts, switches, links)


def _check_links(hosts: Sequence[str], nodes: Sequence[str], links: Sequence[DrawnLink]) -> None:
    seen: set[frozenset[str]] = set()
    ports: Counter[str] = Counter()
    for index, link in enumerate(links):
        ends, problem = frozenset(link.between), None
        ports.update(on_hosts := [name for name in link.between if name in hosts])
        if len(link.between) != 2:
            problem = f"a link joins two nodes, like [r1, r2], and this one names {len(link.between)}"
        elif unknown := [name for name in link.between if name not in nodes]:
            problem = f"'{unknown[0]}' is under neither hosts nor switches; {suggest(unknown[0], nodes)}"
        elif len(ends) == 1:
            problem = f"this link joins {link.between[0]} to itself"
        elif ends in seen:
            problem = "{} and {} are joined twice; give one link the rate of both".format(*link.between)
        elif len(on_hosts) == 2:
            problem = "{} and {} are both hosts; put a switch between them".format(*link.between)
        elif on_hosts and ports[on_hosts[0]] > MAX_PLANES:
            problem = f"a host has {MAX_PLANES} ports at most, and this link is one more for {on_hosts[0]}"
        elif ports.total() > MAX_HOST_LINKS:
            problem = f"a drawn fabric has {MAX_HOST_LINKS} links to hosts at most"
        if problem is not None:
            raise BadSetting("links", problem, index)
        seen.add(ends)


def _check_reach(hosts: Sequence[str], switches: Sequence[str], links: Sequence[DrawnLink]) -> None:
    import networkx as nx  # slow, and no other kind of fabric needs it

    whole: nx.Graph[str] = nx.Graph((link.between[0], link.between[1]) for link in links)
    whole.add_nodes_from([*hosts, *switches])
    fabric = nx.Graph(whole.subgraph(switches))  # hosts forward nothing
    depth: dict[str, int] = {}  # by switch: the switches on the way from the nearest host, itself included
    for index, host in enumerate(hosts):
        if not whole[host]:
            raise BadSetting("hosts", f"the host {host} cannot be reached: it has no link", index)
    for index, host in enumerate(hosts):
        hops = {name: count for count, layer in enumerate(nx.bfs_layers(fabric, [*whole[host]]), 1) for name in layer}
        depth |= {name: min(count, depth.get(name, count)) for name, count in hops.items()}
        for other in hosts[:index]:
            if not (counts := [hops[name] for name in whole[other] if name in hops]):
                raise BadSetting("hosts", f"the host {host} cannot be reached from {other} by any links", index)
            if min(counts) > MAX_PATH_SWITCHES:
                message = f"{min(counts)} switches lie between {other} and {host}, and a path has {MAX_PATH_SWITCHES}"
                raise BadSetting("hosts", f"{message} at most", index)
    for index, switch in enumerate(switches):
        if switch not in depth:
            raise BadSetting("switches", f"no host can reach the switch {switch}; link it, or remove it", index)
        if depth[switch] > MAX_HOPS_FROM_HOSTS:
            raise BadSetting("switches", f"{switch} is more than {MAX_HOPS_FROM_HOSTS} hops from every host", index)
