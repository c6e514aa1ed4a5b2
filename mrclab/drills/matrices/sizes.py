"""The sizes in a file, and their unit. If a file may count packets, the drill must say how large one is."""

import re
from collections.abc import Iterable
from pathlib import Path

from mrclab.drills.matrices.context import error_at
from mrclab.drills.matrices.tables import plain_number
from mrclab.errors import BadInput
from mrclab.units import parse_size

MAX_FLOW_BYTES = 1 << 40
ASK_FOR_UNIT = "set size_unit in the drill: 1B if they are bytes, or else what one holds, like 1460B for a packet"
_SPELT_OUT = {"kilo": "k", "mega": "m", "giga": "g", "kibi": "ki", "mebi": "mi", "gibi": "gi"}
_BYTES = re.compile(rf"({'|'.join(_SPELT_OUT)}|[kmgt]i?|)(?:bytes?|octets?|b)", re.IGNORECASE)
_NOT_BYTES = re.compile(r"(?:packet|pkt|segment|frame|cell|flit|word|[kmg]?bit|mtu)s?|mss|(?-i:[KMGT]b)", re.IGNORECASE)
_QUALIFIER = re.compile(r"(?:packet|pkt|segment|frame)[ _-]?(?:size|length)", re.IGNORECASE)
_WORD = re.compile(r"[^\W\d_]+")
_SIZE = re.compile("size", re.IGNORECASE)
_BRACKETED = re.compile(r"[(\[].*[^\s].*[)\]]")
_AFTER_IN = re.compile(r"(?:\b(?:in|units?:?)\s|[(\[])\s*(?:\w+-byte\s+)?([a-z]+)", re.IGNORECASE)
_BARE = re.compile(r"(?:[0-9]{1,20}\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?")


def flow_size(text: str) -> int:
    size = int(text) if text.isascii() and text.isdigit() and len(text) < 20 else parse_size(text)
    if not 0 < size <= MAX_FLOW_BYTES:
        raise BadInput(f"a flow cannot have the size {text}; give 1 byte to 1TiB")
    return size


def size_in_cell(cell: str, decimal: str | None, unit_bytes: int) -> int:
    """A bare number counts `unit_bytes`. It may be 0, which each format takes in its own way."""
    text = plain_number(cell, decimal, whole=unit_bytes == 1)
    if re.fullmatch(r"(?:0+\.?0*|\.0+)(?:[eE][-+]?0+)? ?[A-Za-z]*", text):
        return 0
    return flow_size(str(round(float(text) * unit_bytes)) if unit_bytes > 1 and _BARE.fullmatch(text) else text)


def unit_of_heading(heading: str) -> int | None:
    """The bytes in the unit that a column's heading gives, as `size (kB)` does, or None if it gives none."""
    words = _WORD.findall(_SIZE.sub(" ", _QUALIFIER.sub(" ", heading)))
    units = {*filter(None, map(_bytes_in, words))}
    if any(map(_NOT_BYTES.fullmatch, words)) or len(units) > 1 or (not units and _BRACKETED.search(heading)):
        raise BadInput(f"the heading '{heading}' does not give the sizes in bytes; {ASK_FOR_UNIT}")
    if units and re.search("[0-9]", heading):  # as in "size (100 bytes)"
        raise BadInput(f"the heading '{heading}' may scale the sizes; {ASK_FOR_UNIT}")
    return units.pop() if units else None


def check_remarks(path: Path, lines: Iterable[str]) -> None:
    """Sizes with no unit are bytes, unless a title or a comment has words like "in packets"."""
    for line, remark in enumerate(lines, 1):
        for word in _AFTER_IN.findall(_QUALIFIER.sub(" ", remark)):
            if _NOT_BYTES.fullmatch(word) or (_bytes_in(word) or 1) > 1:
                raise error_at(path, line, f"by this line, the sizes may be in {word}; {ASK_FOR_UNIT}")


def _bytes_in(word: str) -> int | None:
    if word.lower() in ("k", "m", "g", "ki", "mi", "gi"):
        return parse_size(f"1{word}")
    if (match := _BYTES.fullmatch(word)) is None:
        return None
    return parse_size(f"1{_SPELT_OUT.get(prefix := match[1].lower(), prefix)}B")
