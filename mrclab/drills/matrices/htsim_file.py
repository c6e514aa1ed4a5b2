"""Reads htsim's connection matrix, with its triggers."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field

from mrclab.drills.matrices.context import MatrixContext, blaming_line, error_at
from mrclab.drills.matrices.sizes import size_in_cell
from mrclab.errors import BadInput, suggest
from mrclab.units import counted
from mrclab.workloads.matrix import ENDLESS, TRIGGER_KINDS, Matrix, PlannedFlow, Trigger, never_started

_COUNTS = ("nodes", "connections", "triggers", "failures")
_TRIGGER_KEYS = ("trigger", "send_done_trigger", "recv_done_trigger")
_FLOW_KEYS = ("id", "start", "size", "prio", "msg", *_TRIGGER_KEYS)
_ARROW = re.compile(r"\s*(?:->|→)\s*")
_OWN_LINE = re.compile(r"\s*(?:(?:nodes|connections)\s+[0-9]+\s*$|[0-9]+\s*->\s*[0-9]+\s)", re.IGNORECASE)


def is_htsim(lines: list[str]) -> bool:
    return any(map(_OWN_LINE.match, lines[:200]))


def read_htsim(lines: list[str], context: MatrixContext) -> Matrix:
    reader = _Reader(context)
    for line, text in enumerate(lines, 1):
        if words := _ARROW.sub("->", text.partition("#")[0]).split():
            with blaming_line(context.path, line):
                reader.take(line, words)
    return reader.finish()


@dataclass
class _Reader:
    context: MatrixContext
    flows: list[PlannedFlow] = field(default_factory=list)
    flow_lines: list[int] = field(default_factory=list)
    flow_ids: list[str] = field(default_factory=list)
    connections: dict[str, PlannedFlow] = field(default_factory=dict)  # by id, the first flow that is marked `msg`
    triggers: dict[int, Trigger] = field(default_factory=dict)
    trigger_lines: dict[int, int] = field(default_factory=dict)
    counts: dict[str, tuple[int, int]] = field(default_factory=dict)  # as the file announces them, with the line
    priorities: set[str | None] = field(default_factory=set)

    def take(self, line: int, words: list[str]) -> None:
        first = words[0].lower()
        if "->" in first:
            values = _values(_with_message_number(words[1:]), _FLOW_KEYS)
            self.flows.append(flow := self._flow(first, values))
            self.flow_lines.append(line)
            self.flow_ids.append(values.get("id", "").lstrip("0"))
            if "msg" in values:
                if "id" not in values:
                    raise BadInput("a msg needs the id of its connection, like 'id 1 msg'")
                number = _whole("id", values["id"])
                self.connections.setdefault(str(number), flow._replace(connection=number))
        elif first == "trigger":
            self._add_trigger(line, [word.lower() for word in words[1:]])
        elif first in _COUNTS:
            self.counts[first] = _whole(words[0], " ".join(words[1:]), 0), line
        elif first == "failure":
            raise BadInput("a matrix holds only traffic here; put the failure in the drill's timeline, as a fault")
        else:
            raise BadInput(f"'{words[0]}' begins neither a flow, like '0->1 start 0 size 4096', nor a trigger")

    def finish(self) -> Matrix:
        self._join_messages()
        path, matrix = self.context.path, Matrix(tuple(self.flows), self.triggers)
        for name, found in (("connections", len(self.flows)), ("triggers", len(self.triggers))):
            if name in self.counts and self.counts[name][0] != found:
                announced, line = self.counts[name]
                raise error_at(path, line, f"this line announces {counted(announced, name[:-1])}, and {found:,} follow")
        self._check_activations()
        if stuck := never_started(matrix):
            others = f", and so would {counted(len(stuck) - 1, 'other')}" * (len(stuck) > 1)
            message = f"this flow would wait for ever{others}: too few flows that finish activate trigger"
            raise error_at(path, self.flow_lines[stuck[0]], f"{message} {self.flows[stuck[0]].trigger}")
        return matrix

    def _flow(self, hosts: str, values: dict[str, str]) -> PlannedFlow:
        source, _, destination = hosts.partition("->")
        if "size" not in values:
            raise BadInput("this flow has no size")
        if ("start" in values) == ("trigger" in values):
            raise BadInput("a flow needs either a start or a trigger")
        self.priorities.add(values.get("prio"))
        if len(self.priorities) > 1:
            raise BadInput("this flow's prio differs from the first one's, and the lab has no priorities; remove them")
        return PlannedFlow(
            *self.context.pair(source, destination),
            size_in_cell(values["size"], ".", self.context.size_unit or 1) or ENDLESS,
            self.context.start_s(values["start"]) if "start" in values else 0.0,
            *(_whole(key, values[key]) if key in values else 0 for key in _TRIGGER_KEYS),
        )

    def _join_messages(self) -> None:
        """A connection's first line need not be marked."""
        for place, (line, flow_id, flow) in enumerate(zip(self.flow_lines, self.flow_ids, self.flows, strict=True)):
            if (first := self.connections.get(flow_id)) is None:
                continue
            if (flow.source, flow.destination) != (first.source, first.destination):
                message = (
                    f"connection {flow_id} is from {first.source} to {first.destination}; give this one another id"
                )
                raise error_at(self.context.path, line, message)
            if flow.size == ENDLESS:
                raise error_at(self.context.path, line, "a message needs a size above 0; only a flow can be endless")
            self.flows[place] = flow._replace(connection=first.connection)

    def _add_trigger(self, line: int, words: list[str]) -> None:
        kinds = [word for word in words if word in TRIGGER_KINDS]
        if len(kinds) != 1 or "id" not in words:
            raise BadInput(f"a trigger needs an id and one of {', '.join(TRIGGER_KINDS)}, like 'trigger id 1 oneshot'")
        values = _values([word for word in words if word not in kinds], ("id", "count"))
        if (number := _whole("id", values["id"])) in self.triggers:
            raise BadInput(f"trigger {number} was defined on line {self.trigger_lines[number]} already")
        if kinds == ["barrier"] and "count" not in values:
            raise BadInput("a barrier needs the number of flows that it waits for, like 'barrier count 4'")
        self.triggers[number] = Trigger(kinds[0], _whole("count", values["count"]) if kinds == ["barrier"] else 1)
        self.trigger_lines[number] = line

    def _check_activations(self) -> None:
        activations = Counter[int]()
        for line, flow in zip(self.flow_lines, self.flows, strict=True):
            activated = [*filter(None, (flow.send_done_trigger, flow.recv_done_trigger))]
            for number in filter(None, (flow.trigger, *activated)):
                if number not in self.triggers:
                    message = f"trigger {number} is not defined; add a line like 'trigger id {number} oneshot'"
                    raise error_at(self.context.path, line, message)
            for number in activated:
                activations[number] += 1
                kind, needed = self.triggers[number]
                if kind != "multishot" and activations[number] > needed:
                    message = f"the {kind} {number} takes {counted(needed, 'activation')}, and this is one more"
                    raise error_at(self.context.path, line, message)


def _with_message_number(words: list[str]) -> list[str]:
    """`msg` may stand without one. The number has no effect, here or in htsim."""
    for place in range(0, len(words), 2):
        if words[place].lower() == "msg" and not "".join(words[place + 1 : place + 2]).isdigit():
            return [*words[: place + 1], "1", *words[place + 1 :]]
    return words


def _values(words: list[str], keys: Collection[str]) -> dict[str, str]:
    """Of words that are keys and values in turn."""
    values: dict[str, str] = {}
    for place in range(0, len(words), 2):
        if (key := words[place].lower()) not in keys:
            raise BadInput(f"unknown word '{words[place]}'; {suggest(key, keys)}")
        if key in values:
            raise BadInput(f"'{key}' is given twice")
        if place + 1 == len(words):
            raise BadInput(f"'{key}' has no value")
        values[key] = words[place + 1]
    return values


def _whole(key: str, text: str, least: int = 1) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 20) or int(text) < least:
        raise BadInput(f"'{key}' needs a whole number from {least}, not '{text}'")
    return int(text)
