"""What each kind of collective sends, to whom and in which slices. Sizes and bandwidths are those of nccl-tests."""

import math
from dataclasses import dataclass
from functools import cached_property

from mrclab.errors import BadInput, suggest

KINDS = ("allreduce", "reducescatter", "allgather", "broadcast", "alltoall", "sendrecv")
ELEMENT_BYTES = 4  # of the lab's own data
MAX_SLICE_BYTES = 256 * 1024
_PIPELINE_SLICES = 8  # a chunk is cut at least this often,
_PIPELINE_SLICE_BYTES = 32 * 1024  # unless its slices would be smaller than this
_PACKET_BYTES = 4096


@dataclass(frozen=True)
class Pattern:
    """A buffer of `elements` is cut into `chunks`, and each chunk into `slices`."""

    kind: str
    ranks: int
    elements: int
    chunks: int
    slices: int
    window: int  # slices that a rank has under way to one peer at a time
    element_bytes: int = ELEMENT_BYTES

    @cached_property
    def hops(self) -> int:
        """How many times each slice of a chunk crosses a link, for each link that is used."""
        laps = {"allreduce": 2, "reducescatter": 1, "allgather": 1}.get(self.kind)
        return laps * (self.ranks - 1) if laps else 1

    @property
    def bus_factor(self) -> float:
        """Bus bandwidth over algorithm bandwidth: the share of the buffer that leaves a NIC."""
        return self.hops * len(self.peers(0)) / self.chunks

    @property
    def slice_bytes(self) -> int:
        """Of the longest slice."""
        return -(-self.elements // (self.chunks * self.slices)) * self.element_bytes

    def peers(self, rank: int) -> list[int]:
        """Those that it writes to. A broadcast goes from rank 0 to the last."""
        if self.kind == "broadcast" and rank == self.ranks - 1:
            return []
        return [(rank + distance) % self.ranks for distance in range(1, self.ranks if self.kind == "alltoall" else 2)]

    def span(self, chunk: int, index: int) -> tuple[int, int]:
        """Where a slice starts in the buffer, and its length, in bytes."""
        count, number = self.chunks * self.slices, chunk * self.slices + index
        start, end = number * self.elements // count, (number + 1) * self.elements // count
        return start * self.element_bytes, (end - start) * self.element_bytes


def make_pattern(kind: str, ranks: int, size: int, qps: int, window_bytes: int) -> Pattern:
    """For the lab's own data. `window_bytes` bounds what one rank has under way to all its peers."""
    if kind not in KINDS:
        raise BadInput(f"unknown collective '{kind}'; {suggest(kind, KINDS)}")
    if ranks < 2:
        raise BadInput("a collective needs two hosts or more")
    if size < ELEMENT_BYTES:
        raise BadInput(f"a collective cannot have {size} bytes; its elements have {ELEMENT_BYTES} each")
    return cut_buffer(kind, ranks, size, qps, window_bytes)


def cut_buffer(
    kind: str, ranks: int, size: int, qps: int, window_bytes: int, element_bytes: int = ELEMENT_BYTES
) -> Pattern:
    """No slice is longer than MAX_SLICE_BYTES, if the size of an element divides that. An empty buffer has none."""
    chunks = 1 if kind in ("sendrecv", "broadcast") else ranks
    chunk_bytes = size / chunks
    window_bytes //= ranks - 1 if kind == "alltoall" else 1
    largest = max(_PACKET_BYTES, min(MAX_SLICE_BYTES, window_bytes // max(4, 2 * qps)))
    slices = max(math.ceil(chunk_bytes / largest), min(_PIPELINE_SLICES, int(chunk_bytes / _PIPELINE_SLICE_BYTES)))
    if chunk_bytes >= qps * _PACKET_BYTES:
        slices = -(-slices // qps) * qps  # every QP carries the same share
    else:
        slices = max(slices, int(chunk_bytes / _PACKET_BYTES))
    # Equal waves: a short last one would go round the whole ring with the links half empty.
    waves = max(1, math.ceil(chunk_bytes / max(window_bytes, 4 * largest)))
    return Pattern(kind, ranks, size // element_bytes, chunks, slices, -(-slices // waves), element_bytes)
