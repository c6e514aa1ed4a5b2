import json
import os
import pty
import re
import select
import signal
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from support import MRCLAB, mrclab, wait_for

from mrclab import Lab
from mrclab.engines.kernel import processes
from mrclab.errors import BadInput
from mrclab.mininet import FabricNet, FabricTopo
from mrclab.reading.shipped import shipped_names

pytestmark = pytest.mark.root
NAME = f"mn-{os.getpid()}"
COMMAND = ["mininet", "tiny", "--set", "link_rate=8mbit", "--name", NAME]
# What Mininet raises for the whole machine, if it is let.
LIMITS = ("fs/file-max", "kernel/pty/max", "net/core/rmem_max", "net/ipv4/neigh/default/gc_thresh1")


def limits():
    return [path.read_text() for limit in LIMITS if (path := Path("/proc/sys", limit)).exists()]


def residents(lab):
    """The processes in a lab's namespaces."""
    inside, found = lab._engine.namespaces.identities(), []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if os.readlink(process / "ns/net") in inside:
                found.append((int(process.name), processes.start_time(int(process.name)) or 0))
    return found


def assert_gone(pids):
    assert len(pids) > 10
    assert not any(processes.is_running(*each) for each in pids)
    assert not Path("/run/mrclab", NAME).exists()
    assert not list(Path("/run/netns").glob(f"{NAME}-*"))


class Terminal:
    def __init__(self, process, fd):
        self.process, self.fd, self.unread = process, fd, ""

    def expect(self, text):
        while text not in self.unread:
            assert select.select([self.fd], [], [], 90)[0], self.unread
            self.unread += os.read(self.fd, 65536).decode(errors="replace")
        seen, _, self.unread = self.unread.partition(text)
        assert "Traceback" not in seen
        return seen

    def type(self, line, until="mininet> "):
        os.write(self.fd, f"{line}\n".encode())
        return self.expect(until)


@contextmanager
def at_prompt(home):
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    environment = os.environ | {"HOME": str(home), "TERM": "dumb", "NO_COLOR": "1"}
    with subprocess.Popen(["setsid", "--ctty", *MRCLAB, *COMMAND], env=environment, **streams) as process:
        try:
            terminal = Terminal(process, ours)
            terminal.expect("mininet> ")
            yield terminal
        finally:
            process.terminate()
    os.close(ours)
    os.close(theirs)


def test_a_write_survives_a_link_taken_down_at_the_prompt_and_leaving_leaves_nothing(tmp_path):
    before = limits()
    with at_prompt(tmp_path) as terminal:
        lab = Lab(NAME)

        def packets(port):
            return lab.port_counters()[port].rx_packets

        assert "0% dropped (2/2" in terminal.type("pingall")
        # So slowed, the write cannot end before the link has been taken down and brought up.
        terminal.type("fault rate h0 1mbit")
        terminal.type("write h0 h1 --size 8MiB --json &")
        wait_for(lambda: packets("p0-spine0:leaf0") > 20)
        terminal.type("link p0-spine0 p0-leaf0 down")
        assert "p0-leaf0:spine0<->p0-spine0:leaf0 (DOWN DOWN)" in terminal.type("links")
        stopped_at, arrived = packets("p0-spine0:leaf0"), packets("h1:p0")
        wait_for(lambda: packets("h1:p0") > arrived + 20)
        assert packets("p0-spine0:leaf0") == stopped_at
        terminal.type("link p0-leaf0 p0-spine0 up")
        lab.heal("h0")
        terminal.expect("*** Done: write")
        result = json.loads("{" + terminal.expect("\n}").partition("{")[2] + "}")
        assert (result["verified"], result["bytes"]) == (True, 8 << 20)
        assert result["retransmits"] > 0
        assert packets("p0-spine0:leaf0") > stopped_at + 50

        terminal.type("h0 sleep 600 &")
        terminal.type("h1 sh -c 'echo re\"\"ady; read word; echo got-$word; exec sleep 600'", until="ready")
        terminal.type("it", until="got-it")
        os.write(terminal.fd, b"\x03")
        terminal.expect("mininet> ")
        terminal.type("fault flap p1-spine0 1s/1s &")
        wait_for(lab.faults)
        pids = residents(lab)
        terminal.type("exit", until="*** Stopped: fault flap")
        assert terminal.process.wait(60) == 0
    assert_gone(pids)
    assert limits() == before
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("ending", ["hang-up", "kill", "down"])
def test_other_endings_leave_nothing_either(tmp_path, ending):
    with at_prompt(tmp_path) as terminal:
        pids = residents(Lab(NAME))
        if ending == "down":
            mrclab("down", "--name", NAME)
            terminal.type("pingall", until="has been taken down")
        else:  # readline misses a signal that comes after it has printed the prompt, but before it sleeps
            wait_for(lambda: "(sleeping)" in Path(f"/proc/{terminal.process.pid}/status").read_text())
            terminal.process.send_signal(signal.SIGHUP if ending == "hang-up" else signal.SIGKILL)
        terminal.process.wait(60)
    if ending == "kill":
        mrclab("down", "--name", NAME)
    assert_gone(pids)


