"""Months: against Daly's formula, against the flow engine's own steps, and by their rules for restarts and spares."""

import math
import random

import numpy as np
import pytest

from mrclab import BadInput, LabError
from mrclab.drills import load_drill, run_drill
from mrclab.drills.counterparts import counterpart
from mrclab.drills.month.intervals import Intervals, greatest, pick, summed, unbroken
from mrclab.model.designs import parse_design
from mrclab.reading.shipped import full_size_drills
from mrclab.results.month_series import USES

FABRIC = {"planes": 4, "leaves": 9, "spines": 8, "hosts_per_leaf": 8, "link_rate": "100gbit", "gpus_per_server": 4}
MODEL = {"layers": 16, "hidden": 4096, "heads": 32, "vocabulary": 32000}
JOB = {"model": MODEL, "tp": 4, "pp": 2, "dp": 8, "sequence": 4096, "microbatches": 4, "overlap": "none"}
METRICS = ("effective_time", "restarts", "network_restarts", "lost_gpu_hours", "network_cost", "step_time")


def written(*timeline, duration="1d", fabric=None, **entry):
    traffic = [{"job": JOB} | (entry or {"checkpoint": {"every": "1h"}, "restart": "10min"})]
    drill = {"topology": FABRIC | (fabric or {}), "duration": duration, "traffic": traffic, "timeline": [*timeline]}
    return drill | {"report": [{"metric": each} for each in METRICS]}


def run(drill, design="mrc", seed=1):
    planned = counterpart(load_drill(drill, seed=seed, for_packets=False), parse_design(design), same_share=False)
    return run_drill(planned, engine="flow")


def figures(result):
    return {each.metric: each.measured for each in result.measurements}


def seconds(result):
    return dict(zip(USES, result.series.traffic[0].month.seconds.array.sum(axis=1).tolist(), strict=True))


def fault(kind, target, at="90min", length=None, **more):
    return {"at": at, "fault": kind, "target": target, **more} | ({"for": length} if length else {})


def everything(**more):
    kinds = {"down": ("uplinks", "host_links", "transceivers", "hosts", "leaves"), "blackhole": ("spines", "uplinks")}
    kinds |= {"loss 1%": ("uplinks",), "rate 20gbit": ("host_links",), "slow 2x": ("hosts",), "crash": ("servers",)}
    rate = {"at": "0s", "mtbf": "30d", "for": {"median": "20s", "p90": "30min"}} | more
    return [rate | {"random": kind, "among": [*among]} for kind, among in kinds.items()]


@pytest.mark.parametrize(("apart", "every", "takes", "restart"), [(108, 33, 5, 5), (30, 10, 2, 10), (600, 120, 1, 20)])
def test_with_crashes_alone_it_is_dalys_formula(apart, every, takes, restart):
    crashes = {"at": "0s", "random": "crash", "among": "hosts", "mtbf": f"{64 * apart}min"}
    checkpoint = {"every": f"{every}min", "takes": f"{takes}min"}
    result = run(written(crashes, duration=f"{20_000 * apart // 3}min", checkpoint=checkpoint, restart=f"{restart}min"))
    daly = every / (apart * math.exp(restart / apart) * math.expm1((every + takes) / apart))
    assert figures(result)["effective_time"] == pytest.approx(daly, abs=0.01)


@pytest.mark.parametrize("design", ["mrc", "mrc+weighted", "roce-4qp", "roce-ar", "roce-bfd-three-tier"])
@pytest.mark.parametrize("seed", range(3))
def test_the_causes_add_up_to_the_time_lost_and_the_faults_to_the_causes(design, seed):
    result = run(written(*everything(), duration="10d", checkpoint={"every": "1h", "takes": "1min"}), design, seed)
    spent, found, month = seconds(result), figures(result), result.series.traffic[0].month
    assert min(spent.values()) >= 0
    assert sum(spent.values()) == pytest.approx(10 * 86_400)
    assert found["lost_gpu_hours"] == pytest.approx(64 * (10 * 86_400 - spent["training"]) / 3600)
    by_faults = sum(spent[use] for use in ("slowdowns", "stalls", "network_restarts", "other_restarts", "stragglers"))
    assert month.cost_s.array.sum() == pytest.approx(by_faults, rel=1e-4)
    assert found["network_restarts"] < found["restarts"]


