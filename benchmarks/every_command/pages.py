"""The pages, in headless Chromium."""

import json
import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from urllib.request import Request, urlopen

from selenium import webdriver
from selenium.webdriver.support.wait import WebDriverWait

from benchmarks.every_command.bench import HOSTS, Bench

STORED = {
    ("a drill's page", HOSTS): "drilled/drill.html",
    ("a sweep's page", "4 runs"): "swept/sweep.html",
    ("a month's page", "4,096 GPUs"): "month/month.html",
}
FLAGS = ["--headless", "--disable-gpu", "--disable-background-networking", "--disable-component-update"]


@contextmanager
def _serving(bench: Bench, words: str, grows: str, what: str) -> Iterator[str]:
    """Time a command that runs until it is ended, up to the first JSON that it prints, and yield that."""
    line = bench.line(f"{words} --json")
    with subprocess.Popen(line, cwd=bench.folder, stdout=subprocess.PIPE, text=True) as server:
        try:
            output = server.stdout
            assert output is not None
            lines: list[str] = []
            bench.time(what, grows, lambda: lines.extend(iter(output.readline, "}\n")))
            yield "".join(lines) + "}"
        finally:
            server.terminate()


def _browser() -> webdriver.Chrome:
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium") or "chromium"
    for flag in FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    return webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))


def _show(browser: webdriver.Chrome, url: str) -> None:
    browser.get(url)
    WebDriverWait(browser, 120, 0.02).until(
        lambda _: browser.execute_script("return !!document.querySelector('svg *')")
    )
    browser.get_screenshot_as_png()  # so that it has been painted


def pages(bench: Bench) -> None:
    """After the drills and months, whose pages it opens."""
    with _browser() as browser:
        for (what, grows), path in STORED.items():
            bench.time(f"Showing {what}", grows, partial(_show, browser, (bench.folder / path).as_uri()))
        with _serving(
            bench, "ui --engine virtual --topology fabric.yaml --port 0", HOSTS, "`ui`, until it listens"
        ) as said:
            url = json.loads(said)["url"]
            bench.time("Showing the live page", HOSTS, partial(_show, browser, url))
            address, _, token = url.partition("#token=")
            for path in ("api/state", "metrics"):
                request = Request(address + path, headers={"Authorization": f"Bearer {token}"})
                bench.time(f"The live page's `/{path}`", HOSTS, partial(lambda each: urlopen(each).read(), request))
