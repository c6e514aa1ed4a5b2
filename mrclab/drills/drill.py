"""Reads a drill, and checks all of it against its fabric before anything is built."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from random import Random
from typing import Annotated, Any, TypeVar

from mrclab.drills.actions import Undo
from mrclab.drills.expectations import Expectation, Report, implied_checks
from mrclab.drills.fault_rates import FaultRate
from mrclab.drills.plan import PlannedDenial, PlannedEvent, PlannedFault, PlannedTraffic
from mrclab.drills.scope import DrillEntry, Scope, printable, text, time_text
from mrclab.drills.timeline import ACTIONS, resolve
from mrclab.drills.traffic import KINDS
from mrclab.errors import BadInput, suggest
from mrclab.jobs.training import Training
from mrclab.model.designs import parse_design
from mrclab.model.faults import Fault
from mrclab.model.layout import Layout, layout_of
from mrclab.model.topology import Topology
from mrclab.model.topology_file import TopologySource, load_topology, topology_of
from mrclab.reading.documents import Document, read_document
from mrclab.reading.fields import Several, choice, count, format_version, switch
from mrclab.reading.shipped import find_file
from mrclab.results.questions import Question, Selection
from mrclab.results.wording import as_yaml

MAX_DURATION_S = 10 * 365 * 86_400.0
MAX_SLOWDOWN = 1000
MAX_SEED = (1 << 63) - 1
_MONTH_METRICS = ("network_cost", "effective_time", "restarts")  # reported of a month that asks for nothing
_DESIGNS = Several(lambda word: parse_design(word).name, "the designs for mrclab compare, like [mrc, roce-16qp]")

DrillSource = str | Path | Mapping[str, object]
E = TypeVar("E", bound=DrillEntry)


_LEFT_OUT = {
    "faults": ("fault", "random", "failures", "replay", "heal"),
    "denials": ("deny", "allow"),
    "maps": ("map",),
}
_WITHOUT = Several(choice(*_LEFT_OUT).parse, f"what to leave out of the timeline: {', '.join(_LEFT_OUT)}")


@dataclass(frozen=True, kw_only=True)
class DrillControl(DrillEntry):
    """A change under which the drill must fail, which shows that its checks can tell."""

    set: Any = None
    traffic: Any = None
    without: Annotated[tuple[str, ...], _WITHOUT] = ()
    timeline: Any = None


@dataclass(frozen=True, kw_only=True)
class DrillFile(DrillEntry):
    """Traffic, a timeline of faults, and what is expected to hold."""

    version: Annotated[int, format_version(1)] = 1
    claim: Annotated[str, text("what the drill shows, in a sentence")] = ""
    published: Annotated[str | None, text("a related published result, and its source")] = None
    topology: Any = "default"
    set: Any = None
    seed: Annotated[int, count(0, MAX_SEED, "for data, the choice of EVs and random faults")] = 1
    duration: Annotated[str, time_text("how long the drill runs")]
    end_early: Annotated[bool, switch("whether it ends as soon as all traffic has")] = False
    compare: Annotated[tuple[str, ...], _DESIGNS] = ()
    traffic: Any = None
    timeline: Any = None
    expect: Any = None
    report: Any = None
    control: DrillControl | None = None


@dataclass(frozen=True, kw_only=True)
class Drill:
    """A checked drill, as plain data. Its topology is already slowed, and so are its times."""

    name: str
    path: Path | None
    claim: str
    published: str | None
    topology: Topology
    slowdown: float
    own_slowdown: float = 1  # the part of that which nobody asked for, since the file is at real scale
    seed: int
    duration_s: float
    traffic: list[PlannedTraffic]
    timeline: list[PlannedEvent]
    rates: tuple[FaultRate, ...] = ()  # the rest of the timeline, which has not been drawn yet
    expectations: list[Question]
    stated: int  # how many of those the file has. The rest are implied
    reports: list[Question]
    end_early: bool = False
    compare: tuple[str, ...] = ()
    has_control: bool = False
    changes: tuple[str, ...] = ()  # to the file, for its reports to name: like `retire=false`

    @property
    def layout(self) -> Layout:
        return layout_of(self.topology)

    @property
    def needs_linux(self) -> str | None:
        """What of it only the kernel engine can run."""
        return "TCP traffic" if any(traffic.transport == "tcp" for traffic in self.traffic) else None

    @property
    def on_real_timers(self) -> bool:
        """Whether timers that slow motion does not reach have a say in its times."""
        return self.needs_linux is not None or self.topology.has_two_clocks

    @property
    def selections(self) -> list[Selection]:
        """All that its figures are about."""
        watched = [each.when.question for each in self.reactions if each.when]
        return [each for question in (*self.expectations, *self.reports, *watched) for each in question.selections]

    @property
    def reactions(self) -> list[PlannedDenial]:
        return [event for event in self.timeline if isinstance(event, PlannedDenial) and event.when]

    @property
    def trainings(self) -> dict[str, Training]:
        """Its jobs and traces, by name."""
        return {each.name: each.load for each in self.traffic if isinstance(each.load, Training)}

    @property
    def denials(self) -> list[str]:
        return [event.target for event in self.timeline if isinstance(event, PlannedDenial)]

    @property
    def faults(self) -> list[Fault]:
        return [event.fault for event in self.timeline if isinstance(event, PlannedFault)]

    @property
    def fault_kinds(self) -> set[str]:
        return {*(fault.kind for fault in self.faults), *(rate.kind for rate in self.rates)}

    @property
    def is_month(self) -> bool:
        """Whether its jobs checkpoint and restart, for however long. Their steps are then not played one by one."""
        return any(load.recovery for load in self.trainings.values())


def check_slowdown(slowdown: float) -> None:
    if not 1 <= slowdown <= MAX_SLOWDOWN:
        raise BadInput(f"a slowdown of {slowdown:g} is out of range; give 1 to {MAX_SLOWDOWN}")


def load_drill(
    source: DrillSource,
    *,
    topology: TopologySource | None = None,
    settings: Mapping[str, object] | None = None,
    traffic: Mapping[str, object] | None = None,
    timeline: Mapping[str, object] | None = None,
    seed: int | None = None,
    slowdown: float = 1,
    running: Topology | None = None,
    control: bool = False,
    for_packets: bool = True,
) -> Drill:
    """Read a shipped name, a path, or a mapping with the keys of a file.

    `topology` takes the place of the drill's own, and the drill's `set` and then `settings` are laid over it.
    `traffic` is laid over every traffic entry, like `{"transport": "roce"}`; None removes a key.
    `timeline` is likewise laid over the timeline's entries that take each key, or as `NAME.KEY` over one of them.
    `running` is the topology of a lab that is up. It is taken as it is, as if it had been slowed already.
    With `control`, the result is the drill's control: the variant of it that must fail.
    A file at real scale is put into slow motion, unless `for_packets` is False, as for the flow engine.
    """
    check_slowdown(slowdown)
    if isinstance(source, Mapping):
        path, document = None, Document("drill", dict(source))
    else:
        document = read_document(path := find_file(source, "drills", "drill"))
    file = document.validate(DrillFile)
    change = _control(document, file) if control else DrillControl()
    if running is not None and change.set:
        raise document.error(["control", "set"], "this control changes the fabric, so it needs a lab of its own")
    folder = path.parent if path else Path()
    fabric = _topology(document, file, change, folder, topology, settings or {})
    if slowdown != 1 and (running or fabric).link_rate_bps is None:
        raise BadInput(f"{document.source}: unlimited links cannot be slowed down; set link_rate")
    own_slowdown = fabric.needed_slowdown if for_packets else 1
    slowdown *= own_slowdown
    seed = file.seed if seed is None else seed
    scope = Scope(document, layout_of(running or fabric.slowed(slowdown)), slowdown, seed, math.inf, folder=folder)
    scope = replace(scope, duration_s=scope.length(file.duration, "duration"))
    if scope.duration_s > MAX_DURATION_S * own_slowdown:
        raise scope.error("a drill runs for 10 years at most", "duration")
    planned = _traffic(scope, {**(change.traffic or {}), **(traffic or {})})
    events, rates = _timeline(replace(scope, traffic=planned), change, timeline or {})
    expectations = [_part(each).validate(Expectation).plan(each, planned) for each in _entries(scope, "expect")]
    may_miss_faults = file.end_early and any(isinstance(event, PlannedFault | FaultRate) for event in (*events, *rates))
    drill = Drill(
        name=(printable(path.stem) if path else "drill") + "-control" * control,
        path=path,
        claim=file.claim,
        published=file.published,
        topology=scope.layout.topology,
        slowdown=slowdown,
        own_slowdown=own_slowdown,
        seed=seed,
        duration_s=scope.duration_s,
        traffic=list(planned.values()),
        timeline=events,
        rates=rates,
        has_control=file.control is not None,
        changes=_changes(change, {**(settings or {}), **(traffic or {}), **(timeline or {})}),
        end_early=file.end_early,
        compare=file.compare,
        stated=len(expectations),
        expectations=expectations + implied_checks(expectations, planned, scope.duration_s, may_miss_faults),
        reports=[_part(each).validate(Report).plan(each, planned) for each in _entries(scope, "report")],
    )
    if drill.is_month and not (drill.reports or any(each.metric in _MONTH_METRICS for each in expectations)):
        whole = Selection(None, None, (0.0, drill.duration_s))
        return replace(drill, reports=[Question(metric, whole) for metric in _MONTH_METRICS])
    return drill


def _changes(control: DrillControl, given: Mapping[str, object]) -> tuple[str, ...]:
    keys = {**(control.set or {}), **(control.traffic or {}), **given}
    keys |= {"without": "+".join(control.without)} if control.without else {}
    return tuple(printable(f"{key}={as_yaml(value)}") for key, value in keys.items())


def _topology(
    document: Document,
    file: DrillFile,
    control: DrillControl,
    folder: Path,
    instead: TopologySource | None,
    settings: Mapping[str, object],
) -> Topology:
    own = file.set or {}
    if not isinstance(own, dict):
        raise document.error(["set"], "set: expected keys with values, like {link_rate: 20mbit}")
    if instead is not None:
        base = Document("topology", load_topology(instead).settings())
    elif isinstance(file.topology, dict):
        base = document.part("topology")
    elif isinstance(file.topology, str):
        try:
            base = read_document(find_file(file.topology.strip(), "topologies", "topology", folder))
        except BadInput as error:
            raise document.error(["topology"], str(error)) from None
    else:
        raise document.error(["topology"], "topology: needs a shipped name, a path, or a topology's keys")
    origins = {key: str(document.error(["set", key], "")).removesuffix(": ") for key in own}
    origins |= {key: str(document.error(["control", "set", key], "")).removesuffix(": ") for key in control.set or {}}
    return topology_of(base, {**own, **(control.set or {})}, origins, settings)


def _traffic(scope: Scope, overrides: Mapping[str, object]) -> dict[str, PlannedTraffic]:
    """An override goes to the entries that take its key. If none does, it goes to all, and is refused."""
    planned: dict[str, PlannedTraffic] = {}
    taken = set[str]().union(*(_keys_of(each, KINDS) for each in _entries(scope, "traffic")))
    for number, each in enumerate(_entries(scope, "traffic"), 1):
        foreign = taken - _keys_of(each, KINDS)
        entry = _tagged(
            each, KINDS, "traffic", {key: overrides[key] for key in overrides if key.partition(".")[0] not in foreign}
        )
        name = entry.name or (f"{entry.key}{number}" if entry.key in planned else entry.key)
        if name in planned:
            raise each.error(f"two traffic entries are named '{name}'", "name")
        window, qp = entry.window(each), entry.qp_choice(each)
        planned[name] = PlannedTraffic(name, entry.key, *window, qp, entry.plan(each, _rng(each)))
    lasting = [isinstance(each.load, Training) and bool(each.load.recovery) for each in planned.values()]
    if any(lasting) and not all(lasting):
        message = "beside a job that has checkpoint or restart, all traffic must be such jobs, without iterations"
        raise scope.error(message, "traffic", lasting.index(False))
    if not planned and not scope.document.data.get("expect"):
        raise scope.error("this drill would check nothing; give it traffic, like [{write: [h0, h1]}]", "traffic")
    return planned


def _keys_of(scope: Scope, table: Mapping[str, type[DrillEntry]]) -> set[str]:
    """Those that an entry may have."""
    tags = table.keys() & data.keys() if isinstance(data := _part(scope).data, dict) else ()
    return {field.name.removesuffix("_") for tag in tags for field in fields(table[tag])}


def _timeline(
    scope: Scope, control: DrillControl, overrides: Mapping[str, object]
) -> tuple[list[PlannedEvent], tuple[FaultRate, ...]]:
    entries: list[tuple[Scope, PlannedEvent | Undo]] = []
    seen, rates, unused = Counter[str](), list[FaultRate](), {*overrides}
    added = [scope.inside("control", "timeline", index) for index in range(len(control.timeline or ()))]
    left_out = {key for word in control.without for key in _LEFT_OUT[word]}
    for each in (*_entries(scope, "timeline"), *added):
        own = _meant_for(each, overrides)
        action = _tagged(each, ACTIONS, "timeline", {own[key]: overrides[key] for key in own})
        # Counted among its own kind, so that leaving out the denials still draws the same faults.
        rng, unused = _rng(scope.inside("timeline", seen[action.key])), unused - own.keys()
        for event in action.plan(each, rng) if action.key not in left_out or each in added else ():
            if isinstance(event, FaultRate):
                rates.append(event)
            else:
                entries.append((each, event))
        seen[action.key] += 1
    if unused:
        advice = "give a key that one takes, or an entry's name and its key, like timeline.flaps.mtbf"
        raise BadInput(f"no entry of the timeline takes '{min(unused)}'; {advice}")
    return resolve(entries), tuple(rates)


def _meant_for(scope: Scope, overrides: Mapping[str, object]) -> dict[str, str]:
    """Of a timeline's overrides, each that this entry takes, and its key there."""
    taken = _keys_of(scope, ACTIONS) if overrides else set()
    prefix = f"{_part(scope).data.get('name')}." if taken else ""
    return {key: own for key in overrides if (own := key.removeprefix(prefix)).partition(".")[0] in taken}


