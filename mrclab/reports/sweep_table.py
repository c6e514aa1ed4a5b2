"""The table of a sweep or a comparison: a row for each point, with the spread over its seeds."""

import statistics
from collections import Counter
from collections.abc import Callable

from mrclab.results.summaries import scaled_figures
from mrclab.results.sweep import Sweep, SweepRun
from mrclab.results.units import show_share
from mrclab.units import format_time
from nic_agent.additions import additions_in_words


def table_of(sweep: Sweep) -> tuple[list[str], list[list[str]]]:
    """Return the headings and the rows."""
    groups = [*sweep.by_point.values()]
    columns = [(key, [runs[0].point[key] for runs in groups]) for key in sweep.axes]
    if any(run.result.capacity_left not in (None, 1) for run in sweep.runs):
        columns.append(
            ("capacity left", [_range(runs, lambda r: r.result.capacity_left, show_share) for runs in groups])
        )
    columns += [(each.heading, [each.in_words(each.spread(runs)) for runs in groups]) for each in scaled_figures(sweep)]
    shared = [_range(runs, lambda run: run.busiest_link_flows, "{:g}".format) for runs in groups]
    columns += [("most flows on a link", shared)] * bool({*shared} - {"-"})
    additions = [additions_in_words(runs[0].result.additions or []) for runs in groups]
    if len({text for text, runs in zip(additions, groups, strict=True) if runs[0].design.transport == "mrc"}) > 1:
        columns.append(("additions", additions))
    doubted = [sum(bool(run.limits) for run in runs) for runs in groups]
    if any(doubted):
        cells = [f"in {count} of {len(runs)}" if count else "-" for count, runs in zip(doubted, groups, strict=True)]
        columns.append(("beyond the model", cells))
    columns.append(("traffic", [*map(_outcome, groups)]))
    return [heading for heading, _ in columns], [*map(list, zip(*(cells for _, cells in columns), strict=True))]


def _range(runs: list[SweepRun], fact: Callable[[SweepRun], float | None], show: Callable[[float], str]) -> str:
    """Of a fact about the runs, which has no better side."""
    if not (values := [value for run in runs if (value := fact(run)) is not None]):
        return "-"
    low, high = show(min(values)), show(max(values))
    return show(statistics.median(values)) + f" ({low} to {high})" * (low != high)


def how_to_read(sweep: Sweep) -> str:
    units = {each.unit for each in scaled_figures(sweep)}
    seeds = f"A cell has the median of {sweep.seeds} seeds, and their range. A run that did not get through ranks last."
    sentences = [seeds if sweep.seeds > 1 else "There is one seed, so the spread is not known; --seeds shows it."]
    if "% of line rate" in units:
        is_drawn = any("links" in run.result.topology for run in sweep.runs)
        sentences.append(f"Rates are shares of line rate{', that of the fastest NIC' * is_drawn}.")
    if real := {"rates" if unit.startswith("Gb/s") else "times" for unit in units if unit.endswith("real scale")}:
        subject = " and ".join(sorted(real)).capitalize()
        sentences.append(f"{subject} are at real scale, which is arithmetic and no measurement of hardware.")
        rtts = {format_time(run.result.rtt_s / run.result.slow_motion) for run in sweep.runs if run.result.slow_motion}
        sentences += [f"A round trip is {rtt} there." for rtt in rtts if len(rtts) == 1 and "times" in real]
    machines = dict.fromkeys(run.result.machine for run in sweep.runs if run.result.verdict != "error")
    return " ".join([*sentences, f"The runs are from {' and '.join(machines) or f'the {sweep.engine} engine'}."])


def _failed_checks(run: SweepRun) -> list[str]:
    return [*dict.fromkeys(check.label or check.metric for check in run.result.checks if check.verdict == "fail")]


def _outcome(runs: list[SweepRun]) -> str:
    counts = Counter("inconclusive" if run.verdict == "inconclusive" else run.ending for run in runs)
    words = [word if len(counts) == 1 else f"{count} {word}" for word, count in counts.items()]
    missed = Counter(name for run in runs if not run.is_baseline for name in _failed_checks(run))
    for name, count in missed.items():
        if name not in ("failures", "hangs"):  # which the words above have told
            words.append(f"fails “{name}”" + f" in {count} of {len(runs)}" * (count < len(runs)))
    return ", ".join(words)
