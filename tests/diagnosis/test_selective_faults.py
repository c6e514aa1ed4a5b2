"""Faults that hit only some packets, and what a map must not conclude, from made-up answers. No lab and no root."""

import math
import random
import re
from dataclasses import replace
from itertools import pairwise, permutations, product
from pathlib import Path

import numpy as np
import pytest

import mrclab
from diagnosis.trials import HandFault, judge_hand_faults
from mrclab.diagnosis.answers import Answers, ProbeSweep
from mrclab.diagnosis.classes import CONTROL_TRAIN, DATA, LONGEST_BYTES, MAIN, PROBE_BYTES, SMALL, sizes_between
from mrclab.diagnosis.counters import Balance, lasting
from mrclab.diagnosis.findings import FabricMap, Finding
from mrclab.diagnosis.inference import infer
from mrclab.diagnosis.loops import PlaneLoops, Suspect
from mrclab.diagnosis.schedule import Schedule
from mrclab.diagnosis.trains import Gauge, Train, Trains
from mrclab.model.layout import Layout
from mrclab.model.topology import FRAME_BYTES, Topology
from switch_agent.counters import PortCounters

LAYOUT = Layout(Topology(planes=1))
PLANE = PlaneLoops(LAYOUT, 0)
PROMPT_S = 0.009
SWEPT = (*MAIN, *sizes_between(random.Random(0)))


def answers_when(switch, drops, plane=PLANE, share=1.0, seed=0):
    """A switch drops this share of the probes for which `drops(loop, turn, probe_class)` holds."""
    rng, lost = random.Random(seed), []

    def time_s(loop, probe_class):
        turns = [turn for turn in loop.turns if turn.target == switch]
        lost.append(any(drops(loop, turn.port_pair, probe_class) and rng.random() < share for turn in turns))
        return None if lost[-1] else 1e-4

    sent, answered = np.zeros((2, len(plane.loops), 26))
    sent[: plane.regular] = 1
    for row, number in product(range(plane.regular), range(26)):
        answered[row, number] = time_s(plane.loops[row], SMALL) is not None
    rows = list(range(len(plane.loops)))
    sweeps = [ProbeSweep(each, 25, rows, [time_s(loop, each) for loop in plane.loops]) for each in SWEPT * 5]
    quickest_s = np.where(answered.any(axis=1), 1e-4, np.inf)
    return Answers(plane, sent, answered, quickest_s, np.zeros(len(rows)), sweeps=sweeps, missing={switch: sum(lost)})


def named(found):
    return [(fault.target, fault.kind, *fault.alternatives) for fault in found.faults]


def ways_through(layout):
    """Every switch's pairs of ports that a write can take."""
    for switch in layout.switches:
        for way_in, out in permutations(switch.ports, 2):
            if not (way_in.startswith("spine") and out.startswith("spine")):
                yield Suspect(switch.name, port_pair=(way_in, out))


@pytest.mark.parametrize(
    "shape", [{}, {"leaves": 3, "spines": 3}, {"spines": 1}, {"leaves": 1}, {"leaves": 7, "hosts_per_leaf": 5}]
)
def test_every_pair_of_ports_is_on_a_loop(shape):
    layout = Layout(Topology(planes=1, **shape))
    plane = PlaneLoops(layout, 0)
    assert plane.every_port_pair
    assert set(ways_through(layout)) <= {turn for loop in plane.loops for turn in loop.turns}


def test_a_fabric_with_too_many_port_pairs_says_so():
    assert not PlaneLoops(Layout(Topology(planes=1, leaves=1, spines=1, hosts_per_leaf=100)), 0).every_port_pair


def test_a_drop_between_any_two_ports_is_placed_by_counters_or_else_unexplained():
    layout = Layout(Topology(planes=1, leaves=3, spines=3))
    plane = PlaneLoops(layout, 0)
    for way in ways_through(layout):
        answers = answers_when(way.target, lambda _, pair, __, way=way: pair == way.port_pair, plane)
        assert named(infer(answers, PROMPT_S)) == [(way.target, "lossy")]
        blind = infer(replace(answers, missing={}), PROMPT_S)
        assert named(blind) == [("p0", "unexplained")]
        assert not blind.is_well(way.target)


