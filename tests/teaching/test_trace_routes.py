"""Traced pings through routes that were made by hand. srv6_traces.py has those that need SRv6 in the kernel."""

import pytest
from support import mrclab

from mrclab import Lab
from mrclab.errors import Unsupported
from mrclab.teaching.trace import ping, trace

B, TO_B, R2, R4 = "fd00:0:0:2::1", "fd00:0:0:2::/64", "fd01:601:602::602", "fd01:601:604::604"


@pytest.fixture(scope="module")
def built():
    with Lab.up("diamond", {"numbered": True}, private=True) as lab:
        yield lab


@pytest.fixture
def lab(built):
    yield built
    built.heal()


def run(lab, node, script):
    result = lab.run(node, ["sh", "-ec", script])
    assert result.returncode == 0, result.stderr


def test_a_ping_and_its_reply_are_followed(lab):
    run(lab, "r1", f"ip -6 route replace {TO_B} via {R4}")
    run(lab, "r3", "ip -6 route replace fd00:0:0:1::/64 via fd01:602:603::602")
    result = ping(lab, "a", "b", timeout_s=30)
    assert (result.nodes, result.reply.nodes) == (["r1", "r4", "r3", "b"], ["r3", "r2", "r1", "a"])
    assert "The reply reached a." in mrclab("trace", "a", B, "--timeout", "30s", lab=lab).stdout


def test_a_lost_reply_fails_the_trace(lab):
    run(lab, "r3", "ip -6 route add blackhole fd00:0:0:1::1")
    printed = mrclab("trace", "a", "b", "--ping", lab=lab, status=1).stdout
    assert "Delivered to b." in printed and "The reply was lost at r3" in printed


def test_the_backup_route_is_shown_once_the_kernel_uses_it(lab):
    run(lab, "r1", f"ip -6 route add {B} via {R2} metric 10; ip -6 route add {B} via {R4} metric 20")
    assert trace(lab, "a", "b", address=B, timeout_s=30).hops[0].route == f"{B}/128 dev r2 metric 10"
    run(lab, "r2", "ip link set r1 down")
    first = ping(lab, "a", "b", timeout_s=0.3).hops[0]
    assert (first.route, first.out) == (f"{B}/128 dev r4 metric 20", "r4")


def test_a_rule_chooses_the_table(lab):
    run(lab, "r1", f"ip -6 route add {B} via {R2}; ip -6 route add {B} via {R4} table 7; ip -6 rule add iif a table 7")
    steps = ping(lab, "a", "b", timeout_s=30).hops[0].steps
    assert list(map(str, steps)) == [f"{B}/128 dev r4 table 7: a rule or a VRF chose table 7"]


def test_ipv4_is_followed_too(lab):
    run(lab, "a", "ip address add 10.0.0.1/24 dev p0; ip route add default via 10.0.0.2")
    run(lab, "r1", "ip address add 10.0.0.2/24 dev a")
    assert ping(lab, "a", "10.0.0.2", timeout_s=30).answered
    assert ping(lab, "a", "10.9.9.9", timeout_s=0.3).cause == "forwarding-off"


@pytest.mark.parametrize(
    ("command", "options", "place", "cause", "words"),
    [
        (f"ip -6 route add {B} dev r2", {}, "r1", "no-via", f"add 'via {R2}'"),
        (f"ip -6 route add {B} via fd01:601:602::9", {}, "r1", "wrong-via", f"r2 is {R2} there"),
        (f"ip -6 route add {B} via fd01:601:801::801", {}, "a", "wrong-node", "does not have"),
        (f"ip -6 route add prohibit {B}", {}, "r1", "no-route", f"no route to {B}"),
        ("sysctl -w net.ipv6.conf.all.forwarding=0", {}, "r1", "forwarding-off", "forwarding is 0"),
        (f"ip -6 route add {B} via {R2}; ip link set r2 mtu 1280", {"size": 1300}, "r1", "mtu", "MTU of r2 is 1280"),
        ("true", {"hop_limit": 3}, "r3", "hop-limit", "ran out"),
    ],
)
def test_a_mistake_is_named(lab, command, options, place, cause, words):
    run(lab, "r1", command)
    result = ping(lab, "a", "b", timeout_s=0.3, **options)
    assert (result.lost_at, result.cause) == (place, cause) and words in result.reason, result.reason


def test_a_loop_is_shown_once(lab):
    run(lab, "r1", f"ip -6 route add {B} via {R2}")
    run(lab, "r2", f"ip -6 route add {B} via fd01:601:602::601")
    result = ping(lab, "a", "b", timeout_s=0.5)
    assert result.cause == "loop" and "r2 > r1 > r2" in result.reason and len(result.hops) == 4


def test_a_ping_needs_the_kernel():
    with Lab.up("tiny", engine="virtual") as lab, pytest.raises(Unsupported, match="a traced ping"):
        ping(lab, "h0", "h1")
