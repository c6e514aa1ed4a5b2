"""Reads a lab's counters at one moment. Drills, the demo, the live page and the overload gauge all sample this way."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

from mrclab.errors import LabError
from mrclab.gauges.readings import FlowReading
from mrclab.lab import Lab
from nic_agent.verbs.reports import NicReport
from switch_agent.counters import PortCounters


class FlowSource(Protocol):
    """Traffic whose flows can be read, such as a workload."""

    def read_flows(self) -> list[FlowReading]: ...


@dataclass(frozen=True)
class Sample:
    """Running totals. The ports are read last, at `time_s`; NICs and flows carry the times of their own clocks."""

    time_s: float
    ports: Sequence[PortCounters]  # by port id
    flows: dict[FlowSource, list[FlowReading]]
    nics: dict[str, NicReport]  # by host; one whose agent is stopped or dead is left out


def take_sample(lab: Lab, workloads: Iterable[FlowSource] = (), nics: bool = False, ports: bool = True) -> Sample:
    """With `nics`, every NIC is asked too, which takes a little time from its packets. `ports` may be left out."""
    flows = {workload: workload.read_flows() for workload in workloads}
    reports = {}
    for host, agent in lab.instruments.agents().items() if nics else ():
        if agent.trouble is None:
            try:
                with lab.nic(host) as nic:
                    reports[host] = nic.report()
            except LabError:  # it has just died, which must not stop a run between two others
                continue
    counters = lab.instruments.port_counters() if ports else ()
    return Sample(lab.now(), counters, flows, reports)
