"""Opens channels by host name and port.

The two programs swap their QPs' endpoints and the places of their slots through the NICs' mailboxes, which stand for
the management network that real jobs use for this. Everything after that crosses the fabric.
"""

import json
import os
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from numbers import Integral
from typing import Any, Self

from mrclab.errors import BadInput, LabError
from mrclab.lab import Lab, Nic
from mrclab.workloads.channel import ANY_NUMBER_OF_RECEIVES, ChannelEnd, RemoteSlots, Slots
from mrclab.workloads.collective import window_bytes_for
from mrclab.workloads.messages import SLOT_BYTES, Channel, ChannelClosed, TimedOut, close_all, deadline_after
from mrclab.workloads.stream import MAX_QPS

DIAL_TIMEOUT_S = 60.0
_REDIAL_S = 0.05
_SLOTS_PER_CREDIT = 8  # over all of a channel's QPs


def own_host(lab: Lab, host: str | None = None) -> str:
    """The host that is named, or else the one that `mrclab run` or `mrclab exec` started this program in."""
    if not (host := host or os.environ.get("MRCLAB_HOST")):
        raise BadInput("this program runs in no host; start it with 'mrclab run', or name one, as in host='h0'")
    return lab.layout.host(host).name


@contextmanager
def _closing_on_error(nic: Nic) -> Iterator[None]:
    try:
        yield
    except BaseException:
        nic.close()
        raise


