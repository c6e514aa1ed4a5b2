import json
from dataclasses import replace

import pytest
from comparing import carry_out, column, plan_comparison
from support import mrclab

from mrclab import BadInput
from mrclab.drills import load_drill, run_drill
from mrclab.reading.shipped import shipped_names
from mrclab.reports.sweep_findings import ahead
from mrclab.reports.sweep_page import sweep_page
from mrclab.results.summaries import scaled_figures
from mrclab.studies import request

SHORT = {
    "claim": "<b>bold</b>",
    "topology": "tiny",
    "set": {"link_rate": "20mbit"},
    "duration": "60s",
    "end_early": True,
    "traffic": [{"write": ["h0", "h1"], "size": "1MiB"}],
    "expect": [{"metric": "verified_bytes", "at_least": "1MiB", "label": "arrived"}],
    "report": [{"metric": "completion_time", "label": "took"}, {"metric": "retired_evs", "label": "retired"}],
}


@pytest.mark.parametrize("name", shipped_names("drills"))
def test_every_shipped_drill_can_be_planned_for_other_designs(name):
    if load_drill(name).traffic:
        assert len(plan_comparison(name, ["mrc-ecmp", "roce"]).runs) in (2, 3)


def test_designs_get_the_same_seeds_clock_and_faults():
    timeline = [
        {"at": "1s", "fault": "rate", "target": "p3-leaf0:spine1", "value": "2mbit"},
        {"at": "2s", "fault": "down", "target": ["h0:p5"]},
        {"at": "3s", "deny": "p1-spine0"},
    ]
    drill = {"duration": "50rtt", "seed": 5, "traffic": [{"write": ["h0", "h7"], "evs": 16}], "timeline": timeline}
    plan = plan_comparison(drill, ["mrc", "roce-4qp"], seeds=2, losses=[0.001], slowdown=2)
    drills = [trial.drill for _, trial in plan.runs]
    assert [(each.seed, each.topology.ecmp_seed) for each in drills] == [(5, 1), (6, 2)] * 3  # with mrc-all-planes
    assert {(round(each.duration_s, 6), each.topology.line_rate_bps) for each in drills} == {(12, 40e6)}
    mrc, roce = ({(fault.target, fault.amounts) for fault in each.faults} for each in drills[:4:2])
    assert mrc == {("p3-leaf0:spine1", (1e6,)), ("h0:p5", ()), ("all", (0.001,))}
    assert roce == {("p0-leaf0:spine1", (36e6,)), ("h0:p0", ()), ("all", (0.001,))}
    assert (drills[2].traffic[0].transport, drills[2].traffic[0].qp.qps) == ("roce", 4)
    assert any("route around what is denied" in note for note in plan.sweep.notes) and any(
        "PFC" in note for note in plan.sweep.notes
    )


def test_designs_draw_the_same_random_faults_though_some_lose_the_denials():
    timeline = [{"at": "0s", "deny": "h0:p1"}, {"at": "0s", "random": ["down"], "count": 5}]
    drill = {"duration": "1s", "traffic": [{"write": ["h0", "h7"]}], "timeline": timeline}
    srv6, ecmp = (trial.drill for _, trial in plan_comparison(drill, ["mrc", "mrc-ecmp"]).runs)
    assert srv6.faults == ecmp.faults and len(ecmp.timeline) == 5


def test_the_added_loss_outlasts_the_drills_heal():
    timeline = [{"at": "0s", "fault": "down", "target": "h0:p0"}, {"at": "0s", "heal": "all"}]
    ((_, trial),) = plan_comparison(SHORT | {"timeline": timeline}, ["mrc"], losses=[0.1]).runs
    result = run_drill(trial.drill)
    assert [event.kind for event in result.events if event.action == "heal"] == ["down"]
    assert result.series.ports["all"].counters["transit_drops"][-1] > 0


def test_an_unknown_design_gets_file_and_line(tmp_path):
    (file := tmp_path / "d.yaml").write_text("duration: 1s\ntraffic: [{write: [h0, h1]}]\ncompare: [mrc, rocky]\n")
    with pytest.raises(BadInput, match=r"d\.yaml:3: .*unknown design 'rocky'"):
        plan_comparison(file)


