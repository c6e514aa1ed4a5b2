"""Many hosts writing to one."""

import random
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, Self

from mrclab.errors import BadInput
from mrclab.lab import Lab
from mrclab.results.metrics.traffic import jain_index
from mrclab.workloads.driver import Driver
from mrclab.workloads.stream import Stream


class Incast:
    """A `Stream` from each sender to `receiver`. `options` are those of `Stream`, such as `size`."""

    def __init__(
        self, lab: Lab, senders: Sequence[str], receiver: str, *, seed: int | None = None, **options: Any
    ) -> None:
        if not senders:
            raise BadInput("an incast needs a sender")
        rng = random.Random(seed)
        seeds = [None if seed is None else rng.getrandbits(32) for _ in senders]
        with ExitStack() as stack:
            self.streams = [
                stack.enter_context(Stream(lab, sender, receiver, seed=own_seed, **options))
                for sender, own_seed in zip(senders, seeds, strict=True)
            ]
            self._stack = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._stack.close()

    def start(self, driver: Driver) -> None:
        for stream in self.streams:
            driver.start(stream)

    def placed_bytes(self) -> list[int]:
        """What has reached the receiver's memory from each sender."""
        return [sum(flow.placed_bytes for flow in stream.read_flows()) for stream in self.streams]

    def fairness(self) -> float:
        """Jain's index of `placed_bytes`."""
        return jain_index(self.placed_bytes())
