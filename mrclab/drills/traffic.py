"""The kinds of traffic in a drill. To add one, subclass `Traffic` with a field of the kind's name, and list it."""

import itertools
import random
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

from mrclab.drills.job_traffic import ChakraTrace, TrainingJob
from mrclab.drills.matrices.arrivals import SizeDistribution, flows_per_s, parse_sizes, poisson_flows
from mrclab.drills.matrices.cdf_file import read_cdf
from mrclab.drills.matrices.context import START_UNITS, MatrixContext
from mrclab.drills.matrices.csv_file import read_csv
from mrclab.drills.matrices.htsim_file import is_htsim, read_htsim
from mrclab.drills.matrices.tables import MAX_LINES, read_lines
from mrclab.drills.permutations import partners_across
from mrclab.drills.plan import Flows, Load, QpChoice, Steps, TcpFlow, Writes
from mrclab.drills.scope import Scope, file_path, text, time_text, words
from mrclab.drills.traffic_entry import Traffic
from mrclab.errors import BadInput
from mrclab.lab.connections import TRANSPORTS
from mrclab.model.algorithms import ALGORITHM_KEYS
from mrclab.model.paths import path_via
from mrclab.reading.fields import Parsed, Several, choice, count, switch
from mrclab.units import format_time, parse_share, parse_size
from mrclab.workloads.bursts import usual_senders
from mrclab.workloads.collective import MIN_WINDOW_BYTES
from mrclab.workloads.matrix import Matrix, crowded_sender
from mrclab.workloads.matrix_traffic import DEFAULT_CONCURRENCY
from mrclab.workloads.patterns import make_pattern
from mrclab.workloads.stream import MESSAGE_BYTES
from mrclab.workloads.tcp import MAX_STREAMS


def _size(value: str) -> int:
    if not (size := parse_size(value)):
        raise BadInput("needs more than 0 bytes")
    return size


def _message(value: str) -> int:
    if (size := _size(value)) > MESSAGE_BYTES:
        raise BadInput(f"a message has {MESSAGE_BYTES // 1024}KiB at most")
    return size


@dataclass(frozen=True, kw_only=True)
class _Streams(Traffic):
    size: Annotated[int | None, Parsed(_size, "what each sender writes, like 64MiB", ("string", "integer"))] = None
    message: Annotated[int, Parsed(_message, "the size of each write, like 32KiB", ("string", "integer"))] = (
        MESSAGE_BYTES
    )

    def writes(self, scope: Scope, rng: random.Random, sources: list[str], destinations: list[str]) -> Writes:
        return Writes(
            sources=tuple(sources),
            destinations=tuple(destinations),
            seeds=tuple(rng.getrandbits(32) for _ in sources),
            size=self.size,
            message_bytes=self.message,
            pins=tuple(self.pins(scope, [pair]) for pair in zip(sources, destinations, strict=True))
            if self.pin
            else (),
        )


@dataclass(frozen=True, kw_only=True)
class Write(_Streams):
    """One host writes to another."""

    key = "write"
    write: Annotated[tuple[str, ...], words("a sender and a receiver, like [h0, h7]")]

    def plan(self, scope: Scope, rng: random.Random) -> Load:
        if len(self.write) != 2 or len(hosts := scope.hosts(self.write, "write")) != 2:
            raise scope.error("write: needs a sender and a receiver, like [h0, h7]", "write")
        source, destination = hosts
        return self.writes(scope, rng, [source], [destination])


@dataclass(frozen=True, kw_only=True)
class IncastWrites(_Streams):
    """Many hosts write to one."""

    key = "incast"
    incast: Annotated[tuple[str, ...], words("the senders, like [h4, h5, h6], or all")]
    to: Annotated[str, text("the receiver")]

    def plan(self, scope: Scope, rng: random.Random) -> Load:
        with scope.blaming("to"):
            receiver = scope.layout.host(self.to).name
        senders = scope.hosts(self.incast, "incast")
        if senders == [receiver] or receiver in map(str.lower, self.incast):
            raise scope.error(f"{receiver} is both a sender and the receiver", "incast")
        senders = [sender for sender in senders if sender != receiver]
        return self.writes(scope, rng, senders, [receiver] * len(senders))


