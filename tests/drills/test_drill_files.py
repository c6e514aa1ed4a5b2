"""Reading drills: what is accepted, and how mistakes are reported. Nothing here builds a lab."""

import json
import re
from dataclasses import replace
from pathlib import Path

import jsonschema
import pytest
import yaml
from support import mrclab, mrclab_json

from mrclab import BadInput
from mrclab.drills import load_drill
from mrclab.drills.schema import SCHEMAS
from mrclab.drills.timeline import ACTIONS
from mrclab.drills.traffic import KINDS
from mrclab.reading.shipped import data_folder, shipped_names
from mrclab.results.metrics.table import METRICS

ROOT = Path(__file__).parents[2]
STORED = Path(__file__).parent / "stored" / "drill-v1.yaml"
DRILL = """\
version: 1
topology: default
set: {link_rate: 20mbit}
duration: 12s
traffic:
  - {name: job, write: [h0, h7]}
timeline:
  - {at: 3s, fault: blackhole, target: p0-spine1, for: 5s}
expect:
  - metric: goodput
    of: job
    during: [4s, 8s]
    at_least: 90%
"""


@pytest.fixture
def load(tmp_path):
    def load(old="", new="", **options):
        assert old in DRILL
        (path := tmp_path / "mine.yaml").write_text(DRILL.replace(old, new, 1))
        return load_drill(path, **options)

    return load


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("version: 1", "version: 2", 1, "newer than this mrclab"),
        ("default", "defualt", 2, "did you mean 'default'"),
        ("topology: default", "topology: {plnes: 2}", 2, "did you mean 'planes'"),
        ("link_rate", "linkrate", 3, "did you mean 'link_rate'"),
        ("20mbit", "unlimited", 13, "no line rate"),
        ("duration", "durtion", 4, "did you mean 'duration'"),
        ("12s", "12", 4, "no unit"),
        ("12s", "0s", 4, "more than 0"),
        ("write:", "wrte:", 6, "did you mean 'write'"),
        ("name: job,", "name: job, qp: 2,", 6, "did you mean 'qps'"),
        ("h7]", "h8]", 6, "it has h0 to h7"),
        ("h7]", "h0]", 6, "listed twice"),
        ("h7]", "h6, h7]", 6, "a sender and a receiver"),
        ("h7]", "h7], pin: p0-leaf0", 6, "no path from h0 to h7"),
        ("h7]", "h7], pin: 4", 6, "no path from h0 to h7"),
        ("h7]", "h7], allreduce: all", 6, "give each its own"),
        ("h7]", "h7], transport: roce, evs: 8", 6, "roce has no EVs"),
        ("h7]", "h7], for: 2s", 12, "does not run between"),
        ("write: [h0, h7]", "allreduce: all", 6, "'size' is missing"),
        ("write: [h0, h7]", "allreduce: h0, size: 1MiB", 6, "two hosts or more"),
        ("write: [h0, h7]", "incast: [h0, h1], to: h0", 6, "both a sender and the receiver"),
        ("write: [h0, h7]", "bursts: all, size: 1MiB, concurrency: 9", 6, "8 senders at most"),
        ("h7]}", "h7]}\n  - {name: job, write: [h1, h2]}", 7, "two traffic entries"),
        ("at: 3s", "at: 13s", 8, "after the end"),
        ("at: 3s, ", "", 8, "'at' is missing"),
        ("blackhole", "blackhol", 8, "did you mean 'blackhole'"),
        ("blackhole", "loss", 8, "needs a value"),
        ("p0-spine1", "p0-spin1", 8, "did you mean 'p0-spine1'"),
        ("p0-spine1", "'p0-leaf0:spine9'", 8, "no interface 'spine9'"),
        ("p0-spine1", "[p0, p1], every: 10s", 8, "would come after"),
        ("fault: blackhole, target: p0-spine1", "run: 'rm -rf x'", 8, "unknown key 'run'"),
        ("fault: blackhole, target: p0-spine1", "deny: h0", 8, "would leave no path"),
        ("fault: blackhole, target: p0-spine1", "random: down, among: spnes", 8, "did you mean 'spines'"),
        ("fault: blackhole, target: p0-spine1", "random: [down, slow 2x]", 8, "needs a host"),
        ("5s}", "5s}\n  - {at: 9s, heal: p0-spine2}", 9, "nothing to heal"),
        ("5s}", "5s}\n  - {at: 1s, heal: p0-spine1}", 9, "nothing to heal"),
        ("5s}", "5s}\n  - {at: 9s, allow: p0-spine1}", 9, "nothing to allow"),
        ("goodput", "godput", 10, "did you mean 'goodput'"),
        ("goodput", "step_time", 11, "needs a collective"),
        ("goodput", "link_use", 11, "give target"),
        ("goodput", "corrupt_bytes", 12, "leave during out"),
        ("goodput", "retire_time", 13, "unknown unit"),
        ("of: job", "of: jbo", 11, "did you mean 'job'"),
        ("of: job", "target: p0", 11, "takes no target"),
        ("of: job", "against: {during: [4s, 8s]}", 11, "always 100%"),
        ("of: job", "against: {durng: [1s, 2s]}", 11, "did you mean 'during'"),
        ("[4s, 8s]", "[8s, 4s]", 12, "is empty"),
        ("[4s, 8s]", "[4s, 80s]", 12, "after the end"),
        ("90%", "0.9", 13, "percent sign"),
        ("90%", "90%\n    at_most: 80%", 14, "nothing is at least"),
        ("    at_least: 90%\n", "", 10, "needs at_least or at_most"),
    ],
)
def test_a_mistake_gets_its_file_its_line_and_a_way_out(load, old, new, line, message):
    with pytest.raises(BadInput) as caught:
        load(old, new)
    assert f"mine.yaml:{line}: " in str(caught.value)
    assert message in str(caught.value)


