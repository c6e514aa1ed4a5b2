"""Bandwidth between pairs of hosts, by verified writes. A write that loses packets or retires paths fails too."""

import math
from collections.abc import Sequence
from dataclasses import replace

from mrclab.diagnosis.acceptance.capacity import Pair
from mrclab.diagnosis.acceptance.results import CheckResult, PairResult
from mrclab.diagnosis.acceptance.validator import ATTEMPTS, CORRUPT, Validator
from mrclab.diagnosis.findings import Finding
from mrclab.units import counted, format_rate
from mrclab.workloads.stream import Stream

ENOUGH = 0.85  # of what a pair's paths can carry
ENOUGH_WHERE_PLANES_MEET = 0.6  # a NIC plans the ways from each of its ports as if they had their links to themselves
_PERIODS, _BRIEF_PERIODS = (3, 5), (2, 2)  # of warming up, and of measuring
_MANY_PAIRS = 256  # past which each link carries so many writes that brief ones test it as well
_PACKETS_PER_S = 10_000  # of the pairs that run together
_DAMAGED = "data differed at the receiver"


def check_bandwidth(validator: Validator, pairs: Sequence[Pair], results: list[PairResult]) -> CheckResult:
    """Adds to `results`, whose earlier entries help to tell a slow sender from a slow receiver."""
    if not pairs:
        return CheckResult("bandwidth", "there are no pairs to test", skipped=True)
    measured: dict[Pair, PairResult] = {}
    doubts: list[str] = []
    near_first = sorted(pairs, key=lambda pair: validator.stretch([pair]))  # a round lasts as long as its farthest
    periods = _BRIEF_PERIODS if len(pairs) > _MANY_PAIRS else _PERIODS
    for together in validator.capacity.rounds(near_first, validator.senders_within(_PACKETS_PER_S)):
        measured |= zip(together, _measure(validator, together, periods), strict=True)
    for pair in [pair for pair, result in measured.items() if result.verdict == "fail" and result.error != _DAMAGED]:
        if doubts:  # the machine cannot keep up with even one pair, so trying the others would only take time
            measured[pair] = replace(measured[pair], verdict="inconclusive")
        else:
            measured[pair], doubts = _measure_alone(validator, pair)
    results += measured.values()
    rates_bps = [result.goodput_bps for result in measured.values()]
    figures = {"lowest_bps": min(rates_bps), "mean_bps": sum(rates_bps) / len(rates_bps), "highest_bps": max(rates_bps)}
    summary = f"{len(pairs)} pairs at {format_rate(min(rates_bps))} to {format_rate(max(rates_bps))}"
    failed = [result for result in measured.values() if result.verdict == "fail"]
    if lossy := sum(bool(result.lost or result.retired) for result in failed):
        summary += f"; {lossy} lost packets"
    return CheckResult("bandwidth", summary, blame(failed, results), figures, doubts)


def blame(failed: list[PairResult], results: list[PairResult]) -> list[Finding]:
    """A host that is slow with every peer, or else the pair itself."""
    faults = [Finding(f"{r.source}>{r.destination}", CORRUPT, _DAMAGED) for r in failed if r.error == _DAMAGED]
    failed = [result for result in failed if result.error != _DAMAGED]
    # Losses are in the fabric, so they never make a straggler of a host.
    lossy = [result for result in failed if result.lost or result.retired]
    faults += [Finding(f"{each.source}>{each.destination}", "lossy", _losses(each)) for each in lossy]
    failed = [result for result in failed if result not in lossy]
    while failed:
        suspects = []
        for end, verb in (("source", "sends"), ("destination", "receives")):
            for host in dict.fromkeys(getattr(result, end) for result in failed):
                own = [result for result in failed if getattr(result, end) == host]
                passed = (each for each in results if getattr(each, end) == host and each.verdict == "pass")
                # A pass over paths that are slower than the host itself does not clear it.
                reached_bps = max(result.goodput_bps for result in own)
                if not any(ENOUGH * (each.expected_bps or math.inf) > reached_bps for each in passed):
                    suspects.append((host, verb, own))
        if not suspects:
            break
        host, verb, own = max(suspects, key=lambda suspect: len(suspect[2]))  # a tie goes to the sender
        best = max(own, key=lambda result: result.goodput_bps)
        faults.append(Finding(host, "straggler", f"it {verb} {_shortfall(best)}", rate_bps=best.goodput_bps))
        failed = [result for result in failed if result not in own]
    return faults + [
        Finding(f"{each.source}>{each.destination}", "slow", f"it runs {_shortfall(each)}", rate_bps=each.goodput_bps)
        for each in failed
    ]


def _losses(result: PairResult) -> str:
    losses = f"a write lost {counted(result.lost, 'packet')} and retired {counted(result.retired, 'path')}"
    return f"{losses}, {_shortfall(result)}" if result.error else losses


def _shortfall(result: PairResult) -> str:
    expected = f", not {format_rate(result.expected_bps)}" if result.expected_bps else ""
    return f"at {format_rate(result.goodput_bps)}{expected}" + (f" ({result.error})" if result.error else "")


def _measure_alone(validator: Validator, pair: Pair) -> tuple[PairResult, list[str]]:
    for _ in range(ATTEMPTS):
        (result,), doubts = validator.watched(lambda: _measure(validator, [pair], _PERIODS, longer=2))
        if result.verdict == "pass" or not doubts or result.error == _DAMAGED:
            return result, []
    return replace(result, verdict="inconclusive"), doubts


def _measure(validator: Validator, pairs: list[Pair], periods: tuple[int, int], longer: int = 1) -> list[PairResult]:
    expected_bps, stretch = validator.capacity.goodputs_bps(pairs), longer * validator.stretch(pairs)
    with validator.running(Stream(validator.lab, *pair) for pair in pairs) as streams:
        validator.run_for(periods[0] * stretch)
        first = [stream.flows[0].far.counters() for stream in streams]
        validator.run_for(periods[1] * stretch)
        last = [stream.flows[0].far.counters() for stream in streams]
        senders = [stream.flows[0].near.counters() for stream in streams]
    results = []
    for pair, stream, before, after, sender in zip(pairs, streams, first, last, senders, strict=True):
        goodput_bps = (after["placed_bytes"] - before["placed_bytes"]) * 8 / (after["time_s"] - before["time_s"])
        error = _DAMAGED if stream.corrupt_bytes else stream.error
        lost, retired = sender["lost"], sender["retirements"]
        enough = ENOUGH_WHERE_PLANES_MEET if validator.capacity.planes_meet(pair) else ENOUGH
        verdict = "fail" if error or lost or retired or goodput_bps <= enough * expected_bps[pair] else "pass"
        results.append(PairResult(*pair, goodput_bps, expected_bps[pair] or None, verdict, error, lost, retired))
    return results