@dataclass(frozen=True, kw_only=True)
class Permutation(_Streams):
    """Each host writes to one other, and receives from one. As far as can be, the two are under different leaves."""

    key = "permutation"
    permutation: Annotated[tuple[str, ...], words("the hosts, like [h0, h2, h4], or all")]

    def plan(self, scope: Scope, rng: random.Random) -> Load:
        hosts = scope.hosts(self.permutation, "permutation")
        if len(hosts) < 2:
            raise scope.error("permutation: needs two hosts or more", "permutation")
        partners = partners_across(scope.layout.shape.first_switches(hosts), rng)
        return self.writes(scope, rng, hosts, [hosts[partner] for partner in partners])


@dataclass(frozen=True, kw_only=True)
class _Flows(Traffic):
    keep_qps: Annotated[bool, switch("whether a flow's QPs stay, to serve the pair's next flow")] = False
    concurrency: Annotated[int, count(1, 4096, "the most flows that a host sends at once")] = DEFAULT_CONCURRENCY
    size_unit: Annotated[
        int | None, Parsed(_size, "what a bare size in the file counts, like 1460B for packets", ("string", "integer"))
    ] = None

    def length_s(self, scope: Scope) -> float:
        start_s, end_s = self.window(scope)
        return end_s - start_s

    def flows_of(self, scope: Scope, rng: random.Random, matrix: Matrix) -> Flows:
        pins, seed = self.pins(scope, (flow[:2] for flow in matrix.flows)), rng.getrandbits(32)
        return Flows(matrix=matrix, keep_qps=self.keep_qps, concurrency=self.concurrency, seed=seed, pins=pins)


@dataclass(frozen=True, kw_only=True)
class MatrixFile(_Flows):
    """Flows from a file: CSV with the columns source, destination, size and start, or htsim's connection matrix."""

    key = "matrix"
    matrix: Annotated[Path, file_path("the path of a matrix, from the drill's folder")]
    hosts: Annotated[tuple[str, ...], words("the hosts that the file's numbers stand for, like [h4, h5]")] = ("all",)
    start_unit: Annotated[str | None, choice(*START_UNITS, meaning="the unit of bare start times")] = None

    def plan(self, scope: Scope, rng: random.Random) -> Load:
        path, hosts = scope.folder / self.matrix, scope.hosts(self.hosts, "hosts")
        with scope.blaming("matrix"):
            lines = read_lines(path)
        context = MatrixContext(path, scope, hosts, self.start_unit, self.size_unit, self.length_s(scope))
        matrix = (read_htsim if is_htsim(lines) else read_csv)(lines, context)
        if not matrix.flows:
            raise scope.error(f"{path} holds no flows", "matrix")
        if host := crowded_sender(matrix, self.concurrency):
            raise scope.error(f"{host}'s endless flows would keep its others waiting; raise concurrency", "matrix")
        return self.flows_of(scope, rng, matrix)


def _load(value: str) -> float:
    if not (share := parse_share(value)):
        raise BadInput("needs more than 0%")
    return share


