"""Reads the faults that a drill replays: from a CSV table, or from a JSON trace of servers that failed."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from mrclab.drills.matrices.context import blaming_line, error_at
from mrclab.drills.matrices.tables import (
    DELIMITERS,
    MAX_BYTES,
    MAX_LINES,
    decimal_mark,
    plain_number,
    read_lines,
    rows_of,
)
from mrclab.drills.scope import Scope
from mrclab.errors import BadInput
from mrclab.model.faults import Fault, make_fault
from mrclab.model.groups import GROUPS
from mrclab.reading.documents import read_json
from mrclab.units import counted

_HEADINGS = {
    "at": "at time start",
    "fault": "fault kind",
    "target": "target",
    "value": "value",
    "for": "for duration length",
}
_COLUMNS = {heading: column for column, headings in _HEADINGS.items() for heading in headings.split()}
_NEEDED = ("at", "fault", "target")
_TITLE_LINES = 50  # that may stand above the header
_DAY_S = 86_400.0
_GOLDEN = (math.sqrt(5) - 1) / 2  # whose multiples spread evenly


class Replayed(NamedTuple):
    """Times count from the start of the replay."""

    start_s: float
    end_s: float | None
    fault: Fault


def table_faults(scope: Scope, path: Path) -> Iterator[Replayed]:
    lines = read_lines(path)
    headers = ((each, *row) for each in DELIMITERS for row in rows_of(path, lines[:_TITLE_LINES], each))
    delimiter, first, headings = max(headers, key=lambda each: len(_places(each[2])), default=(",", 1, []))
    if missing := [column for column in _NEEDED if column not in _places(headings)]:
        raise error_at(path, first, f"the column '{missing[0]}' is missing; the header is like '{','.join(_HEADINGS)}'")
    places = _places(headings)
    rows = [(line, cells) for line, cells in rows_of(path, lines, delimiter) if line > first and cells != headings]
    decimal = decimal_mark((cell for _, cells in rows for cell in cells), delimiter)

    def time_s(cell: str, column: str) -> float:
        number, unit = plain_number(cell, decimal), places[column][1]
        return scope.parse_time(number + unit * number[-1].isdigit())

    for line, cells in rows:
        row = {column: cells[place] for column, (place, _) in places.items() if place < len(cells) and cells[place]}
        with blaming_line(path, line):
            if len(cells) > len(headings):
                raise BadInput(f"this row has {len(cells)} cells, and the table has {len(headings)} columns")
            if missing := [column for column in _NEEDED if column not in row]:
                raise BadInput(f"this row has nothing under '{headings[places[missing[0]][0]]}'")
            start_s, value = time_s(row["at"], "at"), row.get("value") and plain_number(row["value"], decimal)
            end_s = start_s + time_s(row["for"], "for") if "for" in row else None
            names = scope.layout.expand(row["target"])
            faults = [make_fault(scope.layout, row["fault"], name, value, slowdown=scope.slowdown) for name in names]
        yield from (Replayed(start_s, end_s, fault) for fault in faults)


def _places(headings: list[str]) -> dict[str, tuple[int, str]]:
    """Each column's place, and the unit that its heading gives, as in `Time (h)`."""
    words = ([*re.findall(r"[^\W_]+", heading.lower()), "", ""] for heading in headings)
    return {_COLUMNS[name]: (place, unit) for place, (name, unit, *_) in enumerate(words) if name in _COLUMNS}


def trace_faults(scope: Scope, path: Path, watched: int | None) -> Iterator[Replayed]:
    """Each is a crash. If the trace `watched` so many servers, each further lot of them gets it shifted in time."""
    spans, servers = _spans(path, read_json(path, MAX_BYTES)), GROUPS["servers"](scope.layout)
    if not (nodes := sorted({node for node, _, _ in spans})):
        raise BadInput(f"{path} has no fault_start")
    if len(nodes) > (watched or len(servers)):
        has = f"servers is {watched:,}" if watched else f"the fabric has {len(servers):,}"
        raise BadInput(f"{path} names {counted(len(nodes), 'server')}, and {has}; set servers to how many it watched")
    lot, period_s = watched or len(servers), max(start_s for _, start_s, _ in spans) or 1.0
    if (count := len(spans) * -(-len(servers) // lot)) > MAX_LINES:
        raise BadInput(f"on this fabric {path} comes to {count:,} faults, and the limit is {MAX_LINES:,}")
    places = {node: number * lot // len(nodes) for number, node in enumerate(nodes)}
    for copy, first in enumerate(range(0, len(servers), lot)):
        for node, start_s, length_s in spans:
            shifted_s = ((start_s + copy * _GOLDEN * period_s) % period_s if copy else start_s) * scope.slowdown
            if (server := first + places[node]) < len(servers):
                end_s = shifted_s + length_s * scope.slowdown if length_s < math.inf else None
                yield Replayed(shifted_s, end_s, Fault("crash", servers[server][0]))


def _spans(path: Path, events: Any) -> list[tuple[str, float, float]]:
    """Each node's times out of service, with their starts and lengths. Its faults may overlap."""
    if not isinstance(events, list) or not events:
        raise BadInput(f"{path} is no trace, which is a list of events with node_id, event_time and event_type")
    marks = []
    for number, event in enumerate(events, 1):
        try:
            mark = float(event["event_time"]) * _DAY_S, {"fault_start": -1, "fault_end": 1}[event["event_type"]]
            marks.append((*mark, str(event["node_id"])))
            if not 0 <= mark[0] < math.inf:
                raise ValueError
        except (KeyError, TypeError, ValueError, OverflowError):
            needs = "a node_id, an event_time in days, and the event_type fault_start or fault_end"
            raise BadInput(f"{path}: event {number:,} needs {needs}") from None
    spans, began_s, open_faults = [], dict[str, float](), Counter[str]()
    for time_s, change, node in sorted(marks):
        open_faults[node] = max(0, open_faults[node] - change)
        if open_faults[node]:
            began_s.setdefault(node, time_s)
        elif node in began_s:
            spans.append((node, began_s[node], time_s - began_s.pop(node)))
    return spans + [(node, start_s, math.inf) for node, start_s in began_s.items()]
