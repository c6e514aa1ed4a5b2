"""The manual as a site, and the pages that are made from the code."""

import json
import re
import shutil
import subprocess
import sys

import pytest
import typer
from support import mrclab

from mrclab.cli.app import app
from mrclab.cli.grouping import GROUPS
from mrclab.results.metrics.table import METRICS
from tools.references import ROOT, generated_files


def build(root, site):
    """The build is strict: a dead link, a dead anchor or a page that contents.md does not list fails it."""
    command = [sys.executable, "-m", "mkdocs", "build", "--site-dir", site]
    return subprocess.run(command, cwd=root, capture_output=True, text=True, timeout=600)


def test_the_site_builds_in_the_readers_order_and_can_be_searched(tmp_path):
    built = build(ROOT, tmp_path)
    assert built.returncode == 0, built.stderr
    home = (tmp_path / "index.html").read_text()
    assert re.search(
        "Start here.*Learn SRv6.*Drill a fabric.*Study a cluster.*Reference", home.partition("<article")[0], re.DOTALL
    )
    sections = json.loads((tmp_path / "search" / "search_index.json").read_text())["docs"]
    assert "concepts.html#trimming" in {section["location"] for section in sections}
    assert [page for page in tmp_path.glob("lessons/*/*.html") if "{{" in page.read_text()] == []
    for page in tmp_path.rglob("*.html"):
        assert not re.search(r"<p>(```|\|)", page.read_text()), f"{page.name} shows a fence or a table as plain text"


def test_the_build_names_dead_links_and_unlisted_pages(tmp_path):
    shutil.copytree(ROOT / "tools", tmp_path / "tools")
    shutil.copy(ROOT / "mkdocs.yml", tmp_path)
    (tmp_path / "docs").mkdir()
    (tmp_path / "README.md").write_text("# Home\n")
    (tmp_path / "docs" / "contents.md").write_text("# Manual\n\n| Start | |\n|---|---|\n| [One](one.md) | |\n")
    (tmp_path / "docs" / "one.md").write_text("# One\n\n[a](gone.md), [b](two.md#nowhere), [c](../no-folder)\n")
    (tmp_path / "docs" / "two.md").write_text("# Two\n")
    built = build(tmp_path, tmp_path / "site")
    assert built.returncode
    assert [word for word in ("gone.md", "#nowhere", "no-folder", "- two.md") if word not in built.stderr] == []


def test_the_generated_files_are_current():
    if stale := [path.name for path, text in generated_files().items() if path.read_text(encoding="utf-8") != text]:
        pytest.fail(f"{', '.join(stale)}: out of date; run python -m tools.references")


def test_the_metric_reference_has_each_metric_once_and_no_other():
    page = (ROOT / "docs" / "metric-reference.md").read_text(encoding="utf-8")
    assert sorted(re.findall(r"^\| `(\w+)` \|", page.partition("\n## ")[2], re.MULTILINE)) == sorted(METRICS)


def test_help_puts_every_command_under_what_it_is_for():
    sections = dict(re.findall(r"^(\S.*):\n((?:  .*\n)+)", mrclab("--help").stdout, re.MULTILINE))
    assert list(sections) == ["Options", *GROUPS]
    listed = {name: title for title in GROUPS for name in re.findall(r"^  (\w+)", sections[title], re.MULTILINE)}
    assert set(listed) == set(typer.main.get_command(app).commands)
    assert (listed["learn"], listed["heal"]) == ("Get started", "Break and repair")
