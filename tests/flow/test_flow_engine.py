"""The flow engine: against arithmetic, against packets, and through the commands."""

import json
import math
import statistics

import numpy as np
import pytest
from commands import run

from benchmarks.flow_drills import agreement, random_drill
from mrclab import BadInput, LabError
from mrclab.drills import load_drill, run_drill
from mrclab.drills.counterparts import counterpart
from mrclab.drills.flow import limits, sharing
from mrclab.drills.flow.network import Network
from mrclab.drills.flow.transfers import transfers_of
from mrclab.model.designs import parse_design
from mrclab.results.metrics.table import METRICS
from mrclab.results.stored import load_result

FABRIC = {"planes": 2, "leaves": 4, "spines": 4, "hosts_per_leaf": 4}
ALL, ONE = [{"permutation": "all"}], [{"write": ["h0", "h9"]}]
LATER = ["30rtt", "60rtt"]


def drill(traffic, *timeline, design="mrc", report=(), topology=FABRIC, **keys):
    report = [each if isinstance(each, dict) else {"metric": each} for each in report]
    written = {"topology": topology, "duration": "60rtt", "traffic": traffic, "timeline": [*timeline], "report": report}
    return counterpart(load_drill(written | keys, for_packets=False), parse_design(design), same_share=False)


def flow(*arguments, **keys):
    return run_drill(drill(*arguments, **keys), engine="flow")


def figures(result):
    return [each.measured for each in result.measurements]


def fault(kind, target, value=None, at=5, **more):
    return {"at": f"{at}rtt", "fault": kind, "target": target, **more} | ({"value": value} if value else {})


def limits_of(result):
    return {limit for each in result.series.traffic for limit in each.rates.limits}


@pytest.mark.parametrize(
    ("traffic", "timeline", "design", "share"),
    [
        (ONE, [], "mrc", 1),
        (ALL, [fault("down", "p0-spine0")], "mrc", 3 / 4),
        (ALL, [{"at": "0s", "deny": "p0-spine0"}], "mrc+weighted", 7 / 8),
        (ALL, [fault("blackhole", "p1")], "mrc", 1 / 2),
        (ALL, [fault("blackhole", "p0-spine0", **{"for": "3rtt"})], "mrc", 1),
        (ONE, [fault("down", "h9:p1")], "mrc", 1 / 2),
        (ONE, [fault("slow", "h0", "4x")], "mrc", 1 / 4),
        (ONE, [fault("miswire", "h0:p0", "h1:p0")], "mrc", 1 / 2),
        (ONE, [fault("down", ["p0-leaf0:spine[01]", "p0-leaf2:spine[23]"])], "mrc", 1 / 2),
        (ALL, [fault("loss", "p0-spine0", "30%")], "mrc", 3 / 4),
        (ALL, [], "roce-ar", 1),
        (ALL, [{"at": "0s", "deny": "p0-spine0"}], "roce-ar", 3 / 4),
        (ALL, [fault("blackhole", "p0-spine0")], "roce-ar", 0),
    ],
)
def test_rates_are_what_the_arithmetic_leaves(traffic, timeline, design, share):
    result = flow(traffic, *timeline, design=design, report=[{"metric": "goodput", "during": LATER}])
    assert figures(result)[0] / result.line_rate_bps == pytest.approx(0.96 * share, rel=0.02)


def test_two_leaves_that_lost_different_spines_share_only_the_rest():
    crossing = [{"write": [f"h{number}", f"h{8 + number}"]} for number in range(4)]
    report = [{"metric": "goodput", "during": LATER}]
    alike, apart = (
        figures(flow(crossing, fault("down", ["p0-leaf0:spine0", f"p0-leaf2:spine{spine}"]), report=report))[0]
        for spine in (0, 1)
    )
    assert apart / alike == pytest.approx(2 / 3)


