"""Many intervals of time as arrays, and what they come to where they overlap."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from mrclab.drills.flow.arrays import Flags, Numbers, Values, sums

NOBODY = -1


class Intervals(NamedTuple):
    key: Numbers  # what it is about. Only those with the same key overlap
    start_s: Values
    end_s: Values
    value: Values
    fault: Numbers  # that is to blame

    @staticmethod
    def join(*parts: "Intervals") -> "Intervals":
        return Intervals(*map(np.concatenate, zip(*parts, strict=True)))

    def where(self, which: Flags | Numbers) -> "Intervals":
        return Intervals(*(column[which] for column in self))  # type: ignore[arg-type]

    def at(self, times_s: Values) -> Numbers:
        """Of sorted ones that do not overlap, the place of the one that holds each time, or NOBODY."""
        places = np.searchsorted(self.start_s, times_s, "right") - 1
        return np.where(times_s < np.append(self.end_s, -np.inf)[places], places, NOBODY)


def pick(column: NDArray[Any], places: Numbers, otherwise: float) -> NDArray[Any]:
    """What stands at each place, which may be NOBODY."""
    found: NDArray[Any] = np.append(column, np.array(otherwise, column.dtype))[places]
    return found


def counting(counts: Numbers) -> tuple[Numbers, Numbers]:
    """For so many items of each owner: each item's owner, and its number there."""
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners]


def spread(intervals: Intervals, table: csr_array) -> tuple[Intervals, Values]:
    """Repeat each for every entry in its key's row. The entry's column becomes its key, and its value is returned."""
    owners, numbers = counting(np.diff(table.indptr)[intervals.key].astype(np.int64))
    entries = table.indptr[intervals.key[owners]] + numbers
    return intervals.where(owners)._replace(key=table.indices[entries].astype(np.int64)), table.data[entries]


def greatest(intervals: Intervals) -> Intervals:
    """For each key, the greatest value at each time, in order and without overlaps."""
    pieces, winners, _ = _pieces(intervals)
    is_first = np.diff(winners, prepend=NOBODY) != 0
    return pieces.where(is_first)._replace(end_s=pieces.end_s[np.roll(is_first, -1)])


def summed(intervals: Intervals) -> Intervals:
    """Likewise their sum, for which the greatest is to blame."""
    pieces, _, totals = _pieces(intervals)
    return pieces._replace(value=totals)


def greatest_and_rest(intervals: Intervals) -> tuple[Intervals, Values]:
    """Likewise the greatest, with the sum of the others."""
    pieces, _, totals = _pieces(intervals)
    return pieces, totals - pieces.value


def unbroken(intervals: Intervals) -> Intervals:
    """Join those that touch or overlap. The first is to blame."""
    pieces = greatest(intervals._replace(value=-intervals.start_s))
    is_first = (np.diff(pieces.key, prepend=NOBODY) != 0) | (pieces.start_s != np.roll(pieces.end_s, 1))
    return pieces.where(is_first)._replace(end_s=pieces.end_s[np.roll(is_first, -1)])


def ranked(columns: Sequence[NDArray[Any]]) -> tuple[Numbers, Numbers]:
    """The place of one of each distinct row, in the order of the rows; and for each row, which of those it is.

    There are two columns or more, of which the first has whole numbers.
    """
    ranks = columns[0]
    for column in columns[1:]:  # far quicker than lexsort
        values, places = np.unique(column, return_inverse=True)
        ranks = np.unique(ranks * len(values) + places, return_inverse=True)[1]
    examples = np.empty(ranks.max(initial=-1) + 1, np.int64)
    examples[ranks] = np.arange(len(ranks))
    return examples, ranks


def _pieces(intervals: Intervals) -> tuple[Intervals, Numbers, Values]:
    """Cut at every start and end. Each piece comes with the place of its greatest interval, and with their sum."""
    each = intervals.where(intervals.start_s < intervals.end_s)
    each = each.where(np.argsort(each.value, kind="stable"))
    keys, times_s = np.tile(each.key, 2), np.concatenate([each.start_s, each.end_s])
    cuts, ranks = ranked([keys, times_s])
    first, last = np.split(ranks, 2)
    # An interval is two blocks of a length 2**level, which overlap. Each level hands its winners down to its halves.
    levels, winners = np.frexp(last - first)[1] - 1, np.full(len(cuts), NOBODY)
    for level in range(levels.max(initial=0), -1, -1):
        size, own = 1 << level, np.flatnonzero(levels == level)
        winners[size:] = np.maximum(winners[size:], winners[:-size])
        np.maximum.at(winners, np.concatenate([first[own], last[own] - size]), np.tile(own, 2))
    totals = np.cumsum(sums(ranks, np.concatenate([each.value, -each.value]), len(cuts)))
    held = np.flatnonzero(winners != NOBODY)
    pieces = each.where(winners[held])._replace(start_s=times_s[cuts[held]], end_s=times_s[cuts[held + 1]])
    return pieces, winners[held], totals[held]