def test_a_slowdown_divides_rates_and_multiplies_times(load):
    text = "fault: rate, target: p0-spine1, value: 2mbit, for: 25rtt}\n"
    drill = load("fault: blackhole, target: p0-spine1, for: 5s}\n", text, slowdown=4)
    assert (drill.topology.link_rate_bps, drill.duration_s) == (5e6, 48)
    assert (drill.timeline[0].start_s, drill.timeline[0].end_s) == pytest.approx((12, 12 + 25 * 0.24))
    assert drill.faults[0].amounts == (0.5e6,)
    assert drill.expectations[0].selection.window == (16, 32)
    assert drill.expectations[0].at_least == pytest.approx(0.9 * 40e6)
    assert load("90%", "100mbit", slowdown=4).expectations[0].at_least == 25e6


def test_random_faults_follow_the_seed_and_do_not_repeat_a_target():
    def drawn(seed):
        timeline = [{"at": "0s", "random": ["down"], "count": 20}]
        drill = {"topology": "wide", "duration": "1s", "traffic": [{"write": ["h0", "h2"]}], "timeline": timeline}
        return [fault.target for fault in load_drill(drill, seed=seed).faults]

    assert drawn(1) == drawn(1) != drawn(2)
    assert len(set(drawn(2))) == 20


def test_corrupt_data_cannot_be_expected_away(load):
    drill = load(
        "expect:\n", "expect:\n  - {metric: corrupt_bytes, at_most: 1MiB}\n  - {metric: failures, at_most: 1}\n"
    )
    bounds = [(each.metric, each.at_most) for each in drill.expectations if each.metric != "goodput"]
    assert bounds == [("corrupt_bytes", 1 << 20), ("failures", 1), ("corrupt_bytes", 0), ("hangs", 0)]


def test_what_is_expected_of_one_entry_excuses_no_other():
    traffic = [{"name": "a", "write": ["h0", "h1"]}, {"name": "b", "write": ["h2", "h3"]}, {"tcp": ["h4", "h5"]}]
    expect = [{"metric": "failures", "of": "a", "at_least": 1}]
    implied = load_drill({"duration": "1s", "traffic": traffic, "expect": expect}).expectations[1:]
    assert [(each.metric, each.selection.of) for each in implied] == [
        ("corrupt_bytes", None),
        ("failures", "b"),
        ("failures", "tcp"),
        ("verified_bytes", "b"),
        ("hangs", "b"),
        ("hangs", "tcp"),
    ]
    assert [each.metric for each in load_drill({"duration": "1s", "traffic": traffic[2:]}).expectations] == [
        "failures",
        "hangs",
    ]


def test_a_file_name_that_is_not_utf8_gives_a_printable_name(tmp_path):
    (path := tmp_path / "caf\udce9.yaml").write_text(DRILL)
    assert load_drill(path).name == "caf"


def test_a_library_can_change_the_topology_and_the_transport(load):
    changes = {"transport": "roce", "qps": 16, "evs": None}
    drill = load("h7]", "h7], evs: 8", topology="single-plane", settings={"routing": "ecmp"}, traffic=changes)
    assert (drill.topology.planes, drill.topology.routing, drill.topology.link_rate_bps) == (1, "ecmp", 20e6)
    options = drill.traffic[0].qp.as_options()
    assert (options["transport"], options["qps"], options["evs"]) == ("roce", 16, None)


