"""How long random faults last: one time, a list of times, or a distribution."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

from mrclab.drills.scope import Scope, time_text
from mrclab.reading.fields import Several

_NORMAL = NormalDist()
_TAILS = {"p90": 0.9, "p99": 0.99}
_FORMS = "5s, [1s, 5s, 1min], {mean: 2h}, {min: 1s, max: 9s} or {median: 5s, p99: 1min}"


@dataclass(frozen=True)
class Lengths:
    shape: str  # listed, exponential, uniform or lognormal
    figures: tuple[float, ...]  # the times; the mean; the least and the most; or the median and the log's deviation

    @staticmethod
    def lognormal(median_s: float, tail: str, tail_s: float) -> "Lengths":
        return Lengths("lognormal", (median_s, math.log(tail_s / median_s) / _NORMAL.inv_cdf(_TAILS[tail])))

    @property
    def is_fixed(self) -> bool:
        return self.shape == "listed" and len(self.figures) == 1

    def at(self, share: float) -> float:
        """A length for each share from 0 up to 1, so that an even draw gives the distribution."""
        first, last = self.figures[0], self.figures[-1]
        if self.shape == "listed":
            return self.figures[int(share * len(self.figures))]
        if self.shape == "uniform":
            return first + share * (last - first)
        if self.shape == "exponential":
            return -first * math.log1p(-share)
        return first * math.exp(last * _NORMAL.inv_cdf(max(share, 1e-12)))


class _Written(Several):
    """Times stay as they were typed, in a tuple or by their keys."""

    def __get_pydantic_json_schema__(self, schema: Any, handler: Any) -> dict[str, Any]:
        found = super().__get_pydantic_json_schema__(schema, handler)
        return found | {"anyOf": [*found["anyOf"], {"type": "object"}]}

    def _validate(self, value: object) -> object:
        if not isinstance(value, dict):
            return super()._validate(value)
        if {*value} not in ({"mean"}, {"min", "max"}, *({"median", tail} for tail in _TAILS)):
            raise ValueError(f"this is no distribution; write it like {_FORMS}")
        return {key: super(Several, self)._validate(each) for key, each in value.items()}


LENGTHS = _Written(time_text("").parse, f"how long each lasts, like {_FORMS}", ("string", "integer"))


def lengths_of(scope: Scope, written: tuple[str, ...] | dict[str, str]) -> Lengths:
    if isinstance(written, tuple):
        return Lengths("listed", tuple(scope.length(each, "for") for each in written))
    if "mean" in written:
        return Lengths("exponential", (scope.length(written["mean"], "for"),))
    low, high = sorted(written, key=lambda key: key not in ("min", "median"))
    low_s = (scope.seconds if low == "min" else scope.length)(written[low], "for")
    if low_s > (high_s := scope.length(written[high], "for")):
        raise scope.error(f"for: {low} is above {high}", "for")
    return Lengths("uniform", (low_s, high_s)) if low == "min" else Lengths.lognormal(low_s, high, high_s)
