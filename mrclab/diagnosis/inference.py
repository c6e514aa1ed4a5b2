"""From one plane's answers to its findings. Pure: it sends nothing and knows only the plan."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mrclab.diagnosis.findings import KINDS, Finding
from mrclab.diagnosis.loops import Floats, Mask, PlaneLoops
from mrclab.diagnosis.losses import LossModel
from mrclab.diagnosis.outages import find_outages, steady_since
from mrclab.diagnosis.trains import Trains
from mrclab.model.units import counted, format_rate, format_time

_MIN_TIMED_ANSWERS = 8


@dataclass
class Answers:
    plane: PlaneLoops
    sent: Floats  # by loop and round
    answered: Floats
    quickest_s: Floats  # by loop; infinite if nothing came back
    trains: Trains | None = None


def infer(answers: Answers, prompt_s: float) -> tuple[list[Finding], dict[str, str]]:
    """The findings, and the parts that could not be observed. A well loop's best time is under `prompt_s`."""
    plane, sent, answered = answers.plane, answers.sent.copy(), answers.answered.copy()
    found = list(_narrow(answers))
    found += _delayed(answers, prompt_s, _loops_across(plane, found))
    # What is still queued at a slow part is late, not lost.
    for row in np.flatnonzero(_loops_across(plane, found) & answered.any(axis=1)):
        last = np.flatnonzero(answered[row])[-1]
        sent[row, last:] = answered[row, last:]
    found += _too_small(answers)
    for outages in find_outages(plane, sent, answered):
        kind, detail = "dead", "it went silent while it was being probed"
        if outages.came_back:
            kind, detail = "flapping", f"{counted(outages.count, 'outage')}, {outages.dark.mean():.0%} of the time"
        found.append(_finding(plane, outages.column, outages.rivals, kind, detail, outages=outages.count))
        sent[plane.crosses[:, outages.column]] = answered[plane.crosses[:, outages.column]] = 0
    since = steady_since(sent, answered)
    model = LossModel(plane, sent[:, since:].sum(axis=1), answered[:, since:].sum(axis=1))
    for column in model.best.attenuations:
        loss = model.loss(column)
        kind, detail = ("dead", "no probe gets through") if loss == 1 else ("lossy", f"it loses {loss:.1%}")
        found.append(_finding(plane, column, model.rivals(column), kind, detail, loss=loss))
    findings = _one_for_each_target(found)
    return findings, _unobserved(answers, model.observed(), findings)


def _narrow(answers: Answers) -> Iterator[Finding]:
    if (trains := answers.trains) is None:
        return
    plane, rates_bps, fast = answers.plane, trains.rates_bps(), trains.fast()
    slow = ~np.isnan(rates_bps) & ~fast
    for column, rivals in _cover(plane, slow, fast):
        rate_bps = float(rates_bps[slow & plane.crosses[:, column]].max())
        detail = f"it runs at {format_rate(rate_bps)}, not {format_rate(trains.gauge.link_rate_bps)}"
        yield _finding(plane, column, rivals, "slow", detail, rate_bps=rate_bps)


def _delayed(answers: Answers, prompt_s: float, explained: Mask) -> Iterator[Finding]:
    plane, prompt = answers.plane, answers.quickest_s <= prompt_s
    late = ~prompt & ~explained & (answers.answered.sum(axis=1) >= _MIN_TIMED_ANSWERS)
    usual_s = float(np.median(answers.quickest_s[prompt])) if prompt.any() else 0.0
    for column, rivals in _cover(plane, late, prompt):
        rows = late & plane.crosses[:, column]
        delay_s = float(((answers.quickest_s[rows] - usual_s) / plane.crossings[rows, column]).min())
        yield _finding(plane, column, rivals, "slow", f"it adds {format_time(delay_s)}", delay_s=delay_s)


def _too_small(answers: Answers) -> Iterator[Finding]:
    """Parts that pass every small probe and no full-size one."""
    if answers.trains is None:
        return
    heard, vanished = answers.trains.heard()
    flawless = (answers.sent == answers.answered).all(axis=1) & answers.sent.any(axis=1)
    for column, rivals in _cover(answers.plane, vanished & flawless, heard):
        if (vanished & answers.plane.crosses[:, column]).sum() > 1:
            yield _finding(answers.plane, column, rivals, "dead", "only small frames get through; check its MTU")


def _cover(plane: PlaneLoops, bad: Mask, good: Mask) -> Iterator[tuple[int, Mask]]:
    """Few suspects that are on the bad loops and on no good one, each with those that would do as well."""
    crosses = plane.crosses & ~plane.crossed_by(good)
    chosen: list[int] = []
    while (counts := crosses[bad & ~crosses[:, chosen].any(axis=1)].sum(axis=0)).any():
        chosen.append(int(counts.argmax()))
    for column in chosen.copy():  # a rival need only explain the loops that the other suspects leave over
        chosen.remove(column)
        if (own := bad & crosses[:, column] & ~crosses[:, chosen].any(axis=1)).any():
            rivals = np.asarray(crosses[own].all(axis=0))
            chosen.append(int(rivals.argmax()))
            yield chosen[-1], rivals


def _loops_across(plane: PlaneLoops, findings: list[Finding]) -> Mask:
    targets = {finding.target for finding in findings}
    return np.asarray(plane.crosses[:, [suspect.target in targets for suspect in plane.suspects]].any(axis=1))


def _finding(plane: PlaneLoops, column: int, rivals: Mask, kind: str, detail: str, **figures: Any) -> Finding:
    target, source = plane.suspects[column].target, plane.suspects[column].one_way_from
    detail += f", one way from {source}" if source else ""
    alternatives = plane.other_targets(column, rivals)
    return Finding(target, kind, detail, one_way_from=source, alternatives=alternatives, **figures)


def _one_for_each_target(found: list[Finding]) -> list[Finding]:
    merged: dict[str, Finding] = {}
    for finding in sorted(found, key=lambda each: (KINDS.index(each.kind), -(each.loss or 0))):
        if (first := merged.setdefault(finding.target, finding)) is not finding:
            merged[finding.target] = replace(
                first,
                detail=f"{first.detail}; {finding.detail}",
                rate_bps=first.rate_bps or finding.rate_bps,
                delay_s=first.delay_s or finding.delay_s,
                one_way_from=first.one_way_from if first.one_way_from == finding.one_way_from else None,
            )
    return sorted(merged.values(), key=lambda finding: finding.target)


def _unobserved(answers: Answers, observed: Mask, findings: list[Finding]) -> dict[str, str]:
    plane, trains = answers.plane, answers.trains
    named = {target for finding in findings for target in (finding.target, *finding.alternatives)}
    probed = plane.crossed_by(np.asarray(answers.sent.any(axis=1)))
    timed = probed if trains is None else plane.crossed_by(trains.fast())
    across = {finding.target: _loops_across(plane, [finding]) for finding in findings}
    reasons = {}
    for column in np.flatnonzero(plane.whole & ~(observed & timed)):
        if (target := plane.suspects[column].target) in named:
            continue
        if not probed[column]:
            reasons[target] = "the NIC that would probe it is not running"
        elif hiding := [name for name, loops in across.items() if (loops & plane.crosses[:, column]).any()]:
            wholly = [name for name in hiding if across[name][plane.crosses[:, column]].all()]
            reasons[target] = f"behind {', '.join(wholly or hiding)}"
        else:
            reasons[target] = "its rate could not be measured" if observed[column] else "too few probes crossed it"
    return reasons
