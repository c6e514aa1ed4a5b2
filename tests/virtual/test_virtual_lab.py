"""The Python API on the virtual engine: time, every kind of fault, and agreement with an independent simulator."""

import math
import pickle

import pytest

from mrclab import BadInput, Collective, Driver, Lab, LabError, Unsupported, map_fabric, validate, write
from mrclab.drills import load_drill, run_drill
from mrclab.teaching.trace import trace

MIB = 1 << 20


@pytest.fixture
def lab():
    with Lab.up("tiny", {"hosts_per_leaf": 2}, engine="virtual") as lab:
        yield lab


def connected(lab):
    sender, receiver = lab.nic("h0"), lab.nic("h2")
    qp, peer = lab.connect(sender, receiver)
    source, target = sender.register(5), receiver.register(5)
    source.memory[:] = b"hello"
    peer.post_recv()
    return qp, source, target


@pytest.mark.parametrize("timeout_s", [None, math.inf, 0])
def test_polling_lets_time_pass_and_a_write_takes_one_round_trip(lab, timeout_s):
    qp, source, target = connected(lab)
    qp.post_write(source, target.address, target.key, immediate=7)
    while not (completions := qp.context.poll(timeout_s)):
        assert timeout_s == 0
    assert bytes(target.memory) == b"hello"
    assert completions[0].time_s == lab.now() == pytest.approx(lab.topology.round_trip_s, rel=0.02)


def test_waiting_for_nothing_is_an_error_and_not_a_hang(lab):
    with pytest.raises(LabError, match="for ever"):
        lab.nic("h0").poll(None)


def test_each_misuse_has_its_own_error(lab):
    qp, source, target = connected(lab)
    other = connected(lab)[0]
    qp.destroy()
    qp.destroy()
    for use in (qp.counters, qp.take_events, qp.post_recv, lambda: qp.post_write(source, target.address, target.key)):
        with pytest.raises(LabError, match="has been destroyed"):
            use()
    qp.context.close()
    with pytest.raises(LabError, match="has been closed"):
        qp.context.poll()
    lab.down()
    with pytest.raises(LabError, match="has been taken down"):
        other.counters()


def test_pins_may_come_from_a_generator(lab):
    assert write(lab, "h0", "h2", MIB, pinned_evs=(ev for ev in (256, 257))).plane_packets == [0, 256]


def test_a_faults_duration_is_checked_first_and_may_be_text(lab):
    for wrong in ("soon", -1, math.nan, [1]):
        with pytest.raises(BadInput):
            lab.fault("down", "p0", duration_s=wrong)
    assert lab.faults() == []
    fault = lab.fault("flap", "p0-spine0", "1s/2s", duration_s="50rtt")
    assert not fault.wait(timeout_s=0.5) and not lab.instruments.carriers()["p0-leaf0:spine0"]
    assert fault.wait() and lab.faults() == []
    assert fault.changes_s == pytest.approx([0, 1, 3, 4])
    assert lab.now() == pytest.approx(6)


@pytest.mark.parametrize(
    ("fault", "noticed"),
    [
        (("down", "p0-spine0"), lambda result: result.retirements == 1),
        (("blackhole", "p0-leaf0:spine0"), lambda result: result.retirements == 1),
        (("reboot", "p0-leaf0", "10s"), lambda result: result.plane_packets[0] == 0),
        (("loss", "all", "5%"), lambda result: result.lost > 5),
        (("corrupt", "all", "5%"), lambda result: result.lost > 5),
        (("rate", "h2", "2mbit"), lambda result: result.trimmed and 3e6 < result.goodput_bps < 4e6),
        (("delay", "all", "100ms"), lambda result: result.seconds > 1.5 and not result.retransmits),
        (("miswire", "p0-leaf0:spine0", "p0-leaf0:spine1"), lambda result: result.plane_packets[0] < 200),
        (("slow", "h0", "4x"), lambda result: 4.3e6 < result.goodput_bps < 5e6),
    ],
    ids=lambda value: value[0] if isinstance(value, tuple) else "",
)
def test_every_kind_of_fault_is_felt_and_heals(lab, fault, noticed):
    with lab.fault(*fault):
        assert noticed(result := write(lab, "h0", "h2", 2 * MIB)), result
    lab.sleep("5rtt")
    result = write(lab, "h0", "h2", 2 * MIB)
    assert not noticed(result) and not result.retransmits


