"""Sends probes from the hosts' NICs, and collects the answers as they come."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from mrclab.diagnosis.loops import Loop
from mrclab.lab import Lab, Nic
from mrclab.model.errors import LabError

Times = list[float | None]
_Probe = tuple[Loop, Times, int]  # with the list that its time goes into, and its place there

_LOOKS = 32  # at a batch, before its missing probes are given up: a NIC reuses its probe ids


@dataclass
class _Batch:
    host: str
    awaited: dict[int, _Probe]  # by id
    looks: int = 0


class Prober:
    """A host whose NIC agent is not running is left out of `hosts`."""

    def __init__(self, lab: Lab) -> None:
        self._nics: dict[str, Nic] = {}
        self._batches: list[_Batch] = []
        self._queued: dict[tuple[int, bool], dict[str, list[_Probe]]] = defaultdict(lambda: defaultdict(list))
        failure = None
        for host in lab.hosts:
            try:
                self._nics[host] = lab.nic(host)
            except LabError as error:
                failure = error
        if failure is not None and not self._nics:
            raise failure
        self.hosts = set(self._nics)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for nic in self._nics.values():
            nic.close()

    def queue(self, loops: Sequence[Loop], padding: int = 0, control: bool = True) -> Times:
        """One probe round each loop, with the next `send`. `collect` fills in the list that this returns."""
        times_s: Times = [None] * len(loops)
        for place, loop in enumerate(loops):
            self._queued[padding, control][loop.host].append((loop, times_s, place))
        return times_s

    def send(self) -> None:
        """Every NIC is asked before any is waited for, since a busy one answers slowly."""
        for options, by_host in self._queued.items():
            for host, probes in by_host.items():
                routes = [(loop.ports[0].link.plane, loop.address) for loop, _, _ in probes]
                self._nics[host].ask("probe", routes, *options)
            for host, probes in by_host.items():
                self._batches.append(_Batch(host, dict(zip(self._nics[host].answer(), probes, strict=True))))
        self._queued.clear()

    def collect(self, thorough: bool = True) -> None:
        """Unless `thorough`, asks ever less often after probes that stay away."""
        awaited: dict[str, list[tuple[_Batch, int]]] = defaultdict(list)
        for batch in self._batches:
            batch.looks += 1
            if thorough or batch.looks.bit_count() == 1:
                awaited[batch.host] += [(batch, probe_id) for probe_id in batch.awaited]
        for host, probes in awaited.items():
            self._nics[host].ask("probe_results", [probe_id for _, probe_id in probes])
        for host, probes in awaited.items():
            for (batch, probe_id), time_s in zip(probes, self._nics[host].answer(), strict=True):
                if time_s is not None:
                    _, times_s, place = batch.awaited.pop(probe_id)
                    times_s[place] = time_s
        self._batches = [batch for batch in self._batches if batch.awaited and batch.looks < _LOOKS]
