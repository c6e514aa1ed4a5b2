"""Metrics and verdicts, on recordings whose answers are known."""

import pytest

from mrclab.drills import load_drill
from mrclab.drills.flow_log import FLOW_COUNTERS
from mrclab.drills.port_recording import PORT_COUNTERS
from mrclab.drills.verdicts import Circumstances, Recording, judge
from mrclab.gauges.overload import Overload
from mrclab.results.recording import EvChange, FlowSeries, PortSeries, Series, StepRecord, TimelineEvent, TrafficSeries

TIMES = [0, 1, 2, 3, 4]
OVERLOADED = Overload(agent_lag=0.5, worker_load=0.6, reasons=["a NIC agent ran late"])


def flow(source="h0", destination="h7", changes=(), planes=None, stalls=(), **counters):
    return FlowSeries(
        source=source,
        destination=destination,
        time_s=TIMES,
        counters=dict.fromkeys(FLOW_COUNTERS, (0,) * 5) | counters,
        plane_packets=planes or [[0] * 8] * 5,
        ev_changes=list(changes),
        stalls=list(stalls),
    )


def change(time_s, spine, state="ASSUMED_BAD", lost_at_s=None):
    route = ["h0", "p0-leaf0", f"p0-spine{spine}", "p0-leaf3", "h7"]
    return EvChange(time_s=time_s, ev=spine, plane=0, route=route, state=state, cause="", lost_at_s=lost_at_s)


def fault(target, time_s, end_s=None):
    return TimelineEvent(
        time_s=time_s,
        end_s=end_s,
        action="fault",
        text="",
        kind="down",
        target=target,
        details={"kind": "down", "target": target},
    )


def judged(entry, *flows, section="expect", events=(), overload=None, local=None, ports=None, **traffic):
    drill = load_drill(
        {"duration": "4s", "traffic": [{"name": "job", "sendrecv": "all", "size": "1MiB"}], section: [entry]}
    )
    facts = {"transport": "mrc", "start_s": 0, "end_s": 4, "verified_bytes": [0, 0, 0, 0, 1]} | traffic
    job = TrafficSeries(name="job", kind="sendrecv", time_s=TIMES, flows=list(flows), **facts)
    selections = [each for question in (*drill.expectations, *drill.reports) for each in question.selections]
    counters = dict.fromkeys(PORT_COUNTERS, (0,) * 5) | (ports or {})
    watched = {name: PortSeries(ports=1, time_s=TIMES, counters=counters) for name in ("all", entry.get("target"))}
    windows = {each.window: local or Overload() for each in selections}
    return judge(
        drill,
        Recording(Series(traffic=[job], ports=watched), list(events), overload or Overload(), windows),
        Circumstances(),
    )


def measured(metric, *flows, during=None, target=None, **facts):
    entry = {"metric": metric} | ({"during": during} if during else {}) | ({"target": target} if target else {})
    return judged(entry, *flows, section="report", **facts).measurements[0].measured


def test_goodput_is_interpolated_and_is_for_each_receiver():
    placed = [0, 1000, 3000, 3000, 4000]
    assert measured("goodput", flow(placed_bytes=placed), during=["0.5s", "1.5s"]) == 1500 * 8
    assert measured("goodput", flow(placed_bytes=placed), flow("h1", placed_bytes=placed)) == 2000 * 8
    assert measured("goodput", flow(placed_bytes=placed), flow("h1", "h6", placed_bytes=placed)) == 1000 * 8


def test_goodput_leaves_out_the_time_after_a_write_has_finished():
    short = flow(placed_bytes=[0, 1000, 1500, 1500, 1500])
    assert measured("goodput", short, end_s=1.5, finished=True) == 1000 * 8
    assert measured("goodput", short, end_s=1.5, finished=True, during=["2s", "3s"]) is None
    assert measured("goodput", short, end_s=1.5, errors=["failed"]) == 1500 * 8 / 4


