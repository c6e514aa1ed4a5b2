"""Turns a moment of a month into a small drill, with the same fault under the same kind of traffic."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from mrclab.drills import load_drill, run_drill
from mrclab.errors import BadInput, suggest
from mrclab.model.designs import lossless_queue_bdps
from mrclab.model.graph import Port
from mrclab.model.layout import Layout, layout_of
from mrclab.model.topology import CLOS_KEYS, Topology
from mrclab.model.topology_file import stored_topology
from mrclab.results.incidents import Incident, incident, moment_words
from mrclab.results.outcome import Outcome, outcome_of
from mrclab.results.result import DrillResult
from mrclab.units import format_time, parse_time

_TWO_TIERS = {"leaves": 2, "spines": 4, "hosts_per_leaf": 4}
_THREE_TIERS = {"tiers": 3, "pods": 2, "leaves": 4, "spines": 4, "hosts_per_leaf": 2}
_HOSTS = ["h0", "h4", "h1", "h5", "h2", "h6", "h3", "h7"]  # every hop crosses the top of the fabric
_TRAFFIC = {"pp": "sendrecv", "send": "sendrecv", "ep": "alltoall"}  # all other kinds are rings
_CALM_RTTS, _FAULT_RTTS, _HANG_RTTS = 200, 30, 400
_COMPUTE_RTTS = 1000  # before the collective, for a straggler. Real jobs too compute for far longer than they send
_LONGEST_S = {"mrc": 2.0, "roce": 60.0}  # of a fault. RoCE gives up before that, and MRC would only go on waiting
TOLERANCE = 0.1  # of the cost, or else one round trip
_CALM_TOLERANCE = 0.02  # by which the engines may differ without any fault


class Zoom(NamedTuple):
    incident: Incident
    drill: dict[str, Any]
    finding: str  # the flow engine's, for that drill


class Trial(NamedTuple):
    outcome: Outcome
    seconds: float  # at real scale, until it finished, failed or stopped for good

    @staticmethod
    def of(result: DrillResult) -> "Trial":
        (traffic,) = result.series.traffic
        return Trial(outcome_of(result), (traffic.failed_s or traffic.hung_s or traffic.end_s) / result.slowdown)


def parse_moment(text: str) -> float:
    """Like 3.5d, or 12d04h31m07s."""
    parts = re.split(r"(?<=[a-zA-Z])\s*(?=[0-9])", text.strip())
    return sum(map(parse_time, parts))


def zoom(result: DrillResult, at_s: float, of: str | None = None) -> Zoom:
    """Takes the fault that began nearest to that time, and the job that it cost most."""
    found = _nearest(result, at_s, of)
    small = _small_fabric(result, found.job.transport)
    rtt_s, kind = small.round_trip_s, _TRAFFIC.get(found.kind or "", "allreduce")
    size = round((small.line_rate_bps or 0) * rtt_s * _CALM_RTTS / 8 / (1.75 if kind == "allreduce" else 1) / 2**20)
    traffic = {kind: _HOSTS, "size": f"{max(1, size)}MiB", "iterations": 1, "transport": found.job.transport}
    traffic |= {"qps": found.month.qps} if found.month.qps > 1 else {}
    traffic |= {"compute": f"{_COMPUTE_RTTS}rtt"} if found.form.kind == "slow" else {}
    for key in ("congestion_control", "path_selection"):
        traffic |= {key: own} if (own := getattr(found.job, key)) not in (None, getattr(small, key)) else {}
    is_fatal = found.outcome == "restarted" or found.form.kind == "crash"
    length_s = math.inf if is_fatal else min(found.length_s, _LONGEST_S[found.job.transport])
    drill = {"version": 1, "claim": "-", "topology": _unusual(small), "seed": result.seed}
    drill |= {"duration": "80s", "end_early": True, "traffic": [traffic]}
    calm = _try(drill)
    trials = []
    for targets in _like(result.layout, layout_of(small), found):
        hit = drill | {"timeline": [_fault(found, targets, length_s)]}
        trials.append((hit, trial := _try(hit)))
        if _outcome(trial, calm) == found.outcome.replace("went on", "slowed"):
            break
    else:
        hit, trial = trials[0]
    hit["duration"] = f"{_HANG_RTTS}rtt" if trial.outcome == "still stalled" else f"{2 * trial.seconds:.2g}s"
    finding, checks = _finding(trial, calm, rtt_s)
    moment = f"At {moment_words(found.start_s)} of {result.name}, {found.what}: {found.job.name} {found.outcome}."
    hit |= {"claim": f"{moment} Here, under full load on eight hosts, the flow engine finds that {finding}."}
    hit |= {"expect": [*checks, {"metric": "injected_faults", "at_least": int(found.form.kind != "deny")}]}
    return Zoom(found, hit | {"control": {"without": ["faults", "denials"]}}, finding)


def _nearest(result: DrillResult, at_s: float, of: str | None) -> Incident:
    if (log := result.series.faults) is None:
        raise BadInput(f"{result.name} is no month; zoom needs the result of a job that has checkpoint or restart")
    if not len(gaps_s := np.abs(log.start_s.array - at_s)):
        raise BadInput(f"{result.name} had no faults, so there is nothing to zoom in on")
    if at_s > result.duration_s:
        raise BadInput(
            f"{format_time(at_s)} is after the end of {result.name}, which lasted {format_time(result.duration_s)}"
        )
    if not (jobs := [each for each in result.series.traffic if of in (None, each.name)]):
        raise BadInput(f"no job is named '{of}'; {suggest(of or '', [each.name for each in result.series.traffic])}")
    nearest = np.flatnonzero(gaps_s == gaps_s.min())[:1000].tolist()
    return max((incident(result, job, fault) for job in jobs for fault in nearest), key=lambda each: each.cost_s)


def _small_fabric(result: DrillResult, transport: str) -> Topology:
    whole = result.layout.topology
    kept = {key: value for key, value in result.topology.items() if key not in (*CLOS_KEYS[1:], "gpus_per_server")}
    small = stored_topology(kept | (_TWO_TIERS if whole.is_leaf_spine else _THREE_TIERS))
    if transport == "roce" and not small.pfc:  # as in a comparison, since the flow engine has no queues to overflow
        return replace(small, queue_bdps=max(small.queue_bdps, lossless_queue_bdps(small)))
    return small


def _unusual(topology: Topology) -> dict[str, Any]:
    usual = Topology().settings() | {"real_link_rate": None}
    return {key: value for key, value in topology.settings().items() if key in CLOS_KEYS[:4] or usual.get(key) != value}


def _like(whole: Layout, small: Layout, found: Incident) -> Iterator[list[str]]:
    """Each choice of targets in the small fabric that are to it as the incident's are to the whole."""
    port, part = whole.port_at(found.port), found.form.part
    if part in ("plane", "all"):
        yield [found.target]
    elif part in ("host", "switch"):
        nodes = [node for node in small.nodes.values() if node.plane == port.node.plane]
        yield from ([node.name] for node in [each for each in nodes if each.kind == port.node.kind] or nodes[-1:])
    else:
        ports = [each for each in small.ports if each.link.plane == port.link.plane]
        alike = [each for each in ports if _role(each) == _role(port)] or ports[-2::-2]
        for each in alike:
            beside = [other.name for other in alike if other.node is each.node]
            yield beside[: max(1, len(beside) // 2)] if part == "transceiver" else [each.name]


def _role(port: Port) -> tuple[str, str]:
    return port.node.kind, port.peer.node.kind


def _fault(found: Incident, targets: list[str], length_s: float) -> dict[str, Any]:
    form, entry = found.form, dict[str, Any](at="0s" if found.form.kind == "slow" else f"{_FAULT_RTTS}rtt")
    if form.kind == "deny":
        entry["deny"] = targets
    elif form.kind == "miswire":  # to the traffic, that is a silent link
        entry |= {"fault": "blackhole", "target": targets}
    else:
        entry |= {"fault": form.kind, "target": targets} | ({"value": form.value} if form.value else {})
    return (
        entry
        | ({"one_way": True} if form.one_way else {})
        | ({"for": f"{length_s:.6g}s"} if length_s < math.inf else {})
    )


def _try(drill: dict[str, Any]) -> Trial:
    return Trial.of(run_drill(load_drill(drill, for_packets=False), engine="flow"))


def _outcome(trial: Trial, calm: Trial) -> str:
    if trial.outcome != "finished":
        return "restarted"
    return "stalled" if trial.seconds > 3 * calm.seconds else "slowed"


def _finding(trial: Trial, calm: Trial, rtt_s: float) -> tuple[str, list[dict[str, Any]]]:
    """In words, and as a drill's expectations."""
    if trial.outcome == "failed":
        return f"a QP gives up after {format_time(trial.seconds)}", [{"metric": "failures", "at_least": 1}]
    if trial.outcome != "finished":
        return "the traffic stops, and waits for the fault to end", [{"metric": "hangs", "at_least": 1}]
    cost_s = trial.seconds - calm.seconds
    margin_s = max(TOLERANCE * abs(cost_s), rtt_s) + _CALM_TOLERANCE * calm.seconds
    bounds = {"at_least": f"{trial.seconds - margin_s:.4g}s", "at_most": f"{trial.seconds + margin_s:.4g}s"}
    words = f"a collective of {format_time(calm.seconds)} takes {format_time(trial.seconds)}"
    return words, [{"metric": "completion_time", **bounds}]