@pytest.mark.root
def test_the_command_writes_one_report(tmp_path):
    (file := tmp_path / "short.json").write_text(json.dumps(SHORT))
    done = mrclab("compare", file, "--designs", "mrc,roce-2qp", "--out", tmp_path / "out", "--json", status=None)
    result = json.loads(done.stdout)
    assert done.returncode == {"pass": 0, "inconclusive": 4}[result["verdict"]]
    mrc, roce = result["drills"]
    assert [run["checks"][0]["measured"] for run in (mrc, roce)] == [1 << 20] * 2
    assert (mrc["paths"], [len(path["spines"]) for path in roce["paths"]]) == ([], [1, 1])
    assert roce["measurements"][1]["measured"] is None and roce["duration_s"] < 60
    page = (tmp_path / "out" / "comparison.html").read_text()
    assert page.count("<figure") == 1 and "&lt;b&gt;bold" in page and "without PFC" in page
    assert (tmp_path / "out" / "runs" / "roce-2qp-seed1.html").exists()


@pytest.fixture(scope="module")
def rerouted():
    """A write that can finish only if its QPs are moved off a silent link."""
    drill = SHORT | {
        "traffic": [{"write": ["h0", "h1"], "size": "4MiB"}],
        "timeline": [{"at": "0s", "fault": "blackhole", "target": "p0-leaf1:spine0"}],
        "report": [*SHORT["report"], {"metric": "convergence_time", "label": "routes"}],
    }
    plan = plan_comparison(drill, ["roce-bfd-16qp", "mrc"], faults="same-place")

    with pytest.MonkeyPatch.context() as patch:  # however busy the machine is
        patch.setattr(request, "run_drill", lambda *a, **k: replace(run_drill(*a, **k), warnings=[], verdict="pass"))
        return plan, carry_out(plan, "kernel")


def test_bgp_moves_flows_and_the_record_shows_it(rerouted):
    run = rerouted[1].runs[0]
    assert run.outcome == "finished"
    assert {tuple(path["spines"]) for path in run.paths} == {("p0-spine1",), ("p0-spine0", "p0-spine1")}
    assert "next hops of p0-leaf0: 1 to leaf 1" in [event.text for event in run.result.events]
    assert run.result.measurements[2].measured > 0


def test_the_two_clocks_are_never_mixed(rerouted):
    sweep = rerouted[1]
    (_, slow), (real, _) = (cells := [column(sweep, f"took, in {clock}") for clock in ("slow motion", "real time")])
    assert slow.endswith(" µs") and real.endswith("s") and "µs" not in real and (cells[0][0], cells[1][1]) == ("-", "-")
    assert "real scale" not in sweep.runs[0].result.measurements[0].shown
    assert [ahead(sweep, each, {}) for each in scaled_figures(sweep) if each.clock] == [None, None]
    page = sweep_page(sweep)
    assert page.count("<figure") == 2 and "hold time 9 s" in page


def test_only_mrc_is_held_to_the_drills_claim(monkeypatch):
    def verdict(design, change=lambda result: result, **options):
        monkeypatch.setattr(request, "run_drill", lambda *a, **k: change(run_drill(*a, **k)))
        too_much = SHORT | {"expect": [{"metric": "verified_bytes", "at_least": "2MiB"}]}
        return carry_out(plan_comparison(too_much, [design], **options)).verdict

    def corrupt(result):
        result.series.traffic[0].corrupt_bytes = 1
        return result

    assert [verdict(each) for each in ("roce", "mrc", "mrc-2qp", "mrc+reps")] == ["pass", "fail", "fail", "pass"]
    assert verdict("mrc", losses=[0.001]) == "pass"
    assert verdict("roce", corrupt) == "fail"
    assert verdict("roce", lambda result: replace(result, warnings=["late"])) == "inconclusive"


def test_tcp_is_not_passed_off_as_another_transport():
    plan = plan_comparison({"topology": "tiny", "duration": "0.5s", "traffic": [{"tcp": ["h0", "h1"]}]}, ["roce"])
    page = sweep_page(carry_out(plan, "kernel"))
    assert (
        "TCP on the fabric of RoCE" in page and "TCP is the kernel&#39;s in every design" in page and "PFC" not in page
    )


def test_tcp_in_a_drill(tiny):
    drill = {"duration": "1.5s", "traffic": [{"tcp": ["h0", "h1"]}], "report": [{"metric": "goodput"}]}
    result = run_drill(drill, tiny)
    assert result.errors == [] and result.measurements[0].measured > 0
    with pytest.raises(BadInput, match="not for TCP"):
        load_drill(drill | {"traffic": [{"tcp": ["h0", "h1"], "qps": 2}]})
