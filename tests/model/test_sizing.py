import json
from collections import Counter
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from mrclab.cli.app import app
from mrclab.errors import BadInput
from mrclab.model import addresses
from mrclab.model.layout import Layout
from mrclab.model.paths import paths_between
from mrclab.model.topology import Topology
from mrclab.model.topology_file import load_topology
from mrclab.sizing.arithmetic import FabricSize

FULL = FabricSize(hosts=131_072)
seeded = settings(max_examples=200, derandomize=True, deadline=None, database=None)


def plan(*arguments):
    return CliRunner().invoke(app, ["plan", *arguments], catch_exceptions=False).stdout


def test_published_sizing():
    result = json.loads(plan("--gpus", "131072", "--json"))
    single = result["single_plane_three_tiers"]
    keys = ("ports", "tiers", "max_hosts", "switches", "hops")
    assert [result[key] for key in keys] == [512, 2, 131_072, 6144, 3]
    assert [single[key] for key in keys] == [64, 3, 65_536, 5120, 5]
    assert (result["switches_by_tier"], result["links"]) == ([512, 256], 2 * 8 * 131_072)
    assert (single["switches_ratio"], single["optics_ratio"]) == (3 / 5, 2 / 3)
    assert (round(result["link_failure_share"], 3), round(single["link_failure_share"], 2)) == (0.004, 0.03)
    assert result["single_plane"]["tiers"] == 4
    assert "3/5 of the switches and 2/3 of the optics" in plan("--gpus", "131,072")


@pytest.mark.parametrize(
    ("arguments", "tiers", "max_hosts", "switches"),
    [
        ("--gpus 1", 1, 512, 8),
        ("--gpus 512", 1, 512, 8),
        ("--gpus 513", 2, 131_072, 8 * (3 + 2)),
        ("--gpus 131073", 3, 512 * 256 * 256, 8 * (513 + 768 + 512)),
        ("--gpus 196608 --oversubscription 3:1", 2, 512 * 384, 8 * (512 + 128)),
        ("--gpus 32768 --planes 4", 2, 32_768, 4 * 384),
        ("--gpus 65536 --nics-per-gpu 2", 2, 131_072, 6144),
        ("--gpus 2048 --planes 1 --switch 25.6tbit --nic 400gbit", 2, 2048, 96),
    ],
)
def test_other_sizes(arguments, tiers, max_hosts, switches):
    result = json.loads(plan(*arguments.split(), "--json"))
    assert (result["tiers"], result["max_hosts"], result["switches"]) == (tiers, max_hosts, switches)
    assert f"{switches:,}" in plan(*arguments.split())


