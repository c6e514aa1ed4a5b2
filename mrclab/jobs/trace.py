"""A Chakra trace of all ranks, checked and joined into one list of operations that wait for each other."""

import graphlib
import json
import re
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from mrclab.errors import BadInput
from mrclab.jobs import chakra_file
from mrclab.jobs.chakra_file import Node
from mrclab.units import counted

MAX_NODES = 2_000_000  # of all ranks together
MAX_BYTES = 1 << 50  # of one node
COLLECTIVES = (
    *("all-reduce", "reduce", "all-gather", "gather", "scatter", "broadcast", "all-to-all"),
    *("reduce-scatter", "reduce-scatter", "barrier"),
)  # by their numbers
Groups = Mapping[str, Sequence[int]]


class Operation(NamedTuple):
    """A node; or the nodes of several ranks that are one collective."""

    what: str  # gpu, host, send, or one of COLLECTIVES. A receive is work of the host that waits for its send
    ranks: tuple[int, ...]  # a send's are its source and its destination
    after: tuple[int, ...]  # earlier operations
    amount: float  # seconds, or bytes


@dataclass(frozen=True)
class Trace:
    name: str
    files: int
    gpus: int  # more than `files` if they all do what the one file says
    operations: tuple[Operation, ...]

    @property
    def summary(self) -> str:
        return f"The trace {self.name} on {counted(self.gpus, 'GPU')}"


@dataclass
class _Joint:
    """An operation while the files are read. Its `after` are keys of others."""

    what: str
    ranks: tuple[int, ...]
    amount: float
    nodes: list[tuple[int, Node]] = field(default_factory=list)  # with their ranks
    after: list[Hashable] = field(default_factory=list)


def read_trace(prefix: Path, groups: Groups, ranks: int | None) -> Trace:
    """With `ranks`, so many do what the one file says."""
    paths, by_rank, left = _files(prefix), [], MAX_NODES
    for path in paths:
        by_rank.append(nodes := chakra_file.read_nodes(path, left))
        left -= len(nodes)
    if ranks not in (None, len(paths)) and len(paths) > 1:
        raise BadInput(f"ranks is for copying a trace of one rank, and this has {len(paths)}; leave it out")
    joiner = _Joiner(len(paths), ranks or len(paths), groups)
    for rank, nodes in enumerate(by_rank):
        joiner.add(rank, nodes)
    operations = joiner.in_order()
    if not any(each.amount or each.what in COLLECTIVES for each in operations):
        raise BadInput(f"{paths[0]} has no node that takes any time or sends anything")
    return Trace(paths[0].name.rpartition(".0.et")[0], len(paths), ranks or len(paths), operations)


def _files(prefix: Path) -> list[Path]:
    name = re.sub(r"\.[0-9]+\.et(\.gz)?$|\.$", "", prefix.name)  # one rank's file stands for all
    pattern = re.compile(re.escape(name) + r"\.(0|[1-9][0-9]{0,8})\.et(\.gz)?")
    try:
        found = {int(match[1]): each for each in prefix.parent.iterdir() if (match := pattern.fullmatch(each.name))}
    except OSError as error:
        raise BadInput(f"cannot read {prefix.parent}: {error.strerror}") from None
    if (missing := next(rank for rank in range(len(found) + 1) if rank not in found)) < max(len(found), 1):
        raise BadInput(f"there is no {prefix.with_name(name)}.{missing}.et; a trace has such a file for each rank")
    return [found[rank] for rank in range(len(found))]


def _refusal(rank: int, node: Node, cause: str) -> BadInput:
    name = "".join(filter(str.isprintable, node.name[:48]))
    return BadInput(f"rank {rank}, node {node.id}{f' ({name})' * bool(name)}: {cause}")


