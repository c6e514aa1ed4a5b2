"""**Unlimited links.** This counts the data packets of a verified write from h0 to h7 with `link_rate=unlimited`. It
takes turns with `RELEASE`, [the earlier release](#virtual-time), and with two references. The bare loop is one Python
thread that sends and receives prebuilt frames on the same fabric, and looks at none. scapy only builds the packets.
Each figure is the median of three rounds.

The sending worker is the limit. Most of its time is the kernel's, because `sendmmsg` carries each frame through all
three switches before it returns, and compiling does not shorten that. The bare loop keeps every frame in one core's
cache, while a write hands it to another core.
"""

import argparse
import os
import socket
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.harness import in_turns, python_of, report, timed
from mrclab import Lab, write
from mrclab.model.configs import nic_config, peer_config
from nic_agent.codec import wire
from nic_agent.codec.routes import Routes
from nic_agent.linux import sockets

ROUNDS = 3
PACKETS = 100_000
SCAPY_PACKETS = 500


def prebuilt_frames(lab: Lab) -> list[tuple[int, bytes]]:
    source, destination = lab.layout.host("h0"), lab.layout.host("h7")
    routes = Routes(nic_config(lab.layout, source), peer_config(lab.layout, source, destination))
    body, payload = wire.WRITE_BODY.pack(0, 0, 0, 0, 0, wire.PMTU), os.urandom(wire.PMTU)
    packets = [routes.framer(ev, 1).packet(wire.WRITE_ONLY, 0, body, payload) for ev in routes.paths]
    return [(packet.port, packet.encode()) for packet in packets]


def bare_rate(lab: Lab) -> float:
    """One thread that sends a frame on each path, receives them all, and looks at none. No NIC is woken."""
    with lab.inside("h0"):
        ports = [socket.socket(socket.AF_PACKET, socket.SOCK_RAW) for _ in range(lab.topology.planes)]
    for plane, port in enumerate(ports):
        port.bind((f"p{plane}", 0))
    with lab.inside("h7"):
        far = sockets.open_wire(timestamps=False)
    batch = [(ports[plane].send, frame) for plane, frame in prebuilt_frames(lab)]
    started = time.monotonic()
    for _ in range(PACKETS // len(batch)):
        for send, frame in batch:
            send(frame)
        for _ in batch:
            far.recv(4608)
    rate = PACKETS / (time.monotonic() - started)
    for each in (far, *ports):
        each.close()
    return rate


def bare_rate_without_nics() -> float:
    with Lab.up("default", {"link_rate": "unlimited"}, private=True) as lab:
        for pid in set(filter(None, lab.agents().values())):
            os.kill(pid, 9)  # or they would receive every frame too, and slow the reference
        return bare_rate(lab)


def write_rate(workers: int | None = None) -> float:
    os.environ["MRCLAB_WORKERS"] = str(workers or "")
    with Lab.up("default", {"link_rate": "unlimited"}, private=True) as lab:
        return PACKETS / write(lab, "h0", "h7", PACKETS * wire.PMTU).seconds


def scapy_rate() -> float:
    from scapy.layers.inet import UDP
    from scapy.layers.inet6 import IPv6
    from scapy.layers.l2 import Ether

    from mrclab.packets.layers import BTH, METH, RETH

    payload = os.urandom(wire.PMTU)

    def build(psn: int) -> bytes:
        outer = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02") / IPv6(src="fd00::1", dst="fcbb:bb00:100::")
        inner = IPv6(src="fd00::1", dst="fd00::2") / UDP(dport=wire.UDP_PORT, chksum=0)
        return bytes(outer / inner / BTH(opcode=wire.WRITE_ONLY, psn=psn) / METH() / RETH() / payload)

    assert len(build(0)) == wire.FULL_FRAME_BYTES
    return SCAPY_PACKETS / timed(lambda: [build(psn) for psn in range(SCAPY_PACKETS)])


def release_rate(checkout: Path) -> float:
    command: list[str | Path] = [python_of(checkout), "-c", "from benchmarks.packet_rate import *; print(write_rate())"]
    return float(subprocess.run(command, cwd=checkout, check=True, stdout=subprocess.PIPE).stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", help="a checkout of another release")
    folder = parser.parse_args().folder
    runs: list[Callable[[], float]] = [write_rate, bare_rate_without_nics, scapy_rate, partial(write_rate, workers=1)]
    if folder:
        runs.append(partial(release_rate, folder.resolve()))
    ours, bare, scapy, shared, *release = in_turns(runs, ROUNDS)
    report("A verified write", f"{ours:,.0f} packets/s")
    for theirs in release:
        report("Against the release", f"{ours / theirs:.2f} times its {theirs:,.0f}", "no slower", ours >= theirs)
    report("Against the bare loop", f"{ours / bare:.0%} of its {bare:,.0f}", "60%", ours >= 0.6 * bare)
    report("Against scapy", f"{ours / scapy:.0f} times its {scapy:,.0f}", "15 times", ours >= 15 * scapy)
    report("With both NICs in one worker", f"{shared:,.0f} packets/s")


if __name__ == "__main__":
    main()
