"""A write of any length, as a stream of messages through a ring of slots, so that its memory stays constant."""

import random
from typing import Any, BinaryIO

from mrclab.errors import BadInput, LabError
from mrclab.lab import Completion, Lab
from mrclab.model.configs import peer_config
from mrclab.units import parse_size
from mrclab.workloads.random_data import RandomData
from mrclab.workloads.workload import Workload

MESSAGE_BYTES = 256 * 1024
SLOTS = 64  # as much as the responder's window
MAX_QPS = 64
AHEAD_RTTS = 14  # what all the slots last on the default fabric
_POOL_SLACK = 1_000_003  # a prime: each message starts at another offset, so a slot's old content never passes
_Piece = tuple[bytes, int, int]  # what a message holds: the bytes that it is a part of, its start, and its length


def _slots_between(lab: Lab, sender: str, receiver: str, message_bytes: int) -> int:
    """Enough to go on sending through any recovery. More would only cost memory."""
    reach = peer_config(lab.layout, lab.layout.host(sender), lab.layout.host(receiver)).reach
    if reach.rate_bps is None:
        return SLOTS
    ahead_bytes = AHEAD_RTTS * max(reach.rtt_s, lab.topology.round_trip_s) * reach.rate_bps / 8
    return min(SLOTS, 2 + int(ahead_bytes / message_bytes))


class Stream(Workload):
    """Sends `size` bytes of seeded random data, or all of `source`; with neither, it goes on until it is closed.

    Messages take turns over `qps` QPs. `sink` gets the receiver's memory, in order. `options` go to `Lab.connect`.
    """

    def __init__(
        self,
        lab: Lab,
        sender: str,
        receiver: str,
        *,
        size: int | str | None = None,
        source: BinaryIO | None = None,
        sink: BinaryIO | None = None,
        qps: int = 1,
        message_bytes: int = MESSAGE_BYTES,
        seed: int | None = None,
        **options: Any,
    ) -> None:
        super().__init__(lab)
        if not 1 <= qps <= MAX_QPS:
            raise BadInput(f"a write cannot use {qps} QPs; give 1 to {MAX_QPS}")
        if not 1 <= message_bytes <= MESSAGE_BYTES:
            raise BadInput(f"a write cannot have messages of {message_bytes} bytes; give 1 to {MESSAGE_BYTES}")
        self._message_bytes = message_bytes
        size = parse_size(size) if isinstance(size, str) else size
        self.size = size
        self._left, self._source, self._sink = size, source, sink
        self._posted = self._retired = 0  # counts of messages
        self._ended = False  # everything has been posted
        self._pieces: dict[int, _Piece] = {}  # by message
        self._awaited: dict[int, int] = {}  # by message: how many of its two completions are to come
        rng = random.Random(lab.seed(seed))
        try:
            for _ in range(qps):
                self.connect(sender, receiver, seed=None if seed is None else rng.getrandbits(32), **options)
            self._slots = SLOTS if qps > 1 else _slots_between(lab, sender, receiver, message_bytes)
            ring_bytes = self._slots * message_bytes if size is None else min(size, self._slots * message_bytes)
            self.backlog_bytes = ring_bytes
            self._slot_bytes = max(1, min(ring_bytes, message_bytes))
            count = max(1, -(-ring_bytes // message_bytes))
            self._ring = self.nic(receiver).pipe.register_slots(count, self._slot_bytes)
            if source is None:
                pool_bytes = ring_bytes if ring_bytes <= message_bytes else message_bytes + _POOL_SLACK
                self._random = RandomData(self.nic(sender), pool_bytes, rng)
                self._pool = self._random.region
            else:
                self._pool = self.nic(sender).register(ring_bytes, remote_write=False)
        except BaseException:
            self.close()
            raise

    def start(self, now: float) -> None:
        self.started_s = self.finished_s = now
        self._fill()

    def on_completion(self, host: str, completion: Completion) -> None:
        number = self._retired + ((completion.immediate or 0) - self._retired) % (1 << 32)
        self._awaited[number] -= 1
        if completion.kind == "receive":  # checked at once: the data must be in place when its immediate is
            self.check(self._ring.read(number % self._slots, completion.length), *self._pieces[number])
            if self._sink is None:
                self._ring.free(number % self._slots)
        while self._awaited.get(self._retired) == 0:
            if self._sink is not None:
                self._sink.write(self._ring.read(self._retired % self._slots, self._pieces[self._retired][2]))
                self._ring.free(self._retired % self._slots)
            del self._awaited[self._retired], self._pieces[self._retired]
            self._retired += 1
        self.finished_s = max(self.finished_s, completion.time_s)
        self._fill()
        self.done = self._ended and self._retired == self._posted

    def _fill(self) -> None:
        while not self._ended and self._posted - self._retired < self._slots:
            number, slot_offset = self._posted, self._posted % self._slots * self._message_bytes
            offset, piece = self._next_piece(slot_offset)
            if number and not piece[2]:  # the one message of an empty write is sent all the same
                return
            self._pieces[number], self._awaited[number] = piece, 2
            self._posted += 1
            self.flows[number % len(self.flows)].near.post_write(
                self._pool,
                self._ring.address + slot_offset,
                self._ring.key,
                offset=offset,
                length=piece[2],
                immediate=number % (1 << 32),
            )

    def _next_piece(self, slot_offset: int) -> tuple[int, _Piece]:
        """With its offset in the sender's memory."""
        if self._source is not None:
            try:
                data = self._source.read(self._message_bytes)
            except OSError as error:
                raise LabError(f"cannot read the input: {error.strerror}") from None
            self._pool.memory[slot_offset : slot_offset + len(data)] = data
            self._ended = not data
            return slot_offset, (data, 0, len(data))
        length = self._message_bytes if self._left is None else min(self._left, self._message_bytes)
        if self._left is not None:
            self._left -= length
            self._ended = not self._left
        offset = self._posted * 104_729 % _POOL_SLACK
        return offset, (self._random.content, self._random.start + offset, length)
