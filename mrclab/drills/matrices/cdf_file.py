"""Reads a distribution of flow sizes: a table of two columns, or the files of Homa's and pFabric's simulators."""

import math
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from mrclab.drills.matrices.arrivals import SHARE_SLACK, SizeDistribution
from mrclab.drills.matrices.context import blaming_line, error_at
from mrclab.drills.matrices.sizes import ASK_FOR_UNIT, check_remarks, size_in_cell, unit_of_heading
from mrclab.drills.matrices.tables import DELIMITERS, decimal_mark, plain_number, read_lines, rows_of
from mrclab.errors import BadInput
from mrclab.units import split_quantity

_HEADINGS = (re.compile("size|bytes", re.IGNORECASE), re.compile("cdf|cumul|share|prob|percent|frac", re.IGNORECASE))
_HEADING_OF_WORDS = re.compile(r"\S+(?:\s+(?:[(\[].*?[)\]]|in\s+\S+))?")  # where spaces also part the columns
_MEAN_SLACK = 0.02
_FEW_PACKETS = 40  # Homa's files do not say what they count. One with no size below this is taken to count bytes.

Row = tuple[int, list[str]]  # a line's number, and its cells


def read_cdf(path: Path, unit_bytes: int | None = None) -> SizeDistribution:
    """Each row has a size, and the share of the flows that are no larger. The last share is 1, or 100."""
    lines = read_lines(path)
    last = next((line for line in reversed(lines) if re.match(r"[^#]*[0-9]", line)), "")
    delimiter = next((each for each in sorted(DELIMITERS, key=lambda each: each == ",") if each in last), " ")
    heading, rows = _table(path, lines, delimiter)
    decimal = decimal_mark((cell for _, cells in rows for cell in cells), delimiter)
    mean = rows.pop(0) if len(rows) > 1 and len(rows[0][1]) == 1 and heading is None else None
    if is_pfabrics := all(len(cells) == 3 and cells[1] == rows[0][1][1] for _, cells in rows):
        rows = [(line, cells[::2]) for line, cells in rows]
    if unit_bytes is None and heading is not None:
        with blaming_line(path, heading[0]):
            unit_bytes = unit_of_heading(heading[1])
    if unit_bytes is None:
        check_remarks(path, lines[: rows[0][0] - 1])
        if is_pfabrics:
            raise error_at(path, rows[0][0], f"in pFabric's three columns, sizes often count packets; {ASK_FOR_UNIT}")
    sizes, shares = _points(path, rows, decimal, unit_bytes or 1)
    if mean is None:
        return SizeDistribution((sizes[0], *sizes), (0.0, *shares))

    weights = [high - low for low, high in zip([0.0, *shares], shares, strict=False)]
    distribution = SizeDistribution.of_weights([*zip(sizes, weights, strict=True)])  # Homa draws the listed sizes only
    with blaming_line(path, mean[0]):
        stated, _ = split_quantity(plain_number(mean[1][0], decimal or "."), "a mean size", "1744.7")
        if not math.isclose(stated, found := distribution.mean / (unit_bytes or 1), rel_tol=_MEAN_SLACK):
            raise BadInput(f"a number alone is the mean size, as in Homa's files, but the rows' mean is {found:.7g}")
        if unit_bytes is None and sizes[0] < _FEW_PACKETS:
            raise BadInput(f"in Homa's files, sizes as small as {sizes[0]} may count packets; {ASK_FOR_UNIT}")
    return distribution


def _table(path: Path, lines: list[str], delimiter: str) -> tuple[tuple[int, str] | None, list[Row]]:
    """Return the heading of the sizes with its line, if there is one, and the rows of numbers."""
    rows = [*rows_of(path, lines, delimiter)]
    for number, (line, cells) in enumerate(rows):
        if (places := _named_places(header := _headings(lines[line - 1], cells, delimiter))) is not None:
            below = [(at, [row[place] for place in places if place < len(row)]) for at, row in rows[number + 1 :]]
            if delimiter != " " or len(header) == len(rows[-1][1]):
                numbers = _numbers(path, below, any)
                units = [row[0] for at, row in below if row and at < numbers[0][0]]  # the heading may have two rows
                return (line, " ".join([header[places[0]], *units])), numbers
    numbers = _numbers(path, rows, next)
    for line in range(numbers[0][0] - 1, 0, -1):  # a header with other words, or behind a #, as NumPy writes it
        if text := lines[line - 1].strip(f"# \t{delimiter}"):
            header = _headings(text, text.split(delimiter), delimiter)
            places = _named_places(header) or (0, 1)
            if len(header) == len(numbers[-1][1]) and places[0] == 0:
                return (line, header[0].strip()), numbers
            break
    return None, numbers


def _headings(text: str, cells: list[str], delimiter: str) -> list[str]:
    return _HEADING_OF_WORDS.findall(text) if delimiter == " " else cells


def _named_places(header: list[str]) -> tuple[int, int] | None:
    """Of the size and the share."""
    sizes, shares = ([place for place, cell in enumerate(header) if heading.search(cell)] for heading in _HEADINGS)
    return (sizes[0], shares[0]) if len(sizes) == len(shares) == 1 and sizes != shares else None


def _numbers(path: Path, rows: list[Row], begins: Callable[[Iterator[bool]], bool]) -> list[Row]:
    """Without empty cells, and without titles. `begins` tells a first row of data by which cells hold numbers."""
    filled = [(line, [*filter(None, cells)]) for line, cells in rows if any(cells)]
    for number, (_, cells) in enumerate(filled):
        if begins(cell.lstrip("+-.")[:1].isdigit() for cell in cells):
            return filled[number:]
    raise BadInput(f"{path} holds no distribution; each row needs a size and a cumulative share, like '4096 0.5'")


def _points(path: Path, rows: list[Row], decimal: str | None, unit_bytes: int) -> tuple[list[int], list[float]]:
    """The sizes, and their shares from 0 to 1."""
    sizes, shares = list[int](), list[float]()
    for line, cells in rows:
        with blaming_line(path, line):
            if len(cells) != 2:
                raise BadInput("a row needs two cells: a size, and the share of the flows that are no larger")
            size = size_in_cell(cells[0], decimal, unit_bytes)
            share, unit = split_quantity(plain_number(cells[1], decimal or "."), "a cumulative share", "0.5 or 50%")
            if unit not in ("", "%"):
                raise BadInput(f"'{cells[1]}' is not a cumulative share; write it like 0.5 or 50%")
            if sizes and (size < sizes[-1] or share < shares[-1]):
                raise BadInput("the sizes and their cumulative shares must not fall from row to row")
        sizes.append(size)
        shares.append(share)
    if not sizes[-1] or not any(math.isclose(shares[-1], each, rel_tol=SHARE_SLACK) for each in (1, 100)):
        raise error_at(path, rows[-1][0], "the last row needs a size above 0, and the share 1 or 100")
    return sizes, [share / shares[-1] for share in shares]
