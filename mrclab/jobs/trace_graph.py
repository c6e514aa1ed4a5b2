"""Turns a trace into the graph of one step. Each rank that has a file is a lane."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from mrclab.jobs import collectives
from mrclab.jobs.builder import Builder, Channel
from mrclab.jobs.gpus import Gpu
from mrclab.jobs.graph import NONE, Graph
from mrclab.jobs.trace import Trace
from mrclab.model.topology import Topology

_RINGS = {"all-reduce": 2, "reduce-scatter": 1, "all-gather": 1, "barrier": 2}  # and their laps


def trace_graph(trace: Trace, gpu: Gpu, hosts: Sequence[int], topology: Topology, shrink: float = 1) -> Graph:
    """A GPU runs one kernel at a time. A trace does not name a collective's root, so that is its first rank."""
    placed = np.array(hosts)
    builder = Builder([*placed.reshape(trace.files, -1)], topology, gpu.scale_up_rate_bps, shrink)
    queues = [builder.new_queue() for _ in range(trace.files)]

    @cache
    def channel(pattern: str, ranks: tuple[int, ...]) -> Channel:
        group, servers = placed[[*ranks]], builder.servers
        root = np.full(len(group) - 1, group[0])
        if pattern in ("ring", "all-to-all"):
            spread = collectives.ring if pattern == "ring" else collectives.all_to_all
            return builder.channel(spread(group[None], servers))
        ends = {"gather": (group[1:], root), "scatter": (root, group[1:]), "reduce": (group[1:], group[:-1])}
        return builder.channel(collectives.sends(*ends.get(pattern, (group[:-1], group[1:])), servers))

    for what, ranks, after, amount in trace.operations:
        lane = ranks[0] % trace.files
        if what in ("gpu", "host"):
            builder.compute(lane, after, amount, "host" * (what == "host"), queues[lane] if what == "gpu" else NONE)
        else:
            size = amount * len(ranks) if what == "all-gather" else amount  # whose size is that of one rank's part
            kind, pattern = "send" if what == "send" else "collective", "ring" if what in _RINGS else what
            builder.send(kind, lane, after, channel(pattern, ranks), size, _RINGS.get(what, 1))
    return builder.graph
