"""`mrclab run`, and channels between real processes."""

import signal
import subprocess
from pathlib import Path

import pytest
from support import MRCLAB, mrclab, wait_for

from mrclab import Lab
from mrclab.reading.shipped import data_folder


@pytest.fixture(scope="module")
def lab():
    with Lab.up("tiny", {"link_rate": "40mbit"}, private=True) as lab:
        yield lab


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def test_ranks_get_their_variables_and_labels(lab):
    script = 'echo "$RANK/$WORLD_SIZE $(uname -n) $MASTER_ADDR $0"; printf "no newline" >&2'
    result = mrclab("run", "--hosts", "h1, h0", "--", "sh", "-c", script, "--name $x", lab=lab)
    assert sorted(result.stdout.splitlines()) == ["h0 | 1/2 h0 h1 --name $x", "h1 | 0/2 h1 h1 --name $x"]
    assert sorted(result.stderr.splitlines()) == ["h0 | no newline", "h1 | no newline"]


def test_the_first_failure_is_returned_and_stops_the_rest(lab):
    result = mrclab("run", "--grace", "0s", "sh", "-c", "[ $RANK = 1 ] && exit 7; sleep 600", lab=lab, status=7)
    assert result.stderr == "mrclab: rank 1 (h1) exited with status 7; stopped h0\n"
    assert "no such program" in mrclab("run", "--", "no-such-program", lab=lab, status=3).stderr
    assert "listed twice" in mrclab("run", "--hosts", "h0,h0", "true", lab=lab, status=2).stderr


@pytest.mark.parametrize(
    ("ending", "status", "script"),
    [
        (signal.SIGINT, 130, "trap '' TERM; setsid sleep 600 & echo $$ $!; wait"),
        (signal.SIGKILL, -9, "echo $$; exec sleep 600"),
    ],
)
def test_a_signal_leaves_no_process(lab, ending, status, script):
    with subprocess.Popen([*MRCLAB, "--name", lab.name, "run", "sh", "-c", script], stdout=subprocess.PIPE) as run:
        pids = [int(word) for _ in lab.hosts for word in run.stdout.readline().split()[2:]]
        assert pids and all(map(is_running, pids))
        run.send_signal(ending)
        assert run.wait(60) == status
    wait_for(lambda: not any(map(is_running, pids)))


def test_the_ping_pong_example(lab):
    result = mrclab("run", "--", "python", data_folder("examples") / "pingpong.py", lab=lab)
    assert [line.split(" came")[0] for line in result.stdout.splitlines()] == [f"h1 | ping {n}" for n in range(5)]


@pytest.mark.parametrize(("ending", "words"), [("pass", "h1 has closed"), ("os._exit(0)", "h1 has died")])
def test_a_peer_that_exits_is_an_error(lab, ending, words):
    program = f"""if True:
        import os, mrclab
        lab = mrclab.Lab()
        if os.environ["RANK"] == "1":
            channel = mrclab.dial(lab, "h0", 7)
            channel.send(b"last words")
            channel.recv()
            {ending}
        else:
            channel = mrclab.listen(lab, 7).accept()
            channel.send(channel.recv())
            try:
                channel.recv()
            except mrclab.LabError as error:
                print(error)
    """
    assert words in mrclab("run", "--", "python", "-c", program, lab=lab).stdout
