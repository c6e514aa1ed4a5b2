"""One rank of a job whose ranks are separate programs. It runs collectives in turn, and sends and receives beside them.

`join`, `close` and the methods that take a `Finish` are for any thread. All work is done on `lab.background`.
"""

from collections import deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple

from mrclab.engines.scheduler import Timer
from mrclab.errors import BadInput, LabError
from mrclab.lab import Lab
from mrclab.workloads.collective import window_bytes_for
from mrclab.workloads.dialing import dial, listen
from mrclab.workloads.messages import Channel, TimedOut, close_all
from mrclab.workloads.operations import Barrier, Chain, Exchange, Operands, Operation, Ring, Transfer
from mrclab.workloads.patterns import Pattern, cut_buffer

Finish = Callable[[Exception | None], None]  # called once, with the error if there is one
Span = tuple[int, int]  # where some bytes start in the operands, and how many they are
_TAG_BYTES = 8


class Address(NamedTuple):
    """Where a rank listens: on one port for collectives, and on another for sends."""

    host: str
    ports: Sequence[int]


@dataclass(eq=False)
class _Request:
    """Something that the program has asked for, and waits for."""

    name: str
    finish: Finish
    timer: Timer | None = None


class _Receive(NamedTuple):
    request: _Request
    peers: Sequence[int]
    tag: int
    store: Callable[[int, memoryview], None]


