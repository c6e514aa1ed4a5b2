"""The kernel's TCP, driven by iperf3, over ECMP or over one chosen SRv6 path."""

import ctypes.util
import errno
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from mrclab.engines.kernel.namespaces import Namespaces
from mrclab.engines.kernel.tcp_info import LISTENING, NETLINK_SOCK_DIAG, TcpSocket, tcp_sockets
from mrclab.errors import BadInput, Unsupported
from mrclab.model.graph import Node
from mrclab.model.layout import Layout
from mrclab.model.paths import path_via

_CHILD = Path(__file__).with_name("iperf_child.py")
_START_TIMEOUT_S = 120.0


class ToolError(Unsupported):
    """iperf3 itself failed, which says nothing about the fabric."""


def check_iperf() -> None:
    if ctypes.util.find_library("iperf") is None:
        raise Unsupported("TCP traffic needs iperf3's library, which is not installed; run 'apt install iperf3'")


class Iperf:
    """See `mrclab.engines.engine.TcpTest`. With `via`, both directions take the SRv6 path over that switch."""

    def __init__(
        self,
        layout: Layout,
        namespaces: Namespaces,
        near: Node,
        far: Node,
        streams: int,
        via: Node | None,
        forwarded: bool,
    ) -> None:
        check_iperf()
        self._layout, self._namespaces, self._address = layout, namespaces, "::1" if forwarded else layout.address(far)
        self._source, self._destination, self._streams = near.name, far.name, streams
        # By the sender's port. A socket that has died keeps its last reading.
        self._sent: dict[int, TcpSocket] = {}
        self._received: dict[int, TcpSocket] = {}
        with ExitStack() as stack:
            if via is not None:
                self._steer(near, far, via, stack)
                self._steer(far, near, via, stack)
            with namespaces.inside(far.name), socket.socket(socket.AF_INET6) as probe:
                probe.bind(("::", 0))
                self.port = probe.getsockname()[1]
            self._server, self._far_diag = self._spawn("server", far.name, stack)
            self._client, self._near_diag = self._spawn("client", near.name, stack)
            self._wait_for_server()
            self._stack = stack.pop_all()

    def close(self) -> None:
        self._stack.close()

    def start(self) -> None:
        assert self._client.stdin is not None
        with suppress(BrokenPipeError):  # `ending` finds out why
            self._client.stdin.write(b"\n")

    def totals(self) -> tuple[int, int, int]:
        self._sent |= {each.port: each for each in tcp_sockets(self._near_diag) if each.peer_port == self.port}
        self._received |= {each.peer_port: each for each in tcp_sockets(self._far_diag) if each.port == self.port}
        sent = self._sent.values()
        received_bytes = sum(each.received_bytes for each in self._received.values())
        return received_bytes, sum(each.packets for each in sent), sum(each.retransmits for each in sent)

    def data_ports(self) -> list[int]:
        """The sender's port of each stream, as of the last `totals`. iperf3's control connection is left out."""
        return sorted(sorted(self._sent, key=lambda port: self._sent[port].packets)[-self._streams :])

    def _spawn(self, role: str, host: str, stack: ExitStack) -> tuple["subprocess.Popen[bytes]", socket.socket]:
        arguments = [role, self._address, str(self.port), str(self._streams)]
        with self._namespaces.inside(host):
            diag = stack.enter_context(socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, NETLINK_SOCK_DIAG))
            child = subprocess.Popen(
                [sys.executable, "-P", str(_CHILD), *arguments],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,  # Ctrl-C is for the lab, which then ends it
            )
        stack.enter_context(child)
        stack.callback(child.kill)
        return child, diag

    def _wait_for_server(self) -> None:
        deadline = time.monotonic() + _START_TIMEOUT_S
        while (LISTENING, self.port) not in [(each.state, each.port) for each in tcp_sockets(self._far_diag)]:
            if (reason := self.ending()) is not None or time.monotonic() > deadline:
                raise ToolError(f"iperf3's server does not start on {self._destination}: {reason or 'it hangs'}")
            time.sleep(0.01)

    def ending(self) -> str | None:
        """Why iperf3 has given up, if it has. Raises ToolError if either end has crashed."""
        ends = {self._destination: self._server, self._source: self._client}
        if all(child.poll() is None for child in ends.values()):
            return None
        reasons = []
        for host, child in ends.items():
            with suppress(subprocess.TimeoutExpired):  # an end that is crashing makes the other one give up first
                status = child.wait(0.1)
                assert child.stdout is not None
                said = child.stdout.read().decode(errors="replace").strip().rpartition("\n")[2]
                if status:
                    cause = signal.strsignal(-status) if status < 0 else said or f"exit status {status}"
                    raise ToolError(f"iperf3 crashed on {host} ({cause}); that is a tool error, not packet loss")
                reasons.append(said)
        return reasons[-1]

    def _steer(self, source: Node, destination: Node, switch: Node, stack: ExitStack) -> None:
        from pyroute2 import IPRoute, NetlinkError

        path = path_via(self._layout, source, destination, switch)
        route = {"dst": f"{destination.address}/128", "oif": path.ports[0].ifindex}

        def change(action: str, **more: object) -> None:
            with self._namespaces.inside(source.name), IPRoute() as netlink:
                netlink.route(action, **route, **more)

        def remove() -> None:
            with suppress(NetlinkError):  # a heal may have removed it
                change("del")

        try:
            change("add", encap={"type": "seg6", "mode": "encap", "segs": path.segments[::-1]})
        except NetlinkError as error:
            if error.code == errno.EEXIST:
                raise BadInput(f"{source.name} has a chosen path to {destination.name} already") from None
            raise Unsupported(f"the kernel refused an SRv6 route on {source.name}: {error}") from None
        stack.callback(remove)
