"""`validate`, on a small fabric with rails, and its judgement on made-up results."""

import json
from itertools import permutations

import pytest
from support import mrclab, wait_for

from diagnosis.trials import nft_drop
from mrclab import Lab, map_fabric, validate
from mrclab.diagnosis.acceptance.capacity import PAYLOAD_SHARE, Capacity
from mrclab.diagnosis.acceptance.links import LinkChecks
from mrclab.diagnosis.acceptance.load import check_balance, check_latency
from mrclab.diagnosis.acceptance.pairs import blame, check_bandwidth
from mrclab.diagnosis.acceptance.results import CheckResult, PairResult
from mrclab.diagnosis.acceptance.validator import Validator
from mrclab.diagnosis.findings import Finding
from mrclab.gauges.overload import Overload, OverloadGauge
from mrclab.model.layout import Layout
from mrclab.model.topology import Topology
from mrclab.model.topology_file import load_topology
from mrclab.workloads.write import write

RAILS = {"planes": 2, "leaves": 4, "spines": 3, "hosts_per_leaf": 1, "rails": 2, "rtt": "50ms"}


def validated_with_faults(page, slowdown):
    with Lab.up(load_topology(RAILS).slowed(slowdown), private=True) as lab:
        lab.fault("miswire", "p0-leaf0:spine0", "p0-leaf2:spine1")
        lab.fault("rate", "p0-leaf1:spine2", f"{5 / slowdown}mbit")
        lab.fault("slow", "h3", "2x")
        lab.deny("p0-leaf1:spine2", drain=False)
        run = mrclab("validate", "--json", "--html", page, lab=lab, status=1, timeout_s=300)
        assert lab.denied() == ["p0-leaf1:spine2"]
    return json.loads(run.stdout)


def test_a_healthy_fabric_is_blamed_for_nothing(tiny):
    report = json.loads(mrclab("validate", "--json", lab=tiny, status=None).stdout)
    assert report["faults"] == []
    assert (report["verdict"], report["unobserved"]) == ("pass", []) or report["warnings"]


@pytest.fixture
def by_hand(tiny):
    yield lambda node, command: tiny.run(node, ["sh", "-ec", command]).check_returncode()
    tiny.heal()


def failed_checks(result):
    checks = [check for stage in result.stages for check in stage.checks if check.faults]
    return {check.name: [fault.target for fault in check.faults] for check in checks}


@pytest.mark.parametrize("how", ["injected", "by hand", "by class"])
def test_a_silent_spine_fails_probes_and_error_counters_whoever_broke_it(tiny, by_hand, how):
    if how == "injected":
        tiny.fault("blackhole", "p1-spine0")
    else:
        by_hand("p1-spine0", nft_drop("ip6 dscp { 24, 26, 34 }" if how == "by class" else ""))
    assert failed_checks(validate(tiny, until="rack")) == {"probes": ["p1-spine0"], "error counters": ["p1-spine0"]}


def test_the_errors_of_a_lossy_link_fail_the_check_and_match_the_table(tiny):
    tiny.fault("loss", "p1-leaf1:spine0", "20%")
    result = validate(tiny, until="rack")
    (check,) = [check for check in result.stages[1].checks if check.name == "error counters"]
    assert [fault.target for fault in check.faults] == ["p1-leaf1:spine0"]
    assert check.figures["errors"] == sum(link.errors for link in result.links.values()) > 0


def test_the_neighbours_of_a_dead_link_are_not_blamed_for_what_they_drop(tiny):
    tiny.fault("down", "p1-leaf1:spine0")
    assert [fault.target for _, _, fault in validate(tiny, until="rack").faults] == ["p1-leaf1:spine0"]


def test_damage_that_probes_missed_is_counted_by_the_nics(tiny):
    links = LinkChecks(Validator(tiny))
    with tiny.fault("corrupt", "p0-spine0", "20%"):
        write(tiny, "h0", "h1", 1 << 20)
    (fault,) = links.errors(["all", "p0-spine0"]).faults
    assert (fault.target, fault.kind) == ("all", "unexplained")


def test_a_write_that_loses_packets_fails_at_full_speed(tiny, by_hand, monkeypatch):
    monkeypatch.setattr(OverloadGauge, "between", lambda *_: Overload())
    monkeypatch.setattr("mrclab.diagnosis.acceptance.pairs.ENOUGH", 0)
    by_hand("p0-spine1", nft_drop("ip6 flowlabel 1"))  # no probe of a map has this label
    assert not map_fabric(tiny, 1).faults
    (fault,) = check_bandwidth(Validator(tiny), [("h0", "h1")], []).faults
    assert (fault.target, fault.kind) == ("h0>h1", "lossy")


def test_faults_are_named_and_left_out_and_the_rest_passes(tmp_path):
    report = validated_with_faults(tmp_path / "report.html", 1)
    if report["warnings"]:
        report = validated_with_faults(tmp_path / "report.html", 4)
    named = {fault["target"]: fault["kind"] for fault in report["faults"]}
    expected = {"p0-leaf0:spine0": "miswired", "p0-leaf2:spine1": "miswired", "p0-leaf1:spine2": "slow"}
    expected["h3"] = "straggler"
    assert named.items() <= expected.items()
    assert list(named.values()).count("miswired") == 2
    if not report["warnings"]:  # on a machine that does not keep up, rates must blame nothing
        host, rack, fabric = report["stages"]
        assert (host["verdict"], rack["verdict"], fabric["verdict"]) == ("pass", "fail", "pass")
        assert (named, set(rack["set_aside"]), fabric["hosts"]) == (expected, set(expected), ["h0", "h1", "h2"])
        assert [check["targets"] for check in rack["checks"] if check["name"] == "stragglers"] == [["h3"]]
    assert {link["link"]: link["leads_to"] for link in report["links"]}["p0-leaf0:spine0"] == "p0-spine1:leaf2"
    page = (tmp_path / "report.html").read_text()
    assert "swapped with p0-leaf2:spine1" in page and 'title="h0 to h1' in page