class Group:
    """After any failure it closes its channels, so that the other ranks fail too and none is left waiting."""

    def __init__(self, lab: Lab, rank: int, hosts: Sequence[str], qps: int, timeout_s: float) -> None:
        self.lab, self.rank, self.hosts = lab, rank, hosts
        self.error: LabError | None = None
        self._qps, self.timeout_s = qps, timeout_s
        self._window_bytes = window_bytes_for(lab, combinations(hosts, 2))
        # By peer. Sends have channels of their own, because ranks may order them differently among collectives.
        self._collective: dict[int, Channel] = {}
        self._direct: dict[int, Channel] = {}
        self._requests: dict[_Request, None] = {}  # all that are unfinished
        self._queue: deque[tuple[_Request, Callable[[], Operation | None]]] = deque()
        self._running: tuple[_Request, Operation] | None = None
        self._sends: list[tuple[_Request, Channel, int]] = []  # with the message's number
        self._receives: list[_Receive] = []

    @classmethod
    def join(
        cls,
        lab: Lab,
        host: str,
        rank: int,
        swap: Callable[[Address], Sequence[Address]],
        timeout_s: float,
        qps: int = 1,
        **options: Any,
    ) -> "Group":
        """Connect to all other ranks. `swap` publishes this rank's address, and returns every rank's."""
        with ExitStack() as listening, ExitStack() as undo:
            with lab.instruments.prioritised():  # for the background's thread, which starts here and feeds the NIC
                listeners = [listening.enter_context(listen(lab, host=host, **options)) for _ in range(2)]
            addresses = swap(Address(host, [listener.port for listener in listeners]))
            hosts = [address.host for address in addresses]
            if shared := [each for each in hosts if hosts.count(each) > 1]:
                raise BadInput(f"two ranks run in {shared[0]}; a host has one rank in a group")
            group = cls(lab, rank, hosts, qps, timeout_s)
            undo.callback(group.close)
            for number, channels in enumerate((group._collective, group._direct)):
                for peer, (name, ports) in enumerate(addresses[:rank]):
                    channels[peer] = dial(lab, name, ports[number], host=host, qps=qps, timeout_s=timeout_s, **options)
                for _ in hosts[rank + 1 :]:
                    channel = listeners[number].accept(timeout_s)
                    channels[hosts.index(channel.peer)] = channel
            undo.pop_all()
        for channel in group._collective.values():
            channel.on_change = partial(group._guarded, partial(group._advance_collectives, channel))
        for channel in group._direct.values():
            channel.on_change = partial(group._guarded, group._advance_direct)
        return group

    def run(self, name: str, begin: Callable[[], Operation | None], finish: Finish) -> None:
        """Queue a collective. In its turn `begin` makes it, with one of the methods below. None needs no packets."""

        def enqueue(request: _Request) -> None:
            self._queue.append((request, begin))
            self._advance_collectives()

        self._submit(_Request(name, finish), enqueue)

    def send(self, peer: int, tag: int, data: memoryview, finish: Finish) -> None:
        message, channel = tag.to_bytes(_TAG_BYTES, signed=True) + data, self._direct[peer]

        def post(request: _Request) -> None:
            self._set_timer(request)
            self._sends.append((request, channel, channel.post(message)))
            self._advance_direct()

        self._submit(_Request(f"send to rank {peer}", finish), post)

    def receive(self, peer: int | None, tag: int, store: Callable[[int, memoryview], None], finish: Finish) -> None:
        """`store` gets the sender's rank, and the first message with this tag from `peer`, or with None from any."""
        peers = [*self._direct] if peer is None else [peer]

        def post(request: _Request) -> None:
            self._set_timer(request)
            self._receives.append(_Receive(request, peers, tag, store))
            self._advance_direct()

        self._submit(_Request("receive" + f" from rank {peer}" * (peer is not None), finish), post)

    def close(self, wait: bool = True) -> None:
        """Without `wait`, what is unfinished fails."""
        background, listed = self.lab.background, list[bool]()
        background.at(self.lab.now(), lambda: listed.append(True))  # after all that has been submitted
        background.run(done=lambda: bool(listed) and not (wait and self._requests))
        background.call(partial(self._fail, LabError("the group has been shut down")))
        close_all([*self._collective.values(), *self._direct.values()])

    def ring(self, kind: str, size: int, element_bytes: int, operands: Operands) -> Operation:
        """An allreduce, reducescatter or allgather of a buffer of `size` bytes."""
        before, after = (self._collective[peer].end for peer in self._neighbours())
        return Ring(self._cut(kind, size, element_bytes), self.rank, operands, before, after)

    def broadcast(self, root: int, size: int, operands: Operands) -> Operation:
        before, after = self._neighbours()
        upstream = None if self.rank == root else self._collective[before].end
        downstream = None if after == root else self._collective[after].end
        return Chain(self._cut("broadcast", size), root, operands, upstream, downstream)

    def exchange(self, operands: Operands, sends: Sequence[Span], receives: Sequence[Span]) -> Operation:
        """Both lists are by rank. This rank's own entries are left to the caller."""
        outgoing, incoming = (
            [
                Transfer(peer, channel.end, self._cut("sendrecv", spans[peer][1]), offset=spans[peer][0])
                for peer, channel in self._collective.items()
            ]
            for spans in (sends, receives)
        )
        return Exchange(operands, outgoing, incoming)

    def barrier(self) -> Operation:
        return Barrier(not self.rank, [each.end for peer, each in self._collective.items() if 0 in (peer, self.rank)])

    def _neighbours(self) -> tuple[int, int]:
        return (self.rank - 1) % len(self.hosts), (self.rank + 1) % len(self.hosts)

    def _cut(self, kind: str, size: int, element_bytes: int = 1) -> Pattern:
        return cut_buffer(kind, len(self.hosts), size, self._qps, self._window_bytes, element_bytes)

    def _submit(self, request: _Request, post: Callable[[_Request], None]) -> None:
        def take_up() -> None:
            self._requests[request] = None
            if self.error is not None:
                raise self.error
            post(request)

        self.lab.background.at(self.lab.now(), partial(self._guarded, take_up))

    def _set_timer(self, request: _Request) -> None:
        def expire() -> None:
            waits = [peer for peer, each in self._collective.items() if each.is_awaited]
            ranks = ", ".join(f"rank {peer} ({self.hosts[peer]})" for peer in sorted(waits))
            waiting = f", waiting for {ranks}" if ranks and self._running and self._running[0] is request else ""
            self._fail(TimedOut(f"the group's timeout of {self.timeout_s:g} s has passed{waiting}"))

        request.timer = self.lab.background.at(self.lab.now() + self.timeout_s, expire)

    def _guarded(self, action: Callable[[], None]) -> None:
        try:
            action()
        except Exception as error:
            self._fail(error if isinstance(error, LabError) else LabError(f"{type(error).__name__}: {error}"))

    def _advance_collectives(self, changed: Channel | None = None) -> None:
        if self._running is not None and changed is not None:
            if changed.error is not None and not changed.end.flushed:
                raise changed.error
            self._running[1].advance(changed.end)
        while self._queue if self._running is None else self._running[1].done:
            if self._running is not None:
                request, self._running = self._running[0], None
                self._finish(request)
                continue
            request, begin = self._queue.popleft()
            if (operation := begin()) is None:
                self._finish(request)
                continue
            self._running = request, operation
            self._set_timer(request)
            for channel in self._collective.values():
                if channel.error is not None:
                    raise channel.error
            operation.start()
        awaited = set(self._running[1].awaited()) if self._running else set()
        for channel in self._collective.values():
            channel.is_awaited = channel.end in awaited
            if channel.is_awaited and (obstacle := channel.obstacle()) is not None:
                raise obstacle

    def _advance_direct(self) -> None:
        for request, channel, number in [*self._sends]:
            if channel.sent >= number:
                self._sends.remove((request, channel, number))
                self._finish(request)
            elif (obstacle := channel.obstacle()) is not None:
                raise obstacle
        for peer, channel in self._direct.items():
            self._match_receives(peer, channel)
        for receive in self._receives:
            obstacles = [obstacle for peer in receive.peers if (obstacle := self._direct[peer].obstacle())]
            if len(obstacles) == len(receive.peers):
                raise obstacles[0] if obstacles else LabError("there is no other rank")

    def _match_receives(self, peer: int, channel: Channel) -> None:
        """Messages with other tags wait in the inbox. More are taken only while a receive is still open."""
        channel.wanted = place = 0
        while waiting := [receive for receive in self._receives if peer in receive.peers]:
            if place == len(channel.inbox):
                channel.want(place + 1)
                if place == len(channel.inbox):
                    return
            tag = int.from_bytes((message := channel.inbox[place])[:_TAG_BYTES], signed=True)
            if (receive := next((each for each in waiting if each.tag == tag), None)) is None:
                place += 1
                continue
            del channel.inbox[place]
            channel.wanted = 0
            self._receives.remove(receive)
            receive.store(peer, memoryview(message)[_TAG_BYTES:])
            self._finish(receive.request)

    def _finish(self, request: _Request, error: Exception | None = None) -> None:
        if request.timer is not None:
            request.timer.cancel()
        request.finish(error)
        del self._requests[request]

    def _fail(self, error: LabError) -> None:
        self.error = self.error or error
        self._running, self._sends, self._receives = None, [], []
        self._queue.clear()
        for channel in (*self._collective.values(), *self._direct.values()):
            channel.begin_close()
        for request in [*self._requests]:
            place = f"rank {self.rank} ({self.hosts[self.rank]})"
            self._finish(request, LabError(f"{request.name} failed in {place}: {self.error}"))
