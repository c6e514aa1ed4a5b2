"""The examples of the README and the manual. Lessons are typed by `mrclab learn test` instead.

Every mrclab command line must parse, and every drill and topology must load. Python examples run, and so do the
commands that are shown without sudo. What a page shows as their output must be what they print. A fence that begins
with a comment like `# spine.yaml` is a file for the examples after it.
"""

import os
import re
import shlex
import textwrap
from itertools import takewhile
from pathlib import Path

import pytest
import typer
import yaml
from support import mrclab

from mrclab import Lab
from mrclab.cli.app import app
from mrclab.drills import load_drill
from mrclab.model.topology_file import load_topology

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
CLI = typer.main.get_command(app)
WHOLE_PAGE = object()
# By page, the heading under which the examples are left to another test, which has what they need.
RUN_ELSEWHERE = {
    "algorithms.md": WHOLE_PAGE,
    "teaching.md": WHOLE_PAGE,
    "drills.md": "Drills in CI",
    "python.md": "Mininet",
    "sweeps.md": "Choosing MRC or RoCE",
}
# Commands that are only parsed: they serve until stopped, need a cluster, a guest or a capture, or take minutes.
ONLY_PARSED = r"^(ui|decode|learn|vm|compare|reproduce(?! --list))\b|--scheduler|--all\b"
# Commands that are run at a smaller size.
SMALLER = {
    "queue=0.25bdp,0.5bdp,1bdp,2bdp --vary evs=8,16,32 --seeds 3": "queue=1bdp --vary evs=8 --set planes=1 --jobs 1",
}


def fences(page, heading=WHOLE_PAGE):
    markdown = page.read_text(encoding="utf-8")
    if heading is not WHOLE_PAGE:
        markdown = markdown.split(f"\n## {heading}\n")[1].partition("\n## ")[0]
    found = re.findall(r"^ *```(\w*)\n(.*?)^ *```", markdown, re.MULTILINE | re.DOTALL)
    return [(kind, textwrap.dedent(text)) for kind, text in found]


def commands(kind, text):
    """Yield for each mrclab command in a fence whether it has sudo, its arguments, and the output shown under it."""
    text = text.replace("\\\n", "")
    entries = {"console": re.split(r"^\$ ", text, flags=re.MULTILINE)[1:], "sh": text.splitlines()}.get(kind, [])
    for entry in entries:
        line, _, shown = entry.partition("\n")
        if found := re.match(r"(sudo )?(?:\w+=\S+ )*(?:mrclab|\./lab\.py) (.*)", line):
            words = shlex.split(found[2], comments=True)
            yield bool(found[1]), list(takewhile(lambda word: word not in ("|", "&", "&&", ">"), words)), shown


def parse(arguments):
    command = CLI
    while hasattr(command, "commands") and arguments and not arguments[0].startswith("-"):
        command, arguments = command.commands[arguments[0]], arguments[1:]
    context = typer.Context(command, **command.context_settings)
    _, left_over, _ = command.make_parser(context).parse_args(list(arguments))
    assert not left_over


def assert_printed(shown, printed):
    """The shown lines come in this order. An ellipsis stands for anything."""
    rest = " ".join(printed.split())
    for part in filter(None, (" ".join(part.split()) for part in re.split("[\n…]", shown))):
        _, found, rest = rest.partition(part)
        assert found, f"'{part}' is shown, but the command prints:\n{printed}"


def load(keys):
    """Load YAML if it is a whole drill or a topology."""
    if isinstance(keys, dict) and {"duration", "traffic"} <= set(keys):
        load_drill(keys)
    elif isinstance(keys, dict) and {"planes", "spines", "links"} & set(keys):
        load_topology(keys)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_examples_work(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    up = Lab.up
    monkeypatch.setattr(Lab, "up", lambda *arguments, **options: up(*arguments, **options | {"engine": "virtual"}))
    for kind, text in fences(page):
        if name := "flows.csv" if kind == "csv" else "".join(re.findall(r"\A# (\w+\.\w+)\n", text)):
            Path(name).write_text(text)
    elsewhere = fences(page, RUN_ELSEWHERE[page.name]) if page.name in RUN_ELSEWHERE else []
    for kind, text in fences(page):
        runs_here = (kind, text) not in elsewhere
        if runs_here and kind == "python":
            exec(text, {})
        if kind == "yaml" and "aimd" not in text:  # that drill needs its plugin
            load(yaml.safe_load(text))
        for sudo, arguments, shown in commands(kind, text):
            parse(arguments)
            line = shlex.join(arguments)
            if runs_here and not (sudo or re.search(ONLY_PARSED, line)):
                for long, short in SMALLER.items():
                    line = line.replace(long, short)
                result = mrclab(*shlex.split(line), cwd=tmp_path, timeout_s=600)
                assert_printed(shown, result.stderr + result.stdout)


def test_a_stale_flag_or_figure_is_noticed():
    with pytest.raises(Exception, match="No such option"):
        parse(["write", "h0", "h7", "--bytes", "1MiB"])
    with pytest.raises(AssertionError, match="is shown"):
        assert_printed("goodput 97%\n…\ndone", "goodput 96%\ndone")


@pytest.mark.root
def test_the_readmes_tour_of_a_real_lab_does_what_it_says():
    name, printed = f"readme-{os.getpid()}", {}
    tour = [words for fence in fences(PAGES[0]) for sudo, words, _ in commands(*fence) if sudo]
    try:
        for arguments in tour[: tour.index(["down"])]:
            printed[arguments[0]] = mrclab("--name", name, *arguments, status=None).stdout
    finally:
        mrclab("--name", name, "down")
    assert "Delivered to h7" in printed["trace"]
    assert "verified" in printed["write"]
    assert re.search("p0-spine1.*ASSUMED_BAD", printed["paths"])
    assert "p0-spine1" in printed["map"]
