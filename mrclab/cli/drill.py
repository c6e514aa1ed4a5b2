"""`drill`, `report` and `schema`."""

import gc
from collections.abc import Callable, Generator
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from mrclab.cli import output
from mrclab.cli.lifecycle import warn_of_orphans
from mrclab.cli.options import AnyEngine, Dataplane, Json, OtherTopology, Plugins, Settings
from mrclab.cli.progress import ProgressView
from mrclab.errors import BadInput, LabError, suggest
from mrclab.reading.shipped import data_folder, full_size_drills, shipped_names
from mrclab.units import format_time
from nic_agent.additions import additions_in_words

if TYPE_CHECKING:
    from mrclab.drills import Drill
    from mrclab.lab import Lab
    from mrclab.reports.folder import ResultFolder
    from mrclab.results.result import DrillResult
    from mrclab.studies.retries import NextDrill

    Results = Generator[tuple[int, DrillResult], None, None]  # as they end, each with its drill's index

DEFAULT_FOLDER = Path("mrclab-results")
MAX_RETRIES = 10
_COLOURS = {"pass": "green", "fail": "red", "error": "red", "inconclusive": "yellow"}


def drill(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="NAME|FILE|DIR...", help="Shipped drills, files or folders.", show_default=False),
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Run every shipped drill.")] = False,
    listing: Annotated[bool, typer.Option("--list", help="List the shipped drills, or the named ones.")] = False,
    only_check: Annotated[bool, typer.Option("--check", help="Check the files, and run nothing.")] = False,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help=f"Write JSON, JUnit XML and HTML here.  [with --all: {DEFAULT_FOLDER}]"),
    ] = None,
    on: Annotated[str | None, typer.Option(metavar="LAB", help="Use this running lab, and heal it afterwards.")] = None,
    slowdown: Annotated[float, typer.Option(metavar="N", help="Divide rates and multiply times by this.")] = 1,
    seed: Annotated[int | None, typer.Option(metavar="N", min=0, help="Use this seed, not the drill's.")] = None,
    topology: OtherTopology = None,
    settings: Settings = None,
    plugins: Plugins = None,
    dataplane: Dataplane = "auto",
    engine: AnyEngine = "kernel",
    control: Annotated[bool, typer.Option("--control", help="Run each drill's control, which should fail.")] = False,
    capture: Annotated[
        list[str] | None, typer.Option(metavar="LINK", help="Write this link's frames to a pcap in --out; repeatable.")
    ] = None,
    retry: Annotated[
        int,
        typer.Option(
            metavar="N",
            min=0,
            max=MAX_RETRIES,
            help="Repeat an inconclusive run at the advised slowdown, up to N times.",
        ),
    ] = 0,
    jobs: Annotated[int, typer.Option(metavar="N", min=1, help="Drills at a time, in virtual time.")] = 1,
    as_json: Json = False,
) -> None:
    """Does it hold? Run traffic through scripted faults, and judge the outcome.

    The exit status is 0 if every drill passes, 1 if one fails or aborts, and 4 if the machine did not keep up.
    """
    from mrclab.drills import load_drill
    from mrclab.drills.runner import GC_THRESHOLD, check_machine
    from mrclab.drills.scope import printable
    from mrclab.engines.choice import traits_of
    from mrclab.lab import Lab
    from mrclab.model.topology_file import parse_settings
    from mrclab.studies.pool import RunOptions
    from mrclab.studies.suite import drills_named

    names = [source for name in names or () for source in drills_named(name)]
    traits = traits_of(engine)
    usual = [*shipped_names("drills"), *([] if traits.moves_packets else full_size_drills())]
    sources = [*(usual if everything or (listing and not names) else []), *names]
    if not sources:
        raise BadInput("name a drill or a file, or give --all; 'mrclab drill --list' shows the shipped ones")
    if on is not None and (topology or settings or dataplane != "auto" or not traits.has_linux):
        raise BadInput(
            "--on takes a running lab in the kernel as it is; give --topology, --set and --dataplane to 'mrclab up'"
        )
    if on is not None and retry:
        raise BadInput("--retry builds a slower lab, and --on takes one as it is; give only one of them")
    RunOptions(jobs).check(engine)
    if capture and jobs > 1:
        raise BadInput("--capture follows one drill at a time; leave --jobs out")
    if capture and not traits.moves_packets:
        raise BadInput(f"the {engine} engine has no packets to capture; use --engine virtual")
    if capture and out is None:
        raise BadInput("--capture writes into the folder of results; name one with --out")
    overrides, lab = parse_settings(settings or []), None if on is None else Lab(on)
    running = None if lab is None else lab.topology

    def load(source: str | Path, control: bool = control, slowdown: float = slowdown) -> "Drill":
        read = partial(load_drill, source, settings=overrides, seed=seed, for_packets=traits.moves_packets)
        found = read(topology=topology, slowdown=slowdown, running=running, control=control)
        given = [f"{key}={value}" for key, value in (("topology", topology), ("seed", seed)) if value is not None]
        return replace(found, changes=(*found.changes, *map(printable, given)))

    gc.set_threshold(GC_THRESHOLD)  # after the last run too, when a search would only hold up the exit
    drills = [*map(load, sources)]
    if listing or only_check:
        for source, each in zip(sources, drills, strict=True):
            if only_check and each.has_control:
                load(source, control=True)
        _list(drills, as_json)
        if listing and not (names or as_json) and traits.moves_packets:
            output.note(f"With --engine flow there are also {', '.join(full_size_drills())}.")
        return
    shipped = len(sources) - len(names)
    drills[:shipped] = _runnable(drills[:shipped], engine)
    links = [each.layout.port(link).name for each in drills for link in capture or ()]
    out = out or (DEFAULT_FOLDER if everything else None)
    _refuse_if_none_can_run(drills, lambda each: check_machine(each, engine, dataplane), engine, out)
    if lab is not None and (faults := lab.faults()):
        output.warn(f"the lab has faults already, which the drill will feel: {', '.join(map(str, faults))}")
    if lab is not None:
        warn_of_orphans(lab)

    def slower(each: "Drill", result: "DrillResult") -> "Drill | None":
        return _slower(each, result, load)

    def run(stems: list[str]) -> "Results":
        if jobs > 1:
            return _side_by_side(drills, engine, dataplane, jobs)
        captures = [{link: out / f"{stem}.{link.replace(':', '-')}.pcap" for link in links if out} for stem in stems]
        return _in_turn(drills, captures, partial(_run_one, lab, engine, dataplane), retry, slower)

    results = _record(drills, run, engine, out, as_json)
    for name in (result.name for result in results if control and result.verdict == "pass"):
        output.warn(f"{name} passed, but a control should fail; tighten the checks, or change the control")
    _conclude(results, as_json)


