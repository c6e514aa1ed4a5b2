"""The result of a sweep: its runs, and their JSON. A comparison is a sweep over designs that keeps more of each run."""

import itertools
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from mrclab.model.designs import Design
from mrclab.model.graph import Node
from mrclab.model.reach import routes_seen
from mrclab.results.outcome import Outcome
from mrclab.results.result import VERSION, DrillResult, Measurement, Verdict, overall_verdict

Point = dict[str, str]  # a value for each axis
Clock = Literal["slow_motion", "real_time"]  # the timers of BGP and of TCP are never slowed
DESIGN, LOSS = "design", "loss"
_LEADING = ("drill", "engine")
_TRAILING = ("verdict", "outcome", "line_rate_bps", "rtt_s", "slow_motion", "file")
OWN_COLUMNS = (*_LEADING, "seed", *_TRAILING)


def words_of(point: Point) -> str:
    return ", ".join(value if key == DESIGN else f"{key}={value}" for key, value in point.items())


@dataclass(frozen=True)
class SweepFigure:
    """One of the drill's checks or measurements. `direction` is 1 if more is better, -1 if less is, and else 0."""

    heading: str
    index: int  # among a result's figures
    metric: str
    of: str | None
    unit: str
    direction: int


@dataclass(frozen=True, kw_only=True)
class SweepRun:
    """`verdict` is the sweep's. A check that fails is a finding, unless the run is held to the drill's claim."""

    point: Point
    design: Design
    loss: float  # added to the drill's own faults
    result: DrillResult  # with its series only in a comparison
    outcome: Outcome
    ending: str  # the outcome, for people
    trouble_s: float | None  # when the traffic first failed, or else hung
    clock: Clock
    verdict: Verdict
    is_trusted: bool  # it ran to its end on a machine that kept up, with right data and no fault in a plugin
    file: str | None  # the whole result, from the sweep's folder

    def __str__(self) -> str:
        return ", ".join(filter(None, (words_of(self.point), f"seed {self.result.seed}")))

    @property
    def is_baseline(self) -> bool:
        """Whether the drill's expectations say nothing about it."""
        return bool(self.design.name) and self.design.routing != "srv6"

    def measurement(self, figure: SweepFigure) -> Measurement | None:
        return self.result.figures[figure.index] if self.is_trusted else None

    def measured(self, figure: SweepFigure) -> float | None:
        return None if (found := self.measurement(figure)) is None else found.measured

    @property
    def limits(self) -> list[str]:
        """What its figures' traffic met that the flow engine cannot model."""
        return list(dict.fromkeys(each.caveat for each in self.result.figures if each.caveat))

    @property
    def paths(self) -> list[dict[str, Any]]:
        """Where each hashed flow was seen."""
        return [
            {"of": traffic.name, "source": flow.source, "destination": flow.destination, "spines": flow.spines}
            for traffic in self.result.series.traffic
            for flow in traffic.flows
            if flow.spines is not None
        ]

    @property
    def busiest_link_flows(self) -> int | None:
        """The most flows that were seen to share one link between switches. None if no flow keeps to one path."""
        layout, links = self.result.layout, Counter[tuple[Node, Node]]()
        for flow in (flow for flow in self.paths if flow["spines"]):
            route = routes_seen(layout, flow["spines"])[0]
            first, last = (
                [leaf for leaf in layout.host(host).towards if leaf.kind == "leaf" and leaf in end.towards]
                for host, end in ((flow["source"], route[0]), (flow["destination"], route[-1]))
            )
            links.update(itertools.pairwise([*first, *route, *last]))
        return max(links.values(), default=None)


@dataclass(frozen=True, kw_only=True)
class Sweep:
    """The runs that have ended, in the order of the plan."""

    kind: Literal["sweep", "comparison"]  # which also names its files
    name: str
    claim: str
    published: str | None
    engine: str
    axes: dict[str, list[str]]
    seeds: int
    figures: list[SweepFigure]
    notes: list[str]
    planned: int
    runs: list[SweepRun] = field(default_factory=list)

    @property
    def is_comparison(self) -> bool:
        return self.kind == "comparison"

    @property
    def verdict(self) -> Verdict:
        """One that was cut short is an error."""
        missing: list[Verdict] = ["error"] if len(self.runs) < self.planned else []
        return overall_verdict([*(run.verdict for run in self.runs), *missing])

    @cached_property
    def by_point(self) -> dict[tuple[str, ...], list[SweepRun]]:
        """The seeds of each point, by its values in the order of the axes."""
        groups: dict[tuple[str, ...], list[SweepRun]] = {}
        for run in self.runs:
            groups.setdefault(tuple(run.point.values()), []).append(run)
        return groups

    def runs_at(self, point: Point) -> list[SweepRun]:
        return self.by_point.get(tuple(point[key] for key in self.axes), [])

    @property
    def settings(self) -> list[Point]:
        """Every combination of the axes but the design."""
        axes = {key: values for key, values in self.axes.items() if key != DESIGN}
        return [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]

    def as_json(self) -> dict[str, Any]:
        #: `version`: the version of this format
        #: `verdict`: the worst over the runs, or `error` if some were not made. A missed check counts only in a
        #:   comparison's runs of MRC with no varied key and no added loss
        #: `name`, `claim`, `published`: the drill's
        #: `engine`: the engine that made the runs
        #: `axes`: by varied key, its values
        #: `seeds`: how many seeds each setting was run with
        #: `notes`: sentences on what shaped the figures
        #: `planned_runs`: how many runs were planned
        #: `drills`: the runs that have ended, in the order of the plan
        facts = {key: getattr(self, key) for key in ("name", "claim", "published", "engine", "axes", "seeds", "notes")}
        drills = [*map(self._run_as_json, self.runs)]
        return {"version": VERSION, "verdict": self.verdict, **facts, "planned_runs": self.planned, "drills": drills}

    def _run_as_json(self, run: SweepRun) -> dict[str, Any]:
        #: `point`: by varied key, its value in this run
        #: `figures`: by heading, the value of each check and measurement. None if it has none, or the run cannot be
        #:   trusted
        #: `outcome`: `finished`, `running`, `still stalled`, `failed`, `corrupt data` or `aborted`
        #: `file`: the run's whole result, as a path from the folder
        figures = {each.heading: run.measured(each) for each in self.figures}
        own = {"point": run.point, "figures": figures, "outcome": run.outcome, "file": run.file}
        if self.is_comparison:
            #: `design`: in a comparison, the design's name
            #: `added_loss`: in a comparison, the random loss that `--loss` added
            #: `clock`: in a comparison, `slow_motion`, or `real_time` if timers of BGP or TCP ran that were not slowed
            #: `paths`: in a comparison, where each hashed flow was seen: its traffic entry (`of`), `source`,
            #:   `destination`, and in `spines` every switch but the leaves, in order along the path
            own |= {"design": run.design.name, "added_loss": run.loss, "clock": run.clock, "paths": run.paths}
        return own | run.result.as_json(series=False)

    def as_rows(self) -> list[list[object]]:
        """Headings, and a row for each run, with figures in the units of a result's JSON."""
        rows: list[list[object]] = [[*_LEADING, *self.axes, "seed", *(f.heading for f in self.figures), *_TRAILING]]
        for run in self.runs:
            result = run.result
            rows.append([self.name, self.engine, *run.point.values(), result.seed, *map(run.measured, self.figures)])
            rows[-1] += [result.verdict, run.outcome, result.line_rate_bps, result.rtt_s, result.slow_motion, run.file]
        return rows
