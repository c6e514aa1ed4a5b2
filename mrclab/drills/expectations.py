"""The entries under `expect` and `report`: what to measure, over which window, and within which bounds."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Annotated

from mrclab.drills.plan import PlannedTraffic
from mrclab.drills.quantities import BOUNDS
from mrclab.drills.scope import DrillEntry, Scope, Window, text, words
from mrclab.errors import BadInput, refusing_as_bad_input, suggest
from mrclab.jobs.training import Training
from mrclab.reading.fields import Parsed
from mrclab.results.metrics.flows import MEAN
from mrclab.results.metrics.table import METRICS, metric_named
from mrclab.results.questions import Question, Selection
from mrclab.results.view import FlowChoice
from mrclab.units import parse_size, split_quantity
from nic_agent.policies.registry import REGISTRY


def parse_percentile(text: str) -> float | str:
    word = {"median": "50", "max": "100"}.get(text.lower(), text.lower())
    if word == MEAN:
        return MEAN
    number, unit = split_quantity(word.removeprefix("p"), "a percentile", "99, 99.9 or mean")
    if unit not in ("", "%", "th") or not 1 <= number <= 100:
        raise BadInput(f"'{text}' is not a percentile; give 1 to 100, like 99, or mean")
    return number


_BOUND = Parsed(str, "a bound in the metric's unit, like 90%, 70mbit, 3rtt or 0", ("string", "number"))
_PERCENTILE = Parsed(parse_percentile, "of the flows, like 99, or mean; by default 50", ("number", "string"))
_SIZE = Parsed(parse_size, "the size of the flows that count, like 64KiB", ("string", "integer"))
_SIGNS_OF_A_HANG = ("failures", "longest_stall", "longest_wait", "longest_qp_stall")
Planned = Mapping[str, PlannedTraffic]


@dataclass(frozen=True, kw_only=True)
class Baseline(DrillEntry):
    """What to divide by: the same metric, with these keys changed."""

    of: Annotated[str | None, text("the name of a traffic entry")] = None
    target: Annotated[str | None, text("a link, switch, host or plane, or a pattern like p*-spine0")] = None
    during: Annotated[tuple[str, ...], words("a start and an end, like [4s, 8s]")] = ()
    percentile: Annotated[float | str | None, _PERCENTILE] = None
    larger_than: Annotated[int | None, _SIZE] = None
    up_to: Annotated[int | None, _SIZE] = None

    def select(self, scope: Scope, name: str, traffic: Planned) -> Selection:
        metric = metric_named(name)
        if self.of is not None:
            if metric.source == "ports":
                raise scope.error(f"{name} comes from the ports, which carry all traffic; give target, not of", "of")
            if metric.source == "jobs":
                raise scope.error(f"{name} is between all the traffic entries; leave of out", "of")
            if self.of not in traffic:
                raise scope.error(f"no traffic is named '{self.of}'; {suggest(self.of, traffic)}", "of")
        chosen = [each for each in traffic.values() if self.of in (None, each.name)]
        if metric.source == "steps" and not any(each.has_steps for each in chosen):
            raise scope.error(f"{name} needs a collective, such as allreduce; this traffic has no steps", "of")
        if metric.source in ("training", "month") and not any(isinstance(each.load, Training) for each in chosen):
            raise scope.error(f"{name} needs a job or a chakra trace", "of")
        if metric.source == "flows" and not any(each.has_flow_times for each in chosen):
            raise scope.error(f"{name} needs a matrix, arrivals, or writes that have a size", "of")
        if metric.source == "jobs" and len(chosen) < 2:
            raise scope.error(f"{name} needs two traffic entries or more; fairness is between one's senders", "metric")
        window, choice = self._window(scope, name, chosen if self.of else []), self._choice(scope, name)
        if self.target is None:
            return Selection(self.of, None, window, choice)
        if metric.source not in ("ports", "paths"):
            raise scope.error(f"{name} is measured at the hosts, and takes no target", "target")
        with scope.blaming("target"):
            target = scope.layout.target(self.target)
        return Selection(self.of, target.port.name if target.port else target.name, window)

    def _choice(self, scope: Scope, name: str) -> FlowChoice:
        metric = metric_named(name)
        if self.percentile is not None and not metric.takes_percentile:
            raise scope.error(f"{name} takes no percentile; flow_time and flow_slowdown do", "percentile")
        for key in ("larger_than", "up_to"):
            if getattr(self, key) is not None and metric.source != "flows":
                raise scope.error(f"{name} is not measured flow by flow, and takes no {key}", key)
        if self.up_to is not None and self.up_to <= (self.larger_than or 0):
            raise scope.error(
                f"no flow is larger than {self.larger_than or 0:,} bytes and up to {self.up_to:,}", "up_to"
            )
        return FlowChoice(self.percentile or (50.0 if metric.takes_percentile else None), self.larger_than, self.up_to)

    def _window(self, scope: Scope, name: str, chosen: list[PlannedTraffic]) -> Window:
        runs = (chosen[0].start_s, chosen[0].end_s) if chosen else (0.0, scope.duration_s)
        if not self.during:
            return runs
        if not metric_named(name).windowed:
            raise scope.error(f"{name} is for the whole drill; leave during out", "during")
        if len(self.during) != 2:
            raise scope.error("during: needs a start and an end, like [4s, 8s]", "during")
        start_s, end_s = (scope.moment(time, "during", index) for index, time in enumerate(self.during))
        if start_s >= end_s:
            raise scope.error(f"the window from {self.during[0]} to {self.during[1]} is empty", "during")
        if end_s <= runs[0] or start_s >= runs[1]:
            raise scope.error(f"'{self.of}' does not run between {self.during[0]} and {self.during[1]}", "during")
        return start_s, end_s


@dataclass(frozen=True, kw_only=True)
class Report(Baseline):
    """Something to measure."""

    metric: Annotated[str, text(" or ".join(METRICS))]
    label: Annotated[str | None, text("a few words for the index of results")] = None
    against: Baseline | None = None

    def plan(self, scope: Scope, traffic: Planned) -> Question:
        name = self.metric.lower()
        with scope.blaming("metric"), refusing_as_bad_input():
            algorithm = REGISTRY.find(name.partition(".")[0]) if "." in name else None
        known = [f"{algorithm.name}.{counter}" for counter in algorithm.counter_names] if algorithm else []
        if name not in METRICS and name not in known:
            advice = "it is no algorithm's counter; see 'mrclab algorithms'" if "." in name else suggest(name, METRICS)
            raise scope.error(f"unknown metric '{self.metric}'; {suggest(name, known) if known else advice}", "metric")
        if metric_named(name).needs_rate and scope.layout.topology.link_rate_bps is None:
            raise scope.error(f"{name} needs shaped links; set link_rate", "metric")
        question = Question(name, self.select(scope, name, traffic), label=self.label)
        if (other := self.against) is None:
            return question
        keys = {each.name: getattr(other, each.name) or getattr(self, each.name) for each in fields(Baseline)}
        if other.larger_than is not None or other.up_to is not None:  # the two make one range
            keys |= {"larger_than": other.larger_than, "up_to": other.up_to}
        if (baseline := Baseline(**keys).select(scope.inside("against"), name, traffic)) == question.selection:
            raise scope.error("against: must differ in some key, or the result is always 100%", "against")
        return replace(question, baseline=baseline)


@dataclass(frozen=True, kw_only=True)
class Expectation(Report):
    """Something to measure, and the bounds that it must keep."""

    at_least: Annotated[str | None, _BOUND] = None
    at_most: Annotated[str | None, _BOUND] = None

    def plan(self, scope: Scope, traffic: Planned) -> Question:
        question = super().plan(scope, traffic)
        if self.at_least is None and self.at_most is None:
            raise scope.error("an expectation needs at_least or at_most; to measure only, list it under report")

        def bound(key: str, written: str | None) -> float | None:
            with scope.blaming(key):
                return None if written is None else BOUNDS[question.unit](written, scope)

        low, high = bound("at_least", self.at_least), bound("at_most", self.at_most)
        if low is not None and high is not None and low > high:
            raise scope.error(f"nothing is at least {self.at_least} and at most {self.at_most}", "at_most")
        return replace(question, at_least=low, at_most=high)


def implied_checks(stated: list[Question], traffic: Planned, duration_s: float, needs_fault: bool) -> list[Question]:
    """What every drill must show, so that it cannot pass on traffic that failed, hung or never arrived."""

    def covered(*metrics: str) -> set[str | None]:
        return {each.selection.of for each in stated if each.metric in metrics and each.baseline is None}

    def question(metric: str, of: str | None = None, **bounds: float) -> Question:
        return Question(metric, Selection(of, None, (0.0, duration_s)), None, None, **bounds)

    def none_of(metric: str, exempt: set[str | None]) -> list[Question]:
        rest = [] if None in exempt else [name for name in traffic if name not in exempt] if exempt else [None]
        return [question(metric, name, at_most=0) for name in rest]

    if any(isinstance(each.load, Training) and each.load.recovery for each in traffic.values()):  # it may fail
        return [question("steps", name, at_least=1) for name in traffic if not covered("steps") & {name, None}]
    checked = [name for name, each in traffic.items() if each.transport != "tcp"]
    exact = question("corrupt_bytes", at_most=0)
    checks = [exact] if checked and exact not in [replace(each, label=None) for each in stated] else []
    checks += none_of("failures", covered("failures"))
    if None not in (may_starve := covered("failures", "verified_bytes")):
        checks += [
            question(_sign_of_life(traffic[name]), name, at_least=1) for name in checked if name not in may_starve
        ]
    if needs_fault and not covered("injected_faults"):
        checks.append(question("injected_faults", at_least=1))
    return checks + none_of(
        "hangs", covered("hangs") | {each.selection.of for each in stated if _asks_for_a_hang(each)}
    )


def _sign_of_life(traffic: PlannedTraffic) -> str:
    """A job in one server sends nothing, and one whose step outlasts the drill has shown nothing."""
    return "steps" if isinstance(traffic.load, Training) else "verified_bytes"


def _asks_for_a_hang(question: Question) -> bool:
    if question.metric in _SIGNS_OF_A_HANG:
        return bool(question.at_least) and question.baseline is None
    return question.metric == "verified_bytes" and question.at_most == 0
