import os
import signal
import subprocess
from pathlib import Path

import pytest
from support import wait_for

from mrclab import BadInput, Lab, Unsupported, write
from mrclab.engines.kernel import frr, processes

SHAPE = {"planes": 1, "leaves": 2, "spines": 2, "hosts_per_leaf": 1, "routing": "bgp", "bfd": True}


@pytest.fixture(scope="module")
def lab():
    def machine_files():
        return [sorted(Path(place).glob("**/*")) for place in ("/run/frr", "/var/tmp/frr", "/etc/frr", "/var/lib/frr")]

    before = machine_files()
    with Lab.up(SHAPE, private=True) as lab:
        assert uplinks(lab) == {"spine0", "spine1"}  # at once: `up` has waited
        yield lab
        daemons = [int(file.read_text()) for file in lab.linux("").folder.glob("frr/*/*.pid")]
    assert len(daemons) == 12 and not any(map(processes.start_time, daemons))
    assert not lab.linux("").folder.exists()
    assert machine_files() == before


def uplinks(lab):
    words = lab.run("p0-leaf0", ["ip", "-6", "route", "show", "fd00:0:0:1::/64", "proto", "bgp"]).stdout.split()
    return {word for word in words if word.startswith("spine")}


def folder(lab, switch):
    return lab.linux("").folder / "frr" / switch


def test_nothing_in_an_untouched_lab_was_made_by_hand(lab):
    wait_for(lambda: "zebra" in lab.run("p0-leaf0", ["ip", "-4", "neighbour"]).stdout)
    assert lab.healing(dry_run=True) == ([], [])
    lab.run("p0-leaf0", ["ip", "neighbour", "add", "169.254.0.9", "dev", "spine0", "lladdr", "02:00:00:00:00:09"])
    lab.run("p0-spine0", ["sysctl", "-w", "net.ipv6.conf.all.forwarding=0"])
    assert {edit.text.split()[0] for edit in lab.healing().edits} == {"ip", "sysctl"}


def test_both_transports_run_over_learned_routes(lab):
    assert all(write(lab, "h0", "h1", 200_000, transport=transport).verified for transport in ("roce", "mrc"))


@pytest.mark.parametrize("kind", ["down", "blackhole"])
def test_a_far_link_is_withdrawn_and_comes_back(lab, kind):
    with lab.fault(kind, "p0-leaf1:spine0"):
        wait_for(lambda: uplinks(lab) == {"spine1"})
    wait_for(lambda: uplinks(lab) == {"spine0", "spine1"})
    assert lab.healing().edits == []


def test_a_spine_that_stops_forwarding_keeps_its_sessions(lab):
    def counters():
        return lab.port_counters()["p0-spine0:leaf0"]

    with lab.fault("blackhole", "p0-spine0"):
        before = counters()
        wait_for(lambda: counters().rx_packets > before.rx_packets + 8)  # more hellos than BFD may miss
        assert uplinks(lab) == {"spine0", "spine1"}
        assert counters().transit_drops == before.transit_drops


def test_heal_restarts_a_dead_daemon(lab):
    os.kill(int((folder(lab, "p0-spine1") / "bgpd.pid").read_text()), signal.SIGKILL)
    wait_for(lambda: uplinks(lab) == {"spine0"})
    assert [str(edit) for edit in lab.healing().edits] == ["p0-spine1: (bgpd was stopped)"]
    assert uplinks(lab) == {"spine0", "spine1"}


def configure(lab, switch, *commands):
    words = [word for each in ("configure", *commands) for word in ("-c", each)]
    subprocess.run(["vtysh", "--vty_socket", folder(lab, switch), *words], check=True, capture_output=True)


def test_heal_lists_and_undoes_a_change_of_configuration(lab):
    configure(lab, "p0-leaf0", "router bgp", "neighbor spine1 shutdown")
    wait_for(lambda: uplinks(lab) == {"spine0"})
    assert lab.healing("h1").edits == []  # another leaf's business
    (edit,) = lab.healing(dry_run=True).edits
    assert edit.node == "p0-leaf0" and "-c 'neighbor spine1 shutdown'" in edit.text
    assert lab.healing().edits == [edit]
    assert uplinks(lab) == {"spine0", "spine1"} and lab.edits() == []


def test_changes_that_break_no_route_are_removed_too_and_can_be_put_back(lab):
    configure(
        lab,
        "p0-leaf1",
        "router bgp",
        "no bgp bestpath as-path multipath-relax",
        "address-family ipv6",
        "maximum-paths 4",
    )
    configure(lab, "p0-leaf1", "bfd", "profile fabric", "detect-multiplier 9")
    configure(lab, "p0-spine0", "route-map mine permit 10", "description it's $(mine)", "set metric 5")
    made = lab.edits()
    assert sorted(edit.node for edit in made) == ["p0-leaf1", "p0-spine0"]
    assert lab.healing().edits == made and lab.edits() == []
    lab.undo_restore()
    assert lab.healing().edits == made


def test_without_frr_it_says_how_to_install_it(monkeypatch, tmp_path):
    monkeypatch.setattr(frr, "DAEMON_FOLDERS", (str(tmp_path),))
    with pytest.raises(Unsupported, match="apt install frr"):
        Lab.up(SHAPE, private=True)


def test_too_many_routers_are_refused():
    with pytest.raises(BadInput, match="this fabric has 192"):
        Lab.up("large", {"routing": "bgp"}, private=True)