class _HalfChannel:
    """One end's context, QPs and slots, before it knows the other's."""

    def __init__(self, lab: Lab, host: str, peer: str, qps: int, options: dict[str, Any]) -> None:
        if host == peer:
            raise BadInput(f"{host} cannot dial itself; a channel joins two hosts")
        if not isinstance(qps, int | Integral) or not 1 <= qps <= MAX_QPS:
            raise BadInput(f"a channel cannot use {qps!r} QPs; give 1 to {MAX_QPS}")
        self._lab, self._peer = lab, peer
        self.nic = lab.nic(host)
        with _closing_on_error(self.nic):
            self._qps = [lab.create_qp(self.nic, **options) for _ in range(qps)]
            for qp in self._qps:
                qp.post_recv(ANY_NUMBER_OF_RECEIVES)
            # A slot waits for its ACK while the next window leaves. The receiver has twice as many, so that a
            # credit which is queued or lost holds nobody up.
            slots = 2 * window_bytes_for(lab, [(host, peer)]) // SLOT_BYTES
            region = self.nic.register(3 * slots * SLOT_BYTES)
        self._outgoing = Slots(region, 0, slots, SLOT_BYTES)
        self._incoming = Slots(region, slots * SLOT_BYTES, 2 * slots, SLOT_BYTES)

    def describe(self) -> dict[str, Any]:
        return {"endpoints": [str(qp.endpoint) for qp in self._qps], "slots": self._incoming.for_peer()}

    def join(self, other: dict[str, Any]) -> Channel:
        """Connect to the half that gave this description. For a callback on `lab.background`."""
        for qp, endpoint in zip(self._qps, other["endpoints"], strict=True):
            self._lab.connect_qp(qp, endpoint)
        remote, batch = RemoteSlots(*other["slots"]), max(1, _SLOTS_PER_CREDIT // len(self._qps))
        end = ChannelEnd(self._qps, self._outgoing, self._incoming, remote, self._lab.now, batch)
        return Channel(self._lab, self.nic, self._peer, end)


def channel_pair(lab: Lab, near: str, far: str, qps: int = 1, **options: Any) -> tuple[Channel, Channel]:
    """Both ends, for a program that plays both hosts."""
    first = _HalfChannel(lab, near, far, qps, options)
    with _closing_on_error(first.nic):
        second = _HalfChannel(lab, far, near, qps, options)
        with _closing_on_error(second.nic):
            return lab.background.call(lambda: (first.join(second.describe()), second.join(first.describe())))


def _leave_note(lab: Lab, host: str, port: int, note: dict[str, Any]) -> bool:
    with lab.nic(host) as nic:
        return nic.leave_note(port, json.dumps(note))


def _check_port(port: int, lowest: int) -> int:
    if not isinstance(port, Integral) or not lowest <= port <= 0xFFFF:
        raise BadInput(f"a port cannot be {port!r}; give a number from {lowest} to 65535")
    return int(port)


class Listener:
    """Answers those who dial `host` and `port`, at once and in the background. `accept` hands out their channels."""

    def __init__(self, lab: Lab, host: str, port: int, options: dict[str, Any]) -> None:
        self.host = host
        self._lab, self._options = lab, options
        self._answered: deque[Channel] = deque()
        self._nic = lab.nic(host)
        try:
            lab.create_qp(self._nic, **options).destroy()  # so that a bad option is refused here
            self.port = self._nic.open_mailbox(port)
        except BaseException:
            self._nic.close()
            raise
        lab.background.call(lambda: lab.background.watch(self._nic, self._answer_all))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def accept(self, timeout_s: float | None = None) -> Channel:
        nic = self._nic
        until_s = deadline_after(self._lab, timeout_s)
        self._lab.background.run(until_s, lambda: bool(self._answered) or nic.closed or nic.failure is not None)
        if self._answered:
            return self._answered.popleft()
        if nic.closed:
            raise ChannelClosed(f"the listener on {self.host}'s port {self.port} has been closed")
        raise nic.failure or TimedOut(f"nobody dialled {self.host}'s port {self.port} in time")

    def close(self) -> None:
        """Channels that `accept` has returned stay open. Safe to repeat."""
        self._lab.background.call(self._nic.close)
        close_all(self._answered)
        self._answered.clear()

    def _answer_all(self) -> None:
        for note in self._nic.take_completions():
            request = json.loads(note.cause or "")
            try:
                self._answer(request)
            except (LabError, OSError) as error:
                with suppress(LabError, OSError):
                    _leave_note(self._lab, request["host"], request["port"], {"refusal": str(error)})

    def _answer(self, request: dict[str, Any]) -> None:
        options = {"transport": request["transport"]} | self._options
        half = _HalfChannel(self._lab, self.host, request["host"], len(request["endpoints"]), options)
        with _closing_on_error(half.nic):
            channel = half.join(request)
            if _leave_note(self._lab, request["host"], request["port"], half.describe()):
                self._answered.append(channel)
            else:  # the dialler has given up
                half.nic.close()


def listen(lab: Lab, port: int = 0, *, host: str | None = None, **options: Any) -> Listener:
    """Listen on a port, or with 0 on a free one. `options` are those of `Lab.create_qp`, for this end's QPs."""
    return Listener(lab, own_host(lab, host), _check_port(port, 0), options)


def dial(
    lab: Lab,
    peer: str,
    port: int,
    *,
    host: str | None = None,
    qps: int = 1,
    timeout_s: float | None = DIAL_TIMEOUT_S,
    **options: Any,
) -> Channel:
    """Open a channel to the listener on a port of `peer`, and wait for there to be one.

    The listener follows this end's transport and number of QPs. `options` are those of `Lab.create_qp`.
    """
    host, peer, port = own_host(lab, host), lab.layout.host(peer).name, _check_port(port, 1)
    until_s = deadline_after(lab, timeout_s)
    half = _HalfChannel(lab, host, peer, qps, options)
    with _closing_on_error(half.nic), lab.nic(host) as mailbox:
        request = half.describe() | {"host": host, "transport": options.get("transport", "mrc")}
        request["port"] = mailbox.open_mailbox(0)
        while not _leave_note(lab, peer, port, request):
            if lab.now() >= until_s:
                raise TimedOut(f"nothing listens on {peer}'s port {port}")
            lab.sleep(_REDIAL_S)
        if not (notes := mailbox.poll(max(until_s - lab.now(), _REDIAL_S))):
            raise TimedOut(f"the listener on {peer}'s port {port} did not answer in time")
        if "refusal" in (answer := json.loads(notes[0].cause or "")):
            raise LabError(f"{peer} refused the channel: {answer['refusal']}")
        return lab.background.call(lambda: half.join(answer))