def test_a_topology_is_found_beside_the_drill(load, tmp_path):
    (tmp_path / "fabric.yaml").write_text("planes: 3\n")
    assert load("default", "fabric.yaml").topology.planes == 3


def test_the_first_format_still_opens():
    drill = load_drill(STORED)
    assert (drill.seed, drill.duration_s, len(drill.traffic), len(drill.timeline)) == (7, 6, 8, 7)
    assert [each.metric for each in drill.expectations[:3]] == ["retired_evs", "steps", "link_use"]


@pytest.mark.parametrize("kind", SCHEMAS)
def test_the_published_schema_is_current_and_takes_the_shipped_files(kind):
    schema = json.loads((ROOT / "schemas" / f"{kind}.schema.json").read_text())
    assert schema == mrclab_json("schema", kind), "run: python -m tools.references"
    jsonschema.Draft202012Validator.check_schema(schema)
    validator = jsonschema.Draft202012Validator(schema)
    paths = (
        [STORED, *data_folder("drills").rglob("*.yaml")]
        if kind == "drill"
        else data_folder("topologies").rglob("*.yaml")
    )
    for path in paths:
        validator.validate(yaml.safe_load(path.read_text()))
    assert not validator.is_valid({"duration": "1s", "plnes": 2})


@pytest.mark.parametrize(("old", "new"), [("write", "wrte"), ("goodput", "godput"), ("blackhole", "hole")])
def test_the_schema_refuses_what_the_reader_refuses(old, new):
    validator = jsonschema.Draft202012Validator(SCHEMAS["drill"]())
    assert validator.is_valid(yaml.safe_load(DRILL))
    assert not validator.is_valid(yaml.safe_load(DRILL.replace(old, new)))


def test_every_shipped_drill_is_listed_fits_a_screen_and_has_its_result_described():
    listed = mrclab_json("drill", "--list")["drills"]
    assert [each["name"] for each in listed] == shipped_names("drills")
    experiments = (ROOT / "docs" / "experiments.md").read_text()
    for each in listed:
        assert each["claim"]
        assert len(Path(each["path"]).read_text().splitlines()) <= 40
        assert f"`{each['name']}`" in experiments


def test_the_manual_has_every_metric_kind_and_action_and_its_example_loads():
    manual = (ROOT / "docs" / "drills.md").read_text()
    assert [word for word in (*KINDS, *ACTIONS) if not re.search(f"`{word}[`:]", manual)] == []
    reference = (ROOT / "docs" / "metric-reference.md").read_text()
    assert [metric for metric in METRICS if f"`{metric}`" not in reference] == []
    assert load_drill(yaml.safe_load(re.search(r"```yaml\n(.*?)```", manual, re.DOTALL)[1])).timeline


def test_every_file_is_checked_before_the_first_is_run(tmp_path):
    (tmp_path / "bad.yaml").write_text(DRILL.replace("goodput", "godput"))
    result = mrclab("drill", "no-fault", tmp_path / "bad.yaml", "--out", tmp_path / "out", status=2)
    assert result.stderr.startswith(f"mrclab: {tmp_path}/bad.yaml:10:")
    assert not (tmp_path / "out").exists()


def test_every_shipped_drill_has_a_control_that_differs_from_it():
    for name in shipped_names("drills"):
        assert replace(load_drill(name, control=True), name=name) != load_drill(name)


@pytest.mark.parametrize(
    ("control", "message"),
    [
        ("", "has no control"),
        ("control: {}", "mine.yaml:14: control: changes nothing"),
        ("control: {without: flaps}", "mine.yaml:14: without: 'flaps' is unknown"),
        ("control: {sett: {}}", "mine.yaml:14: unknown key 'sett'; did you mean 'set'"),
        ("control: {set: retire}", "mine.yaml:14: set: expected keys"),
        ("control:\n  set: {retir: no}", "mine.yaml:15: unknown key 'retir'"),
        ("control:\n  timeline:\n    - {at: 1s, fault: down, target: p9}", "mine.yaml:16: no link"),
    ],
)
def test_a_mistake_in_a_control_gets_its_line(tmp_path, control, message):
    (path := tmp_path / "mine.yaml").write_text(DRILL + control)
    with pytest.raises(BadInput, match=message):
        load_drill(path, control=True)
