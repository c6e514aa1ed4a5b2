"""Each kind of awkward machine gets the fix that fits it, in one line."""

import json
import os
import runpy
import select
import shlex
import signal
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
from support import MRCLAB, mrclab

from mrclab import BadInput, Lab
from mrclab.drills import load_drill
from mrclab.model.topology_file import load_topology

ROOT = Path(__file__).resolve().parent.parent
SCRIPT = str(Path(sysconfig.get_path("scripts"), "mrclab"))
NOBODY = ["unshare", "--user"]  # is not root, yet can still read a Python that only root may
PRIVILEGED = "real root, or a privileged container"


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)


def with_mounts(script):
    """A prefix for a command that alone sees these mounts."""
    return ["unshare", "--mount", "sh", "-ec", f'{script}; exec "$@"', "sh"]


def refusal(*command, **options):
    result = run(*command, **options)
    assert (result.returncode, result.stderr.count("\n")) == (3, 1), result.stderr
    return result.stderr.strip()


@pytest.mark.root
@pytest.mark.parametrize(
    ("prefix", "cause", "fix"),
    [
        (["unshare", "--map-root-user", "--net", "--mount"], "user namespace", PRIVILEGED),
        (["setpriv", "--bounding-set=-net_admin"], "CAP_NET_ADMIN", PRIVILEGED),
        (["setpriv", "--bounding-set=-net_raw,-sys_admin"], "CAP_NET_RAW and CAP_SYS_ADMIN", PRIVILEGED),
        (with_mounts("mount --bind -o ro /proc/sys /proc/sys"), "/proc/sys/net is on a read-only", "--privileged"),
        (with_mounts("mount -t tmpfs -o ro none /run"), "/run/mrclab is on a read-only", "--tmpfs /run"),
        (with_mounts("mount -t tmpfs none /proc"), "/proc is not mounted", "mount -t proc"),
    ],
)
def test_doctor_and_up_give_the_one_real_cause(prefix, cause, fix):
    report = run(*prefix, *MRCLAB, "doctor", "--json")
    [failed] = [check for check in json.loads(report.stdout)["checks"] if check["required"] and not check["ok"]]
    assert (report.returncode, cause in failed["cause"], fix in failed["fix"]) == (3, True, True), failed
    message = refusal(*prefix, *MRCLAB, "up", "tiny", "--name", f"t{os.urandom(3).hex()}")
    assert message == f"mrclab: {failed['cause']}; {failed['fix']}"


@pytest.mark.root
@pytest.mark.parametrize(
    ("typed", "advised"), [(["mrclab"], [SCRIPT]), (["python", "-m", "mrclab"], [sys.executable, "-m", "mrclab"])]
)
def test_without_root_the_message_has_a_line_that_works_under_sudo(typed, advised):
    name = f"t{os.urandom(3).hex()}"
    environment = {"PATH": f"{Path(SCRIPT).parent}:{os.defpath}", "MRCLAB_NAME": name}
    words = shlex.split(refusal(*NOBODY, *typed, "down", env=environment).partition("run: ")[2])
    assert words == ["sudo", f"MRCLAB_NAME={name}", *advised, "down"]
    assert f"No lab named '{name}'" in run("env", "-i", *words[1:]).stdout


@pytest.mark.root
@pytest.mark.parametrize(("options", "cause"), [("ro", "Read-only file system"), ("noexec", "mounted noexec")])
def test_lab_py_says_where_else_to_keep_its_venv(tmp_path, options, cause):
    prefix = with_mounts(f"mount -t tmpfs -o {options} none {tmp_path}")
    message = refusal(*prefix, "./lab.py", "plan", cwd=ROOT, env=os.environ | {"MRCLAB_VENV": str(tmp_path / "venv")})
    assert cause in message
    assert "MRCLAB_VENV=" in message and message.endswith(" ./lab.py plan")


@pytest.mark.root
def test_libraries_on_a_noexec_mount_get_one_line_with_the_fix(tmp_path):
    def noexec(folder):
        return with_mounts(f"mount --bind {folder} {folder}; mount -o remount,bind,noexec {folder}")

    libraries = sysconfig.get_path("platlib")
    for command in (["export", "csv"], ["doctor"], ["demo", "--engine", "virtual"]):
        message = refusal(*noexec(libraries), *MRCLAB, *command)
        assert "mounted noexec; install mrclab in a venv on another file system" in message

    venv.create(tmp_path, symlinks=True)  # as if lab.py had set it up before it was so mounted
    (tmp_path / "mrclab-stamp").write_text(runpy.run_path(ROOT / "lab.py")["fingerprint"](ROOT, tmp_path))
    environment = os.environ | {"MRCLAB_VENV": str(tmp_path), "MRCLAB_EXTRAS": ""}
    assert "noexec; keep the venv elsewhere" in refusal(*noexec(tmp_path), ROOT / "lab.py", "plan", env=environment)


