"""`map` on real fabrics."""

import json
import math
import signal
import subprocess

import pytest
import typer
from support import MRCLAB, mrclab, mrclab_json, wait_for

from diagnosis.trials import busy_machine, draw_faults, draw_hand_faults, full_load, judge, judge_hand_faults, nft_drop
from mrclab import Lab, LabError
from mrclab.cli.mapping import map_
from mrclab.diagnosis.denials import apply_denials
from mrclab.diagnosis.findings import FabricMap, Finding
from mrclab.diagnosis.mapper import map_fabric
from mrclab.gauges.overload import Overload, OverloadGauge
from mrclab.model.paths import path_over
from nic_agent.codec import wire


def named(found):
    return {fault.target: fault.kind for fault in found.faults}


@pytest.mark.parametrize("seed", [0, 5])
def test_trials(default, seed):
    faults = draw_faults(default.layout, seed)
    for fault in faults:
        default.inject(fault)
    assert judge(faults, map_fabric(default, 1.5)) == "exact"


def conclusive(lab, duration_s=1.5):
    """The first map for which the machine kept up."""
    return wait_for(lambda: not (found := map_fabric(lab, duration_s)).warnings and found, timeout_s=180)


@pytest.fixture(scope="module")
def _small():
    with Lab.up({"planes": 2, "leaves": 3, "spines": 3}, private=True) as lab:
        yield lab


@pytest.fixture
def small(_small):
    yield _small
    _small.heal()
    _small.allow()


@pytest.mark.parametrize("seed", range(8))
def test_trials_by_hand(small, seed):
    faults = draw_hand_faults(small.layout, seed)
    for fault in faults:
        fault.make(small)
    assert judge_hand_faults(faults, conclusive(small, 2.5)) in ("exact", "listed", "partly")


@pytest.mark.parametrize(
    ("switch", "match", "words"),
    [
        ("p1-spine2", "ip6 dscp { 24, 26, 34 }", "of DSCP 24, 26 or 34"),
        ("p0-spine0", "meta length 2400-2899", " bytes gets through"),
        ("p1-spine2", "iifname leaf1 oifname leaf2", "from leaf1 to leaf2"),
        ("p0-leaf1", "iifname h3 oifname h2", "between h2 and h3"),
    ],
)
def test_a_switch_that_drops_by_class_size_or_port_pair_is_named_and_denied(small, switch, match, words):
    small.run(switch, ["sh", "-ec", nft_drop(match)]).check_returncode()
    report = mrclab_json("map", "--for", "2s", "--deny", lab=small, status=1)
    ((target, detail),) = [(fault["target"], fault["detail"]) for fault in report["faults"]]
    assert (target, report["denied"]) == (switch, [switch])
    assert words in detail


def test_losses_that_no_counter_places_are_unexplained_and_deny_nothing(small):
    # The host drops what has crossed five switches, after its port has counted it. This program tests the hop limit.
    program = "4,48 0 0 21,21 0 1 59,6 0 0 2,6 0 0 4294967295"
    small.run(
        "h2", ["sh", "-ec", f"tc filter add dev p1 ingress prio 5 bpf da bytecode '{program}'"]
    ).check_returncode()
    report = mrclab_json("map", "--for", "1s", "--deny", lab=small, status=1)
    assert [(fault["target"], fault["kind"]) for fault in report["faults"]] == [("p1", "unexplained")]
    assert (report["denied"], list(report["changes"]["not_denied"])) == ([], ["p1"])


def test_a_guess_is_never_denied(tiny):
    changes = apply_denials(tiny, FabricMap([Finding("p0-spine0", "dead", "", alternatives=("p0-leaf0:spine0",))]))
    assert changes.not_denied == {"p0-spine0": "the fault may as well be in p0-leaf0:spine0"}
    assert tiny.denied() == []


def test_many_spines_on_a_busy_machine_are_not_slow():
    with Lab.up({"planes": 1, "leaves": 2, "spines": 96}, private=True) as lab, busy_machine():
        assert map_fabric(lab).faults == []


def test_a_map_is_inconclusive_when_the_machine_did_not_keep_up(tiny, monkeypatch, capsys):
    monkeypatch.setattr(OverloadGauge, "between", lambda *_: Overload(agent_lag=0.5))
    tiny.fault("rate", "p0-leaf0:spine1", "3mbit")
    with pytest.raises(typer.Exit) as ending:
        map_(deny=True, duration="1s", name=tiny.name, as_json=True)
    report = json.loads(capsys.readouterr().out)
    assert (ending.value.exit_code, report["verdict"], report["faults"], tiny.denied()) == (4, "inconclusive", [], [])
    assert "p0-leaf0:spine1" in [part["target"] for part in report["unobserved"]]


def test_a_probe_takes_the_class_that_it_is_given(tiny):
    host = tiny.layout.host("h0")
    routes = [(0, path_over(tiny.layout, host, host, 0, 0).address)]
    with tiny.nic("h0") as nic:
        probes = [*nic.probe(routes, 4108, dscp=34), *nic.probe(routes, dscp=44)]
        wait_for(lambda: None not in nic.probe_results(probes))
        assert [math.isinf(time_s) for time_s in nic.probe_results(probes)] == [False, True]
        with pytest.raises(LabError, match="0 to 63"):
            nic.probe(routes, dscp=64)


