"""Kernel SRv6 and netem, in one boot of the QEMU guest."""

import json
import socket
from pathlib import Path

import pytest
from support import mrclab

pytestmark = pytest.mark.guest
HERE = Path(__file__).resolve().parent


@pytest.fixture(scope="module")
def seen():
    command = ["env", f"PYTHONPATH={HERE.parent.parent}", "python", HERE / "in_guest.py"]
    return json.loads(mrclab("vm", "--timeout", "500s", "--", *command, timeout_s=800).stdout)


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


def test_ports_trim_and_mark_on_seg6(seen):
    assert seen["squeezed"]["verified"] and seen["squeezed"]["trimmed"] > 0
    assert seen["squeezed_port"]["marks"] > 0


def test_delays_add_up_and_heal_without_trace(seen):
    assert seen["delayed_s"] >= 0.8  # there and back
    assert seen["twice_delayed_s"] >= 1.0
    assert seen["delayed_write"]["verified"]
    assert seen["after"] == seen["before"]


def test_heal_puts_sid_routes_back(seen):
    assert seen["healed_routes"] == seen["routes"]
