"""Random arrivals: a distribution of flow sizes, and the Poisson process that offers a load with them."""

import bisect
import itertools
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from mrclab.drills.matrices.sizes import flow_size
from mrclab.errors import BadInput
from mrclab.units import parse_share
from mrclab.workloads.matrix import PlannedFlow

SHARE_SLACK = 0.002  # so that three times 33.3% will do


@dataclass(frozen=True)
class SizeDistribution:
    """Points of a CDF that runs from 0 to 1, with straight lines between them."""

    sizes: tuple[int, ...]
    shares: tuple[float, ...]

    @classmethod
    def of_weights(cls, weights: Sequence[tuple[int, float]]) -> Self:
        """Of just these sizes, each a step of the CDF."""
        totals = [0.0, *itertools.accumulate(weight for _, weight in weights)]
        shares = (total / totals[-1] for step in itertools.pairwise(totals) for total in step)
        return cls(tuple(size for size, _ in weights for _ in range(2)), tuple(shares))

    @property
    def mean(self) -> float:
        steps = zip(itertools.pairwise(self.sizes), itertools.pairwise(self.shares), strict=True)
        return max(1.0, sum(sum(sizes) / 2 * (high - low) for sizes, (low, high) in steps))

    def draw(self, rng: random.Random) -> int:
        above = bisect.bisect_right(self.shares, share := rng.random())
        (small, large), (low, high) = self.sizes[above - 1 : above + 1], self.shares[above - 1 : above + 1]
        return max(1, round(small + (large - small) * (share - low) / (high - low)))


def parse_sizes(written: object) -> SizeDistribution:
    """One size, a list of equally likely ones, or sizes with their shares of the flows."""
    if not isinstance(written, Mapping):
        listed = written if isinstance(written, list | tuple) else [written]
        if not listed:
            raise BadInput("sizes: the list is empty")
        return SizeDistribution.of_weights([(flow_size(str(size)), 1.0) for size in listed])
    weights = [(flow_size(str(size)), parse_share(share)) for size, share in written.items()]
    if abs((total := sum(weight for _, weight in weights)) - 1) > SHARE_SLACK:
        raise BadInput(f"the sizes' shares of the flows add up to {total * 100:g}%, not 100%")
    return SizeDistribution.of_weights(weights)


def flows_per_s(offered_bps: Mapping[str, float], sizes: SizeDistribution) -> float:
    return sum(offered_bps.values()) / 8 / sizes.mean


def poisson_flows(
    offered_bps: Mapping[str, float], receivers: Sequence[str], sizes: SizeDistribution, rng: random.Random
) -> Iterator[PlannedFlow]:
    """Yield flows for ever. Each sender offers its own rate of payload, to receivers other than itself."""
    senders, weights = list(offered_bps), list(itertools.accumulate(offered_bps.values()))
    rate, start_s = flows_per_s(offered_bps, sizes), 0.0
    while True:
        start_s += rng.expovariate(rate)
        (source,) = rng.choices(senders, cum_weights=weights)
        while (destination := rng.choice(receivers)) == source:
            pass
        yield PlannedFlow(source, destination, sizes.draw(rng), start_s)