@dataclass(frozen=True, kw_only=True)
class Arrivals(_Flows):
    """Flows of random sizes between random hosts, which arrive as a Poisson process."""

    key = "arrivals"
    arrivals: Annotated[tuple[str, ...], words("the senders, like [h0, h2, h4], or all")]
    to: Annotated[tuple[str, ...], words("the receivers; by default the senders")] = ()
    load: Annotated[float, Parsed(_load, "the payload that each sender offers, as a share of its rate, like 50%")]
    sizes: Any = None
    cdf: Annotated[Path | None, file_path("the path of a CDF of flow sizes, from the drill's folder")] = None
    flows: Annotated[int | None, count(1, MAX_LINES, "how many; by default they arrive until the end")] = None

    def plan(self, scope: Scope, rng: random.Random) -> Load:
        if scope.layout.topology.link_rate_bps is None:
            raise scope.error("unlimited links have no rate to take a load of; set link_rate", "load")
        senders = scope.hosts(self.arrivals, "arrivals")
        receivers = scope.hosts(self.to, "to") if self.to else senders
        if not (senders := [host for host in senders if [host] != receivers]):
            raise scope.error("arrivals: needs two hosts or more", "arrivals")
        offered_bps = {host: self.load * scope.layout.topology.nic_rate_bps(host) for host in senders}
        sizes, length_s = self._distribution(scope), self.length_s(scope)
        if self.flows is None and (expected := flows_per_s(offered_bps, sizes) * length_s) > MAX_LINES:
            raise scope.error(f"about {expected:,.0f} flows would arrive, and the limit is {MAX_LINES:,}; set flows")
        endless = poisson_flows(offered_bps, receivers, sizes, rng)
        flows = tuple(
            itertools.islice(endless, self.flows)
            if self.flows
            else itertools.takewhile(lambda flow: flow.start_s < length_s, endless)
        )
        length = format_time(length_s / scope.slowdown)
        if not flows:
            raise scope.error(f"no flow arrives in {length}; raise duration or load", "load")
        if flows[-1].start_s >= length_s:
            needed = format_time(flows[-1].start_s / scope.slowdown)
            message = f"these flows take {needed} to arrive, and the traffic runs for {length}; raise duration"
            raise scope.error(message, "flows")
        return self.flows_of(scope, rng, Matrix(flows))

    def _distribution(self, scope: Scope) -> SizeDistribution:
        if (self.sizes is None) == (self.cdf is None):
            raise scope.error("arrivals need either sizes, like {4KiB: 80%, 1MiB: 20%}, or a file as cdf")
        if self.cdf is None and self.size_unit is not None:
            raise scope.error("size_unit is for a cdf file; give sizes their own units", "size_unit")
        with scope.blaming("sizes" if self.cdf is None else "cdf"):
            return parse_sizes(self.sizes) if self.cdf is None else read_cdf(scope.folder / self.cdf, self.size_unit)


_RANKS = words("the hosts in the order of their ranks, like [h0, h2, h4], or all")


@dataclass(frozen=True, kw_only=True)
class _Stepped(Traffic):
    size: Annotated[int, Parsed(_size, "the buffer's size, like 64MiB", ("string", "integer"))]
    iterations: Annotated[int | None, count(1, 10**9, "how many steps; by default it goes on until the end")] = None

    def steps(self, scope: Scope, rng: random.Random, pattern: str, compute_s: float) -> Steps:
        hosts = scope.hosts(getattr(self, self.key), self.key)
        with scope.blaming(self.key if len(hosts) < 2 else "size"):
            peers = make_pattern(pattern, len(hosts), self.size, self.qps, MIN_WINDOW_BYTES).peers
        return Steps(
            pattern=pattern,
            hosts=tuple(hosts),
            size=self.size,
            iterations=self.iterations,
            compute_s=compute_s,
            pins=self.pins(scope, ((host, hosts[peer]) for rank, host in enumerate(hosts) for peer in peers(rank))),
            seed=rng.getrandbits(32),
        )


@dataclass(frozen=True, kw_only=True)
class _Collective(_Stepped):
    compute: Annotated[str, time_text("how long each host computes before each collective")] = "0s"

    def plan(self, scope: Scope, rng: random.Random) -> Load:
        return self.steps(scope, rng, self.key, scope.seconds(self.compute, "compute"))


@dataclass(frozen=True, kw_only=True)
class AllReduce(_Collective):
    """A ring all-reduce, whose sums are checked."""

    key = "allreduce"
    allreduce: Annotated[tuple[str, ...], _RANKS]


@dataclass(frozen=True, kw_only=True)
class ReduceScatter(_Collective):
    """A ring reduce-scatter, whose sums are checked."""

    key = "reducescatter"
    reducescatter: Annotated[tuple[str, ...], _RANKS]