def _control(document: Document, file: DrillFile) -> DrillControl:
    if file.control is None:
        raise document.error([], "this drill has no control; add one, like 'control: {without: faults}'")
    for key, kind in (("set", dict), ("traffic", dict), ("timeline", list)):
        if not isinstance(getattr(file.control, key) or kind(), kind):
            shape = "a list of entries, as under timeline" if kind is list else "keys with values"
            raise document.error(["control", key], f"{key}: expected {shape}")
    if file.control == DrillControl():
        raise document.error(["control"], "control: changes nothing; give it set, traffic, without or timeline")
    return file.control


def _rng(scope: Scope) -> Random:
    """One for each entry, so that changing one entry does not change what another draws."""
    return Random(f"{scope.seed} {scope.location}")


def _entries(scope: Scope, key: str) -> list[Scope]:
    entries = scope.document.data.get(key) or []
    if not isinstance(entries, list):
        raise scope.error(f"{key}: expected a list, with '- ' before each entry", key)
    return [scope.inside(key, index) for index in range(len(entries))]


def _part(scope: Scope) -> Document:
    part = scope.document.part(*scope.location)
    if not part.lines:  # from a mapping, or through a YAML merge
        part.source += f": {scope.location[-2]}[{scope.location[-1]}]"
    return part


