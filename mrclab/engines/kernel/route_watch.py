"""Records when BGP changes the leaves' routes, as their kernels announce it."""

import selectors
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from mrclab.engines.engine import next_hops_in_words
from mrclab.engines.kernel.bgp import next_hops
from mrclab.engines.kernel.namespaces import Namespaces
from mrclab.errors import LabError
from mrclab.model import addresses
from mrclab.model.graph import Node
from mrclab.model.layout import Layout

_IPV6_ROUTES = 0x400  # a netlink group
_SETTLE_S = 0.005  # FRR replaces a route by deleting it and adding it again


@contextmanager
def watching_routes(layout: Layout, namespaces: Namespaces, on_change: Callable[[str], object]) -> Iterator[None]:
    stop = threading.Event()

    def read(leaf: Node) -> dict[int, int]:
        found = next_hops(namespaces, leaf)
        return {index: found[addresses.leaf_prefix(index)] for index in range(layout.topology.leaves)}

    def watch() -> None:
        with suppress(LabError):  # the lab has been taken down, which the drill reports
            while not stop.is_set():
                if selector.select(0.1):
                    stop.wait(_SETTLE_S)
                for key, _ in selector.select(0):
                    leaf, listener = key.data
                    with suppress(OSError):
                        while listener.recv(1):
                            pass
                    before, known[leaf] = known[leaf], read(leaf)
                    if changes := {index: count for index, count in known[leaf].items() if count != before[index]}:
                        on_change(next_hops_in_words(leaf, changes))

    with ExitStack() as stack:
        selector, known = stack.enter_context(selectors.PollSelector()), {}
        for leaf in (leaf for plane in layout.leaves for leaf in plane):
            with namespaces.inside(leaf.name):
                listener = stack.enter_context(socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE))
            listener.bind((0, _IPV6_ROUTES))
            listener.setblocking(False)
            selector.register(listener, selectors.EVENT_READ, (leaf, listener))
            known[leaf] = read(leaf)
        watcher = threading.Thread(target=watch, name="mrclab routes", daemon=True)
        watcher.start()
        stack.callback(watcher.join)
        stack.callback(stop.set)
        yield
