"""One graph on every engine, and its page."""

import pytest
from test_job_graphs import GPT, entry, written

from benchmarks.job_accuracy import agreement, random_job
from mrclab import BadInput
from mrclab.drills import load_result, run_drill
from mrclab.reports.folder import ResultFolder

SMALL = {"planes": 2, "leaves": 2, "spines": 2, "hosts_per_leaf": 4, "link_rate": "100gbit", "gpus_per_server": 2}


def small(shrink, **keys):
    job = entry({"shrink": shrink, "iterations": 2}, tp=2, pp=2, dp=2, microbatches=2)
    return written(job, fabric=SMALL, duration="3ms", **keys)


@pytest.mark.parametrize("seed", range(4))  # dense and with experts, healthy and with faults
def test_rates_and_packets_agree_on_a_step(seed):
    assert abs(agreement(random_job(seed, 12)).error) < 0.05


def test_packets_carry_and_verify_every_byte_of_the_graph():
    (traffic,) = run_drill(small(100), engine="virtual").series.traffic
    assert traffic.verified_bytes[-1] == pytest.approx(2 * sum(traffic.job.fabric_bytes.values()), rel=1e-4)
    assert (traffic.corrupt_bytes, len(traffic.steps)) == (0, 2)


@pytest.mark.root
def test_a_job_of_eight_gpus_runs_in_the_kernel():
    (real,), (virtual,) = (run_drill(small(100), engine=each).series.traffic for each in ("kernel", "virtual"))
    assert (real.verified_bytes[-1], real.corrupt_bytes, len(real.steps)) == (virtual.verified_bytes[-1], 0, 2)


@pytest.mark.parametrize("engine", ["flow", "virtual"])
def test_a_job_in_one_server_sends_nothing_and_has_a_page(engine, tmp_path):
    drill = written(entry({"shrink": 100, "name": "<b>"}, tp=2, pp=2, dp=2), duration="1s")
    result = run_drill(drill, engine=engine)
    ResultFolder(tmp_path).put([("job", result)])
    page, (stored,) = (tmp_path / "job.html").read_text("utf-8"), load_result(tmp_path / "job.json").series.traffic
    assert (result.verdict, stored.job.fabric_bytes) == ("pass", {})
    assert stored.job.timeline.end_s.array.max() == pytest.approx(stored.steps[0].seconds, rel=1e-4)
    assert "One step of &lt;b&gt;" in page
    assert "It waited for no part of the fabric." in page


@pytest.mark.parametrize("engine", ["flow", "virtual"])
def test_a_host_that_is_cut_off_ends_the_job(engine):
    drill = small(100, timeline=[{"at": "100us", "fault": "down", "target": "h5"}], set={"timers": "tight"})
    result = run_drill(drill | {"duration": "20ms"}, engine=engine)
    assert result.verdict == "fail"
    assert "retry limit exceeded" in result.errors[0]


def test_a_step_that_is_too_large_for_packets_is_refused_with_a_factor():
    with pytest.raises(BadInput, match=r"shrink: \d+"):
        run_drill(written(entry(model=GPT | {"hidden": 8192}, dp=64), duration="1s"), engine="virtual")


@pytest.mark.parametrize(("at", "stalls"), [("0s", False), ("250us", True)])
@pytest.mark.parametrize("engine", ["flow", "virtual"])
def test_only_a_port_that_is_lost_under_traffic_stops_its_nic(engine, at, stalls):
    drill = small(100, timeline=[{"at": at, "fault": "down", "target": "h5:p0"}], set={"port_remap": "2ms"})
    result = run_drill(drill, engine=engine)
    assert (result.series.traffic[0].steps[0].seconds / result.slowdown > 2e-3) == stalls
