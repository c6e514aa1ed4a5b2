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
    group.addoption("--mrclab-engine", default="kernel", choices=("kernel", "virtual"), help="what runs the labs")
    group.addoption("--mrclab-plugin", action="append", metavar="FILE.py", help="load this file's algorithms")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "mrclab(topology='default', **settings): the fabric of mrc_lab and mrc_drill")
    if files := config.getoption("--mrclab-plugin"):
        from mrclab import LabError, load_plugins

        try:
            load_plugins(*files)
        except LabError as error:
            raise pytest.UsageError(f"mrclab: {error}") from None


@contextmanager
def _plain_errors() -> Iterator[None]:
    """A machine that cannot run a lab fails the test. A skip would pass for success."""
    from mrclab.errors import LabError

    try:
        yield
    except LabError as error:
        raise pytest.fail.Exception(f"mrclab: {error}", pytrace=False) from None


def _marked_fabric(request: pytest.FixtureRequest) -> tuple[Any, dict[str, Any]]:
    """The topology that the test's marker names, or None, and the marker's settings."""
    from mrclab.errors import BadInput

    marker = request.node.get_closest_marker("mrclab")
    settings = dict(marker.kwargs) if marker else {}
    sources = [*(marker.args if marker else ()), *([settings.pop("topology")] if "topology" in settings else [])]
    if len(sources) > 1:
        raise BadInput("the mrclab marker takes one topology, and settings as keywords: mrclab('tiny', planes=4)")
    return (sources[0] if sources else None), settings


def _build_options(config: pytest.Config) -> dict[str, Any]:
    return {key: config.getoption(f"--mrclab-{key}") for key in ("dataplane", "engine")}


@pytest.fixture
def mrc_lab(request: pytest.FixtureRequest) -> Iterator["Lab"]:
    """A private lab for one test. `@pytest.mark.mrclab("tiny", link_rate="20mbit")` chooses its fabric."""
    from mrclab.drills.drill import check_slowdown
    from mrclab.lab import Lab
    from mrclab.model.topology_file import load_topology

    with _plain_errors():
        source, settings = _marked_fabric(request)
        check_slowdown(slowdown := request.config.getoption("--mrclab-slowdown"))
        topology = load_topology("default" if source is None else source, settings).slowed(slowdown)
        lab = Lab.up(topology, private=True, **_build_options(request.config))
    with lab:
        yield lab


@pytest.fixture
def mrc_drill(request: pytest.FixtureRequest) -> Callable[..., "DrillResult"]:
    """Runs a drill, given as for `load_drill`, and fails the test unless it passes.

    If the test also has `mrc_lab`, the drill runs on that lab. If not, the marker is laid over the drill's fabric.
    """
    from mrclab.drills import load_drill, run_drill
    from mrclab.errors import BadInput
    from mrclab.reports.text import explanation

    def run(source: "DrillSource", **options: Any) -> "DrillResult":
        lab = request.getfixturevalue("mrc_lab") if "mrc_lab" in request.fixturenames else None
        options.setdefault("slowdown", request.config.getoption("--mrclab-slowdown"))
        with _plain_errors():
            if lab is None:
                topology, settings = _marked_fabric(request)
                options = (
                    {"topology": topology} | options | {"settings": settings | dict(options.get("settings") or {})}
                )
            elif options.get("settings") or options.get("topology") is not None:
                raise BadInput(
                    "the drill runs on mrc_lab, which is built already; give its fabric to the mrclab marker"
                )
            drill = load_drill(source, running=lab.topology if lab else None, **options)
            result = run_drill(drill, lab, **_build_options(request.config))
        if result.verdict != "pass":
            lines = explanation(result, "--mrclab-slowdown")
            pytest.fail("\n".join([f"{result.name}: {result.verdict}", *lines]), pytrace=False)
        return result

    return run
