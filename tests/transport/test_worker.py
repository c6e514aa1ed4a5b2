"""The worker's loop, on a virtual clock and with stand-ins for its NICs."""

import os
import socket
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from nic_agent.linux import memfd, worker
from nic_agent.verbs.reports import DeviceCounters

RTT_S = 0.12


class Asleep(Exception):
    pass


def fall_asleep(*arguments):
    raise Asleep


def turns_in_one_pass(monkeypatch, request_s):
    """Four busy NICs each get an event that takes `request_s`. Returns the times at which the first was served."""
    clock = SimpleNamespace(now=0.0)
    turns = []

    class BusyDevice:
        def __init__(self, config, *descriptors):
            self.nic = SimpleNamespace(config=config)
            self.service = SimpleNamespace(deliver_completions=list)
            self.descriptors = descriptors  # or they would be closed
            self.counters = DeviceCounters()
            self.wake = 0.0

        def on_link_change(self, now):
            clock.now += request_s

        def read(self, now):
            pass

        def step(self, now):
            self.wake = now + RTT_S / worker.TICKS_PER_RTT / 2
            if self.nic.config.number == 0:
                turns.append(now)

    monkeypatch.setattr(worker, "Device", BusyDevice)
    monkeypatch.setattr(worker, "NicConfig", SimpleNamespace)
    monkeypatch.setattr(worker, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(worker.Worker, "_sleep", fall_asleep)
    with ExitStack() as stack:
        gauges = stack.enter_context(os.fdopen(memfd.create("gauges", 0), "wb"))
        gauges.truncate(1)
        nics = []
        for number in range(4):
            pairs = [socket.socketpair() for _ in ("wire", "link watch", "listener")]
            far_ends = [stack.enter_context(far) for _, far in pairs]
            far_ends[1].send(b"!")
            nics.append(
                {
                    "fds": [near.detach() for near, _ in pairs],
                    "gauge_offsets": [],
                    "config": {"number": number, "rtt_s": RTT_S},
                }
            )
        with pytest.raises(Asleep):
            worker.Worker({"gauges_fd": gauges.fileno(), "gauges_bytes": 1, "nics": nics}).run()
    return turns


def test_a_busy_nic_gets_a_turn_between_long_requests(monkeypatch):
    assert turns_in_one_pass(monkeypatch, 0.01) == pytest.approx([0.01, 0.02, 0.03, 0.04])


def test_short_requests_share_one_turn(monkeypatch):
    assert turns_in_one_pass(monkeypatch, 0.0001) == pytest.approx([0.0004])
