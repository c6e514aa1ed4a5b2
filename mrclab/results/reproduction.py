"""What `mrclab reproduce` found."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal, get_args

VERSION = 1
Status = Literal["reproduced", "differs", "not run"]
# A test could have failed, arithmetic follows from port counts or header sizes, and a calibrated result has an input
# that was chosen from the published figure.
Evidence = Literal["test", "arithmetic", "calibrated"]


@dataclass(frozen=True, kw_only=True)
class JudgedFigure:
    """One of the lab's figures beside the published one."""

    label: str  #: what the figure is
    published: str  #: the published figure, in words
    unit: str  #: the unit of `value`
    rule: str  #: what the lab's figure must meet, in words
    value: float | None = None  #: the lab's figure: the median of `by_seed`
    shown: str = "not run"  #: that figure, in words
    holds: bool | None = None  #: whether it meets the rule. None if it has no rule, or was not run
    by_seed: list[float | None] = field(default_factory=list)  #: the figure with each seed
    by_default: "JudgedFigure | None" = None  #: the same with the lab's additions, if this one is of MRC as published


@dataclass(frozen=True)
class Curve:
    """One line of a chart."""

    label: str  #: the line's name
    x: list[float]  #: round trips, or places in the chart's `categories`
    y: list[float | None]  #: the value at each of `x`


@dataclass(frozen=True)
class Chart:
    """Curves over round trips, with a point for each `part_rtts`; or over `categories`, which x then counts."""

    title: str  #: the chart's title
    axis: str  #: the name of what it plots
    unit: str  #: the unit of the curves' values
    categories: list[str]  #: what the curves run over. It is empty if they run over time
    curves: list[Curve]  #: its lines
    event_rtts: list[float]  #: when a fault began or ended, or traffic started, in round trips
    part_rtts: float  #: the round trips that each point covers
    event_names: list[str] = field(default_factory=list)  #: a name for each of `event_rtts`


@dataclass(frozen=True)
class Explanation:
    """A reason for a difference, and the further figures that test it."""

    explains: list[str]  #: the labels of the figures that it explains
    because: str  #: the reason, in words
    test: list[JudgedFigure]  #: further figures that test it

    @property
    def confirmed(self) -> bool:
        #: `confirmed`: whether all of those meet their rules
        return all(finding.holds for finding in self.test)


@dataclass(frozen=True)
class ControlOutcome:
    """Figures of the rule, under a change that should make them miss."""

    setup: str  #: the change, in words
    measured: list[JudgedFigure]  #: the figures under that change, which should miss their rules

    @property
    def fails(self) -> bool:
        return all(finding.holds is False for finding in self.measured)


@dataclass(frozen=True)
class Problem:
    """Why an experiment was not run."""

    cause: str
    exit_status: int


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """How one experiment came out."""

    id: str  #: the experiment's name, like `9a`
    title: str  #: its title
    source: str  #: where the result was published
    published: str  #: the published result, in words
    setup: str  #: what the lab ran, in words
    engine: str  #: the engine that ran it
    full: bool = False  #: whether it was run with `--full`
    problem: Problem | None  #: why it was not run, if it was not
    measured: list[JudgedFigure]  #: its figures
    reasons: list[Explanation]  #: the reasons given for figures that differ
    charts: list[Chart]  #: the data of its plots
    #: `test` if it could have failed; `arithmetic` if it follows from port counts or header sizes; `calibrated` if an
    #: input was chosen from the published figure
    evidence: Evidence | None = None
    control: ControlOutcome | None = None  #: a change under which the rule should not hold
    notes: list[str] = field(default_factory=list)  #: what a reader must know to make sense of the figures

    @property
    def has_default(self) -> bool:
        return any(finding.by_default for finding in self.measured)

    @property
    def status_by_default(self) -> Status | None:
        """With the lab's own additions. None if no figure is of MRC as published."""
        if self.problem or not self.has_default:
            return None
        return "differs" if any((each.by_default or each).holds is False for each in self.measured) else "reproduced"

    @property
    def missed(self) -> list[JudgedFigure]:
        return [finding for finding in self.measured if finding.holds is False]

    @property
    def status(self) -> Status:
        return "not run" if self.problem else "differs" if self.missed else "reproduced"

    @property
    def unexplained(self) -> list[str]:
        """The labels of the figures that missed, and have no reason that its test has confirmed."""
        explained = {label for reason in self.reasons if reason.confirmed for label in reason.explains}
        return [finding.label for finding in self.missed if finding.label not in explained and not self.problem]

    def as_json(self) -> dict[str, Any]:
        #: `status`: `reproduced`, `differs` or `not run`
        #: `status_by_default`: the same with the lab's additions. None if no figure is of MRC as published
        #: `unexplained`: the labels of the figures that missed, and have no reason that its test has confirmed
        reasons = [asdict(reason) | {"confirmed": reason.confirmed} for reason in self.reasons]
        derived = {"reasons": reasons, "unexplained": self.unexplained, "problem": self.problem and self.problem.cause}
        statuses = {"status": self.status, "status_by_default": self.status_by_default}
        return {"id": self.id} | statuses | asdict(self) | derived


@dataclass(frozen=True)
class Reproduction:
    """The outcomes of one command, or of a folder."""

    engine: str  #: the engine that made the runs
    full: bool  #: whether `--full` was given
    runs: int  #: how many runs the command needed, kept ones included
    cpu_s: float  #: the processor time of those runs
    results: list[Outcome]  #: one for each experiment

    @property
    def counts(self) -> dict[Status, int]:
        return _counts(self.results)

    @property
    def counts_by_evidence(self) -> dict[str, dict[Status, int]]:
        kinds = (*get_args(Evidence), None)
        groups = {kind: [each for each in self.results if each.evidence == kind] for kind in kinds}
        return {kind or "unlabelled": _counts(group) for kind, group in groups.items() if group}

    @property
    def tally(self) -> str:
        """Each kind of evidence is counted apart, since they are not worth the same."""
        groups = {kind: _in_words(counts) for kind, counts in self.counts_by_evidence.items()}
        if [*groups] == ["unlabelled"]:
            return groups["unlabelled"]
        return "; ".join(f"{'tests' if kind == 'test' else kind}: {words}" for kind, words in groups.items())

    @property
    def exit_status(self) -> int:
        """A difference is a result, so only an experiment that was not run makes the command fail."""
        return min((each.problem.exit_status for each in self.results if each.problem), default=0)

    def as_json(self) -> dict[str, Any]:
        #: `version`: the version of this format
        #: `counts`: by status, how many experiments have it
        #: `counts_by_evidence`: by kind of evidence, the same counts
        run = {"engine": self.engine, "full": self.full, "runs": self.runs, "cpu_s": round(self.cpu_s, 1)}
        counts = {"counts": self.counts, "counts_by_evidence": self.counts_by_evidence}
        return {"version": VERSION, **counts, **run, "results": [each.as_json() for each in self.results]}


def _counts(outcomes: list[Outcome]) -> dict[Status, int]:
    return {status: sum(each.status == status for each in outcomes) for status in get_args(Status)}


def _in_words(counts: dict[Status, int]) -> str:
    words = {"differs": "differs" if counts["differs"] == 1 else "differ"}
    return ", ".join(f"{count} {words.get(status, status)}" for status, count in counts.items() if count)
