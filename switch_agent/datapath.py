"""A lab's tc programs and their two maps: each port's settings, and its counters. port.bpf.c has the structs."""

import mmap
import os
import struct
import time
from collections.abc import Sequence
from typing import NamedTuple

from switch_agent import libbpf, pfc
from switch_agent.config import MAX_MATCHES, MTU, Impairment, NodeConfig, PortConfig
from switch_agent.counters import PortCounters

_MAPS = ("mrclab_config", "mrclab_counters")
_PROGRAMS = ("mrclab_ingress", "mrclab_egress")
_MATCH = struct.Struct("=4H3Q")
_CONFIG = struct.Struct(f"=IHH5I4B5QII{MAX_MATCHES * _MATCH.size}s")
_COUNTERS = struct.Struct("=IIQ15Q16xiiQ5Q")
# Parts of those, for the process that runs PFC.
_FLAGS = struct.Struct("=4xH")
_BUFFERED = struct.Struct("=IIQ136xii")  # the queue's gauge; what is held, and what has been written off
_PAUSES, _PAUSES_AT = struct.Struct("=iQ5Q"), _BUFFERED.size - 4
_TIME, _STALE_AT, _BACKLOGGED_AT = struct.Struct("=Q"), 8, 136
_IS_HOST, _FACES_HOST, _TRIMS, _MARKS, _LIMITED, _RESERVES, _LOSSLESS, _STORMS = (1 << bit for bit in range(8))
_STALL_FRAMES = 4
_STALL_MARGIN_S = 0.05


class Buffered(NamedTuple):
    queue_bytes: int  # waiting to leave by a port
    held_bytes: int  # came in by it, and are waiting to leave by any
    storms: bool


class Datapath:
    """The programs live as long as a filter or a descriptor refers to them, and the maps as long as the programs."""

    def __init__(self, fds: Sequence[int], ports: int) -> None:
        self.fds = list(fds)
        config_fd, self.counters_fd, self.ingress_fd, self.egress_fd = fds
        self._config = mmap.mmap(config_fd, ports * _CONFIG.size)
        self._counters = mmap.mmap(self.counters_fd, ports * _COUNTERS.size)

    @classmethod
    def load(cls, ports: int) -> "Datapath":
        return cls(libbpf.load(_MAPS, _PROGRAMS, ports), ports)

    @classmethod
    def open(cls, ids: Sequence[int], ports: int) -> "Datapath":
        kinds = ["map"] * len(_MAPS) + ["prog"] * len(_PROGRAMS)
        return cls([libbpf.open_by_id(kind, number) for kind, number in zip(kinds, ids, strict=True)], ports)

    def ids(self) -> list[int]:
        return [libbpf.id_of(fd) for fd in self.fds]

    def close(self) -> None:
        self._config.close()
        self._counters.close()
        while self.fds:
            os.close(self.fds.pop())

    def configure(self, node: NodeConfig, port: PortConfig) -> None:
        """Takes effect with the next packet."""
        flags = _IS_HOST * node.is_host | _FACES_HOST * port.faces_host
        limit, ecn, ps_per_byte, stall_ns = 0, (0, 0), 0, 0
        if (queue := port.queue) is not None:
            limit, ecn = queue.limit_bytes or 0, queue.ecn_bytes or ecn
            flags |= _TRIMS * queue.trimming | _MARKS * bool(queue.ecn_bytes) | _LIMITED * bool(limit)
            flags |= _RESERVES * queue.resend_reserve
            ps_per_byte = round(8e12 / queue.rate_bps)
            stall_ns = round((_STALL_FRAMES * MTU * 8 / queue.rate_bps + _STALL_MARGIN_S) * 1e9)
        pausing = (0, 0)
        if (lossless := port.lossless) is not None:
            flags |= _LOSSLESS | _STORMS * lossless.storms
            pausing = (pfc.most_held_bytes(lossless), round(100 * lossless.mark_chance))
        matches = b"".join(_MATCH.pack(*match, *_chances(more)) for match, more in port.impairment.matched)
        rest = (*_chances(port.impairment), *pausing, matches)
        usid = node.shifted_usid and node.shifted_usid + port.strand
        forwarding = (port.peer_id, flags, port.udp_port, usid, node.hash_salt)
        packed = _CONFIG.pack(*forwarding, limit, *ecn, *port.trim_dscps, ps_per_byte, stall_ns, *rest)
        self._config[port.id * _CONFIG.size : (port.id + 1) * _CONFIG.size] = packed

    def empty_queue(self, port_id: int) -> None:
        """Write off what a port had queued when its link went down."""
        offset = self.gauge_offset(port_id)
        self._counters[offset + 4 : offset + 8] = self._counters[offset : offset + 4]

    def buffered(self, port_id: int) -> Buffered:
        enqueued, drained, stale_at, held, written_off = _BUFFERED.unpack_from(
            self._counters, self.gauge_offset(port_id)
        )
        storms = _FLAGS.unpack_from(self._config, port_id * _CONFIG.size)[0] & _STORMS
        return Buffered(_depth(enqueued, drained, stale_at, time.monotonic_ns()), held - written_off, bool(storms))

    def exempt_queue(self, port_id: int, for_s: float) -> None:
        """A paused queue stands still, but it has not been lost and its shaper is not late."""
        offset = self.gauge_offset(port_id)
        self._store(offset + _STALE_AT, _TIME.pack(time.monotonic_ns() + round(for_s * 1e9)))
        self._store(offset + _BACKLOGGED_AT, _TIME.pack(0))

    def note_pauses(self, port_id: int, written_off: int, discards: bool, *totals: int) -> None:
        """`totals` are the last five of `PortCounters`."""
        self._store(self.gauge_offset(port_id) + _PAUSES_AT, _PAUSES.pack(written_off, discards, *totals))

    def _store(self, offset: int, packed: bytes) -> None:
        """Not `pack_into`, which writes zeros first."""
        self._counters[offset : offset + len(packed)] = packed

    @staticmethod
    def gauge_offset(port_id: int) -> int:
        """Where in the counters a port's queue gauge is: bytes in, bytes out, and when that goes stale."""
        return port_id * _COUNTERS.size

    def counters(self) -> list[PortCounters]:
        """Every port's, by id."""
        now_ns, snapshot = time.monotonic_ns(), self._counters[:]
        found = []
        for row in _COUNTERS.iter_unpack(snapshot):
            depth, held = _depth(row[0], row[1], row[2], now_ns), max(0, row[18] - row[19])
            found.append(PortCounters._make((depth, *row[3:18], held, *row[21:])))
        return found


def _chances(impairment: Impairment) -> list[int]:
    return [round(share * (1 << 32)) for share in (impairment.loss, impairment.transit_loss, impairment.corrupt)]


def _depth(enqueued: int, drained: int, stale_at_ns: int, now_ns: int) -> int:
    depth = (enqueued - drained) & 0xFFFFFFFF
    return depth if now_ns <= stale_at_ns and depth < 1 << 31 else 0