@pytest.mark.parametrize(
    ("drops", "words"),
    [
        (lambda each: each.dscp in (24, 26, 34), "no probe of DSCP 24, 26 or 34 gets through"),
        (lambda each: each.dscp == 34, "of DSCP 34"),
        (lambda each: each.dscp == 46, "of DSCP 46"),
        (lambda each: each.dscp == 48, "no probe of DSCP 48 gets through"),
        (lambda each: each.frame_bytes < 200, "no probe of 130 to 154 bytes gets through"),
        (lambda each: each.frame_bytes > 1514, "of 1,934 bytes or more gets through; check its MTU"),
        (lambda each: 2000 <= each.frame_bytes <= 3000, "no probe of 2,390 to 2,846 bytes gets through"),
    ],
)
def test_a_switch_that_drops_by_class_or_size_is_named_with_what_it_drops(drops, words):
    found = infer(replace(answers_when("p0-spine1", lambda _, __, each: drops(each)), missing={}), PROMPT_S)
    assert named(found) == [("p0-spine1", "dead")]
    assert words in found.faults[0].detail


@pytest.mark.parametrize("duration_s", [0.5, 3.2, 10])
@pytest.mark.parametrize("shape", [{"planes": 1}, {"leaves": 16, "spines": 8}])
def test_every_map_sends_data_within_any_500_bytes_across_every_part(shape, duration_s):
    plane = PlaneLoops(layout := Layout(Topology(**shape)), 0)
    schedule, tried = Schedule(layout.topology, plane, duration_s, random.Random(1)), set()
    for _ in range(3):
        loops = {}
        for batch in schedule.sweeps():
            loops.setdefault(batch.probe_class, np.zeros(len(plane.loops), bool))[batch.rows] = True
        everywhere = [each for each, rows in loops.items() if plane.crossed_by(rows).all()]
        sizes = sorted(each.frame_bytes for each in everywhere if each.dscp == DATA.dscp)
        assert (sizes[0], sizes[-1]) == (PROBE_BYTES, LONGEST_BYTES)
        assert max(longer - shorter for shorter, longer in pairwise(sizes)) < 500
        tried.add(tuple(sizes))
    assert len(tried) == 3


@pytest.mark.parametrize("seed", range(20))
def test_a_part_that_loses_little_is_one_finding_at_most(seed):
    answers = answers_when("p0-spine1", lambda *_: True, share=0.004, seed=seed)
    assert len(infer(replace(answers, missing={}), PROMPT_S).faults) <= 1


@pytest.mark.parametrize("seed", range(40))
def test_no_rule_in_a_switch_gets_a_healthy_part_named(seed):
    """The rules mix sources, ports, classes and chance, so most fit none of the explanations that the map knows."""
    rng = random.Random(seed)
    switch = rng.choice(LAYOUT.switches)
    hosts, ins, outs, classes = (
        set(rng.sample(each, rng.choice((len(each), rng.randint(1, len(each))))))
        for each in ([host.name for host in LAYOUT.hosts], [*switch.ports], [*switch.ports], [SMALL, *SWEPT])
    )

    def drops(loop, pair, probe_class):
        return loop.host in hosts and pair[0] in ins and pair[1] in outs and probe_class in classes

    answers = answers_when(switch.name, drops, share=rng.choice((1, 1, 0.5, 0.2)), seed=seed)
    # A rule that takes all that one port sends or receives cannot be told from a fault of that port's link.
    broken = {switch.name, *(port.link.name for port in switch.ports.values())}
    fault = HandFault("", switch.name, "", frozenset(broken))
    for each in (answers, replace(answers, missing={})):
        found = infer(each, PROMPT_S)
        assert judge_hand_faults([fault], found) != "wrong" or not (answers.missing[switch.name] or found.faults)


def test_the_judge_of_hand_faults_can_say_wrong():
    faults = [HandFault("", "p0-spine1", "", frozenset(["p0-spine1"]))]
    right, healthy = Finding("p0-spine1", "dead", ""), Finding("p0-leaf0:spine2", "dead", "")
    assert judge_hand_faults(faults, FabricMap([right])) == "exact"
    assert judge_hand_faults(faults, FabricMap([replace(healthy, alternatives=("p0-spine1",))])) == "listed"
    for findings in ([], [healthy], [right, healthy]):
        assert judge_hand_faults(faults, FabricMap(findings)) == "wrong"


def test_congestion_is_no_fault():
    port = LAYOUT.port("p0-leaf0:h0")
    answers = answers_when("p0-leaf0", lambda _, pair, each: pair[1] == "h0" and each.is_data, share=0.5)
    answers = replace(answers, missing={})
    assert named(infer(answers, PROMPT_S)) == [("h0:p0", "lossy")]
    assert not infer(replace(answers, congested=frozenset([port])), PROMPT_S).faults
    for sweep in answers.sweeps:
        sweep.times_s[:] = [math.inf if time_s is None else time_s for time_s in sweep.times_s]
    assert not infer(answers, PROMPT_S).faults