@pytest.mark.parametrize(
    ("first", "second"), [("h0:p0", "h1:p0"), ("h0:p0", "h0:p1"), ("p0-leaf0:spine0", "p1-leaf1:spine1")]
)
def test_miswire_really_swaps_the_cables_and_heals(tiny, first, second):
    def strays():
        wait_for(
            lambda: len(tiny.instruments.discover_cabling()[0]) == len(tiny.layout.ports)
        )  # a new cable takes a moment to come up
        return {port: heard for port, heard in tiny.instruments.discover_cabling()[0].items() if heard is not port.peer}

    one, other = tiny.layout.port(first), tiny.layout.port(second)
    with tiny.fault("miswire", first, second):
        assert strays() == {one: other.peer, other.peer: one, other: one.peer, one.peer: other}
    assert strays() == {}


def test_a_straggler_is_not_blamed_on_a_overloaded_machine(tiny, monkeypatch):
    monkeypatch.setattr(OverloadGauge, "between", lambda *_: Overload(reasons=["it ran late"]))
    validator = Validator(tiny)
    validator.period_s = 0.03
    tiny.fault("slow", "h0", "4x")
    check = check_bandwidth(validator, [("h0", "h1")], [])
    assert (check.verdict, check.faults) == ("inconclusive", [])
    assert validator.confirmed(lambda: CheckResult("", "", [Finding("h0", "straggler", "")])).verdict == "inconclusive"
    assert validator.confirmed(lambda: CheckResult("", "", [Finding("all", "corrupt", "")])).verdict == "fail"


def test_the_checks_under_load_can_fail(tiny):
    validator = Validator(tiny)
    validator.period_s = 0.06
    tiny.fault("rate", "p1", "200kbit")
    assert {fault.target for fault in check_balance(validator, tiny.hosts).faults} == {"h0:p1", "h1:p1"}
    assert {fault.kind for fault in check_latency(validator, tiny.hosts).faults} == {"congested"}


def test_blame_goes_to_the_host_that_is_slow_with_everyone():
    def blamed(*slow):
        pairs = [(a, b) for a in "abc" for b in "abc" if a != b]
        results = [PairResult(a, b, 1, 2, "fail" if a + b in slow else "pass") for a, b in pairs]
        return [
            (each.target, each.detail.split()[1])
            for each in blame([r for r in results if r.verdict == "fail"], results)
        ]

    assert blamed("ab", "ac") == [("a", "sends")]
    assert blamed("ac", "bc") == [("c", "receives")]
    assert blamed("ab") == [("a>b", "runs")]


def test_expected_rates_follow_what_is_left():
    layout = Layout(Topology(planes=2, spines=1))
    link_bps, both = 10e6 * PAYLOAD_SHARE, [("h0", "h2"), ("h1", "h4")]
    assert Capacity(layout).goodputs_bps(both) == dict.fromkeys(both, pytest.approx(link_bps))
    assert Capacity(layout).rounds(both, 4) == [both[:1], both[1:]]
    degraded = Capacity(layout, ["p0-spine0"])
    assert degraded.goodputs_bps([("h0", "h1"), ("h2", "h4")]) == {("h0", "h1"): 2 * link_bps, ("h2", "h4"): link_bps}
    assert Capacity(layout, ["p0-leaf0", "p1-leaf0"]).connected(["h0", "h1", "h2", "h4"]) == ["h2", "h4"]
    assert Capacity(Layout(Topology(rails=2))).racks(f"h{n}" for n in range(8))[0] == ["h0", "h1", "h2", "h3"]


@pytest.mark.parametrize("options", [("--until", "row"), ("--html", "/no/such/folder/report.html")])
def test_bad_options_are_refused_before_anything_runs(tiny, options):
    assert mrclab("validate", *options, lab=tiny, status=2).stdout == ""


@pytest.mark.parametrize(
    ("fault", "kinds"),
    [(None, set()), (("blackhole", "p0-leaf1:spine1"), {"lossy"}), (("slow", "h5", "1.3x"), {"straggler"})],
)
def test_the_brief_writes_of_a_large_fabric_find_every_pair_that_a_fault_touches(fault, kinds):
    with Lab.up({"planes": 2, "leaves": 9, "spines": 2, "hosts_per_leaf": 2}, engine="virtual") as lab:
        if fault:
            lab.fault(*fault)
        pairs, results = [*permutations(lab.hosts, 2)], []
        assert {each.kind for each in check_bandwidth(Validator(lab), pairs, results).faults} == kinds
    failed = {(each.source, each.destination) for each in results if each.verdict != "pass"}
    if "lossy" in kinds:
        assert failed == {pair for pair in pairs if len({"h2", "h3"} & {*pair}) == 1}
    else:
        assert {host for pair in failed for host in pair} == (set(lab.hosts) if fault else set())
        assert all("h5" in pair for pair in failed)
