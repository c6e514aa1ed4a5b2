"""Results as tables for pandas, at real scale."""

import itertools
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mrclab.errors import BadInput, Unsupported
from mrclab.results.month_series import USES
from mrclab.results.result import DrillResult
from mrclab.results.stored import INDEXES, load_result, read_stored, result_from

if TYPE_CHECKING:
    from pandas import DataFrame

Rows = Iterator[dict[str, Any]]
_SUMMARIES = ("sweep.json", "comparison.json")
_FIGURE_KEYS = ("metric", "label", "of", "target", "percentile", "unit", "unfinished", "caveat")


def load_tables(source: DrillResult | Path | str) -> dict[str, "DataFrame"]:
    """The tables of a result, of its file, or of the folder that `drill`, `sweep` or `compare` wrote.

    Each row begins with what tells its run from the others. Columns that end in `_s` and `_bps` are at real scale.
    """
    try:
        import pandas as pd
    except ImportError:
        raise Unsupported("tables need pandas; install it with: pip install 'mrclab[pandas]'") from None
    parts: dict[str, list[DataFrame]] = {name: [] for name in _TABLES}
    for point, result in _runs(source):
        clock = "real_time" if _is_on_real_timers(result) else "slow_motion"
        keys = {"drill": result.name, "engine": result.engine, **point, "seed": result.seed, "clock": clock}
        for name, rows in _TABLES.items():
            if len(table := pd.DataFrame(rows(result))):
                for column in table:
                    if unit := re.search("_(s|bps)$", column):
                        table[column] = table[column].astype(float) * _scale(result, unit[1])
                own = table.drop(columns=[*keys], errors="ignore")
                parts[name].append(pd.concat([pd.DataFrame(keys, table.index), own], axis=1))
    return {name: pd.concat(each, ignore_index=True) if each else pd.DataFrame() for name, each in parts.items()}


def _runs(source: DrillResult | Path | str) -> Iterator[tuple[dict[str, str], DrillResult]]:
    if isinstance(source, DrillResult):
        yield {}, source
        return
    if (path := Path(source)).is_dir():
        files = [path / name for name in _SUMMARIES if (path / name).is_file()]
        if not (files := files or sorted(set(path.glob("*.json")) - {path / name for name in INDEXES})):
            raise BadInput(f"{path} holds no results; give a folder that --out of drill, sweep or compare named")
        yield from itertools.chain.from_iterable(map(_runs, files))
        return
    if not (isinstance(data := read_stored(path), dict) and isinstance(data.get("drills"), list)):
        yield {}, result_from(data, path)
        return
    for run in data["drills"]:
        result = result_from(run, path)
        if run.get("file") and (file := path.parent / run["file"]).is_file():
            result.series = load_result(file).series
        yield run.get("point", {}), result


def _is_on_real_timers(result: DrillResult) -> bool:
    """Slow motion does not reach those of BGP and TCP, so such a run's times stay as they were measured."""
    has_tcp = any(each.transport == "tcp" for each in result.series.traffic)
    return has_tcp or result.layout.topology.has_two_clocks


def _scale(result: DrillResult, unit: str) -> float:
    factor = result.slow_motion or 1
    return factor if unit == "bps" else 1 / factor if unit == "s" and not _is_on_real_timers(result) else 1


def _runs_own(result: DrillResult) -> Rows:
    yield {key: getattr(result, key) for key in ("verdict", "duration_s", "line_rate_bps", "slow_motion")}


def _figures(result: DrillResult) -> Rows:
    for figure in result.figures:
        row = {key: getattr(figure, key) for key in _FIGURE_KEYS} | {"verdict": getattr(figure, "verdict", None)}
        for key in ("measured", "at_least", "at_most"):
            value = getattr(figure, key, None)
            row[key] = float("nan") if value is None else value * _scale(result, figure.unit)
        yield row | dict(zip(("start_s", "end_s"), figure.during_s, strict=True))


def _goodput(result: DrillResult) -> Rows:
    for traffic in result.series.traffic:
        series = [(flow.source, flow.destination, flow.time_s, flow.counters["placed_bytes"]) for flow in traffic.flows]
        series += [("all", "all", traffic.rates.time_s, traffic.rates.placed_bytes)] if traffic.rates else []
        for source, destination, times, totals in series:
            pair = {"of": traffic.name, "source": source, "destination": destination}
            for (start_s, before), (end_s, after) in itertools.pairwise(zip(times, totals, strict=True)):
                if end_s > start_s:
                    rate_bps = 8 * (after - before) / (end_s - start_s)
                    yield pair | {"start_s": start_s, "end_s": end_s, "goodput_bps": rate_bps}


def _steps(result: DrillResult) -> Rows:
    for traffic in result.series.traffic:
        for step in traffic.steps:
            row = {key: getattr(step, key) for key in ("start_s", "end_s", "bus_bandwidth_bps", "compute_s")}
            yield {"of": traffic.name, **row} | {f"{part}_s": time_s for part, time_s in step.parts.items()}


def _flows(result: DrillResult) -> Rows:
    for traffic in result.series.traffic:
        for flow in traffic.all_flow_records():
            yield {"of": traffic.name} | {key: getattr(flow, key) for key in flow.__dataclass_fields__}


def _events(result: DrillResult) -> Rows:
    for event in result.events:
        yield {key: getattr(event, key) for key in ("time_s", "end_s", "action", "kind", "target", "text")}


def _ports(result: DrillResult) -> Rows:
    for target, ports in result.series.ports.items():
        for place, time_s in enumerate(ports.time_s):
            yield {"target": target, "time_s": time_s} | {key: totals[place] for key, totals in ports.counters.items()}


def _account(result: DrillResult) -> Rows:
    for traffic in result.series.traffic:
        if month := traffic.month:
            for span, seconds in zip(itertools.pairwise(month.edges_s), month.seconds.array.T.tolist(), strict=True):
                uses = {f"{use}_s": time_s for use, time_s in zip(USES, seconds, strict=True)}
                yield {"of": traffic.name, "start_s": span[0], "end_s": span[1], **uses}


_TABLES: dict[str, Callable[[DrillResult], Rows]] = {
    "runs": _runs_own,
    "figures": _figures,
    "goodput": _goodput,
    "steps": _steps,
    "flows": _flows,
    "events": _events,
    "ports": _ports,
    "account": _account,
}
