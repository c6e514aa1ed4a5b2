"""Records what the fabric carried on the flow engine, and what it had left."""

import numpy as np

from mrclab.drills.drill import Drill
from mrclab.drills.flow.arrays import Values
from mrclab.drills.flow.network import Network
from mrclab.drills.flow.ports import UP, as_slice
from mrclab.model.shapes.wiring import HOSTS
from mrclab.results.rate_series import BusyLink, FabricUse, Packed
from mrclab.results.recording import WHOLE_FABRIC, PortSeries
from mrclab.results.view import ports_of

_BUSIEST_NAMED = 10
_CANDIDATES = 20_000  # among which those are sought, one for each switch


class FabricTally:
    def __init__(self, drill: Drill, network: Network) -> None:
        self._layout, self._network, self._fabric = drill.layout, network, network.fabric
        names = {WHOLE_FABRIC, *(each.target for each in drill.selections if each.target)}
        self._runs = {name: ports_of(drill.layout, name) for name in sorted(names)}
        self.series = {
            name: PortSeries(ports=sum(map(len, runs)), time_s=[0.0], counters={"tx_bytes": [0.0]})
            for name, runs in self._runs.items()
        }
        self._bits, self._busy_s = np.zeros((2, len(self._fabric.healthy_bps)))
        self._counted = np.zeros(len(network.transfers.size))
        self._healthy_bps = self._leaves(self._fabric.healthy_bps)
        self._least = np.ones_like(self._healthy_bps)

    def add(self, now: float, moved: Values) -> None:
        """Put all that has moved since the last time on the present routes."""
        if (growth := moved - self._counted).any():
            self._bits += (bits := self._network.port_bits(growth))
            self._busy_s += bits / self._network.ports.rate_bps
            self._counted = moved.copy()
        for name, series in self.series.items():
            if now > series.time_s[-1]:
                series.time_s.append(now)
                series.counters["tx_bytes"].append(
                    sum(float(self._bits[as_slice(run)].sum()) for run in self._runs[name]) / 8
                )

    def capacity_left(self) -> Values:
        """By pair, the least share that any bundle on its way has kept, in all planes together."""
        ports, fabric, ways = self._network.ports, self._fabric, self._network.ways
        shares = 1 / ports.slowness[ways.steps[0].bundles]
        if not ports.has("dead", "denied", "rate", "loss"):
            return shares
        kept_bps = np.where(ports.flags("dead", "denied"), 0, ports.rate_bps)
        kept_bps = kept_bps * (1 - ports.loss) if ports.has("loss") else kept_bps
        self._least = np.minimum(self._least, self._leaves(kept_bps) / self._healthy_bps)
        for step in ways.steps:
            healthy_bps = step.total(fabric, fabric.healthy_bps).sum(axis=1) if step.level != HOSTS else None
            kept = step.total(fabric, kept_bps).sum(axis=1)[step.bundles]
            kept /= fabric.topology.line_rate_bps if healthy_bps is None else healthy_bps[step.bundles]
            shares[step.pairs] = np.minimum(shares[step.pairs], kept)
        return shares

    def use(self, duration_s: float) -> FabricUse:
        fabric, busy_s = self._fabric, self._busy_s
        fabric.view(busy_s, fabric.wiring.to_hosts)[..., UP] = 0  # a sender fills its own links by itself
        candidates = np.argpartition(busy_s, -min(len(busy_s), _CANDIDATES))[-_CANDIDATES:]
        busiest: dict[object, BusyLink] = {}
        for port_id in candidates[np.lexsort((candidates, -busy_s[candidates].astype(np.float32)))].tolist():
            if len(busiest) == _BUSIEST_NAMED or not busy_s[port_id]:
                break
            if (switch := fabric.wiring.cable(port_id // 2)[port_id % 2]) not in busiest:
                name, qps = self._layout.port_at(port_id).name, self._network.routes.qps_at(port_id)
                busiest[switch] = BusyLink(name, float(busy_s[port_id] / duration_s), qps)
        use = self._leaves(self._bits) / (self._healthy_bps * duration_s)
        return FabricUse(use=Packed.of(use, "<f4"), left=Packed.of(self._least, "<f4"), busiest=[*busiest.values()])

    def _leaves(self, by_port: Values) -> Values:
        """By plane and leaf, the sum over its uplinks."""
        total: Values = self._fabric.by_block(by_port, 0, UP).sum(axis=(2, 3))
        return total
