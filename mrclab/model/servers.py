"""Which hosts share a server. A host is one GPU with its NIC, and goes by its number."""

from functools import lru_cache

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