@pytest.mark.parametrize(
    "shape",
    [
        {},
        {"tiers": 3, "spines": 8},
        {"parallel_links": 3, "spines": 2},
        {"sites": 2},
        {"tiers": 3, "sites": 2, "leaves": 8},
    ],
)
@pytest.mark.parametrize(
    "traffic", [{"permutation": "all", "size": "512KiB"}, {"allgather": "all", "size": "256KiB", "iterations": 1}]
)
@pytest.mark.parametrize("timeline", [[], [{"at": "0s", "deny": "p0-leaf1:spine0*"}]])
def test_hashed_qps_take_the_very_switches_that_packets_do(shape, traffic, timeline):
    topology = FABRIC | {"hosts_per_leaf": 2, "planes": 1} | shape
    timeline = timeline if topology["spines"] > 2 * topology.get("sites", 1) - 1 and "sites" not in shape else []
    planned = drill([traffic | {"at": "9rtt"}], *timeline, design="roce-bgp-2qp", topology=topology, duration="30rtt")
    seen = [each.spines for each in run_drill(planned, engine="virtual").series.traffic[0].flows]
    network = Network(planned, [transfers_of(planned.traffic[0], planned.topology, planned.topology.round_trip_s)])
    network.advance(0)
    for pair in range(len(seen) // 2):
        sent = np.arange(len(seen) // 2) == pair
        nodes = {
            planned.layout.port_at(int(port)).node for port in np.flatnonzero(network.routes.port_bits(1.0 * sent))
        }
        assert {node.name for node in nodes if node.kind not in ("host", "leaf")} == {
            *seen[2 * pair],
            *seen[2 * pair + 1],
        }


@pytest.mark.long
def test_it_agrees_with_packets_on_random_drills():
    """These are not the seeds of `benchmarks.flow_accuracy`, which the engine must not be fitted to."""
    found = []
    for seed in range(1000, 1020):
        planned = random_drill(seed)
        packets, flows = (run_drill(planned, engine=engine) for engine in ("virtual", "flow"))
        found.append(agreement(packets, flows))
        if "sendrecv" not in planned.traffic[0].kind and len(planned.traffic) == 1 and found[-1].packets < math.inf:
            assert flows.capacity_left == pytest.approx(packets.capacity_left, abs=0.01), seed
    errors = sorted(each.error for each in found if not each.limits)
    assert len(errors) >= 12 and statistics.median(errors) < 0.02 and errors[-3] < 0.06


def test_every_metric_that_it_measures_is_near_that_of_packets():
    traffic = [
        {"name": "a", "permutation": ["h0", "h4", "h8"], "size": "6MiB"},
        {"name": "b", "write": ["h1", "h12"], "at": "5rtt"},
        {"name": "c", "allreduce": ["h2", "h6", "h10", "h14"], "size": "4MiB", "compute": "4rtt"},
    ]
    report = [{"metric": each} for each in limits.MEASURED if METRICS[each].source != "training"]  # see tests/jobs
    report = [each | {"of": "a"} if each["metric"] == "completion_time" else each for each in report]
    report += [
        {"metric": "link_use", "target": "p0-leaf0", "during": LATER},
        {"metric": "slowest_sender", "during": LATER},
    ]
    planned = drill(traffic, fault("slow", "h1", "2x"), report=report, duration="80rtt")
    packets, flows = (figures(run_drill(planned, engine=engine)) for engine in ("virtual", "flow"))
    assert None not in flows and flows == pytest.approx(packets, rel=0.05)


def test_one_weak_plane_of_eight_costs_what_it_does_with_packets():
    fabric, report = (
        {"planes": 8, "leaves": 2, "spines": 4, "hosts_per_leaf": 4},
        [{"metric": "goodput", "during": LATER}],
    )
    planned = drill(ALL, fault("down", "p3-leaf0:spine1"), report=report, topology=fabric)
    packets, flows = (figures(run_drill(planned, engine=engine)) for engine in ("virtual", "flow"))
    assert flows == pytest.approx(packets, rel=0.03)


def test_flows_that_arrive_or_wait_for_triggers_take_about_as_long_as_with_packets(tmp_path):
    (matrix := tmp_path / "chain.cm").write_text(
        "Nodes 16\nConnections 2\nTriggers 1\n0->5 id 1 start 0 size 6000000 send_done_trigger 1\n"
        "5->9 id 2 trigger 1 size 6000000\ntrigger id 1 oneshot\n"
    )
    arrivals = {"arrivals": "all", "load": "30%", "sizes": "4MB", "flows": 24}
    for traffic in ({"matrix": str(matrix)}, arrivals):
        planned = drill([traffic], report=["completion_time", "finished_flows"], duration="900rtt", end_early=True)
        packets, flows = (figures(run_drill(planned, engine=engine)) for engine in ("virtual", "flow"))
        assert flows == pytest.approx(packets, rel=0.05)


def test_solving_again_only_what_a_completion_touches_changes_nothing(monkeypatch):
    topology = {"planes": 1, "leaves": 64, "spines": 32, "hosts_per_leaf": 32, "link_rate": "400gbit"}
    planned = drill([{"permutation": "all", "size": "1GiB"}], design="roce-dcqcn", topology=topology, duration="1s")
    quick = run_drill(planned, engine="flow").series.traffic[0].rates.flows.time_s.array
    monkeypatch.setattr(sharing, "_FEW", math.inf)
    afresh = run_drill(planned, engine="flow").series.traffic[0].rates.flows.time_s.array
    assert len({*quick}) > 9 and quick == pytest.approx(afresh, rel=0.01)


@pytest.mark.parametrize(
    ("design", "event", "seconds"),
    [
        ("mrc", fault("down", "p0-leaf0:spine1"), 0),
        ("mrc", fault("down", "h0:p0"), 1),
        ("roce-ar", fault("down", "p0-leaf0:spine1"), 4.3),
        ("roce-dcqcn-16qp", fault("blackhole", "p0-leaf0:spine1"), 8.6),
        ("roce-dcqcn", fault("down", "h0:p0"), None),
    ],
)
def test_deployed_timers_cost_what_they_do_with_packets(design, event, seconds):
    keys = {
        "set": {"timers": "deployed"},
        "duration": "120h",
        "end_early": True,
        "report": ["completion_time", "failures"],
    }
    planned = drill([{"write": ["h0", "h9"], "size": "8MiB"}], event, design=design, **keys)
    for engine in ("virtual", "flow"):
        time_s, failures = figures(result := run_drill(planned, engine=engine))
        assert (failures, time_s and time_s / 1e4) == (
            (1, None) if seconds is None else (0, pytest.approx(seconds, abs=0.05))
        )
        assert any("turned on" in note for note in result.notes) == (seconds != 0)


def test_traffic_with_no_way_hangs_or_fails_and_goes_on_if_it_gets_one():
    assert [each.metric for each in flow(ONE, fault("down", "h9")).checks if each.verdict == "fail"] == ["hangs"]
    failed = flow(ALL, fault("down", "p*-leaf0"), report=["failures"], duration="200rtt")
    assert figures(failed) == [8] and "retry limit exceeded" in failed.errors[0]
    assert flow(ONE, fault("down", "h9", **{"for": "20rtt"})).verdict == "pass"


def test_what_it_cannot_measure_is_never_a_pass():
    plain = flow(ONE, report=["retransmits"])
    assert plain.verdict == "pass" and figures(plain) == [None] and plain.measurements[0].shown == "not measured"
    assert {each.metric for each in plain.checks if each.verdict == "not measured"} == {
        "corrupt_bytes",
        "verified_bytes",
    }
    assert plain.series.traffic[0].verified_bytes == [] and limits.MODEL_NOTE in plain.notes
    expect = [{"metric": "retransmits", "at_most": 0}]
    assert flow(ONE, expect=expect).verdict == "inconclusive"
    assert flow(ONE, expect=[*expect, {"metric": "goodput", "at_most": "9%"}]).verdict == "fail"


@pytest.mark.parametrize(
    ("traffic", "timeline", "design", "limit"),
    [
        (ALL, [], "mrc", None),
        (ALL, [], "roce-ar", None),
        ([{"write": ["h0", "h9"], "size": "16KiB"}], [], "mrc", limits.SMALL_MESSAGES),
        ([{"incast": ["h4", "h8"], "to": "h0"}], [], "roce-pfc", limits.PAUSES),
        ([{"incast": ["h4", "h8"], "to": "h0"}], [], "roce-ar", limits.DCQCN),
        ([{"incast": "all", "to": "h0", "qps": 8}], [], "mrc", limits.THRONG),
        (ONE, [fault("loss", "all", "1%")], "mrc", limits.LOSS),
        (
            [{"write": pair.split()} for pair in ("h0 h4", "h1 h8", "h12 h4")],
            [{"at": "0s", "deny": "p*-leaf0:spine[123]"}],
            "mrc",
            limits.TWO_BOTTLENECKS,
        ),
    ],
)
def test_what_it_cannot_model_is_said_beside_the_figure(traffic, timeline, design, limit):
    result = flow(traffic, *timeline, design=design, report=["goodput"])
    assert limits_of(result) == {limit} - {None}
    assert result.measurements[0].caveat == (limit and f"the model leaves out {limit}")


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"traffic": [{"write": ["h0", "h7"], "pin": "p0-spine1"}]}, "pinned"),
        ({"traffic": [{"tcp": ["h0", "h7"]}]}, "TCP traffic needs the kernel engine"),
        ({"timeline": [{"at": "0s", "map": "report", "every": "1s"}]}, "a map needs packets"),
        ({"traffic": [{"write": ["h0", "h7"]}, {"write": ["h1", "h6"], "transport": "roce"}]}, "MRC beside RoCE"),
    ],
)
def test_what_it_cannot_run_is_refused(keys, words):
    with pytest.raises(LabError, match=words) as refusal:
        run_drill({"duration": "5s", "traffic": [{"write": ["h0", "h7"]}]} | keys, engine="flow")
    assert refusal.value.exit_status == 3


