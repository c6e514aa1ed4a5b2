"""Rows and numbers as spreadsheets save them, in any country."""

import csv
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from mrclab.errors import BadInput
from mrclab.reading.documents import as_typed, read_text

MAX_BYTES = 64 << 20
MAX_LINES = 500_000
DELIMITERS = ",;\t|"
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
# A lone # heads a column of row numbers, and a spreadsheet's errors are like #REF! and #N/A.
_COMMENT = re.compile(r"\s*#(?!(?:[A-Z/0]+[!?]|N/A)?[,;\t|])")
_NUMBER = re.compile(r"\+?([0-9](?:[0-9.,]|[ '’](?=[0-9]{3}))*|[.,][0-9]+)(.*)")
_SPACING = str.maketrans("", "", " '’")
_EITHER = re.compile(r"[1-9][0-9]{0,2}[.,][0-9]{3}")  # its mark may set off thousands, or decimals
_GROUPED = re.compile(r"[1-9][0-9]{0,2}([.,])(?:[0-9]{2,3}\1)*[0-9]{3}")


def read_lines(path: Path) -> list[str]:
    if path.suffix.lower() in _WORKBOOKS:
        raise BadInput(f"{path} is a workbook; save its sheet as CSV")
    lines = as_typed(read_text(path, MAX_BYTES)).replace("\r\n", "\n").replace("\r", "\n").rstrip().split("\n")
    if len(lines) > MAX_LINES:
        raise BadInput(f"{path} has {len(lines):,} lines, and the limit is {MAX_LINES:,}")
    return lines


def rows_of(path: Path, lines: Iterable[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Yield each row's line number and cells, less the empty ones at its end. Leave out empty rows and comments."""
    uncommented = ("" if _COMMENT.match(line) else f"{line}\n" for line in lines)
    reader, line = csv.reader(uncommented, delimiter=delimiter, skipinitialspace=True), 1
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield line, cells
            line = reader.line_num + 1
    except csv.Error:
        raise BadInput(f"{path}:{line}: a cell does not end; is a quotation mark missing?") from None


def decimal_mark(cells: Iterable[str], delimiter: str) -> str | None:
    """Return the mark that a file's numbers use, by the first that shows it, or else by the delimiter if that tells."""
    for cell in cells:
        if ("," in cell or "." in cell) and (match := _NUMBER.fullmatch(cell)):
            digits = match[1].translate(_SPACING)
            if (marks := re.findall("[.,]", digits)) and not _EITHER.fullmatch(digits):
                return str(marks[-1]) if marks.count(marks[-1]) == 1 else ",."[marks[-1] == ","]
    return "." if delimiter == "," else None


def plain_number(cell: str, decimal: str | None, whole: bool = False) -> str:
    """Turn `1 024,5 kB` into `1024.5 kB`. In a `whole` number with no unit, `1,024` can mean only one thing."""
    if cell.isdigit() or (match := _NUMBER.fullmatch(cell)) is None:
        return cell
    digits, rest = match[1].translate(_SPACING), match[2]
    if _EITHER.fullmatch(digits):
        mark = digits[-4]
        if decimal is None and (rest or not whole):
            either = f"{digits.replace(mark, '')} or {digits.replace(mark, '.')}0"
            raise BadInput(f"'{cell}' could mean {either}; write one of those")
        return digits.replace(mark, "." if mark == decimal else "") + rest
    if _GROUPED.fullmatch(digits):
        return re.sub("[.,]", "", digits) + rest
    integer, mark, fraction = digits.rpartition("," if digits.rfind(",") > digits.rfind(".") else ".")
    if _GROUPED.fullmatch(integer):
        integer = re.sub("[.,]", "", integer)
    return f"{integer}.{fraction}{rest}" if mark else digits + rest