def test_a_write_with_no_path_fails_as_on_the_kernel(lab):
    lab.fault("blackhole", "h2")
    with pytest.raises(LabError, match="retry limit exceeded; no path answered"):
        write(lab, "h0", "h2", MIB)


def test_the_cause_of_an_exception_in_a_qp_reaches_the_user(lab, monkeypatch):
    monkeypatch.setattr("nic_agent.policies.nscc.Nscc.on_ack", lambda *arguments: 1 / 0)
    with pytest.raises(LabError, match="h0's QP failed: internal error; ZeroDivisionError: division by zero"):
        write(lab, "h0", "h2", MIB)
    assert write(lab, "h0", "h2", MIB, congestion_control="fixed").verified


def test_a_job_waits_for_its_straggler(lab):
    with (
        lab.fault("slow", "h2", "3x"),
        Collective(lab, "allreduce", lab.hosts, MIB, iterations=2, compute_s=0.2) as job,
    ):
        driver = Driver(lab)
        driver.start(job)
        assert driver.run()
    assert [step.straggler for step in job.steps] == ["h2", "h2"] and job.verified_bytes and not job.corrupt_bytes


def test_the_tools_find_a_silent_link(lab):
    assert map_fabric(lab).faults == [] and validate(lab).verdict == "pass"
    assert [hop.node for hop in trace(lab, "h0", "h2", 1, 1).hops] == ["p1-leaf0", "p1-spine1", "p1-leaf1", "h2"]
    lab.fault("blackhole", "p1-leaf1:spine1")
    assert [(fault.target, fault.kind) for fault in map_fabric(lab).faults] == [("p1-leaf1:spine1", "dead")]
    assert trace(lab, "h0", "h2", 1, 1).lost_at == "p1-leaf1:spine1"
    assert [fault.target for _, _, fault in validate(lab).faults] == ["p1-leaf1:spine1"]


def test_what_needs_linux_is_refused(lab):
    for use in (lambda: lab.run("h0", ["true"]), lambda: lab.inside("h0")):
        with pytest.raises(Unsupported, match="needs the kernel engine"):
            use()


def test_an_idle_fabric_has_no_events_of_its_own(lab):
    write(lab, "h0", "h2", 4096)
    lab.sleep("100rtt")
    counters = lab.instruments.port_counters()
    assert lab.background.events.count == 0
    lab.sleep("10min")
    assert lab.instruments.port_counters() is counters


def test_a_loaded_drill_is_plain_data():
    drill = load_drill("chaos")
    assert pickle.loads(pickle.dumps(drill)) == drill and "0x" not in repr(drill)


@pytest.mark.parametrize(
    ("pairs", "htsim_us"),
    [([(0, 31)], 182), ([(i, (i + 12) % 32) for i in range(32)], 196), ([(i, 0) for i in range(4, 32, 4)], 1243)],
    ids=["one flow", "permutation", "incast"],
)
def test_it_agrees_with_htsim(pairs, htsim_us):
    result = run_drill(
        {
            "topology": {"planes": 1, "leaves": 8, "spines": 4, "hosts_per_leaf": 4},
            "duration": "200rtt",
            "end_early": True,
            "traffic": [{"write": [f"h{a}", f"h{b}"], "size": "2MiB"} for a, b in pairs],
            "report": [{"metric": "completion_time"}],
        },
        engine="virtual",
    )
    assert result.verdict == "pass"
    assert result.measurements[0].measured / result.slow_motion * 1e6 == pytest.approx(htsim_us, rel=0.05)
