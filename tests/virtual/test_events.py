"""The event queue against a sorted list, and the receive slots' borrowed memory."""

import math
import random
import subprocess
import sys

import pytest

from mrclab import Lab
from mrclab.engines.virtual.events import Event, EventQueue
from mrclab.workloads.driver import Driver
from mrclab.workloads.stream import Stream


@pytest.mark.parametrize("seed", range(12))
def test_events_come_by_time_and_then_in_order_however_they_are_spaced(seed):
    rng, queue, now = random.Random(seed), EventQueue(), 0.0
    events, expected = [Event() for _ in range(rng.choice([3, 40, 600]))], {}
    for turn in range(6000):
        if turn % 1000 == 0:
            scale, share_added = 10 ** rng.uniform(-10, 5), rng.uniform(0.4, 0.8)
        if rng.random() < share_added:
            delay = rng.choices([0, scale, scale * rng.random(), 1e4 * scale, math.inf], [2, 4, 4, 1, 0.05])[0]
            queue.add(event := rng.choice(events), now + delay)  # which moves one that is in it
            expected[event] = now + delay, turn
            continue
        first = min(expected, key=expected.get, default=None)
        assert queue.first() is first
        if first is not None and first.due_s < math.inf and rng.random() < 0.9:
            now = expected.pop(first)[0]
            queue.remove(first)
    assert queue.count == len(expected)
    assert set(queue.take_all()) == set(expected)


def test_what_an_earlier_stream_left_in_a_buffer_does_not_pass_for_a_later_ones_data():
    class Astray(Stream):
        """Its messages land in other memory than the slots that it checks."""

        def start(self, now):
            other = self.nic("h1").register(self.backlog_bytes)
            self._ring.address, self._ring.key = other.address, other.key
            super().start(now)

    with Lab.up("tiny", engine="virtual") as lab:
        verified = []
        for kind in (Stream, Astray):
            with kind(lab, "h0", "h1", size=100_000, seed=1) as stream:
                (driver := Driver(lab)).start(stream)
                driver.run()
                verified.append((stream.verified_bytes, stream.corrupt_bytes > 99_000))
        assert verified == [(100_000, False), (0, True)]


def test_a_lab_that_is_dropped_with_long_queues_is_freed_without_damage():
    """Freeing a chain of frames or of events recurses, which compiled classes must survive."""
    script = """if True:
        import gc
        from mrclab import Lab
        from mrclab.workloads.driver import Driver
        from mrclab.workloads.stream import Stream
        lab = Lab.up("lossless", {"buffer": "16MB"}, engine="virtual")
        lab.fault("pause-storm", "h0")
        (driver := Driver(lab)).start(Stream(lab, "h1", "h0", transport="roce"))
        driver.run(40 * lab.topology.round_trip_s)
        assert max(port.queue_bytes for port in lab.instruments.port_counters()) > 500_000
        del lab, driver
        gc.collect()
    """
    subprocess.run([sys.executable, "-X", "dev", "-c", script], check=True)
