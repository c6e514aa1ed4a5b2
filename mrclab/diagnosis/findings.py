"""What a map says."""

from dataclasses import asdict, dataclass, field
from typing import Any

DURATION_S = 3.2  # of a map: just over the up time of a link that flaps 1s/3s
MAX_DURATION_S = 600.0
KINDS = ("dead", "flapping", "lossy", "slow")  # a part that is two of these is named as the earlier


@dataclass(frozen=True)
class Finding:
    target: str
    kind: str
    detail: str
    loss: float | None = None  # the share lost at each crossing
    rate_bps: float | None = None
    delay_s: float | None = None  # added at each crossing
    outages: int = 0  # those that began or ended while it was watched
    one_way_from: str | None = None
    alternatives: tuple[str, ...] = ()  # any one of these in its place fits the answers as well

    def __str__(self) -> str:
        return f"{' or '.join((self.target, *self.alternatives))} is {self.kind}: {self.detail}"


@dataclass(frozen=True)
class FabricMap:
    faults: list[Finding] = field(default_factory=list)
    unobserved: dict[str, str] = field(default_factory=dict)  # by link or switch: why it cannot be called well
    probes: int = 0
    answered: int = 0
    seconds: float = 0.0
    rates_bps: dict[str, float] = field(default_factory=dict)  # by link, where it could be measured

    def is_well(self, target: str) -> bool:
        named = any(target in (fault.target, *fault.alternatives) for fault in self.faults)
        return not named and target not in self.unobserved

    def as_json(self) -> dict[str, Any]:
        unobserved = [{"target": target, "reason": reason} for target, reason in self.unobserved.items()]
        return asdict(self) | {"unobserved": unobserved}
