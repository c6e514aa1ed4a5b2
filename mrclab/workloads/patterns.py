"""What each kind of collective sends, to whom and in which slices. Sizes and bandwidths are those of nccl-tests."""

import math
from dataclasses import dataclass

from mrclab.model.errors import BadInput, suggest

KINDS = ("allreduce", "allgather", "alltoall", "sendrecv")
MAX_SLICE_BYTES = 256 * 1024
_PIPELINE_SLICES = 8  # a chunk is cut at least this often,
_PIPELINE_SLICE_BYTES = 32 * 1024  # unless its slices would be smaller than this
_PACKET_BYTES = 4096
_ELEMENT_BYTES = 4


@dataclass(frozen=True)
class Pattern:
    """A buffer of `elements` is cut into `chunks`, and each chunk into `slices`."""

    kind: str
    ranks: int
    elements: int
    chunks: int
    slices: int
    window: int  # slices that a rank has under way to one peer at a time

    @property
    def hops(self) -> int:
        """How many links of the ring a slice crosses."""
        return {"allreduce": 2 * (self.ranks - 1), "allgather": self.ranks - 1}.get(self.kind, 1)

    @property
    def bus_factor(self) -> float:
        """Bus bandwidth over algorithm bandwidth: the share of the buffer that leaves each NIC."""
        return self.hops * len(self.peers(0)) / self.chunks

    @property
    def slice_elements(self) -> int:
        """Of the longest slice."""
        return -(-self.elements // (self.chunks * self.slices))

    def peers(self, rank: int) -> list[int]:
        """Those that it writes to."""
        return [(rank + distance) % self.ranks for distance in range(1, self.ranks if self.kind == "alltoall" else 2)]

    def first_slice(self, rank: int, peer: int) -> int:
        """The start of the chunk that sets out from `rank` to `peer`."""
        return (peer if self.kind == "alltoall" else rank) % self.chunks * self.slices

    def length(self, number: int) -> int:
        """A slice's elements."""
        count = self.chunks * self.slices
        return (number + 1) * self.elements // count - number * self.elements // count


def make_pattern(kind: str, ranks: int, size: int, qps: int, window_bytes: int) -> Pattern:
    """`window_bytes` bounds what one rank has under way to all its peers."""
    if kind not in KINDS:
        raise BadInput(f"unknown collective '{kind}'; {suggest(kind, KINDS)}")
    if ranks < 2:
        raise BadInput("a collective needs two hosts or more")
    if size < _ELEMENT_BYTES:
        raise BadInput(f"a collective cannot have {size} bytes; its elements have {_ELEMENT_BYTES} each")
    chunks = 1 if kind == "sendrecv" else ranks
    chunk_bytes = size / chunks
    window_bytes //= ranks - 1 if kind == "alltoall" else 1
    largest = max(_PACKET_BYTES, min(MAX_SLICE_BYTES, window_bytes // max(4, 2 * qps)))
    slices = max(math.ceil(chunk_bytes / largest), min(_PIPELINE_SLICES, int(chunk_bytes / _PIPELINE_SLICE_BYTES)))
    if chunk_bytes >= qps * _PACKET_BYTES:
        slices = -(-slices // qps) * qps  # every QP carries the same share
    else:
        slices = max(slices, int(chunk_bytes / _PACKET_BYTES))
    # Equal waves: a short last one would go round the whole ring with the links half empty.
    waves = math.ceil(chunk_bytes / max(window_bytes, 4 * largest))
    return Pattern(kind, ranks, size // _ELEMENT_BYTES, chunks, slices, -(-slices // waves))
