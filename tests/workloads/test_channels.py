"""Endpoints, channels and groups, in virtual time."""

import pickle
import random

import pytest

from mrclab import BadInput, ChannelClosed, Lab, LabError, QpEndpoint, TimedOut, dial, listen
from mrclab.programs.group import Address, Group
from mrclab.workloads.messages import SLOT_BYTES


@pytest.fixture
def lab():
    with Lab.up("tiny", {"hosts_per_leaf": 2}, engine="virtual") as lab:
        yield lab


def open_pair(lab, **options):
    with listen(lab, host="h2") as listener:
        return dial(lab, "h2", listener.port, host="h0", **options), listener.accept()


def test_qps_connect_by_endpoints_that_have_travelled(lab):
    with lab.nic("h0") as here, lab.nic("h2") as there:
        near, far = lab.create_qp(here), lab.create_qp(there, settings={"mpr": 2})
        assert QpEndpoint.parse(str(far.endpoint)) == far.endpoint and far.endpoint.capabilities.mpr == 2
        lab.connect_qp(near, str(far.endpoint))
        lab.connect_qp(far, pickle.loads(pickle.dumps(near.endpoint)))
        source, target = here.register(5), there.register(5)
        source.memory[:] = b"hello"
        near.post_write(source, target.address, target.key)
        assert here.poll(60)[0].ok and target.memory == b"hello"
        for endpoint, words in [
            ("{}", "not the text"),
            (str(far.endpoint).replace(str(far.qpn), "-1"), "not the text"),
            (None, "not the text"),
            (near.endpoint, "both the source and"),
            (lab.create_qp(there, transport="roce").endpoint, "is for roce"),
        ]:
            with pytest.raises(BadInput, match=words):
                lab.connect_qp(lab.create_qp(here), endpoint)


@pytest.mark.parametrize(("transport", "qps"), [("mrc", 1), ("mrc", 3), ("roce", 2)])
def test_messages_come_whole_and_in_order_through_loss(lab, transport, qps):
    rng, (near, far) = random.Random(1), open_pair(lab, transport=transport, qps=qps)
    messages = [rng.randbytes(size) for size in (0, 1, SLOT_BYTES, 5, SLOT_BYTES + 1, 0, 4097)]
    lab.fault("loss", "all", "1%")
    for message in messages:
        near.send(message)
    far.send(bytearray(b"back"))
    assert near.recv() == b"back"
    near.close()
    assert [*far] == messages
    with pytest.raises(ChannelClosed, match="h0 has closed"):
        far.send(b"late")
    with pytest.raises(ChannelClosed, match="has been closed"):
        near.recv()


def test_a_reader_holds_the_sender_back_and_its_credits_are_packets(lab):
    (near, far), sent = open_pair(lab), 0
    with pytest.raises(TimedOut, match="no room"):
        while (sent := sent + 1) < 1000:
            near.send(b"%d" % sent, timeout_s=5)
    with lab.fault("blackhole", "h2"):
        assert [far.recv() for _ in range(sent - 1)] == [b"%d" % number for number in range(1, sent)]
        with pytest.raises(TimedOut):
            far.recv(timeout_s=1)
    assert far.recv() == b"%d" % sent


def test_a_broken_fabric_is_an_error(lab):
    near, far = open_pair(lab)
    lab.fault("down", "h2")
    near.send(b"lost")
    with pytest.raises(LabError, match="QP from h0 to h2 failed: retry limit exceeded"):
        near.recv()
    near.close()
    far.close()
    with lab.nic("h0") as here, lab.nic("h2") as there:
        assert here.report().qps == there.report().qps == 0


def test_mistakes_in_listening_and_dialling(lab, monkeypatch):
    monkeypatch.delenv("MRCLAB_HOST", raising=False)
    with listen(lab, 7, host="h2", transport="mrc") as listener:
        for mistake, words in [
            (lambda: listen(lab, 7, host="h2"), "another program listens"),
            (lambda: listen(lab, 7), "runs in no host"),
            (lambda: listen(lab, "7", host="h1"), "a port cannot"),
            (lambda: listen(lab, host="h1", transprot="roce"), "did you mean 'transport'"),
            (lambda: dial(lab, "h2", 8, host="h0", timeout_s=1), "nothing listens"),
            (lambda: dial(lab, "h2", 7, host="h2"), "itself"),
            (lambda: dial(lab, "h2", 7, host="h0", transport="roce"), "h2 refused"),
            (lambda: listener.accept(1), "nobody dialled"),
            (lambda: dial(lab, "h2", 7, host="h0").send("text"), "not str"),
            (lambda: listener.accept().recv(), "wait for ever"),
        ]:
            with pytest.raises(LabError, match=words):
                mistake()
    listen(lab, 7, host="h2").close()


def join_all(lab, hosts, timeout_s):
    """Each rank joins while the one before it waits for addresses, since there is only one thread."""
    addresses, groups = [], []

    def swap(own: Address):
        addresses.append(own)
        if len(addresses) < len(hosts):
            join(len(addresses))
        return addresses

    def join(rank):
        groups.insert(0, Group.join(lab, hosts[rank], rank, swap, timeout_s))

    join(0)
    return groups


def test_a_rank_that_never_comes_fails_all_others_at_the_timeout(lab):
    groups, errors = join_all(lab, ["h0", "h1", "h2"], timeout_s=5), {}
    started_s = lab.now()
    groups[0].run("barrier", groups[0].barrier, lambda error: errors.update(first=(lab.now(), str(error))))
    lab.sleep(3)
    groups[1].run("barrier", groups[1].barrier, lambda error: errors.update(second=(lab.now(), str(error))))
    lab.sleep(3)
    assert errors["first"] == (
        pytest.approx(started_s + 5),
        "barrier failed in rank 0 (h0): the group's timeout of 5 s has passed, waiting for rank 2 (h2)",
    )
    assert "h0 has closed" in errors["second"][1]


class Bytes(bytearray):
    def load(self, start, target):
        target[:] = self[start : start + len(target)]

    def store(self, origin, start, data):
        self[start : start + len(data)] = data


def test_a_late_rank_gets_a_broadcast_whose_root_has_left(lab):
    groups, results = join_all(lab, ["h0", "h1", "h2"], timeout_s=60), []
    buffers = [Bytes(random.Random(rank).randbytes(100_001)) for rank in range(3)]
    original = bytes(buffers[0])
    for group, buffer in zip(groups, buffers, strict=True):
        group.run("broadcast", lambda g=group, b=buffer: g.broadcast(0, len(b), b), results.append)
        group.close()
    assert results == [None] * 3 and buffers == [original] * 3
