"""Synchronised bursts, with another number of senders each time."""

from collections.abc import Sequence
from typing import Any

from mrclab.errors import BadInput
from mrclab.lab import Lab
from mrclab.workloads.collective import Collective


def usual_senders(hosts: int) -> tuple[int, ...]:
    return hosts, 1, -(-hosts // 2), -(-hosts // 4)


class Bursts(Collective):
    """In each burst some hosts, drawn at random, write `size` bytes at the same instant, after `gap_s` of silence.

    Each writes to the next host in `hosts`. `concurrency` lists how many send in each burst, and repeats; by default
    it is all, one, half and a quarter of them. Each of `steps` is a burst, and its `write_s` names the senders.
    `options` are those of `Collective`.
    """

    def __init__(
        self,
        lab: Lab,
        hosts: Sequence[str],
        size: int | str,
        *,
        concurrency: Sequence[int] | None = None,
        gap_s: float = 0.0,
        **options: Any,
    ) -> None:
        count = len(hosts)
        self.concurrency = list(usual_senders(count) if concurrency is None else concurrency)
        if not self.concurrency or not all(1 <= senders <= count for senders in self.concurrency):
            raise BadInput(f"a burst among {count} hosts has 1 to {count} senders")
        super().__init__(lab, "sendrecv", hosts, size, compute_s=gap_s, **options)

    def _senders(self) -> Sequence[int]:
        return self._rng.sample(range(len(self.hosts)), self.concurrency[len(self.steps) % len(self.concurrency)])

    def _compute_times(self) -> list[float]:
        return [self.compute_s] * len(self.hosts)  # a gap is no work, so a slow host's is no longer