@dataclass(frozen=True, kw_only=True)
class Broadcast(_Collective):
    """The first host's buffer is passed along all the others."""

    key = "broadcast"
    broadcast: Annotated[tuple[str, ...], _RANKS]


@dataclass(frozen=True, kw_only=True)
class AllGather(_Collective):
    """A ring all-gather."""

    key = "allgather"
    allgather: Annotated[tuple[str, ...], _RANKS]


@dataclass(frozen=True, kw_only=True)
class AllToAll(_Collective):
    """Every host writes a part of its buffer to every other."""

    key = "alltoall"
    alltoall: Annotated[tuple[str, ...], _RANKS]


@dataclass(frozen=True, kw_only=True)
class SendRecv(_Collective):
    """Every host writes its buffer to the next."""

    key = "sendrecv"
    sendrecv: Annotated[tuple[str, ...], _RANKS]


@dataclass(frozen=True, kw_only=True)
class Burst(_Stepped):
    """Some hosts write to the next at the same instant, and then all are silent for a while."""

    key = "bursts"
    bursts: Annotated[tuple[str, ...], _RANKS]
    gap: Annotated[str, time_text("the silence before each burst")] = "0s"
    concurrency: Annotated[
        tuple[int, ...] | None,
        Several(
            count(1, 1 << 20, "").parse, "how many hosts send in each burst, like [8, 1, 4]", ("integer", "string")
        ),
    ] = None

    def plan(self, scope: Scope, rng: random.Random) -> Load:
        count = len((steps := self.steps(scope, rng, "sendrecv", scope.seconds(self.gap, "gap"))).hosts)
        if max(self.concurrency or [1]) > count:
            raise scope.error(f"a burst among {count} hosts has {count} senders at most", "concurrency")
        return replace(steps, senders=self.concurrency or usual_senders(count))


@dataclass(frozen=True, kw_only=True)
class Tcp(Traffic):
    """The kernel's TCP, sent by iperf3. It runs in real time, with no added latency."""

    key = "tcp"
    tcp: Annotated[tuple[str, ...], words("a sender and a receiver, like [h0, h7]")]
    transport: Annotated[str, choice("tcp")] = "tcp"
    streams: Annotated[int, count(1, MAX_STREAMS, "parallel connections")] = 1
    via: Annotated[str | None, text("a switch of an SRv6 path, like p0-spine1; by default the switches hash")] = None
    over: Annotated[str | None, choice(*TRANSPORTS, meaning="what carries it, as under mrclab forward")] = None

    def qp_choice(self, scope: Scope) -> QpChoice:
        for key in ("qps", "evs", "pin", *ALGORITHM_KEYS):
            if getattr(self, key) != getattr(Traffic, key):
                raise scope.error(f"{key} is not for TCP, which takes streams, via and over", key)
        return QpChoice(transport="tcp")

    def plan(self, scope: Scope, rng: random.Random) -> Load:
        if len(self.tcp) != 2 or len(hosts := scope.hosts(self.tcp, "tcp")) != 2:
            raise scope.error("tcp: needs a sender and a receiver, like [h0, h7]", "tcp")
        source, destination = hosts
        if self.via and self.over:
            raise scope.error(f"{self.over} chooses its own paths; leave via out", "via")
        if self.via is not None:
            with scope.blaming("via"):
                path_via(scope.layout, *map(scope.layout.node, (source, destination, self.via)))
        return TcpFlow(source=source, destination=destination, streams=self.streams, via=self.via, over=self.over)


_FLOWS = (Write, IncastWrites, Permutation, MatrixFile, Arrivals)
_STEPPED = (AllReduce, ReduceScatter, AllGather, Broadcast, AllToAll, SendRecv, Burst)
KINDS: dict[str, type[Traffic]] = {kind.key: kind for kind in (*_FLOWS, *_STEPPED, TrainingJob, ChakraTrace, Tcp)}
