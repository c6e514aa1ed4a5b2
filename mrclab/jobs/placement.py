"""Which GPUs share a server, and which of them a job gets. A host is one GPU with its NIC, and goes by its number."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import chain, groupby
from random import Random

from mrclab.model.topology import Topology


@lru_cache(maxsize=4)
def servers_of(topology: Topology) -> list[int]:
    """By host. Where racks are uneven, no server lies in two, so the last one of a rack may be smaller."""
    size, racks = topology.server_size, topology.hosts_per_leaf
    servers: list[int] = []
    for hosts in racks if isinstance(racks, tuple) and not topology.is_drawn else [topology.host_count]:
        first = servers[-1] + 1 if servers else 0
        servers += [first + place // size for place in range(hosts)]
    return servers


def place(topology: Topology, free: Sequence[int], count: int, together: int, scatter: Random | None) -> list[int]:
    """The hosts of so many ranks. Ranks that go `together` share a server, if there is room to leave GPUs out."""
    servers = [[*hosts] for _, hosts in groupby(free, servers_of(topology).__getitem__)]
    if scatter is not None:
        scatter.shuffle(servers)
    whole = [hosts[: len(hosts) - len(hosts) % together] for hosts in servers]
    return [*chain.from_iterable(whole if sum(map(len, whole)) >= count else servers)][:count]
