"""The result of a drill: its recording, its figures and its verdict. Its JSON form is these fields under these names.

Stored results must open in every later release: add fields with defaults, and never rename one.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, Any, Final, Literal

from mrclab.errors import EXIT_FAILED, EXIT_INCONCLUSIVE
from mrclab.model.layout import Layout, layout_of
from mrclab.model.topology_file import stored_topology
from mrclab.results.recording import Series, TimelineEvent

if TYPE_CHECKING:
    from pydantic import TypeAdapter

VERSION = 1
NOT_MEASURED: Final = "not measured"
Verdict = Literal["pass", "fail", "inconclusive", "error"]
_WORST_FIRST: tuple[Verdict, ...] = ("fail", "error", "inconclusive")
# The traffic failed or hung before the end of a figure's window, or else what the figure times never came to an end.
Unfinished = Literal["failed", "hung", "never"]


@dataclass(kw_only=True)
class Measurement:
    metric: str
    label: str | None = None
    of: str | None = None
    target: str | None = None
    during_s: tuple[float, float]
    percentile: float | str | None = None  # of a metric of flows: a number, or "mean"
    larger_than: int | None = None  # the sizes of the flows that count
    up_to: int | None = None
    unit: str
    measured: float | None  # None: there was nothing to measure
    subject: str  # all of the above but the value, in words
    shown: str  # the value, in words
    cause: str | None = None  # why there was nothing to measure
    unfinished: Unfinished | None = None  # every summary ranks such a figure last, whatever its value
    caveat: str | None = None  # what its traffic met that the flow engine cannot model


@dataclass(kw_only=True)
class Check(Measurement):
    at_least: float | None = None
    at_most: float | None = None
    expected: str
    verdict: Verdict | Literal["not measured"]


@dataclass(kw_only=True)
class DrillResult:
    version: int = VERSION
    name: str
    claim: str
    published: str | None = None
    changes: list[str] = field(default_factory=list)  # to the drill as it is written, like `retire=false`
    compared_as: str | None = None  # in a comparison, the design that this run was on, in words
    verdict: Verdict
    checks: list[Check]
    measurements: list[Measurement] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)  # why traffic failed, or why the drill aborted
    error_status: int | None = None  # with the verdict `error`: the exit status that goes with its cause
    warnings: list[str] = field(default_factory=list)  # how the machine failed to keep up
    slowdown: float = 1
    suggested_slowdown: float | None = None
    attempts: int = 1  # all but the last, which this is, were inconclusive
    seed: int
    duration_s: float
    topology: dict[str, Any]
    line_rate_bps: float | None
    rtt_s: float
    slow_motion: float | None
    capacity_left: float | None = None  # the metric of that name, over the whole drill
    additions: list[str] | None = None  # the unpublished rules that were on. None: the result is older than this key
    algorithm_counters: dict[str, float] = field(default_factory=dict)  # totals over all QPs, like `nscc.decreases`
    engine: str = "kernel"
    dataplane: str
    kernel: str  # its release; empty in virtual time
    started: str  # ISO 8601, in UTC
    notes: list[str] = field(default_factory=list)  # what a reader must know to make sense of the figures
    source: str | None = None  # the drill's file, from the folder of results. None for a shipped drill
    timeline: list[str] | None = (
        None  # as it was planned, without any slowdown. None: the result is older than this key
    )
    events: list[TimelineEvent] = field(default_factory=list)
    series: Series = field(default_factory=Series)

    def as_json(self, series: bool = True) -> dict[str, Any]:
        fields: dict[str, Any] = _serializer().dump_python(self, exclude=None if series else {"series"})
        return fields

    @property
    def layout(self) -> Layout:
        return layout_of(stored_topology(self.topology))

    @property
    def figures(self) -> list[Measurement]:
        return [*self.checks, *self.measurements]

    @property
    def machine(self) -> str:
        """What it ran on, in words."""
        if self.engine != "kernel":
            return f"the {self.engine} engine" + ", which is a model of rates" * (self.engine == "flow")
        return f"the kernel engine (Linux {self.kernel}{f', {self.dataplane} data plane' if self.dataplane else ''})"


@cache
def _serializer() -> "TypeAdapter[Any]":
    """Gives what `dataclasses.asdict` would, which takes seconds over the numbers of a long recording."""
    from pydantic import TypeAdapter

    return TypeAdapter(Any)


def overall_verdict(verdicts: Iterable[Verdict]) -> Verdict:
    found = set(verdicts)
    return next((verdict for verdict in _WORST_FIRST if verdict in found), "pass")


def exit_status(verdict: Verdict, results: Iterable[DrillResult]) -> int:
    if verdict == "error":
        return next((result.error_status for result in results if result.error_status), EXIT_FAILED)
    return {"pass": 0, "fail": EXIT_FAILED, "inconclusive": EXIT_INCONCLUSIVE}[verdict]


def summary(results: list[DrillResult]) -> dict[str, Any]:
    """What `--json` prints."""
    return {
        "version": VERSION,
        "verdict": overall_verdict(result.verdict for result in results),
        "drills": [result.as_json(series=False) for result in results],
    }
