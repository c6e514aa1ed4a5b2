"""Experiments' files, their rules, and a command that can be interrupted."""

import json
import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
import yaml
from commands import run
from support import MRCLAB, mrclab, wait_for

from mrclab.drills import load_drill
from mrclab.errors import BadInput
from mrclab.reports.reproduction_page import write_reproduction
from mrclab.results.reproduction import Reproduction
from mrclab.studies import store
from mrclab.studies.experiment import load_experiment, shipped_experiments
from mrclab.studies.pool import RunOptions, run_drills
from mrclab.studies.reproduce import Reproducer
from mrclab.studies.store import RunStore
from nic_agent.additions import NONE

ROOT = Path(__file__).parents[2]
IDS = "4 5 6 8 9a 9b 9c 9d 10 11 12 14 15 16 17 18a 18b 18c 19a 19b 20a 20b 20c 21 22 latency rate weak-plane"
SMALL = """\
title: A <small> write
source: a test
published: It ran at line rate.
setup: Two hosts for $length.
values: {length: 8rtt}
drill:
  topology: tiny
  duration: $length
  traffic: [{write: [h0, h1]}]
rule:
  - {label: rate, metric: goodput, during: [3rtt, 8rtt], near: 97%}
plots:
  - {title: Goodput, metric: goodput, every: 2rtt}
"""
REASON = """\
reasons:
  - explains: rate
    because: There are two planes.
    test: [{label: one path, metric: goodput, with: {set: {uplink_rate: 2500kbit}}, during: [3rtt, 8rtt], below: BOUND}]
"""


def written(folder, text, name="small"):
    (path := folder / f"{name}.yaml").write_text(text)
    return path


def reproduced(folder, text):
    reproducer = Reproducer([load_experiment(written(folder, text))], RunStore(folder / "runs", "virtual"))
    return reproducer.run(RunOptions(jobs=1))


def test_all_28_experiments_plan_and_the_manual_has_their_results():
    assert shipped_experiments() == IDS.split()
    page = (ROOT / "docs" / "results.md").read_text()
    for name in shipped_experiments():
        usual = load_experiment(name)
        if name in ("9a", "15", "16", "17"):  # one that is only stretched, and those with values of their own
            full = load_experiment(name, full=True)
            assert {repr(each.drill) for each in full.readings} - {repr(each.drill) for each in usual.readings}
        assert f"Set-up: {usual.setup}" in page
        for figure in usual.rule:  # so a rule cannot change without a new run
            rule = re.escape(figure.judge({}).rule)
            assert re.search(rf"\| {re.escape(figure.label)} \|.* {rule} \|", page), (name, figure.label)


def test_the_manuals_example_loads(tmp_path):
    example = re.search(r"```yaml\n(.*?)```", (ROOT / "docs" / "reproduce.md").read_text(), re.DOTALL)[1]
    assert load_experiment(written(tmp_path, example)).rule


@pytest.mark.parametrize(
    ("bounds", "status"),
    [
        ("near: 93%", "reproduced"),
        ("near: 90%", "differs"),
        ("near: [50%, 100%]", "reproduced"),
        ("at_least: 90%, below: 95%", "differs"),
        ("above: 98%", "differs"),
        ("at_most: 98%", "reproduced"),
        ("with: {design: roce}, against: {with: {loss: 20%}}, above: 150%", "reproduced"),
        ("with: {loss: 100%}, against: {with: {seed: 2}}, at_least: 0%", "differs"),  # 0 over 0 is nothing
    ],
)
def test_a_rule_decides_the_status(tmp_path, bounds, status):
    result = reproduced(tmp_path, SMALL.replace("near: 97%", bounds))
    assert (result.results[0].status, result.exit_status) == (status, 0)


def test_the_lowest_part_of_a_window_shows_a_dip_that_its_mean_hides(tmp_path):
    text = SMALL.replace("during: [3rtt, 8rtt], near: 97%", "lowest_over: 1rtt, below: 60%")
    text += "beside: [{label: mean, metric: goodput}]\n"
    lowest, mean = reproduced(tmp_path, text).results[0].measured
    assert lowest.holds and mean.holds is None and mean.value > 0.8


def test_a_reason_is_run_only_for_a_difference_and_can_be_refuted(tmp_path):
    assert reproduced(tmp_path, SMALL + REASON.replace("BOUND", "60%")).runs == 1
    differing = SMALL.replace("97%", "50%")
    confirmed = reproduced(tmp_path, differing + REASON.replace("BOUND", "60%"))
    assert (confirmed.runs, confirmed.results[0].status, confirmed.results[0].unexplained) == (2, "differs", [])
    refuted = reproduced(tmp_path, differing + REASON.replace("BOUND", "10%"))
    assert refuted.results[0].unexplained == ["rate"]
    write_reproduction(tmp_path, refuted)
    for name in ("reproduction.html", "reproduction.md"):
        assert "has not confirmed" in (page := (tmp_path / name).read_text()) and "Why it differs" not in page


