"""Captures both directions of links, each at one of its ends."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import BinaryIO, Self

from mrclab import files
from mrclab.engines.engine import Engine, LabGone, Seen
from mrclab.engines.scheduler import Steps
from mrclab.errors import BadInput
from mrclab.model.graph import Node, Port
from mrclab.model.layout import Layout
from mrclab.packets.pcap import MAX_SNAP_BYTES, PcapngWriter, PcapWriter

MAX_NODES = 64
_SLOTS, _SLOTS_IN_ALL = 4096, 16384  # frames that can wait to be read: in one node, and in a whole capture
_POLL_S = 0.01


def _ports_named(layout: Layout, names: Iterable[str]) -> list[Port]:
    """Each name is a port, a node for all of its ports, or a pattern of either."""
    ports: list[Port] = []
    for name in (match for pattern in names for match in layout.expand(pattern)):
        ports += [layout.port(name)] if ":" in name else layout.node(name).ports.values()
    if not ports:
        raise BadInput("a capture needs a link or a node, like h0:p0 or h0")
    return list(dict.fromkeys(ports))


class Capture:
    """Records from the moment it is made, and outlasts a link going down and up."""

    def __init__(self, engine: Engine, link: str | Iterable[str]) -> None:
        self.ports = _ports_named(engine.layout, [link] if isinstance(link, str) else link)
        self.port = self.ports[0]
        self.packets = 0
        self._missed = 0
        self._engine = engine
        self._unread: deque[Seen] = deque()
        by_node: dict[Node, list[Port]] = {}
        for port in self.ports:
            by_node.setdefault(port.node, []).append(port)
        if len(by_node) > MAX_NODES:
            raise BadInput(f"a capture can watch {MAX_NODES} nodes at most, not {len(by_node)}")
        slots = min(_SLOTS, _SLOTS_IN_ALL // len(by_node))
        with ExitStack() as stack:
            self._taps = [
                (stack.enter_context(closing(engine.tap_ports(ports, slots))), {p.ifindex: p.name for p in ports})
                for ports in by_node.values()
            ]
            self._stack = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    def missed(self) -> int:
        """Packets that came faster than they were read."""
        self._missed += sum(tap.take_drops() for tap, _ in self._taps)
        return self._missed

    def writer(self, file: BinaryIO, snap_bytes: int = MAX_SNAP_BYTES, live: bool = False) -> Callable[[Seen], None]:
        """Start a file: pcap for one port, and for several pcapng, which records each packet's port and direction."""
        if len(self.ports) == 1:
            pcap = PcapWriter(file, snap_bytes=snap_bytes, live=live)
            return lambda seen: pcap.write(seen.frame, seen.time_ns, seen.length)
        pcapng = PcapngWriter(file, [port.name for port in self.ports], snap_bytes=snap_bytes, live=live)
        return lambda seen: pcapng.write(seen.port, seen.outgoing, seen.frame, seen.time_ns, seen.length)

    def read(self) -> Iterator[Seen]:
        """What has come since the last call, in order of time."""
        fresh = [seen._replace(port=names[seen.ifindex]) for tap, names in self._taps for seen in tap.read()]
        self._unread += sorted(fresh, key=lambda seen: (seen.time_ns, not seen.outgoing)) if self.ports[1:] else fresh
        while self._unread:
            self.packets += 1
            yield self._unread.popleft()

    def frames(self, count: int | None = None, duration_s: float | None = None) -> Iterator[Seen]:
        """Wait for frames until either limit is reached, or the lab is taken down."""
        clock = self._engine.scheduler()
        deadline = math.inf if duration_s is None else clock.now() + duration_s
        last = None if count is None else self.packets + count
        while True:
            over, before = clock.now() >= deadline, self.packets
            for seen in self.read():
                yield seen
                if self.packets == last:
                    return
            if over:
                return
            if self.packets == before:
                try:
                    self._engine.conditions()
                except LabGone:
                    return
                clock.run(min(deadline, clock.now() + _POLL_S))


@contextmanager
def capturing_to(engine: Engine, link: str | Iterable[str], path: Path) -> Iterator[Capture]:
    """Write the frames to a file in the background, for as long as the block lasts."""
    with Capture(engine, link) as capture, files.replacing(path) as stream:
        write = capture.writer(stream)

        def write_out() -> None:
            for seen in capture.read():
                write(seen)

        def keep_writing() -> Steps[None]:
            while True:
                yield max(_POLL_S, engine.layout.topology.round_trip_s)
                write_out()

        task = engine.background.start(keep_writing())
        try:
            yield capture
        finally:
            task.cancel()
        if task.error is not None:
            raise task.error
        write_out()