def test_piped_commands_all_run_and_the_first_failure_is_the_status(tmp_path):
    (tmp_path / "saved on windows").write_bytes(b"\xef\xbb\xbf# a comment\r\nh0 ping -c 1 h1  # why\r\n\r\n")
    lines = [
        f"source {tmp_path}/saved on windows",
        "p0-leaf0 ip -color=never -brief link show h0",
        "link h0 h1 down",
        "pingal",
        "h0 ip link set p0 down",
        "link h0 p0-leaf0 up",
        "switch p0-spine1 stop",
        "switch p0-spine1 start",
        "trace h0 h1 --plane 0 --spine 1",
        "py net.iperf(seconds=1)",
        "h1 exit",
        "h0 echo 'the # end'",
    ]
    result = mrclab(*COMMAND, input="\n".join(lines), status=2)
    for shown in (" 1 received", "h0@if10", "Delivered to h1", "the # end"):
        assert shown in result.stdout
    assert re.search(r"Results: \['[\d.]+ [kM]b/s", result.stdout)
    for complaint in ("no link joins h0 and h1", "did you mean 'pingall'", "shell of h1 has ended"):
        assert complaint in result.stderr


def test_a_drawn_fabric_whose_names_are_keywords_and_commands(tmp_path):
    (file := tmp_path / "drawn.yaml").write_text(
        "hosts: [a, ping]\nswitches: [up, dev, x]\n"
        "links: [[a, up], [a, dev], {between: [up, x], rate: 2mbit}, [dev, x], [x, ping]]"
    )
    lines = ["pingall", "a ping -c 1 ping", "up tc class show dev x", "link up x down", "links"]
    lines += ["write a ping --size 64KiB --json", "link a"]
    result = mrclab("mininet", file, "--name", NAME, input="\n".join(lines), status=2)
    for shown in ("0% dropped (2/2", " 1 received", "rate 2Mbit", "up:x<->x:up (DOWN DOWN)", '"verified": true'):
        assert shown in result.stdout
    assert "use 'mrclab exec x -- CMD'" in result.stderr and "like 'link a up down'" in result.stderr


def test_a_name_in_use_is_refused_and_that_lab_is_unharmed(tiny):
    net = FabricNet(FabricTopo("tiny"), name=tiny.name)
    with pytest.raises(BadInput, match="already up"):
        net.start()
    assert not net.values()
    assert all(tiny.agents().values())


def test_nodes_get_the_routes_of_up(tiny):
    with FabricNet(FabricTopo("tiny"), name=NAME) as net:
        for node in tiny.layout.nodes:
            routes = tiny.run(node, ["ip", "-6", "route", "show", "proto", "static"]).stdout
            assert "fcbb:bb00" in routes
            assert net[node].cmd("ip -color=never -6 route show proto static").split() == routes.split()


def test_a_missing_mnexec_is_named():
    assert "apt-get install" in mrclab(*COMMAND, env=os.environ | {"PATH": "/nowhere"}, status=3).stderr


@pytest.mark.parametrize("name", shipped_names("topologies"))
def test_every_shipped_topology_is_a_topo(name):
    topo = FabricTopo(name)
    assert topo.hosts() == [host.name for host in topo.layout.hosts]
    assert len(topo.switches()) == len(topo.layout.switches)
    assert len(topo.links()) == topo.layout.topology.link_count
