"""The fabric under a drill's traffic: it follows the timeline, and routes again at each change."""

import math
from collections import deque

import numpy as np
from scipy.sparse import csr_array

from mrclab.drills.drill import Drill
from mrclab.drills.flow import costs, limits
from mrclab.drills.flow.arrays import Flags, Numbers, Values
from mrclab.drills.flow.bundles import Ways
from mrclab.drills.flow.hashed import Hasher, Qps
from mrclab.drills.flow.phases import Phase, phases_of
from mrclab.drills.flow.ports import Fabric, Ports
from mrclab.drills.flow.sharing import Sharing, Users
from mrclab.drills.flow.sprayed import Sprayer
from mrclab.drills.flow.transfers import Transfers, qps_of
from mrclab.model.topology import FRAME_BYTES, HOSTS_DELAY_RTTS
from nic_agent.codec import wire

_HEADER_BYTES = {"mrc": FRAME_BYTES - wire.PMTU, "roce": 78, "roce-ar": 94}  # of a full packet


class Network:
    """Arrays are by transfer."""

    def __init__(self, drill: Drill, parts: list[Transfers]) -> None:
        self.fabric, self.transfers = (fabric := Fabric(drill.topology)), (transfers := Transfers.join(parts))
        self.ways = Ways(fabric, transfers.source, transfers.destination)
        self.is_mrc, topology = drill.traffic[0].transport == "mrc", drill.topology
        self.router: Sprayer | Hasher
        if self.is_mrc or topology.routing == "adaptive":
            weighted = limits.is_weighted(topology, drill.traffic[0])
            self.router = Sprayer(self.ways, transfers.weight, self.is_mrc, weighted)
        else:
            firsts = np.cumsum([0, *(len(part.source) for part in parts)])
            own = [qps_of(traffic, part, topology) for traffic, part in zip(drill.traffic, parts, strict=True)]
            own = [qps._replace(pair=qps.pair + first) for qps, first in zip(own, firsts, strict=False)]
            qps = Qps(*map(np.concatenate, zip(*own, strict=True)))
            self.router = Hasher(fabric, transfers.source, transfers.destination, qps)
        pairs = np.arange(len(transfers.source))
        self._firsts = np.searchsorted(transfers.transfer, np.arange(len(transfers.size)))
        shape = len(transfers.size), len(pairs)
        self._pairs = csr_array((transfers.weight, pairs, np.append(self._firsts, len(pairs))), shape=shape)
        self.pairs = np.diff(self._pairs.indptr)
        self._is_single = self.pairs == 1
        paths = topology.planes * fabric.stages[0].fan * fabric.stages[0].parallel
        self.lap_bytes = min(paths, topology.evs) * topology.mtu  # that a QP sends to try each of its paths once
        links = 2 * (np.minimum(self.ways.meeting, len(fabric.stages)) + 1)
        delay_s = links * topology.link_delay_s + (self.ways.meeting > len(fabric.stages)) * topology.long_link_delay_s
        self.pair_rtt_s = 2 * (HOSTS_DELAY_RTTS * topology.round_trip_s + delay_s)
        self.rtt_s = self.worst(self.pair_rtt_s)
        kind = "mrc" if self.is_mrc else "roce-ar" if topology.routing == "adaptive" else "roce"
        self.wire_bits = 8 * (1 + _HEADER_BYTES[kind] / topology.mtu)  # for a byte of payload
        self._answers = self.worst(np.isin(transfers.source, transfers.destination))  # its sender has to, as well
        qps_a_pair = np.repeat([traffic.qp.qps for traffic in drill.traffic], [len(part.size) for part in parts])
        self._qps = qps_a_pair / self.worst(transfers.weight)  # for each unit of a resource that it takes
        self._phases = phases_of(drill)
        changes = [(time_s, number) for number, phase in enumerate(self._phases) for time_s in phase[:2]]
        self._changes = deque(sorted(change for change in changes if change[0] < drill.duration_s))
        self.moments = len({time_s for time_s, _ in self._changes})
        self._in_force: dict[int, Phase] = {}

    @property
    def next_change_s(self) -> float:
        return self._changes[0][0] if self._changes else math.inf

    def worst(self, by_pair: Values | Flags | Numbers) -> Values:
        found: Values = np.maximum.reduceat(by_pair.astype(np.float64), self._firsts)
        return found

    def pair_words(self, pair: int) -> str:
        return f"from h{self.transfers.source[pair]} to h{self.transfers.destination[pair]}"

    def advance(self, until_s: float) -> list[Phase]:
        """Take in the changes up to then, and route again. Returns the phases that have begun."""
        begun = []
        while self.next_change_s <= until_s:
            if self._in_force.pop(number := self._changes.popleft()[1], None) is None:
                self._in_force[number] = self._phases[number]
                begun.append(self._phases[number])
        self.ports = Ports(self.fabric, self._in_force.values())
        self.routes = routes = self.router.route(self.ports)
        self.blocked_pair = self.worst(routes.blocked * (1 + np.arange(len(routes.blocked)))).astype(np.int64) - 1
        self.blocked: Flags = self.blocked_pair >= 0
        self.in_the_dark, loss = self.worst(routes.in_the_dark), self.worst(routes.loss)
        is_selective = isinstance(self.router, Sprayer)
        resends = 1 + loss * (costs.MRC_LOSS_FACTOR if is_selective else costs.ROCE_LOSS_FACTOR)
        acks = 1 + self._answers * (costs.MRC_ACK_SHARE if self.is_mrc else costs.ROCE_ACK_SHARE)
        usage = routes.usage if self._is_single.all() else self._pairs @ routes.usage
        users = Users(
            self.wire_bits * acks * resends, self._qps, self._is_single, loss, self.worst(routes.is_lopsided) > 0
        )
        self.sharing = Sharing(self.fabric.topology, self.is_mrc, usage, routes, users)
        return begun

    def port_bits(self, sent_bytes: Values) -> Values:
        return self.routes.port_bits((self.wire_bits * sent_bytes) @ self._pairs)