def report(
    paths: Annotated[
        list[Path], typer.Argument(metavar="RESULT.json|DIR...", help="What --out wrote.", show_default=False)
    ],
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write JUnit XML and HTML here.")] = None,
    as_json: Json = False,
) -> None:
    """Show the stored results of drills, or gather them under one index. The exit status is that of their run."""
    from mrclab.results.stored import INDEXES, load_result

    paths = [file for path in paths for file in _result_files(path)]
    paths = [path for path in paths if path.name not in INDEXES] or paths  # so that results/*.json works
    results = [load_result(path) for path in paths]
    if out is not None:
        from mrclab.reports.folder import ResultFolder

        for path, result in zip(paths, results, strict=True):
            if not result.series.ports and result.verdict != "error":
                raise BadInput(f"{path} has no time series to plot; give a file that 'drill --out' wrote")
        folder = ResultFolder(out)
        folder.put([(folder.stem_for(result), result) for result in results])
        output.note(f"The results are in {out / 'index.html'}.")
    for result in () if as_json else results:
        print_result(result)
    _conclude(results, as_json)


def _result_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    if not (found := sorted(path.glob("*.json"))):
        raise BadInput(f"{path} holds no results; give a folder that 'drill --out' wrote")
    return found


def schema(
    kind: Annotated[str, typer.Argument(metavar="drill|topology", help="The kind of file.")], as_json: Json = False
) -> None:
    """Print the JSON schema of drill files or of topology files, for an editor."""
    from mrclab.drills.schema import SCHEMAS

    if kind not in SCHEMAS:
        raise BadInput(f"there is no schema for '{kind}'; {suggest(kind, SCHEMAS)}")
    output.print_json(SCHEMAS[kind]())


