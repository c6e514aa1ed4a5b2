"""What a trace finds."""

from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple


@dataclass(frozen=True)
class TracedHeader:
    """One IP header of a packet, with its SRH."""

    version: int  #: 4 or 6
    source: str  #: the source address
    destination: str  #: the destination address
    hop_limit: int  #: the hop limit, or IPv4's time to live
    carries: str  #: what follows it and its extension headers: IPv6, IPv4, Ethernet, ICMPv6, UDP and so on
    segments: list[str] = field(default_factory=list)  #: its SRH's, in wire order: the last to be visited comes first
    segments_left: int | None = None  #: that field of its SRH. None without one

    @property
    def ahead(self) -> list[str]:
        """The segments that are still to become its destination, in the order of the path."""
        return self.segments[: self.segments_left or 0][::-1]


@dataclass(frozen=True)
class RouteStep:
    """One route that a packet matched in a node, and what that did."""

    behaviour: str  #: `forward`, `deliver`, `drop`, `unknown`, `uN`, `uA`, or a name from RFC 8986, like `End.X`
    route: str  #: the route that matched
    effect: str  #: what it did, in words
    destination: str  #: the outermost header's destination afterwards
    psp: bool = False  #: whether it removed the SRH, as the penultimate segment

    def __str__(self) -> str:
        return ": ".join(filter(None, (self.route, self.effect)))


class TraceLoss(NamedTuple):
    place: str  # a node, or a link
    cause: str  # one of the words that docs/packets.md lists
    reason: str


@dataclass
class Hop:
    """The packet as it arrived at a node, and what the node did with it."""

    node: str  #: the node's name
    interface: str  #: the interface by which the packet arrived
    destination: str  #: the outermost header's destination
    active_usid: str | None  #: the uSID that was active, as four hex digits
    hop_limit: int  #: the packet's hop limit
    time_s: float  #: the time since it left the source
    frame: bytes  #: the frame's bytes, which JSON has in hex
    shift: str | None = None  #: what shifted the address: a route, or the tc program
    route: str | None = None  #: the route that matched after any shift
    out: str | None = None  #: the interface that it was seen to leave by
    next_segment: str | None = None  #: the segment that the node took from the SRH
    headers: list[TracedHeader] = field(default_factory=list)  #: its IP headers, outermost first
    steps: list[RouteStep] = field(default_factory=list)  #: the routes that it matched in the node

    def as_json(self) -> dict[str, Any]:
        return asdict(self) | {"frame": self.frame.hex()}


@dataclass
class Trace:
    """One packet's way in one direction."""

    source: str  #: the node that sent the packet
    destination: str  #: the node that it was sent to
    plane: int  #: the plane that it was sent on
    address: str  #: its destination address, as sent
    dataplane: str  #: the lab's data plane
    hops: list[Hop]  #: the nodes that it arrived at. The source is not among them
    delivered: bool  #: whether it reached its destination
    corrupted: bool = False  #: whether it was damaged on the way
    lost_at: str | None = None  #: the node or link at which it was lost
    reason: str | None = None  #: why it was lost, in words
    srh: list[str] = field(default_factory=list)  #: the segments after `address`, as sent
    packet: str = "probe"  #: `probe`, `ping`, or a ping's `reply`
    cause: str | None = None  #: why it was lost, as a fixed word like `port-down`
    reached: str | None = None  #: the node that took it in
    start: Hop | None = None  #: the source's own steps, and the packet as it left
    icmp_error: str | None = None  #: the ICMP error that it drew, if any
    reply: "Trace | None" = None  #: the trace of a ping's reply

    @property
    def nodes(self) -> list[str]:
        return [hop.node for hop in self.hops]

    @property
    def behaviours(self) -> list[tuple[str, str]]:
        """Each SRv6 behaviour that acted on the packet, with its node."""
        steps = ((hop.node, step.behaviour) for hop in (self.start, *self.hops) if hop for step in hop.steps)
        return [step for step in steps if step[1] not in ("forward", "deliver", "drop", "unknown")]

    @property
    def answered(self) -> bool:
        """Whether it was delivered, and so was its reply if it is a ping."""
        return self.delivered and (self.reply is None or self.reply.delivered)

    @property
    def problem(self) -> str | None:
        """A sentence that says what was lost, where and why."""
        if self.delivered:
            return self.reply.problem if self.reply else None
        return f"The {self.packet} from {self.source} to {self.destination} was lost at {self.lost_at}: {self.reason}."

    def as_json(self) -> dict[str, Any]:
        return vars(self) | {
            "hops": [hop.as_json() for hop in self.hops],
            "start": self.start and self.start.as_json(),
            "reply": self.reply and self.reply.as_json(),
            "answered": self.answered,  #: whether it was delivered, and so was its reply if it is a ping
            "problem": self.problem,  #: a sentence that says what was lost, where and why
        }
