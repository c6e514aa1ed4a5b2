"""No box can be assumed, so this covers all that comes before a boot. provision/rehearse.sh covers what comes after."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from mrclab.drills import load_drill

ROOT = Path(__file__).parents[2]
# Vagrant's own reading of the file, for each provider.
READ_CONFIG = """
require "json"
require "vagrant"
environment = Vagrant::Environment.new
readings = %i[libvirt virtualbox].to_h do |provider|
  vm = environment.vagrantfile.machine_config(:default, provider, environment.boxes, nil, false)[:config].vm
  settings = vm.get_provider_config(provider)
  [provider, {
    box: [vm.box, vm.box_version],
    size: provider == :libvirt ? [settings.cpus, settings.memory] : settings.customizations.map { |c| c[1].last.to_i },
    ports: vm.networks.map(&:last).reject { |n| n[:id] == "ssh" }.map { |n| n.values_at(:host_ip, :host, :guest) },
    folder: vm.synced_folders["/vagrant"][:type],
    environment: vm.provisioners.first.config.env,
  }]
end
puts JSON.generate(readings)
"""


@pytest.fixture
def run(tmp_path):
    """Runs a program beside a Vagrantfile that has Windows line ends."""
    (tmp_path / "Vagrantfile").write_bytes((ROOT / "Vagrantfile").read_bytes().replace(b"\n", b"\r\n"))
    clean = {key: value for key, value in os.environ.items() if not key.startswith(("MRCLAB_", "VAGRANT_"))}
    clean |= {"VAGRANT_HOME": str(tmp_path / "home"), "VAGRANT_CHECKPOINT_DISABLE": "1"}

    def run(*command, **settings):
        environment = clean | {f"MRCLAB_{key}": value for key, value in settings.items()}
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=120)

    return run


def test_vagrant_validates_it(run):
    result = run("env", "VAGRANT_DEFAULT_PROVIDER=libvirt", "vagrant", "validate")
    assert (result.returncode, "validated successfully" in result.stdout) == (0, True), result.stderr


def test_overrides_reach_each_provider_and_the_page_stays_on_loopback(run):
    settings = {"BOX": "a/b", "BOX_VERSION": "1.2", "CPUS": "08", "MEMORY": " 2048 ", "PORT": "9000"}
    result = run("ruby", "-e", READ_CONFIG, TOPOLOGY="my labs\\big.yaml", **settings)
    assert result.returncode == 0, result.stderr
    readings = json.loads(result.stdout)
    assert readings["libvirt"]["folder"] == "rsync"
    for reading in readings.values():
        assert reading["box"] == ["a/b", "1.2"]
        assert reading["size"] == [8, 2048]
        assert reading["ports"] == [["127.0.0.1", 9000, 9000]]
        assert reading["environment"]["MRCLAB_TOPOLOGY"] == "my labs/big.yaml"


def test_a_bad_override_is_named(run):
    result = run("vagrant", "validate", MEMORY="4G")
    assert (result.returncode, "MRCLAB_MEMORY is '4G'" in result.stderr) == (2, True)


@pytest.mark.parametrize(("setting", "value"), [("TOPOLOGY", "tinny"), ("PORT", "70000"), ("LISTEN", "a b")])
def test_the_script_with_windows_line_ends_refuses_a_bad_setting(run, tmp_path, setting, value):
    shutil.copytree(ROOT / "topologies", tmp_path / "topologies")
    script = tmp_path / "provision" / "install.sh"
    script.parent.mkdir()
    script.write_bytes((ROOT / "provision" / "install.sh").read_bytes().replace(b"\n", b"\r\n"))
    # Not as root, so that it could install nothing even if it took the setting.
    result = run("unshare", "--user", "sh", script, **{setting: value})
    assert result.returncode == 2
    assert result.stderr.startswith(f"install.sh: MRCLAB_{setting} is '{value}'")


def test_the_smoke_drill_loads_at_every_slowdown_that_the_script_tries():
    for slowdown in (1, 4, 16):
        assert load_drill(ROOT / "provision" / "smoke.yaml", slowdown=slowdown).slowdown == slowdown
