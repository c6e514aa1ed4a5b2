"""From one plane's answers to its findings. Pure: it sends nothing and knows only the plan."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mrclab.diagnosis.answers import Answers
from mrclab.diagnosis.classes import LONGEST_BYTES, SMALL, ProbeClass, describe
from mrclab.diagnosis.findings import UNEXPLAINED, FabricMap, Finding
from mrclab.diagnosis.loops import Floats, Mask, PlaneLoops
from mrclab.diagnosis.losses import LossModel
from mrclab.diagnosis.outages import find_outages, steady_since
from mrclab.diagnosis.selective import MIN_LOST, place_losses
from mrclab.diagnosis.trains import Trains
from mrclab.results.metrics.maps import FINDING_KINDS
from mrclab.units import counted, format_rate, format_time

MIN_TIMED_ALONE = 3
_MIN_TIMED_ANSWERS = 8
_FAINT_LOSS = 0.08  # below this the rounds alone lose too few probes to tell a part from its neighbours


@dataclass(frozen=True)
class _Losses:
    """What one set of probes shows."""

    findings: list[Finding]
    left_over: Floats  # by loop: lost probes that those findings do not account for
    observed: Mask  # by suspect


def infer(answers: Answers, prompt_s: float) -> FabricMap:
    """Return the map of one plane. A well loop's best time is under `prompt_s`."""
    plane, sent, answered = answers.plane, answers.sent.copy(), answers.answered.copy()
    found = [*_narrow(answers.trains, "it runs"), *_narrow(answers.data_trains, "its data class runs")]
    found += _delayed(answers, prompt_s, _loops_across(plane, found))
    # What is still queued at a slow part is late, not lost.
    for row in np.flatnonzero(_loops_across(plane, found) & answered.any(axis=1)):
        last = np.flatnonzero(answered[row])[-1]
        sent[row, last:] = answered[row, last:]
    for outages in find_outages(plane, sent, answered):
        kind, detail = "dead", "it went silent while it was being probed"
        if outages.came_back:
            kind, detail = "flapping", f"{counted(outages.count, 'outage')}, {outages.dark.mean():.0%} of the time"
        found.append(_finding(plane, outages.column, outages.rivals, kind, detail, outages=outages.count))
        sent[plane.crosses[:, outages.column]] = answered[plane.crosses[:, outages.column]] = 0
    since = steady_since(sent, answered)
    counts = answered[:, since:].sum(axis=1), (sent - answered)[:, since:].sum(axis=1)
    rounds = _with_faint_losses_pooled(answers, since, counts, _explain(plane, *counts), found)
    found += (_with_classes_passed(answers, since, finding) for finding in rounds.findings)
    swept, classes = _by_class(answers, since, _loops_across(plane, found))
    found += swept.findings
    left_over = rounds.left_over * ~_loops_across(plane, swept.findings)
    lost = left_over + swept.left_over
    probes = f"probes {describe(classes, answers.classes)}".strip() if classes and not left_over.any() else "probes"
    placed, unexplained = place_losses(plane, lost, answers.missing, probes)
    findings = _one_for_each_target([*found, *placed])
    unobserved, warnings = _unobserved(answers, rounds.observed, prompt_s, findings), []
    if (stray := int(lost[unexplained].sum())) >= MIN_LOST:
        suspects = np.flatnonzero(plane.whole & plane.crossed_by(unexplained))
        names = {plane.suspects[column].target for column in suspects} - {each.target for each in findings}
        unobserved |= dict.fromkeys(sorted(names), "on a loop with unexplained losses")
    elif stray:
        warnings.append(f"p{plane.plane} lost {counted(stray, 'probe')}, too few to place; a longer map may")
    rates_bps = answers.trains.link_rates_bps() if answers.trains else {}
    return FabricMap(findings, unobserved, rates_bps=rates_bps, warnings=warnings)


