"""What `demo` breaks on other shapes than planes of leaves and spines, and `--slowdown`."""

import json

import pytest
from typer.testing import CliRunner

from mrclab.cli.app import app
from mrclab.cli.lifecycle import chosen_topology
from mrclab.demo.story import story_of
from mrclab.errors import BadInput
from mrclab.model.layout import Layout
from mrclab.model.topology_file import load_topology


def demo(*arguments):
    command = ["demo", "--engine", "virtual", "--json", *arguments]
    return json.loads(CliRunner().invoke(app, command, catch_exceptions=False).stdout)


def test_on_a_diamond_the_write_goes_round_a_router_in_slower_motion():
    result = demo("--topology", "diamond", "--slowdown", "2")
    assert (result["verified"], result["path_rate_bps"], result["rtt_s"]) == (True, 5e6, pytest.approx(0.24))
    assert [phase["paths_in_use"] for phase in result["phases"]] == [2, 1, 2]
    assert min(phase["goodput_bps"] for phase in result["phases"]) > 0.9 * 5e6


@pytest.mark.parametrize(
    ("topology", "switch", "port"),
    [("default", "p0-spine1", "h0:p7"), ("three-tier", "p0-core1", None), ("two-sites", "p0-spine1", "h0:p1")],
)
def test_the_story_breaks_only_what_can_be_spared(topology, switch, port):
    story = story_of(Layout(load_topology(topology)))
    assert (story.switch.name, story.port and story.port.name) == (switch, port)


def test_a_fabric_with_one_path_is_refused():
    with pytest.raises(BadInput, match="no write from h0 has one"):
        demo("--set", "planes=1", "--set", "spines=1")


@pytest.mark.parametrize(
    ("settings", "slowdown", "message"),
    [([], 0.5, "out of range"), (["link_rate=unlimited"], 2, "unlimited"), (["link_rate=20kbit"], 4, "slowdown of 4")],
)
def test_a_slowdown_that_cannot_be_is_refused(settings, slowdown, message):
    with pytest.raises(BadInput, match=message):
        chosen_topology("tiny", settings, slowdown)
