"""Virtual time, which jumps from each event to the next, so nothing costs anything while nothing happens."""

import math
from collections.abc import Callable
from typing import Any, cast

from mrclab.engines.scheduler import Scheduler, Timer
from mrclab.engines.virtual.events import Call, EventQueue
from mrclab.errors import LabError
from nic_agent.verbs.client import Nic


class VirtualClock(Scheduler):
    """The one scheduler of a virtual lab, for its ports, its NICs and everything above them."""

    def __init__(self) -> None:
        self.time_s = 0.0
        self.events = EventQueue()
        self.called_back = False  # whether anything above the engine has run since `done` was last asked
        self.frames_moved = True  # whether any port's counters can have changed since they were last read

    def now(self) -> float:
        return self.time_s

    def post(self, time_s: float, function: Callable[[Any], None], argument: object = None) -> None:
        """For the engine's own events, which cannot be cancelled."""
        self.events.add(Call(function, argument), time_s)

    def at(self, time_s: float, callback: Callable[[], None]) -> Timer:
        self.post(max(time_s, self.time_s), self._fire, timer := Timer(callback))
        return timer

    def watch(self, nic: Nic, callback: Callable[[], None] | None) -> None:
        if not nic.closed:
            cast(Any, nic.pipe).watch(callback)  # a DirectPipe, whose host has this clock

    def run(self, until_s: float = math.inf, done: Callable[[], bool] = lambda: False) -> None:
        events = self.events
        self.called_back = False
        if done():
            return
        while (event := events.first()) is not None and event.due_s <= until_s:
            self.time_s = event.due_s
            events.remove(event)
            event.happen()
            if self.called_back:
                self.called_back = False
                if done():
                    return
            else:
                self.frames_moved = True
        if until_s == math.inf:
            raise LabError("this would wait for ever: nothing is on its way in the virtual lab, and no timer is set")
        self.time_s = max(self.time_s, until_s)

    def _fire(self, timer: Timer) -> None:
        timer.fire()
        self.called_back = True
