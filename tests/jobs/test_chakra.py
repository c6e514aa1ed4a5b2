"""Chakra traces, which these tests write byte by byte from the schema's numbers."""

import gzip
import random

import pytest

from mrclab import BadInput
from mrclab.drills import load_drill, run_drill

FABRIC = {"planes": 2, "leaves": 2, "spines": 2, "hosts_per_leaf": 2, "link_rate": "100gbit"}
MIB = 1 << 20


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def node(number, kind, after=(), micros=0, **attributes):
    values = ((key, field(29, v.encode()) if isinstance(v, str) else field(9, v)) for key, v in attributes.items())
    listed = [field(10, field(1, key.encode()) + value) for key, value in values]
    return b"".join([field(1, number), field(3, kind), *(field(5, each) for each in after), field(7, micros), *listed])


def collective(number, kind=0, after=(), **more):
    return node(number, 7, after, comm_type=kind, comm_size=MIB, **more)


def send(number, to, after=()):
    return node(number, 5, after, comm_dst=to, comm_size=MIB)


def receive(number, source, after=()):
    return node(number, 6, after, comm_src=source, comm_size=MIB)


def trace(folder, *ranks, pack=bytes, **keys):
    for rank, nodes in enumerate(ranks):
        data = b"".join(varint(len(each)) + each for each in (field(1, b"1.0"), *nodes))
        (folder / f"t.{rank}.et").write_bytes(pack(data))
    return {"topology": FABRIC, "duration": "10ms", "end_early": True, "traffic": [{"chakra": f"{folder}/t"} | keys]}


@pytest.mark.parametrize("kind", range(10))
def test_each_collective_takes_as_long_with_rates_as_with_packets(tmp_path, kind):
    drill = trace(tmp_path, *[[node(0, 4, micros=500), collective(1, kind, [0])]] * 4, pack=gzip.compress)
    model, packets = (run_drill(drill, engine=engine) for engine in ("flow", "virtual"))
    (ours,), (theirs,) = (each.series.traffic[0].steps for each in (model, packets))
    assert (model.verdict, packets.verdict) == ("pass", "pass")
    assert ours.parts["compute"] == pytest.approx(500e-6)
    assert ours.seconds == pytest.approx(theirs.seconds / packets.slowdown, rel=0.05)


def test_a_receive_waits_for_its_send(tmp_path):
    drill = trace(tmp_path, [node(0, 4, micros=900), send(1, 1, [0])], [receive(0, 0), node(1, 4, [0], 700)])
    (step,) = run_drill(drill, engine="flow").series.traffic[0].steps
    assert step.seconds == pytest.approx(1600e-6 + 8 * MIB / 200e9, rel=0.02)


@pytest.mark.parametrize(
    ("ranks", "words"),
    [
        ([[collective(3)], [node(3, 7, comm_type=0)]], "rank 1, node 3: it has no comm_size"),
        ([[node(4, 5, comm_size=1)], []], "rank 0, node 4: it has no comm_dst"),
        ([[send(1, 7)], []], "its peer is rank 7"),
        ([[], [receive(2, 0)]], "rank 1, node 2: it would deadlock"),
        ([[receive(0, 1), send(1, 1, [0])], [receive(0, 0), send(1, 0, [0])]], r"rank \d, node \d: it would deadlock"),
        ([[collective(0)], [collective(0, 6)]], "rank 1, node 0: it would deadlock"),
        ([[collective(0)], [node(0, 4, micros=1)]], "rank 1 never joins"),
        ([[collective(0, pg_name="5")]] * 2, "nothing lists the ranks of its group"),
        ([[collective(0, after=[9])]] * 2, "waits for node 9"),
        ([[collective(0)]], "set ranks"),
    ],
)
def test_a_trace_that_cannot_run_is_refused_with_the_rank_and_the_node(tmp_path, ranks, words):
    with pytest.raises(BadInput, match=words):
        load_drill(trace(tmp_path, *ranks))


@pytest.mark.parametrize("seed", range(40))
def test_a_damaged_file_loads_or_is_refused(tmp_path, seed):
    rng = random.Random(seed)
    drill = trace(tmp_path, *[[node(0, 4, micros=5), collective(1, after=[0]), collective(2, 6, [1])]] * 2)
    data = bytearray((path := tmp_path / "t.1.et").read_bytes())
    data[rng.randrange(len(data))] = rng.randrange(256)
    path.write_bytes(data[: rng.choice((len(data), rng.randrange(len(data))))])
    try:
        outcome = load_drill(drill).trainings["chakra"].work.summary
    except BadInput as error:
        outcome = str(error)
    assert any(words in outcome for words in ("on 2 GPUs", "t.1.et", "node"))