def test_a_loop_is_late_only_if_it_was_when_timed_alone():
    answers = answers_when("", None)
    across = PLANE.crosses[:, PLANE.suspects.index(Suspect("p0-leaf1:spine2"))]
    answers.quickest_s[across] = 0.03
    found = infer(answers, PROMPT_S)
    assert (found.faults, found.verdict) == ([], "inconclusive")
    answers.timed_alone[across] = 6
    assert named(infer(answers, PROMPT_S)) == [("p0-leaf1:spine2", "slow")]


def test_one_bunched_train_proves_nothing_and_one_even_train_does():
    def rate_bps(times_s):
        trains = Trains(PLANE, Gauge(10e6, 10e6), CONTROL_TRAIN)
        trains.sent.append(Train(0, 0, times_s))
        return trains.rates_bps()[0]

    assert rate_bps([0.034 * number for number in range(13)]) == pytest.approx(1e6, rel=0.01)
    assert math.isnan(rate_bps([0.05 * (number - number // 3) + 1e-5 * number for number in range(13)]))


def test_a_fast_train_keeps_its_links_to_itself_until_it_is_over():
    trains, links = (
        Trains(PLANE, Gauge(10e6, 10e6), CONTROL_TRAIN),
        [{p.link for p in each.ports} for each in PLANE.loops],
    )
    row = max(range(PLANE.regular), key=lambda each: len(links[each]))
    trains.sent.append(Train(row, 0, [0.0034 * number for number in range(8)] + [None] * 5))
    chosen = trains.next_loops(np.ones(len(links), bool), 0.025)
    assert trains.fast()[row] and chosen and all(links[row].isdisjoint(links[each]) for each in chosen)


def test_a_machine_that_did_not_keep_up_takes_back_what_it_could_have_caused():
    slow, dead = Finding("h0:p0", "slow", "", alternatives=("p0-leaf0",)), Finding("h1:p0", "dead", "")
    assert FabricMap([slow]).doubting([]).faults == [slow]
    assert FabricMap().doubting(["late"]).verdict == "inconclusive"
    doubted = FabricMap([slow]).doubting(["late"])
    assert (doubted.verdict, set(doubted.unobserved)) == ("inconclusive", {"h0:p0", "p0-leaf0"})
    assert FabricMap([slow, dead]).doubting(["late"]).faults == [dead]
    assert FabricMap([slow, dead]).doubting(["drops"], losses_too=True).faults == []


def test_a_seed_fixes_the_order_of_the_probes():
    def sweeps(seed):
        return Schedule(LAYOUT.topology, PLANE, 3.2, random.Random(seed)).sweeps()

    assert sweeps(1) == sweeps(1) != sweeps(2)


def balance(changes):
    idle = PortCounters(*[0] * len(PortCounters._fields))
    return Balance(LAYOUT, [idle._replace(**changes.get(port.name, {})) for port in LAYOUT.ports])


def test_counters_show_what_is_missing_and_not_what_waits_or_is_local():
    sent = {"tx_packets": 10, "tx_bytes": 10 * FRAME_BYTES}
    came = {"rx_packets": 7, "rx_bytes": 7 * FRAME_BYTES}
    assert balance({"h0:p0": sent, "p0-leaf0:h0": came}).missing().by_part() == {"h0:p0": 3, "p0-leaf0": 7}
    excused = {"h0:p0": sent | {"queue_bytes": 3 * FRAME_BYTES}, "p0-leaf0:h0": came | {"rx_local": 2}}
    assert balance(excused | {"p0-leaf0:h1": {"queue_drops": 5}}).missing().by_part() == {}
    in_flight = balance({"h0:p0": sent})
    assert lasting([balance({})], [in_flight, balance({})]) == {}
    assert lasting([balance({})], [in_flight, in_flight]) == {"h0:p0": 10}


def test_no_tool_reads_the_injectors_account():
    package = Path(mrclab.__file__).parent
    tools = [*package.glob("diagnosis/**/*.py"), *package.glob("teaching/*.py"), package / "web" / "monitor.py"]
    pattern = re.compile(r"link_drops|transit_drops|(?<!result)\.corrupted|(?<!node.name, )\"corrupted\"|\.faults\(\)")
    assert len(tools) > 30
    assert [path.name for path in tools if pattern.search(path.read_text())] == []
