"""No value on a command line is dropped in silence, and a status says whether the figures can be trusted."""

import json

import pytest
import typer
from support import mrclab_json
from typer.testing import CliRunner

from mrclab.cli.app import app
from mrclab.gauges.overload import Overload, OverloadGauge

ROOT = typer.main.get_command(app)
COMMANDS = {**ROOT.commands, **{f"learn {name}": each for name, each in ROOT.commands["learn"].commands.items()}}


@pytest.mark.parametrize("name", sorted(COMMANDS.keys() - {"learn"}))
def test_an_option_that_is_given_twice_keeps_both_values_or_is_refused(name):
    command = COMMANDS[name]
    context = typer.Context(command, info_name=name)
    for option in (each for each in command.params if each.param_type_name == "option" and not each.is_flag):

        def parse(first, second, option=option):
            words = [option.opts[0], *[first] * option.nargs, option.opts[-1], *[second] * option.nargs]
            return command.make_parser(context).parse_args(words)[0][option.name]

        assert "7" in str(parse("7", "7"))
        if option.multiple or "," in (option.metavar or ""):
            assert parse("7", "8") in (["7", "8"], "7,8")
        else:
            with pytest.raises(typer.BadParameter, match=r"one value.*7.*8"):
                parse("7", "8")


def test_two_pins_are_two_paths(tiny):
    assert mrclab_json("write", "h0", "h1", "--size", "64KiB", "--pin", "0", "--pin", "1", lab=tiny)["paths_used"] == 2


@pytest.mark.parametrize(("reasons", "status"), [([], 0), (["a NIC agent ran late"], 4)])
@pytest.mark.parametrize(
    "command",
    [
        "write h0 h1 --size 8KiB --name LAB",
        "collective allreduce --size 4KiB --size 8KiB --name LAB",
        "demo --topology tiny --engine virtual",
    ],
)
def test_what_the_machine_limited_is_inconclusive(tiny, monkeypatch, command, reasons, status):
    monkeypatch.setattr(OverloadGauge, "between", lambda *_: Overload(reasons=reasons))
    result = CliRunner().invoke(app, [*command.replace("LAB", tiny.name).split(), "--json"], catch_exceptions=False)
    assert (result.exit_code, json.loads(result.stdout)["verified"]) == (status, True)