def test_nothing_is_named_under_full_load(tiny):
    with full_load(tiny) as streams:
        wait_for(lambda: all(stream.verified_bytes for stream in streams))
        found = map_fabric(tiny, 1.5)
    assert (found.faults, found.answered) == ([], found.probes)
    assert found.verdict == "pass" or found.warnings


def test_every_kind_and_changes_by_hand(default):
    default.fault("rate", "p0-leaf0:spine1", "5mbit")
    default.fault("corrupt", "h3:p1", "20%")
    default.fault("flap", "p2-leaf1:spine0", "400ms/400ms")
    by_hand = {
        "p3-spine1": "sysctl -w net.ipv6.conf.all.forwarding=0",
        "p4-leaf2": "ip link set h5 down",
        "p5-leaf0": "ip -6 route del fcbb:bb00:5403::/48",
        "p6-leaf1": "ip link set spine2 mtu 1500",
    }
    try:
        for node, command in by_hand.items():
            default.run(node, command.split()).check_returncode()
        report = conclusive(default, 3.2).as_json()
    finally:
        default.heal()
    assert {fault["target"]: fault["kind"] for fault in report["faults"]} == {
        "p0-leaf0:spine1": "slow",
        "h3:p1": "lossy",
        "p2-leaf1:spine0": "flapping",
        "p3-spine1": "dead",
        "h5:p4": "dead",
        "p5-leaf0:spine3": "dead",
        "p6-leaf1:spine2": "dead",
    }
    assert {"target": "p3-leaf0:spine1", "reason": "behind p3-spine1"} in report["unobserved"]


def test_deny_lifts_its_own_denials_and_never_the_operators(tiny):
    lossy, well = FabricMap([Finding("h0:p0", "lossy", ""), Finding("p1-spine0", "dead", "")]), FabricMap()
    tiny.deny("p1-spine0", drain=False)
    apply_denials(tiny, lossy)
    assert {path["state"] for path in tiny.paths("h1", "h0") if path["plane"] == 0} == {"DENIED"}
    assert not apply_denials(tiny, FabricMap(unobserved={"h0:p0": "", "p1-spine0": ""})).allowed
    apply_denials(tiny, well)
    assert tiny.denied() == ["p1-spine0"]
    apply_denials(tiny, lossy)
    tiny.deny("h0:p0", drain=False)  # the operator takes it over
    apply_denials(tiny, well)
    assert tiny.denied() == ["p1-spine0", "h0:p0"]
    apply_denials(tiny, lossy)
    tiny.allow()
    assert tiny.denied() == []


def test_deny_leaves_every_pair_a_path(tiny):
    found = FabricMap([Finding("h0:p0", "lossy", "", loss=0.1), Finding("h1:p1", "lossy", "", loss=0.5)])
    assert apply_denials(tiny, found).not_denied == {"h0:p0": "h0 and h1 would have no path left"}
    assert tiny.denied() == ["h1:p1"]


def test_deny_leaves_half_the_planes(default):
    apply_denials(default, FabricMap([Finding(f"p{plane}", "lossy", "", loss=plane / 10) for plane in range(8)]))
    assert default.denied() == ["p7", "p6", "p5", "p4"]


def test_watch_denies_and_lifts(tiny):
    tiny.fault("loss", "p1-leaf0:spine1", "30%")
    command = [*MRCLAB, "--name", tiny.name, "map", "--watch", "--deny"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as watch:
        try:
            wait_for(lambda: tiny.denied() == ["p1-leaf0:spine1"])
            tiny.heal("p1-leaf0:spine1")
            wait_for(lambda: not tiny.denied())
            events = [next(line for line in watch.stderr if word in line) for word in ("is lossy", "Allowed again")]
        finally:
            watch.send_signal(signal.SIGINT)
        assert (watch.wait(), watch.stdout.read().splitlines()[-1].split()[0]) in ((0, "No"), (4, "Inconclusive:"))
    assert all("p1-leaf0:spine1" in event for event in events)


def test_unlimited_links_and_ecmp():
    with Lab.up("tiny", {"link_rate": "unlimited", "routing": "ecmp"}, private=True) as lab:
        lab.fault("blackhole", "p0-spine1")
        found = map_fabric(lab, 0.5)
        assert named(found) == {"p0-spine1": "dead"}
        assert "switches choose" in apply_denials(lab, found).not_denied["p0-spine1"]


@pytest.mark.parametrize("duration", ["0", "2h"])
def test_bad_durations(tiny, duration):
    assert mrclab("map", "--for", duration, lab=tiny, status=2).stderr.startswith("mrclab: ")


def test_a_probe_that_a_full_queue_trims_still_comes_back():
    with Lab.up("tiny", {"queue": "0.1bdp"}, private=True) as lab, lab.nic("h0") as nic:
        lab.fault("rate", "p0-leaf0:spine0", "1mbit")
        loop = path_over(lab.layout, lab.layout.host("h0"), lab.layout.host("h0"), 0, 0)
        probes = nic.probe([(0, loop.address)] * 12, padding=3000, dscp=wire.DSCP_TRIMMABLE)
        wait_for(lambda: None not in nic.probe_results(probes))
        trims = sum(port.trims for port in lab.port_counters().values())
        assert nic.probe_results(probes).count(math.inf) == trims > 0