@pytest.mark.root
def test_lab_py_works_in_a_read_only_checkout_with_a_noexec_tmp_and_no_compiler(tmp_path):
    (tmp_path / "tmp").mkdir()
    venv.create(tmp_path / "venv", symlinks=True)  # with the dependencies in it, which would take a minute to install
    for package in Path(sysconfig.get_path("platlib")).iterdir():
        if "mrclab" not in package.name and package.name != "__pycache__":
            next((tmp_path / "venv").glob("lib/*/site-packages")).joinpath(package.name).symlink_to(package)
    prefix = with_mounts(f"mount --bind -o ro {ROOT} {ROOT}; mount -t tmpfs -o noexec none {tmp_path / 'tmp'}")
    environment = {**os.environ, "MRCLAB_VENV": str(tmp_path / "venv"), "TMPDIR": str(tmp_path / "tmp")}
    environment |= {"MRCLAB_EXTRAS": "", "CC": "no-such-compiler"}
    command = [*prefix, ROOT / "lab.py", "doctor", "--json"]
    result = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=900)
    assert result.returncode == 0, result.stderr
    checks = {check["name"]: check for check in json.loads(result.stdout)["checks"]}
    assert checks["bpf"]["ok"] and "needs a C compiler" in checks["compiled transport"]["cause"]
    assert refusal(*NOBODY, *command[-3:-2], "up", env=environment).endswith(f"/venv {ROOT / 'lab.py'} up")


@pytest.mark.root
def test_a_replaceable_lab_gives_way_once():
    name = f"t{os.urandom(3).hex()}"
    try:
        for command, planes in ((("learn", "start", "1"), 4), (("up", "tiny"), 2)):
            mrclab("--name", name, "down")
            mrclab("--name", name, "up", "tiny", "--set", "planes=1", "--replaceable")
            worker = os.pidfd_open(Lab(name).agents()["h0"])
            mrclab("--name", name, *command)
            assert Lab(name).topology.planes == planes
            with open(worker, "rb") as ended:
                assert select.select([ended], [], [], 30)[0]
        assert "already up" in mrclab("--name", name, "up", "tiny", status=2).stderr
    finally:
        mrclab("--name", name, "down")


SIGNAL_IN_IMPORT = """
import signal, sys, time
from mrclab.cli import main

def send(*_):
    signal.raise_signal({number})

class Finder:
    def find_spec(self, name, *_):
        if name == {module!r}:
            sys.meta_path.remove(self)
            {how}

signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell starts background jobs with it ignored
sys.meta_path.insert(0, Finder())
sys.argv[1:] = ["export", "csv"]
main()
"""
WAYS = {
    "plainly": "send()",
    "in a class": "type('A', (), {'a': type('B', (), {'__set_name__': send})()})",  # becomes a RuntimeError in 3.11
    "in a finalizer": "type('A', (), {'__del__': send})(); [time.sleep(0.01) for _ in range(6000)]",
}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize(("module", "way"), [("typer", "plainly"), ("typer", "in a finalizer"), ("yaml", "in a class")])
def test_a_signal_during_an_import_ends_quietly(module, way, number):
    result = run(sys.executable, "-c", SIGNAL_IN_IMPORT.format(number=int(number), module=module, how=WAYS[way]))
    assert (result.returncode, result.stdout, result.stderr) == (128 + number, "", "")


@pytest.mark.parametrize("arguments", ["--version", "--help", "export csv", "export script", "learn show 1"])
def test_a_closed_pipe_ends_quietly(arguments):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        result = subprocess.run([*MRCLAB, *arguments.split()], stdout=pipe, stderr=subprocess.PIPE, timeout=120)
    assert (result.returncode, result.stderr) == (141, b"")


@pytest.mark.parametrize("text", ["", "\n\n", "\ufeff", "# planes: 2\n", "---\n"])
def test_an_empty_topology_is_refused_alone_and_in_a_drill(tmp_path, text):
    (tmp_path / "empty.yaml").write_text(text)
    (tmp_path / "drill.yaml").write_text((ROOT / "provision" / "smoke.yaml").read_text().replace("tiny", "empty.yaml"))
    with pytest.raises(BadInput, match=r"empty\.yaml is empty"):
        load_topology(tmp_path / "empty.yaml", {"planes": 2})
    with pytest.raises(BadInput, match=r"empty\.yaml is empty"):
        load_drill(tmp_path / "drill.yaml")


def test_lab_py_and_the_commands_start_without_what_only_unix_has():
    script = """
import os, runpy, signal, sys
sys.modules |= dict.fromkeys(["fcntl", "termios", "pwd", "grp", "resource"])
del os.geteuid, os.statvfs, signal.SIGHUP, signal.SIGPIPE
runpy.run_path(sys.argv.pop(1))
runpy.run_module("mrclab")
"""
    result = run(sys.executable, "-c", script, ROOT / "lab.py", "plan", "--gpus", "1024")
    assert result.returncode == 0 and "1,024" in result.stdout, result.stderr