@pytest.mark.parametrize(
    ("design", "timeline"),
    [
        ("mrc", [fault("down", "h5:p1")]),
        ("mrc", [fault("down", "h5:p[01]"), fault("down", "p2-leaf3:spine[0-2]")]),
        ("mrc", [fault("down", "p1-leaf2")]),
        ("mrc", [fault("blackhole", "p0-spine[0-3]")]),
        ("mrc", [fault("rate", "h9:p0", value="20gbit")]),
        ("mrc", [fault("loss", "h9", value="1%")]),
        ("mrc", [fault("slow", "h40", value="2x"), fault("down", "h5:p1")]),
        ("mrc", [{"at": "0s", "deny": "p3-spine[0-5]"}]),
        ("mrc+weighted", [fault("rate", "h9:p[01]", value="20gbit")]),
        ("mrc", [fault("blackhole", "p0-leaf2:spine*")]),
        ("roce-ar", [fault("rate", "h9", value="40gbit")]),
        ("roce-4qp", [fault("rate", "p0-spine2", value="20gbit")]),
    ],
)
def test_a_slowed_step_is_near_the_one_that_the_flow_engine_plays(design, timeline):
    timeline = [each | {"at": "0s"} for each in timeline]
    month, steps = (run(written(*timeline, **keys), design) for keys in ({"restart": "1s"}, {"iterations": 1}))
    healthy_s = month.series.traffic[0].month.step_s
    cost_s, played_s = (figures(each)["step_time"] - healthy_s for each in (month, steps))
    assert played_s > 0.005 * healthy_s
    assert cost_s == pytest.approx(played_s, rel=0.25)


@pytest.mark.parametrize("design", ["mrc", "roce-4qp", "roce-ar"])
@pytest.mark.parametrize(
    ("kind", "target"), [("down", "h5:p0"), ("down", "h5"), ("down", "p0-spine3"), ("blackhole", "p0-leaf2:spine*")]
)
def test_a_stall_is_near_the_one_that_the_flow_engine_plays(design, kind, target):
    timeline = [fault(kind, target, "1.3s", "6s")]
    month = run(written(*timeline, duration="1min", restart="1s"), design)
    (played,) = run(written(*timeline, duration="1min", iterations=40), design).series.traffic
    step_s, spent = month.series.traffic[0].month.step_s, seconds(month)
    assert spent["stalls"] + spent["slowdowns"] == pytest.approx(played.end_s - 40 * step_s, abs=step_s)


@pytest.mark.parametrize(
    ("design", "timeline", "restarts", "lost_min"),
    [
        ("mrc", [fault("crash", "h5")], 1, 30 + 10),
        ("mrc", [fault("crash", "h70", length="1h")], 0, 0),  # a spare
        ("mrc", [fault("crash", "h5", length="9h"), fault("crash", "h6", "3h", "9h")], 1, 40),  # its server is out
        ("mrc", [fault("crash", "h5"), fault("crash", "h9", "95min")], 2, 30 + 5 + 10),
        ("mrc", [fault("crash", ["h1", "h5", "h9"], length="2h")], 1, 30 + 120 + 10),  # there are two spares
        ("mrc", [fault("crash", ["h64", "h68"], "1h", "2h"), fault("crash", "h5", length="9h")], 1, 30 + 90 + 10),
        ("mrc", [fault("down", "h5", length="9h")], 1, 30 + 10 + 10),  # it waits for the job's timeout
        ("mrc", [fault("down", "h5:p0", length="9h")], 0, 0),
        ("roce", [fault("down", "h5:p0", length="9h")], 1, 30 + 34.4 / 60 + 10),
        ("roce", [fault("blackhole", "p0-spine*", length="1h")], 1, 30 + 60 + 10),  # no spare can help
    ],
)
def test_a_failure_costs_the_work_since_the_checkpoint_and_a_restart(design, timeline, restarts, lost_min):
    spent = seconds(result := run(written(*timeline), design))
    assert figures(result)["restarts"] == restarts
    assert spent["network_restarts"] + spent["other_restarts"] == pytest.approx(60 * lost_min, abs=2)
    assert bool(spent["network_restarts"]) == (timeline[0]["fault"] != "crash" and bool(restarts))


