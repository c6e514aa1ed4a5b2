"""Which links the page marks, for each kind of traffic on each shipped fabric. All in virtual time, with no browser."""

import random
from contextlib import contextmanager
from pathlib import Path

import pytest

from mrclab import Lab
from mrclab.model.paths import paths_between
from mrclab.web.jobs import KINDS, Jobs
from mrclab.web.monitor import UNWATCHED_S, Monitor
from nic_agent.transport.qp import STILL_WRITING_RTTS

pytestmark = pytest.mark.long

FABRICS = sorted(path.stem for path in (Path(__file__).parents[2] / "topologies").glob("*.yaml"))


class Watcher:
    """Reads a lab about five times a second, as a page does."""

    def __init__(self, lab):
        self.lab, self.monitor, self.jobs = lab, Monitor(lab, clock=lab.now), Jobs(lab)
        self._rng = random.Random(1)

    def look(self):
        self.lab.sleep(self._rng.uniform(0.18, 0.3))
        self.view = self.monitor.view()
        self.links = dict(zip(self.lab.layout.links, self.view["links"], strict=True))
        self.red = {link.name for link, shown in self.links.items() if shown["health"] in ("lossy", "down")}
        self.red |= {*self.view["dropping_switches"], *self.view["damaged_at"]}
        self.avoided = {link.name for link, shown in self.links.items() if shown["avoided"]}

    def until(self, condition, allowed_red, most_looks=80):
        for _ in range(most_looks):
            self.look()
            assert self.red <= allowed_red
            if condition():
                return
        raise AssertionError(f"red: {self.red}; avoided: {self.avoided}; EVs: {self.view['ev_states']}")

    def is_clear(self):
        return not (self.red or self.avoided or self.view["ev_states"]["ASSUMED_BAD"])

    def busiest_uplink(self):
        return max((link for link in self.links if not link.to_host), key=lambda link: self.links[link]["up_bps"]).name

    def on_a_path_with(self, name):
        """A NIC knows paths and not links, so it may go round any of these along with that link."""
        layout = self.lab.layout
        pairs = (map(layout.host, pair) for pair in self.view["writing"])
        paths = (path for pair in pairs for path in paths_between(layout, *pair, steered=True))
        routes = ({port.link.name for port in path.ports} for path in paths)
        return {link for route in routes if name in route for link in route}


@contextmanager
def watching(fabric, kind=None):
    with Lab.up(fabric, engine="virtual") as lab:
        page = Watcher(lab)
        if kind:
            page.jobs.start(kind, lab.hosts[0], lab.hosts[-1])
        yield page
        page.jobs.stop()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("fabric", FABRICS)
def test_no_link_is_marked_until_one_is_silent_and_none_once_it_has_healed(fabric, kind):
    with watching(fabric, kind) as page:
        for _ in range(12):
            page.look()
            assert page.is_clear() and page.view["pairs"]
        link = page.busiest_uplink()
        page.lab.fault("blackhole", link)
        if page.lab.topology.pfc:  # the page runs RoCE there, which keeps to its path
            page.until(lambda: page.red, {link})
            assert not page.avoided
        else:
            page.until(lambda: page.red and link in page.avoided, {link})
            assert page.avoided <= page.on_a_path_with(link)
        page.lab.heal()
        page.until(page.is_clear, {link})
        assert [job["error"] for job in page.jobs.as_json()] == [None]


@pytest.mark.parametrize("fabric", ["tiny", "two-racks", "lossless"])
def test_acknowledgements_that_wait_behind_data_are_never_taken_for_lost(fabric):
    with watching(fabric, "allreduce") as page:
        page.jobs.start("incast", "", page.lab.hosts[-1])
        for _ in range(100):
            page.look()
            assert not page.red


def test_one_packet_in_fifty_is_seen_as_lost_on_a_busy_link():
    with watching("tiny", "allreduce") as page:
        page.look()
        page.lab.fault("loss", "h0:p0", "2%")
        page.until(lambda: page.red, {"h0:p0"}, most_looks=10)


@pytest.mark.parametrize(("kind", "fault"), [("incast", "down"), ("write", "corrupt 100%")])
def test_where_switches_hash_other_faults_are_avoided_too(kind, fault):
    with watching("roce", kind) as page:
        page.until(lambda: page.view["time_s"] > 2, set())
        link, (name, *value) = page.busiest_uplink(), fault.split()
        page.lab.fault(name, link, *value)
        page.until(lambda: link in page.avoided, {link, *page.lab.hosts})
        assert page.avoided <= page.on_a_path_with(link)


def test_a_pair_is_writing_only_while_it_has_data():
    with watching("tiny") as page, page.lab.nic("h0") as near, page.lab.nic("h1") as far:
        (qp, back), source, target = page.lab.connect(near, far), near.register(4096), far.register(4096)
        qp.post_write(source, target.address, target.key, length=4096)
        back.post_write(target, source.address, source.key, length=0)
        page.look()
        assert page.view["writing"] == [("h0", "h1")]
        page.lab.sleep(f"{STILL_WRITING_RTTS + 1}rtt")
        page.look()
        assert page.view["writing"] == []
        assert {path["state"] for path in page.monitor.view(("h0", "h1"))["paths"]} == {"IDLE"}


def test_what_happened_while_nobody_watched_is_in_no_rate_and_no_mark():
    with watching("tiny", "write") as page:
        page.until(lambda: page.view["time_s"] > 2, set())
        with page.lab.fault("blackhole", "p0-spine0"):
            page.lab.sleep(UNWATCHED_S)
        page.jobs.stop()
        page.lab.sleep(1)
        for _ in range(4):
            page.look()
            assert not page.red and not page.view["goodput_bps"]
        history = page.monitor.history()
        assert [each["after_gap"] for each in history if each["time_s"] > 5] == [True, False, False]
        assert not any(each["after_gap"] for each in history[:-3])
