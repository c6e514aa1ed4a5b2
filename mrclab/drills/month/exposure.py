"""Which exchanges depend on each bundle of links and on each port, and how much they have to spare there."""

import numpy as np
from scipy.sparse import csr_array

from mrclab.drills.flow.arrays import Flags, Numbers, Values
from mrclab.drills.flow.hashed import Hasher
from mrclab.drills.flow.network import Network
from mrclab.drills.flow.ports import UP
from mrclab.drills.month.intervals import NOBODY
from mrclab.model.shapes.wiring import HOSTS

_HAIR = 1e-9  # which keeps an entry in a sparse table


class Exposure:
    """A table has a row for each bundle or port, and an entry for each exchange that takes it.

    The entry is its tightness: its load while that exchange sends, against that of the exchange's tightest. So the
    exchange slows once less than that share of it is left.
    """

    def __init__(self, network: Network, overlaps: csr_array) -> None:
        fabric, transfers = network.fabric, network.transfers
        self._overlaps, self._count = overlaps, len(transfers.size)
        self.is_hashed, self.planes, self.rate_bps = (
            isinstance(network.router, Hasher),
            fabric.planes,
            fabric.healthy_bps,
        )
        ids = np.arange(1, len(self.rate_bps) + 1, dtype=np.int32)
        # By port.
        self.bundle = np.full(len(ids) + 1, NOBODY)
        self.is_at_host: Flags = np.zeros(len(ids), bool)
        self.has_twin: Flags = np.zeros(len(ids), bool)  # its own switch can do without it
        self.goes_up: Flags = np.zeros(len(ids), bool)
        fabric.view(self.is_at_host, fabric.wiring.to_hosts)[:] = True
        for stage in fabric.stages:
            fabric.view(self.has_twin, stage)[:] = stage.parallel > 1
            fabric.view(self.goes_up, stage)[..., UP] = True
        sizes, pairs, bundles = list[int](), [], []
        for step in network.ways.steps:
            links = step.links(fabric, ids)
            self.bundle[links] = len(sizes) + np.arange(links.shape[1])[:, None]
            pairs.append(step.pairs)
            bundles.append(len(sizes) + step.bundles)
            sizes += [1 if step.level == HOSTS else links.shape[2]] * links.shape[1]
        self.bundle, self.links = self.bundle[1:], np.array(sizes)  # the second is by bundle, in one plane
        if isinstance(network.router, Hasher):
            self._of_hashed(network, network.router)
        else:
            pair, bundle, known = np.concatenate(pairs), np.concatenate(bundles), self.bundle != NOBODY
            capacity_bps = np.bincount(self.bundle[known], self.rate_bps[known], len(sizes))
            loads = transfers.weight[pair] / capacity_bps[bundle]
            self.by_bundle = self._tightness(transfers.transfer[pair], bundle, loads, len(sizes))

    def _of_hashed(self, network: Network, hasher: Hasher) -> None:
        """`by_port` has data alone, and `takers` acknowledgements too. A bundle is as tight as its tightest port."""
        (qps, data, acks), transfers, ports = hasher.ports_taken(network.ports), network.transfers, len(self.bundle)
        exchange, share = transfers.transfer[qps.pair], transfers.weight[qps.pair] * qps.share
        qp, port = np.nonzero(data != NOBODY)[1], data[data != NOBODY]
        self.by_port = self._tightness(exchange[qp], port, share[qp] / self.rate_bps[port], ports)
        qp, port = np.nonzero(acks != NOBODY)[1], acks[acks != NOBODY]
        self.takers = self.by_port + csr_array((np.ones(len(qp)), (port, exchange[qp])), self.by_port.shape)
        entries = self.by_port.tocoo()
        places, place = np.unique(self.bundle[entries.row] * self._count + entries.col, return_inverse=True)
        np.maximum.at(tightest := np.zeros(len(places)), place, entries.data)
        self.by_bundle = csr_array((tightest, np.divmod(places, max(1, self._count))), (len(self.links), self._count))

    def _tightness(self, exchanges: Numbers, resources: Numbers, loads: Values, count: int) -> csr_array:
        own = csr_array((loads, (exchanges, resources)), shape=(self._count, count))
        found = own.copy()
        for exchange in range(self._count):
            entries, beside = slice(*own.indptr[exchange : exchange + 2]), self._overlaps[[exchange]]
            load = (beside.data @ own[beside.indices])[own.indices[entries]]
            found.data[entries] = load / load.max() + _HAIR
        return csr_array(found.T)