CONTROL = "evidence: test\ncontrol: {setup: A lossy fabric., with: {loss: LOSS}, misses: rate}\n"


def test_a_test_counts_only_if_its_control_misses_the_rule(tmp_path):
    sound = reproduced(tmp_path, SMALL + CONTROL.replace("LOSS", "30%"))
    assert (sound.tally, sound.results[0].control.fails) == ("tests: 1 reproduced", True)
    idle = reproduced(tmp_path, SMALL + CONTROL.replace("LOSS", "0.0001%"))
    assert (idle.results[0].status, idle.exit_status != 0) == ("not run", True)
    assert "control" in idle.results[0].problem.cause


def test_a_figure_is_the_median_of_its_seeds_and_shows_their_range(tmp_path):
    result = reproduced(tmp_path, SMALL.replace("{length: 8rtt}", "{length: 8rtt, loss: 10%, seeds: 5}"))
    (rate,) = result.results[0].measured
    assert len(set(rate.by_seed)) > 2 and rate.value == sorted(rate.by_seed)[2] and " to " in rate.shown


def test_a_figure_of_the_published_design_has_the_labs_own_beside_it(tmp_path):
    assert reproduced(tmp_path, SMALL).results[0].status_by_default is None
    lossy = SMALL.replace("{length: 8rtt}", "{length: 40rtt, loss: 3%, design: DESIGN}").replace("8rtt]", "40rtt]")
    (own,) = reproduced(tmp_path, lossy.replace("DESIGN", "mrc")).results[0].measured
    (published,) = reproduced(tmp_path, lossy.replace("DESIGN", "mrc-published")).results[0].measured
    assert published.by_default.value == own.value != published.value


def test_every_shipped_experiment_is_labelled_and_runs_mrc_as_published():
    for experiment in map(load_experiment, shipped_experiments()):
        drills = [reading.drill for figure in experiment.rule for reading, _ in figure.seeds]
        with_mrc = [drill for drill in drills if any(each.transport == "mrc" for each in drill.traffic)]
        assert experiment.evidence and {drill.topology.additions for drill in with_mrc} <= {NONE}, experiment.id


def test_a_run_that_aborts_is_not_judged_and_not_kept(tmp_path):
    result = reproduced(tmp_path, SMALL.replace("[{write: [h0, h1]}]", "[{tcp: [h0, h1]}]"))
    assert (result.results[0].status, result.exit_status) == ("not run", 3)
    assert "TCP traffic needs the kernel engine" in result.results[0].problem.cause
    assert not any((tmp_path / "runs").iterdir())


