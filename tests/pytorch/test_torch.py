import hashlib
import importlib
import json
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from support import mrclab

from mrclab import Lab
from mrclab.cli.train import train
from mrclab.errors import Unsupported
from mrclab.programs.torch_release import RELEASE
from mrclab.reading.shipped import data_folder
from mrclab.studies.training import FABRIC, HOSTS
from pytorch.forked import run_forked

STEPS = 10


@pytest.mark.root
def test_three_ranks_agree_with_gloo_and_see_a_failed_qp():
    with Lab.up("tiny", {"hosts_per_leaf": 2, "link_rate": "40mbit"}, private=True) as lab:
        script = Path(__file__).with_name("three_ranks.py")
        lines = mrclab("run", "--hosts", "h0,h1,h2", "--", "python", script, lab=lab, timeout_s=600).stdout.splitlines()
    assert sum("| agrees:" in line for line in lines) == 3 * 57
    shares = [float(line.split()[-1]) for line in lines if "on the spines" in line]
    assert len(shares) == 3
    assert all(1.03 < share < 1.5 for share in shares)  # headers add 3.4%; a busy machine adds resends
    failures = [line for line in lines if "| failed: all_reduce failed in rank" in line]
    assert len(failures) == 3
    assert any("retry limit exceeded" in line for line in failures)


@pytest.mark.root
def test_training_through_faults_gives_the_weights_of_a_healthy_run_and_of_gloo(tmp_path, monkeypatch, capsys):
    import torch

    def run_and_save(lab, hosts, command, on_line, transport):
        return run_forked(lab, hosts, [*command, "--save", str(tmp_path / f"{transport}.pt")], on_line, transport)

    monkeypatch.setattr("mrclab.studies.training.run_ranks", run_and_save)
    train(STEPS, tmp_path)
    assert "bit for bit" in capsys.readouterr().out
    healthy, mrc, roce = json.loads((tmp_path / "training.json").read_text())["runs"]
    assert (len(healthy["faults"]), len(mrc["faults"]), len(mrc["steps"])) == (0, 3, STEPS)
    assert mrc["steps"][-1]["loss"] < 0.8 * mrc["steps"][0]["loss"]
    assert mrc["weights"] == healthy["weights"] == dict.fromkeys(HOSTS, healthy["weights"]["h0"])
    assert len(roce["faults"]) == 3 and len(roce["steps"]) < STEPS and not roce["weights"]
    assert "retry limit exceeded" in roce["error"] and "h3" in roce["error"]
    assert (tmp_path / "training.png").read_bytes().startswith(b"\x89PNG")

    stock = (data_folder("examples") / "ddp.py").read_text()
    for ours, theirs in (("import mrclab.torch  # noqa: F401\n", ""), ('group("mrc")', 'group("gloo")')):
        assert stock.count(ours) == 1
        stock = stock.replace(ours, theirs)
    (script := tmp_path / "stock.py").write_text(stock)
    with Lab.up(FABRIC, private=True) as lab:
        command = ["python", str(script), "--steps", str(STEPS), "--save", str(tmp_path / "gloo.pt")]
        assert not any(each.status for each in run_forked(lab, HOSTS, command, print))
        # A job also starts on a fabric that is broken already, where most TCP connections would not get through.
        lab.fault("blackhole", "p*-spine0")
        lab.fault("down", "h0:p[01]")
        command = ["python", str(data_folder("examples") / "ddp.py"), "--steps", "1"]
        assert not any(each.status for each in run_forked(lab, HOSTS, command, print))
    ours, theirs = (torch.load(tmp_path / name) for name in ("mrc.pt", "gloo.pt"))
    torch.testing.assert_close(ours, theirs, rtol=0, atol=1e-6)
    digest = hashlib.sha256(b"".join(tensor.numpy().tobytes() for tensor in ours.values()))
    assert digest.hexdigest() == mrc["weights"]["h0"]


@pytest.mark.root
def test_a_script_for_one_machine_that_names_no_backend_runs_on_mrc_as_on_gloo(tmp_path):
    lines, command = [], ["python", str(Path(__file__).with_name("ordinary.py")), str(tmp_path)]
    with Lab.up("tiny", {"hosts_per_leaf": 2, "link_rate": "40mbit"}, private=True) as lab:
        exits = run_forked(lab, ["h2", "h1"], command, lambda line: lines.append(line.text.decode()))
    assert [each.status for each in exits] == [0, 0], "\n".join(lines)
    assert sum(line.startswith("agrees:") for line in lines) == 2 * 8


@pytest.mark.parametrize("version", ["2.12.1", "2.14.0", "2.130.0"])
def test_another_release_of_torch_is_refused_before_it_is_imported(tmp_path, monkeypatch, version):
    (folder := tmp_path / f"torch-{version}.dist-info").mkdir()
    (folder / "METADATA").write_text(f"Name: torch\nVersion: {version}\n")
    (tmp_path / "torch.py").write_text("raise AssertionError('it was imported')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "mrclab.torch", raising=False)
    cause = f"needs PyTorch 2.13, and this is {version}; run MRCLAB_EXTRAS=torch"
    with pytest.raises(ImportError, match=cause):
        importlib.import_module("mrclab.torch")
    with pytest.raises(Unsupported, match=cause):
        train(STEPS, tmp_path / "training")


def test_without_the_extra_torch_is_neither_installed_nor_imported(tmp_path):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    needs = {"": project["dependencies"], **project["optional-dependencies"]}
    assert [extra for extra, packages in needs.items() if any("torch" in each for each in packages)] == ["torch"]
    assert needs["torch"][0].startswith(f"torch>={RELEASE},")
    program = """if True:
        import sys, mrclab, mrclab.cli.app, mrclab.studies.training, mrclab.programs.group
        [getattr(mrclab, name) for name in mrclab.__all__]
        assert "torch" not in sys.modules
        sys.modules["torch"] = None
        try:
            import mrclab.torch
        except ImportError as error:
            print(error)
        sys.argv[1:] = ["train"]
        mrclab.cli.app.main()
    """
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, cwd=tmp_path)
    assert result.returncode == 3, result.stderr
    assert "MRCLAB_EXTRAS=torch" in result.stdout and "MRCLAB_EXTRAS=torch" in result.stderr
    assert not [*tmp_path.iterdir()]
