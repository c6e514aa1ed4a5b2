"""Over random drills, every page tells the result's own figures, and no figure is one that the fabric cannot give."""

import html
import math
import random
import re

import numpy as np
import pytest
from comparing import carry_out, plan_comparison

from mrclab.drills import load_drill, run_drill
from mrclab.model.topology import FRAME_BYTES
from mrclab.reports import canvas, sweep_page, sweep_plots
from mrclab.reports.goodput_plots import paint_goodput
from mrclab.reports.pages import drill_page
from mrclab.results.summaries import scaled_figures
from mrclab.units import parse_time
from mrclab.workloads.workload import Workload

HOSTS = ["h0", "h1", "h2", "h3"]
FAULTS = [
    {"fault": "blackhole", "target": "h1"},  # which fails or hangs whatever runs there
    {"fault": "blackhole", "target": "p0-spine0"},
    {"fault": "down", "target": "p0-leaf0:spine1"},
    {"fault": "loss", "value": "3%", "target": "all"},
    {"fault": "rate", "value": "100kbit", "target": "h2"},
]


def random_drill(seed):
    """Its traffic starts late, ends early, finishes and fails. It reports each entry's goodput, and more."""
    rng, traffic, report = random.Random(seed), [], []
    rtts = rng.choice([12, 40, 140])
    for name in ("first", "second", "third")[: rng.randint(1, 3)]:
        size = f"{rng.choice([1, 5, 17, 64, 300])}KiB"
        kinds = [
            {"write": rng.sample(HOSTS, 2)},
            {"write": rng.sample(HOSTS, 2), "size": size, "qps": rng.choice([1, 3])},
            {"incast": HOSTS[1:], "to": "h0"},
            {"permutation": "all", "size": size},
            {"allreduce": "all", "size": "64KiB"},
            {"arrivals": "all", "load": "30%", "sizes": [1000, 5000, 9000, 40000]},
        ]
        start = rng.choice([0, rng.randrange(rtts // 2)])
        length = rng.choice([{}, {"for": f"{rng.randint(4, rtts // 2)}rtt"}])
        traffic.append({"name": name, "at": f"{start}rtt"} | length | rng.choice(kinds))
        report.append({"metric": "goodput", "of": name, "label": name})
    timeline = [
        fault | {"at": f"{rng.randrange(rtts // 3)}rtt"} | rng.choice([{}, {}, {"for": "3rtt"}])
        for fault in rng.sample(FAULTS, rng.randint(0, 2))
    ]
    for _ in range(6):
        start = rng.uniform(0, rtts - 3)
        during = [f"{start:.2f}rtt", f"{start + rng.choice([0.1, 0.5, 3]):.2f}rtt"]
        report += [{"metric": metric, "during": during} for metric in ("goodput", "slowest_sender")]
        report.append({"metric": "link_use", "target": "p0-leaf0:h0", "during": during})
    topology = {"planes": rng.choice([1, 2]), "leaves": 2, "spines": 2, "hosts_per_leaf": 2}
    topology |= {"link_rate": "500kbit", "rtt": "400ms"} | rng.choice([{}, {}, {"uplink_rate": "300kbit"}])
    whole = {"topology": topology, "duration": f"{rtts}rtt", "end_early": rng.random() < 0.5, "seed": seed}
    return whole | {"traffic": traffic, "timeline": timeline, "report": report}


@pytest.fixture(scope="module")
def runs():
    """Each result, with the times of the completions by which its QPs said that they had failed."""
    found, note_failure = [], Workload.note_failure

    def noting(workload, host, completion):
        found[-1][1].append(completion.time_s)
        return note_failure(workload, host, completion)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Workload, "note_failure", noting)
        for seed in range(60):
            found.append([None, []])
            transport = {"transport": "roce"} if seed % 3 == 0 else {}
            drill = load_drill(random_drill(seed), traffic=transport, settings={"routing": "ecmp"} if transport else {})
            found[-1][0] = run_drill(drill, engine="virtual")
    return found


@pytest.fixture(scope="module")
def results(runs):
    return [result for result, _ in runs]


def entries(results):
    return [(result, traffic) for result in results for traffic in result.series.traffic]


def text_of(page, pattern):
    return [html.unescape(re.sub("<.*?>", "", each)) for each in re.findall(pattern, page, re.DOTALL)]


def test_the_drills_have_every_kind_of_ending(results):
    traffic = [each for _, each in entries(results)]
    assert sum(each.start_s > 0 for each in traffic) > 10 and sum(each.finished for each in traffic) > 10
    assert sum(bool(each.errors) for each in traffic) > 2 and sum(each.hung_s is not None for each in traffic) > 2


def test_no_rate_exceeds_its_link(results):
    for result in results:
        for each in (each for each in result.measurements if each.measured is not None):
            assert 0 <= each.measured <= (result.line_rate_bps if each.unit == "bps" else 1) + 1e-9, (result.seed, each)
        # Those figures are capped, so hold the counts too. They may be ahead by the paths' lengths, or by a frame.
        for flow in (flow for traffic in result.series.traffic for flow in traffic.flows):
            room_s = np.diff(flow.time_s) + result.rtt_s / 4 + FRAME_BYTES * 8 / 500e3
            assert (8 * np.diff(flow.counters["placed_bytes"]) <= room_s * result.line_rate_bps).all(), result.seed
        if not any(event.kind == "down" for event in result.events):
            port = result.series.ports["p0-leaf0:h0"]
            sent = np.subtract(port.counters["tx_bytes"], port.counters["waiting_bytes"])
            assert (np.diff(sent) <= np.diff(port.time_s) * 500e3 / 8 + 1.5 * FRAME_BYTES).all(), result.seed


def test_no_flow_beats_its_ideal_time_and_some_come_close(results):
    slowdowns = [flow.slowdown for _, traffic in entries(results) for flow in traffic.flow_records]
    assert len(slowdowns) > 100 and 1 - 1e-9 <= min(slowdowns) < 1.02


def test_a_failure_has_the_time_of_its_own_completion_and_fails_the_drill(runs):
    for result, times in runs:
        failed = [each.failed_s for each in result.series.traffic if each.errors]
        assert bool(failed) == bool(times)
        assert not failed or (min(failed) == pytest.approx(min(times), abs=1e-6) and result.verdict == "fail")


def test_traffic_that_failed_or_hung_stays_stalled_and_marks_its_figures(results):
    for result, traffic in entries(results):
        figure = next(each for each in result.measurements if each.label == traffic.name)
        assert figure.unfinished == ("failed" if traffic.errors else "hung" if traffic.hung_s is not None else None)
        if figure.unfinished:
            assert result.verdict == "fail"
            assert max(end for flow in traffic.flows for _, end in flow.stalls) >= min(
                traffic.planned_end_s, traffic.end_s
            )


def test_a_drills_sentence_and_table_have_the_results_figures(results, monkeypatch):
    monkeypatch.setattr("mrclab.reports.pages.plots", lambda result: [])
    said = 0
    for result in results:
        page = drill_page(result)
        (lead,) = text_of(page, r'<p class="lead">(.*?)</p>')
        cells = text_of(page, r'<td data-label="measured">(.*?)(?:<div|</td>)')
        assert cells == [each.shown for each in result.figures]
        traffic, figures = (
            {each.label if hasattr(each, "label") else each.name: each for each in group}
            for group in (result.series.traffic, result.measurements)
        )
        for name, verb, number in re.findall(
            r"“(\w+)” (averaged|failed at|hung at|finished after) ([\d.]+ ?[%ms]*)", lead
        ):
            own, said = traffic[name], said + 1
            if verb == "averaged":
                assert figures[name].shown.startswith(number)
            else:
                time_s = {"failed at": own.failed_s, "hung at": own.hung_s}.get(verb, own.end_s - own.start_s)
                assert parse_time(number) == pytest.approx(time_s, rel=0.005, abs=0.005)
    assert said > len(results)


def test_a_drills_plot_averages_to_its_figure(results):
    """For entries whose receivers all run for the same time, so that each point weighs the same."""
    checked = 0
    for result in results:
        paint_goodput(result, drawn := canvas.Canvas())
        lines = {line.get_gid().split(":")[1].split(" (")[0]: line for line in drawn.axes.lines}
        assert all(np.nanmax(line.get_ydata()) <= 100 + 1e-9 for line in lines.values())
        for traffic in (each for each in result.series.traffic if each.kind in ("write", "incast", "allreduce")):
            figure = next(each for each in result.measurements if each.label == traffic.name)
            points, checked = lines[traffic.name].get_ydata()[1:-1], checked + 1
            lost_to_the_cap = 1 if points.max() > 99.99 else 1e-3
            assert points.mean() == pytest.approx(100 * figure.measured / result.line_rate_bps, abs=lost_to_the_cap)
    assert checked > 40


@pytest.mark.parametrize("seed", range(100, 110))
def test_a_comparisons_sentence_table_plot_and_csv_have_its_runs_figures(seed, monkeypatch):
    drawn = {}

    def keeping(title, paint):
        paint(drawn.setdefault(title, canvas.Canvas()))

    monkeypatch.setattr(sweep_plots, "draw", keeping)
    monkeypatch.setattr(sweep_page, "_over_time", lambda *_: [])
    sweep = carry_out(plan_comparison(random_drill(seed), ["mrc", "roce"], seeds=3, faults="same-place"))
    page, (headings, *rows) = sweep_page.sweep_page(sweep), sweep.as_rows()
    (lead,) = text_of(page, r'<p class="lead">(.*?)</p>')
    for scaled in scaled_figures(sweep):
        name = scaled.heading
        figures = [next(each for each in run.result.measurements if each.label == name) for run in sweep.runs]
        assert [row[headings.index(name)] for row in rows] == [each.measured for each in figures]
        cells = text_of(page.split('id="figures"')[1].split("</table>")[0], rf'<td data-label="{name}">(.*?)</td>')
        for place, (design, cell) in enumerate(zip(("mrc", "roce"), cells, strict=True)):
            own = figures[3 * place : 3 * place + 3]
            middle = sorted(own, key=lambda each: (not each.unfinished, each.measured))[1]
            percent = 100 * middle.measured / sweep.runs[3 * place].result.line_rate_bps
            assert float(cell.partition("%")[0]) == pytest.approx(percent, abs=0.051)
            assert math.isclose(drawn[name].axes.lines[0].get_ydata()[place], percent)
            assert all(each.unfinished in cell for each in own if each.unfinished)
            assert f"{design} has {cell}" in lead or f"“{name}”" not in lead
    assert "“first”" in lead
    assert bool(re.search("The traffic (failed|hung)", lead)) >= any(run.trouble_s is not None for run in sweep.runs)
