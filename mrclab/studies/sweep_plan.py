"""Turns a drill and the keys to vary into checked runs, before any of them is made."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from mrclab.drills.drill import Drill, DrillSource, load_drill
from mrclab.drills.scope import printable
from mrclab.engines.choice import traits_of
from mrclab.errors import BadInput
from mrclab.model.designs import Design
from mrclab.model.topology_file import TopologySource, parse_settings
from mrclab.reading.documents import parse_document
from mrclab.results.metrics.table import metric_named
from mrclab.results.questions import Question, Selection
from mrclab.results.sweep import DESIGN, LOSS, OWN_COLUMNS, Point, Sweep, SweepFigure, words_of
from mrclab.studies.designs import FAULT_RULES, Trial, check_fault_rule, plan_designs, with_loss, with_seeds

MAX_RUNS = 5000
_PARTS = ("traffic.", "timeline.")  # of a drill, whose entries' keys can be varied
_OPTIONS = {"design": "--designs", "designs": "--designs", "loss": "--loss", "seed": "--seeds", "seeds": "--seeds"}
_VALUE = re.compile(r"(?:\[[^]]*\]|\{[^}]*\}|[^,])+")  # a comma inside a list or a mapping does not end it
_IMPLIED = ("corrupt_bytes", "failures", "hangs", "verified_bytes", "injected_faults")


@dataclass(frozen=True)
class SweepPlan:
    """The axes have the values of each varied key, and then those of the loss and the design if they were given."""

    sweep: Sweep  # with no run yet
    runs: list[tuple[Point, Trial]]

    def identities(self, engine: str) -> list[dict[str, object]]:
        """For each run, the keys of its JSON that say what was asked for."""
        return [
            {"name": drill.name, "seed": drill.seed, "changes": [*drill.changes], "topology": drill.topology.settings()}
            | {"engine": engine, "compared_as": trial.label, "point": point}
            for point, trial in self.runs
            for drill in [trial.drill]
        ]


def parse_varied(assignments: Iterable[str]) -> dict[str, list[str]]:
    """From `KEY=A,B` arguments."""
    varied: dict[str, list[str]] = {}
    for assignment in assignments:
        ((key, text),) = parse_settings([assignment if "=" in assignment else f"{assignment}="]).items()
        if key in _OPTIONS:
            raise BadInput(f"--vary takes keys of the topology; for the {key}, give {_OPTIONS[key]}")
        if key in varied:
            raise BadInput(f"{key} is varied twice; list all its values once, like --vary {key}=A,B,C")
        varied[key] = list(dict.fromkeys(filter(None, map(printable, _VALUE.findall(text)))))
        if not key or not varied[key]:
            raise BadInput(f"--vary {assignment} needs a key and its values, like --vary queue=0.5bdp,1bdp")
    return varied


def plan_sweep(
    source: DrillSource,
    varied: Mapping[str, Sequence[str]],
    *,
    designs: Sequence[str] | None = None,
    losses: Sequence[float] | None = None,
    seeds: int = 1,
    seed: int | None = None,
    topology: TopologySource | None = None,
    settings: Mapping[str, object] | None = None,
    slowdown: float = 1,
    faults: str = FAULT_RULES[0],
    comparison: bool = False,
    engine: str = "virtual",
) -> SweepPlan:
    """A key is `topology`, one of its keys, or like `traffic.size` or `timeline.at` one of each entry that takes it.

    Without `designs`, the drill runs as it is written; but a `comparison` then takes the drill's designs, or the usual.
    """
    check_fault_rule(faults)
    for key in varied.keys() & (settings or {}).keys():
        raise BadInput(f"{key} is both set and varied; leave --set {key} out")
    if topology is not None and "topology" in varied:
        raise BadInput("the topology is both given and varied; leave --topology out")
    if (count := math.prod(len(each or [0]) for each in (*varied.values(), designs, losses)) * seeds) > MAX_RUNS:
        raise BadInput(f"this sweep has {count:,} runs, and the limit is {MAX_RUNS:,}; vary less at a time")
    has_designs, traits = comparison or bool(designs), traits_of(engine)
    runs: list[tuple[Point, Trial]] = []
    notes: list[str] = []
    for values in itertools.product(*varied.values()):
        point = dict(zip(varied, values, strict=True))
        try:
            keys = {
                **(settings or {}),
                **{key: _parsed(key, value) for key, value in point.items() if key != "topology"},
            }
            traffic, timeline = (
                {key.removeprefix(part): keys.pop(key) for key in [*keys] if key.startswith(part)} for part in _PARTS
            )
            fabric = point.get("topology", topology)
            load = partial(load_drill, source, topology=fabric, settings=keys, traffic=traffic, slowdown=slowdown)
            load = partial(load, timeline=timeline, for_packets=traits.moves_packets)
            seeded = [_with_a_figure(_unlabelled(drill, point)) for drill in with_seeds(load, seeds, seed)]
            if has_designs:
                trials, caveats = plan_designs(seeded, designs, losses or [0.0], faults, traits.drains)
                notes += caveats
            else:
                trials = [_as_written(drill, loss) for loss in dict.fromkeys(losses or [0.0]) for drill in seeded]
        except BadInput as error:
            if str(error).startswith("setting ") or not (runs or any(key.startswith(_PARTS) for key in point)):
                raise  # it names the value already, or the file is at fault
            raise BadInput(f"with {words_of(point)}: {error}") from None
        for trial in trials:
            loss = {LOSS: f"{trial.loss * 100:g}%"} if losses else {}
            runs.append((point | loss | ({DESIGN: trial.design.name} if has_designs else {}), trial))
    axes = {key: list(dict.fromkeys(point[key] for point, _ in runs)) for key in runs[0][0]}
    first = runs[0][1].drill
    figures = _figures(first, [*OWN_COLUMNS, *axes])
    _refuse_two_clocks([trial for _, trial in runs], figures)
    notes += _idle_keys(runs, [key for key in varied if len(axes[key]) > 1])
    sweep = Sweep(
        kind="comparison" if comparison else "sweep",
        name=first.name,
        claim=first.claim,
        published=first.published,
        engine="",
        axes=axes,
        seeds=seeds,
        figures=figures,
        notes=list(dict.fromkeys(notes)),
        planned=len(runs),
    )
    return SweepPlan(sweep, runs)


def _parsed(key: str, value: str) -> object:
    return parse_document(value, f"--vary {key}").data if value.startswith(("[", "{")) else value


def _unlabelled(drill: Drill, point: Point) -> Drill:
    """Drop the varied keys from its `changes`, so that points which come to the same drill share a run."""
    varied = tuple(f"{key.partition('.')[2] if key.startswith(_PARTS) else key}=" for key in point)
    return replace(drill, changes=tuple(change for change in drill.changes if not change.startswith(varied)))


def _as_written(drill: Drill, loss: float) -> Trial:
    """Its design has no name, and changes nothing."""
    transport = "roce" if {each.transport for each in drill.traffic} == {"roce"} else "mrc"
    return Trial(
        Design("", transport, drill.topology.routing, drill.topology.bfd, "", None), loss, with_loss(drill, loss)
    )


def _shown(drill: Drill) -> dict[int, Question]:
    """The labelled questions, or else all but those that every drill has, by their places in a result."""
    questions = dict(enumerate([*drill.expectations, *drill.reports]))
    labelled = {index: each for index, each in questions.items() if each.label}
    checks = len(drill.expectations)
    stated = {i: each for i, each in questions.items() if i < drill.stated and each.metric not in _IMPLIED}
    return labelled or stated | {i: each for i, each in questions.items() if i >= checks}


def _with_a_figure(drill: Drill) -> Drill:
    """A drill that asks for nothing gets its goodput measured, or the step time of its jobs."""
    metric = "step_time" if drill.trainings and len(drill.trainings) == len(drill.traffic) else "goodput"
    figure = Question(metric, Selection(None, None, (0.0, drill.duration_s)))
    return drill if _shown(drill) else replace(drill, reports=[figure])


def _name(question: Question, windowed: bool = False) -> str:
    return f"{question.metric} {question.selection.words(windowed)}".strip() + " as a share" * bool(question.baseline)


def _figures(drill: Drill, taken: list[str]) -> list[SweepFigure]:
    figures, unlabelled = [], Counter(_name(each) for each in _shown(drill).values() if not each.label)
    for index, question in _shown(drill).items():
        heading = name = question.label or _name(question, windowed=unlabelled[_name(question)] > 1)
        for number in itertools.count(2):
            if heading not in taken:
                break
            heading = f"{name} ({number})"
        taken.append(heading)
        direction = metric_named(question.metric).direction(question.at_least, question.at_most)
        figures.append(SweepFigure(heading, index, question.metric, question.selection.of, question.unit, direction))
    return figures


def _refuse_two_clocks(trials: list[Trial], figures: list[SweepFigure]) -> None:
    """Designs may differ in their clocks, and then get a column each. One design's curve cannot be on two."""
    clocks = {
        (each.design.name, not each.drill.on_real_timers and each.drill.topology.slow_motion is not None)
        for each in trials
    }
    for figure in (figure for figure in figures if figure.unit == "s" and len(clocks) > len(dict(clocks))):
        raise BadInput(
            f"'{figure.heading}' would be on two clocks, since BGP and unlimited links run in real time, and the rest "
            "in slow motion; sweep them apart, or use compare"
        )


def _idle_keys(runs: list[tuple[Point, Trial]], keys: list[str]) -> Iterator[str]:
    """A design may set a key for itself, and a flat curve must not read as a finding."""
    for key, design in itertools.product(keys, dict.fromkeys(trial.design.name for _, trial in runs)):
        groups: dict[tuple[object, ...], list[Drill]] = {}
        for point, trial in (run for run in runs if run[1].design.name == design):
            others = (value for name, value in point.items() if name != key)
            groups.setdefault((*others, trial.drill.seed), []).append(trial.drill)
        if all(len(drills) > 1 and drills.count(drills[0]) == len(drills) for drills in groups.values()):
            yield f"These values of {key} change nothing{f' in {design}' if design else ''}, so they share their runs."
