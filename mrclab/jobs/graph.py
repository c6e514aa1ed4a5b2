"""One step of a job as tasks that wait for each other. Its times and sizes are those that an engine plays."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Hosts = NDArray[np.int64]
COMPUTE = "compute"
NONE = -1


class Exchange(NamedTuple):
    """Pairs of hosts that send over the fabric together. Each pair has its own QPs."""

    sources: Hosts
    destinations: Hosts
    weights: NDArray[np.float64]  # each pair's bytes, as a share of the most that any has


class Task(NamedTuple):
    """All the GPUs of its lane do it together. It takes `seconds`, and then sends over the fabric if it has to."""

    kind: str  # COMPUTE, or a kind of communication
    lane: int
    after: tuple[int, ...]  # earlier tasks
    seconds: float = 0.0
    queue: int = NONE  # tasks with the same number take turns
    exchange: int = NONE
    size: int = 0  # the bytes of a pair whose weight is 1
    label: str = ""


@dataclass
class Graph:
    lanes: list[Hosts]  # the stages of a pipeline, or the ranks of a trace
    tasks: list[Task] = field(default_factory=list)
    exchanges: list[Exchange] = field(default_factory=list)
    scale_up_bytes: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))  # by kind, of all GPUs

    @property
    def fabric_bytes(self) -> dict[str, float]:
        """By kind, of all GPUs."""
        found, weights = defaultdict[str, float](float), [float(each.weights.sum()) for each in self.exchanges]
        for task in self.tasks:
            if task.exchange != NONE:
                found[task.kind] += task.size * weights[task.exchange]
        return dict(found)

    @property
    def largest_sizes(self) -> list[int]:
        """By exchange."""
        sizes = [0] * len(self.exchanges)
        for task in self.tasks:
            if task.exchange != NONE:
                sizes[task.exchange] = max(sizes[task.exchange], task.size)
        return sizes