@seeded
@given(hosts=st.integers(1, 600), ports=st.integers(4, 24), ratio=st.sampled_from([1, Fraction(3, 2), 2, 3]))
def test_the_counts_are_those_of_a_fabric_that_can_be_cabled(hosts, ports, ratio):
    design = FabricSize(hosts=hosts, planes=1, nic_bps=1e9, switch_bps=ports * 1e9, oversubscription=Fraction(ratio))
    fan, counts = ports // 2, design.switches_by_tier
    assert design.tiers == 1 or design.hosts_per_leaf <= ratio * design.uplinks < design.hosts_per_leaf + 1
    cables = [((-1, host), (0, host // design.hosts_per_leaf)) for host in range(hosts)]
    for tier, count in enumerate(counts[:-1]):
        uplinks = fan if tier else design.uplinks
        width = design.uplinks * fan ** (tier - 1) if tier else 1  # this tier's switches in one block
        for switch in range(count):
            block, place = divmod(switch, width)
            for uplink in range(uplinks):
                above = (block // fan * width + place) * uplinks + uplink
                if tier == len(counts) - 2:
                    spread = counts[-1] // width
                    above = place * spread + uplink % spread
                cables.append(((tier, switch), (tier + 1, above)))
    used = Counter(end for cable in cables for end in cable if end[0] >= 0)
    neighbours = Counter(end for cable in set(cables) for end in cable if end[0] >= 0)
    assert (len(cables), len(used)) == (design.links, design.switches)
    assert max(used.values()) <= ports
    assert max(neighbours.values()) == design.routes_per_switch
    assert hosts <= design.max_hosts and (design.tiers == 1 or hosts > design.capacity(design.tiers - 1))


HOSTS = st.integers(0, FULL.hosts - 1)


@seeded
@given(HOSTS, HOSTS, st.integers(0, 7), st.none() | st.integers(0, 255), st.booleans())
def test_addresses_are_reversible_and_so_unique(source, destination, plane, spine, same_leaf):
    path = FULL.path(destination if same_leaf else source, destination, plane, spine)
    assert FULL.path_of(FULL.address(path)) == path


def test_every_host_and_switch_at_full_size_has_its_own_address():
    seats = [addresses.leaf_port_of(host, FULL.hosts_per_leaf) for host in range(FULL.hosts)]
    assert len(set(map(addresses.host_address, seats))) == FULL.hosts
    counts = dict(zip(("leaf", "spine", "port"), [*FULL.switches_by_tier, FULL.hosts_per_leaf], strict=True))
    things = [(kind, plane, n) for kind, count in counts.items() for plane in range(8) for n in range(count)]
    assert [addresses.explain_usid(addresses.usid(*thing)) for thing in things] == things
    ways = {FULL.address(FULL.path(0, 70_000, plane, spine)) for plane in range(8) for spine in range(256)}
    assert len(ways) == FULL.paths_per_pair == 2048


def test_three_tiers_have_the_addresses_of_the_lab_that_is_cabled_alike():
    design = FabricSize(hosts=16, planes=1, nic_bps=1e9, switch_bps=4e9)
    layout = Layout(Topology(planes=1, tiers=3, pods=4, leaves=8, spines=8, cores=4, hosts_per_leaf=2))
    paths = [design.path(5, 14, core=core) for core in range(design.switches_by_tier[2])]
    in_the_lab = paths_between(layout, layout.hosts[5], layout.hosts[14])
    assert [design.address(path) for path in paths] == [path.address for path in in_the_lab]
    assert [design.path_of(path.address) for path in in_the_lab] == paths


@pytest.mark.parametrize(
    ("arguments", "ratio"),
    [
        ("--gpus 131072", 1),
        ("--gpus 100000 --planes 4 --oversubscription 3:1", 3),
        ("--gpus 8192 --planes 1 --oversubscription 3:2", 37 / 25),
        ("--gpus 8192 --oversubscription 15", 15),
    ],
)
def test_the_scaled_down_topology_keeps_what_it_says(tmp_path, arguments, ratio):
    real = json.loads(plan(*arguments.split(), "--out", str(tmp_path / "small.yaml"), "--json"))
    small = load_topology(tmp_path / "small.yaml")
    assert (small.planes, small.tiers, small.real_link_rate_bps) == (real["planes"], real["tiers"], real["port_bps"])
    ports = Layout(small).leaves[0][0].ports.values()
    down, up = (sum(port.link.rate_bps for port in ports if port.link.to_host == side) for side in (True, False))
    assert down / up == pytest.approx(ratio) and real["leaf_ratio"] == pytest.approx(ratio)
    assert small.host_count * small.line_rate_bps < 650e6


def test_a_file_is_replaced_only_when_asked_and_a_refusal_leaves_none(tmp_path):
    (file := tmp_path / "mine.yaml").write_text("mine")
    for arguments, message in (
        (["--out", str(file)], "add --force"),
        (["--out", str(tmp_path / "new.yaml"), "--planes", "16"], "has 16 planes"),
    ):
        with pytest.raises(BadInput, match=message):
            plan("--gpus", "64", *arguments)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["mine"]
    assert "hosts from 64 to 6" in plan("--gpus", "64", "--out", str(file), "--force")
    assert load_topology(file).host_count == 6


def test_path_and_address_options_agree():
    forward = json.loads(
        plan("--gpus", "131072", "--path", "h300", "131071", "--plane", "7", "--spine", "255", "--json")
    )
    assert forward["path"]["address"] == "fcbb:bb00:7101:74ff:72ff:78ff::"
    assert json.loads(plan("--gpus", "131072", "--address", forward["path"]["address"], "--json")) == forward


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--gpus 0", "for 0 NICs"),
        ("--gpus 128k", "write it out"),
        ("--gpus 8 --planes 0", "0 planes"),
        ("--gpus 8 --switch 51.2gbit", "has 0 ports"),
        ("--gpus 8 --nic 800", "no unit"),
        ("--gpus 1024 --path h0 h1024", "no host 1024"),
        ("--gpus 1024 --spine 2", "no spine 2"),
        ("--gpus 131072 --planes 1 --path h0 h1", "three tiers"),
        ("--gpus 200000 --path h0 h199999", "outside the plan"),
        ("--gpus 4096 --planes 1 --spine 40", "its spines are 0 to 31"),
        ("--gpus 4096 --planes 1 --spine 1 --core 0", "its cores are 2 to 3"),
        ("--gpus 4096 --planes 1 --address fcbb:bb00:100:400:500:421:120:800", "no links lead"),
        ("--gpus 1024 --core 0", "no core 0"),
        ("--gpus 1024 --oversubscription 1:3", "below 1:1"),
        ("--gpus 1024 --oversubscription 3:0", "not an oversubscription"),
        ("--gpus 1024 --oversubscription 600:1", "none left for an uplink"),
        ("--gpus 1024 --address fd00::1", "outside the uSID block"),
        ("--gpus 1024 --address fcbb:bb00:100:400::", "not a whole path"),
        ("--gpus 1024 --address fcbb:bb00:100:1800::", "mixes planes"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(BadInput, match=message):
        plan(*arguments.split())