def _explain(plane: PlaneLoops, answered: Floats, lost: Floats) -> _Losses:
    """Name the parts that lose alike on all of their loops. Port pairs compete with them, and are never named here."""
    wider = plane.with_port_pairs(lost > 0)
    model = LossModel(wider, answered + lost, answered)
    pairs = [column for column in model.best.attenuations if wider.suspects[column].port_pair]
    parts = [column for column in model.best.attenuations if column not in pairs and model.fits(column)]
    findings = []
    for column in parts:
        loss = model.loss(column)
        kind, detail = ("dead", "no probe gets through") if loss == 1 else ("lossy", f"it loses {loss:.1%}")
        findings.append(_finding(wider, column, model.rivals(column), kind, detail, loss=loss))
    left = ~wider.crosses[:, parts].any(axis=1) | wider.crosses[:, pairs].any(axis=1)
    return _Losses(findings, lost * left, model.observed()[: len(plane.suspects)])


def _with_classes_passed(answers: Answers, since: int, finding: Finding) -> Finding:
    """A part that is dead to the rounds' probes may still pass others."""
    if finding.kind != "dead" or not answers.sweeps:
        return finding
    passed = np.asarray(answers.by_class(since)[0][:, _loops_across(answers.plane, [finding])].any(axis=1))
    if finding.one_way_from or not passed.any():
        return finding
    stopped = [each for each, passes in zip(answers.classes, passed, strict=True) if not passes]
    probes = describe([SMALL, *stopped], answers.classes)
    return replace(finding, detail=f"no probe {probes} gets through")


def _with_faint_losses_pooled(
    answers: Answers, since: int, counts: tuple[Floats, Floats], rounds: _Losses, known: list[Finding]
) -> _Losses:
    """Place faint losses by the rounds' and the sweeps' probes together. Each set alone could blame another part.

    `counts` are the rounds' answered and lost probes by loop, and `rounds` is what they show alone.
    """
    plane, (rounds_answered, rounds_lost) = answers.plane, counts
    plain = [each for each in rounds.findings if (each.loss or 0) >= _FAINT_LOSS]
    loops = ~_loops_across(plane, [*known, *plain])
    if not rounds_lost[loops].any():
        return rounds
    swept = [(each * ~answers.exempt()).sum(axis=0) for each in answers.by_class(since)]
    answered, lost = (rounds_answered + swept[0]) * loops, (rounds_lost + swept[1]) * loops

    def loses_every_class(finding: Finding) -> bool:
        """Whether the rounds have had their share of its losses, within chance."""
        across = loops & _loops_across(plane, [finding])
        due = lost[across].sum() * (rounds_answered + rounds_lost)[across].sum() / (answered + lost)[across].sum()
        return bool(rounds_lost[across].sum() >= max(1, due - 3 * np.sqrt(due)))

    pooled = list(filter(loses_every_class, _explain(plane, answered, lost).findings))
    rest = ~_loops_across(plane, pooled)
    faint = (each for each in rounds.findings if each not in plain)
    kept = [each for each in faint if rounds_lost[rest & _loops_across(plane, [each])].sum() >= MIN_LOST]
    return _Losses([*plain, *pooled, *kept], rounds.left_over * rest, rounds.observed)


def _by_class(answers: Answers, since: int, explained: Mask) -> tuple[_Losses, list[ProbeClass]]:
    """Explain what the sweeps lost on loops that cross no known fault. Also returns the classes that are left over."""
    plane = answers.plane
    answered, lost = (counts * ~explained * ~answers.exempt() for counts in answers.by_class(since))
    affected = lost.any(axis=1)
    losses = _explain(plane, answered[affected].sum(axis=0), lost[affected].sum(axis=0))

    def classes_on(loops: Mask) -> list[ProbeClass]:
        return [each for each, counts in zip(answers.classes, lost, strict=True) if counts[loops].any()]

    findings = []
    for finding in losses.findings:
        classes = classes_on(_loops_across(plane, [finding]))
        probes = describe(classes, answers.classes)
        detail = f"it loses {finding.loss:.1%} of the probes {probes}".strip()
        if finding.kind == "dead":
            by_size = {each for each in answers.classes if each.frame_bytes == LONGEST_BYTES} <= set(classes)
            detail = " ".join(f"no probe {probes} gets through".split())
            detail += "; check its MTU" * (by_size and "DSCP" not in probes and bool(probes))
        detail += f", one way from {finding.one_way_from}" if finding.one_way_from else ""
        findings.append(replace(finding, detail=detail))
    return replace(losses, findings=findings), classes_on(losses.left_over > 0)


