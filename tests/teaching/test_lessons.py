import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import warm
from support import mrclab, mrclab_json

from mrclab.engines.kernel import trials
from mrclab.teaching import course
from mrclab.teaching.catalogue import course_lessons, find_lesson
from mrclab.teaching.rehearsal import rehearse

ROOT = Path(__file__).parents[2]
LESSONS = course_lessons(pytest.fail)
HANDED_IN = "the solution, handed in"
NEED_SEG6 = [lesson.name for lesson in LESSONS if lesson.settings.needs_seg6]


@pytest.mark.root
@pytest.mark.parametrize("lesson", [each for each in LESSONS if each.name not in NEED_SEG6], ids=lambda each: each.name)
def test_the_page_the_solution_and_the_attempts_go_as_written(lesson):
    assert [*rehearse(lesson, None, warm.program(), hand_in=True)][:3] == ["the page", "the solution", HANDED_IN]


@pytest.mark.guest
def test_likewise_with_kernel_srv6(tmp_path):
    command = ["env", f"PYTHONPATH={ROOT}", sys.executable, Path(__file__).with_name("srv6_traces.py"), *NEED_SEG6]
    printed = mrclab("vm", "--cpus", 1, "--", *command, cwd=tmp_path, timeout_s=1200).stdout
    assert printed.splitlines() == [f"passed {lesson}" for lesson in ["traces", *NEED_SEG6]], printed


@pytest.mark.parametrize("lesson", LESSONS, ids=lambda each: each.name)
def test_a_lesson_names_the_later_srv6_features_that_it_uses(lesson):
    text = "".join((lesson.folder / name).read_text() for name in ("README.md", "lesson.py")).replace("\\\n", "")
    uses = {"psp": r"action End .*flavors \S*psp", "ua": r"action End\.X .*flavors \S*next-csid"}
    assert set(lesson.settings.needs_srv6_features) == {name for name in uses if re.search(uses[name], text)}


@pytest.mark.root
@pytest.mark.parametrize(("lesson", "need"), [("endx", "PSP .* Linux 6.3"), ("backup", "uA .* Linux 6.6")])
def test_a_kernel_that_drops_a_flavor_is_refused_with_the_way_to_a_newer_one(lesson, need, name, monkeypatch):
    """The guest shows that a newer kernel is not."""
    monkeypatch.setattr(trials, "choose_dataplane", lambda wanted: "seg6")
    monkeypatch.setattr(trials.messages, "sid_route", lambda prefix, *_, **__: trials.messages.route(prefix, ()))
    with pytest.raises(course.NeedsGuest, match=rf"{need}.*ignores the flavor"):
        course.start(find_lesson(lesson), name)
    assert course.current(name) is None


@pytest.mark.root
def test_the_commands(name, tmp_path):
    def learn(*arguments, **options):
        return mrclab("learn", "--name", name, *arguments, cwd=tmp_path, **options)

    assert "no lesson is under way" in learn("check", status=2).stderr
    assert "did you mean 'tables'" in learn("start", "table", status=2).stderr
    assert learn("start", "1").stdout.endswith("learn next.\n\n")
    assert f"\nmrclab --name {name} trace h0 h1" in learn("next").stdout.replace("sudo ", "")
    assert mrclab_json("learn", "list", "--name", name)["current"] == "tables"
    assert "lost on 2 of the 16" in (said := learn("check", status=1).stdout) and "spine" not in said
    assert "fcbb" not in mrclab("--name", name, "heal", "--dry-run").stdout
    assert [learn("hint").stdout[:6] for _ in range(3)] == ["Hint 1", "Hint 2", "Hint 2"]
    assert "route replace" in learn("solution").stdout
    mend = ["sh", "-c", "ip -6 route replace fcbb:bb00:$0::/48 via fe80::4d:$1 dev $2"]
    mrclab("--name", name, "exec", "p1-leaf0", "--", *mend, "1401", "3ff:fe01:1", "spine1")
    mrclab("--name", name, "exec", "p2-spine1", "--", *mend, "2100", "2ff:fe02:0", "leaf0")
    assert "Next: " in learn("check").stdout
    if trials.failure_of(trials.try_seg6):
        assert "learn start sid --guest" in learn("start", "sid", status=3).stderr
        assert course.current(name).lesson.name == "tables"
    learn("start", "tables")
    learn("check", status=1)


def test_a_lab_of_the_users_own_is_left_alone(tiny):
    assert "already up" in mrclab("learn", "start", "1", lab=tiny, status=2).stderr
    assert tiny._engine.conditions().ready


def test_a_checkout_is_told_to_type_lab_py():
    command = [
        sys.executable,
        "-X",
        "mrclab_launcher=./lab.py",
        "-m",
        "mrclab",
        "learn",
        "--name",
        "mrc",
        "show",
        "roce",
    ]
    environment = os.environ | {"SUDO_COMMAND": "./lab.py learn show roce", "PYTHONPATH": str(ROOT)}
    printed = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, check=True).stdout
    assert "\nsudo ./lab.py exec h0 -- python - <<'END'\nfrom mrclab import Lab\n" in printed
    assert "\n./lab.py decode write.pcap\n" in printed
