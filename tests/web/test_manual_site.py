"""The manual's site, as a reader finds it in a browser."""

import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlparse

import pytest
from support import wait_for

from tools.references import ROOT
from web.serving import boxes, emulate, find, texts

pytestmark = pytest.mark.system
FIRST_PAGES = {
    "how to write a drill": "drills",
    "--engine": "engines",
    "How do I inject a fault?": "faults",
    "size_unit": "key-reference",
    "writing algorithms": "algorithms",
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    subprocess.run([sys.executable, "-m", "mkdocs", "build", "-q", "-d", folder], cwd=ROOT, check=True, timeout=600)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def pages_found(browser, query):
    """The query is put in at once, as by pasting, so the results are not those of its first letters."""

    def enter(text):
        script = "arguments[0].value = arguments[1]; arguments[0].dispatchEvent(new KeyboardEvent('keyup'))"
        browser.execute_script(script, find(browser, "[name=query]"), text)

    def links():
        script = "return [...document.querySelectorAll('.md-search-result__item > a')].map((each) => each.href)"
        return browser.execute_script(script)

    enter("zzzzz")
    wait_for(lambda: texts(browser, ".md-search-result__meta") == ["No matching documents"] and not links())
    enter(query)
    return [*dict.fromkeys(urlparse(link).path[1:].removesuffix(".html") for link in wait_for(links))]


def test_search_takes_questions_and_options(browser, site):
    browser.get(f"{site}/index.html")
    find(browser, "[name=query]").click()
    wait_for(lambda: texts(browser, ".md-search-result__meta") == ["Type to start searching"])
    assert {query: pages_found(browser, query)[0] for query in FIRST_PAGES} == FIRST_PAGES
    for option in ("--dry-run", "--token-file"):
        assert "command-reference" in pages_found(browser, option)
    assert not browser.errors()


@pytest.mark.parametrize("page", ["drills", "command-reference", "results", "experiments"])
def test_a_phone_shows_every_table_whole_and_no_sentence_in_a_narrow_column(browser, site, page):
    emulate(browser, 375, 700)
    browser.get(f"{site}/{page}.html")
    cells = browser.execute_script(
        """return [...document.querySelectorAll("article td:not(:empty)")].map((cell) => ({
          ...cell.getBoundingClientRect().toJSON(), text: cell.textContent,
          spills: cell.scrollWidth > cell.clientWidth + 1,
          heading: cell.closest("table").rows[0].cells[cell.cellIndex].textContent,
          headed: cell.closest("table").tHead.checkVisibility(), label: getComputedStyle(cell, "::before").content,
          column: cell.dataset.column,
        }))"""
    )
    assert len(cells) > 20
    assert [cell["text"] for cell in cells if cell["right"] > 375 or cell["spills"]] == []
    assert [cell["text"] for cell in cells if len(cell["text"]) > 40 and cell["width"] < 300] == []
    unheaded = [cell for cell in cells if cell["heading"] and not cell["headed"]]
    assert unheaded and all(cell["column"] == cell["heading"] and cell["label"] != "none" for cell in unheaded)
    emulate(browser, 1280, 720)
    assert len(boxes(browser, "article thead")) == len(boxes(browser, "article table"))
