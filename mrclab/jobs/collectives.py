"""Who sends how much to whom, in a collective over many groups at once. Only what leaves a server takes the fabric."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mrclab.errors import BadInput
from mrclab.jobs.graph import Exchange, Hosts

MAX_PAIRS = 4_000_000  # of a whole job


class Spread(NamedTuple):
    """What one byte of each GPU's buffer causes. A ring's is for one lap, which is half of an all-reduce."""

    pairs: Exchange  # here with each pair's bytes as its weight
    inside: NDArray[np.float64]  # the bytes that each GPU sends within its server
    hops: int = 1  # over the fabric, one after another


class _Groups:
    """The members of all groups in one row, in runs that share a server. A group's servers keep their order."""

    def __init__(self, groups: Hosts, servers: Hosts) -> None:
        self.members = groups.shape[1]
        keys = (servers[groups] + np.arange(len(groups))[:, None] * len(servers)).ravel()
        _, firsts, run = np.unique(keys, return_index=True, return_inverse=True)
        order = np.argsort(firsts[run], kind="stable")
        self.hosts = groups.ravel()[order]
        _, self.starts, self.run, self.sizes = np.unique(firsts[run][order], True, True, True)
        self.place = np.arange(len(order)) - self.starts[self.run]
        self.group = np.arange(len(order)) // self.members
        _, self.first_runs, self.servers = np.unique(self.group[self.starts], return_index=True, return_counts=True)

    @property
    def inside(self) -> NDArray[np.float64]:
        share: NDArray[np.float64] = 1 - 1 / self.sizes[self.run]
        return share

    def later_run(self, members: Hosts, distance: Hosts | int) -> Hosts:
        first = self.first_runs[group := self.group[members]]
        found: Hosts = first + (self.run[members] - first + distance) % self.servers[group]
        return found


def ring(groups: Hosts, servers: Hosts) -> Spread:
    """In two levels: within each server, and then in as many rings between them as the smallest one has GPUs."""
    each = _Groups(groups, servers)
    rings, count = np.minimum.reduceat(each.sizes, each.first_runs)[each.group], each.servers[each.group]
    senders = np.flatnonzero((each.place < rings) & (count > 1))
    receivers = each.starts[each.later_run(senders, 1)] + each.place[senders]
    shares = ((1 - 1 / count) / rings)[senders]
    return Spread(Exchange(each.hosts[senders], each.hosts[receivers], shares), each.inside, int(count.max()) - 1)


def all_to_all(groups: Hosts, servers: Hosts) -> Spread:
    """A GPU sends all that is for another server to its own counterpart there, which passes it on."""
    each = _Groups(groups, servers)
    others = each.servers[each.group] - 1
    check_pairs(int(others.sum()))
    senders = np.repeat(np.arange(len(others)), others)
    runs = each.later_run(senders, 1 + np.arange(len(senders)) - np.repeat(np.cumsum(others) - others, others))
    receivers = each.starts[runs] + each.place[senders] % each.sizes[runs]
    return Spread(Exchange(each.hosts[senders], each.hosts[receivers], each.sizes[runs] / each.members), each.inside)


def sends(sources: Hosts, destinations: Hosts, servers: Hosts) -> Spread:
    apart = servers[sources] != servers[destinations]
    return Spread(Exchange(sources[apart], destinations[apart], np.ones(apart.sum())), 1.0 * ~apart)


def check_pairs(count: int) -> None:
    if count > MAX_PAIRS:
        raise BadInput(
            f"this job would connect {count:,} pairs of GPUs or more, and the limit is {MAX_PAIRS:,}; "
            "lower ep, or raise the topology's gpus_per_server"
        )
