"""Not a test. As root, in tests/: `python -m web.showcase time [TOPOLOGY]`, or `… picture FILE`."""

import statistics
import sys
import time
from contextlib import contextmanager

from selenium.webdriver.support.select import Select
from support import wait_for

from mrclab import Lab
from web.serving import chromium, click_on_map, find, serving, texts

# From the click to the first frame in which the link is marked, by the page's clock.
STOPWATCH = """
const link = document.querySelector(`[data-name="${arguments[0]}"]`);
window.elapsed = new Promise((resolve) => addEventListener("click", (click) => {
  const look = () => link.dataset.avoided === "true" ? resolve(performance.now() - click.timeStamp)
    : requestAnimationFrame(look);
  look();
}, {once: true}));
"""


@contextmanager
def page_with_a_write(topology, settings=None, name=None):
    with Lab.up(topology, settings, name=name, private=True) as lab, serving(lab.name) as server, chromium() as browser:
        dark = {"name": "prefers-color-scheme", "value": "dark"}
        browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": [dark]})
        browser.get(server.url)
        wait_for(lambda: texts(browser, "#paths button"))
        time.sleep(2)
        find(browser, "[data-start=write]").click()
        time.sleep(2)
        yield lab, browser


def time_to_avoid(topology="default"):
    with page_with_a_write(topology) as (lab, browser):
        for kind in ("down", "blackhole"):
            Select(find(browser, "#fault")).select_by_value(kind)
            seconds = []
            for plane in range(lab.topology.planes):
                link = f"p{plane}-leaf0:spine{plane % lab.topology.spines}"
                browser.execute_script(STOPWATCH, link)
                click_on_map(browser, link)
                seconds.append(browser.execute_script("return window.elapsed") / 1000)
                lab.heal(link)
                wait_for(lambda: not texts(browser, "#planes :is([data-avoided=true], .broken)"))
            print(f"{kind}: median {statistics.median(seconds):.2f} s, worst {max(seconds):.2f} s, of {len(seconds)}")


def take_picture(file):
    with page_with_a_write("default", {"link_rate": "4mbit"}, "tour") as (_, browser):
        browser.set_window_size(
            1440, browser.execute_script("return document.body.scrollHeight + outerHeight - innerHeight")
        )
        for target in ("p1-leaf0:spine1", "p6-spine2", "h0:p4"):
            time.sleep(5)
            click_on_map(browser, target)
        find(browser, "#paths [data-plane='3'][data-spine='1']").click()
        time.sleep(6)
        click_on_map(browser, "h0:p4")
        find(browser, "h1").click()
        time.sleep(6)
        browser.save_screenshot(file)


if __name__ == "__main__":
    {"time": time_to_avoid, "picture": take_picture}[sys.argv[1]](*sys.argv[2:])
