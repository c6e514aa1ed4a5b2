"""`map` on real fabrics."""

import signal
import subprocess

import pytest
from support import MRCLAB, mrclab, mrclab_json, wait_for

from diagnosis.trials import draw_faults, full_load, judge
from mrclab import Lab
from mrclab.diagnosis.denials import apply_denials
from mrclab.diagnosis.findings import FabricMap, Finding
from mrclab.diagnosis.survey import map_fabric


def named(found):
    return {fault.target: fault.kind for fault in found.faults}


@pytest.mark.parametrize("seed", [0, 5])
def test_trials(default, seed):
    faults = draw_faults(default.layout, seed)
    for fault in faults:
        default.inject(fault)
    assert judge(faults, map_fabric(default, 1.5)) == "exact"


def test_nothing_is_named_under_full_load(tiny):
    with full_load(tiny) as streams:
        wait_for(lambda: all(stream.verified_bytes for stream in streams))
        found = map_fabric(tiny, 1.5)
    assert (found.faults, found.unobserved, found.answered) == ([], {}, found.probes)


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
        report = mrclab_json("map", lab=default, status=1)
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
        assert watch.wait() == 0 and "No faults" in watch.stdout.read()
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
