"""The tc program's two structs, as the compiler laid them out, against the Python that reads and writes them."""

import mmap
import os
import struct
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

from nic_agent.linux import device, memfd
from switch_agent import libbpf, pfc
from switch_agent.config import Impairment, Lossless, Match, NodeConfig, PortConfig, Queue
from switch_agent.datapath import Datapath
from tools import tc_program

PORTS, PORT = 3, 1
BTF_MAGIC = b"\x9f\xeb\x01\x00\x18\x00\x00\x00"  # with version 1, and a header of 24 bytes
INT, ARRAY, STRUCT, UNION, ENUM, TYPEDEF, FUNC_PROTO, VAR, DATASEC = 1, 3, 4, 5, 6, 8, 13, 14, 15
# What follows a type's first 12 bytes: so many bytes, or so many for each member.
FIXED_BYTES, MEMBER_BYTES = {INT: 4, ARRAY: 12, VAR: 4}, {STRUCT: 12, UNION: 12, ENUM: 8, FUNC_PROTO: 8, DATASEC: 12}


def compiled_struct(wanted):
    """Return a struct's size and each member's offset and size, from the type information (BTF) in the object."""
    data = Path(libbpf.OBJECT).read_bytes()
    start = data.index(BTF_MAGIC) + 24
    types_at, types_bytes, strings_at, _ = struct.unpack_from("<4I", data, start - 16)

    def text(offset):
        return data[start + strings_at + offset :].partition(b"\0")[0].decode()

    types, at = [None], start + types_at
    while at < start + types_at + types_bytes:
        name, count, kind, size_or_type = struct.unpack_from("<IHxBI", data, at)
        end = at + 12 + FIXED_BYTES.get(kind, 0) + count * MEMBER_BYTES.get(kind, 0)
        types.append((text(name), kind, size_or_type, data[at + 12 : end]))
        at = end

    def size_of(number):
        _, kind, size_or_type, _ = types[number]
        if kind == ARRAY:
            element, _, count = struct.unpack("<3I", types[number][3])
            return count * size_of(element)
        return size_of(size_or_type) if kind == TYPEDEF else size_or_type

    ((size, members),) = [(size, rest) for name, kind, size, rest in types[1:] if (name, kind) == (wanted, STRUCT)]
    return size, {text(name): (bit // 8, size_of(kind)) for name, kind, bit in struct.iter_unpack("<3I", members)}


class Map:
    """Memory in the place of a BPF map, in which one port's entry is read and written as the C code would."""

    def __init__(self, name):
        self.size, self.members = compiled_struct(name)
        self.fd = memfd.create(name, PORTS * self.size)
        self.memory = mmap.mmap(self.fd, 0)

    def _place(self, member):
        offset, size = self.members[member]
        return slice(PORT * self.size + offset, PORT * self.size + offset + size)

    def read(self):
        return {member: int.from_bytes(self.memory[self._place(member)], sys.byteorder) for member in self.members}

    def write(self, values):
        for member, value in values.items():
            self.memory[self._place(member)] = value.to_bytes(self.members[member][1], sys.byteorder)


@pytest.fixture
def maps():
    config, counters = Map("config"), Map("counters")
    with closing(Datapath([config.fd, counters.fd, os.dup(config.fd), os.dup(config.fd)], PORTS)) as datapath:
        yield config, counters, datapath


def test_the_object_in_git_is_what_its_source_compiles_to():
    if Path(libbpf.OBJECT).read_bytes() != tc_program.compiled():
        pytest.fail("port.bpf.o is out of date; run python -m tools.tc_program")


def test_each_setting_lands_in_its_member(maps):
    config, _, datapath = maps
    queue = Queue(8e6, 5000, trimming=True, ecn_bytes=(1000, 4000), resend_reserve=False)
    lossless = Lossless(8e6, 900_000, 7000, 0.01, 1.0, mark_chance=0.25, storms=True)
    matched = ((Match(5, 9, data=False), Impairment(transit_loss=1 / 2)),) * 2
    impairment = Impairment(loss=1 / 2, transit_loss=1 / 4, corrupt=1 / 8, matched=matched)
    size, members = compiled_struct("match")
    match = {"least_bytes": 5, "most_bytes": 9, "data": 0, "control": 1, "chances": 1 << 64 + 31}
    port = PortConfig(PORT, 2, "p0", 9, "", "", queue, impairment=impairment, lossless=lossless, udp_port=4800)
    datapath.configure(NodeConfig("r1", "", (port,), (), shifted_usid=0x601, hash_salt=77), port)
    assert config.read() == {
        "peer": 2,
        "flags": 4 | 8 | 16 | 64 | 128,
        "udp_port": 4800,
        "usid": 0x601,
        "salt": 77,
        "limit": 5000,
        "ecn_min": 1000,
        "ecn_max": 4000,
        "ps_per_byte": 1_000_000,
        "stall_ns": 67_600_000,
        "trimmable": 26,
        "resent": 34,
        "trimmed": 44,
        "trimmed_last_hop": 46,
        "loss": 1 << 31,
        "transit_loss": 1 << 30,
        "corrupt": 1 << 29,
        "most_held": pfc.most_held_bytes(lossless),
        "mark_percent": 25,
        "matches": sum(value << 8 * (at + members[key][0]) for key, value in match.items() for at in (0, size)),
    }
    assert datapath.buffered(PORT).storms


def test_each_counter_is_read_from_its_member(maps):
    _, counters, datapath = maps
    values = {member: 1000 + place for place, member in enumerate(counters.members)}
    values |= {"enqueued": 900, "drained": 200, "stale_at": 1 << 63, "held": 500, "written_off": 100}
    counters.write(values)
    expected = values | {"queue_bytes": 700, "held_bytes": 400, "queue_peak_bytes": values["queue_peak"]}
    found = datapath.counters()[PORT]._asdict()
    assert found == {name: expected[name] for name in found}
    assert datapath.buffered(PORT) == (700, 400, False)
    assert device._GAUGE.unpack_from(counters.memory, datapath.gauge_offset(PORT)) == (900, 200, 1 << 63)


def test_writes_to_the_counters_change_their_own_members_alone(maps):
    _, counters, datapath = maps
    counters.write(before := {member: 1000 + place for place, member in enumerate(counters.members)})
    now_ns = time.monotonic_ns()
    datapath.empty_queue(PORT)
    datapath.exempt_queue(PORT, 1)
    datapath.note_pauses(PORT, 7, True, 11, 12, 13, 14, 15)
    changed = {member: value for member, value in counters.read().items() if value != before[member]}
    assert changed.pop("stale_at") > now_ns
    assert changed == {
        "drained": before["enqueued"],
        "backlogged_at": 0,
        "written_off": 7,
        "discards": 1,
        "pauses_sent": 11,
        "pauses_received": 12,
        "paused_ns": 13,
        "watchdog_trips": 14,
        "pause_lag_ns": 15,
    }
