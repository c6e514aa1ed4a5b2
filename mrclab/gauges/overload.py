"""Notices when the machine, not the fabric, has limited a run. That cannot happen in virtual time."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Protocol

from mrclab.gauges.sampling import Sample, take_sample
from mrclab.lab import Lab
from mrclab.model.graph import Port
from nic_agent.verbs.reports import DeviceCounters

TOLERATED_SHARE = 0.03  # of a run, for any one NIC or port
_COMFORTABLE_LOAD = 0.4  # of a core, for a worker
_SATURATED_LAG = 0.25  # beyond this, the lag no longer says by how much the machine fell short
_SHORTEST_RTT_S = 0.04  # a NIC keeps a sixth of a round trip queued, which must outlast the machine's pauses


@dataclass(frozen=True)
class Overload:
    """Shares are of the run's length, and are those of the worst NIC or port."""

    agent_lag: float = 0.0
    shaper_lag: float = 0.0
    application_lag: float = 0.0
    socket_drops: int = 0
    worker_load: float = 0.0
    reasons: list[str] = field(default_factory=list)  # empty if the machine kept up
    busiest_nic: float = 1.0  # the share of its own rate that it reached, or that a link between switches did
    rtt_s: float = math.inf
    slow_ports: list[str] = field(default_factory=list)  # slowed by hand: their lateness is the fabric's

    @property
    def slowdown(self) -> int:
        """By how much more to slow the lab so that it should fit."""
        if not self.reasons:
            return 1
        # An application that is always late still gets work done, so its lag counts for half.
        achieved = 1 - min(0.9, max(self.agent_lag, self.shaper_lag, self.application_lag / 2))
        if max(self.agent_lag, self.shaper_lag) > _SATURATED_LAG:
            achieved = min(achieved, max(self.busiest_nic, 0.001))
        return math.ceil(max(2, self.worker_load / _COMFORTABLE_LOAD / achieved, _SHORTEST_RTT_S / self.rtt_s))


@dataclass(frozen=True)
class LoadSample:
    """The gauge's counters at one moment."""

    sample: Sample
    driver_stalled_s: float


class Application(Protocol):
    """What feeds the NICs, such as a `Driver`."""

    @property
    def stalled_s(self) -> float: ...


class OverloadGauge:
    def __init__(self, lab: Lab, driver: Application | None = None) -> None:
        self._lab = lab
        self._driver = driver
        self._first = self.mark()

    def mark(self) -> LoadSample:
        stalled_s = self._driver.stalled_s if self._driver else 0.0
        return LoadSample(take_sample(self._lab, nics=self._lab.real_time), stalled_s)

    def read(self) -> Overload:
        """Since the gauge was made."""
        return self.between(self._first, self.mark())

    def between(self, first: LoadSample, last: LoadSample) -> Overload:
        lab, before, after = self._lab, first.sample, last.sample
        if lab.topology.line_rate_bps is None or not lab.real_time:
            return Overload()  # unlimited links ask for the machine's own speed
        # A very short run is judged as if it were a few round trips long, or one late tick would condemn it.
        elapsed_s = max(after.time_s - before.time_s, 10 * lab.topology.round_trip_s)
        devices = [(before.nics[host].device, nic.device) for host, nic in after.nics.items() if host in before.nics]

        def growth(counter: Callable[[DeviceCounters], float]) -> list[float]:
            return [counter(new) - counter(old) for old, new in devices] or [0]

        port_lags = {
            port: ((new.busy_ns - old.busy_ns) - (new.due_ns - old.due_ns)) / 1e9 / elapsed_s
            for port, old, new in zip(lab.layout.ports, before.ports, after.ports, strict=True)
        }
        late = [port for port, lag in port_lags.items() if lag > TOLERATED_SHARE]
        slowed = lab.instruments.reshaped(late) if late else []
        lags = {
            "a NIC agent": max(growth(lambda device: device.stalled_s)) / elapsed_s,
            "a port's shaper": max([0, *(lag for port, lag in port_lags.items() if port not in slowed)]),
            "the application": (last.driver_stalled_s - first.driver_stalled_s) / elapsed_s,
        }
        reasons = [f"{who} ran late for {lag:.0%} of the time" for who, lag in lags.items() if lag > TOLERATED_SHARE]
        if drops := int(sum(growth(lambda device: device.socket_drops))):
            reasons.append(f"the NICs' sockets dropped {drops:,} packets")
        ends = list(zip(before.ports, after.ports, strict=True))
        overflowed = any(new.queue_drops > old.queue_drops for old, new in ends)
        if overflowed and (lag_ns := max(new.pause_lag_ns - old.pause_lag_ns for old, new in ends)):
            reasons.append(f"pauses came {lag_ns / 1e6:.0f} ms later than the headroom allows for")

        def load(ports: Collection[Port]) -> float:
            sent_bytes = sum(after.ports[port.id].tx_bytes - before.ports[port.id].tx_bytes for port in ports)
            return sent_bytes * 8 / elapsed_s / sum(port.link.rate_bps or 0 for port in ports)

        # Behind a full link, no NIC could have reached its own rate on any machine.
        loads = [load(host.ports.values()) for host in lab.layout.hosts]
        loads += [load([port]) for port in lab.layout.ports if not port.link.to_host]
        agent_lag, shaper_lag, application_lag = lags.values()
        return Overload(
            agent_lag,
            shaper_lag,
            application_lag,
            drops,
            max(growth(lambda device: device.worker_cpu_s)) / elapsed_s,
            reasons,
            max(loads),
            lab.topology.round_trip_s,
            [port.name for port in slowed],
        )
