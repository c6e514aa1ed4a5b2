"""Sends probes from the hosts' NICs, and collects the answers as they come."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from mrclab.diagnosis.answers import Times
from mrclab.diagnosis.classes import ProbeClass
from mrclab.diagnosis.loops import Loop
from mrclab.errors import LabError
from mrclab.lab import Lab
from nic_agent.transport.echo import MAX_PROBES

_Probe = tuple[Loop, Times, int]  # with the list that its time goes into, and its place there

_GIVE_UP_AFTER = MAX_PROBES // 2  # later probes of the same NIC, which reuses its probe ids


@dataclass
class _Batch:
    host: str
    awaited: dict[int, _Probe]  # by id
    sent_before: int  # by its host
    looks: int = 0


class Prober:
    """A host whose NIC agent is not running is left out of `hosts`."""

    def __init__(self, lab: Lab) -> None:
        self._batches: list[_Batch] = []
        self._queued: dict[ProbeClass, dict[str, list[_Probe]]] = defaultdict(lambda: defaultdict(list))
        self._sent: Counter[str] = Counter()
        self._dscp_for = lab.topology.dscp_for
        agents = lab.instruments.agents()
        self._nics = {host: lab.nic(host) for host, agent in agents.items() if agent.trouble is None}
        if not self._nics:
            raise LabError(
                next((agent.trouble for agent in agents.values()), "every host is external, so none can probe")
            )
        self.hosts = set(self._nics)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for nic in self._nics.values():
            nic.close()

    @property
    def sent(self) -> int:
        return self._sent.total()

    def queue(self, loops: Sequence[Loop], probe_class: ProbeClass) -> Times:
        """One probe round each loop, with the next `send`. `collect` fills in the list that this returns."""
        times_s: Times = [None] * len(loops)
        for place, loop in enumerate(loops):
            self._queued[probe_class][loop.host].append((loop, times_s, place))
        return times_s

    def send(self) -> int:
        """Return how many probes went. Every NIC is asked before any is waited for, since a busy one answers slowly."""
        before = self.sent
        for probe_class, by_host in self._queued.items():
            answers, dscp = {}, self._dscp_for(probe_class.dscp)
            for host, probes in by_host.items():
                routes = [(loop.port, loop.address) for loop, _, _ in probes]
                answers[host] = self._nics[host].ask_probe(routes, probe_class.padding, dscp)
            for host, probes in by_host.items():
                awaited = dict(zip(answers[host](), probes, strict=True))
                self._batches.append(_Batch(host, awaited, self._sent[host]))
                self._sent[host] += len(probes)
        self._queued.clear()
        return self.sent - before

    def collect(self, thorough: bool = True) -> int:
        """Return how many more probes are back. Unless `thorough`, asks ever less often after those that stay away."""
        self._batches = [b for b in self._batches if b.awaited and self._sent[b.host] - b.sent_before < _GIVE_UP_AFTER]
        count = 0
        awaited: dict[str, list[tuple[_Batch, int]]] = defaultdict(list)
        for batch in self._batches:
            batch.looks += 1
            if thorough or batch.looks.bit_count() == 1:
                awaited[batch.host] += [(batch, probe_id) for probe_id in batch.awaited]
        answers = {}
        for host, probes in awaited.items():
            answers[host] = self._nics[host].ask_probe_results([probe_id for _, probe_id in probes])
        for host, probes in awaited.items():
            for (batch, probe_id), time_s in zip(probes, answers[host](), strict=True):
                if time_s is not None:
                    _, times_s, place = batch.awaited.pop(probe_id)
                    times_s[place] = time_s
                    count += 1
        return count
