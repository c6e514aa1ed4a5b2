"""Schedulers on the wall clock: one that its caller runs, and one that runs in a thread of its own."""

import heapq
import itertools
import math
import os
import select
import threading
import time
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar, cast

from mrclab.engines.scheduler import Scheduler, Timer
from mrclab.errors import LabError
from nic_agent.linux.client import CHECK_S, SocketPipe
from nic_agent.verbs.client import Nic

T = TypeVar("T")


class WallClock(Scheduler):
    """Times are those of `time.monotonic`, which the NIC workers share. Any thread may set a timer."""

    def __init__(self) -> None:
        self._timers: list[tuple[float, int, Timer]] = []
        self._order = itertools.count()
        self._lock = threading.Lock()
        self._watched: dict[Nic, Callable[[], None]] = {}
        self._offloaded = 0
        self._check_due_s = 0.0
        self._alarm = os.eventfd(0, os.EFD_CLOEXEC | os.EFD_NONBLOCK)  # ends the wait when a timer is set
        weakref.finalize(self, os.close, self._alarm).atexit = False

    def now(self) -> float:
        return time.monotonic()

    def at(self, time_s: float, callback: Callable[[], None]) -> Timer:
        with self._lock:
            heapq.heappush(self._timers, (time_s, next(self._order), timer := Timer(callback)))
        os.eventfd_write(self._alarm, 1)
        return timer

    def watch(self, nic: Nic, callback: Callable[[], None] | None) -> None:
        if callback is None:
            self._watched.pop(nic, None)
        else:
            self._watched[nic] = callback

    def run(self, until_s: float = math.inf, done: Callable[[], bool] = lambda: False) -> None:
        while not done():
            self._turn(until_s)
            if time.monotonic() >= until_s:
                return

    def offload(self, work: Callable[[], None], then: Callable[[], None]) -> None:
        def finish() -> None:
            self._offloaded -= 1
            then()

        def in_thread() -> None:
            try:
                work()
            finally:
                self.at(time.monotonic(), finish)

        self._offloaded += 1
        threading.Thread(target=in_thread, name="mrclab slow work", daemon=True).start()

    def _turn(self, until_s: float) -> None:
        """Wait for a completion or a timer, but not past `until_s`, and run what is due."""
        self._watched = {nic: callback for nic, callback in self._watched.items() if not nic.closed}
        by_fd = {nic.fileno(): nic for nic in self._watched}
        waiting = select.poll()
        for fd in (self._alarm, *by_fd):
            waiting.register(fd, select.POLLIN)
        with self._lock:
            wake_s = min(until_s, self._timers[0][0] if self._timers else math.inf)
        wait_s = min(wake_s - time.monotonic(), CHECK_S)
        if any(nic.has_completions for nic in self._watched):  # another call has read them from the socket
            wait_s = 0
        for fd, _ in waiting.poll(1000 * max(wait_s, 0)):
            if fd == self._alarm:
                os.eventfd_read(fd)
            else:
                self._guarded(by_fd[fd], SocketPipe.read)
        for nic, callback in list(self._watched.items()):
            if nic.has_completions and not nic.closed:
                callback()
        now = time.monotonic()
        if now >= self._check_due_s:
            self._check_due_s = now + CHECK_S
            for nic in list(self._watched):
                self._guarded(nic, lambda pipe: pipe.check())
        while timer := self._take_due(now):
            timer.fire()

    def _guarded(self, nic: Nic, action: Callable[[SocketPipe], None]) -> None:
        """An agent that is gone or stopped concerns only whoever watches its NIC, who finds it in `failure`."""
        if nic.closed or nic not in self._watched:  # an earlier callback of this turn has ended its workload
            return
        pipe = cast(SocketPipe, nic.pipe)
        try:
            action(pipe)
        except LabError as error:
            nic.failure = error
            self._watched.pop(nic)()

    def _take_due(self, now: float) -> Timer | None:
        with self._lock:
            return heapq.heappop(self._timers)[2] if self._timers and self._timers[0][0] <= now else None


class BackgroundClock(WallClock):
    """Its thread lives only while there is something to wait for, so a forgotten lab handle costs nothing."""

    def __init__(self) -> None:
        super().__init__()
        self._thread: threading.Thread | None = None
        self._turned = threading.Condition()

    def at(self, time_s: float, callback: Callable[[], None]) -> Timer:
        timer = super().at(time_s, callback)
        with self._lock:
            if self._thread is None:
                self._thread = threading.Thread(target=self._serve, name="mrclab background", daemon=True)
                self._thread.start()
        return timer

    def run(self, until_s: float = math.inf, done: Callable[[], bool] = lambda: False) -> None:
        """Only waits, since the callbacks run anyway."""
        with self._turned:
            while not done() and (left_s := until_s - time.monotonic()) > 0:
                self._turned.wait(min(left_s, CHECK_S))

    def call(self, function: Callable[[], T]) -> T:
        future: Future[T] = Future()

        def attempt() -> None:
            try:
                future.set_result(function())
            except Exception as error:
                future.set_exception(error)

        self.at(time.monotonic(), attempt)
        return future.result()

    def _serve(self) -> None:
        while True:
            self._turn(math.inf)
            with self._turned:
                self._turned.notify_all()
            with self._lock:
                if not (self._timers or self._watched or self._offloaded):
                    self._thread = None
                    return
