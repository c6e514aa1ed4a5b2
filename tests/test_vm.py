"""The guest is really booted. A boot takes seconds, so each one serves several checks."""

import fcntl
import os
import random
import select
import shlex
import signal
import socket
import subprocess
import sys
import sysconfig
import termios
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from mrclab.errors import BadInput, LabError, Unsupported
from mrclab.vm import run
from mrclab.vm.cache import cache_dir, cached

pytestmark = pytest.mark.guest
PATIENCE_S = 180
CALLER = [sys.executable, "-c", "import sys; from mrclab.vm import run; sys.exit(run(sys.argv[1:]))"]
ODD_ARGUMENTS = [b"two words", b"", b'it\'s "so"', b"a\nb\n", b"$HOME `id` *", b"a,b,,c", b"-n", bytes(range(1, 256))]
PAYLOAD = random.Random(1).randbytes(1_000_000)

SURVEY = r"""
printf '%s\0' "$@" >arguments
{ id -u; pwd; } >identity
env -0 >environment
ls -A /run /dev/shm >fresh
ip -br link >links
cat "$MRCLAB_OUTSIDE" >outside && echo changed >"$MRCLAB_OUTSIDE" && cat "$MRCLAB_OUTSIDE" >>outside
touch "$MRCLAB_OUTSIDE.new"
python -c 'import sys; print(sys.prefix)' >prefix
uname -r >release
ip netns add switch
ip netns exec switch sh -e >network 2>&1 <<END
ip link add sid up type dummy
ip link add port type veth peer name peer
ip link add spare type ifb
ip -6 route add fcbb:bb00:1::/48 encap seg6local action End flavors next-csid lblen 32 nflen 16 dev sid
tc qdisc add dev port root handle 1: htb
tc qdisc add dev port clsact
tc qdisc add dev peer root netem delay 5ms
ip link add name tenant type vrf table 5
ip link add name lan type bridge
nft add table ip6 filter
nft add chain ip6 filter transit '{type filter hook forward priority 0; policy drop;}'
modprobe sch_prio
ip -6 route
tc qdisc
cut -d' ' -f1 /proc/modules >modules
END
sleep 1000 &
tee input
cat /dev/stdin
tail -c 300000 input >/dev/stderr
exit 42
"""


@dataclass
class Survey:
    result: subprocess.CompletedProcess[bytes]
    cwd: Path
    outside: Path
    temp: Path

    def text(self, name: str) -> str:
        return (self.cwd / name).read_text()


@pytest.fixture(scope="module", autouse=True)
def _filled_cache() -> None:
    """Keeps the notes of a first download out of the standard error that the tests compare."""
    with pytest.raises(LabError, match="still booting"):
        run(["true"], timeout_s=0.001)


@pytest.fixture(scope="module")
def survey(tmp_path_factory: pytest.TempPathFactory) -> Survey:
    base = tmp_path_factory.mktemp("vm")
    cwd, outside, temp = base / 'it\'s a,b "$c"\nd', base / "outside", base / "temp"
    cwd.mkdir()
    temp.mkdir()
    outside.write_text("original\n")
    variables = {"MRCLAB_OUTSIDE": str(outside), "TERM": "vt220", "LANG": "C", "PRIVATE": "x", "TMPDIR": str(temp)}
    result = subprocess.run(
        [*CALLER, "sh", "-c", SURVEY, "survey", *ODD_ARGUMENTS],
        cwd=cwd,
        env=os.environ | variables,
        input=PAYLOAD,
        capture_output=True,
        timeout=PATIENCE_S,
    )
    assert result.returncode == 42, result.stderr[-3000:]
    return Survey(result, cwd, outside, temp)


def test_streams_are_apart_and_exact(survey: Survey) -> None:
    assert survey.result.stdout == PAYLOAD
    assert survey.result.stderr == PAYLOAD[-300_000:]


def test_arguments_arrive_as_typed(survey: Survey) -> None:
    assert (survey.cwd / "arguments").read_bytes().split(b"\0")[:-1] == ODD_ARGUMENTS


def test_command_runs_as_root_in_the_shared_folder(survey: Survey) -> None:
    assert survey.text("identity") == f"0\n{survey.cwd}\n"
    assert (survey.cwd / "input").read_bytes() == PAYLOAD


def test_environment_is_the_callers_python_and_little_else(survey: Survey) -> None:
    variables = dict(entry.split("=", 1) for entry in survey.text("environment").split("\0")[:-1])
    assert variables["PATH"].split(":")[0] == sysconfig.get_path("scripts")
    assert (variables["TERM"], variables["LANG"]) == ("vt220", "C")
    assert "PRIVATE" not in variables
    assert survey.text("prefix") == f"{sys.prefix}\n"


def test_changes_outside_the_shared_folder_stay_in_the_guest(survey: Survey) -> None:
    assert survey.text("outside") == "original\nchanged\n"
    assert survey.outside.read_text() == "original\n"
    assert not survey.outside.with_suffix(".new").exists()
    assert not list(survey.temp.iterdir())


