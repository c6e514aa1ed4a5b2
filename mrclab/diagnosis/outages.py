"""Losses in time: parts that pass nothing in some rounds and work in others. Counts are by loop and round."""

import math
from dataclasses import dataclass

import numpy as np

from mrclab.diagnosis.loops import Floats, Mask, PlaneLoops
from mrclab.diagnosis.losses import PRICE

_MIN_ROUNDS = 4  # on either side of a change


@dataclass(frozen=True)
class Outages:
    column: int
    rivals: Mask
    dark: Mask  # by round

    @property
    def count(self) -> int:
        return int(self.dark[0] + (self.dark[1:] & ~self.dark[:-1]).sum())

    @property
    def came_back(self) -> bool:
        return bool((self.dark[:-1] & ~self.dark[1:]).any())


def _steady_fit(sent: Floats, answered: Floats) -> float:
    """The log-likelihood if each row loses its own steady share."""
    total = np.maximum(sent.sum(axis=-1), 1)
    counts = answered.sum(axis=-1), (sent - answered).sum(axis=-1)
    return float(sum((count * np.log(np.maximum(count, 1) / total)).sum() for count in counts))


def find_outages(plane: PlaneLoops, sent: Floats, answered: Floats) -> list[Outages]:
    """Those whose silent rounds are too bunched to be bad luck on a lossy part."""
    found: list[Outages] = []
    left = np.ones(len(plane.loops), bool)
    while True:
        scores, darks = np.zeros(len(plane.suspects)), {}
        for column in np.flatnonzero(plane.crossed_by(left & (sent > answered).any(axis=1))):
            rows = plane.crosses[:, column] & left
            out, back = sent[rows], answered[rows]
            heard = answered[plane.crosses[:, column]].any(axis=0)
            dark = darks[column] = np.asarray(out.any(axis=0) & ~heard)
            if dark.any() and back.any():
                gain = _steady_fit(out[:, ~dark], back[:, ~dark]) - _steady_fit(out, back)
                price = 2 * PRICE + math.log(math.comb(len(dark), int(dark.sum()))) + (not plane.whole[column])
                scores[column] = gain - price
        if scores[best := scores.argmax()] <= 0:
            return found
        found.append(Outages(int(best), np.isclose(scores, scores[best]), darks[best]))
        left &= ~plane.crosses[:, best]


def steady_since(sent: Floats, answered: Floats) -> int:
    """The first round after the last clear change in a plane's losses. Mixing two states would fit neither."""
    out, back = sent.sum(axis=0), answered.sum(axis=0)
    start = 0
    while splits := range(start + 1, len(out) - _MIN_ROUNDS):
        fits = [_steady_fit(out[start:at], back[start:at]) + _steady_fit(out[at:], back[at:]) for at in splits]
        if max(fits) - _steady_fit(out[start:], back[start:]) < 2 * PRICE:
            break
        start = splits[int(np.argmax(fits))] + 1  # the change may have come in the middle of a round
    return start
