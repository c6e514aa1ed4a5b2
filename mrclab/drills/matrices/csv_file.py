"""Reads a matrix from CSV: a row for each flow, with its source, destination, size and perhaps start."""

import difflib
import itertools
import re
from dataclasses import dataclass, field
from pathlib import Path

from mrclab.drills.matrices.context import START_UNITS, MatrixContext, blaming_line, error_at
from mrclab.drills.matrices.sizes import ASK_FOR_UNIT, check_remarks, size_in_cell, unit_of_heading
from mrclab.drills.matrices.tables import DELIMITERS, decimal_mark, plain_number, rows_of
from mrclab.errors import BadInput
from mrclab.workloads.matrix import Matrix, PlannedFlow

COLUMNS = ("source", "destination", "size", "start")
_HEADINGS = (
    dict.fromkeys(("source", "src", "sender", "from"), "source")
    | dict.fromkeys(("destination", "dst", "dest", "receiver", "to"), "destination")
    | dict.fromkeys(("size", "bytes"), "size")
    | dict.fromkeys(("start", "starttime", "time"), "start")
)
_FILLERS = ("flow", "host", "in")  # as in "Source host", and "flow size in MB"
_TITLE_LINES = 50  # that may stand above the header


@dataclass
class _Header:
    """A file without one has the usual columns, and `line` 0."""

    delimiter: str
    line: int = 0
    cells: list[str] = field(default_factory=lambda: [*COLUMNS])
    places: dict[str, int] = field(default_factory=lambda: {name: place for place, name in enumerate(COLUMNS)})
    start_unit: str | None = None


def read_csv(lines: list[str], context: MatrixContext) -> Matrix:
    path, flows = context.path, []
    header = _find_header(path, lines[:_TITLE_LINES])
    rows = [row for row in rows_of(path, lines, header.delimiter) if row[0] > header.line and row[1] != header.cells]
    numeric = [header.places[name] for name in ("size", "start") if name in header.places]
    numbers = (cells[place] for _, cells in rows for place in numeric if place < len(cells))
    decimal = decimal_mark(numbers, header.delimiter)
    with blaming_line(path, header.line):
        unit_bytes = context.size_unit or _size_unit(header.cells[header.places["size"]])
    if unit_bytes is None and rows:
        check_remarks(path, lines[: (header.line or rows[0][0]) - 1])
    for line, cells in rows:
        with blaming_line(path, line):
            flows.append(_flow(cells, header, decimal, unit_bytes or 1, context))
    return Matrix(tuple(flows))


def _size_unit(heading: str) -> int | None:
    """Whatever follows the column's name is its unit."""
    if (unit_bytes := unit_of_heading(heading)) is None and _column(heading)[1]:
        raise BadInput(f"the heading '{heading}' has an unknown unit; {ASK_FOR_UNIT}")
    return unit_bytes


def _flow(
    cells: list[str], header: _Header, decimal: str | None, unit_bytes: int, context: MatrixContext
) -> PlannedFlow:
    if len(cells) > len(header.cells):
        advice = "; a number with a comma in it needs quotes" * (header.delimiter == ",")
        raise BadInput(f"this row has {len(cells)} cells, and the table has {len(header.cells)} columns{advice}")
    row = {name: cells[place] for name, place in header.places.items() if place < len(cells) and cells[place]}
    if missing := [name for name in COLUMNS[:3] if name not in row]:
        raise BadInput(f"this row has no {missing[0]}")
    pair = context.pair(row["source"], row["destination"])
    if not (size_bytes := size_in_cell(row["size"], decimal, unit_bytes)):
        raise BadInput("a flow cannot have the size 0; give 1 byte to 1TiB")
    start_s = context.start_s(plain_number(row["start"], decimal), header.start_unit) if "start" in row else 0.0
    return PlannedFlow(*pair, size_bytes, start_s)


def _find_header(path: Path, lines: list[str]) -> _Header:
    """The header is the row that names the most columns, with the delimiter that lets it."""
    lines = [line.removeprefix("#") if _names_columns(line) else line for line in lines]  # as NumPy writes it
    rows = [(delimiter, *row) for delimiter in DELIMITERS for row in rows_of(path, lines, delimiter)]
    if not rows:
        return _Header(",")
    delimiter, line, cells = max(rows, key=lambda row: len({_column(cell)[0] for cell in row[2]} - {None}))
    if sum(_column(cell)[0] is not None for cell in cells) >= 2:
        with blaming_line(path, line):
            return _parse_header(delimiter, line, cells)
    for delimiter, group in itertools.groupby(rows, key=lambda row: row[0]):
        if len(first := next(group)[2]) in (3, 4) and first[2][:1].isdigit():
            return _Header(delimiter)
    raise error_at(path, rows[0][1], f"expected the header '{','.join(COLUMNS)}', or htsim's 'Nodes' line")


def _names_columns(line: str) -> bool:
    return any(all(_column(cell)[0] for cell in line.split(each)) for each in DELIMITERS if line.count(each) >= 2)


def _column(heading: str) -> tuple[str | None, str]:
    """Return the column that a heading names, and the unit that it gives, as in `Start (µs)` or `size_kib`."""
    words = [word for word in re.findall(r"[^\W_]+", heading) if word.lower() not in _FILLERS]
    for length in (2, 1):
        if (name := _HEADINGS.get("".join(words[:length]).lower())) and len(words) <= length + (name in COLUMNS[2:]):
            return name, "".join(words[length:])
    return None, ""


def _parse_header(delimiter: str, line: int, cells: list[str]) -> _Header:
    header = _Header(delimiter, line, cells, {})
    for place, (name, unit) in enumerate(map(_column, cells)):
        if name is None:
            continue
        if name in header.places:
            raise BadInput(f"both '{cells[header.places[name]]}' and '{cells[place]}' could be the {name}; rename one")
        header.places[name] = place
        if name == "start" and unit:
            header.start_unit = re.sub("^[µμ]", "u", unit.lower()).removesuffix("ec").removesuffix("econds")
            if header.start_unit not in START_UNITS:
                raise BadInput(f"the heading '{cells[place]}' has an unknown unit; use {', '.join(START_UNITS)}")
    others = [cell.lower() for place, cell in enumerate(cells) if place not in header.places.values()]
    for name in (name for name in COLUMNS if name not in header.places):
        if near := difflib.get_close_matches(name, others, 1, 0.7) or [cell for cell in others if name in cell]:
            raise BadInput(f"unknown column '{near[0]}'; did you mean '{name}'?")
        if name != "start":
            raise BadInput(f"the column '{name}' is missing; the header is like '{','.join(COLUMNS)}'")
    return header