def test_guest_starts_clean(survey: Survey) -> None:
    assert survey.text("fresh").split() == ["/dev/shm:", "/run:"]
    [link] = survey.text("links").splitlines()
    assert link.startswith("lo ") and ",UP" in link


def test_kernel_has_what_the_lab_needs(survey: Survey) -> None:
    for feature in ("seg6local action End flavors next-csid lblen 32 nflen 16", "qdisc htb", "qdisc clsact", "netem"):
        assert feature in survey.text("network")


def test_kernel_is_recent_and_loads_modules_on_demand(survey: Survey) -> None:
    assert [int(number) for number in survey.text("release").split(".")[:2]] >= [6, 12]
    assert {"vrf", "bridge", "nf_tables", "sch_prio"} <= set(survey.text("modules").split())


def test_a_forwarded_port_reaches_the_guests_loopback(tmp_path: Path) -> None:
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(BadInput, match=f"port {port}: Address already in use.*OTHER:8642"):
            run(["true"], forwards=[(port, 8642)])
    echo = """import socket
server = socket.create_server(("127.0.0.1", 8642))
print("listening", flush=True)
while True:
    with server.accept()[0] as client:
        client.sendall(client.recv(100_000, socket.MSG_WAITALL)[::-1])"""
    command = [sys.executable, "-m", "mrclab", "vm", "--forward", f"{port}:8642", "--", "python", "-S", "-c", echo]
    with subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as caller:
        try:
            assert caller.stdout.readline() == b"listening\n"
            for _ in range(3):
                with socket.create_connection(("127.0.0.1", port), PATIENCE_S) as client:
                    client.sendall(PAYLOAD[:100_000])
                    assert client.makefile("rb").read(100_000) == PAYLOAD[:100_000][::-1]
            with pytest.raises(ConnectionRefusedError):  # it listens on that one address alone
                socket.create_connection(("127.0.0.2", port), PATIENCE_S)
        finally:
            caller.kill()


@contextmanager
def calling(*command: str, **options: object) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen([*CALLER, *command], **options) as caller:
        try:
            yield caller
        finally:
            caller.kill()


def qemu_of(caller: subprocess.Popen[bytes]) -> int:
    """A descriptor that becomes readable when the caller's QEMU, once started, has ended."""
    deadline = time.monotonic() + PATIENCE_S
    while caller.poll() is None and time.monotonic() < deadline:
        for status in Path("/proc").glob("[0-9]*/stat"):
            try:
                pid, name, _, parent, *_ = status.read_text().split()
            except OSError:
                continue
            if name.startswith("(qemu") and parent == str(caller.pid):
                return os.pidfd_open(int(pid))
    raise AssertionError("QEMU did not start")


class Screen:
    """The user's side of a pseudo-terminal."""

    def __init__(self) -> None:
        self.master, self.slave = os.openpty()
        self.unread = b""
        self.options = {
            **dict.fromkeys(("stdin", "stdout", "stderr"), self.slave),
            "start_new_session": True,
            "preexec_fn": lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        }

    def type(self, keys: str) -> None:
        os.write(self.master, keys.encode())

    def expect(self, text: str) -> bytes:
        """Wait for `text`, and return what came before it."""
        while text.encode() not in self.unread:
            assert select.select([self.master], [], [], PATIENCE_S)[0], f"no {text!r} in {self.unread[-2000:]!r}"
            self.unread += os.read(self.master, 65536)
        before, _, self.unread = self.unread.partition(text.encode())
        return before


@pytest.fixture
def screen() -> Iterator[Screen]:
    screen = Screen()
    yield screen
    os.close(screen.master)
    os.close(screen.slave)


def test_interactive_shell(screen: Screen, tmp_path: Path) -> None:
    termios.tcsetwinsize(screen.slave, (31, 101))
    modes = termios.tcgetattr(screen.slave)
    with calling(cwd=tmp_path, env=os.environ | {"TERM": "vt220"}, **screen.options) as caller:
        screen.expect("mrclab-vm:")
        screen.type("echo $TERM $(stty size)\r")
        screen.expect("vt220 31 101")

        termios.tcsetwinsize(screen.slave, (40, 120))
        screen.type("until [ \"$(stty size)\" = '40 120' ]; do :; done; echo resized$?\r")
        screen.expect("resized0")

        # `cat` shows that it has the terminal by answering; a key sent sooner could reach the shell instead.
        screen.type("sh -c 'echo job$?; exec cat -n'\r")
        screen.expect("job0")
        screen.type("\x1a")
        screen.expect("Stopped")
        screen.type("fg\r")
        screen.expect("exec cat -n")
        screen.type("again\r")
        screen.expect("1\tagain")
        screen.type("\x03")
        screen.expect("mrclab-vm:")
        screen.type("echo status$?\r")
        screen.expect("status130")

        (tmp_path / "note").write_text("first")
        screen.type("cat note\r")
        screen.expect("first")
        (tmp_path / "note").write_text("edited on the host")
        screen.type("cat note\r")
        screen.expect("edited on the host")

        screen.type("exec sh -c 'seq 5000; exit 3'\r")
        screen.expect("".join(f"{n}\r\n" for n in range(1, 5001)))
        assert caller.wait(PATIENCE_S) == 3
    assert termios.tcgetattr(screen.slave) == modes


