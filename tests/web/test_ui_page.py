import os
from itertools import pairwise

import pytest
from selenium.webdriver import ActionChains, Keys
from support import wait_for

from mrclab import Lab
from web.serving import boxes, click, click_on_map, find, serving, texts


@pytest.fixture(scope="module")
def wide():
    with Lab.up("wide", {"link_rate": "2mbit", "rtt": "200ms"}, private=True) as lab, serving(lab.name) as server:
        yield lab, server


@pytest.fixture
def lab(browser, wide):
    """The page is open on this lab, and must log no error."""
    lab, server = wide
    browser.get(server.url)
    wait_for(lambda: texts(browser, "#paths button"))
    yield lab
    assert not browser.errors()
    server.api("stop", {})
    for fault in lab.faults():
        lab.heal(fault.target)


def faults(lab):
    return [str(fault) for fault in lab.faults()]


def test_a_clicked_link_breaks_is_avoided_and_heals(browser, lab):
    link = "[data-name='p1-leaf0:spine7']"
    find(browser, "[data-start=write]").click()
    wait_for(lambda: texts(browser, "[data-name='h0:p1'][data-look=loaded]"))
    find(browser, "#fault [value=blackhole]").click()
    click_on_map(browser, "p1-leaf0:spine7")
    assert wait_for(lambda: faults(lab)) == ["blackhole p1-leaf0:spine7"]
    # In words and signs, not only in colour.
    wait_for(lambda: texts(browser, f"{link}[aria-label$=avoided]") == ["✕"])
    wait_for(lambda: texts(browser, "#faults span") == ["✕ blackhole p1-leaf0:spine7: avoided"])
    wait_for(lambda: texts(browser, "#paths [data-plane='1'][data-spine='7']") == ["✕"])
    wait_for(lambda: texts(browser, "#ev-counts [data-state=ASSUMED_BAD]") == ["1 assumed bad"])
    click_on_map(browser, "p1-leaf0:spine7")
    wait_for(lambda: texts(browser, f"{link}[data-avoided=false]") == [""] and not faults(lab))
    find(browser, "#jobs button").click()
    wait_for(lambda: not texts(browser, "#jobs li"))


def test_a_faults_button_heals_that_fault_alone(browser, lab):
    lab.fault("loss", "all", "1%")
    lab.fault("down", "h1:p0")
    wait_for(lambda: len(texts(browser, "#faults button")) == 2)
    find(browser, "#faults button").click()
    wait_for(lambda: faults(lab) == ["down h1:p0"])


def test_a_clicked_path_shows_its_address_shifting(browser, lab):
    cell = "#paths [data-plane='2'][data-spine='17']"
    find(browser, cell).click()
    wait_for(lambda: texts(browser, "#verdict") == ["Delivered to h3."])
    assert texts(browser, "#hops mark") == ["2100", "2100", "2411", "2101", "2801"]
    assert texts(browser, "#hops code")[2] == "fcbb:bb00:2411:2101:2801::"
    assert len(texts(browser, ".link.traced")) == 4
    lab.fault("blackhole", "p2-spine17")
    click(browser, cell)
    wait_for(lambda: texts(browser, "#verdict")[0].startswith("Lost at p2-spine17"))


def test_the_keyboard_is_enough(browser, lab):
    def press(*keys):
        ActionChains(browser).send_keys(*keys).perform()

    browser.execute_script("document.getElementById('heal').focus()")
    press(Keys.TAB, Keys.TAB, Keys.ARROW_RIGHT, Keys.ENTER)
    assert wait_for(lambda: faults(lab)) == ["down p1-spine1"]
    wait_for(lambda: texts(browser, "#detail") == ["p1-spine1, fault: down"])
    press(Keys.SPACE)
    wait_for(lambda: not faults(lab))
    press(Keys.ARROW_DOWN, Keys.HOME, Keys.ENTER)
    assert wait_for(lambda: faults(lab)) == ["down p1-leaf0:spine0"]


