import bz2
import gzip
import io
import json
import lzma
import random
import struct
import subprocess
import sys

import pytest
from scapy.layers.inet import UDP
from scapy.layers.l2 import CookedLinux, CookedLinuxV2
from transport.fabric import with_class
from typer.testing import CliRunner

from mrclab.cli.app import app
from mrclab.errors import BadInput
from mrclab.packets.decode import decode, decode_frame
from mrclab.packets.explain import details, summary
from mrclab.packets.layers import BTH
from mrclab.packets.reader import CaptureReader, Record
from packets.samples import (
    CARRIERS,
    FOREIGN,
    INNER,
    SACK,
    WRITE,
    handmade_frames,
    long_path_frames,
    mutated,
    nic_frames,
    pcap_of,
)

FRAME = bytes(CARRIERS["srv6"] / WRITE)
RING = ["--topology", "ring"]
TIME_NS = 1_700_000_000_250_000_000


def read(data):
    reader = CaptureReader(io.BytesIO(data), "x")
    return list(reader), reader.warning


def classic(order, magic, tick_ns):
    header = struct.pack(f"{order}IHH8xII", magic, 2, 4, 65535, 1)
    return header + (struct.pack(f"{order}4I", 1_700_000_000, 250_000_000 // tick_ns, *[len(FRAME)] * 2) + FRAME) * 2


def pcapng(order, resolution, ticks_per_s):
    def block(kind, body):
        body += bytes(-len(body) % 4)
        size = struct.pack(f"{order}I", len(body) + 12)
        return struct.pack(f"{order}I", kind) + size + body + size

    ticks = TIME_NS * ticks_per_s // 10**9
    return (
        block(0x0A0D0D0A, struct.pack(f"{order}IHHq", 0x1A2B3C4D, 1, 0, -1))
        + block(1, struct.pack(f"{order}H2xI", 101, 0))
        + block(1, struct.pack(f"{order}H2xI HHB3x", 1, 0, 9, 1, resolution))
        + block(0xBAD, b"a block of an unknown kind")
        + block(6, struct.pack(f"{order}5I", 1, *divmod(ticks, 1 << 32), *[len(FRAME)] * 2) + FRAME)
    )


FILES = {
    "little, µs": classic("<", 0xA1B2C3D4, 1000),
    "big, µs": classic(">", 0xA1B2C3D4, 1000),
    "big, ns": classic(">", 0xA1B23C4D, 1),
    "two sections": pcapng("<", 9, 10**9) + pcapng(">", 0x80 | 10, 1024),
}


@pytest.mark.parametrize("pack", [bytes, gzip.compress, bz2.compress, lzma.compress])
@pytest.mark.parametrize("name", FILES)
def test_file_formats(name, pack):
    assert read(pack(FILES[name])) == ([Record(FRAME, len(FRAME), 1, TIME_NS)] * 2, None)


@pytest.mark.parametrize("name", FILES)
def test_a_cut_file_gives_what_it_holds(name):
    assert read(FILES[name][:-9]) == ([Record(FRAME, len(FRAME), 1, TIME_NS)], "x is cut short after packet 1")


def test_a_cut_gzip_file_gives_what_it_holds():
    records, warning = read(gzip.compress(pcap_of(handmade_frames()))[:-8])
    assert [record.frame for record in records] == handmade_frames() and "cut short" in warning


@pytest.mark.parametrize(("data", "cause"), [(b"", "empty"), (b"hello", "68 65"), (b"\x28\xb5\x2f\xfd", "zstd")])
def test_other_files_are_refused(data, cause):
    with pytest.raises(BadInput, match=cause):
        read(data)


@pytest.mark.parametrize("carrier", CARRIERS)
def test_every_carrier_and_the_icrc(carrier):
    frame = bytes(CARRIERS[carrier] / WRITE)
    packet = decode_frame(frame + b"FCS!")
    expected = {"opcode": 0xCA, "dqp": 9, "psn": 5, "msn": 3, "va": 1 << 40, "payload_length": 301, "icrc_ok": True}
    assert {key: packet[key] for key in expected} == expected
    assert decode_frame(frame[:-9] + b"y" + frame[-8:])["icrc_ok"] is False


@pytest.mark.parametrize(
    ("link_type", "header"),
    [
        (113, bytes(CookedLinux(proto=0x86DD))),
        (276, bytes(CookedLinuxV2(proto=0x86DD))),
        (101, b""),
        (0, b"\x1c\0\0\0"),
    ],
)
def test_link_types(link_type, header):
    assert decode_frame(header + bytes(INNER / UDP() / WRITE), link_type)["icrc_ok"] is True


@pytest.mark.parametrize("name", FOREIGN)
def test_foreign_packets_are_named(name):
    packet = decode_frame(bytes(FOREIGN[name]))
    assert (packet["protocol"], packet["name"], packet["icrc_ok"], packet["cut"]) == ("foreign", name, None, False)


def test_unknown_opcode_and_short_packet():
    unknown = decode_frame(bytes(CARRIERS["ipv6"] / BTH(opcode=0xF0, psn=3)))
    assert (unknown["protocol"], unknown["psn"], unknown["icrc_ok"]) == ("unknown", 3, True)
    assert "36 bytes too short" in summary(decode_frame(bytes(CARRIERS["ipv6"] / BTH(opcode=0xDC))))


def test_trims_are_told_from_cuts():
    def state(packet):
        return packet["trimmed"], packet["cut"], packet["icrc_ok"], packet["psn"], packet.get("r_key")

    assert state(decode_frame(with_class(FRAME[:128], 44 << 2))) == (True, False, None, 5, None)
    assert state(decode_frame(with_class(FRAME, 44 << 2))) == (True, False, True, 5, 7)
    assert state(decode(Record(FRAME[:200], len(FRAME), 1))) == (False, True, None, 5, 7)
    theirs = Record(with_class(FRAME[:256], 12 << 2), 256, 1)
    assert "--trim-dscp 12" in summary(decode(theirs))
    assert state(decode(theirs, trim_dscps=[12])) == (True, False, None, 5, 7)
    assert not decode_frame(with_class(bytes(CARRIERS["srv6"] / SACK), 46 << 2))["trimmed"]


def test_a_sack_is_explained_across_the_psn_wrap():
    packet = decode_frame(bytes(CARRIERS["srv6"] / SACK))
    assert packet["sacked"] == [[0, 1], [3, 3]]
    text = "\n".join(details(packet))
    for words in ("3401 p3-spine1", "trimmable", "answers PSN 16777212", "from PSN 16777214: #.##.#..", "correct"):
        assert words in text


def test_a_long_path_is_read_from_the_address_and_the_srh_even_in_a_stub():
    for switch, in_address, in_srh in (("r3", 4, 3), ("r7", 3, 0)):
        packets = [*map(decode_frame, long_path_frames()[switch])]
        assert {(True, None), (False, True)} <= {(packet["trimmed"], packet["icrc_ok"]) for packet in packets}
        for packet in packets:
            usids, srh = packet["outer"]["usids"], packet["outer"]["srh"]
            assert (len(usids), len(srh["usids"]), packet["cut"], packet["notes"]) == (in_address, in_srh, False, [])
            assert [*usids, *srh["usids"]] == [*(f"060{number}" for number in range(int(switch[1]), 9)), "0802"]
            assert "psn" in packet and ("603:604:605:606::,fcbb:bb00:607:608:802:: " in summary(packet)) == bool(in_srh)


def test_cores_and_drawn_switches_are_named(tmp_path):
    (file := tmp_path / "a.pcap").write_bytes(pcap_of([bytes(CARRIERS["long"] / WRITE)]))
    plain, named = (CliRunner().invoke(app, ["decode", str(file), "-v", *more]).stdout for more in ([], RING))
    assert "0501 p0-core1 (next, once" in plain and "0607 switch 7" in plain
    assert "0607 r7" in named and "0802 the port to b:p0" in named


def test_command(tmp_path):
    file = tmp_path / "a.pcap"
    file.write_bytes(pcap_of([FRAME, bytes(FOREIGN["ARP"]), bytes(INNER / UDP(dport=9) / WRITE), FRAME])[:-1])
    command = [sys.executable, "-m", "mrclab", "decode", "-", "--json"]
    piped = subprocess.run(command, input=gzip.compress(file.read_bytes()), capture_output=True, check=True)
    assert [packet["icrc_ok"] for packet in json.loads(piped.stdout)["packets"]] == [True, None, None]
    assert b"cut short after packet 3" in piped.stderr
    lines = CliRunner().invoke(app, ["decode", str(file), "-c", "2"]).stdout.splitlines()
    assert len(lines) == 2 and "Write Only dqp=9 psn=5" in lines[0] and "0.000001  ARP [foreign]" in lines[1]
    file.write_bytes(pcap_of([bytes(INNER / UDP(dport=9) / WRITE)], link_type=101))
    assert "r_key=0x7" in CliRunner().invoke(app, ["decode", str(file), "-v", "--port", "9"]).stdout
    file.write_bytes(pcap_of([]))
    assert json.loads(CliRunner().invoke(app, ["decode", str(file), "--json"]).stdout)["packets"] == []


@pytest.mark.parametrize("seed", [1])
def test_no_frame_is_fatal_and_no_changed_packet_passes_the_icrc(seed):
    rng = random.Random(seed)
    frames = nic_frames() + handmade_frames() + [bytes(packet) for packet in FOREIGN.values()]
    for _ in range(3000):
        original = rng.choice(frames)
        frame = mutated(original, rng, 190)
        packet = decode(Record(frame, rng.choice((len(frame), len(original))), rng.choice((1,) * 20 + (101, 113, 276))))
        assert json.dumps(packet) and "\n" not in summary(packet) and list(details(packet))
        if packet["icrc_ok"]:
            before = decode_frame(original)
            for key in ("source", "opcode", "dqp", "psn", "va", "sack_bitmap", "udp_length"):
                assert packet.get(key) == before.get(key)


@pytest.mark.parametrize("seed", [1])
def test_no_file_is_fatal(seed):
    rng = random.Random(seed)
    files = [pack(data) for data in FILES.values() for pack in (bytes, gzip.compress, bz2.compress, lzma.compress)]
    outcomes = set()
    for _ in range(1500):
        try:
            records, warning = read(mutated(rng.choice(files), rng, rng.choice((150, 2000))))
        except BadInput:
            outcomes.add("refused")
            continue
        outcomes.add("warned" if warning else "read")
        assert all(summary(decode(record)) for record in records)
    assert outcomes == {"refused", "warned", "read"}
