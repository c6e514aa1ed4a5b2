"""Small pieces of sentences about results."""

import json
from collections.abc import Sequence

from mrclab.units import format_time


def seconds(time_s: float) -> str:
    """A moment on a drill's clock, as exact as a reader of its plots needs."""
    if time_s and not 0.05 <= time_s < 7200:
        return format_time(time_s)
    return f"{round(time_s, 2 if time_s >= 0.1 else 4):g} s"


def listed(items: Sequence[str], most: int = 3) -> str:
    """Like "a, b and c", or "a, b and 7 more"."""
    *first, last = items if len(items) <= most else [*items[: most - 1], f"{len(items) - most + 1:,} more"]
    return f"{', '.join(first)} and {last}" if first else last


def as_yaml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str).replace('"', "")
