import os
import signal
import socket

import pytest
from prometheus_client.parser import text_string_to_metric_families
from support import mrclab, wait_for

from mrclab import Lab
from mrclab.errors import BadInput
from mrclab.web.access import AccessPolicy, token_from_file
from web.serving import serving

BREAK = {"kind": "down", "target": "h0:p0"}
TOKEN = "a-token-of-some-length"


@pytest.fixture(scope="module")
def lab():
    with Lab.up("tiny", {"leaves": 3, "link_rate": "4mbit", "rtt": "120ms"}, private=True) as lab:
        yield lab


@pytest.fixture(scope="module")
def running(lab):
    with serving(lab.name, "--allow-host", "Lab.example") as server:
        yield server


@pytest.fixture
def server(running, lab):
    yield running
    running.api("stop", {})
    lab.heal()


def link_state(server, name):
    names = [link["name"] for link in server.api("fabric")["links"]]
    return server.api("state")["links"][names.index(name)]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Authorization": None}, 401),
        ({"Authorization": "Bearer wröng"}, 401),
        ({"Host": "rebound.example"}, 403),
        ({"Host": "localhost.rebound.example:8642"}, 403),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_strangers_can_neither_look_nor_touch(running, lab, headers, status):
    assert running.request("/api/fault", BREAK, **headers)[0] == status
    assert running.request("/api/state", **headers)[0] == status
    assert running.request("/metrics", **headers)[0] == status
    assert not lab.faults()


@pytest.mark.parametrize("host", ["localhost:18642", "[::1]:80", "lab.example"])
def test_a_forwarded_port_or_an_allowed_name_works(running, host):
    assert running.request("/api/stop", {}, Host=host, Origin=f"http://{host}")[0] == 200


def test_other_addresses_count_only_when_it_listens_on_them():
    assert not AccessPolicy(TOKEN, "127.0.0.1").knows_host("192.0.2.1:8642")
    assert AccessPolicy(TOKEN, "0.0.0.0").knows_host("192.0.2.1:8642")
    assert not AccessPolicy(TOKEN, "0.0.0.0").knows_host("rebound.example")


@pytest.mark.parametrize(
    ("name", "body", "words"),
    [
        ("fault", b"{", "JSON object"),
        ("fault", [], "JSON object"),
        ("fault", {"kind": "down"}, "'target' is missing"),
        ("fault", {"kind": "down", "target": 3}, "must be a string"),
        ("fault", {"kind": "melt", "target": "h0"}, "unknown fault"),
        ("start", {"kind": "write", "source": "h0", "destination": "h0"}, "choose two hosts"),
        ("start", {"kind": "flood"}, "unknown traffic"),
        ("start", {"kind": "incast", "destination": "h0", "transport": "tcp"}, "unknown transport"),
        ("restore", {}, "'digest' is missing"),
        ("state?after=soon", None, "must be a number"),
        ("trace", {"source": "h0", "destination": "h1", "plane": 9}, "no plane 9"),
    ],
)
def test_a_bad_request_says_why(running, name, body, words):
    status, answer = running.request(f"/api/{name}", body)
    assert status == 400 and words in answer["error"]


@pytest.mark.parametrize(("kind", "pairs"), [("write", 1), ("incast", 2), ("allreduce", 3)])
def test_traffic_starts_verifies_and_stops(server, kind, pairs):
    job = server.api("start", {"kind": kind, "source": "h0", "destination": "h2"})
    wait_for(lambda: server.api("state")["pairs"] >= pairs)
    state = wait_for(lambda: (s := server.api("state"))["jobs"][0]["verified_bytes"] and s["goodput_bps"] and s)
    assert (state["pairs"], sum(state["ev_states"].values())) == (pairs, 4 * pairs)
    assert (state["jobs"][0]["error"], state["jobs"][0]["corrupt_bytes"]) == (None, 0)
    server.api("stop", job)
    wait_for(lambda: not server.api("state")["pairs"])


def test_avoided_comes_from_the_nics_and_not_from_the_fault_list(server, lab):
    lab.fault("blackhole", "p0-leaf0:spine1")
    assert not link_state(server, "p0-leaf0:spine1")["avoided"]
    server.api("start", {"kind": "write", "source": "h0", "destination": "h2"})
    wait_for(lambda: (link := link_state(server, "p0-leaf0:spine1"))["avoided"] and link["health"] == "lossy")
    assert lab.run("p1-leaf0", ["ip", "link", "set", "spine0", "down"]).returncode == 0
    wait_for(lambda: (link := link_state(server, "p1-leaf0:spine0"))["avoided"] and link["health"] == "down")