def test_wide_stays_readable(browser, lab):
    spines = browser.execute_script(
        "return [...document.querySelectorAll('.spine text')].map((label) => label.getBoundingClientRect().toJSON())"
    )
    assert len(spines) == 256 == len(texts(browser, "#paths button"))
    assert all(box["height"] >= 10 for box in spines)
    assert all(left["right"] < right["left"] for left, right in pairwise(spines[:32]))
    assert browser.execute_script("return document.documentElement.scrollWidth <= innerWidth")
    assert all(box["bottom"] <= 720 and box["right"] <= 1280 for box in boxes(browser, ".card, #paths button"))


@pytest.mark.parametrize("pasted", [" {0.token} ", "Open {0.url}"])
def test_without_the_token_the_page_asks_for_it(browser, wide, pasted):
    server = wide[1]
    browser.get(server.url)
    wait_for(lambda: texts(browser, ".plane"))
    assert server.token not in browser.current_url
    browser.execute_script("localStorage.clear()")
    browser.refresh()
    wait_for(find(browser, "#token").is_displayed)
    assert not texts(browser, ".plane")
    assert texts(browser, "#refusal") == [""]
    find(browser, "#token").send_keys("not-the-tökén", Keys.ENTER)
    wait_for(lambda: "That token is wrong" in find(browser, "#refusal").text)
    find(browser, "#token").send_keys(pasted.format(server), Keys.ENTER)
    wait_for(lambda: texts(browser, ".plane") and not boxes(browser, "#refusal"))


@pytest.mark.root
def test_a_ping_is_followed_both_ways_and_a_rebuilt_lab_starts_afresh(browser):
    name = f"ui-{os.urandom(3).hex()}"
    with serving(name) as server:
        with Lab.up("tiny", name=name, private=True):
            browser.get(server.url)
            wait_for(lambda: texts(browser, "#paths button"))
            click(browser, "#ping")
            assert wait_for(lambda: texts(browser, "#verdict")[0]) == "Delivered to h1, and answered."
            assert texts(browser, "#hops b")[4:6] == ["h1", "h1 replies"]
        wait_for(lambda: f"start it with 'mrclab up --name {name}'" in texts(browser, "#banner")[0])
        with Lab.up("tiny", name=name, private=True):
            wait_for(lambda: not boxes(browser, "#banner"))
            assert texts(browser, "#verdict, #trace-title, #hops, #error") == [""] * 4


def test_heal_all_lifts_faults_and_asks_before_it_removes_a_route(browser, tiny, request):
    def has_route():
        return bool(tiny.run("p0-leaf0", ["ip", "-6", "route", "show", "2001:db8::/64"]).stdout)

    def answer(title, button):
        wait_for(lambda: boxes(browser, "#edits") and texts(browser, "#edits-title") == [title])
        assert "2001:db8::/64" in "".join(texts(browser, "#edits li"))
        click(browser, button)

    request.addfinalizer(tiny.restore)
    tiny.run("p0-leaf0", ["ip", "-6", "route", "add", "2001:db8::/64", "dev", "spine0"])
    tiny.fault("down", "p0-leaf0:spine1")
    tiny.fault("loss", "p1-spine0", "1%")
    with serving(tiny.name) as server:
        browser.get(server.url)
        wait_for(lambda: texts(browser, "#faults li"))
        click(browser, "#heal")
        answer("Also remove 1 change made by hand?", "#edits-close")
        assert has_route() and not faults(tiny)
        wait_for(lambda: texts(browser, "#heal[aria-busy=false]"))
        click(browser, "#heal")
        answer("Also remove 1 change made by hand?", "#edits-act")
        wait_for(lambda: not has_route())
        answer("Removed 1 change made by hand", "#edits-act")
        wait_for(has_route)

        tiny.fault("down", "p1-leaf1:spine1")
        tiny.run("p1-spine1", ["ip", "link", "delete", "leaf1"])  # so the fault cannot simply be lifted
        wait_for(lambda: texts(browser, "#heal[aria-busy=false]"))
        click(browser, "#heal")
        wait_for(lambda: boxes(browser, "#edits"))
        assert has_route() and faults(tiny)
        answer("Remove 3 changes made by hand?", "#edits-act")
        answer("Removed 3 changes made by hand", "#edits-close")
        assert not faults(tiny) and not tiny.edits() and all(tiny.instruments.carriers().values())