def test_sigterm_restores_the_terminal(screen: Screen, tmp_path: Path) -> None:
    modes = termios.tcgetattr(screen.slave)
    with calling("sh", "-c", "echo up; sleep 1000", cwd=tmp_path, **screen.options) as caller:
        screen.expect("up\r\n")
        assert termios.tcgetattr(screen.slave) != modes
        caller.terminate()
        assert caller.wait(PATIENCE_S) == -signal.SIGTERM
    assert termios.tcgetattr(screen.slave) == modes


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_qemu_ends_with_its_caller(number: signal.Signals, tmp_path: Path) -> None:
    # A shell starts background jobs, perhaps this test run, with SIGINT ignored.
    options = {"stdin": subprocess.DEVNULL, "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with calling("sleep", "1000", cwd=tmp_path, **options) as caller, open(qemu_of(caller), "rb") as ended:
        caller.send_signal(number)
        assert select.select([ended], [], [], 30)[0]
        assert caller.wait(PATIENCE_S) == -number


def test_missing_command_gives_127(capfd: pytest.CaptureFixture[str]) -> None:
    assert run(["no-such-program"], cpus=1, memory_mib=256, timeout_s=PATIENCE_S) == 127
    out, err = capfd.readouterr()
    assert out == ""
    assert "no-such-program: not found" in err


def test_the_kernel_survives_patching_its_own_code_while_another_processor_runs_it() -> None:
    """It does so as it boots, and whenever a feature is first used. Each write here patches the scheduler."""
    toggle = "for i in $(seq 300); do for v in 1 0; do echo $v >/proc/sys/kernel/sched_schedstats; done; done"
    script = f"(while :; do /bin/true; done) & {toggle}; kill $!"
    assert run(["sh", "-ec", script], cpus=2, timeout_s=PATIENCE_S) == 0


def test_crash_shows_the_kernel_log_and_root_is_never_shared(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir("/")
    script = f"touch {shlex.quote(str(tmp_path / 'new'))} && sync && echo c >/proc/sysrq-trigger"
    with pytest.raises(LabError, match=r"(?s)stopped before the command ended.*Kernel panic.*sysrq"):
        run(["sh", "-c", script], timeout_s=PATIENCE_S)
    assert not list(tmp_path.iterdir())


def test_timeout() -> None:
    with pytest.raises(LabError, match=r"(?s)after 0\.5 s; raise --timeout.*kernel log"):
        run(["sleep", "1000"], timeout_s=0.5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cpus": 0}, "0 CPUs"),
        ({"memory_mib": 16}, "16 MiB"),
        ({"forwards": [(9000, 70000)]}, "no port 70000"),
        ({"forwards": [(9000, 1), (9000, 2)]}, "forwarded twice"),
        ({"timeout_s": 0}, "timeout of 0 s"),
        ({"kernel_package": Path("absent.deb")}, "absent.deb: No such file"),
        ({"kernel_package": Path(__file__)}, "cannot unpack test_vm.py"),
    ],
)
def test_bad_input(options: dict[str, object], message: str) -> None:
    with pytest.raises(BadInput, match=message):
        run(["true"], **options)


@pytest.fixture
def empty_cache(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return cache_dir()


QEMU = {"qemu-system-x86_64": ""}
APT = {"apt-cache": "echo '  Depends: linux-image-1-amd64'", "apt-get": "echo 'E: 404 Not Found' >&2; exit 100"}


@pytest.mark.parametrize(
    ("programs", "message"),
    [
        ({}, "apt-get install qemu-system-x86"),
        (QEMU, "apt is not installed.*--kernel"),
        (QEMU | {"apt-cache": "exit 100"}, "knows no package linux-image-amd64.*apt-get update.*--kernel"),
        (QEMU | APT, "linux-image-1-amd64.*404.*apt-get update"),
    ],
)
def test_missing_tools_name_the_fix(
    programs: dict[str, str], message: str, empty_cache: Path, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    for name, script in programs.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(Unsupported, match=message):
        run(["true"])
    assert {path.name for path in empty_cache.glob("*")} <= {"lock"}


def test_other_processors_are_refused(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr("platform.machine", lambda: "aarch64")
    with pytest.raises(Unsupported, match=r"x86-64.*aarch64"):
        run(["true"])


def test_cache_survives_a_killed_run_and_rival_runs(empty_cache: Path) -> None:
    killed = "import os; from mrclab.vm.cache import cached; cached('thing', lambda *_: os.kill(os.getpid(), 9))"
    assert subprocess.run([sys.executable, "-c", killed]).returncode == -signal.SIGKILL
    assert not (empty_cache / "thing").exists()
    builds = []

    def build(folder: Path, _scratch: Path) -> None:
        builds.append(folder)
        (folder / "file").write_bytes(PAYLOAD)

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda _: (cached("thing", build) / "file").read_bytes(), range(8))) == {PAYLOAD}
    assert len(builds) == 1
    assert sorted(path.name for path in empty_cache.iterdir()) == ["lock", "thing"]
