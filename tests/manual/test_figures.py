"""The pages of figures, which `python -m benchmarks` writes."""

import subprocess
import sys

import pytest

from benchmarks import __main__ as command
from benchmarks import pages
from benchmarks.harness import ROOT
from benchmarks.parts import PAGES, PARTS, Part


def benchmarks(*arguments):
    line = [sys.executable, "-m", "benchmarks", *arguments]
    return subprocess.run(line, cwd=ROOT, capture_output=True, text=True, timeout=60)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.file)
def test_a_page_has_each_part_with_its_current_method_and_command(page):
    text = (pages.DOCS / page.file).read_text(encoding="utf-8")
    assert text == pages.page_text(page, pages.stored_outputs()), "out of date; run python -m benchmarks --text"
    for part in (part for parts in page.sections.values() for part in parts):
        assert part.method and text.count(part.method) == 1 and part.command in text


def test_a_repeatable_part_equals_a_fresh_run():
    part = PARTS["trimming"]
    fresh = command.measure(part, {})
    assert fresh.markdown == pages.stored_outputs()[part.line].markdown, "run python -m benchmarks repeatable"


def test_writing_one_part_keeps_the_others_and_says_which_have_not_run(tmp_path, monkeypatch):
    monkeypatch.setattr(pages, "DOCS", tmp_path)
    first, second = {PARTS["month"].line: pages.Output("a\n\nb", 3)}, {PARTS["zoom"].line: pages.Output("c", 5)}
    pages.write_pages(first)
    pages.write_pages(second)
    assert pages.stored_outputs() == first | second
    assert sum(path.read_text("utf-8").count("has not been run") for path in tmp_path.iterdir()) == len(PARTS) - 2


def test_a_measurement_that_breaks_off_writes_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(pages, "DOCS", tmp_path)
    assert command.run([Part("broken", "comparisons no-such-table")], {}) == ["broken"]
    assert not [*tmp_path.iterdir()]


def test_the_list_has_every_part_and_a_bad_request_is_refused():
    assert [line.split()[0] for line in benchmarks().stdout.splitlines() if line.startswith(" ")] == [*PARTS]
    assert "no measurement is named moth" in benchmarks("moth").stderr
    assert "step-times needs --vtrain" in benchmarks("step-times").stderr
