"""MkDocs hooks. The pages are written to be read in the repository, and these fit them to a site."""

import html
import itertools
import logging
import os
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

from mrclab.teaching.lesson import Lesson
from mrclab.teaching.pages import fill_in

ROOT = Path(__file__).resolve().parent.parent
DOCS = ROOT / "docs"
_LOG = logging.getLogger("mkdocs.hooks")
_PHONE_CHARACTERS = 36  # that fit side by side in a table


def _readme() -> str:
    return (ROOT / "README.md").read_text(encoding="utf-8").replace("](docs/", "](")


def _entry(title: str, page: str) -> dict[str, object]:
    """A folder's README brings along the pages below it, in the order in which it links to them."""
    if not page.endswith("/README.md"):
        return {title: page}
    below = re.findall(r"\]\(([\w-]+/README\.md)\)", (DOCS / page).read_text(encoding="utf-8"))
    return {title: [page, *(page.replace("README.md", each) for each in dict.fromkeys(below))]}


def on_config(config: MkDocsConfig) -> None:
    """Make a section of the navigation from each table of contents.md."""
    config.nav = [{"Home": "index.md"}, {"Contents": "contents.md"}]
    for table in re.findall(r"(?:^\|.*\n)+", (DOCS / "contents.md").read_text(encoding="utf-8"), re.MULTILINE):
        pages = re.findall(r"^\| \[(.+?)\]\((.+?)\)", table, re.MULTILINE)
        config.nav.append({table.split("|")[1].strip(): [_entry(*page) for page in pages]})


def on_files(files: Files, config: MkDocsConfig) -> None:
    files.append(File.generated(config, "index.md", content=_readme()))


def on_page_markdown(markdown: str, page: Page, config: MkDocsConfig, files: Files) -> str:
    def unlink_if_outside(link: re.Match[str]) -> str:
        target = (DOCS / page.file.src_uri).parent.joinpath(link[2]).resolve()
        if target.is_relative_to(DOCS) and target.suffix in (".md", ".svg", ".png"):
            return link[0]
        if not target.exists():
            _LOG.warning("%s links to %s, which does not exist", page.file.src_uri, link[2])
        return f"{link[1]} (`{os.path.relpath(target, ROOT)}` in the repository)"

    def unescape_pipes(row: re.Match[str]) -> str:
        return re.sub(r"`[^`]*`", lambda code: code[0].replace(r"\|", "|"), row[0])

    if ((source := DOCS / page.file.src_uri).parent / "lesson.py").exists():  # as `learn` prints it without a seed
        markdown = fill_in(markdown, Lesson(source.parent).variant(None), source)
    markdown = re.sub(r"\[([^\]\n]+)\]\(([\w./-]+)\)", unlink_if_outside, markdown)
    markdown = re.sub(r"^\|.*", unescape_pipes, markdown, flags=re.MULTILINE)
    markdown = re.sub(r"^(`{3,}\w+) .*", r"\1", markdown, flags=re.MULTILINE)  # a lesson's status=N
    return re.sub(r"^<details>", "<details markdown>", markdown, flags=re.MULTILINE)


def on_page_content(content: str, page: Page, config: MkDocsConfig, files: Files) -> str:
    if page.title and page.title != _plain(content.partition("<a ")[0]):  # it is "Writing a drill", and headed "Drills"
        page.meta["tags"] = [page.title]
    return re.sub(r"<table>.*?</table>", lambda table: _for_phones(table[0]), content, flags=re.DOTALL)


def _plain(markup: str) -> str:
    return html.unescape(re.sub("<[^>]*>", "", markup)).strip()


def _for_phones(table: str) -> str:
    """Mark a table that is too wide for one, and give each cell its column's name. site.css does the rest."""
    rows = [[*map(_plain, re.findall(r"<t[hd]\b[^>]*>(.*?)</t[hd]>", row, re.DOTALL))] for row in table.split("</tr>")]
    if sum(max(map(len, column)) + 3 for column in zip(*filter(None, rows), strict=True)) <= _PHONE_CHARACTERS + 3:
        return table
    names = itertools.cycle(f'<td data-column="{html.escape(name)}"' if name else "<td" for name in rows[0])
    return re.sub(r"<td\b", lambda _: next(names), table).replace("<table>", "<table data-wide>", 1)
