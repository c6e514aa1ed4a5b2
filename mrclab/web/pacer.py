"""Lets a virtual lab's time pass in step with the wall clock, at a speed that the page chooses."""

import asyncio
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from mrclab.errors import BadInput
from mrclab.lab import Lab

MIN_SPEED, MAX_SPEED = 0.01, 100.0
_NAP_S = 0.02
_SLICE_S = 0.02  # of the wall clock: how long a request may have to wait for its turn
_STEP_RTTS = 1 / 16
_MAX_DEBT_S = 0.25  # a machine that falls further behind goes on from there, and does not race to catch up
_MEASURED_S = 2.0


class WallClockPacer:
    """A virtual lab is for one thread at a time, so its time and every request take turns in `executor`."""

    def __init__(self, lab: Lab) -> None:
        self.executor = ThreadPoolExecutor(1, "mrclab virtual lab")
        self._lab = lab
        self._speed, self._paused = 1.0, False
        self._target_s, self._wall_s = lab.now(), time.monotonic()
        self._progress: deque[tuple[float, float]] = deque()  # recent pairs of wall time and lab time

    def set(self, speed: float | None, paused: bool | None) -> None:
        if speed is not None and not MIN_SPEED <= speed <= MAX_SPEED:
            raise BadInput(f"the lab cannot run at {speed:g} times the wall clock; give {MIN_SPEED:g} to {MAX_SPEED:g}")
        self._speed = self._speed if speed is None else speed
        self._paused = self._paused if paused is None else paused
        self._target_s, self._wall_s = self._lab.now(), time.monotonic()
        self._progress.clear()

    def as_json(self) -> dict[str, Any]:
        """`reached` is the speed that the machine has managed lately, once that is known."""
        reached = None
        if self._progress and (wall_s := self._progress[-1][0] - self._progress[0][0]) > _MEASURED_S / 2:
            reached = (self._progress[-1][1] - self._progress[0][1]) / wall_s
        return {"speed": self._speed, "paused": self._paused, "reached": reached}

    async def run(self) -> None:
        while True:
            if await asyncio.get_running_loop().run_in_executor(self.executor, self._advance):
                await asyncio.sleep(_NAP_S)

    def _advance(self) -> bool:
        """Run one slice. Return whether the lab has caught up."""
        lab, wall_s = self._lab, time.monotonic()
        elapsed_s, self._wall_s = wall_s - self._wall_s, wall_s
        if self._paused:
            return True
        self._target_s = min(self._target_s + elapsed_s * self._speed, lab.now() + _MAX_DEBT_S * self._speed)
        while lab.now() < self._target_s and time.monotonic() < wall_s + _SLICE_S:
            lab.background.run(min(self._target_s, lab.now() + _STEP_RTTS * lab.topology.round_trip_s))
        self._progress.append((wall_s, lab.now()))
        while wall_s - self._progress[0][0] > _MEASURED_S:
            self._progress.popleft()
        return lab.now() >= self._target_s
