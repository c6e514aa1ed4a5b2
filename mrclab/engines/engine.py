"""What `Lab` asks of an engine. Nothing above `Lab` knows which engine answers."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol, TypeVar

from mrclab.engines.scheduler import Scheduler
from mrclab.errors import LabError
from mrclab.model.conditions import Conditions, Owner
from mrclab.model.edits import ManualEdit
from mrclab.model.graph import Node, Port
from mrclab.model.layout import Layout
from nic_agent.verbs.client import Nic
from switch_agent.counters import PortCounters

if TYPE_CHECKING:
    from subprocess import CompletedProcess, Popen

    from mrclab.model.tables import RouteAnswer, RouteQuery, Table

T = TypeVar("T")
MARK_AT = slice(-12, -8)  # a followed packet is known by these four bytes, which it repeats in the next four


class LabGone(LabError):
    """The lab was taken down while it was in use."""

    def __init__(self, name: str) -> None:
        super().__init__(f"the lab '{name}' has been taken down")


class Agent(NamedTuple):
    """The process that runs a host's NIC."""

    pid: int | None  # None if it has died
    trouble: str | None = None  # why it does not answer, and what to do about that

    @property
    def state(self) -> str:
        return "dead" if self.pid is None else "stopped" if self.trouble else "running"


class Seen(NamedTuple):
    """A frame as it crossed a port."""

    time_ns: int
    ifindex: int
    outgoing: bool
    frame: bytes
    length: int
    port: str = ""  # its name, which a `Capture` fills in


class Sighting(NamedTuple):
    """A followed frame as it left or reached a port."""

    time_ns: int
    port: Port
    outgoing: bool
    frame: bytes


class Ping(NamedTuple):
    """An ICMP echo request, and how to send it."""

    address: str
    message: bytes  # from the ICMP header on
    source_address: str | None = None
    device: str | None = None  # an interface or a VRF to send from
    hop_limit: int | None = None
    port: Port | None = None  # if given, `frame` holds the message and is put on this port, past the node's routes
    frame: bytes = b""


class PingOutcome(NamedTuple):
    sightings: list[Sighting]  # of the request, the reply, and ICMP errors that quote either
    taken: list[tuple[Node, int]]  # each node whose stack took in one of those, with the message's ICMP type
    refusal: str | None = None  # why the source would not send it
    mtu: int | None = None  # the most that it would have sent, if size was the reason


class PortTap(Protocol):
    """Records the frames of both directions of some ports of one node."""

    def read(self) -> Iterator[Seen]:
        """Return what has come since the last call."""

    def take_drops(self) -> int:
        """Return how many frames were missed since the last call."""

    def close(self) -> None: ...


class SpineTap(Protocol):
    """Watches hashed flows arrive at every switch but the leaves: at spines, cores and drawn switches."""

    def flows(self) -> dict[bytes, list[str]]:
        """By `flow_key`: the switches at which the flow was seen. See `FlowSightings`."""

    def close(self) -> None: ...


def flow_key(protocol: int, addresses: bytes, number: int) -> bytes:
    """Names a flow by its protocol, its two addresses, and the receiver's QPN or the sender's TCP port."""
    return bytes([protocol]) + addresses + number.to_bytes(3)


def flow_key_of(frame: bytes | bytearray) -> bytes:
    """For a RoCE or TCP frame with no outer header."""
    return flow_key(frame[20], bytes(frame[22:54]), int.from_bytes(frame[67:70] if frame[20] == 17 else frame[54:56]))


def next_hops_in_words(leaf: Node, counts: Mapping[int, int]) -> str:
    """`counts` has how many a leaf now has to each of the leaves for which that has changed."""
    return f"next hops of {leaf.name}: {', '.join(f'{count} to leaf {index}' for index, count in counts.items())}"


class FlowSightings:
    """The switches at which each flow was seen: in order along its path, and within a tier in order of first use."""

    def __init__(self) -> None:
        self._hop_limits: dict[bytes, dict[str, int]] = {}

    def add(self, switch: str, frame: bytes | bytearray) -> None:
        self._hop_limits.setdefault(flow_key_of(frame), {}).setdefault(switch, frame[21])

    def flows(self) -> dict[bytes, list[str]]:
        return {key: sorted(seen, key=seen.__getitem__, reverse=True) for key, seen in self._hop_limits.items()}


class TcpTest(Protocol):
    """TCP connections from one host to another, which send until they are closed."""

    port: int  # the server's

    def start(self) -> None: ...

    def ending(self) -> str | None:
        """Why they have given up, if they have."""

    def totals(self) -> tuple[int, int, int]:
        """The bytes received in order, the packets sent, and those of them that were resends."""

    def data_ports(self) -> list[int]:
        """The sender's port of each connection."""

    def close(self) -> None: ...


class OutputLine(NamedTuple):
    """What one of a job's processes has written, without the end of the line."""

    rank: int
    host: str
    is_error: bool  # whether it went to standard error
    text: bytes


class RankExit(NamedTuple):
    """How one of a job's processes ended."""

    rank: int
    host: str
    status: int  # negative for a signal
    stopped: bool  # by the job, which was ending


class RankJob(Protocol):
    """Processes that are numbered as they are started. When its `with` block ends, so do they and their children."""

    exits: list[RankExit]  # in order of time

    def start(self, host: Node, command: Sequence[str], environment: Mapping[str, str]) -> None: ...

    def wait(self, grace_s: float) -> None:
        """Until all have exited, or for `grace_s` after one has failed, in which the others can say why they do."""


