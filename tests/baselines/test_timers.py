"""Failures take time, and `timers` says how much."""

import pytest
from on_design import figures, notes, reports, run_on

from mrclab import BadInput, Lab, Unsupported
from mrclab.drills import load_drill
from mrclab.drills.runner import check_machine
from mrclab.model.topology_file import load_topology

FABRIC = {"planes": 2, "leaves": 2, "spines": 4, "hosts_per_leaf": 2}
WRITE = {"topology": FABRIC, "duration": "60rtt", "traffic": [{"write": ["h0", "h2"]}]}
REAL_S = 10_000  # a real second, in the lab's slow motion


@pytest.mark.parametrize("fault", [{"fault": "reboot", "value": "35rtt"}, {"fault": "flap", "value": "9rtt/99rtt"}])
def test_a_switch_loses_what_it_sends_until_it_notices_a_dead_link(fault):
    drill = WRITE | {"timeline": [fault | {"at": "15rtt", "target": "p*-spine0"}], "report": reports("drops")}
    results = [run_on("roce-dcqcn-8qp", drill, settings={"link_detection": each}) for each in ("0s", "auto", "96us")]
    instant, usual, longer = (figures(result)[0] for result in results)
    assert instant == 0 < usual < longer
    assert "48 µs that switches take to notice" in notes(results[1]) and "timers: deployed" in notes(results[1])
    assert "notice" not in notes(results[0])


@pytest.mark.parametrize("engine", ["virtual", "kernel"])
def test_a_dead_link_keeps_its_carrier_until_it_is_noticed(engine):
    with Lab.up(FABRIC, {"routing": "ecmp", "link_detection": "3rtt"}, engine=engine, private=True) as lab:
        started_s = lab.now()
        with lab.fault("down", "p0-leaf0:spine1"):
            assert lab.now() - started_s > 2.99 * lab.topology.round_trip_s
            assert [link for link, lit in lab.instruments.carriers().items() if not lit] == ["p0-leaf0:spine1"]
        assert all(lab.instruments.carriers().values())


def test_a_fault_that_is_healed_before_it_is_noticed_leaves_nothing_behind():
    with Lab.up(FABRIC, {"routing": "ecmp"}, engine="virtual") as lab:
        fault = lab.fault("down", "p0-leaf0", wait=False)
        assert {link for link, lit in lab.instruments.carriers().items() if not lit} == {
            "h0:p0",
            "h1:p0",
        }  # NICs know at once
        fault.heal()
        lab.sleep(2)
        assert all(lab.instruments.carriers().values()) and not lab.faults()


@pytest.mark.parametrize(("design", "least_s", "most_s"), [("roce-dcqcn", 4.29, 4.31), ("mrc-published", 0.05, 0.06)])
def test_deployed_qps_outlast_a_flap_that_ends_tight_ones(design, least_s, most_s):
    drill = WRITE | {"duration": "20h", "end_early": True, "traffic": [{"write": ["h0", "h2"], "size": "2MiB"}]}
    drill |= {"timeline": [{"at": "1rtt", "fault": "blackhole", "target": "h2", "for": f"{0.05 * REAL_S}s"}]}
    drill |= {"report": reports("completion_time")}
    tight = run_on(design, drill, settings={"buffer": "2MB"})
    deployed = run_on(design, drill, settings={"timers": "deployed"})
    assert "retry limit exceeded" in tight.errors[0] and "`timers: deployed`" in notes(tight)
    assert not deployed.errors and least_s < figures(deployed)[0] / REAL_S < most_s


def test_a_deployed_roce_qp_gives_up_after_seven_retries_and_an_mrc_qp_never():
    drill = WRITE | {"set": {"timers": "deployed"}, "duration": "110h", "end_early": True}
    drill |= {"timeline": [{"at": "1rtt", "fault": "blackhole", "target": "h2"}]}
    roce, mrc = (run_on(design, drill) for design in ("roce-dcqcn", "mrc"))
    assert roce.series.traffic[0].failed_s / REAL_S == pytest.approx(8 * 4.295, rel=0.001)
    assert "`timers: tight`" in notes(roce)
    assert not mrc.errors and mrc.series.traffic[0].hung_s is not None


@pytest.mark.parametrize("host", ["h0", "h2"])
def test_a_nic_that_loses_a_port_stops_while_it_remaps(host):
    drill = WRITE | {"timeline": [{"at": "10rtt", "fault": "down", "target": f"{host}:p1"}]}
    drill |= {"report": reports("longest_stall", {"metric": "goodput", "during": ["45rtt", "60rtt"]})}
    quick, slow = (run_on("mrc", drill, settings={"port_remap": each}) for each in ("auto", "20rtt"))
    assert figures(quick)[0] < 5 * quick.rtt_s and 19 * slow.rtt_s < figures(slow)[0] < 26 * slow.rtt_s
    assert figures(slow)[1] == pytest.approx(figures(quick)[1], rel=0.03)
    assert "240 µs that a NIC takes" in notes(slow) and "a NIC takes" not in notes(quick)


def test_a_run_in_which_no_timer_had_a_say_says_nothing_of_them():
    assert notes(run_on("roce-dcqcn", WRITE)) == ""


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"timers": "real"}, "tight, deployed"),
        ({"link_detection": "50"}, "has no unit"),
        ({"port_remap": "2min"}, "out of range"),
        ({"dcqcn_kmin": "2MB"}, "above dcqcn_kmax"),
        ({"dcqcn_pmax": "120%"}, "dcqcn_pmax"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(BadInput, match=message):
        load_topology(FABRIC, settings)


def test_settings_survive_being_written_down():
    given = {"timers": "deployed", "link_detection": "2 ms", "port_remap": "9RTT", "dcqcn_pmax": "20%"}
    topology = load_topology(FABRIC, given | {"dcqcn_kmin": "1MB", "exponential_retries": 3, "pfc_watchdog": "200rtt"})
    assert load_topology(topology.settings()) == topology


@pytest.mark.parametrize(
    "change",
    [
        {"set": {"routing": "adaptive"}},
        {"set": {"routing": "bgp", "timers": "deployed"}},
        {"set": {"routing": "bgp", "tiers": 3}},
        {"set": {"routing": "ecmp"}, "timeline": [{"at": "1s", "deny": "p0-spine0"}]},
    ],
)
def test_the_kernel_engine_refuses_what_only_the_virtual_one_has(change):
    check_machine(load_drill(WRITE | change), "virtual")
    with pytest.raises(Unsupported, match="needs the virtual engine"):
        check_machine(load_drill(WRITE | change), "kernel")


def test_a_qp_that_waits_behind_full_buffers_has_not_hung_and_one_in_an_endless_storm_has():
    queued = run_on("roce-dcqcn-8qp", "pfc-victim")
    waits = [end - start for each in queued.series.traffic for flow in each.flows for start, end in flow.stalls[-1:]]
    assert max(waits) > 15 * queued.rtt_s and all(each.hung_s is None for each in queued.series.traffic)
    storm = {"topology": "lossless", "set": {"pfc_watchdog": "off", "buffer": "2MB"}, "duration": "100rtt"}
    storm |= {
        "traffic": [{"write": ["h0", "h5"]}],
        "timeline": [{"at": "5rtt", "fault": "pause-storm", "target": "h5"}],
    }
    assert run_on("roce-pfc", storm).series.traffic[0].hung_s is not None