class _Joiner:
    """The nth collective of a group on each of its ranks is the same one, and the nth receive takes the nth send."""

    def __init__(self, files: int, gpus: int, groups: Groups) -> None:
        self._files, self._gpus, self._groups = files, gpus, dict(groups)
        self._joints: dict[Hashable, _Joint] = {}
        self._receives: dict[Hashable, tuple[int, Node]] = {}  # by the keys of their sends

    def add(self, rank: int, nodes: list[Node]) -> None:
        keys, turns = dict[int, Hashable](), Counter[Hashable]()
        for node in (node for node in nodes if node.type == chakra_file.METADATA):
            self._groups = _listed_groups(node) | self._groups
        for node in sorted(nodes, key=lambda node: node.id):
            if node.id in keys:
                raise _refusal(rank, node, "another node has the same id")
            keys[node.id], joint = self._joint(rank, node, turns)
            joint.nodes.append((rank, node))
        for node in nodes:
            if missing := [each for each in node.data if each not in keys]:
                raise _refusal(rank, node, f"it waits for node {missing[0]}, which this rank does not have")
            control = () if "tid" in node.attributes else node.control  # PyTorch's name the caller, which ends later
            self._joints[keys[node.id]].after += [keys[each] for each in (*node.data, *control) if each in keys]

    def in_order(self) -> tuple[Operation, ...]:
        self._check_partners()
        try:
            order = [
                *graphlib.TopologicalSorter({key: each.after for key, each in self._joints.items()}).static_order()
            ]
        except graphlib.CycleError as error:
            first, *rest = (self._joints[key].nodes[0] for key in reversed(error.args[1]))
            chain = [f"node {node.id} of rank {rank}" for rank, node in rest]
            chain = chain if len(chain) < 6 else [*chain[:3], f"{len(chain) - 4:,} more in turn", chain[-1]]
            raise _refusal(
                *first, f"it would deadlock, since it waits for {', which waits for '.join(chain)}"
            ) from None
        places = {key: place for place, key in enumerate(order)}
        return tuple(
            Operation(each.what, each.ranks, tuple(sorted({places[key] for key in each.after})), each.amount)
            for each in map(self._joints.__getitem__, order)
        )

    def _joint(self, rank: int, node: Node, turns: Counter[Hashable]) -> tuple[Hashable, _Joint]:
        def next_on(*stream: Hashable) -> Hashable:
            turns[stream] += 1
            return *stream, turns[stream]

        key: Hashable = (rank, node.id)
        is_local = node.type not in (chakra_file.SEND, chakra_file.RECEIVE, chakra_file.COLLECTIVE)
        on_host, tag = bool(node.attributes.get("is_cpu_op")), node.attributes.get("comm_tag", 0)
        if is_local or (on_host and "comm_size" not in node.attributes):  # which only launches the GPU's node
            joint = _Joint("host" if on_host else "gpu", (rank,), node.duration_s)
        elif node.type == chakra_file.RECEIVE:
            self._receives[send := next_on("send", self._peer(rank, node, "comm_src"), rank, tag)] = rank, node
            joint = _Joint("host", (rank,), 0.0, after=[send])
        elif node.type == chakra_file.SEND:
            key = next_on("send", rank, peer := self._peer(rank, node, "comm_dst"), tag)
            joint = _Joint("send", (rank, peer), _size(rank, node))
        else:
            joint = self._collective(rank, node)
            first = self._joints.get(key := next_on("group", node.attributes.get("pg_name", ""), joint.ranks), joint)
            if first.what != joint.what:
                other = f"rank {first.nodes[0][0]} has a {first.what} there, its node {first.nodes[0][1].id}"
                raise _refusal(rank, node, f"it would deadlock, since it is a {joint.what} and {other}")
            first.amount = max(first.amount, joint.amount)
        return key, self._joints.setdefault(key, joint)

    def _peer(self, rank: int, node: Node, key: str) -> int:
        if not isinstance(peer := node.attributes.get(key), int):
            raise _refusal(rank, node, f"it has no {key}, so its peer is unknown")
        if not 0 <= peer < self._files or peer == rank:
            whom = "itself" if peer == rank else f"rank {peer}, and the trace has {counted(self._files, 'file')}"
            raise _refusal(rank, node, f"its peer is {whom}")
        return peer

    def _collective(self, rank: int, node: Node) -> _Joint:
        number, name = node.attributes.get("comm_type"), str(node.attributes.get("pg_name", ""))
        if not isinstance(number, int) or not 0 <= number < len(COLLECTIVES):
            raise _refusal(rank, node, "it has no comm_type that names a collective")
        if name not in self._groups and name not in ("", "0"):
            raise _refusal(rank, node, f"nothing lists the ranks of its group {name[:40]!r}; give a file as groups")
        what, members = COLLECTIVES[number], tuple(self._groups.get(name) or range(self._gpus))
        if self._gpus == 1:
            raise _refusal(
                rank, node, f"its {what} has no peers, since only this rank has a file; set ranks to copy it"
            )
        if rank not in members or max(members) >= self._gpus or (self._files == 1 and len(members) < self._gpus):
            raise _refusal(rank, node, f"its group has the ranks {[*members[:8]]}, which do not fit the trace's files")
        return _Joint(what, members, 0 if what == "barrier" else _size(rank, node))

    def _check_partners(self) -> None:
        for key, (rank, node) in self._receives.items():
            if key not in self._joints:
                source = node.attributes["comm_src"]
                raise _refusal(rank, node, f"it would deadlock, since rank {source} has no send for this receive")
        for key, joint in self._joints.items():
            if joint.what == "send" and key not in self._receives:
                raise _refusal(*joint.nodes[0], f"rank {joint.ranks[1]} has no receive for this send")
            if joint.what in COLLECTIVES and len(joint.nodes) < min(len(joint.ranks), self._files):
                absent = min({*joint.ranks} - {rank for rank, _ in joint.nodes})
                raise _refusal(*joint.nodes[0], f"it would deadlock, since rank {absent} never joins this {joint.what}")


def _size(rank: int, node: Node) -> int:
    if not isinstance(size := node.attributes.get("comm_size"), int) or not 0 <= size <= MAX_BYTES:
        raise _refusal(rank, node, "it has no comm_size" if size is None else f"its comm_size is {size!r:.40}")
    return size


def checked_groups(listed: object) -> dict[str, Sequence[int]]:
    """From JSON like `{"1": [0, 2], "2": [1, 3]}`."""
    if not isinstance(listed, dict) or not all(
        isinstance(ranks, list)
        and all(type(rank) is int and rank >= 0 for rank in ranks)
        and len({*ranks}) == len(ranks)
        for ranks in listed.values()
    ):
        raise BadInput('groups need a list of different ranks for each name, like {"1": [0, 2], "2": [1, 3]}')
    return listed


def _listed_groups(node: Node) -> dict[str, Sequence[int]]:
    """PyTorch writes them as JSON, inside the text of a list."""
    try:
        listed = json.loads(node.inputs[node.inputs.find("[{") : node.inputs.rfind("}]") + 2])
        return checked_groups({str(each["pg_name"]): each["ranks"] for each in listed})
    except (ValueError, TypeError, KeyError, RecursionError, BadInput):  # it is about something else
        return {}
