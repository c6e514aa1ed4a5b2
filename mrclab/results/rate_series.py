"""What the flow engine records, as arrays. Hosts are given by their numbers, and times count from the drill's start."""

import base64
import zlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from numpy.typing import NDArray


@dataclass(frozen=True)
class Packed:
    """An array as JSON holds it: its bytes, deflated, in base 64."""

    dtype: str  #: the type of its elements, as NumPy names it
    shape: tuple[int, ...]  #: its length in each dimension
    data: str  #: its bytes, deflated with zlib, in base 64

    @staticmethod
    def of(array: "NDArray[Any]", dtype: str) -> "Packed":
        return Packed(dtype, array.shape, base64.b64encode(zlib.compress(array.astype(dtype).tobytes(), 1)).decode())

    @cached_property
    def array(self) -> "NDArray[Any]":
        import numpy as np  # which a packet engine's results do without

        return np.frombuffer(zlib.decompress(base64.b64decode(self.data)), self.dtype).reshape(self.shape)


@dataclass(frozen=True, kw_only=True)
class HostTotals:
    """The senders of a traffic entry, or its receivers."""

    hosts: Packed  #: the hosts' numbers
    until_s: Packed  #: when each one's last flow had finished. It is infinite if that never did
    sample_s: list[float]  #: the times of the samples
    moved_bytes: Packed  #: a row for each time between two samples, with each host's payload in it


@dataclass(frozen=True, kw_only=True)
class FlowTable:
    """A column for each field of `FlowRecord`. What that gives as None is infinite here."""

    source: Packed  #: the number of each flow's sending host
    destination: Packed  #: the number of its receiving host
    size: Packed  #: its payload, in bytes
    start_s: Packed  #: when it started. It is infinite if it never did
    time_s: Packed  #: how long it took. It is infinite if it did not finish
    ideal_s: Packed  #: the least time that the healthy, idle fabric allows


@dataclass(frozen=True, kw_only=True)
class RateSeries:
    time_s: list[float]  #: the times of the samples
    placed_bytes: list[float]  #: a running total of the payload, over all receivers
    senders: HostTotals  #: what each host sent
    receivers: HostTotals  #: what each host received
    flows: FlowTable | None  #: the flows that have a size
    unfinished: int  #: how many of those did not finish
    capacity_left: list[tuple[float, float]]  #: each time at which that metric changed, and what it became
    failures: int  #: how many transfers failed. The entry's `errors` names the first few
    hung_pairs: int  #: the pairs of hosts whose traffic stopped for good, and did not fail
    hung_s: float | None  #: when the first of those stopped
    waited: bool  #: whether any flow waited for its QP's timeout
    limits: list[str] = field(default_factory=list)  #: what it met that the model does not have, in a few words each


@dataclass(frozen=True)
class BusyLink:
    name: str  #: the port that sends into it
    busy: float  #: the share of the run for which it would have been full
    qps: int | None  #: how many QPs were hashed onto it


@dataclass(frozen=True, kw_only=True)
class FabricUse:
    """Both arrays have a row for each plane and a column for each leaf, and are about its uplinks."""

    #: for each plane and then each leaf, the share of its uplinks' healthy rate that was used, over the run
    use: Packed
    left: Packed  #: likewise, the least share of that rate that they had
    busiest: list[BusyLink]  #: the busiest links
