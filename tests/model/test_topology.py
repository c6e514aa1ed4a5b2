import jsonschema
import pytest
import yaml

from mrclab.errors import BadInput
from mrclab.model.layout import Layout
from mrclab.model.paths import path_over
from mrclab.model.topology import Topology
from mrclab.model.topology_file import load_topology
from mrclab.reading.documents import json_schema
from mrclab.reading.shipped import data_folder, shipped_names

CLEAN = "# µs\nplanes: 2\nlink_rate: 20mbit\nrtt: 2500ms\ntrimming: false\n"


def load(tmp_path, content):
    path = tmp_path / "fabric.yaml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_topology(str(path))


def test_default_is_the_real_network_in_slow_motion():
    topology = load_topology("default")
    layout = Layout(topology)
    assert topology == Topology()
    assert (len(layout.nodes), len(layout.links)) == (72, 192)
    assert topology.round_trip_s == pytest.approx(0.12)
    assert topology.queue_bytes == 36 * 4234
    assert path_over(layout, layout.host("h0"), layout.host("H7"), 3, 1).address == "fcbb:bb00:3100:3401:3103:3801::"
    assert layout.address(layout.host("h7")) == "fd00:0:0:3::2"


@pytest.mark.parametrize("name", shipped_names("topologies"))
def test_shipped_topologies_match_the_schema_and_survive_a_round_trip(name):
    topology = load_topology(name)
    jsonschema.validate(yaml.safe_load((data_folder("topologies") / f"{name}.yaml").read_text()), json_schema(Topology))
    assert load_topology(topology.settings()) == topology
    assert topology.round_trip_s == pytest.approx(0.12)


def test_rails_put_a_servers_nics_under_different_leaves():
    layout = Layout(load_topology("rails"))
    assert [(layout.leaf_of(host).index, host.ports["p0"].usid & 0xFF) for host in layout.hosts[:5]] == [
        (0, 0),
        (1, 0),
        (0, 1),
        (1, 1),
        (2, 0),
    ]


def test_a_link_has_one_name_from_either_end():
    layout = Layout(Topology())
    assert layout.target("P3-spine1:leaf0").name == layout.target("p3-leaf0:spine1").name == "p3-leaf0:spine1"
    assert layout.target("p3-leaf0:h0").name == "h0:p3"


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-16-be"),
        CLEAN.encode("utf-32"),
        CLEAN.encode("cp1252"),
        f"{CLEAN}\x1a".encode("cp1252"),
        "planes: “2”\nlink_rate:\xa020mbit\nrtt: 2500000µs\ntrimming: no".encode("cp1252"),
        f"```yaml\n{CLEAN}```\n",
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(": ", ":\xa0"),
        "---\nplanes: '2'\nlink_rate: 20 Mb/s\nrtt: 2.5 s\ntrimming: No\n---\n",
        "planes: “2”\nlink_rate: 20Mbit\nrtt: 2.5s\ntrimming: off",
        "{planes: 2, link_rate: 20mbps, rtt: 2.5S, trimming: 'false'}",
    ],
)
def test_files_as_people_save_them(tmp_path, saved):
    assert load(tmp_path, saved) == load(tmp_path, CLEAN) != Topology()


BOMB = "a: &a [1,1,1,1,1,1,1,1,1]\n" + "".join(
    f"{b}: &{b} [{f'*{a},' * 9}]\n" for a, b in zip("abcdefgh", "bcdefghi", strict=True)
)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("planes: 2\nplanes: 4\n", "fabric.yaml:2: duplicate key 'planes'"),
        ("planes: 2\nlink_rate: 10\n", "fabric.yaml:2: link_rate: .* no unit"),
        ("link_rate: 10 MB/s\n", "fabric.yaml:1: .* bytes or bits"),
        ("\nspine: 2\n", "fabric.yaml:2: unknown key 'spine'; did you mean 'spines'"),
        ("link_rate_bps: 5\n", "did you mean 'link_rate'"),
        ("planes: 0\n", "1 to 8"),
        ("planes:\n", "needs a single value"),
        ("version: 2\n", "newer than this mrclab"),
        ("planes: 2\nrails: 3\n", "fabric.yaml:2: 4 leaves cannot be shared"),
        ("leaves: 8192\nspines: 256\n", "mrclab plan"),
        ("- 1\n", "expected keys"),
        ("planes:\n\t- 2\n", "not tabs"),
        ("a: " + "[" * 50 + "]" * 50, "nested deeper"),
        ("a: &a [*a]", "aliases expand"),
        pytest.param(BOMB, "aliases expand", id="bomb"),
        pytest.param("#" * 100_000, "larger than the limit", id="huge"),
        (b"\x7fELF\x02\x01\x01\0\0", "not a text file"),
    ],
)
def test_bad_files_give_line_and_cause(tmp_path, content, message):
    with pytest.raises(BadInput, match=message):
        load(tmp_path, content)


def test_a_bad_setting_is_not_blamed_on_the_file():
    with pytest.raises(BadInput, match=r"^setting planes=9: "):
        load_topology("default", {"planes": "9"})


def test_the_default_topologys_file_spells_out_the_defaults():
    assert load_topology("default", {"version": 1}) == load_topology("default") == Topology()
