"""What a map says."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

DURATION_S = 3.2  # of a map: just over the up time of a link that flaps 1s/3s
MAX_DURATION_S = 600.0
UNEXPLAINED = "unexplained"  # the kind of a finding that names no part, but the plane in which probes were lost


@dataclass(frozen=True)
class Finding:
    target: str  #: a link, a switch or a whole plane
    kind: str  #: `dead`, `lossy`, `flapping`, `slow` or `unexplained`
    detail: str  #: the evidence, in words
    loss: float | None = None  #: the share lost at each crossing, if the whole part loses alike
    rate_bps: float | None = None  #: the measured rate of a slow part
    delay_s: float | None = None  #: the delay that a slow part adds at each crossing
    outages: int = 0  #: the outages that began or ended while it was watched
    one_way_from: str | None = None  #: if only one direction is faulty, the end at which that starts
    alternatives: tuple[str, ...] = ()  #: parts of which any one, in the target's place, fits the answers as well
    suspects: tuple[str, ...] = ()  #: of unexplained losses: the parts that all of their loops cross

    def __str__(self) -> str:
        if self.kind == UNEXPLAINED:
            return f"{self.target} has unexplained losses: {self.detail}"
        return f"{' or '.join((self.target, *self.alternatives))} is {self.kind}: {self.detail}"


@dataclass(frozen=True)
class FabricMap:
    faults: list[Finding] = field(default_factory=list)  #: what it found
    #: each link or switch (`target`) that cannot be called well, with the `reason`
    unobserved: dict[str, str] = field(default_factory=dict)
    probes: int = 0  #: how many probes were sent
    answered: int = 0  #: how many came back
    seconds: float = 0.0  #: how long the map took
    rates_bps: dict[str, float] = field(default_factory=dict)  #: by link, its rate, where that could be measured
    warnings: list[str] = field(default_factory=list)  #: why the map may have missed something
    every_port_pair: bool = True  #: false if the fabric is too large to probe between all ports of every switch

    @property
    def verdict(self) -> str:
        """A fabric passes only if all of it was observed, on a machine that kept up."""
        return "fail" if self.faults else "inconclusive" if self.warnings or self.unobserved else "pass"

    def doubting(self, doubts: list[str], losses_too: bool = False) -> "FabricMap":
        """Return this map without the findings that a machine which did not keep up could have caused."""
        withheld = [fault for fault in self.faults if doubts and (losses_too or fault.kind == "slow")]
        unjudged = {
            name: f"it looked {fault.kind}, but the machine did not keep up"
            for fault in withheld
            for name in (fault.target, *fault.alternatives)
        }
        return replace(
            self,
            faults=[fault for fault in self.faults if fault not in withheld],
            unobserved=self.unobserved | unjudged,
            warnings=self.warnings + [f"the machine did not keep up: {doubt}" for doubt in doubts],
        )

    def is_well(self, target: str) -> bool:
        named = any(target in (fault.target, *fault.alternatives) for fault in self.faults)
        return not named and target not in self.unobserved

    def as_json(self) -> dict[str, Any]:
        #: `verdict`: `fail` if it found a fault, `inconclusive` if it has warnings or unobserved parts, or else `pass`
        unobserved = [{"target": target, "reason": reason} for target, reason in self.unobserved.items()]
        return {"verdict": self.verdict} | asdict(self) | {"unobserved": unobserved}
