"""Finds which way each hashed flow really takes, by watching its packets arrive at the switches."""

from collections.abc import Iterable
from typing import Self

from mrclab.engines.engine import flow_key
from mrclab.lab import Lab
from mrclab.workloads.workload import Flow
from nic_agent.codec.routes import packed

_TCP, _UDP = 6, 17


class FlowPaths:
    """Watches from when it is made until it is closed.

    Each answer lists, for each flow, the switches other than leaves at which it was seen: none under one leaf.
    """

    def __init__(self, lab: Lab) -> None:
        self._lab = lab
        self._tap = lab.instruments.tap_spines()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._tap.close()

    def of_qps(self, flows: Iterable[Flow]) -> list[list[str]]:
        seen = self._tap.flows()
        return [seen.get(self._key(_UDP, flow.source, flow.destination, flow.far.qpn), []) for flow in flows]

    def of_tcp(self, source: str, destination: str, source_ports: Iterable[int]) -> list[list[str]]:
        seen = self._tap.flows()
        return [seen.get(self._key(_TCP, source, destination, port), []) for port in source_ports]

    def _key(self, protocol: int, source: str, destination: str, number: int) -> bytes:
        return flow_key(protocol, packed(self._lab.address(source)) + packed(self._lab.address(destination)), number)
