"""Sends one packet with a tap in every node, and collects where it was seen."""

import errno
import resource
import select
import socket
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

from mrclab.engines.engine import MARK_AT, Ping, PingOutcome, Sighting
from mrclab.engines.kernel.namespaces import Namespaces
from mrclab.engines.kernel.tap import Filter, Tap
from mrclab.errors import BadInput, LabError
from mrclab.model.graph import Node, Port
from mrclab.model.layout import Layout
from nic_agent.linux.sockets import ETH_P_IPV6, attach_filter

_NEXT_HEADER_AT = 20
_SLOTS = 72  # enough for a packet that goes to and fro until its hop limit runs out
_GROWTH_BYTES = 1024  # what headends may add to a packet, and the ring's own header
_LARGEST = 1 << 16
_THREADS = 64  # a ring is slow to make and to remove, but all of that time is waiting
_NO_ANSWERS = {4: (5, 8), 6: (128, 137)}  # by IP version: the ICMP types of an echo request and a redirect
_IP_MTU_DISCOVER, _NEVER_FRAGMENT, _IP_MTU, _IPV6_MTU, _IPV6_DONTFRAG = 10, 2, 14, 24, 62


def follow(
    layout: Layout, namespaces: Namespaces, port: Port, destination: Node, frame: bytes, timeout_s: float
) -> tuple[list[Sighting], bytes]:
    """See `mrclab.engines.engine.Engine.follow`.

    Taps see a packet before its port has had the chance to lose or damage it, so that comes from a socket behind it.
    """
    program = _recogniser(frame)
    with namespaces.inside(destination.name):
        receiver = _listener(socket.AF_PACKET, socket.htons(ETH_P_IPV6), program)
    with receiver, _taps(layout, namespaces, program, len(frame)) as taps:
        send_frame(namespaces, port, frame)
        # An ICMP error quotes the packet, mark and all.
        accepted = _wait(receiver, timeout_s, lambda taken: taken[_NEXT_HEADER_AT] != socket.IPPROTO_ICMPV6)
        return _sightings(taps), accepted


def follow_ping(layout: Layout, namespaces: Namespaces, source: Node, ping: Ping, timeout_s: float) -> PingOutcome:
    """See `mrclab.engines.engine.Linux.follow_ping`. A raw socket gets just what its node's stack takes in."""
    program, version = _recogniser(ping.message), 6 if ":" in ping.address else 4
    family, protocol = (
        (socket.AF_INET6, socket.IPPROTO_ICMPV6) if version == 6 else (socket.AF_INET, socket.IPPROTO_ICMP)
    )
    taken: list[tuple[Node, int]] = []

    def note(node: Node, message: bytes) -> bool:
        kind = message[0 if version == 6 else 4 * (message[0] & 15)]  # an IPv4 socket also gets the IP header
        taken.append((node, kind))
        return kind not in _NO_ANSWERS[version]

    with ExitStack() as stack:
        taps = stack.enter_context(_taps(layout, namespaces, program, len(ping.frame or ping.message)))
        listeners = {}
        for node in layout.nodes.values():
            with namespaces.inside(node.name):
                listeners[node] = stack.enter_context(_listener(family, protocol, program))
        if ping.port is not None:
            send_frame(namespaces, ping.port, ping.frame)
        else:
            with namespaces.inside(source.name), socket.socket(family, socket.SOCK_RAW, protocol) as sender:
                if refused := _send_ping(sender, source, ping):
                    return refused
        _wait(listeners[source], timeout_s, lambda message: note(source, message))
        for node, listener in listeners.items():
            for message in _waiting(listener):
                note(node, message)
        return PingOutcome(_sightings(taps), taken)


def send_frame(namespaces: Namespaces, port: Port, frame: bytes) -> None:
    with namespaces.inside(port.node.name):
        sender = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
    with sender, suppress(OSError):  # the port is down, and the lack of sightings will show it
        sender.sendto(frame, (port.interface, ETH_P_IPV6))