def test_a_kept_run_is_reused_only_if_it_is_whole_and_from_the_same_drill_and_code(tmp_path, monkeypatch):
    kept, keys = RunStore(tmp_path, "virtual"), yaml.safe_load(SMALL.replace("$length", "2rtt"))["drill"]

    def reused(**options):
        (ended,) = run_drills([load_drill(keys, **options)], kept)
        return ended.reused

    assert [reused(), reused(), reused(seed=2)] == [False, True, False]
    kept.path(load_drill(keys)).write_text('{"version": 1, "na')
    assert [reused(), reused()] == [False, True]
    monkeypatch.setattr(store, "code_digest", lambda engine: "a later release")
    assert not reused()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("near: 97%", "published: fast", ":11: this figure needs near"),
        ("near: 97%", "near: 97", ":11: '97' must be a percentage"),
        ("near: 97%", "with: {desing: roce}, near: 97%", ":11: there is no value named 'desing'; did you mean"),
        ("near: 97%", "against: {with: {design: mrc}}, near: 100%", ":11: against: must differ"),
        ("near: 97%", "each: {a: [1], b: [1, 2]}, near: 97%", ":11: the lists of a and b must be equally long"),
        ("goodput, during", "link_use, target: h0, during", ":11: the drill does not record h0"),
        ("[h0, h1]}", "[h0, h1], message: 1MiB}", ":6: .*256KiB at most"),
        ("[h0, h1]", "[h0, h9]", ":6: .*h9"),
        ("plots:", "evidence: test\nplots:", ":12: a test needs a control"),
        ("plots:", "control: {setup: x, with: {loss: 0%}, misses: rate}\nplots:", ":12: control: needs a with that"),
        ("{length: 8rtt}", "{length: 8rtt, seeds: many}", ":6: seeds: expected a whole number"),
        (", every: 2rtt", "", ":13: a plot needs"),
        ("plots:", REASON.replace("explains: rate", "explains: rat") + "plots:", ":13: the rule has no 'rat'"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(tmp_path, old, new, message):
    with pytest.raises(BadInput, match=f"small.yaml{message}"):
        load_experiment(written(tmp_path, SMALL.replace(old, new)))


def test_smaller_messages_keep_less_under_way(tmp_path):
    """64 messages of 1 KiB are a fifth of this fabric's bandwidth-delay product."""
    (rate,) = reproduced(tmp_path, SMALL.replace("[h0, h1]}", "[h0, h1], message: 1KiB}")).results[0].measured
    assert 0.15 < rate.value < 0.25


def test_bad_arguments_leave_nothing_behind_and_a_users_file_is_kept(tmp_path):
    assert "no experiment named '7'" in mrclab("reproduce", "latency", "7", cwd=tmp_path, status=2).stderr
    assert not any(tmp_path.iterdir())
    (tmp_path / "reproduction.md").write_text("my notes")
    with pytest.raises(BadInput, match="is not mrclab's"):
        write_reproduction(tmp_path, Reproduction("virtual", False, 0, 0, []))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["my notes"]


def test_a_folder_keeps_what_earlier_commands_found_and_lists_the_rest_as_not_run(tmp_path):
    run("reproduce", "latency", "9d", "--jobs", 1, "--out", tmp_path)
    first = json.loads((tmp_path / "reproduction.json").read_text())
    assert "Calibrated: 1 reproduced, on" in run("reproduce", "latency", "--out", tmp_path).stdout
    second = json.loads((tmp_path / "reproduction.json").read_text())
    assert [each["id"] for each in second["results"]] == IDS.split() and second["results"] == first["results"]
    page = (tmp_path / "reproduction.html").read_text()
    assert second["counts"] == {"reproduced": 2, "differs": 0, "not run": 26}
    assert "calibrated: 1 reproduced, 1 not run" in page
    assert re.search(r'class="label"><span>down p\d', page)  # each event's line has its name


def test_a_kept_run_depends_on_all_the_code_that_a_run_imports(tmp_path, monkeypatch):
    probe = "import sys, mrclab.studies.request; print(*(getattr(m, '__file__', '') for m in sys.modules.values()))"
    loaded = subprocess.run([sys.executable, "-c", probe], capture_output=True, text=True, check=True, cwd=ROOT).stdout
    own = {Path(name) for name in loaded.split() if name.startswith(str(store._ROOT)) and ".venv" not in name}
    read = set()
    monkeypatch.setattr(Path, "read_bytes", lambda path: read.add(path) or b"")
    store.code_digest.__wrapped__("virtual")
    assert len(own) > 50 and own <= read


def group_is_gone(leader):
    """Zombies aside: a container may have no init to collect them."""
    rows = subprocess.run(["ps", "-A", "-o", "pgid=,stat="], capture_output=True, text=True, check=True).stdout
    return not any(row.split()[0] == str(leader) and "Z" not in row for row in rows.splitlines())


@contextmanager
def half_done(folder):
    """A command whose one run has finished, while its other would take hours."""
    paths = (
        written(folder, SMALL),
        written(
            folder,
            SMALL.replace("length: 8rtt", "length: 500000rtt").replace("every: 2rtt", "every: 100000rtt"),
            "endless",
        ),
    )
    command = [*MRCLAB, "reproduce", *paths, "--jobs", "2", "--out", folder / "out"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True) as process:
        try:
            assert any("1 of 2 runs" in line for line in process.stderr)
            yield process
            wait_for(lambda: group_is_gone(process.pid))
        finally:
            if not group_is_gone(process.pid):
                os.killpg(process.pid, signal.SIGKILL)


def test_ctrl_c_leaves_no_worker_and_the_next_command_resumes(tmp_path):
    with half_done(tmp_path) as process:
        os.killpg(process.pid, signal.SIGINT)
        assert (process.wait(60), process.stderr.read()) == (130, "")
    stored = json.loads((tmp_path / "out" / "reproduction.json").read_text())
    assert [each["status"] for each in stored["results"]] == ["reproduced", "not run"]

    resumed = mrclab("reproduce", tmp_path / "small.yaml", "latency", "--jobs", 1, "--out", tmp_path / "out", "--json")
    assert "5 of 5 runs (1 kept from before)" in resumed.stderr
    small, latency = json.loads(resumed.stdout)["results"]
    assert (small["id"], small["status"], small["engine"]) == ("small", "reproduced", "virtual")
    assert "5.09 µs" in latency["published"]
    assert [each["value"] for each in latency["measured"][1:]] == pytest.approx([4.5e-6, 6e-6], rel=0.05)
    page = (tmp_path / "out" / "reproduction.html").read_text()
    assert "A &lt;small&gt; write" in page
    assert page.count("<figure") == 2 and not re.findall(r'(?:src|href)="[^#]', page)


def test_the_workers_of_a_command_that_is_killed_end_by_themselves(tmp_path):
    with half_done(tmp_path) as process:
        assert not group_is_gone(process.pid)
        process.kill()
