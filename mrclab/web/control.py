"""The server's hold on a lab. It follows the name, so the page outlasts `down` and `up`."""

import asyncio
import hashlib
import math
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from mrclab.engines.engine import LabGone
from mrclab.errors import BadInput, LabError
from mrclab.lab import Lab
from mrclab.lab.faults import ActiveFault
from mrclab.model.edits import ManualEdit
from mrclab.web.jobs import Jobs
from mrclab.web.monitor import Monitor
from mrclab.web.pacer import WallClockPacer

T = TypeVar("T")


class NoLab(LabError):
    """No lab of that name is up just now."""


class Attached:
    """One lab, and what the page has started in it."""

    def __init__(self, lab: Lab, pacer: WallClockPacer | None = None) -> None:
        self.lab = lab
        self.pacer = pacer
        self.monitor = Monitor(lab)
        self.jobs = Jobs(lab)
        self._faults: list[ActiveFault] = []

    def state(self, source: str | None, destination: str | None, after_s: float = math.inf) -> dict[str, Any]:
        """`history` has what the charts lack, if their last sample is of `after_s`."""
        hosts = self.lab.hosts
        pair = (source, destination) if source in hosts and destination in hosts and source != destination else None
        return self.monitor.view(pair) | {
            "id": self.lab.id,
            "history": self.monitor.history(after_s),
            "jobs": self.jobs.as_json(),
            "faults": self.faults(),
            "denied": self.lab.denied(),
            "pace": self.pacer and self.pacer.as_json(),
        }

    def faults(self) -> list[dict[str, Any]]:
        target, orphans = self.lab.layout.target, self.lab.orphans()[0]
        return [
            fault.as_json()
            | {"text": str(fault) + " (orphaned)" * (fault in orphans), "place": target(fault.target).name}
            for fault in self.lab.faults()
        ]

    def pace(self, speed: float | None, paused: bool | None) -> None:
        if self.pacer is None:
            raise BadInput("a lab in the kernel runs on the wall clock; only 'ui --engine virtual' can pause or hurry")
        self.pacer.set(speed, paused)

    def fault(self, kind: str, target: str, value: str | None) -> None:
        self._faults.append(self.lab.fault(kind, target, value, wait=False))

    def heal(self, target: str | None, kind: str | None) -> dict[str, Any]:
        """Lifts faults alone. The user's own changes go only by `restore`."""
        return {"healed": [fault.as_json() for fault in self.lab.healing(target, kind, keep_edits=True).faults]}

    def edits(self) -> dict[str, Any]:
        """The changes made by hand, for the user to decide on."""
        edits = self.lab.edits()
        return {"edits": [*map(str, edits)], "digest": _digest(edits)}

    def restore(self, digest: str) -> dict[str, Any]:
        """Removes the changes made by hand, if they are still those that the user was shown."""
        if digest != _digest(self.lab.edits()):
            raise LabError("the changes made by hand are no longer those that were listed, so nothing was removed")
        return {"removed": [*map(str, self.lab.restore())]}

    def undo_restore(self) -> dict[str, Any]:
        return {"lost": [str(edit) for edit in self.lab.undo_restore() if not edit.repeatable]}

    def close(self) -> None:
        """Undoes what the page did, and nothing else."""
        self.jobs.stop()
        while self._faults:
            with suppress(LabError):
                self._faults.pop().heal()


def _digest(edits: list[ManualEdit]) -> str:
    return hashlib.sha256(repr(sorted(edits)).encode()).hexdigest()


class Control:
    """Given `own`, a virtual lab, it shows that one and paces it."""

    def __init__(self, name: str, own: Lab | None = None) -> None:
        self.name = name
        self.pacer = None if own is None else WallClockPacer(own)
        self._lock = threading.Lock()
        self._attached = None if own is None else Attached(own, self.pacer)

    async def perform(self, work: Callable[[], T]) -> T:
        """Do something to the lab in a thread, so that the server goes on answering."""
        return await asyncio.get_running_loop().run_in_executor(self.pacer.executor if self.pacer else None, work)

    def attached(self) -> Attached:
        with self._lock:
            if self._attached is not None:
                try:
                    self._attached.lab.faults()
                    return self._attached
                except LabGone:
                    self._detach()
            try:
                self._attached = Attached(Lab(self.name))
            except BadInput as error:
                raise NoLab(str(error)) from None
            return self._attached

    def close(self) -> None:
        with self._lock:
            self._detach()

    def _detach(self) -> None:
        if self._attached is not None:
            self._attached.close()
        self._attached = None
