"""What an acceptance test reports."""

from dataclasses import asdict, dataclass, field
from typing import Any

from mrclab.diagnosis.findings import Finding

STAGES = ("host", "rack", "fabric")


@dataclass
class CheckResult:
    name: str
    summary: str
    faults: list[Finding] = field(default_factory=list)
    figures: dict[str, Any] = field(default_factory=dict)
    doubts: list[str] = field(default_factory=list)  # why a shortfall cannot be blamed on the fabric
    skipped: bool = False

    @property
    def verdict(self) -> str:
        return "fail" if self.faults else "inconclusive" if self.doubts else "skipped" if self.skipped else "pass"


def worst_verdict(checks: list[CheckResult]) -> str:
    verdicts = {check.verdict for check in checks}
    return next((verdict for verdict in ("fail", "inconclusive", "pass") if verdict in verdicts), "skipped")


@dataclass
class Stage:
    name: str  #: `host`, `rack` or `fabric`
    hosts: list[str]  #: the hosts that took part
    #: each check's `name`, `verdict`, `summary` in words, faulty `targets`, and own `figures`
    checks: list[CheckResult] = field(default_factory=list)
    set_aside: list[str] = field(default_factory=list)  #: what is left out of the stages that follow
    seconds: float = 0.0  #: how long the stage took

    @property
    def verdict(self) -> str:
        #: `verdict`: the worst of its checks': `fail`, `inconclusive`, `pass` or `skipped`
        return worst_verdict(self.checks)

    @property
    def faults(self) -> list[Finding]:
        return [fault for check in self.checks for fault in check.faults]


@dataclass(frozen=True)
class PairResult:
    source: str  #: the sending host
    destination: str  #: the receiving host
    goodput_bps: float  #: the goodput of its write
    expected_bps: float | None  #: what its paths can carry. None with unlimited links
    verdict: str  #: whether it passed
    error: str | None = None  #: why its write failed, if it did
    lost: int = 0  #: the packets that its sender took to be lost
    retired: int = 0  #: the paths that its sender retired


@dataclass
class LinkResult:
    link: str  #: the link's name
    leads_to: str | None = None  #: the port that its lower end heard
    carrier: bool = False  #: whether it has a carrier
    rate_bps: float | None = None  #: its measured rate
    errors: int = 0  #: the packets that went missing on it during the test


@dataclass
class Validation:
    lab: str
    hosts: list[str]
    line_rate_bps: float | None
    stages: list[Stage] = field(default_factory=list)
    pairs: list[PairResult] = field(default_factory=list)
    links: dict[str, LinkResult] = field(default_factory=dict)
    unobserved: dict[str, str] = field(default_factory=dict)
    suggested_slowdown: int | None = None
    seconds: float = 0.0

    @property
    def verdict(self) -> str:
        return worst_verdict([check for stage in self.stages for check in stage.checks])

    @property
    def faults(self) -> list[tuple[str, str, Finding]]:
        """Each target once, with the stage and the check that first named it."""
        first: dict[str, tuple[str, str, Finding]] = {}
        for stage in self.stages:
            for check in stage.checks:
                for fault in check.faults:
                    first.setdefault(fault.target, (stage.name, check.name, fault))
        return list(first.values())

    @property
    def warnings(self) -> list[str]:
        checks = [(stage, check) for stage in self.stages for check in stage.checks]
        return [f"{stage.name} {check.name}: {doubt}" for stage, check in checks for doubt in check.doubts]

    def as_json(self) -> dict[str, Any]:
        def check_json(check: CheckResult) -> dict[str, Any]:
            own = {"name": check.name, "verdict": check.verdict, "summary": check.summary}
            return own | {"targets": [fault.target for fault in check.faults], "figures": check.figures}

        return {
            "verdict": self.verdict,  #: the worst of the stages' verdicts
            #: each faulty part once, with the `stage` and the `check` that first named it
            "faults": [asdict(fault) | {"stage": stage, "check": check} for stage, check, fault in self.faults],
            #: the stages that were run
            "stages": [
                vars(stage) | {"verdict": stage.verdict, "checks": [check_json(check) for check in stage.checks]}
                for stage in self.stages
            ],
            "pairs": [asdict(pair) for pair in self.pairs],  #: the pairs of hosts whose bandwidth was tested
            "links": [asdict(link) for link in self.links.values()],  #: every link
            #: each link or switch (`target`) that cannot be called well, with the `reason`
            "unobserved": [{"target": target, "reason": reason} for target, reason in self.unobserved.items()],
            "warnings": self.warnings,  #: why a shortfall cannot be blamed on the fabric
            #: a slowdown that this machine should keep up with, if it fell behind
            "suggested_slowdown": self.suggested_slowdown,
            #: the rate of all of a host's links together. None with unlimited links
            "line_rate_bps": self.line_rate_bps,
            "seconds": self.seconds,  #: how long the whole test took
        }