def _tagged(scope: Scope, table: Mapping[str, type[E]], what: str, overrides: Mapping[str, object] = {}) -> E:
    """An entry whose kind is given by which of the table's keys it has."""
    part = _part(scope)
    if not isinstance(part.data, dict):
        raise scope.error(f"{what}: each entry needs keys with values, like 'key: value'")
    tags = [key for key in part.data if key in table]
    if len(tags) > 1:
        raise scope.error(f"'{tags[0]}' and '{tags[1]}' are in one entry; give each its own, after '- '", tags[1])
    if not tags:
        known = {field.name.removesuffix("_") for kind in table.values() for field in fields(kind)}
        if unknown := [key for key in part.data if key not in known]:
            raise scope.error(f"unknown key '{unknown[0]}'; {suggest(unknown[0], table)}", unknown[0])
        raise scope.error(f"a {what} entry needs one of these keys: {', '.join(table)}")
    for key, value in overrides.items():
        part.data = _with_key(part.data, key.split("."), value)
    return part.validate(table[tags[0]])


def _with_key(data: object, path: list[str], value: object) -> dict[str, object]:
    """A copy in which a key like `job.dp` has that value. None removes it."""
    keys, (first, *rest) = {**data} if isinstance(data, dict) else {} if data is None else {"name": data}, path
    keys[first] = _with_key(keys.get(first), rest, value) if rest else value
    return {key: each for key, each in keys.items() if key != first or each is not None}
