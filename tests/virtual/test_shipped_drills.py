"""Runs the shipped drills in virtual time, as an unprivileged user, and their controls."""

import pytest
import warm
from support import mrclab_json

from mrclab.drills import load_drill
from mrclab.reading.shipped import shipped_names
from virtual.control import run_control

pytestmark = pytest.mark.long

NAMES = [name for name in shipped_names("drills") if name != "tcp"]
NEED_RETIREMENT = ("link-down", "link-silent", "spine-silent", "spine-reboot", "startup")


def verdict_of(name):
    command = ("drill", name, "--engine", "virtual")
    program = ["env", f"{warm.AS_NOBODY}=1", *warm.program()]
    (result,) = mrclab_json(*command, program=program, status=None, timeout_s=900)["drills"]
    assert result["engine"] == "virtual"
    broken = [f"{check['subject']}: {check['shown']}" for check in result["checks"] if check["verdict"] != "pass"]
    return result["verdict"], broken + result["errors"]


@pytest.mark.parametrize("name", NAMES)
def test_it_passes(name):
    verdict, troubles = verdict_of(name)
    failures = sum(each.at_least or 0 for each in load_drill(name).expectations if each.metric == "failures")
    assert (verdict, len(troubles)) == ("pass", failures), troubles


@pytest.mark.parametrize("name", NAMES)
def test_it_fails_under_its_control(name):
    verdict, broken = run_control(name)
    assert verdict == "fail"
    assert name not in NEED_RETIREMENT or any(check.subject.startswith("goodput") for check in broken)
