"""What a router makes of the pairs of hosts on a fabric in some state: the resources that each takes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from mrclab.drills.flow.arrays import Flags, Numbers, Values


@dataclass(frozen=True)
class Routes:
    """All is by pair, but for `capacity_bps` and `at_sender`, which are by resource."""

    usage: csr_array  # the bits that one bit of a pair puts on each resource
    capacity_bps: Values
    at_sender: Flags  # where traffic waits in its host, and fills no queue
    name: Callable[[int], str]  # of a resource
    blocked: Flags  # it gets nothing through
    loss: Values  # the share of its packets that random loss takes
    in_the_dark: Values  # the share of its paths that are dead, and that it has to find out about by losing packets
    is_lopsided: Flags  # one of its many planes has far less than the others
    port_bits: Callable[[Values], Values]  # from the bits that each pair has sent to those of each port
    qps_at: Callable[[int], int | None]  # how many are hashed onto a port


class Part(NamedTuple):
    """Some resources, and their entries in `Routes.usage`."""

    pairs: Numbers
    resources: Numbers  # counted within this part
    shares: Values
    capacity_bps: Values
    at_sender: Flags
    name: Callable[[int], str]


def joined(parts: list[Part], pairs: int) -> tuple[csr_array, Values, Flags, Callable[[int], str]]:
    firsts = np.cumsum([0, *(len(part.capacity_bps) for part in parts)])
    rows = np.concatenate([part.pairs for part in parts], dtype=np.int32)
    columns = np.concatenate(
        [part.resources + first for part, first in zip(parts, firsts, strict=False)], dtype=np.int32
    )
    usage = csr_array((np.concatenate([part.shares for part in parts]), (rows, columns)), shape=(pairs, firsts[-1]))
    names = [part.name for part in parts]

    @cache
    def name(resource: int) -> str:
        part = int(np.searchsorted(firsts, resource, "right")) - 1
        return names[part](resource - int(firsts[part]))

    return (
        usage,
        np.concatenate([part.capacity_bps for part in parts]),
        np.concatenate([part.at_sender for part in parts]),
        name,
    )


def slow_senders(sources: Numbers, slowness: Values, line_rate_bps: float) -> Part:
    pairs = np.flatnonzero(slowness[sources] > 1)
    hosts, resources = np.unique(sources[pairs], return_inverse=True)
    rates_bps, at_sender = line_rate_bps / slowness[hosts], np.ones(len(hosts), bool)
    return Part(pairs, resources, np.ones(len(pairs)), rates_bps, at_sender, lambda slow: f"h{hosts[slow]}")
