"""Faults at a rate, with lengths from a distribution, and replayed from files."""

import json
import statistics

import pytest

from mrclab import BadInput
from mrclab.drills import load_drill, run_drill
from mrclab.drills.draws import with_drawn_faults

FABRIC = {"planes": 4, "leaves": 4, "spines": 8, "hosts_per_leaf": 8, "link_rate": "100gbit", "gpus_per_server": 4}


def drawn(*timeline, duration="100d", **options):
    drill = {"topology": FABRIC, "duration": duration, "traffic": [{"write": ["h0", "h9"]}], "timeline": [*timeline]}
    return with_drawn_faults(load_drill(drill, for_packets=False, **options)).timeline


def rate(kind="down", among="uplinks", mtbf="5d", **more):
    return {"at": "0s", "random": kind, "among": among, "mtbf": mtbf} | more


@pytest.mark.parametrize(
    ("among", "members", "targets"),
    [("uplinks", 128, 1), ("transceivers", 96, 4), ("servers", 8, 4), ("p*-spine1", 4, 1)],
)
def test_each_member_fails_at_its_rate_with_all_its_parts(among, members, targets):
    faults = drawn(rate(among=among, mtbf=f"{members / 20}d"))
    assert len({each.start_s for each in faults}) * targets == len(faults) == pytest.approx(2000 * targets, rel=0.07)
    assert len({each.fault.target for each in faults}) == (256 if among == "transceivers" else members * targets)


@pytest.mark.parametrize(
    ("written", "median", "p90"),
    [
        ("5s", 5, 5),
        (["1s", "2s", "9s"], 2, 9),
        ({"mean": "10s"}, 6.93, 23),
        ({"min": "0s", "max": "10s"}, 5, 9),
        ({"median": "5s", "p90": "1min"}, 5, 60),
    ],
)
@pytest.mark.parametrize("entry", [rate(), {"at": "0s", "random": "down", "count": 2500}])
def test_lengths_follow_their_distribution(written, median, p90, entry):
    deciles = statistics.quantiles([each.end_s - each.start_s for each in drawn(entry | {"for": written})], n=10)
    assert (deciles[4], deciles[8]) == pytest.approx((median, p90), rel=0.15)


def test_a_rate_draws_the_same_whatever_else_there_is_and_however_long_the_drill():
    alone = set(drawn(rate("crash", "hosts"), duration="10d"))
    assert set() < alone < set(drawn(rate(), rate("crash", "hosts"), rate("crash", "hosts")))


def test_a_key_can_be_laid_over_one_entry_or_all():
    entries = rate(name="flaps"), rate("crash", "hosts")
    assert drawn(*entries, timeline={"flaps.mtbf": "9d"}) == drawn(rate(mtbf="9d"), entries[1])
    assert drawn(*entries, timeline={"mtbf": "9d"}) == drawn(rate(mtbf="9d"), rate("crash", "hosts", "9d"))
    with pytest.raises(BadInput, match=r"no entry of the timeline takes 'flap\.mtbf'"):
        drawn(*entries, timeline={"flap.mtbf": "9d"})


def test_the_packet_engines_play_the_same_faults_as_the_flow_engine():
    timeline = [
        rate(among=["uplinks", "transceivers"], mtbf="9000rtt", **{"for": {"mean": "9rtt"}}),
        rate("crash", "h31", "20rtt"),
    ]
    drill = {"topology": FABRIC, "set": {"timers": "tight"}, "duration": "60rtt", "traffic": [{"write": ["h0", "h9"]}]}
    results = [run_drill(drill | {"timeline": timeline}, engine=engine) for engine in ("flow", "virtual")]
    model, packets = ([each.text for each in result.events if each.action == "fault"] for result in results)
    assert [each.verdict for each in results] == ["pass", "pass"]
    assert model == packets
    assert len(model) > 3


@pytest.mark.parametrize(
    "text",
    [
        "at,fault,target,value,for\n1.5h,loss,h1:p0,2.5%,90s\n2h,crash,h3,,\n999d,down,h1,,\n",
        "Faults of May\n\nKind;Time (h);Duration (s);Target;Value\r\nLoss;1,5;90;h1:p0;2,5%\r\ncrash;2;;h3\r\n;;;;\r\n",
    ],
)
def test_a_table_is_replayed_however_it_was_saved(tmp_path, text):
    (path := tmp_path / "faults.csv").write_text(text, "utf-8-sig")
    found = [(each.start_s, each.end_s, str(each.fault)) for each in drawn({"at": "1h", "replay": str(path)})]
    assert found == [(9000, 9090, "loss h1:p0 2.5%"), (10800, None, "crash h3")]


def test_a_trace_is_replayed_as_crashes_and_again_for_each_lot_of_servers(tmp_path):
    marks = [("a", 1, "start"), ("a", 2, "start"), ("a", 3, "end"), ("a", 4, "end"), ("b", 10, "start")]
    events = [{"node_id": node, "event_time": day, "event_type": f"fault_{what}"} for node, day, what in marks]
    (path := tmp_path / "trace.json").write_text(json.dumps(events))
    found = [(each.start_s, each.end_s, str(each.fault)) for each in drawn({"at": "0s", "replay": str(path)})]
    assert found == [(86_400, 4 * 86_400, "crash h0"), (864_000, None, "crash h16")]
    assert len({each.start_s for each in drawn({"at": "0s", "replay": str(path), "servers": 2})}) == 8


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("f.csv", "at,fault\n1s,down\n", "f.csv:1: the column 'target' is missing"),
        ("f.csv", "at,fault,target\n1s,down,h1\n5,down,h1\n", "f.csv:3: the time '5' has no unit"),
        ("f.csv", "at,fault,target\n1s,down,h99\n", "f.csv:2: no link"),
        ("f.csv", "at,fault,target\n1y,down,h1\n", "no fault within the drill"),
        ("f.csv", "", "the column 'at' is missing"),
        ("f.json", "{}", "is no trace"),
        ("f.json", '[{"node_id": 1, "event_time": "x"}]', "event 1 needs"),
        ("f.json", "[1]", "event 1 needs"),
    ],
)
def test_a_bad_file_is_refused_with_its_place(tmp_path, name, text, words):
    (tmp_path / name).write_text(text)
    with pytest.raises(BadInput, match=words):
        drawn({"at": "0s", "replay": str(tmp_path / name)})


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"count": 3}, "count cannot go with mtbf"),
        ({"for": {"median": "5s"}}, "no distribution"),
        ({"for": {"min": "9s", "max": "1s"}}, "min is above max"),
        ({"mtbf": "0s"}, "more than 0"),
        ({"random": "crash"}, "needs a host"),
    ],
)
def test_a_bad_rate_is_refused(keys, words):
    with pytest.raises(BadInput, match=words):
        drawn(rate() | keys)