def test_designs_meet_the_same_crashes_and_more_links_have_more_faults():
    drill = written(*(each | {"among": each["among"][:2]} for each in everything()), duration="20d")

    def starts(design, kind, part):
        log = run(drill, design).series.faults
        forms = [number for number, form in enumerate(log.forms) if (form.kind, form.part) == (kind, part)]
        return set(log.start_s.array[np.isin(log.form.array, forms)].tolist())

    assert starts("mrc", "crash", "host") == starts("roce-ar", "crash", "host") != set()
    few, many = starts("roce-ar", "down", "link"), starts("mrc", "down", "link")
    assert few < many
    assert len(many) / len(few) == pytest.approx(4, rel=0.25)


def test_windows_split_the_account():
    drill = written(*everything(), duration="4d")
    drill["report"] += [{"metric": "lost_gpu_hours", "during": each} for each in (["0s", "31h"], ["31h", "4d"])]
    *_, early, late = (result := run(drill)).measurements
    assert early.measured + late.measured == pytest.approx(result.measurements[3].measured)


@pytest.mark.parametrize("seed", range(20))
def test_intervals_combine_as_they_would_moment_by_moment(seed):
    rng, count = np.random.default_rng(seed), random.Random(seed).choice((0, 1, 5, 60))
    starts_s = rng.integers(50, size=count).astype(float)
    all_ = Intervals(
        rng.integers(3, size=count),
        starts_s,
        starts_s + rng.integers(20, size=count),
        rng.random(count),
        np.arange(count),
    )
    moments_s = np.arange(70) + 0.5
    for key in range(3):
        own = all_.where(all_.key == key)
        values = ((own.start_s[:, None] < moments_s) & (moments_s < own.end_s[:, None])) * own.value[:, None]
        for combine, expected in ((greatest, values.max(axis=0, initial=0)), (summed, values.sum(axis=0))):
            found = (each := combine(all_)).where(each.key == key)
            assert pick(found.value, found.at(moments_s), 0) == pytest.approx(expected)
        joined = (each := unbroken(all_)).where(each.key == key)
        assert ((joined.at(moments_s) >= 0) == values.any(axis=0)).all()
        assert (joined.start_s[1:] > joined.end_s[:-1]).all()


@pytest.mark.parametrize(
    ("drill", "engine", "words"),
    [
        (written(), "virtual", "needs --engine flow"),
        (written(fabric={"link_rate": "10mbit"}), "flow", "needs real times"),
        (written(duration="30d", name="plain"), "flow", "give it checkpoint and restart"),
        (written(*everything(mtbf="1s")), "flow", "the limit is 3,000,000"),
        (written(fault("flap", "p0", value="1s/1s"), duration="30d"), "flow", "hits a port over"),
        (written(duration="10y", checkpoint={"every": "1s"}), "flow", "checkpoints, and the limit"),
    ],
)
def test_what_cannot_be_run_is_refused(drill, engine, words):
    with pytest.raises(LabError, match=words):
        run_drill(drill, engine=engine)


def test_other_traffic_beside_a_month_is_refused():
    drill = written()
    with pytest.raises(BadInput, match="all traffic must be such jobs"):
        load_drill(drill | {"traffic": [*drill["traffic"], {"write": ["h70", "h71"]}]})


@pytest.mark.long
@pytest.mark.parametrize("name", full_size_drills())
def test_a_drill_at_full_size_passes_and_its_control_is_measured_to_fail(name):
    passed, control = (
        run_drill(load_drill(name, control=each, for_packets=False), engine="flow") for each in (False, True)
    )
    assert (passed.verdict, control.verdict) == ("pass", "fail")
    assert any(check.verdict == "fail" and check.measured is not None for check in control.checks)


def test_a_month_that_asks_for_nothing_says_what_it_lost():
    asked = figures(run(drill := written({"at": "5h", "fault": "crash", "target": "h0", "for": "1min"})))
    unasked = figures(run(drill | {"report": None}))
    assert unasked == {metric: asked[metric] for metric in ("network_cost", "effective_time", "restarts")}
