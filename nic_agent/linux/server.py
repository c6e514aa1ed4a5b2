"""The NIC's end of the Unix socket: reads one client's requests, hands them to its session, and sends the answers."""

import mmap
import os
import random
import site
import socket
import sys
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from nic_agent.linux import framing, memfd
from nic_agent.linux.device import Device
from nic_agent.transport.work import Completion
from nic_agent.verbs.session import Session

_MAX_FDS = 8


@cache
def _open_libraries(search_path: Sequence[str]) -> None:
    """A worker starts as a bare interpreter, but a plugin may import whatever the program that loaded it could."""
    site.main()
    sys.path += [folder for folder in search_path if folder not in sys.path]


class SocketSession:
    """`on_unsent` is called whenever something is queued for the client."""

    def __init__(self, channel: socket.socket, device: Device, on_unsent: Callable[["SocketSession"], None]) -> None:
        self.channel = channel
        self.device = device
        self.session = Session(device.service, self._complete, random.SystemRandom())
        self.unsent = bytearray()
        self._on_unsent = on_unsent
        self._unread = bytearray()
        self._fds: list[int] = []
        channel.setblocking(False)

    def read(self, now: float) -> bool:
        """Serve the requests that have come. False once the client is gone, or has sent something else."""
        try:
            data, fds, _, _ = socket.recv_fds(self.channel, 1 << 16, _MAX_FDS)
            self._fds += fds
            self._unread += data
            if any([self._serve(now, *request) for request in framing.unpack(self._unread)]):  # noqa: C419 - all run
                self.flush()
        except BlockingIOError:
            return True
        except Exception:
            return False
        return bool(data)

    def flush(self) -> None:
        try:
            del self.unsent[: self.channel.send(self.unsent)]
        except BlockingIOError:
            pass
        except OSError:
            self.unsent.clear()  # the next read finds the client gone

    def close(self) -> None:
        self.session.close()
        for fd in self._fds:
            os.close(fd)
        self.channel.close()

    def _serve(self, now: float, number: int, name: str, arguments: tuple[Any, ...]) -> bool:
        """True if the client is waiting for what this queued."""
        refusal = result = None
        try:
            if name == "register":
                arguments = (self._map(arguments[0]), *arguments[1:])
            elif name == "load_plugin":
                _open_libraries(arguments[1].search_path)
            elif name == "report":
                self.device.update_counters()
            result = getattr(self.session, name)(now, *arguments)
            if name in ("probe", "probe_peer"):
                self.device.flush()  # a wait for the NIC's turn in a busy worker would count as time in the fabric
        except Exception as error:
            refusal = str(error) if isinstance(error, ValueError | OSError) else f"bad request: {error!r}"
        if answered := bool(number or refusal):
            self._queue((number, refusal, result))
        return answered

    def _map(self, size: int) -> memoryview:
        """Memory is a sealed memfd, passed along with its request."""
        if not self._fds:
            raise ValueError("the agent has no file descriptor left for more memory; register fewer regions")
        fd = self._fds.pop(0)
        try:
            if not memfd.is_sealed(fd):
                raise ValueError("the memory could shrink under the NIC; seal it")
            return memoryview(mmap.mmap(fd, max(size, 1)))[:size]
        finally:
            os.close(fd)

    def _complete(self, completion: Completion) -> None:
        self._queue(completion)

    def _queue(self, message: object) -> None:
        self.unsent += framing.pack(message)
        self._on_unsent(self)
