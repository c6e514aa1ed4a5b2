"""Puts one run's figure into words, by its unit."""

from collections.abc import Callable

from mrclab.model.topology import Topology
from mrclab.units import format_rate, format_size, format_time


def show_share(share: float) -> str:
    return f"{share * 100:.2g}%" if 0 < share < 0.001 else f"{share * 100:.1f}".removesuffix(".0") + "%"


def _show_rate(rate_bps: float, topology: Topology) -> str:
    if topology.line_rate_bps is None:
        return format_rate(rate_bps)
    return f"{show_share(rate_bps / topology.line_rate_bps)} ({format_rate(rate_bps)})"


def rate_in_words(rate_bps: float, line_rate_bps: float | None, of: str = " of line rate") -> str:
    """For a sentence."""
    return format_rate(rate_bps) if line_rate_bps is None else show_share(rate_bps / line_rate_bps) + of


def _show_time(time_s: float, topology: Topology) -> str:
    if topology.slow_motion in (None, 1) or not time_s or topology.has_two_clocks:
        return format_time(time_s)
    round_trips = f"{time_s / topology.round_trip_s:.1f}".removesuffix(".0")
    return (
        f"{format_time(time_s)} ({round_trips} rtt, {format_time(time_s / (topology.slow_motion or 1))} at real scale)"
    )


UNITS: dict[str, Callable[[float, Topology], str]] = {
    "bps": _show_rate,
    "s": _show_time,
    "real_s": lambda time_s, _: format_time(time_s),
    "share": lambda share, _: show_share(share),
    "index": lambda index, _: f"{index:.3f}",
    "factor": lambda factor, _: f"{factor:,.2f}×",
    "count": lambda count, _: f"{count:,.0f}",
    "gpu_hours": lambda hours, _: f"{hours:,.0f} GPU-hours" if hours >= 10 else f"{hours:.2g} GPU-hours",
    "bytes": lambda size, _: format_size(size),
}
