"""The decoder, the dissector and the layers, on a real lab."""

import socket
import subprocess

from scapy.layers.l2 import Ether
from support import mrclab

from mrclab.packets.decode import decode_frame
from mrclab.packets.layers import ev_probe
from packets.tshark import assert_agrees_with_decoder

ETH_P_ALL = 3
PACKETS = 100


def test_a_tcpdump_capture_of_a_write(tiny, tmp_path):
    file = tmp_path / "h1.pcap"
    command = ["tcpdump", "-i", "any", "-Z", "root", "-c", str(PACKETS), "-w", "-", "ip6 proto 41"]
    with tiny.inside("h1"), file.open("wb") as output:
        tcpdump = subprocess.Popen(command, stdout=output, stderr=subprocess.PIPE, text=True)
    with tcpdump:
        try:
            assert any("listening" in line for line in tcpdump.stderr)
            mrclab("write", "h0", "h1", "--size", "512KiB", lab=tiny)
            assert tcpdump.wait(60) == 0
        finally:
            tcpdump.kill()
    packets = assert_agrees_with_decoder(file.read_bytes())
    assert len(packets) == PACKETS and {"Write Middle", "SACK"} <= {packet["name"] for packet in packets}
    assert all(packet["icrc_ok"] or packet["trimmed"] for packet in packets)
    arrived = [packet for packet in packets if packet["destination"] == tiny.address("h1")]
    assert {usid for packet in arrived for usid in packet["outer"]["usids"]} == {"0800", "1800"}


def test_a_probe_built_by_hand_crosses_the_fabric_and_comes_back(tiny):
    h0 = tiny.address("h0")
    ether = Ether(src=tiny.layout.node("h0").mac, dst=tiny.layout.node("p1-leaf0").mac)
    with tiny.inside("h0"):
        port = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
    with port:
        port.bind(("p1", ETH_P_ALL))
        port.settimeout(30)
        port.send(bytes(ether / ev_probe(h0, h0, [0x1100, 0x1401, 0x1100, 0x1800], request_id=54321)))
        frames = (decode_frame(port.recv(65536)) for _ in range(1000))
        probe = next(packet for packet in frames if packet.get("request_id") == 54321)
    assert (probe["outer"]["usids"], probe["outer"]["hop_limit"] < 64, probe["icrc_ok"]) == (["1800"], True, True)
