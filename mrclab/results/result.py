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
    metric: str  #: the metric's name
    label: str | None = None  #: the name that the drill gave this figure
    of: str | None = None  #: the traffic entry that was measured. None for all of them
    target: str | None = None  #: the part of the fabric that was measured. None for all of it
    during_s: tuple[float, float]  #: the start and the end of the window
    percentile: float | str | None = None  #: of a metric of flows: a number, or `mean`
    larger_than: int | None = None  #: only flows of more than this many bytes count
    up_to: int | None = None  #: only flows of at most this many bytes count
    unit: str  #: `bps`, `s`, `real_s`, `share`, `index`, `factor`, `count`, `gpu_hours` or `bytes`
    measured: float | None  #: the value. None if there was nothing to measure
    subject: str  #: what was measured, in words
    shown: str  #: the value, in words
    cause: str | None = None  #: why there was nothing to measure
    #: `failed` or `hung` if the traffic had done so, and `never` if what the figure times did not end. Every summary
    #: ranks such a figure last, whatever its value
    unfinished: Unfinished | None = None
    caveat: str | None = None  #: what its traffic met that the flow engine cannot model


@dataclass(kw_only=True)
class Check(Measurement):
    at_least: float | None = None  #: the lower bound, in the figure's unit
    at_most: float | None = None  #: the upper bound
    expected: str  #: the bounds, in words
    verdict: Verdict | Literal["not measured"]  #: `pass`, `fail`, `inconclusive` or `not measured`


@dataclass(kw_only=True)
class DrillResult:
    version: int = VERSION  #: the version of this format
    name: str  #: the drill's name
    claim: str  #: what the drill sets out to show
    published: str | None = None  #: the published result that the drill refers to
    #: what `--set`, `--seed` or a control changed, like `retire=false`
    changes: list[str] = field(default_factory=list)
    compared_as: str | None = None  #: in a comparison, the design that this run was on, in words
    verdict: Verdict  #: `pass`, `fail`, `inconclusive` or `error`
    checks: list[Check]  #: one for each entry of the drill's `expect`
    measurements: list[Measurement] = field(default_factory=list)  #: one for each entry of the drill's `report`
    errors: list[str] = field(default_factory=list)  #: why traffic failed, or why the drill aborted
    error_status: int | None = None  #: with the verdict `error`: the exit status that goes with its cause
    warnings: list[str] = field(default_factory=list)  #: how the machine failed to keep up
    slowdown: float = 1  #: the factor by which the drill was slowed down
    suggested_slowdown: float | None = None  #: a slowdown that this machine should keep up with, if it fell behind
    attempts: int = 1  #: how often the drill was run. This is the last run, and the others were inconclusive
    seed: int  #: the seed of the run's random choices
    duration_s: float  #: how long the drill ran
    topology: dict[str, Any]  #: the fabric, with the keys of a topology file
    line_rate_bps: float | None  #: the rate of all of a host's links together. None with unlimited links
    rtt_s: float  #: the fabric's unloaded round trip
    slow_motion: float | None  #: how many times slower than real scale the fabric ran
    capacity_left: float | None = None  #: the metric of that name, over the whole drill
    #: the lab's unpublished rules that were on. None in a result that is older than this key
    additions: list[str] | None = None
    #: by name, like `nscc.decreases`: the total of an algorithm's own counter over all QPs
    algorithm_counters: dict[str, float] = field(default_factory=dict)
    engine: str = "kernel"  #: `kernel`, `virtual` or `flow`
    dataplane: str  #: the kernel engine's data plane
    kernel: str  #: the release of Linux. It is empty in virtual time
    started: str  #: when the run began: ISO 8601, in UTC
    #: sentences on what shaped the figures, such as uneven planes, or the goodput that a map's probes took
    notes: list[str] = field(default_factory=list)
    source: str | None = None  #: the drill's file, from the folder of results. None for a shipped drill
    #: the timeline as planned, without any slowdown, which `diff` compares. None in a result that is older than this
    #: key
    timeline: list[str] | None = None
    events: list[TimelineEvent] = field(default_factory=list)  #: what the timeline did
    series: Series = field(default_factory=Series)  #: the recording. Only the drill's own file has it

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
        "version": VERSION,  #: the version of this format
        "verdict": overall_verdict(result.verdict for result in results),  #: the worst of the drills' verdicts
        "drills": [result.as_json(series=False) for result in results],  #: each drill's result, without `series`
    }
