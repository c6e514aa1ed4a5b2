"""What a sweep shows, in words: which design is ahead, where a figure is best, and what did not get through."""

from collections import Counter

from mrclab.results.ranking import MARGIN, Standing, beats, leaders
from mrclab.results.summaries import ScaledFigure, Spread, designs_ahead, main_figure, rivals
from mrclab.results.sweep import DESIGN, Point, Sweep, SweepRun, words_of
from mrclab.results.wording import listed, seconds
from mrclab.units import counted, format_time

LEVEL, BY_SEED = "level", "depends on the seed"
RULE = (
    f"A design beats another if it is over {MARGIN:.0%} better with every seed, or if its traffic always got through "
    "and the other's did not. A cell names the designs that nothing beats, unless that is all of them."
)
_CLAIMS = {None: "runs are missing", LEVEL: "the designs are level", BY_SEED: "no design is ahead with every seed"}
_GOT_THROUGH = ("finished", "ran to the end")


def opening(sweep: Sweep) -> str:
    main = main_figure(sweep)
    return " ".join(filter(None, (_cost_of_the_network(sweep, main) or finding(sweep, main), bad_news(sweep))))


def _cost_of_the_network(sweep: Sweep, scaled: ScaledFigure) -> str | None:
    """At the middle setting, with the spread over the seeds there, and over the settings."""
    settings, designs = sweep.settings, sweep.axes.get(DESIGN, [])
    spreads = [[scaled.spread(sweep.runs_at(each | {DESIGN: design})) for each in settings] for design in designs]
    if scaled.figure.metric != "network_cost" or not spreads or any(e.median is None for row in spreads for e in row):
        return None
    varied, clauses = [key for key, values in sweep.axes.items() if key != DESIGN and len(values) > 1], []
    for design, row in zip(designs, spreads, strict=True):
        middle, medians = row[len(row) // 2], [each.median or 0 for each in row]
        remarks = [f"{_span(scaled, middle.values)} over {sweep.seeds} seeds"] * (sweep.seeds > 1)
        remarks += (
            [f"{_span(scaled, medians)} over {listed([_axis_words(sweep, key) for key in varied])}"] if varied else []
        )
        clauses.append(f"{scaled.show(middle.median or 0)} on {design}" + f" ({'; '.join(remarks)})" * bool(remarks))
    where = f"With {words_of(settings[len(settings) // 2]).replace('timeline.', '')}, in" if varied else "In"
    duration = format_time(sweep.runs[0].result.duration_s)
    return f"{where} {duration} the share of its time that training loses to the network is {listed(clauses, most=99)}."


def _span(scaled: ScaledFigure, values: list[float]) -> str:
    return " to ".join(dict.fromkeys(scaled.number(pick(values)) for pick in (min, max))) + scaled.suffix


def _axis_words(sweep: Sweep, key: str) -> str:
    return f"{key.rpartition('.')[2]} from {sweep.axes[key][0]} to {sweep.axes[key][-1]}"


def ahead(sweep: Sweep, scaled: ScaledFigure, setting: Point) -> str | None:
    if (found := designs_ahead(sweep, scaled, setting)) is None:
        return None
    if len(found) < len(rivals(sweep, scaled)):
        return " and ".join(found)
    spreads = [scaled.spread(sweep.runs_at(setting | {DESIGN: design})) for design in found]
    middles = [Standing(each.median is not None, each.standing[1]) for each in spreads if each.readings]
    return BY_SEED if any(a.beats(b) for a in middles for b in middles) else LEVEL


def finding(sweep: Sweep, scaled: ScaledFigure) -> str:
    """Say what the runs show of one figure."""
    if not scaled.spread(sweep.runs).readings:
        return f"No run has given a value for “{scaled.heading}”."
    calls = Counter(ahead(sweep, scaled, each) for each in sweep.settings)
    is_about_designs = set(calls) != {None} or (DESIGN in sweep.axes and len(sweep.settings) == 1)
    return _of_designs(sweep, scaled, calls) if is_about_designs else _of_points(sweep, scaled)


def bad_news(sweep: Sweep) -> str:
    """Name the points whose traffic did not get through. Empty if there is none."""
    clauses = [clause for runs in sweep.by_point.values() if (clause := _what_went_wrong(runs))]
    return f"The traffic {listed(clauses)}." if clauses else ""


def _what_went_wrong(runs: list[SweepRun]) -> str | None:
    if not (bad := [run for run in runs if run.ending not in _GOT_THROUGH]):
        return None
    verbs = {"corrupt data": "was corrupted", "aborted": "was not judged, as the run aborted,"}
    clause = " or ".join(dict.fromkeys(verbs.get(run.ending, run.ending) for run in bad))
    if len(runs) == 1 and bad[0].trouble_s is not None:
        clause += f" at {seconds(bad[0].trouble_s)}"
    clause += f" with {words_of(runs[0].point)}" * bool(runs[0].point)
    return clause.rstrip(",") + f" in {len(bad)} of {len(runs)} seeds" * (len(runs) > 1)


def _of_designs(sweep: Sweep, scaled: ScaledFigure, calls: Counter[str | None]) -> str:
    total, clauses, values = calls.total(), list[str](), []
    for call, count in calls.most_common() if set(calls) != {None} else ():
        claim = _CLAIMS.get(call) or f"{call} {'are' if ' and ' in str(call) else 'is'} ahead"
        where = f"all {total} settings" if count == total else f"{count} of {counted(total, 'setting')}"
        clauses.append(claim if total == 1 else f"{claim} in {count if clauses else where}")
    for design in sweep.axes[DESIGN]:
        spreads = [scaled.spread(sweep.runs_at(setting | {DESIGN: design})) for setting in sweep.settings]
        if not (spreads := [each for each in spreads if each.readings]):
            continue
        spreads.sort(key=lambda each: (each.median is None, each.median or 0))
        span = " to ".join(dict.fromkeys(scaled.median_in_words(each) for each in (spreads[0], spreads[-1])))
        values.append(f"{design} has {scaled.in_words(spreads[0]) if total == 1 else span}")
    verdict = f"{', and '.join(clauses)}: " * bool(clauses)
    return f"For “{scaled.heading}”, {verdict}{', '.join(values)}."


def _of_points(sweep: Sweep, scaled: ScaledFigure) -> str:
    by_point = {words_of(runs[0].point): scaled.spread(runs) for runs in sweep.by_point.values()}
    spreads = {words: spread for words, spread in by_point.items() if spread.readings}
    best, *_, worst = [
        *(ranked := sorted(spreads, key=lambda words: spreads[words].standing, reverse=True)),
        ranked[-1],
    ]
    subject = f"The figure “{scaled.heading}”"
    if scaled.in_words(spreads[best]) == scaled.in_words(spreads[worst]):
        return f"{subject} is {scaled.in_words(spreads[best])}{' wherever it was measured' * (len(spreads) > 1)}."
    if not scaled.figure.direction:
        ends = (f"{scaled.in_words(spreads[words])} with {words}" for words in (best, worst))
        return f"{subject} goes from {' to '.join(ends)}."
    ends = (f"with {words}, which has {scaled.in_words(spreads[words])}" for words in (best, worst))
    return f"{subject} is best {', and worst '.join(ends)}. {_beyond_the_seeds(spreads, best, worst)}"


def _beyond_the_seeds(spreads: dict[str, Spread], best: str, worst: str) -> str:
    seeds = len(spreads[best].readings)
    if seeds == 1 or len(spreads[worst].readings) != seeds:
        return "It takes more seeds to tell whether that gap is chance."
    standings = {words: [each.standing for each in own.readings] for words, own in spreads.items()}
    if not beats(standings[best], standings[worst]):
        return f"That gap is within the spread of the seeds: it is not over {MARGIN:.0%} with each of them."
    close = [words for words, own in standings.items() if words != best and len(own) == seeds]
    close = [words for words in close if words in leaders({each: standings[each] for each in (best, words)})]
    return "That gap is beyond the seeds" + (f", but the lead over {listed(close)} is not." if close else ".")