def test_only_drills_have_it():
    with pytest.raises(BadInput, match="the flow engine has no lab"):
        run("demo", "--engine", "flow")


def test_a_large_run_goes_through_drill_report_diff_and_compare(tmp_path):
    topology = {"leaves": 32, "spines": 16, "hosts_per_leaf": 128, "parallel_links": 8, "link_rate": "100gbit"}
    keys = {
        "topology": topology,
        "duration": "1min",
        "end_early": True,
        "traffic": [{"permutation": "all", "size": "1GiB"}],
    }
    keys |= {"timeline": [{"at": "0s", "random": "down", "count": 300}], "report": [{"metric": "completion_time"}]}
    (path := tmp_path / "large.yaml").write_text(json.dumps(keys))
    run("drill", path, "--engine", "flow", "--out", tmp_path / "a")
    stored = load_result(tmp_path / "a" / "large.json")
    assert figures(stored) == figures(run_drill(path, engine="flow")) and stored.series.fabric.left.array.min() < 1
    run("report", tmp_path / "a", "--out", tmp_path / "b")
    page = (tmp_path / "b" / "large.html").read_text()
    assert all(words in page for words in ("Uplinks lost, by leaf and plane", "The slowest flows", "a model of rates"))
    assert len(page) < 500_000 and "all 300 events" in page and "<skipped" in (tmp_path / "a" / "junit.xml").read_text()
    run("drill", path, "--engine", "flow", "--out", tmp_path / "c", "--set", "parallel_links=4")
    run("diff", tmp_path / "a" / "index.json", tmp_path / "b" / "index.json")
    assert (
        "completion_time" in run("diff", tmp_path / "a" / "index.json", tmp_path / "c" / "index.json", status=1).stdout
    )
    designs = ["--designs", "mrc,roce-dcqcn-three-tier-8qp,roce-ar", "--jobs", 1]
    table = run("compare", path, "--engine", "flow", *designs, "--out", tmp_path / "d").stdout
    assert "beyond the model" in table and "how DCQCN settles" in " ".join(table.split())


def test_the_end_of_one_denial_lifts_another_of_the_same_part_as_on_a_lab():
    twice = [{"at": "0s", "deny": "p0-spine0"}, {"at": "4rtt", "deny": "p0-spine0", "for": "4rtt"}]
    planned = drill(ALL, *twice, report=[{"metric": "goodput", "during": LATER}])
    packets, flows = (run_drill(planned, engine=engine) for engine in ("virtual", "flow"))
    assert figures(flows) == pytest.approx(figures(packets), rel=0.02)
    assert [each.action for each in flows.events] == [each.action for each in packets.events]
