import csv
import io
import os
import re
import subprocess

import pytest
import yaml
from support import MRCLAB, mrclab, mrclab_json

from mrclab.exports.builders import containerlab_topology, shell_script
from mrclab.exports.cabling import cabling_csv
from mrclab.exports.diagram import fabric_svg
from mrclab.model.layout import Layout
from mrclab.model.topology import FRAME_BYTES, Topology
from mrclab.model.topology_file import load_topology
from mrclab.reading.shipped import shipped_names

ODD = [Topology(planes=1, leaves=1, spines=1, hosts_per_leaf=1), Topology(planes=2, leaves=1, link_rate_bps=None)]
SHIPPED = [load_topology(name) for name in shipped_names("topologies")]


@pytest.mark.parametrize("topology", [*ODD, *(each for each in SHIPPED if each.routing != "bgp" and not each.pfc)])
def test_every_topology_exports_well_formed_files(topology):
    layout = Layout(topology)
    script = shell_script(layout, "mrc")
    subprocess.run(["sh", "-n"], input=script, text=True, check=True)
    assert script.count("\ncable ") == topology.link_count
    assert ("htb" in script) == (topology.link_rate_bps is not None)
    lab = yaml.load(containerlab_topology(layout, "007"), yaml.CSafeLoader)
    assert lab["name"] == "007"
    assert list(lab["topology"]["nodes"]) == list(layout.nodes)
    assert len(lab["topology"]["links"]) == topology.link_count
    assert len(re.findall("<(poly)?line ", fabric_svg(layout))) == topology.link_count


def test_no_link_ends_at_one_of_containerlabs_own_words(tmp_path):
    links = [["host", "macvlan"], ["macvlan", "mgmt-net"], ["mgmt-net", "host-node"]]
    drawn = {"hosts": ["host", "host-node"], "switches": ["macvlan", "mgmt-net"], "links": links}
    (file := tmp_path / "drawn.yaml").write_text(yaml.dump(drawn))
    exported = mrclab("export", "containerlab", file)
    lab = yaml.safe_load(exported.stdout)["topology"]
    assert list(lab["nodes"]) == ["host-node2", "host-node", "macvlan-node", "mgmt-net-node"]
    assert sorted(sorted(end["node"] for end in link["endpoints"]) for link in lab["links"]) == [
        ["host-node", "mgmt-net-node"],
        ["host-node2", "macvlan-node"],
        ["macvlan-node", "mgmt-net-node"],
    ]
    for end in (end for link in lab["links"] for end in link["endpoints"]):
        assert any(f"link set dev {end['interface']} " in line for line in lab["nodes"][end["node"]]["exec"])
    assert "The node host is exported as host-node2" in exported.stderr


def test_the_table_gives_the_usids_of_a_path():
    rows = {row["link"]: row for row in csv.DictReader(io.StringIO(cabling_csv(Layout(Topology()))))}
    assert len(rows) == 192
    up, down = rows["p3-leaf0:spine1"], rows["h7:p3"]
    path = [up["lower_usid"], up["upper_usid"], down["upper_usid"], down["lower_usid"]]
    assert path == ["0x3100", "0x3401", "0x3103", "0x3801"]
    assert (up["upper_interface"], up["upper_prefix"], up["host_address"]) == ("leaf0", "fcbb:bb00:3401::/48", "")
    assert down["host_address"] == "fd00:0:0:3::2"


def test_each_link_has_its_own_rate_queue_and_delay():
    layout = Layout(load_topology("two-sites"))
    rows = {row["link"]: (row["rate_bps"], row["delay_s"]) for row in csv.DictReader(io.StringIO(cabling_csv(layout)))}
    assert (rows["h0:p0"], rows["p0-spine0:spine2"]) == (("10000000", "0.0075"), ("4000000", "0.54"))
    script, lab = shell_script(layout, "mrc"), containerlab_topology(layout, "mrc")
    commands = "\n".join(yaml.load(lab, yaml.CSafeLoader)["topology"]["nodes"]["p0-spine0"]["exec"])
    for interface, rate, frames in (("leaf0", "10mbit", 36), ("spine2", "4mbit", 142)):
        assert re.search(rf"port p0-spine0 {interface} \S+ \S+ {rate} \d+ {frames * FRAME_BYTES}\n", script)
        assert f"dev {interface} parent 1: classid 1:1 htb rate {rate} " in commands
        assert f"dev {interface} parent 1:20 bfifo limit {frames * FRAME_BYTES}\n" in commands


def test_a_script_is_saved_ready_to_run(tmp_path):
    file = tmp_path / "my fabric.sh"
    result = mrclab_json("export", "script", "tiny", "--set", "planes=3", "-o", file)
    assert result == {"format": "script", "nodes": 14, "links": 18, "file": str(file)}
    refused = subprocess.run([file, "sideways"], capture_output=True, text=True)
    assert (refused.returncode, "give up, down or nothing" in refused.stderr) == (2, True)


def test_marks_reach_the_drawing_in_any_locale():
    ascii_only = os.environ | {"PYTHONIOENCODING": "ascii"}
    assert "h0:p1 — a=b" in mrclab("export", "SVG", "tiny", "--mark", "h0:p1=a=b", env=ascii_only).stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["scrip"], "did you mean 'script'"),
        (["csv", "--mark", "h0"], "for the svg format"),
        (["script", "--set", "routing=bgp"], "no routing daemon"),
        (["script", "--name", "a;b"], "cannot name a lab"),
        (["csv", "{file}"], "the topology itself"),
    ],
)
def test_bad_input_is_named_and_the_old_file_stays(tmp_path, arguments, message):
    file = tmp_path / "kept.yaml"
    file.write_text("planes: 2\n")
    assert message in mrclab("export", *(each.format(file=file) for each in arguments), "-o", file, status=2).stderr
    assert file.read_text() == "planes: 2\n"


def test_standard_output_by_name_appends_to_a_log(tmp_path):
    (log := tmp_path / "log").write_text("earlier\n")
    with log.open("a") as output:
        subprocess.run([*MRCLAB, "export", "script", "tiny", "-o", "/dev/stdout"], stdout=output, check=True)
    assert log.read_text().startswith("earlier\n#!") and not os.access(log, os.X_OK)