def test_a_trace_through_a_silent_host_port_names_the_way_that_it_went(server, lab):
    server.api("start", {"kind": "allreduce"})
    lab.fault("blackhole", "h0:p0")  # which now loses packets both ways
    found = server.api("trace", {"source": "h0", "destination": "h2", "plane": 0, "spine": 0})
    assert "h0:p0 sent more than p0-leaf0:h0 received" in found["reason"]


def test_only_the_changes_that_the_user_was_shown_are_removed(server, lab):
    def add_route(prefix):
        assert lab.run("p0-leaf0", ["ip", "-6", "route", "add", prefix, "dev", "spine0"]).returncode == 0

    add_route("2001:db8:1::/64")
    for aim in ({}, {"target": "all"}, {"target": "p0-leaf0"}):  # the last as if another page had healed it first
        lab.fault("down", "p0-leaf0:spine0")
        assert len(server.api("heal", aim)["healed"]) == (aim.get("target") != "p0-leaf0")
        lab.heal(kind="down")
    shown = server.api("edits", {})
    assert len(shown["edits"]) == 1
    add_route("2001:db8:2::/64")
    assert server.request("/api/restore", {"digest": shown["digest"]})[0] == 409
    assert len(server.api("restore", {"digest": server.api("edits", {})["digest"]})["removed"]) == 2
    assert not lab.edits()


def test_metrics_match_the_counters(server, lab):
    def scrape():
        families = text_string_to_metric_families(server.request("/metrics")[1])
        return {(sample.name, *sorted(sample.labels.values())): sample.value for f in families for sample in f.samples}

    placed = ("mrclab_nic_placed_bytes_total", "h1")
    before = scrape()[placed]
    mrclab("write", "h0", "h1", "--size", "64KiB", lab=lab)
    lab.fault("down", "h0:p1")
    values = wait_for(lambda: (found := scrape())["mrclab_link_up", "h0:p1"] == 0 and found)
    assert values[placed] - before == 65536
    assert values["mrclab_port_tx_bytes_total", "1", "h0", "p1"] == lab.port_counters()["h0:p1"].tx_bytes


@pytest.mark.root
def test_it_follows_the_lab_and_undoes_only_its_own_faults(tmp_path):
    name, file = f"ui-{os.urandom(3).hex()}", tmp_path / "token"
    with serving(name, "--token-file", file) as server:
        assert not server.token, "a lasting token must stay out of logs"
        server.token = file.read_text().strip()
        assert server.request("/api/state")[0] == 503
        assert "mrclab_up 0" in server.request("/metrics")[1]
        with Lab.up("tiny", name=name, private=True):
            server.api("start", {"kind": "write", "source": "h0", "destination": "h1"})
        assert server.request("/api/state")[0] == 503
        with Lab.up("tiny", name=name, private=True) as lab:
            assert server.api("state")["jobs"] == []
            server.api("fault", BREAK)
            lab.fault("down", "h1:p1")
            server.process.terminate()
            server.process.wait(60)
            assert [fault.target for fault in lab.faults()] == ["h1:p1"]


def test_a_dead_source_does_not_lock_the_page():
    with Lab.up("tiny", private=True) as lab, serving(lab.name) as server:
        os.kill(lab.agents()["h0"], signal.SIGKILL)
        wait_for(lambda: lab.agents()["h0"] is None)
        state = server.api("state?source=h0&destination=h1")
        assert "h0" in state["dead_nics"] and state["paths"] == []


@pytest.mark.root
def test_a_taken_port_is_bad_input():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "already in use" in mrclab("ui", "--port", taken.getsockname()[1], status=2).stderr


def test_the_token_file(tmp_path):
    file = tmp_path / "token"
    assert token_from_file(file) == token_from_file(file)
    assert file.stat().st_mode & 0o777 == 0o600
    file.write_bytes(f"\ufeff {TOKEN}\r\n\r\n".encode())
    assert token_from_file(file) == TOKEN
    (tmp_path / "link").symlink_to(file)
    with pytest.raises(BadInput, match="symbolic link"):
        token_from_file(tmp_path / "link")
    file.write_text("short")
    with pytest.raises(BadInput, match="16 to 256"):
        token_from_file(file)
    file.chmod(0o644)
    with pytest.raises(BadInput, match="mode 600"):
        token_from_file(file)
