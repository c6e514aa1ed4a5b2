"""Which GPUs a job gets."""

from collections.abc import Sequence
from itertools import chain, groupby
from random import Random

from mrclab.model.servers import servers_of
from mrclab.model.topology import Topology


def place(topology: Topology, free: Sequence[int], count: int, together: int, scatter: Random | None) -> list[int]:
    """The hosts of so many ranks. Ranks that go `together` share a server, if there is room to leave GPUs out."""
    servers = [[*hosts] for _, hosts in groupby(free, servers_of(topology).__getitem__)]
    if scatter is not None:
        scatter.shuffle(servers)
    whole = [hosts[: len(hosts) - len(hosts) % together] for hosts in servers]
    return [*chain.from_iterable(whole if sum(map(len, whole)) >= count else servers)][:count]
