"""Carries TCP connections between two hosts over channels, so that any program can run over MRC or RoCE.

Each connection has a channel of its own. An empty message ends one direction. A channel that ends without one is a
reset, so no program takes a stream that was cut short for a whole one.
"""

import asyncio
import os
import socket
import struct
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any, Self

from mrclab.errors import BadInput, LabError
from mrclab.lab import Lab
from mrclab.workloads.dialing import channel_pair
from mrclab.workloads.messages import SLOT_BYTES, Channel

MAX_CONNECTIONS = 100  # at once. Each takes six of a process's usual 1,024 files, and further ones wait their turn
# What closing a socket does. Each resets until both its directions have ended, so even a killed process fakes no end.
_RESET, _FINISH = struct.pack("ii", 1, 0), struct.pack("ii", 0, 0)
_CHECK_S = 0.5  # how soon it notices that the lab has gone


class Forward:
    """Until it is closed, what connects to `port` in `source` reaches `far_port` in `destination`.

    `options` are `qps` and those of `Lab.create_qp`. `on_error` hears why a connection was reset, in another thread.
    """

    def __init__(
        self,
        lab: Lab,
        source: str,
        port: int,
        destination: str,
        far_port: int,
        on_error: Callable[[str], object] = lambda cause: None,
        **options: Any,
    ) -> None:
        self.source, self.destination = lab.layout.host(source).name, lab.layout.host(destination).name
        self.connections = self.resets = self.carried_bytes = 0
        self._lab, self._far_port, self._on_error = lab, far_port, on_error
        self._open = partial(channel_pair, lab, self.source, self.destination, **options)
        if not (0 <= port <= 0xFFFF and 0 < far_port <= 0xFFFF):
            raise BadInput("a TCP port is a number from 1 to 65535")
        try:
            with lab.inside(self.source):
                listener = socket.create_server(("::", port), family=socket.AF_INET6, backlog=1024, dualstack_ipv6=True)
        except OSError as error:
            raise BadInput(f"cannot listen on {self.source}'s port {port}: {os.strerror(error.errno or 0)}") from None
        with ExitStack() as stack:
            stack.enter_context(listener)
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET)  # which its connections inherit
            for channel in self._open():  # so that a bad option is refused here
                lab.background.call(channel.abort)
            stack.pop_all()
        self.port: int = listener.getsockname()[1]
        self._loop = asyncio.new_event_loop()
        self._serving = self._loop.create_task(self._serve(listener))
        self._thread = threading.Thread(target=self._run, args=[listener], name="mrclab forward", daemon=True)
        self._thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def wait(self) -> None:
        """For ever, or until the lab is taken down, which raises."""
        while self._thread.is_alive():
            self._thread.join(_CHECK_S)
            self._lab.faults()
        self._serving.result()

    def close(self) -> None:
        """Resets the connections that are still open. Safe to repeat."""
        with suppress(RuntimeError):  # the loop has ended
            self._loop.call_soon_threadsafe(self._serving.cancel)
        self._thread.join()

    def _run(self, listener: socket.socket) -> None:
        with listener, suppress(asyncio.CancelledError, Exception):  # which `wait` raises
            self._loop.run_until_complete(self._serving)
        self._loop.close()

    async def _serve(self, listener: socket.socket) -> None:
        listener.setblocking(False)
        room = asyncio.Semaphore(MAX_CONNECTIONS)
        async with asyncio.TaskGroup() as connections:
            while await room.acquire():
                near, _ = await self._loop.sock_accept(listener)
                self.connections += 1
                connections.create_task(self._carry(near)).add_done_callback(lambda _: room.release())

    async def _carry(self, near: socket.socket) -> None:
        with ExitStack() as stack:
            sockets = [stack.enter_context(near)]
            try:
                sockets.append(stack.enter_context(await self._connect()))
                channels = self._open()
                for channel in channels:
                    stack.callback(self._lab.background.call, channel.abort)
                async with asyncio.TaskGroup() as pumps:
                    for tcp, channel in zip(sockets, channels, strict=True):
                        _End(self, self._lab, tcp, channel).start(pumps)
                for tcp in sockets:
                    tcp.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _FINISH)
            except* LabError as failures:
                self.resets += 1
                self._on_error(str(failures.exceptions[0]))
            except* OSError:  # a program has reset its connection, which is passed on
                pass

    async def _connect(self) -> socket.socket:
        """A server may listen on any of its host's addresses."""
        for address in ("::1", "127.0.0.1", self._lab.address(self.destination)):
            with ExitStack() as stack, suppress(OSError):
                with self._lab.inside(self.destination):
                    far = stack.enter_context(socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET))
                far.setblocking(False)
                far.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET)
                await self._loop.sock_connect(far, (address, self._far_port))
                stack.pop_all()
                return far
        raise LabError(f"nothing listens on {self.destination}'s port {self._far_port}")


class _End:
    """Joins a socket to a channel. It reads only what the channel has room for, and the other way round."""

    def __init__(self, forward: Forward, lab: Lab, tcp: socket.socket, channel: Channel) -> None:
        self._forward, self._call, self._tcp, self._channel = forward, lab.background.call, tcp, channel
        self._loop, self._changed, self._open_directions = asyncio.get_running_loop(), asyncio.Event(), 2
        tcp.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        channel.on_change = partial(self._loop.call_soon_threadsafe, self._wake)

    def start(self, tasks: asyncio.TaskGroup) -> None:
        for pump in (self._send(), self._receive(), self._wait(lambda: not self._open_directions)):
            tasks.create_task(pump)

    async def _send(self) -> None:
        channel, data = self._channel, b"-"
        while data:
            data = await self._loop.sock_recv(self._tcp, SLOT_BYTES)
            self._call(partial(channel.post, data))
            await self._wait(lambda: channel.sent == channel.posted)
        self._end_direction()

    async def _receive(self) -> None:
        while True:
            self._call(partial(self._channel.want, 1))
            await self._wait(lambda: bool(self._channel.inbox))
            if not (data := self._channel.inbox.popleft()):
                break
            await self._loop.sock_sendall(self._tcp, data)
            self._forward.carried_bytes += len(data)
        self._tcp.shutdown(socket.SHUT_WR)
        self._channel.wanted = 1  # nothing more comes, but an end that waits finds out if its QP has failed
        self._end_direction()

    def _end_direction(self) -> None:
        self._open_directions -= 1
        self._wake()

    def _wake(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()

    async def _wait(self, done: Callable[[], bool]) -> None:
        while not done():
            if self._channel.error is not None:
                raise self._channel.error
            await self._changed.wait()