def test_fairness_is_among_senders_however_many_qps_they_have():
    steady = [0, 1, 2, 3, 4]
    assert measured("fairness", flow(placed_bytes=steady), flow("h1")) == 0.5
    flows = flow(placed_bytes=steady), flow(placed_bytes=steady), flow("h1", placed_bytes=[0, 2, 4, 6, 8])
    assert measured("fairness", *flows) == 1
    assert measured("fairness", flow()) is None


def test_the_slowest_sender_counts_all_its_qps():
    steady = [0, 2, 4, 6, 8]
    flows = flow(placed_bytes=steady), flow(placed_bytes=steady), flow("h1", placed_bytes=[0, 3, 6, 9, 12])
    assert measured("slowest_sender", *flows) == 3 * 8


def test_lossy_qps_are_those_that_lost_a_packet_in_the_window():
    flows = flow(lost=[0, 9, 9, 9, 9]), flow(lost=[0, 0, 0, 1, 1]), flow(), flow()
    assert measured("lossy_qps", *flows) == 0.5
    assert measured("lossy_qps", *flows, during=["2s", "4s"]) == 0.25


def test_plane_balance():
    assert measured("plane_balance", flow(planes=[[4 * t] * 7 + [3 * t] for t in TIMES])) == 0.75


def test_stalls_are_cut_to_the_window():
    assert measured("longest_stall", flow(), stalls=[(0.25, 0.5), (1, 3)]) == 2
    assert measured("longest_stall", flow(), stalls=[(1, 3)], during=["2.5s", "4s"]) == 0.5
    assert measured("longest_stall", flow(), stalls=[(1, 2)], during=["2.5s", "4s"]) == 0
    assert measured("longest_stall", flow(), end_s=2, during=["2.5s", "4s"]) is None
    assert measured("longest_stall", flow(), flow(stalls=[(0, 3)]), stalls=[(0, 1)]) == 3  # whatever other QPs do
    assert measured("longest_wait", flow(stalls=[(0, 4)]), waits=[(0, 3)]) == 3
    assert measured("longest_qp_stall", flow(), flow(stalls=[(0, 2)]), waits=[(0, 1)]) == 2


def test_an_event_at_the_edge_of_a_window_is_counted():
    assert measured("retransmits", flow(retransmits=[0, 0, 1, 1, 1]), during=["0s", "1.1s"]) == 1


def test_retirements_are_timed_placed_and_blamed():
    lossy = flow(changes=[change(1.3, 1, lost_at_s=1), change(2.5, 2, lost_at_s=2)])
    assert measured("retire_time", lossy) == 0.5
    assert measured("retire_time", lossy, target="p0-leaf3:spine1") == pytest.approx(0.3)
    assert measured("retire_time", lossy, target="p0-leaf1:spine1") is None
    assert [measured("retired_evs", lossy, target=name) for name in ("p0", "p1", "h7:p0", "p0-spine2")] == [2, 0, 2, 1]
    assert measured("wrongly_retired_evs", lossy, events=[fault("p0-spine1", 1)]) == 1
    assert measured("wrongly_retired_evs", lossy, events=[fault("p0-leaf0", 0.5, 1.5)]) == 1
    assert measured("wrongly_retired_evs", lossy, events=[fault("all", 0.5)]) == 0


def test_restore_time_counts_from_the_last_fault_and_needs_every_ev_back():
    events = [fault("p0-spine1", 1, 2), fault("p0-leaf0:spine1", 1.5, 3), fault("p0-spine2", 1, 2)]
    returned = [change(1.3, 1), change(3.75, 1, "GOOD")]
    assert measured("restore_time", flow(changes=returned), events=events) == 0.75
    assert measured("restore_time", flow(changes=[change(1.2, 2), *returned]), events=events) is None


