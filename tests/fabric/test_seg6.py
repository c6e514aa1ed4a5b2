"""What only kernel SRv6 and netem do, in one boot of the QEMU guest. test_both_dataplanes.py covers the rest."""

import json
import re
import socket
from pathlib import Path

import pytest
from support import mrclab

pytestmark = pytest.mark.guest
HERE = Path(__file__).resolve().parent


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    command = ["env", f"PYTHONPATH={HERE.parent.parent}:{HERE.parent}", "python", HERE / "in_guest.py"]
    elsewhere = tmp_path_factory.mktemp("seg6")  # so that the guest may cache the checkout
    return json.loads(
        mrclab("vm", "--cpus", 1, "--timeout", "500s", "--", *command, cwd=elsewhere, timeout_s=800).stdout
    )


def test_auto_chooses_the_kernels_srv6(seen):
    assert seen["dataplane"] == "seg6"
    assert all(seen["doctor"][feature] for feature in ("seg6", "bpf", "netem"))


def test_a_write_on_seg6_is_verified(seen):
    assert (seen["write"]["bytes"], seen["write"]["paths_used"], seen["write"]["verified"]) == (200_000, 4, True)


def test_ip_reads_the_sid_routes_back(seen):
    spine, host = (" ".join(seen["routes"][node].split()) for node in ("p1-spine1", "h1"))
    assert "fcbb:bb00:1401::/48 encap seg6local action End flavors next-csid lblen 32 nflen 16 dev sid" in spine
    assert "fcbb:bb00:1800::/48 encap seg6local action End.DT6 table local" in host.replace("255", "local")


def test_both_data_planes_give_the_same_bytes_at_every_hop(seen):
    assert seen["seg6_hops"] == seen["bpf_hops"]
    assert [socket.inet_ntop(socket.AF_INET6, bytes.fromhex(hop)[38:54]) for hop in seen["seg6_hops"]] == [
        "fcbb:bb00:1100:1401:1101:1800::",
        "fcbb:bb00:1401:1101:1800::",
        "fcbb:bb00:1101:1800::",
        "fcbb:bb00:1800::",
    ]


def test_each_sid_route_counts_its_packets(seen):
    counted = dict(re.findall(r"action (End\S*) .*packets (\d+) bytes \d+ errors 0", seen["counted"]))
    assert counted.keys() == {"End", "End.DT6"}
    assert int(counted["End"]) >= 10  # about a quarter of the write, and its answers


def test_tcp_takes_a_chosen_srv6_path(seen):
    assert seen["tcp"] == [None, ["h0:p1", "p1-leaf0:spine0", "p1-leaf1:h1", "p1-spine0:leaf1"], 0]


def test_run_forward_and_the_live_page_work_on_seg6(seen):
    assert sorted(line.split()[-1] for line in seen["run"].splitlines()) == ["0", "1"]
    assert seen["forwarded"] == ["over seg6", 0] and seen["placed_by_the_page"] > 0


def test_delays_add_up_and_heal_without_trace(seen):
    assert seen["delayed_s"] >= 0.8  # there and back
    assert seen["twice_delayed_s"] >= 1.0
    assert seen["delayed_write"]["verified"]
    assert seen["after"] == seen["before"]


def test_heal_puts_sid_routes_back(seen):
    assert seen["healed_routes"] == seen["routes"]
