"""Fixtures for drills written in Python. pytest loads this wherever mrclab is installed, so it imports little."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from mrclab.drills import DrillResult
    from mrclab.drills.drill import DrillSource
    from mrclab.lab import Lab


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("mrclab")
    group.addoption("--mrclab-slowdown", type=float, default=1, metavar="N", help="run labs N times more slowly")
    group.addoption("--mrclab-dataplane", default="auto", choices=("auto", "seg6", "bpf"), help="what shifts the uSIDs")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "mrclab(topology='default', **settings): the fabric that mrc_lab builds")


@contextmanager
def _plain_errors() -> Iterator[None]:
    """A machine that cannot run a lab fails the test. A skip would pass for success."""
    from mrclab.model.errors import LabError

    try:
        yield
    except LabError as error:
        raise pytest.fail.Exception(f"mrclab: {error}", pytrace=False) from None


@pytest.fixture
def mrc_lab(request: pytest.FixtureRequest) -> Iterator["Lab"]:
    """A private lab for one test. `@pytest.mark.mrclab("tiny", link_rate="20mbit")` chooses its fabric."""
    from mrclab.drills.drill import check_slowdown
    from mrclab.lab import Lab
    from mrclab.model.topology_file import load_topology

    marker = request.node.get_closest_marker("mrclab")
    settings = dict(marker.kwargs) if marker else {}
    source = marker.args[0] if marker and marker.args else settings.pop("topology", "default")
    with _plain_errors():
        check_slowdown(slowdown := request.config.getoption("--mrclab-slowdown"))
        topology = load_topology(source, settings).slowed(slowdown)
        lab = Lab.up(topology, dataplane=request.config.getoption("--mrclab-dataplane"), private=True)
    with lab:
        yield lab


@pytest.fixture
def mrc_drill(request: pytest.FixtureRequest) -> Callable[..., "DrillResult"]:
    """Runs a drill, given as for `load_drill`, and fails the test unless it passes.

    If the test also has `mrc_lab`, the drill runs on that lab.
    """
    from mrclab.drills import load_drill, run_drill
    from mrclab.reports.text import explanation

    def run(source: "DrillSource", **options: Any) -> "DrillResult":
        lab = request.getfixturevalue("mrc_lab") if "mrc_lab" in request.fixturenames else None
        options.setdefault("slowdown", request.config.getoption("--mrclab-slowdown"))
        with _plain_errors():
            drill = load_drill(source, running=lab.topology if lab else None, **options)
            result = run_drill(drill, lab, dataplane=request.config.getoption("--mrclab-dataplane"))
        if result.verdict != "pass":
            lines = explanation(result, "--mrclab-slowdown")
            pytest.fail("\n".join([f"{result.name}: {result.verdict}", *lines]), pytrace=False)
        return result

    return run
