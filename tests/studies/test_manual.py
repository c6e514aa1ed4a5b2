"""The manual's how-to and its workflow for CI, run as they are written but for their size."""

import json
import re
import shlex
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import yaml
from commands import run

DOCS = Path(__file__).parents[2] / "docs"
BRIEF = "topology: tiny\nduration: 3rtt\ntraffic: [{write: [h0, h1]}]\n"
SILENT = """\
topology: tiny
duration: 12rtt
traffic: [{write: [h0, h1]}]
timeline: [{at: 2rtt, fault: blackhole, target: p0-spine1}]
report: [{metric: goodput, during: [8rtt, 12rtt]}]
"""


def blocks(page, heading, language):
    [section] = (each for each in re.split(r"\n## ", (DOCS / page).read_text()) if each.startswith(heading))
    return re.findall(rf"^```{language}\n(.*?)^```", section, re.MULTILINE | re.DOTALL)


def mrclab(line, *more, status=0):
    """An option in `more` takes the place of the manual's own."""
    for option in (each for each in more if str(each).startswith("--")):
        line = re.sub(rf" {option} \d+", "", line)
    return run(*shlex.split(line.removeprefix("mrclab ")), *more, status=status).stdout


def test_the_comparison_of_baselines_prints_the_table_that_is_shown():
    [example] = blocks("baselines.md", "# Baselines", "console")
    command, _, shown = example.removeprefix("$ ").partition("\n")
    assert mrclab(command, "--jobs", 1).startswith(shown)


def test_the_how_to_goes_from_a_topology_to_a_page_that_answers(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cluster, choice, failure = blocks("sweeps.md", "Choosing MRC or RoCE", "yaml")
    Path("cluster.yaml").write_text(json.dumps(yaml.safe_load(cluster) | {"leaves": 2, "hosts_per_leaf": 2}))
    Path("choice.yaml").write_text(choice.replace("4MiB", "128KiB").replace("flows: 64", "flows: 2"))
    sweep, compare, under_failure = blocks("sweeps.md", "Choosing MRC or RoCE", "sh")
    mrclab(sweep, "--seeds", 1, "--jobs", 1)
    table = pd.read_csv("answer/sweep.csv")
    assert len(table) == 12 and set(table.outcome) == {"finished"}
    assert table[["bulk transfer", "small flows, p90"]].gt(0).all(axis=None)
    page = Path("answer/sweep.html").read_text()
    assert re.search(r'class="lead">For “bulk transfer”, .*(ahead|level) in', page) and "no call" not in page
    monkeypatch.setattr("mrclab.reports.pages.plots", lambda result: [])  # of each run's own page
    mrclab(compare)
    assert "Flow time" in Path("why/comparison.html").read_text()
    Path("failure.yaml").write_text(failure.replace("16MiB", "4MiB"))
    table = mrclab(under_failure, "--seeds", 1, "--jobs", 1)
    assert re.search(r"^mrc .* µs .*finished", table, re.MULTILINE) and re.search(
        r"^roce-ar .* 4.30 s ", table, re.MULTILINE
    )


def test_the_workflow_passes_a_second_run_and_names_what_retirement_was_good_for(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("mrclab.reports.pages.plots", lambda result: [])  # drawing would take most of the time
    Path("suite").mkdir()
    Path("suite/brief.yaml").write_text(BRIEF)
    Path("suite/silent.yaml").write_text(SILENT)
    mrclab(blocks("drills.md", "Drills in CI", "sh")[0].splitlines()[0])
    Path("results/index.json").rename("baseline.json")
    steps = yaml.safe_load(blocks("drills.md", "Drills in CI", "yaml")[0])["jobs"]["drills"]["steps"]
    drill, diff = (step["run"] for step in steps if step.get("run", "").startswith("mrclab"))
    mrclab(drill, "--jobs", 1)
    assert mrclab(diff).startswith("2 drills: 2 same")
    suites = ElementTree.parse("results/junit.xml").iter("testsuite")
    assert [suite.get("name") for suite in suites] == ["brief", "silent"]
    mrclab(drill, "--jobs", 1, "--set", "retire=false")
    said = mrclab(diff, status=1)
    assert said.startswith("silent: worse\n  set-up   retire: true -> false\n") and "brief" not in said
    assert re.search(r"worse +goodput from", said)
