"""Whatever else lies in a checkout stays out of each thing that is made from it."""

import os
import runpy
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
product = runpy.run_path(str(ROOT / "provision" / "product.py"))
PRODUCT = set(product["files"]())
PRIVATE = (
    *("marks.csv", "class/ada/mrclab-progress.json", ".env", "AUTHORS-marks.txt", "docs/lessons/exam/marks.csv"),
    *("docs/lessons/final/README.md", "drills/final.yaml", "mrclab/marks.py", "provision/box/key.pem"),
)


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
        (folder / name).chmod(0o755)


@pytest.fixture
def checkout(tmp_path):
    """As unpacked from a source archive, so with no git, and then used by an instructor."""
    folder = tmp_path / "my checkout"
    product["copy"](folder)
    write(folder, dict.fromkeys(PRIVATE, "ada = 31\n"))
    return folder


@pytest.mark.system
def test_the_list_is_up_to_date():
    assert product["listed"]() == product["tracked"](), f"run: {product['UPDATE']}"


@pytest.mark.system
def test_a_file_joins_the_product_only_when_git_tracks_it_in_a_folder_of_the_product(checkout, tmp_path):
    script = [sys.executable, checkout / "provision" / "product.py"]
    refused = subprocess.run([*script, "update"], capture_output=True, text=True)
    assert refused.returncode == 1 and "write !PATH in .dockerignore" in refused.stderr
    assert "docs/lessons/exam/marks.csv" in run(*script, "copy", tmp_path / "before")
    run("git", "init", cwd=checkout)
    run("git", "add", *PRODUCT, "drills/final.yaml", "marks.csv", cwd=checkout)
    assert run(*script, "update") == "Added drills/final.yaml\n"
    (checkout / "docs/lessons/exam/attempts.md").unlink()
    run(*script, "copy", tmp_path / "after")
    assert files_in(tmp_path / "after") == PRODUCT - {"docs/lessons/exam/attempts.md"} | {"drills/final.yaml"}


@pytest.mark.system
def test_an_images_context(checkout):
    """Docker's own library reads the list. Debian has it for the system's Python."""
    script = """
import docker.utils, docker.utils.fnmatch
docker.utils.fnmatch._MAXCACHE = 10_000  # or it compiles each pattern again for each file
patterns = [line for line in open(".dockerignore").read().splitlines() if not line.startswith("#")]
print(*docker.utils.exclude_paths(".", patterns), sep="\\n")
"""
    sent = run("/usr/bin/python3", "-I", "-c", script, cwd=checkout).splitlines()
    assert {name for name in sent if (checkout / name).is_file()} == PRODUCT


@pytest.mark.root
@pytest.mark.system
def test_a_box(checkout, tmp_path):
    """The disk and the box are real. Debian's packages, and what runs among them, are left out."""
    programs = {
        "mmdebstrap": 'for root; do :; done; mkdir -p "$root"; cd "$root"\n'
        "for f in usr/lib/grub/i386-pc/boot.img boot/grub/core.img etc/mrclab/packages.txt; do\n"
        "install -D /dev/null $f; done",
        "chroot": "",
        "df": "echo 100",
    }
    write(tmp_path / "bin", {name: f"#!/bin/sh -e\n{text}\n" for name, text in programs.items()})
    environment = {"PATH": f"{tmp_path / 'bin'}:/usr/bin:/usr/sbin", "TMPDIR": str(tmp_path)}
    run("sh", checkout / "provision" / "build-box.sh", "libvirt", env=environment)
    run("tar", "-xf", checkout / "boxes" / "mrclab-libvirt.box", cwd=tmp_path)
    run("qemu-img", "convert", "box.img", "disk", cwd=tmp_path)
    run("debugfs", "-R", "rdump vagrant .", "disk?offset=1048576", cwd=tmp_path, env=environment)
    assert files_in(tmp_path / "vagrant") == PRODUCT
    assert os.access(tmp_path / "vagrant" / "lab.py", os.X_OK)


@pytest.mark.root
@pytest.mark.system
def test_the_system_folder_which_also_loses_what_an_earlier_version_put_there(checkout, tmp_path):
    """The script sees its own /usr/local, /etc and /run. The packages and the venv seem to be there already."""
    local = tmp_path / "local"
    installed = local / "lib" / "mrclab"
    write(local / "sbin", {"dpkg-query": "#!/bin/sh\necho installed\n", "systemctl": "#!/bin/sh\n"})
    write(installed, dict.fromkeys([*PRIVATE, "mrclab/__pycache__/marks.pyc", "class/__pycache__/a.pyc"], ""))
    write(installed, {".venv/bin/python": "#!/bin/sh\n"})
    (tmp_path / "etc").mkdir()
    shutil.copy("/etc/os-release", tmp_path / "etc")
    (checkout / "lab.py").write_text("")
    for name in (".dockerignore", "provision/product.py", "provision/install.sh"):
        (checkout / name).write_bytes((checkout / name).read_bytes().replace(b"\n", b"\r\n"))
    script = 'mount --bind local /usr/local; mount -t tmpfs none /run; mount --bind etc /etc; sh "$0"'
    command = ("unshare", "--mount", "--net", "sh", "-ec", script, checkout / "provision" / "install.sh")
    run(*command, cwd=tmp_path)
    assert files_in(installed) == PRODUCT | {".venv/bin/python"}
    assert not (installed / "class").exists()
    before = {path: path.stat().st_mtime_ns for path in installed.rglob("*")}
    run(*command, cwd=tmp_path)
    assert {path: path.stat().st_mtime_ns for path in installed.rglob("*")} == before


@pytest.mark.system
def test_a_source_package_and_a_wheel(checkout, tmp_path):
    environment = os.environ | {"MRCLAB_COMPILED": "0"}
    run(sys.executable, "-B", "-m", "hatchling", "build", "-d", tmp_path, cwd=checkout, env=environment)
    with tarfile.open(*tmp_path.glob("*.tar.gz")) as source, zipfile.ZipFile(*tmp_path.glob("*.whl")) as wheel:
        assert {name.partition("/")[2] for name in source.getnames()} == PRODUCT | {"PKG-INFO"}
        packed = {name.removeprefix("mrclab/data/") for name in wheel.namelist()}
    assert {name.rpartition("/")[2] for name in packed - PRODUCT} == {
        *("METADATA", "WHEEL", "RECORD", "entry_points.txt", "LICENSE")
    }
    assert {name for name in PRODUCT if name.startswith(("mrclab/", "drills/", "docs/lessons/"))} <= packed
