"""The checks that look like training: a collective, to find stragglers, and bursts."""

import statistics
from collections.abc import Sequence

from mrclab.diagnosis.acceptance.capacity import PAYLOAD_SHARE
from mrclab.diagnosis.acceptance.load import ring
from mrclab.diagnosis.acceptance.results import CheckResult
from mrclab.diagnosis.acceptance.validator import CORRUPT, Validator
from mrclab.diagnosis.findings import Finding
from mrclab.units import format_rate, format_time
from mrclab.workloads.bursts import Bursts
from mrclab.workloads.collective import Collective

STRAGGLER = 1.25  # times as long as the median host
TOO_LONG = 2.0  # times as long as the links and the round trip allow
_GIVE_UP = 6.0  # likewise
_COLLECTIVE_PERIODS, _BURST_PERIODS = 10, 3  # how long a host's data takes on the ring's slowest paths
_BURSTS = 4
_UNSHAPED_BYTES = 1 << 20  # in a period
_UNSHAPED_PERIODS = 1200


def check_collective(validator: Validator, hosts: Sequence[str]) -> CheckResult:
    """In `sendrecv` no host waits for another's data, so a straggler's time is its own."""
    size = _size(validator, hosts, _COLLECTIVE_PERIODS)
    ideal_s = _ideal_s(validator, hosts, size)
    with validator.running([Collective(validator.lab, "sendrecv", hosts, size, iterations=1)]) as (job,):
        _finish(validator, max(ideal_s.values()))
        sent = {flow.source: near["packets"] for flow, (near, _) in zip(job.flows, job.flow_counters(), strict=True)}
    if not job.done and validator.shaped and min(sent.values()) * STRAGGLER < statistics.median_high(sent.values()):
        host = min(sent, key=sent.__getitem__)
        return CheckResult(
            "stragglers", "it did not finish", [Finding(host, "straggler", "the collective timed out on it")]
        )
    if failure := _failure(job):
        return CheckResult("stragglers", "the collective failed", [failure])
    (step,) = job.steps
    summary = f"sendrecv among {len(hosts)} hosts at {format_rate(job.bus_bps())}"
    if not validator.shaped:
        return CheckResult("stragglers", summary, figures={"bus_bps": job.bus_bps()})
    # The mean time of a write, against what the host's paths allow, since some may have been left out.
    window, slices = min(size, job.backlog_bytes), job.slice_bytes
    ahead_bytes = window - window * (window - slices) / (2 * size)  # of a write, on average, itself included
    paces = {host: step.write_s[host] / time_s for host, time_s in _ideal_s(validator, hosts, ahead_bytes).items()}
    lags = {host: pace / statistics.median_low(paces.values()) for host, pace in paces.items()}
    # Hosts that compete for a link share them unevenly, through no fault of their own.
    together_bps, alone = validator.capacity.goodputs_bps(ring(hosts)), validator.capacity.goodputs_bps
    crowding = {pair[0]: alone([pair])[pair] / rate_bps for pair, rate_bps in together_bps.items()}
    # On a long path so little data is gone in a round trip or two, and one resend adds as much again.
    resend_s = {pair[0]: (validator.stretch([pair]) - 1) * validator.period_s for pair in together_bps}
    faults = [
        Finding(host, "straggler", f"in a collective its writes take {lag:.1f} times as long as the others'")
        for host, lag in lags.items()
        if min(lag, paces[host] * (1 - resend_s[host] / step.write_s[host])) > STRAGGLER * crowding[host]
    ]
    if not faults and step.seconds > TOO_LONG * max(ideal_s.values()):
        faults.append(_late("a collective", step.seconds, max(ideal_s.values())))
    summary += f"; the slowest takes {max(lags.values()):.2f}× the median"
    return CheckResult("stragglers", summary, faults, {"bus_bps": job.bus_bps(), "lags": lags})


def check_bursts(validator: Validator, hosts: Sequence[str]) -> CheckResult:
    size, gap_s = _size(validator, hosts, _BURST_PERIODS), 2 * validator.period_s
    ideal_s = max(_ideal_s(validator, hosts, size).values())
    with validator.running([Bursts(validator.lab, hosts, size, gap_s=gap_s, iterations=_BURSTS)]) as (job,):
        _finish(validator, _BURSTS * (ideal_s + gap_s))
    if failure := _failure(job):
        return CheckResult("bursts", "the bursts failed", [failure])
    senders, times_s = [len(step.write_s) for step in job.steps], [step.collective_s for step in job.steps]
    summary = f"{', '.join(map(str, senders))} senders at once; the slowest burst takes {format_time(max(times_s))}"
    faults = [_late("a burst", max(times_s), ideal_s)] if validator.shaped and max(times_s) > TOO_LONG * ideal_s else []
    figures = {"senders": senders, "times_s": times_s, "ideal_s": ideal_s or None}
    return CheckResult("bursts", summary + (f", at best {format_time(ideal_s)}" if ideal_s else ""), faults, figures)


def _size(validator: Validator, hosts: Sequence[str], periods: int) -> int:
    slowest_bps = min(validator.capacity.goodputs_bps([pair])[pair] for pair in ring(hosts)) / PAYLOAD_SHARE
    return max(1, round(periods * (slowest_bps / 8 * validator.period_s or _UNSHAPED_BYTES) / 4096)) * 4096


def _ideal_s(validator: Validator, hosts: Sequence[str], size: float) -> dict[str, float]:
    """By sender. 0 with unlimited links."""
    return {
        pair[0]: rate_bps and size * 8 / rate_bps + validator.period_s * validator.stretch([pair])
        for pair, rate_bps in validator.capacity.goodputs_bps(ring(hosts)).items()
    }


def _finish(validator: Validator, ideal_s: float) -> None:
    validator.run_for(_GIVE_UP * ideal_s / validator.period_s if validator.shaped else _UNSHAPED_PERIODS)


def _failure(job: Collective) -> Finding | None:
    if job.corrupt_bytes:
        return Finding("all", CORRUPT, f"{job.corrupt_bytes:,} bytes differed at their receivers")
    if job.error or not job.done:
        return Finding("all", "slow", job.error or f"a job among {', '.join(job.hosts)} did not finish")
    return None


def _late(what: str, took_s: float, ideal_s: float) -> Finding:
    return Finding("all", "slow", f"{what} took {format_time(took_s)}, where the links allow {format_time(ideal_s)}")