def _narrow(trains: Trains | None, subject: str) -> Iterator[Finding]:
    if trains is None:
        return
    plane, rates_bps, fast = trains.plane, trains.rates_bps(), trains.fast()
    slow = ~np.isnan(rates_bps) & ~fast
    for column, rivals in _cover(plane, slow, trains.cleared()):
        across = slow & plane.crosses[:, column]
        rate_bps, planned_bps = float(rates_bps[across].max()), float(plane.planned_bps[across].max())
        detail = f"{subject} at {format_rate(rate_bps)}, not {format_rate(planned_bps)}"
        yield _finding(plane, column, rivals, "slow", detail, rate_bps=rate_bps)


def _delayed(answers: Answers, prompt_s: float, explained: Mask) -> Iterator[Finding]:
    """A round's probes queue behind each other, so a loop is late only if it also was when it was timed alone."""
    plane, prompt = answers.plane, answers.quickest_s <= prompt_s
    timed = answers.answered.sum(axis=1) + answers.timed_alone >= _MIN_TIMED_ANSWERS
    late = ~prompt & ~explained & timed & (answers.timed_alone >= MIN_TIMED_ALONE)
    usual_s = float(np.median(answers.quickest_s[prompt])) if prompt.any() else 0.0
    for column, rivals in _cover(plane, late, plane.crossed_by(prompt)):
        rows = late & plane.crosses[:, column]
        delay_s = float(((answers.quickest_s[rows] - usual_s) / plane.crossings[rows, column]).min())
        yield _finding(plane, column, rivals, "slow", f"it adds {format_time(delay_s)}", delay_s=delay_s)


def _cover(plane: PlaneLoops, bad: Mask, cleared: Mask) -> Iterator[tuple[int, Mask]]:
    """Few suspects that are on the bad loops and have not been cleared, each with those that would do as well."""
    crosses = plane.crosses & ~cleared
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
    for finding in sorted(found, key=lambda each: ((*FINDING_KINDS, UNEXPLAINED).index(each.kind), -(each.loss or 0))):
        if (first := merged.setdefault(finding.target, finding)) is not finding:
            merged[finding.target] = replace(
                first,
                detail=f"{first.detail}; {finding.detail}",
                rate_bps=first.rate_bps or finding.rate_bps,
                delay_s=first.delay_s or finding.delay_s,
                one_way_from=first.one_way_from if first.one_way_from == finding.one_way_from else None,
            )
    return sorted(merged.values(), key=lambda finding: finding.target)


def _unobserved(answers: Answers, observed: Mask, prompt_s: float, findings: list[Finding]) -> dict[str, str]:
    plane, trains = answers.plane, answers.trains
    named = {target for finding in findings for target in (finding.target, *finding.alternatives)}
    probed = plane.crossed_by(np.asarray(answers.sent.any(axis=1)))
    timed = plane.crossed_by(answers.quickest_s <= prompt_s) & (trains is None or trains.cleared())
    by_class = answers.by_class()[0] if answers.sweeps else answers.answered.sum(axis=1)[None]
    swept = np.all([plane.crossed_by(counts > 0) for counts in by_class], axis=0)
    across = {each.target: _loops_across(plane, [each]) for each in findings if each.kind != UNEXPLAINED}
    reasons = {}
    for column in np.flatnonzero(plane.whole & ~(observed & timed & swept)):
        if (target := plane.suspects[column].target) in named:
            continue
        if not probed[column]:
            reasons[target] = "the NIC that would probe it is not running"
        elif hiding := [name for name, loops in across.items() if (loops & plane.crosses[:, column]).any()]:
            wholly = [name for name in hiding if across[name][plane.crosses[:, column]].all()]
            reasons[target] = f"behind {', '.join(wholly or hiding)}"
        elif not observed[column]:
            reasons[target] = "too few probes crossed it"
        else:
            reasons[target] = (
                "its rate could not be measured" if swept[column] else "a class of probes never crossed it"
            )
    return reasons
