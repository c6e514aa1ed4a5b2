"""What set-ups and checks need besides `Lab`: a shell in a node, hidden faults, and the packets on a link."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from mrclab.errors import BadInput, LabError
from mrclab.lab import Lab
from mrclab.packets.decode import decode, decode_frame
from mrclab.packets.reader import CaptureReader

Packet = dict[str, Any]  # as `mrclab decode --json` prints one
_PURPOSE = "a lesson"
_RECORDER_START_S = 600.0  # Python starts slowly in an emulated guest on a busy machine
_KEPT_FRAMES = 32
_RECORDER_LIMITS = ("--snap", "256", "--count", "100000")  # the lab's folder is in memory


def shell(lab: Lab, node: str, script: str) -> str:
    """Run shell commands in a node, and return what they print. The first one that fails is an error."""
    result = lab.run(node, ["sh", "-e", "-c", script])
    if result.returncode:
        raise BadInput(f"a command in {node} ended with status {result.returncode}: {' '.join(result.stderr.split())}")
    return result.stdout


def attach_tenant(lab: Lab, host: str, switch: str, vrf: str, table: int, subnet: str) -> None:
    """Put a host's port on its switch into a new VRF. With `10.0.1` the host is 10.0.1.1, and its gateway .254."""
    shell(lab, host, f"ip address add {subnet}.1/24 dev p0; ip route add default via {subnet}.254")
    script = f"""
        for each in /proc/sys/net/ipv4/conf/*/rp_filter; do echo 0 >$each; done  # it was copied from the machine's
        ip link add {vrf} up type vrf table {table}
        ip link set {host} master {vrf}
        ip address add {subnet}.254/24 dev {host}
        echo 1 >/proc/sys/net/ipv4/ip_forward
        echo 1 >/proc/sys/net/vrf/strict_mode"""
    shell(lab, switch, script)


def hide_faults(lab: Lab) -> None:
    """Take the lab's faults off its list. They stay in force, as real ones would, until a `heal`."""
    lab.linux(_PURPOSE).unlist_faults()


@contextmanager
def watching(lab: Lab, *links: str) -> Iterator[dict[str, list[Packet]]]:
    """Give a list for each link, which holds the link's packets once the block has ended.

    A packet's `outgoing` says whether it was leaving the end that is named.
    """
    packets: dict[str, list[Packet]] = {link: [] for link in links}
    with ExitStack() as stack:
        taps = {link: stack.enter_context(lab.tap(link)) for link in packets}
        yield packets
        for link, tap in taps.items():
            packets[link] += [decode_frame(seen.frame) | {"outgoing": seen.outgoing} for seen in tap.read()]


def record(lab: Lab, *links: str) -> None:
    """Record links from now until the lab is taken down, so that a check can judge what the student has sent."""
    recorders = {}
    for link in links:
        file = _recording(lab, link)
        file.unlink(missing_ok=True)  # an earlier recorder would write into the new one
        command = [sys.executable, "-P", "-m", "mrclab", "capture", link, "--name", lab.name, "-w", "-"]
        recorders[link] = lab.linux(_PURPOSE).start(lab.layout.port(link).node, [*command, *_RECORDER_LIMITS], file)
    deadline = lab.now() + _RECORDER_START_S
    for link, recorder in recorders.items():
        while not _recording(lab, link).stat().st_size:
            if recorder.poll() is not None or lab.now() > deadline:
                raise LabError(f"cannot record {link} for the lesson's check")
            lab.sleep(0.02)


def recorded(lab: Lab, link: str) -> list[Packet]:
    """The packets that have crossed a link, in either direction, since `record`."""
    if not _recording(lab, link).exists():
        raise BadInput(f"{link} is not being recorded; call record() in set_up()")
    with _recording(lab, link).open("rb") as file:
        return [decode(each) for each in CaptureReader(file, link)]


def sent_by_hand(lab: Lab) -> dict[str, list[bytes]]:
    """The last UDP frames that went into each recorded link from its named end, but for the NIC's own."""
    found = {}
    for port in (port for port in lab.layout.ports if _recording(lab, port.name).exists()):
        with _recording(lab, port.name).open("rb") as file:
            own = (each for each in CaptureReader(file, port.name) if each.frame[6:12].hex(":") == port.node.mac)
            by_hand = (
                each for each in own if decode(each).get("destination_port") not in (None, lab.topology.udp_port)
            )
            if frames := [each.frame.ljust(each.length, b"\0") for each in by_hand][-_KEPT_FRAMES:]:
                found[port.name] = frames
    return found


def send_again(lab: Lab, link: str, frames: Sequence[bytes]) -> None:
    """Return once they have been recorded, and have had the time to cross the fabric."""
    for frame in frames[-_KEPT_FRAMES:]:
        lab.instruments.send_frame(lab.layout.port(link), frame)
    deadline = lab.now() + _RECORDER_START_S / 10
    while len(sent_by_hand(lab).get(link, ())) < len(frames[-_KEPT_FRAMES:]) and lab.now() < deadline:
        lab.sleep("1rtt")
    lab.sleep("4rtt")


def restart_frr(lab: Lab, node: str, **configs: str) -> None:
    """Start FRR's daemons afresh in a node, each with its configuration, as in `zebra="", bgpd=text`."""
    lab.linux(_PURPOSE).restart_frr(lab.layout.node(node), configs)


def _recording(lab: Lab, link: str) -> Path:
    return lab.linux(_PURPOSE).folder / f"lesson-{lab.layout.port(link).name.replace(':', '-')}.pcap"
