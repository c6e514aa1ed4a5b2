"""Plays a timeline on a lab, keeps a record of what it did, and undoes whatever is left at the end."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from mrclab.lab import ActiveFault, Lab
from mrclab.model.faults import Fault
from mrclab.reports.results import Event

BACKGROUND = object()  # the token of a fault that is no part of the timeline, and that the timeline cannot heal


@dataclass(frozen=True)
class Cue:
    time_s: float
    act: Callable[["Stage"], None]
    fault: Fault | None = None  # that it injects, so that the kernel can be asked beforehand whether it is able to
    # An action and its target, so that a heal with no fault before it is found when the file is read.
    undone_by: tuple[str, str] | None = None
    undoes: tuple[str, str] | None = None


class Stage:
    """Cues run in order, in a thread of their own, so that a slow one does not hold up the traffic."""

    def __init__(self, lab: Lab, cues: Sequence[Cue]) -> None:
        self.lab = lab
        self.events: list[Event] = []
        self.late_s = 0.0  # the most by which the cues of one moment began late
        self._cues = sorted(cues, key=lambda cue: cue.time_s)
        self._origin_s: float | None = None
        self._faults: dict[object, tuple[ActiveFault, Event]] = {}
        self._denials: dict[str, Event] = {}
        self._denied_before = lab.denied()
        self.stopping = threading.Event()
        self._thread = threading.Thread(target=self._play, name="mrclab timeline", daemon=True)
        self._spawned: list[threading.Thread] = []
        self._failure: Exception | None = None

    def start(self) -> float:
        """Plays what is due at 0, and then starts the drill's clock. Returns its origin on the monotonic clock."""
        while self._cues and not self._cues[0].time_s:
            self._cues.pop(0).act(self)
        self._origin_s = time.monotonic()
        self._thread.start()
        return self._origin_s

    def now(self) -> float:
        return 0.0 if self._origin_s is None else round(time.monotonic() - self._origin_s, 6)

    def check(self) -> None:
        """Raises what made a cue fail."""
        if self._failure is not None:
            raise self._failure

    def close(self) -> None:
        self.stopping.set()
        if self._thread.is_alive():
            self._thread.join()
        for thread in self._spawned:
            thread.join()
        with ExitStack() as stack:  # one that fails must not keep the others in force
            for active, _ in self._faults.values():
                stack.callback(active.heal)
            for name in self._denials.keys() - self._denied_before:
                stack.callback(self.lab.allow, name)

    def spawn(self, work: Callable[[], None]) -> None:
        """For work that must not hold up later cues. It has to end once `stopping` is set."""

        def guarded() -> None:
            try:
                work()
            except Exception as error:
                self._failure = error

        self._spawned.append(thread := threading.Thread(target=guarded, name="mrclab cue", daemon=True))
        thread.start()

    def record(self, action: str, text: str, **facts: Any) -> Event:
        self.events.append(event := Event(time_s=self.now(), action=action, text=text, **facts))
        return event

    def inject(self, fault: Fault, token: object) -> None:
        """`token` names it to `lift`."""
        event = self.record("fault", str(fault), kind=fault.kind, target=fault.target, details=fault.as_json())
        self._faults[token] = self.lab.inject(fault), event

    def lift(self, token: object) -> None:
        if token in self._faults:
            active, event = self._faults[token]
            active.heal()
            del self._faults[token]
            event.end_s = self.record("heal", f"heal {active.fault}", kind=event.kind, target=event.target).time_s

    def heal(self, target: str) -> None:
        for token, (active, _) in list(self._faults.items()):
            if token is not BACKGROUND and target in ("all", self.lab.layout.target(active.fault.target).name):
                self.lift(token)

    def deny(self, target: str) -> None:
        if target not in self._denials:
            self._denials[target] = self.record("deny", f"deny {target}", target=target)
            self.lab.deny(target, drain=False)

    def allow(self, target: str) -> None:
        for name in [name for name in self._denials if target in ("all", name)]:
            if name not in self._denied_before:
                self.lab.allow(name)
            self._denials.pop(name).end_s = self.record("allow", f"allow {name}", target=name).time_s

    def _play(self) -> None:
        moment_s = 0.0
        try:
            for cue in self._cues:
                if self.stopping.wait(max(0, cue.time_s - self.now())):
                    return
                if cue.time_s > moment_s:
                    moment_s, self.late_s = cue.time_s, max(self.late_s, self.now() - cue.time_s)
                cue.act(self)
        except Exception as error:
            self._failure = error
