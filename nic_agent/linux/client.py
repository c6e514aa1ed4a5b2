"""The application's end of the Unix socket that carries verbs."""

import itertools
import mmap
import os
import select
import socket
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from nic_agent.linux import framing, memfd
from nic_agent.transport.work import Completion
from nic_agent.verbs.pipe import P, R, Request

ANSWER_TIMEOUT_S = 60.0
CHECK_S = 0.25  # how often a wait asks whether the agent is still there to answer


class AgentWatch(Protocol):
    """Knows the process behind a socket, and so can say why it is silent."""

    def error(self, message: str) -> Exception: ...

    def gone(self) -> Exception:
        """The error for a socket that has no agent behind it."""

    def check(self) -> None:
        """Raise if waiting longer is pointless."""


@dataclass
class SharedSlots:
    """See `nic_agent.verbs.pipe.Slots`."""

    slot_bytes: int
    memory: memoryview
    address: int
    key: int

    def read(self, slot: int, length: int) -> memoryview:
        return self.memory[slot * self.slot_bytes :][:length]

    def free(self, slot: int) -> None:
        """It keeps its pages, so that the agent meets no page fault at the next message."""


class SocketPipe:
    """See `nic_agent.verbs.pipe.Pipe`."""

    def __init__(self, host: str, path: Path | str, watch: AgentWatch) -> None:
        self.completions: list[Completion] = []
        self.check = watch.check
        self._host = host
        self._watch = watch
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM)
        self._socket.setblocking(False)
        self._unread = bytearray()
        self._numbers = itertools.count(1)
        self._answers: dict[int, tuple[str | None, Any]] = {}
        try:
            self._connect(path)
        except BaseException:
            self._socket.close()
            raise

    def error(self, message: str) -> Exception:
        return self._watch.error(message)

    def fileno(self) -> int:
        return self._socket.fileno()

    def close(self) -> None:
        self._socket.close()

    def ask(self, request: Request[P, R], *arguments: P.args, **keywords: P.kwargs) -> Callable[[], R]:
        self._send((number := next(self._numbers), request.__name__, arguments))
        return lambda: self._answer(number)

    def tell(self, request: Request[P, None], *arguments: P.args, **keywords: P.kwargs) -> None:
        self._send((0, request.__name__, arguments))

    def register(self, size: int, remote_write: bool) -> tuple[memoryview, int, int]:
        fd = memfd.create(f"mrclab-{self._host}", max(size, 1))
        try:
            memory = memoryview(mmap.mmap(fd, max(size, 1)))[:size]
            self._send((number := next(self._numbers), "register", (size, remote_write)), fd)
        finally:
            os.close(fd)
        address, key = self._answer(number)
        return memory, address, key

    def register_slots(self, count: int, slot_bytes: int) -> SharedSlots:
        return SharedSlots(slot_bytes, *self.register(count * slot_bytes, remote_write=True))

    def register_constant(self, content: memoryview) -> tuple[memoryview, int, int]:
        memory, address, key = self.register(len(content), remote_write=False)
        memory[:] = content
        return memory, address, key

    def wait(self, timeout_s: float) -> None:
        deadline = time.monotonic() + timeout_s
        while not self.completions and self._ready(select.POLLIN, deadline):
            self.read()

    def read(self) -> None:
        """Take in what has come, without waiting."""
        try:
            data = self._socket.recv(1 << 18)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        if not data:
            raise self._watch.gone()
        self._unread += data
        self._take_unread()

    def _pack(self, message: object) -> bytes:
        return framing.pack(message)

    def _take_unread(self) -> None:
        for message in framing.unpack(self._unread):
            if isinstance(message, Completion):
                self.completions.append(message)
            elif message[0]:
                self._answers[message[0]] = message[1:]
            else:
                raise self.error(f"{self._host}'s NIC: {message[1]}")

    def _connect(self, path: Path | str) -> None:
        deadline = time.monotonic() + ANSWER_TIMEOUT_S
        while True:
            try:
                return self._socket.connect(str(path))
            except BlockingIOError:  # the agent has a backlog of connections to accept
                self.check()
                if time.monotonic() > deadline:
                    raise self._silent() from None
                time.sleep(0.002)
            except OSError:
                raise self._watch.gone() from None

    def _send(self, message: object, fd: int | None = None) -> None:
        data = self._pack(message)
        while data:
            try:
                sent = self._socket.send(data) if fd is None else socket.send_fds(self._socket, [data], [fd])
            except BlockingIOError:
                if not self._ready(select.POLLOUT, time.monotonic() + ANSWER_TIMEOUT_S):
                    raise self._silent() from None
                continue
            except OSError:
                raise self._watch.gone() from None
            data, fd = data[sent:], None

    def _answer(self, number: int) -> Any:
        deadline = time.monotonic() + ANSWER_TIMEOUT_S
        while number not in self._answers:
            if not self._ready(select.POLLIN, deadline):
                raise self._silent()
            self.read()
        refusal, result = self._answers.pop(number)
        if refusal is not None:
            raise self.error(f"{self._host}'s NIC: {refusal}")
        return result

    def _ready(self, event: int, deadline: float) -> bool:
        waiting = select.poll()
        waiting.register(self._socket, event)
        while not waiting.poll(1000 * min(CHECK_S, max(0, deadline - time.monotonic()))):
            if not time.monotonic() < deadline:
                return False
            self.check()
        return True

    def _silent(self) -> Exception:
        return self.error(f"{self._host}'s NIC agent has not answered for {ANSWER_TIMEOUT_S:.0f} s")
