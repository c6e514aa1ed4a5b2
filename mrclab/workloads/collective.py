"""Collectives with real data, and the synchronous job that alternates them with compute.

One process plays every rank, and watches them all to time the steps. The ranks themselves share nothing but a seed:
slices, credits and barriers all cross the fabric.
"""

import math
import random
import statistics
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

from mrclab.errors import BadInput
from mrclab.lab import Completion, Lab, QueuePair
from mrclab.model.reach import longest_round_trip_s
from mrclab.model.topology import Topology
from mrclab.units import parse_size
from mrclab.workloads.channel import ANY_NUMBER_OF_RECEIVES, MAX_SLOTS, ChannelEnd, RemoteSlots, Slots
from mrclab.workloads.operations import Barrier, Chain, Exchange, Operation, Ring, Transfer
from mrclab.workloads.patterns import ELEMENT_BYTES, MAX_SLICE_BYTES, make_pattern
from mrclab.workloads.stream import MAX_QPS
from mrclab.workloads.workload import Workload

MIN_WINDOW_BYTES = 8 << 20
WINDOW_BDPS = 6
MAX_WINDOW_BYTES = 64 << 20
STRAGGLER_RATIO = 1.4  # to the median host
_MAX_CREDIT_BATCH = 32


def window_bytes_for(lab: Lab, pairs: Iterable[tuple[str, str]]) -> int:
    """What a rank keeps under way in a collective between these pairs of hosts."""
    return window_bytes_at(lab.topology, longest_round_trip_s(lab.layout, pairs))


def window_bytes_at(topology: Topology, rtt_s: float) -> int:
    bdp = (topology.line_rate_bps or 0) / 8 * rtt_s
    return min(max(MIN_WINDOW_BYTES, round(WINDOW_BDPS * bdp)), MAX_WINDOW_BYTES)


@dataclass(frozen=True)
class Step:
    """One iteration, from one barrier's end to the next one's start.

    Instants are on the lab's clock, and the dicts are by host.
    """

    start_s: float
    end_s: float
    compute_s: dict[str, float]  # how long it computed
    finished_s: dict[str, float]  # when it had received everything, and all its writes were acknowledged
    write_s: dict[str, float]  # the mean time from posting a slice to its acknowledgement, for hosts that sent
    barrier_s: float = 0.0  # how long the barrier before it took. The first step has none

    @property
    def seconds(self) -> float:
        return self.end_s - self.start_s

    @property
    def collective_s(self) -> float:
        """From when the last host had computed."""
        return self.seconds - max(self.compute_s.values())

    @property
    def straggler(self) -> str | None:
        """The host that computed far longer than the others, or else the one whose writes took far longer."""
        for times in (self.compute_s, self.write_s):
            slowest = max(times, key=times.__getitem__)
            if times[slowest] > STRAGGLER_RATIO * statistics.median_low(times.values()):
                return slowest
        return None


@dataclass
class _Rank:
    """One host's channels, and how far it is in the current step."""

    number: int
    host: str
    sending: dict[int, ChannelEnd] = field(default_factory=dict)  # by peer
    receiving: dict[int, ChannelEnd] = field(default_factory=dict)
    for_barrier: list[ChannelEnd] = field(default_factory=list)
    by_qpn: dict[int, ChannelEnd] = field(default_factory=dict)
    operation: Operation | None = None  # None while it computes, and at the end
    ready_s: float = 0.0  # when it had computed
    finished_s: float = 0.0


