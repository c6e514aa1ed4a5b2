"""Runs in the QEMU guest, and prints what it saw as JSON. test_seg6.py judges it."""

import json
import re
import signal
import socket
import subprocess
import time

from support import MRCLAB, wait_for
from web.serving import serving

from mrclab import Driver, Lab, write
from mrclab.engines.kernel.doctor import examine
from mrclab.model.paths import path_over
from mrclab.workloads.tcp import TcpStream
from nic_agent.codec import wire
from nic_agent.codec.packets import Framer
from nic_agent.codec.routes import packed

SLOW = {"link_rate": "500kbit", "rtt": "600ms"}
HOPS = ["p1-leaf0:h0", "p1-spine1:leaf0", "p1-leaf1:spine1", "h1:p1"]


def bytes_at_each_hop(lab):
    """One fixed write packet, as tcpdump sees it arrive at each node."""
    source, destination, leaf = (lab.layout.node(name) for name in ("h0", "h1", "p1-leaf0"))
    macs = bytes.fromhex((leaf.mac + source.mac).replace(":", ""))
    addresses = lab.address("h0"), lab.address("h1"), path_over(lab.layout, source, destination, 1, 1).address
    framer = Framer(macs, *map(packed, addresses[:2]), [packed(addresses[2])], wire.entropy_of(257), 0x123)
    body = wire.WRITE_BODY.pack(5, 0, 1, 0, 0, 4096)
    frame = framer.packet(wire.WRITE_ONLY, wire.DSCP_TRIMMABLE << 2 | wire.ECT, body, bytes(range(256)) * 16).encode()
    captures = []
    for node, interface in (hop.split(":") for hop in HOPS):
        command = ["tcpdump", "--immediate-mode", "-Z", "root", "-c", "1", "-w", "-", "-i", interface, "ip6 proto 41"]
        with lab.inside(node):
            captures.append(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE))
    for capture in captures:
        assert b"listening" in capture.stderr.readline()
    with lab.inside("h0"), socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as port:
        port.sendto(frame, ("p1", 0x86DD))
    return [capture.communicate(timeout=60)[0][40:].hex() for capture in captures]  # past the pcap headers


def probe_time_s(lab):
    host = lab.layout.host("h0")
    with lab.nic("h0") as nic:
        probes = nic.probe([(0, path_over(lab.layout, host, host, 0, 0).address)])
        while (results := nic.probe_results(probes)) == [None]:
            time.sleep(0.05)
    return results[0]


def tcp_over_a_chosen_path(lab):
    """Its error, the ports that carried it, and the routes of its own that it has left behind."""
    before = lab.port_counters()
    with TcpStream(lab, "h0", "h1", via="p1-spine0") as stream:
        driver = Driver(lab)
        driver.start(stream)
        for _ in range(300):
            if driver.run(time.monotonic() + 0.2) or stream.test.totals()[0] > 100_000:
                break
        busy = [name for name, port in lab.port_counters().items() if port.tx_bytes > before[name].tx_bytes + 100_000]
    return [stream.error, sorted(busy), shown(lab, "h0", "ip -6 route").count("mode encap")]


def forwarded(lab):
    """What comes out of `forward` in h1."""
    with lab.inside("h1"):
        server = socket.create_server(("127.0.0.1", 7000))
    command = [*MRCLAB, "forward", "h0:7000", "h1:7000", "--name", lab.name]
    with server, subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as forward:
        assert b"now reaches" in forward.stderr.readline()
        with lab.inside("h0"), socket.create_connection(("::1", 7000)) as client:
            client.sendall(b"over seg6")
        with server.accept()[0] as served:
            data = b"".join(iter(lambda: served.recv(100), b""))
        forward.send_signal(signal.SIGINT)
        return [data.decode(), forward.wait()]


def through_the_live_page(lab):
    """What h1 has placed once the page has started a write."""
    with serving(lab.name) as server:
        assert server.request("/")[0] == 200
        server.api("start", {"kind": "write", "source": "h0", "destination": "h1"})
        pattern = r'mrclab_nic_placed_bytes_total\{host="h1"\} (\S+)'

        def placed():
            return float(re.findall(pattern, server.request("/metrics")[1])[0])

        before = placed()
        return wait_for(lambda: placed() - before)


def shown(lab, node, command):
    return lab.run(node, ["sh", "-c", command]).stdout


seen = {"doctor": {finding.name: finding.ok for finding in examine()}}
with Lab.up("tiny", SLOW, dataplane="bpf") as lab:
    seen["bpf_hops"] = bytes_at_each_hop(lab)
with Lab.up("tiny", SLOW) as lab:
    seen |= {"dataplane": lab.dataplane, "seg6_hops": bytes_at_each_hop(lab)}
    seen["routes"] = {node: shown(lab, node, "ip -6 route | sort") for node in ("p1-spine1", "h1")}
    seen["write"] = vars(write(lab, "h0", "h1", 200_000))
    seen["counted"] = shown(lab, "p1-spine1", "ip -s -6 route") + shown(lab, "h1", "ip -s -6 route")

    seen["tcp"] = tcp_over_a_chosen_path(lab)
    ranks = [
        *MRCLAB,
        "run",
        "--name",
        lab.name,
        "--",
        "sh",
        "-c",
        "ping -c 1 -W 20 $MASTER_ADDR > /dev/null && echo $RANK",
    ]
    seen["run"] = subprocess.run(ranks, capture_output=True, text=True, check=True).stdout
    seen |= {"forwarded": forwarded(lab), "placed_by_the_page": through_the_live_page(lab)}

    state = "ip -br link; tc qdisc | cut -d' ' -f1-5; tc filter show dev leaf0 ingress; ip -6 route"
    seen["before"] = shown(lab, "p0-spine0", state)
    with lab.fault("delay", "p0-leaf0:spine0", "400ms"):
        seen["delayed_s"] = probe_time_s(lab)
        with lab.fault("delay", "p0-spine0", "200ms"):
            seen["twice_delayed_s"] = probe_time_s(lab)
        seen["delayed_write"] = vars(write(lab, "h0", "h1", 40_000))
    seen["after"] = shown(lab, "p0-spine0", state)

    shown(lab, "p1-spine1", "ip link del sid")
    lab.fault("down", "h1:p1")
    lab.heal()
    seen["healed_routes"] = {node: shown(lab, node, "ip -6 route | sort") for node in ("p1-spine1", "h1")}
print(json.dumps(seen))