def _list(drills: list["Drill"], as_json: bool) -> None:
    if as_json:
        keys = ("name", "claim", "published", "duration_s")
        listed = [{key: getattr(each, key) for key in keys} | {"path": str(each.path)} for each in drills]
        output.print_json({"drills": listed})
    else:
        rows = [(each.name, format_time(each.duration_s), each.claim) for each in drills]
        output.print_table(["drill", "takes", "claim"], rows, "<>")


def _record(
    drills: list["Drill"], run: Callable[[list[str]], "Results"], engine: str, out: Path | None, quiet: bool
) -> list["DrillResult"]:
    """Print and write each result as it comes. `run` is given the stem of each drill's files."""
    folder, stems = None, [each.name for each in drills]
    if out is not None:  # from the start, so that whatever ends this command leaves no earlier run's verdict standing
        unfinished = LabError("the run was interrupted before this drill had finished")
        folder, stems = _mark_not_run(out, drills, engine, [unfinished] * len(drills))
    results = {}
    with closing(run(stems)) as ended:
        for index, result in ended:
            results[index] = result
            if not quiet:
                print_result(result)
            if folder is not None:
                folder.put([(stems[index], _with_source(result, drills[index], folder))])
    if folder is not None:
        output.note(f"The results are in {folder.path / 'index.html'}.")
    return [results[index] for index in range(len(drills))]


def _mark_not_run(
    out: Path, drills: list["Drill"], engine: str, causes: list[LabError]
) -> tuple["ResultFolder", list[str]]:
    """Give each drill the verdict `error` in the folder, and return that with the stems of their files."""
    from mrclab.drills.runner import not_run
    from mrclab.reports.folder import ResultFolder  # loads matplotlib

    folder = ResultFolder(out)
    if removed := folder.set_aside_removed({each.path.parent for each in drills if each.path}):
        output.note(f"These drills are gone, so their results are now in {removed[1]}: {', '.join(removed[0])}")
    results = [_with_source(not_run(d, engine, why), d, folder) for d, why in zip(drills, causes, strict=True)]
    stems = [*map(folder.stem_for, results)]
    folder.put([*zip(stems, results, strict=True)])
    return folder, stems


def _with_source(result: "DrillResult", drill: "Drill", folder: "ResultFolder") -> "DrillResult":
    if drill.path is None or data_folder("drills") in drill.path.parents:
        return result
    return replace(result, source=folder.source_of(drill.path))


def _in_turn(
    drills: list["Drill"],
    captures: list[dict[str, Path]],
    run: Callable[[dict[str, Path], "Drill"], "DrillResult"],
    retries: int,
    again: "NextDrill",
) -> "Results":
    from mrclab.studies.retries import run_with_retries

    for index, each in enumerate(drills):
        yield index, run_with_retries(each, partial(run, captures[index]), retries, again)


def _side_by_side(drills: list["Drill"], engine: str, dataplane: str, jobs: int) -> "Results":
    from mrclab.studies.pool import RunOptions, run_drills
    from mrclab.studies.store import RunStore

    with (
        TemporaryDirectory(prefix="mrclab-") as scratch,
        closing(run_drills(drills, RunStore(Path(scratch), engine, dataplane), RunOptions(jobs))) as runs,
    ):
        for run in runs:
            _announce(drills[run.index])
            yield run.index, run.result.untimed()


def _run_one(
    lab: "Lab | None", engine: str, dataplane: str, captures: dict[str, Path], drill: "Drill"
) -> "DrillResult":
    from mrclab.drills.runner import attempt, run_drill
    from nic_agent.policies.containment import diverted_output

    _announce(drill)
    with ProgressView(drill) as view, diverted_output():
        run = partial(run_drill, drill, lab, dataplane=dataplane, progress=view.show, engine=engine, captures=captures)
        return attempt(drill, engine, run)