class Collective(Workload):
    """A collective of `size` bytes, of one of `patterns.KINDS`. Rings and broadcasts follow the order of `hosts`.

    It repeats `iterations` times, or until it is closed, with a barrier between steps. Each step begins with
    `compute_s` of compute, times the host's slowness. Slices take turns over `qps` QPs a pair. `options` go to
    `Lab.connect`.
    """

    def __init__(
        self,
        lab: Lab,
        kind: str,
        hosts: Sequence[str],
        size: int | str,
        *,
        iterations: int | None = None,
        compute_s: float = 0.0,
        qps: int = 1,
        seed: int | None = None,
        **options: Any,
    ) -> None:
        super().__init__(lab)
        if isinstance(hosts, str):
            raise BadInput(f"a collective's hosts are a list, like ['h0', 'h1'] or lab.hosts, not '{hosts}'")
        self.hosts = [lab.layout.host(host).name for host in hosts]
        size = parse_size(size) if isinstance(size, str) else size
        if twice := [host for host, count in Counter(self.hosts).items() if count > 1]:
            raise BadInput(f"{twice[0]} is listed twice; a host has one rank in a collective")
        if not 1 <= qps <= MAX_QPS:
            raise BadInput(f"a collective cannot use {qps} QPs a pair; give 1 to {MAX_QPS}")
        if iterations is not None and iterations < 1:
            raise BadInput(f"a collective cannot run {iterations} times; give 1 or more")
        if not 0 <= compute_s < math.inf:
            raise BadInput("the compute time must be 0 or more")
        ring = zip(self.hosts, [*self.hosts[1:], *self.hosts[:1]], strict=True)
        window_bytes = window_bytes_for(lab, combinations(self.hosts, 2) if kind == "alltoall" else ring)
        self._pattern = make_pattern(kind, len(self.hosts), size, qps, window_bytes)
        self.kind, self.size = kind, self._pattern.elements * ELEMENT_BYTES
        self.slice_bytes = self._pattern.slice_bytes
        self.backlog_bytes = self._pattern.window * len(self._pattern.peers(0)) * self.slice_bytes
        self.iterations, self.compute_s = iterations, compute_s
        self.steps: list[Step] = []
        self._rng = random.Random(lab.seed(seed))
        self._seeded = seed is not None
        from mrclab.workloads.operands import SeededData  # numpy is slow to import

        self._data = SeededData(self._pattern, self._rng)
        self._ranks = {host: _Rank(number, host) for number, host in enumerate(self.hosts)}
        self._computing: list[_Rank] = []
        self._release_s = 0.0  # how long the barrier's last signals take
        try:
            self._open_channels(qps, window_bytes, options)
            if iterations != 1:
                self._open_barrier(options.get("transport", "mrc"))
        except BaseException:
            self.close()
            raise

    @property
    def bus_factor(self) -> float:
        return self._pattern.bus_factor

    @property
    def longest_compute_s(self) -> float:
        """Of any step so far, or of the next."""
        return max([*self._compute_times(), *(step.seconds - step.collective_s for step in self.steps)])

    def algorithm_bps(self, steps: Iterable[Step] | None = None) -> float:
        """The size over the collective's mean time in `steps`, by default all so far. 0 if there are none."""
        times = [step.collective_s for step in (self.steps if steps is None else steps)]
        return self.size * 8 / statistics.fmean(times) if times else 0.0

    def bus_bps(self, steps: Iterable[Step] | None = None) -> float:
        """What each NIC sent in that time: the figure to hold against line rate."""
        return self.algorithm_bps(steps) * self.bus_factor

    def close(self) -> None:
        super().close()
        self._ranks, self._computing = {}, []  # each mapping holds a file descriptor until nothing refers to it

    def start(self, now: float) -> None:
        self.started_s = now
        self._plan_step()
        for rank in self._ranks.values():
            self._compute(rank, now)

    def on_timer(self, now: float) -> None:
        ready = [rank for rank in self._computing if rank.ready_s <= now]
        self._computing = [rank for rank in self._computing if rank.ready_s > now]
        for rank in ready:
            self._begin(rank, self._collective(rank), now)

    def on_completion(self, host: str, completion: Completion) -> None:
        rank = self._ranks[host]
        channel = rank.by_qpn[completion.qpn]
        channel.on_completion(completion)
        if (operation := rank.operation) is not None:
            operation.advance(channel)
            if operation.done:
                self._on_done(rank, completion.time_s)

    def _senders(self) -> Sequence[int]:
        """The ranks that send in the step that begins."""
        return range(len(self.hosts) - (self.kind == "broadcast"))

    def _compute_times(self) -> list[float]:
        if not self.compute_s:
            return [0.0] * len(self.hosts)
        return [self.compute_s * self.nic(host).report().slowness for host in self.hosts]

    def _open_channels(self, qps: int, window_bytes: int, options: dict[str, Any]) -> None:
        """Each carries slices one way, and credits the other."""
        pattern, slot_bytes, parts = self._pattern, self.slice_bytes, len(self._pattern.peers(0))
        lifetime = pattern.slices * pattern.hops * (self.iterations or math.inf)
        # In a ring a slot waits for its acknowledgement, while its slice is already on the next link.
        depth = min(pattern.window * min(pattern.hops, 1 if pattern.window >= 16 else 4), MAX_SLOTS // 2)
        batch_bytes = min(MAX_SLICE_BYTES, window_bytes // (2 * parts * qps))
        batch = max(1, min(batch_bytes // slot_bytes, _MAX_CREDIT_BATCH, MAX_SLOTS // (4 * qps)))
        # The receiver has twice the sender's slots, so a credit that is queued or lost holds nobody up.
        granted = int(min(2 * depth + qps * (batch - 1), lifetime, MAX_SLOTS))
        part_bytes, ranks = (depth + granted) * slot_bytes, [*self._ranks.values()]
        regions = [self.nic(host).register(parts * part_bytes) for host in self.hosts]
        unused = [Slots(region) for region in regions]
        for rank in ranks:
            for part, peer in enumerate(pattern.peers(rank.number)):
                flows = [self.connect(rank.host, self.hosts[peer], seed=self._seed(), **options) for _ in range(qps)]
                near, far = [flow.near for flow in flows], [flow.far for flow in flows]
                for qp in near if lifetime > granted or self.iterations != 1 else ():
                    qp.post_recv(ANY_NUMBER_OF_RECEIVES)
                outgoing = Slots(regions[rank.number], part * part_bytes, depth, slot_bytes)
                incoming = Slots(regions[peer], part * part_bytes + depth * slot_bytes, granted, slot_bytes)
                rank.sending[peer] = self._add_end(rank, near, outgoing, unused[rank.number], incoming.for_peer())
                ranks[peer].receiving[rank.number] = self._add_end(
                    ranks[peer], far, unused[peer], incoming, RemoteSlots(), batch, lifetime
                )

    def _open_barrier(self, transport: str) -> None:
        """A rank that has no channel to or from the first gets a QP for signals alone, which is not one of `flows`."""
        root, *others = self._ranks.values()
        self._release_s = longest_round_trip_s(self.lab.layout, ((root.host, rank.host) for rank in others)) / 2
        no_slots = Slots(self.nic(root.host).register(0))
        for rank in others:
            if rank.number in root.sending:
                ends = [root.sending[rank.number], rank.receiving[0]]
            elif rank.number in root.receiving:
                ends = [root.receiving[rank.number], rank.sending[0]]
            else:
                qps = self.lab.connect(self.nic(root.host), self.nic(rank.host), transport=transport, seed=self._seed())
                ends = []
                for owner, qp, slots in zip(
                    (root, rank), qps, (no_slots, Slots(qps[1].context.register(0))), strict=True
                ):
                    qp.post_recv(ANY_NUMBER_OF_RECEIVES)
                    ends.append(self._add_end(owner, [qp], slots, slots, RemoteSlots()))
            root.for_barrier.append(ends[0])
            rank.for_barrier.append(ends[1])

    def _add_end(
        self,
        rank: _Rank,
        qps: list[QueuePair],
        outgoing: Slots,
        incoming: Slots,
        remote: RemoteSlots,
        credit_batch: int = 1,
        lifetime: float = 0,
    ) -> ChannelEnd:
        end = ChannelEnd(qps, outgoing, incoming, remote, self.lab.now, credit_batch, lifetime)
        rank.by_qpn |= {qp.qpn: end for qp in qps}
        return end

    def _seed(self) -> int | None:
        return self._rng.getrandbits(32) if self._seeded else None

    def _plan_step(self) -> None:
        self._sending = set(self._senders())
        self._compute_s = self._compute_times()
        self._unfinished = len(self.hosts)

    def _compute(self, rank: _Rank, now: float) -> None:
        rank.ready_s = now + self._compute_s[rank.number]
        self._computing.append(rank)
        self.set_timer(rank.ready_s)

    def _collective(self, rank: _Rank) -> Operation:
        pattern, number = self._pattern, rank.number
        from mrclab.workloads.operands import SeededOperands

        operands = SeededOperands(self._data, number, len(self.steps), self)
        if self.kind in ("alltoall", "sendrecv"):
            sending = rank.sending if number in self._sending else {}
            receiving = {peer: end for peer, end in rank.receiving.items() if peer in self._sending}
            return Exchange(
                operands,
                (Transfer(peer, end, pattern, peer % pattern.chunks) for peer, end in sending.items()),
                (Transfer(peer, end, pattern, number % pattern.chunks) for peer, end in receiving.items()),
            )
        before, after = (number - 1) % pattern.ranks, (number + 1) % pattern.ranks
        if self.kind == "broadcast":
            return Chain(pattern, 0, operands, rank.receiving.get(before), rank.sending.get(after))
        return Ring(pattern, number, operands, rank.receiving[before], rank.sending[after])

    def _begin(self, rank: _Rank, operation: Operation, now: float) -> None:
        rank.operation = operation
        operation.start()
        if operation.done:
            self._on_done(rank, now)

    def _on_done(self, rank: _Rank, now: float) -> None:
        operation, rank.operation = rank.operation, None
        if isinstance(operation, Barrier):
            # The first rank waits for its signals to arrive, so that all ranks begin together.
            self._compute(rank, self.lab.now() + (0 if rank.number else self._release_s))
            return
        rank.finished_s = max(now, rank.ready_s)
        is_last_step = len(self.steps) + 1 == self.iterations
        self._unfinished -= 1
        if not self._unfinished:
            self._record_step()
            self.done = is_last_step
            if not is_last_step:
                self._plan_step()
        if not is_last_step:
            self._begin(rank, Barrier(rank.number == 0, rank.for_barrier), now)

    def _record_step(self) -> None:
        ranks, write_s = [*self._ranks.values()], {}
        for rank in (ranks[number] for number in sorted(self._sending)):
            writes = len(rank.sending) * self._pattern.slices * self._pattern.hops
            write_s[rank.host] = sum(end.write_s for end in rank.sending.values()) / writes
            for end in rank.sending.values():
                end.write_s = 0.0
        # Ranks leave a barrier at slightly different times. The step is timed by the last sender to be ready.
        last = max((ranks[number] for number in self._sending), key=lambda rank: rank.ready_s)
        start_s = last.ready_s - self._compute_s[last.number]
        self.steps.append(
            Step(
                start_s,
                max(rank.finished_s for rank in ranks),
                dict(zip(self.hosts, self._compute_s, strict=True)),
                {rank.host: rank.finished_s for rank in ranks},
                write_s,
                start_s - self.steps[-1].end_s if self.steps else 0.0,
            )
        )
        self.finished_s = self.steps[-1].end_s
