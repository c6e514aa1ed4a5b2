import os

import pytest
from support import mrclab, mrclab_json

from mrclab import BadInput, Bursts, Collective, Driver, Incast, Lab
from mrclab.workloads.patterns import make_pattern


@pytest.fixture(scope="module")
def lab():
    """Four hosts and a short round trip, so that rings are quick."""
    with Lab.up("tiny", {"hosts_per_leaf": 2, "link_rate": "40mbit"}, private=True) as lab:
        yield lab


def run(job):
    with job:
        driver = Driver(job.lab)
        driver.start(job)
        assert driver.run()
        assert job.error is None
        return sum(far["placed_bytes"] for _, far in job.flow_counters())


@pytest.mark.parametrize(
    ("kind", "factor", "checked"),
    [("allreduce", 1.5, 4), ("allgather", 0.75, 3), ("alltoall", 0.75, 3), ("sendrecv", 1, 4)],
)
@pytest.mark.parametrize("size", [4, 600_004])
def test_results_are_right_and_the_fabric_carries_what_bus_bandwidth_counts(lab, kind, factor, checked, size):
    job = Collective(lab, kind, lab.hosts, size, iterations=2, qps=2, seed=1)
    assert run(job) == 2 * 4 * factor * size
    assert (job.verified_bytes, job.corrupt_bytes, len(job.steps)) == (2 * checked * size, 0, 2)
    assert job.bus_bps() == pytest.approx(factor * size * 8 * 2 / sum(step.seconds for step in job.steps))


@pytest.mark.parametrize("kind", ["allreduce", "allgather", "alltoall", "sendrecv"])
@pytest.mark.parametrize("ranks", [2, 3])
def test_a_buffer_larger_than_the_window_goes_in_waves(lab, kind, ranks, monkeypatch):
    monkeypatch.setattr("mrclab.workloads.collective.MAX_WINDOW_BYTES", 100_000)
    job = Collective(lab, kind, lab.hosts[:ranks], 660_000, iterations=1)
    assert run(job) == pytest.approx(ranks * job.bus_factor * 660_000)
    assert job.verified_bytes and not job.corrupt_bytes


def test_one_wrong_bit_in_a_partial_sum_shows_in_every_hosts_result(lab, monkeypatch):
    from mrclab.workloads.channel import Channel

    received, spoiled = Channel.received, []

    def spoil_once(channel, slot, length):
        data = received(channel, slot, length)
        if not spoiled:
            spoiled.append(slot)
            data[0] ^= 1
        return data

    monkeypatch.setattr(Channel, "received", spoil_once)
    job = Collective(lab, "allreduce", lab.hosts, 4096, iterations=1, seed=1)
    run(job)
    assert job.corrupt_bytes >= 4
    assert job.verified_bytes == 3 * 4096


def test_a_step_waits_for_its_slowest_host(lab):
    job = Collective(lab, "allreduce", lab.hosts, 4096, iterations=1, compute_s=0.1)
    with lab.fault("slow", "h2", "3x"):
        run(job)
    (step,) = job.steps
    assert step.straggler == "h2"
    assert step.compute_s == pytest.approx({"h0": 0.1, "h1": 0.1, "h2": 0.3, "h3": 0.1})
    assert min(step.finished_s.values()) > step.start_s + 0.3


def test_bursts_change_their_concurrency(lab):
    job = Bursts(lab, lab.hosts, 100_000, concurrency=[4, 1, 2], gap_s=0.01, iterations=4, seed=1)
    assert run(job) == job.verified_bytes == 11 * 100_000
    assert [len(step.write_s) for step in job.steps] == [4, 1, 2, 4]


def test_incast(lab):
    with Incast(lab, ["h0", "h1", "h2"], "h3", size=500_000, seed=0) as incast:
        assert incast.fairness() == 0
        driver = Driver(lab)
        incast.start(driver)
        assert driver.run()
        assert (incast.placed_bytes(), incast.fairness()) == ([500_000] * 3, 1)


def test_closing_frees_every_file(lab):
    before = len(os.listdir("/proc/self/fd"))
    job = Collective(lab, "alltoall", lab.hosts, 4096, iterations=1)
    run(job)
    assert len(os.listdir("/proc/self/fd")) <= before


def test_the_window_does_not_grow_with_the_size():
    pattern = make_pattern("allreduce", 128, 1 << 40, 1, 8 << 20)
    assert pattern.window * pattern.slice_elements * 4 <= 8 << 20


def test_bad_arguments(lab):
    for hosts, options, words in [
        (["h0"], {}, "two hosts"),
        (["h0", "h0"], {}, "listed twice"),
        (lab.hosts, {"qps": 0}, "QPs"),
        (lab.hosts, {"transport": "rocee"}, "roce"),
    ]:
        with pytest.raises(BadInput, match=words):
            Collective(lab, "allreduce", hosts, 4096, **options)


def test_the_command(lab):
    result = mrclab_json("collective", "all-reduce", "--size", "4KiB..100KiB", "--hosts", "h0,h2", lab=lab)
    assert [row["size_bytes"] for row in result["sizes"]] == [4096, 16384, 65536, 102400]
    assert result["verified"] and result["hosts"] == ["h0", "h2"]
    assert "busbw" in mrclab("collective", "sendrecv", "--size", "4KiB", lab=lab).stdout
    assert "did you mean 'allgather'" in mrclab("collective", "algather", lab=lab, status=2).stderr