def test_only_whole_steps_count():
    steps = [StepRecord(start_s=a, end_s=b, bus_bandwidth_bps=1 / (b - a)) for a, b in ((0, 0.5), (0.5, 1.5), (1.5, 4))]
    names = ("steps", "step_time", "worst_step_time", "bus_bandwidth")
    assert [measured(name, steps=steps) for name in names] == [3, 1, 2.5, 1]
    assert measured("worst_step_time", steps=steps, during=["0s", "3s"]) == 1
    assert measured("step_time", steps=steps, during=["2s", "3s"]) is None


def test_ports():
    ports = {"tx_bytes": [625_000 * t for t in TIMES], "queue_bytes": [0, 36 * 4234, 0, 9 * 4234, 0]}
    assert measured("link_use", target="h0:p0", ports=ports) == 0.5
    assert measured("queue_peak", ports=ports, during=["2s", "4s"]) == 0.25


def test_against_divides_by_another_window():
    entry = {"metric": "goodput", "during": ["2s", "4s"], "against": {"during": ["0s", "2s"]}, "at_least": "80%"}
    check = judged(entry, flow(placed_bytes=[0, 4, 8, 11, 14])).checks[0]
    assert (check.measured, check.unit, check.verdict) == (0.75, "share", "fail")


HOLDS = {"metric": "retransmits", "at_most": 0}
BREAKS = {"metric": "retransmits", "at_least": 1}


@pytest.mark.parametrize(
    ("entry", "facts", "verdict"),
    [
        (HOLDS, {}, "pass"),
        (BREAKS, {}, "fail"),
        ({"metric": "retire_time", "at_most": "1s"}, {}, "fail"),
        (HOLDS, {"errors": ["h0's QP failed"]}, "fail"),
        ({"metric": "failures", "at_least": 1}, {"errors": ["h0's QP failed"]}, "pass"),
        (HOLDS, {"verified_bytes": [0] * 5}, "fail"),
        ({"metric": "verified_bytes", "at_most": 0}, {"verified_bytes": [0] * 5}, "pass"),
        (HOLDS, {"overload": OVERLOADED}, "inconclusive"),
        (BREAKS, {"overload": OVERLOADED}, "inconclusive"),
        (BREAKS, {"local": OVERLOADED}, "inconclusive"),
        (HOLDS, {"local": OVERLOADED}, "pass"),
        (HOLDS, {"overload": OVERLOADED, "corrupt_bytes": 1}, "fail"),
    ],
)
def test_verdicts(entry, facts, verdict):
    result = judged(entry, flow(), **facts)
    assert result.verdict == verdict
    if verdict == "inconclusive":
        assert result.suggested_slowdown == 3
        assert "a NIC agent ran late" in result.warnings[0]


@pytest.mark.parametrize(
    ("transport", "resent", "dropped", "verdict"),
    [("roce", 200, 0, "inconclusive"), ("roce", 200, 1, "pass"), ("roce", 10, 0, "pass"), ("mrc", 200, 0, "pass")],
)
def test_roce_that_goes_back_with_nothing_dropped_proves_nothing(transport, resent, dropped, verdict):
    going_back = flow(packets=[0, 250, 500, 750, 1000], retransmits=[0, 0, resent, resent, resent])
    ports = {"queue_drops": [0, 0, dropped, dropped, dropped]}
    result = judged({"metric": "timeouts", "at_most": 0}, going_back, transport=transport, ports=ports)
    assert result.verdict == verdict
    assert any("made RoCE go back" in each for each in result.warnings) == (verdict == "inconclusive")


@pytest.mark.parametrize(("paused_s", "verdict"), [(0.02, "fail"), (0.08, "inconclusive")])
def test_a_time_that_is_too_long_by_less_than_a_pause_proves_nothing(paused_s, verdict):
    late = flow(changes=[change(1.4, 1, lost_at_s=1)])
    result = judged({"metric": "retire_time", "at_most": "3rtt"}, late, local=Overload(agent_lag=paused_s / 4))
    assert result.verdict == verdict
