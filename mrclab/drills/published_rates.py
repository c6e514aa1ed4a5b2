"""The rates of the entry `failures: published`, in real time. docs/months.md has the source of each."""

import math
from typing import NamedTuple

from mrclab.drills.lengths import Lengths

_DAY_S = 86_400.0
_MONTH_S, _YEAR_S = 365 / 12 * _DAY_S, 365 * _DAY_S
_LLAMA_GPU_S = 16_384 * 54 * _DAY_S  # of the run in which Meta counted its stops
_REPAIR = Lengths.lognormal(20 * 3600.0, "p90", 13 * _DAY_S)
_FLAP = Lengths.lognormal(5.0, "p99", 60.0)
LINK_MTBF_S = math.sqrt(_YEAR_S / 0.0122 * _MONTH_S / 0.0568)  # between two published rates that are 56 times apart


class PublishedRate(NamedTuple):
    kind: str
    among: str
    mtbf_s: float | None  # None: the entry's link_mtbf
    lengths: Lengths


PUBLISHED_RATES = (
    PublishedRate("crash", "hosts", _LLAMA_GPU_S / (419 - 35 - 7), _REPAIR),
    PublishedRate("down", "hosts", _LLAMA_GPU_S / 7, _REPAIR),
    PublishedRate("down", "switches", _MONTH_S / 0.00051, Lengths("listed", (120.0,))),
    *(PublishedRate("down", links, _MONTH_S / 0.00057, _REPAIR) for links in ("host_links", "uplinks")),
    *(PublishedRate("down", links, None, _FLAP) for links in ("host_links", "uplinks")),
)
