"""Learns what each port is plugged into, from LLDP frames that cross the cables."""

import os
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from mrclab.engines.kernel.namespaces import Namespaces
from mrclab.engines.lldp import ATTEMPTS, ETH_P_LLDP, lldp_frame, timeout_s
from mrclab.errors import LabError
from mrclab.model.graph import Node, Port
from mrclab.model.layout import Layout
from nic_agent.linux.sockets import carrier_mask


def discover(layout: Layout, namespaces: Namespaces) -> tuple[dict[Port, Port], set[Port]]:
    """The port that each one heard, if any, and the ports that have carrier."""
    sockets: dict[Node, socket.socket] = {}
    try:
        for node in layout.nodes.values():
            with namespaces.inside(node.name):
                sockets[node] = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(ETH_P_LLDP))
            sockets[node].setblocking(False)
        lit = {port for port in layout.ports if carrier_mask(sockets[port.node], [port.interface])}
        return _exchange(sockets, lit, timeout_s(layout.topology)), lit
    except OSError as error:
        raise LabError(f"cannot listen on every port: {error.strerror}") from None
    finally:
        with ThreadPoolExecutor(64) as pool:  # closing a packet socket waits for the kernel to quiesce
            pool.map(socket.socket.close, sockets.values())


def _exchange(sockets: dict[Node, socket.socket], lit: set[Port], wait_s: float) -> dict[Port, Port]:
    run_id = f"mrclab validate {os.urandom(4).hex()}".encode()
    unheard = {lldp_frame(port, run_id): port for port in lit}
    heard: dict[Port, Port] = {}
    for _ in range(ATTEMPTS):
        for frame, port in unheard.items():
            with suppress(OSError):  # it has just gone down
                sockets[port.node].sendto(frame, (port.interface, ETH_P_LLDP))
        time.sleep(wait_s)
        for node, listener in sockets.items():
            with suppress(BlockingIOError):
                while True:
                    frame, (interface, *_) = listener.recvfrom(256)
                    if frame in unheard and interface in node.ports:
                        heard[node.ports[interface]] = unheard.pop(frame)
        if not unheard:
            break
    return heard
