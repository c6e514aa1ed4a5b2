"""Runs any number of workloads on the lab's clock. This is the one loop above the engines."""

import math
from collections.abc import Callable
from functools import partial

from mrclab.engines.scheduler import Scheduler, Steps, T
from mrclab.lab import Lab, Nic
from mrclab.workloads.workload import Workload


class Driver:
    """Workloads make progress while `run` or `finish` is being called, or all the time on `lab.background`."""

    def __init__(self, lab: Lab, scheduler: Scheduler | None = None) -> None:
        self.scheduler = scheduler or lab.scheduler()
        self.workloads: list[Workload] = []
        self.stalled_s = 0.0  # time by which this process, not the fabric, kept completions waiting
        self._rtt_s = lab.topology.round_trip_s
        self._bytes_per_s = (lab.topology.line_rate_bps or math.inf) / 8
        self._accounted_s = 0.0
        self._timeout_s: dict[Workload, float] = {}
        self._running: set[Workload] = set()
        self._failure: Exception | None = None  # raised in a callback, and to be raised again by `run`

    def start(self, workload: Workload) -> None:
        self.workloads.append(workload)
        self._running.add(workload)
        workload.driver = self
        self._timeout_s[workload] = self._timeout_of(workload)
        for nic in workload.nics.values():
            self.scheduler.watch(nic, partial(self._attend, workload, partial(self._take_completions, workload, nic)))
        workload.start(self.scheduler.now())

    def remove(self, workload: Workload) -> None:
        """Stop running a workload. Closing it does this too."""
        if workload.driver is self:
            workload.driver = None
            self.workloads.remove(workload)
            del self._timeout_s[workload]
            self._running.discard(workload)
            for nic in workload.nics.values():
                self.scheduler.watch(nic, None)

    def set_timer(self, workload: Workload, time_s: float) -> None:
        def fire() -> None:
            self.note_done(time_s)
            workload.on_timer(self.scheduler.now())

        self.scheduler.at(time_s, partial(self._attend, workload, fire))

    def note_done(self, due_s: float) -> None:
        """Count how late this process is with something that was due then, beyond half a round trip."""
        self._account(due_s + self._rtt_s / 2)

    def run(self, until_s: float = math.inf) -> bool:
        """Until that time on the lab's clock, or until every workload is done. True if they are."""
        self._run(until_s, lambda: not self._running)
        return not self._running

    def finish(self, steps: Steps[T]) -> T:
        """Run the workloads for as long as a task lasts, and return its result."""
        task = self.scheduler.start(steps)
        try:
            self._run(math.inf, lambda: task.done)
        finally:
            task.cancel()
        return task.result()

    def _run(self, until_s: float, done: Callable[[], bool]) -> None:
        self.scheduler.run(until_s, lambda: self._failure is not None or done())
        if (failure := self._failure) is not None:
            self._failure = None
            raise failure

    def _attend(self, workload: Workload, action: Callable[[], None]) -> None:
        if workload.driver is not self:
            return
        try:
            if not workload.done:
                action()
        except Exception as error:
            workload.fail(str(error))
            self._failure = self._failure or error
        if workload.done:
            self._running.discard(workload)
            for nic in workload.nics.values():
                self.scheduler.watch(nic, None)

    def _take_completions(self, workload: Workload, nic: Nic) -> None:
        if nic.failure is not None:
            raise nic.failure
        completions = nic.take_completions()
        self._account(completions[0].time_s + self._timeout_s[workload])
        for completion in completions:
            if workload.done:
                return
            if completion.ok:
                workload.on_completion(nic.host, completion)
            else:
                workload.on_failed_completion(nic.host, completion)

    def _timeout_of(self, workload: Workload) -> float:
        """A NIC with writes queued keeps sending while this process is late.

        Two round trips' worth of that queue may be in flight. Count lateness only once half of the rest has drained.
        """
        return max(self._rtt_s, workload.backlog_bytes / self._bytes_per_s - 2 * workload.rtt_s) / 2

    def _account(self, due_s: float) -> None:
        now = self.scheduler.now()
        if (late_s := now - max(due_s, self._accounted_s)) > 0:
            self.stalled_s += late_s
            self._accounted_s = now
