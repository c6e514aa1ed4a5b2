"""Max-min fair sharing. It knows nothing of networks."""

import numpy as np
from scipy.sparse import csr_array

from mrclab.drills.flow.arrays import Flags, Numbers, Values


def max_min(usage: csr_array, capacity: Values, tolerance: float = 1e-9) -> Values:
    """The rates such that each user has a full resource, on which no other user has more.

    `usage` has a row for each user, with how much of each resource one unit of its rate takes. Every row needs an
    entry above 0. Each round settles the users of every resource that is the tightest for all of them, to within
    `tolerance`, so it takes far fewer rounds than there are different rates.
    """
    rates, users, left = np.zeros(usage.shape[0]), np.arange(usage.shape[0]), capacity.astype(np.float64)
    while len(users):
        with np.errstate(divide="ignore", invalid="ignore"):
            levels = np.maximum(left, 0) / np.bincount(usage.indices, usage.data, len(left))
        offers, starts, counts = levels[usage.indices], usage.indptr[:-1], np.diff(usage.indptr)
        least = np.minimum.reduceat(offers, starts)
        is_tightest = np.ones(len(left), bool)
        is_tightest[usage.indices[offers > np.repeat(least * (1 + tolerance), counts)]] = False
        settled = np.logical_or.reduceat(is_tightest[usage.indices], starts)
        rates[users[settled]] = least[settled]
        if settled.all():
            break
        left -= np.where(settled, least, 0) @ usage
        users, usage = users[~settled], usage[np.flatnonzero(~settled)]
    return rates


def deciding(usage: csr_array, capacity: Values, apart: Flags) -> Numbers:
    """The resources that can limit any set of the users, with only the first of several that are alike.

    One cannot if it has room for all its users at the most that each gets alone. Those that are `apart` are also
    kept if they could without the others.
    """
    can_fill = capacity <= 0
    strains = usage.data / np.where(can_fill, np.inf, capacity)[usage.indices]
    rows = np.repeat(np.arange(usage.shape[0]), np.diff(usage.indptr))
    for counted in (strains, strains * apart[usage.indices]):
        alone = np.maximum.reduceat(counted, usage.indptr[:-1])[rows]
        can_fill |= np.bincount(usage.indices, counted / np.where(alone, alone, 1), len(capacity)) > 1 - 1e-9
    marks = 1 + np.random.default_rng(0).random(usage.shape[0])  # which sum to the same only for the same users
    kept = np.flatnonzero(can_fill)
    likeness = (marks @ usage)[kept] + 1j * capacity[kept] * np.where(apart[kept], -1, 1)
    found: Numbers = np.sort(kept[np.unique(likeness, return_index=True)[1]])
    return found
