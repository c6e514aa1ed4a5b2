"""From a month's page to a small drill, and the comparison of months."""

import json
import re

import pytest
import yaml
from commands import run
from test_months import everything, fault, written
from test_months import run as run_month

from benchmarks.zoom_accuracy import agree, cost_on
from mrclab import BadInput
from mrclab.drills import load_drill, run_drill
from mrclab.studies.zoom import zoom


@pytest.mark.parametrize(
    ("design", "incident", "outcome"),
    [
        ("mrc", fault("down", "p1-leaf3:spine2", length="5s"), "finished"),
        ("mrc", fault("crash", "h9"), "still stalled"),
        ("roce-three-tier", fault("down", "p0-spine2", length="2min"), "finished"),
        ("roce-ar", fault("down", "h9:p0", length="1h"), "failed"),
    ],
)
def test_packets_agree_with_the_flow_engine_on_an_incident(design, incident, outcome):
    month = run_month(written(incident, fabric={"leaves": 8, "planes": 2}), design)
    _, drill, _ = zoom(month, 5000)
    model, packets = (cost_on(engine, drill) for engine in ("flow", "virtual"))
    assert model.outcome == outcome
    assert agree(model, packets, month.rtt_s), (model, packets)
    assert run_drill(load_drill(drill, control=True, for_packets=False), engine="flow").verdict == "fail"


@pytest.mark.parametrize("design", ["mrc", "roce-three-tier-4qp", "roce-ar"])
def test_every_kind_of_fault_gives_a_drill_that_expects_what_the_flow_engine_finds(design):
    month = run_month(written(*everything(), duration="20d"), design)
    log = month.series.faults
    for form in range(len(log.forms)):
        found, drill, _ = zoom(month, log.start_s.array[log.form.array == form][0])
        assert found.form == log.forms[form]
        assert run_drill(load_drill(drill, for_packets=False), engine="flow").verdict == "pass", drill


@pytest.mark.root
def test_an_incident_runs_in_the_kernel():
    month = run_month(written(fault("down", "p1-leaf3:spine2", length="5s"), fabric={"planes": 2}))
    result = run_drill(zoom(month, 0).drill, engine="kernel")
    assert result.verdict in ("pass", "inconclusive"), result.checks
    assert result.series.traffic[0].finished


def test_a_time_from_the_page_zooms_in_on_that_incident(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    drill = written(*everything(), duration="10d", name="a: <b>", restart="5min")
    (tmp_path / "m.yaml").write_text(yaml.safe_dump(drill))
    run("drill", "m.yaml", "--engine", "flow", "--out", "out")
    at, what = re.findall(r"<td>(\d+d\d\dh[\dm.]+s)</td><td>(.*?)</td>", (tmp_path / "out/m.html").read_text("utf-8"))[
        0
    ]
    assert json.loads(run("zoom", "out/m.json", "--at", at, "--out", "z.yaml", "--json").stdout)["what"] == what
    assert what in load_drill("z.yaml").claim
    for moment, out, words in ((at, "m.yaml", "zoom did not write it"), ("11d", "z.yaml", "after the end")):
        with pytest.raises(BadInput, match=words):
            run("zoom", "out/m.json", "--at", moment, "--out", out)


def test_a_comparison_opens_with_the_cost_and_its_spreads(tmp_path):
    drill = written({"at": "0s", "failures": "published"}, duration="30d") | {"report": []}
    (path := tmp_path / "m.yaml").write_text(yaml.safe_dump(drill))
    options = ("--designs", "mrc,roce-ar", "--seeds", "2", "--vary", "timeline.link_mtbf=1y,30d", "--jobs", "1")
    run("compare", path, "--engine", "flow", *options, "--out", tmp_path / "out")
    spreads = r"[\d.]+% on {} \([\d. to]+% over 2 seeds; [\d. to]+% over link_mtbf from 1y to 30d\)"
    page = (tmp_path / "out/comparison.html").read_text("utf-8")
    assert re.search(f"{spreads.format('mrc')} and {spreads.format('roce-ar')}", page)
