"""Rates, times, sizes and shares, as people type them and as the lab prints them."""

import re

from mrclab.errors import BadInput

_QUANTITY = re.compile(r"\s*([0-9]{1,20}(?:\.[0-9]*)?(?:[eE][-+]?[0-9]{1,2})?|\.[0-9]+)\s*(\S*)\s*")
_DECIMAL = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12, "p": 10**15}
_BINARY = {"k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40}
_BIT_RATES = ("bit", "bits", "bit/s", "bits/s", "bit/sec", "b/s", "bps")
_TIMES = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "ms": 1e-3, "min": 60.0, "h": 3600.0}
_TIMES |= {"d": 86_400.0, "y": 365 * 86_400.0}
_TIMES |= dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0) | dict.fromkeys(
    ("m", "minute", "minutes"), 60.0
)


def split_quantity(text: object, what: str, example: str) -> tuple[float, str]:
    """The number and the unit of `2.5 s`."""
    match = _QUANTITY.fullmatch(str(text))
    if match is None:
        raise BadInput(f"'{text}' is not {what}; write it like {example}")
    return float(match[1]), match[2]


def parse_rate(text: object) -> float:
    """Bits a second. Bytes a second and bare numbers are refused, because either could be meant."""
    number, unit = split_quantity(text, "a rate", "10mbit")
    if not unit:
        raise BadInput(f"the rate '{text}' has no unit; write it like 10mbit")
    prefix = unit[0].lower() if unit[0].lower() in _DECIMAL else ""
    rest = unit[len(prefix) :]
    if "byte" in rest.lower() or (rest.startswith("B") and "bit" not in rest.lower()):
        raise BadInput(f"'{text}' could mean bytes or bits a second; give bits, like 10mbit")
    if rest.lower() not in _BIT_RATES:
        raise BadInput(f"the rate '{text}' has an unknown unit; use kbit, mbit, gbit or tbit")
    if not number:
        raise BadInput(f"the rate '{text}' is zero; give a positive one")
    return number * _DECIMAL[prefix]


def parse_time(text: object, rtt_s: float | None = None) -> float:
    """Seconds. Given `rtt_s`, round trips (`25rtt`) are a unit too."""
    number, unit = split_quantity(text, "a time", "2.5s or 100ms")
    units = _TIMES if rtt_s is None else _TIMES | {"rtt": rtt_s, "rtts": rtt_s}
    if not number and not unit:
        return 0.0
    if unit.lower() not in units:
        cause = "an unknown unit" if unit else "no unit"
        raise BadInput(
            f"the time '{text}' has {cause}; use us, ms, s, min, h, d or y{'' if rtt_s is None else ', or rtt'}"
        )
    if not units[unit.lower()]:
        raise BadInput(f"unlimited links have no round trip to count '{text}' in; give seconds")
    return number * units[unit.lower()]


def parse_size(text: object) -> int:
    """Bytes. `64MiB` and `64M` are binary, and `64MB` is decimal."""
    number, unit = split_quantity(text, "a size", "4096 or 64MiB")
    units = {"": 1, "bytes": 1, "byte": 1} | {f"{prefix}b": scale for prefix, scale in _DECIMAL.items()}
    units |= {prefix + ending: scale for prefix, scale in _BINARY.items() for ending in ("", "i", "ib")}
    if "bit" in unit.lower() or re.fullmatch("[KMGT]b", unit):
        raise BadInput(f"the size '{text}' looks like bits; give bytes, like 64MiB")
    if unit.lower() not in units:
        raise BadInput(f"the size '{text}' has an unknown unit; use KiB, MiB or GiB")
    if units[unit.lower()] == 1 and not number.is_integer():
        raise BadInput(f"the size '{text}' is not a whole number of bytes")
    return round(number * units[unit.lower()])


def parse_share(text: object) -> float:
    """A percentage, as a share from 0 to 1."""
    number, unit = split_quantity(text, "a percentage", "20%")
    if unit != "%" and (number or unit):
        raise BadInput(f"'{text}' needs a percent sign, like 20%")
    if number > 100:
        raise BadInput(f"'{text}' is more than 100%")
    return number / 100


def parse_multiple(text: object, unit: str = "x") -> float:
    """A positive number of `unit`s, such as `2x` or `1.5bdp`."""
    number, given = split_quantity(text, "a multiple", f"2{unit}")
    if given.lower().replace("×", "x") not in (unit, f"{unit}s") or not number:
        raise BadInput(f"'{text}' is not a positive multiple; write it like 2{unit}")
    return number


def exact_rate(rate_bps: float) -> str:
    """As a file would give it."""
    return f"{rate_bps / 1e6:.12g}mbit"


def exact_time(time_s: float) -> str:
    return f"{time_s * 1e3:.12g}ms"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _scaled(value: float, steps: dict[str, float]) -> str:
    unit = next((unit for unit, scale in steps.items() if abs(value) >= scale * 0.9995), [*steps][-1])
    number = value / steps[unit]
    return f"{number:.0f} {unit}" if abs(number) >= 999.5 else f"{number:.3g} {unit}"


def format_rate(rate_bps: float | None) -> str:
    if rate_bps is None:
        return "unlimited"
    return _scaled(rate_bps, {"Pb/s": 1e15, "Tb/s": 1e12, "Gb/s": 1e9, "Mb/s": 1e6, "kb/s": 1e3, "b/s": 1})


def format_time(time_s: float) -> str:
    if time_s >= 7200:
        return _scaled(time_s, {"d": _TIMES["d"], "h": _TIMES["h"]})
    return _scaled(time_s, {"s": 1, "ms": 1e-3, "µs": 1e-6, "ns": 1e-9}) if time_s else "0 s"


def format_size(size_bytes: float) -> str:
    return _scaled(size_bytes, {"TiB": 1 << 40, "GiB": 1 << 30, "MiB": 1 << 20, "KiB": 1 << 10, "B": 1})