def _send_ping(sender: socket.socket, source: Node, ping: Ping) -> PingOutcome | None:
    """Returns an outcome only if the node's stack refuses to send it."""
    is_ipv6 = sender.family == socket.AF_INET6
    level = socket.IPPROTO_IPV6 if is_ipv6 else socket.IPPROTO_IP
    sender.setsockopt(level, *((_IPV6_DONTFRAG, 1) if is_ipv6 else (_IP_MTU_DISCOVER, _NEVER_FRAGMENT)))
    if ping.hop_limit is not None:
        sender.setsockopt(level, socket.IPV6_UNICAST_HOPS if is_ipv6 else socket.IP_TTL, ping.hop_limit)
    try:
        if ping.device is not None:
            sender.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, ping.device.encode())
        if ping.source_address is not None:
            sender.bind((ping.source_address, 0))
    except OSError as error:
        raise BadInput(
            f"{source.name} cannot send from {ping.device or ping.source_address}: {error.strerror}"
        ) from None
    try:
        sender.sendto(ping.message, (ping.address, 0))
    except OSError as error:
        mtu = None
        if error.errno == errno.EMSGSIZE:
            with suppress(OSError):
                sender.connect((ping.address, 0))
                mtu = sender.getsockopt(level, _IPV6_MTU if is_ipv6 else _IP_MTU)
        return PingOutcome([], [], error.strerror, mtu)
    return None


def _listener(family: int, protocol: int, program: Filter) -> socket.socket:
    listener = socket.socket(family, socket.SOCK_RAW, protocol)
    attach_filter(listener, program)
    listener.setblocking(False)
    for _ in _waiting(listener):  # what came before the filter
        pass
    return listener


def _waiting(listener: socket.socket) -> Iterator[bytes]:
    with suppress(BlockingIOError):
        while True:
            yield listener.recv(_LARGEST)


def _wait(listener: socket.socket, timeout_s: float, is_wanted: Callable[[bytes], bool]) -> bytes:
    """The first packet that is wanted, or no bytes if none comes in time."""
    poller, deadline = select.poll(), time.monotonic() + timeout_s
    poller.register(listener, select.POLLIN)
    while True:
        left_s = deadline - time.monotonic()
        if (wanted := next(filter(is_wanted, _waiting(listener)), b"")) or left_s <= 0:
            return wanted
        poller.poll(1000 * min(left_s, 1))


def _sightings(taps: Mapping[Node, Tap]) -> list[Sighting]:
    sightings = []
    for node, tap in taps.items():
        ports = {port.ifindex: port for port in node.ports.values()}
        seen = (seen for seen in tap.read() if seen.ifindex in ports)
        sightings += [Sighting(s.time_ns, ports[s.ifindex], s.outgoing, s.frame) for s in seen]
    return sorted(sightings, key=lambda sighting: sighting.time_ns)


def _recogniser(packet: bytes) -> Filter:
    """Classic BPF that accepts whatever ends as this packet does, since headers come and go on the way.

    Either of two words will do, so that a flipped bit does not hide it. They may start at any byte of the mark, since
    a fragment or an ICMP error's quotation ends anywhere.
    """
    mark = packet[MARK_AT]
    words = [int.from_bytes(mark[start:] + mark[:start]) for start in range(4)]
    load_length, subtract, to_index, load_indexed, equals, give = 0x80, 0x14, 0x07, 0x40, 0x15, 0x06
    program = [(load_length, 0, 0, 0), (subtract, 0, 0, -MARK_AT.start), (to_index, 0, 0, 0)]
    refusal = len(program) + 2 * (1 + len(words))  # where it will be; acceptance follows it
    for offset in (0, 4):
        program.append((load_indexed, 0, 0, offset))
        for word in words:
            program.append((equals, refusal - len(program), 0, word))
    return [*program, (give, 0, 0, 0), (give, 0, 0, _LARGEST)]


@contextmanager
def _taps(layout: Layout, namespaces: Namespaces, program: Filter, size: int) -> Iterator[dict[Node, Tap]]:
    """In every node, because a wrong cable or route can take a packet anywhere."""
    taps: dict[Node, Tap] = {}

    def open_tap(node: Node) -> None:
        try:
            with namespaces.inside(node.name):
                taps[node] = Tap(_SLOTS, program, size + _GROWTH_BYTES)
        except OSError as error:
            raise LabError(f"cannot capture in {node.name}: {error.strerror}") from None

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(max(soft, 3 * len(layout.nodes) + 512), hard), hard))
    try:
        with ThreadPoolExecutor(_THREADS) as pool:
            list(pool.map(open_tap, layout.nodes.values()))
        yield taps
    finally:
        with ThreadPoolExecutor(_THREADS) as pool:
            list(pool.map(Tap.close, taps.values()))
