"""Runs one case, and says what went wrong in it."""

from collections import Counter, defaultdict

from benchmarks.chaos.cases import AFTER_RTTS, BEFORE_RTTS, DURATION_RTTS, Case
from mrclab.drills import DrillResult, run_drill
from mrclab.model.graph import Port
from mrclab.model.layout import Layout
from mrclab.model.paths import paths_between
from mrclab.results.metrics.table import METRICS
from mrclab.results.questions import Facts, Selection
from nic_agent.transport.work import Status

LEAST_SHARE = 0.25  # of its max-min share, for each flow
BACK_TO, ALL_BACK_TO = 0.5, 0.85  # of the rate before the faults: for each flow, up to its share; and for their sum


def run_case(case: Case) -> tuple[str | None, Counter[str]]:
    """Return what went wrong, if anything did, and what the run went through."""
    result = run_drill(case.drill, engine="virtual")
    traffic, seen = result.series.traffic, Counter[str]()
    for flow in (flow for entry in traffic for flow in entry.flows):
        seen.update({name: int(flow.counters[name][-1]) for name in ("packets", "retransmits", "timeouts")})
    seen.update({"runs that resent": int(seen["retransmits"] > 0), "runs that failed": int(bool(result.errors))})
    if wrong := sum(entry.corrupt_bytes for entry in traffic):
        return f"{wrong} wrong bytes", seen
    if crashes := [error for error in result.errors if Status.INTERNAL_ERROR in error or result.verdict == "error"]:
        return crashes[0], seen
    if not case.leaves_a_path:
        return None, seen
    if result.errors:
        return f"a path existed, but {result.errors[0]}", seen
    if case.is_about_shares:
        return _unfairness(result, seen), seen
    if not all(entry.finished for entry in traffic):
        return f"a path existed, but the traffic had not finished after {DURATION_RTTS:,} round trips", seen
    seen.update({"transfers that ended": 1, "round trips that they took": round(result.duration_s / result.rtt_s)})
    return None, seen


def _unfairness(result: DrillResult, seen: Counter[str]) -> str | None:
    facts, traffic = Facts.of(result), result.series.traffic
    fair = max_min_rates(result.layout, [(each.flows[0].source, each.flows[0].destination) for each in traffic])

    def rates(rtts: tuple[int, int]) -> list[float]:
        window = rtts[0] * result.rtt_s, rtts[1] * result.rtt_s
        return [Selection(each.name, None, window).measure(METRICS["goodput"], facts) or 0 for each in traffic]

    before, after = rates(BEFORE_RTTS), rates(AFTER_RTTS)
    least = min(rate / share for rate, share in zip(after, fair, strict=True))
    seen.update({"runs about shares": 1, "percent of its share that their worst flow had": round(100 * least)})
    for each, was, now, share in zip(traffic, before, after, fair, strict=True):
        if now < LEAST_SHARE * share:
            return f"{each.name} has {now / share:.0%} of its max-min share"
        if now < BACK_TO * min(was, share):
            return f"{each.name} has {now / was:.0%} of its rate from before the faults"
    if sum(after) < ALL_BACK_TO * min(sum(before), sum(fair)):
        return f"the flows have {sum(after) / sum(before):.0%} of their rate from before the faults"
    return None


def max_min_rates(layout: Layout, pairs: list[tuple[str, str]]) -> list[float]:
    """For flows that load their planes evenly, and each plane's paths by their planned shares."""
    loads: list[dict[Port, float]] = []
    for source, destination in pairs:
        paths = [
            path for path in paths_between(layout, layout.host(source), layout.host(destination)) if not path.spare
        ]
        totals, load = defaultdict[int, float](float), defaultdict[Port, float](float)
        for path in paths:
            totals[path.plane] += path.share
        for path in paths:
            for port in path.ports:
                load[port] += path.share / totals[path.plane] / len(totals)
        loads.append(load)
    rates, growing = [0.0] * len(pairs), set(range(len(pairs)))
    while growing:
        room = {}
        for port in dict.fromkeys(port for flow in sorted(growing) for port in loads[flow]):
            used = sum(rate * load.get(port, 0) for rate, load in zip(rates, loads, strict=True))
            room[port] = ((port.link.rate_bps or 0) - used) / sum(loads[flow].get(port, 0) for flow in growing)
        tightest = min(room, key=room.__getitem__)
        for flow in growing:
            rates[flow] += room[tightest]
        growing = {flow for flow in growing if tightest not in loads[flow]}
    return rates
