"""A drill's traffic as arrays. A transfer is one pair of hosts, or the pairs of a collective that go at one pace."""

import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields

import numpy as np

from mrclab.drills.flow.arrays import Numbers, Values
from mrclab.drills.flow.hashed import Qps
from mrclab.drills.plan import Flows, PlannedTraffic, Steps, Writes
from mrclab.jobs.training import Training
from mrclab.model.layout import layout_of
from mrclab.model.topology import Topology
from mrclab.workloads.collective import window_bytes_at
from mrclab.workloads.graph_traffic import matrix_of
from mrclab.workloads.matrix_traffic import data_sizes
from mrclab.workloads.operands import SeededData
from mrclab.workloads.patterns import Pattern, make_pattern
from mrclab.workloads.random_data import draw_start
from nic_agent.transport.roce.connection import draw_path

PAIRS_APART = 20_000  # of an all-to-all. More go at one pace,
MAX_PAIRS = 1 << 19  # and beyond this a sample of them stands for all
EXACT_QPS = 20_000  # of an entry. More get their source ports in bulk, and not as a packet engine would draw them


@dataclass(frozen=True)
class Transfers:
    size: Values  # by transfer, in bytes; infinite if it has no end. The rest is by pair
    transfer: Numbers
    source: Numbers
    destination: Numbers
    weight: Values  # the pair's bytes for each of its transfer's

    @staticmethod
    def join(parts: Sequence["Transfers"]) -> "Transfers":
        columns = {each.name: [getattr(part, each.name) for part in parts] for each in fields(Transfers)}
        firsts = np.cumsum([0, *(len(part.size) for part in parts)])
        columns["transfer"] = [part.transfer + first for part, first in zip(parts, firsts, strict=False)]
        return Transfers(**{name: np.concatenate(column) for name, column in columns.items()})


def transfers_of(traffic: PlannedTraffic, topology: Topology, rtt_s: float) -> Transfers:
    if isinstance(load := traffic.load, Writes):
        return _apart(
            numbers(load.sources), numbers(load.destinations), np.full(len(load.sources), load.size or math.inf)
        )
    if isinstance(load, Flows):
        sources, destinations, sizes, *_ = zip(*load.matrix.flows, strict=True)
        return _apart(numbers(sources), numbers(destinations), np.array([size or math.inf for size in sizes]))
    if isinstance(load, Training):
        graph = load.graph(topology)
        counts, none = [len(each.sources) for each in graph.exchanges], np.empty(0, np.int64)
        columns = map(np.concatenate, zip((none, none, np.empty(0)), *graph.exchanges, strict=True))
        return Transfers(np.array(graph.largest_sizes, np.float64), np.arange(len(counts)).repeat(counts), *columns)
    assert isinstance(load, Steps)
    hosts, pattern = numbers(load.hosts), pattern_of(traffic, topology, rtt_s)
    size, count = pattern.elements * pattern.element_bytes * pattern.bus_factor, len(hosts)
    if load.pattern == "sendrecv":
        return _apart(hosts, np.roll(hosts, -1), np.full(count, size))
    shifts = np.arange(1, len(pattern.peers(0)) + 1)
    if count * len(shifts) > MAX_PAIRS:
        shifts = 1 + ((np.arange(few := max(2, MAX_PAIRS // count)) + 0.5) * len(shifts) / few).astype(np.int64)
    ranks = np.repeat(np.arange(count - (load.pattern == "broadcast")), len(shifts))
    peers = (ranks + np.resize(shifts, len(ranks))) % count
    if load.pattern == "alltoall" and len(ranks) <= PAIRS_APART:
        return _apart(hosts[ranks], hosts[peers], np.full(len(ranks), size / len(shifts)))
    return Transfers(np.array([size]), 0 * ranks, hosts[ranks], hosts[peers], np.full(len(ranks), 1 / len(shifts)))


def pattern_of(traffic: PlannedTraffic, topology: Topology, rtt_s: float) -> Pattern:
    load = traffic.load
    assert isinstance(load, Steps)
    window_bytes = window_bytes_at(topology, rtt_s)
    return make_pattern(load.pattern, len(load.hosts), load.size, traffic.qp.qps, window_bytes)


def numbers(hosts: Sequence[str]) -> Numbers:
    return np.array([int(host[1:]) for host in hosts], np.int64)


def _apart(sources: Numbers, destinations: Numbers, sizes: Values) -> Transfers:
    return Transfers(sizes.astype(np.float64), np.arange(len(sizes)), sources, destinations, np.ones(len(sizes)))


def qps_of(traffic: PlannedTraffic, own: Transfers, topology: Topology) -> Qps:
    load, count = traffic.load, len(own.source)
    each = np.full(count, traffic.qp.qps)
    if isinstance(load, Flows):
        each = np.minimum(each, np.ceil(own.size / topology.mtu)).astype(np.int64)
    pair = np.repeat(np.arange(count), each)
    share, turn = 1 / each[pair], np.arange(len(pair)) - np.repeat(np.cumsum(each) - each, each)
    if isinstance(load, Writes) and load.size:  # whole messages take turns
        whole, rest = divmod(load.size, load.message_bytes)
        turns, extra = divmod(whole, traffic.qp.qps)
        share = ((turns + (turn < extra)) * load.message_bytes + rest * (turn == extra)) / load.size
    if len(pair) <= EXACT_QPS:
        planes = range(topology.planes)
        drawn = [draw_path(random.Random(seed), planes) for seed in _seeds(traffic, topology, len(pair))]
        plane, entropy = np.array(drawn, np.int64).reshape(-1, 2).T
    else:
        rng = np.random.default_rng(load.seeds[0] if isinstance(load, Writes) else getattr(load, "seed", 0))
        plane, entropy = rng.integers(topology.planes, size=len(pair)), rng.integers(0xC000, 0x10000, len(pair))
    used = share > 0
    return Qps(pair[used], share[used], plane[used], entropy[used] & 0xFFFF)


def _seeds(traffic: PlannedTraffic, topology: Topology, count: int) -> Iterator[int]:
    """As the workloads draw them, after what they draw for their data. A matrix's go by when its flows start."""
    if isinstance(load := traffic.load, Writes):
        rngs = (rng for seed in load.seeds for rng in [random.Random(seed)] * traffic.qp.qps)
        return (rng.getrandbits(32) for rng in rngs)
    assert isinstance(load, Flows | Steps | Training)
    rng = random.Random(load.seed)
    if isinstance(load, Steps):
        SeededData(pattern_of(traffic, topology, topology.round_trip_s), rng)
    else:
        names = layout_of(topology).shape.host_names
        matrix = load.matrix if isinstance(load, Flows) else matrix_of(load.graph(topology), names)
        for size in data_sizes(matrix).values():
            draw_start(size, rng)
    return (rng.getrandbits(32) for _ in range(count))
