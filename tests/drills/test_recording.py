"""What a drill records and draws by short cuts is what the long way gives."""

from dataclasses import asdict
from itertools import pairwise

import pytest

from mrclab import Driver, Lab
from mrclab.drills import run_drill
from mrclab.drills.port_recording import PORT_COUNTERS, PortRecorder
from mrclab.gauges.sampling import take_sample
from mrclab.model.paths import paths_between
from mrclab.results.curves import goodput_curve
from mrclab.results.metrics.table import METRICS
from mrclab.results.questions import Facts, Selection
from mrclab.results.view import ports_of
from mrclab.workloads.stream import Stream

FABRIC = {"planes": 2, "leaves": 4, "spines": 2, "hosts_per_leaf": 2}


@pytest.mark.parametrize("settings", [{}, {"trimming": False}, {"pfc": True}])
def test_port_series_are_the_sums_over_all_ports_though_idle_ones_are_skipped(settings):
    with Lab.up(FABRIC | settings, engine="virtual") as lab:
        driver, recorder = Driver(lab), PortRecorder(lab.layout, ["p0-leaf0"], take_sample(lab))
        lab.fault("loss", "p0-leaf1:spine0", "20%")
        lab.fault("corrupt", "p1-leaf2:spine1", "20%")
        lab.fault("rate", "p0-leaf0:h0", "50kbit")  # whose queue stands still between samples
        for sender in ("h2", "h4", "h5"):
            driver.start(Stream(lab, sender, "h0", size="512KiB"))
        for step in range(120):
            if step in (30, 60):
                lab.fault("down" if step == 60 else "blackhole", "p0-leaf0" if step == 60 else "p1-spine0")
            lab.sleep("0.3rtt")
            recorder.add(sample := take_sample(lab), 0.0)
            fresh = [port.counters() for port in lab._engine.ports]
            assert sample.ports == fresh
            for target, series in recorder.series.items():
                for name, counter in [("waiting_bytes", "queue_bytes"), *((each, each) for each in PORT_COUNTERS)]:
                    whole = sum(getattr(fresh[port], counter) for run in ports_of(lab.layout, target) for port in run)
                    assert series.counters[name][-1] == whole


@pytest.fixture(scope="module", params=[{}, {"routing": "ecmp"}, {"tiers": 3}])
def matrix(request):
    traffic = {"name": "flows", "arrivals": "all", "load": "50%", "sizes": [4096, 200_000], "flows": 150}
    timeline = [{"at": "3rtt", "fault": "blackhole", "target": target} for target in ("p1-spine1", "h7")]
    drill = {"topology": FABRIC | request.param, "duration": "80rtt", "traffic": [traffic], "timeline": timeline}
    return run_drill(drill, engine="virtual")


def test_the_goodput_curve_of_a_matrix_is_the_metric_in_each_bin(matrix):
    edges, values = goodput_curve(matrix)
    rates = [Selection(None, None, bin).measure(METRICS["goodput"], Facts.of(matrix)) for bin in pairwise(edges)]
    assert values.tolist() == pytest.approx([100 * rate / matrix.line_rate_bps for rate in rates])


def test_each_change_of_an_ev_names_the_route_of_that_ev(matrix):
    layout, flows = matrix.layout, matrix.series.traffic[0].flows
    assert any(flow.ev_changes for flow in flows)
    for flow in flows:
        paths = paths_between(layout, layout.host(flow.source), layout.host(flow.destination))
        routes = {path.ev: path.route("?") for path in paths}
        assert all(change.route == routes[change.ev] for change in flow.ev_changes)


def test_the_json_form_of_a_result_is_its_fields(matrix):
    assert matrix.as_json() == asdict(matrix)