class Linux(Protocol):
    """What only the kernel engine has: real namespaces, and programs that run in them."""

    @property
    def folder(self) -> Path:
        """For files that should end with the lab."""

    def inside(self, node: Node) -> AbstractContextManager[None]:
        """Move the calling thread into a node's network namespace."""

    def move_in(self, node: Node) -> None:
        """Move this process into a node for good, where hosts' names resolve."""

    def run(self, node: Node, command: Sequence[str], timeout_s: float) -> "CompletedProcess[str]": ...

    def start(self, node: Node, command: Sequence[str], output: Path) -> "Popen[bytes]":
        """Start a program that outlives this process and ends with the lab, with its standard output in a file."""

    def job(self, on_line: Callable[[OutputLine], None]) -> AbstractContextManager[RankJob]:
        """For processes in several hosts that end together."""

    def free_port(self, node: Node) -> int:
        """A TCP port that nothing in the node has."""

    def follow_ping(self, source: Node, ping: Ping, timeout_s: float) -> PingOutcome:
        """Send an echo request, and watch every node until the source has an answer or the time is up."""

    def restart_frr(self, node: Node, configs: Mapping[str, str]) -> None:
        """Each daemon with its configuration. Their sockets are in `frr/NODE` in the lab's folder."""

    def unlist_faults(self) -> None:
        """Forget the faults, and leave their effects as if they had been made by hand."""

    def open_tcp(self, source: Node, destination: Node, streams: int, via: Node | None, forwarded: bool) -> TcpTest:
        """If it is `forwarded`, the client connects to the server's port on its own host."""


class Instruments(Protocol):
    """The ways to look into a running fabric, and to put a frame on it. None of them tells what was injected."""

    def agents(self) -> dict[str, Agent]:
        """By host. An external one has none."""

    def port_counters(self) -> Sequence[PortCounters]:
        """Every port's, by id. The very same object may come back if nothing has changed."""

    def carriers(self) -> dict[str, bool]:
        """By link."""

    def reshaped(self, ports: Iterable[Port]) -> list[Port]:
        """Those of these ports whose shaper somebody has changed or added to."""

    def prioritised(self) -> AbstractContextManager[None]:
        """Puts the calling thread ahead of the machine's other work, as the NICs are."""

    def tap_ports(self, ports: Sequence[Port], slots: int) -> PortTap:
        """The ports are one node's. At least `slots` frames can wait to be read."""

    def tap_spines(self) -> SpineTap: ...

    def watch_routes(self, on_change: Callable[[str], object]) -> AbstractContextManager[None]:
        """Report each change of a leaf's BGP routes in words, perhaps from another thread."""

    def send_frame(self, port: Port, frame: bytes) -> None:
        """Put it on a host's port, past its NIC."""

    def follow(self, port: Port, destination: Node, frame: bytes, timeout_s: float) -> tuple[list[Sighting], bytes]:
        """Send a frame, known by its bytes at `MARK_AT`, from a host's port.

        Return its sightings in order, and the frame as the destination took it in, which is empty if it did not.
        """

    def read_table(self, node: Node) -> "Table": ...

    def look_up(self, node: Node, query: "RouteQuery") -> "RouteAnswer":
        """Ask a node which route it takes for a packet."""

    def discover_cabling(self) -> tuple[dict[Port, Port], set[Port]]:
        """Send LLDP over every cable. Return the port that each one heard, if any, and the ports that have carrier."""


class Engine(Instruments, Protocol):
    """Carries a lab's frames, and keeps its time."""

    kind: str  # kernel or virtual
    name: str
    id: str  # tells this lab from a later one of the same name
    layout: Layout
    dataplane: str
    real_time: bool  # whether its clock is the wall clock, which a busy machine can fall behind

    @property
    def background(self) -> Scheduler:
        """A scheduler whose callbacks run whenever the lab's time passes, whoever waits for what."""

    def now(self) -> float: ...

    def scheduler(self) -> Scheduler:
        """A scheduler for the caller to run."""

    def draw_seed(self) -> int:
        """For whatever was given no seed. In virtual time the draws repeat from run to run."""

    def open_nic(self, host: Node) -> Nic: ...

    def conditions(self) -> Conditions:
        """The faults and denials in force. Raises LabGone once the lab is down."""

    def change(self, edit: Callable[[Conditions], T], keep_edits: bool = False) -> T:
        """Let `edit` alter the conditions, and put the difference into effect.

        If changes made by hand keep a fault from being lifted, it undoes them all, or with `keep_edits`, refuses.
        """

    def edits(self, nodes: Iterable[Node]) -> list[ManualEdit]:
        """What has been done to these nodes by hand."""

    def restore(self, nodes: Iterable[Node]) -> list[ManualEdit]:
        """Put nodes back as the model and the faults have them, whoever changed them. Return what that undid."""

    def removed_edits(self) -> list[ManualEdit]:
        """What was undone by the last `restore` that undid anything."""

    def owner(self) -> Owner | None:
        """This process, for conditions that must end with it. None if the lab itself does."""

    def is_alive(self, owner: Owner) -> bool: ...

    def linux(self, purpose: str) -> Linux:
        """Raises Unsupported, naming `purpose`, if the engine has no Linux under it."""

    def down(self) -> None:
        """Safe to repeat."""