def _announce(drill: "Drill") -> None:
    output.note(f"{drill.name} ({format_time(drill.duration_s)}){': ' if drill.claim else ''}{drill.claim}")
    if drill.own_slowdown != 1:
        output.note(f"  The file is at real scale, so it runs {drill.own_slowdown:,.0f} times slower.")


def _slower(drill: "Drill", result: "DrillResult", load: Callable[..., "Drill"]) -> "Drill | None":
    """Return the drill at the slowdown that its inconclusive run advises, if it can go that slowly."""
    slowdown, cause = result.suggested_slowdown or 0, "; ".join(result.warnings)
    if drill.path is None or slowdown * drill.own_slowdown <= drill.slowdown:
        return None
    try:
        slower = load(drill.path, slowdown=slowdown)
    except BadInput as error:
        output.note(f"{drill.name} cannot be repeated with --slowdown {slowdown:g}: {error}")
        return None
    output.note(f"{drill.name} was inconclusive ({cause}), so it is repeated with --slowdown {slowdown:g}.")
    return slower


def _refuse_if_none_can_run(
    drills: list["Drill"], check: Callable[["Drill"], None], engine: str, out: Path | None
) -> None:
    """As without root. That takes one line to say, but a folder that was used before must still lose its verdicts."""
    refusals = []
    for each in drills:
        try:
            return check(each)
        except LabError as error:
            refusals.append(error)
    if out is not None and out.is_dir():
        with suppress(LabError, OSError):  # the refusal is the better message
            _mark_not_run(out, drills, engine, refusals)
    raise refusals[0]


def _runnable(drills: list["Drill"], engine: str) -> list["Drill"]:
    """Of the shipped drills, those that this engine has the means for."""
    from mrclab.drills.runner import lacking

    causes = [lacking(each, engine) for each in drills]
    for each, cause in zip(drills, causes, strict=True):
        if cause:
            output.note(f"{each.name} is left out: {cause}.")
    return [each for each, cause in zip(drills, causes, strict=True) if not cause]


def _conclude(results: list["DrillResult"], as_json: bool) -> NoReturn:
    from mrclab.reports.text import explanation
    from mrclab.results.result import exit_status, summary

    whole = summary(results)
    if as_json:
        output.print_json(whole)
        for result in results:
            for line in explanation(result) if result.verdict != "pass" else ():
                output.note(f"{result.name}: {line}")
    elif len(results) > 1:
        for verdict, colour in _COLOURS.items():
            if names := [result.name for result in results if result.verdict == verdict]:
                print(f"{output.styled(verdict, colour)} ({len(names)} of {len(results)}): {', '.join(names)}")
    raise typer.Exit(exit_status(whole["verdict"], results))


def print_result(result: "DrillResult") -> None:
    from mrclab.reports.text import check_line, doubts, with_caveat

    for check in result.checks:
        word = {"pass": "ok", "fail": "FAIL", "inconclusive": "?", "not measured": "-"}[check.verdict]
        print(f"  {output.styled(f'{word:4}', _COLOURS.get(check.verdict, 'yellow'))}  {check_line(check)}")
    for measurement in result.measurements:
        print(f"{'':8}{measurement.subject}: {with_caveat(measurement)}")
    if result.additions is not None and any(each.transport == "mrc" for each in result.series.traffic):
        print(f"{'':8}additions to the published MRC: {additions_in_words(result.additions)}")
    for note in result.notes:
        print(f"{'':8}{note}")
    if result.verdict == "error":
        output.note(f"mrclab: {result.name} did not run to its end: {' '.join(result.errors)}")
    for line in [] if result.verdict == "error" else [*result.errors, *doubts(result)]:
        print(f"  {line}")
    print(f"{result.name}: {output.styled(result.verdict, _COLOURS[result.verdict])}\n", flush=True)
