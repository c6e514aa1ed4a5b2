"""Reads the bound of an expectation, by its metric's unit."""

from collections.abc import Callable

from mrclab import units
from mrclab.drills.scope import Scope
from mrclab.errors import BadInput


def _percentage(text: str, scope: Scope) -> float:
    """Unlike a share of packets, it may be above 100%."""
    number, unit = units.split_quantity(text, "a percentage", "90%")
    if unit != "%" and (number or unit):
        raise BadInput(f"'{text}' needs a percent sign, like 90%")
    return number / 100


def _rate(text: str, scope: Scope) -> float:
    number, unit = units.split_quantity(text, "a rate", "90% or 70mbit")
    if unit not in ("%", ""):
        return units.parse_rate(text) / scope.slowdown
    if (line_rate_bps := scope.layout.topology.line_rate_bps) is None and number:
        raise BadInput(f"unlimited links have no line rate to take {text} of; give a rate, like 500mbit")
    return _percentage(text, scope) * (line_rate_bps or 0)


def _count(text: str, scope: Scope) -> float:
    number, unit = units.split_quantity(text, "a count", "0 or 25")
    if unit or not number.is_integer():
        raise BadInput(f"'{text}' is not a count; write a whole number, like 0 or 25")
    return int(number)


def _index(text: str, scope: Scope) -> float:
    number, unit = units.split_quantity(text, "an index", "0.95")
    if unit not in ("", "%") or (index := number / 100 if unit else number) > 1:
        raise BadInput(f"'{text}' is not an index from 0 to 1; write it like 0.95")
    return index


def _factor(text: str, scope: Scope) -> float:
    number, unit = units.split_quantity(text, "a factor", "2.5x")
    return units.parse_multiple(text) if unit else number


BOUNDS: dict[str, Callable[[str, Scope], float]] = {
    "bps": _rate,
    "s": lambda text, scope: scope.parse_time(text),
    "real_s": lambda text, _: units.parse_time(text),
    "share": _percentage,
    "index": _index,
    "factor": _factor,
    "count": _count,
    "gpu_hours": _count,
    "bytes": lambda text, _: units.parse_size(text),
}
