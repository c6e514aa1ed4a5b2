"""What plain Mininet takes for a fabric's nodes and shaped links, with no routes: the yardstick for `up` and `down`."""

import time

from mininet.link import TCLink
from mininet.net import Mininet

from mrclab.mininet.network import machine_limits_untouched
from mrclab.model.layout import Layout
from mrclab.model.topology import Topology


def time_mininet(topology: Topology) -> tuple[float, float]:
    """Seconds to build, and seconds to stop. Switches are plain hosts too: namespaces, with no Open vSwitch."""
    layout = Layout(topology)
    shaping = {} if topology.link_rate_bps is None else {"cls": TCLink, "bw": topology.link_rate_bps / 1e6}
    started = time.monotonic()
    with machine_limits_untouched():
        net = Mininet(controller=None)
    try:
        # Short names, as Mininet makes interfaces' names from them, and the kernel allows 15 characters.
        nodes = {node: net.addHost(f"n{number}", ip=None) for number, node in enumerate(layout.nodes.values())}
        for link in layout.links:
            net.addLink(nodes[link.lower.node], nodes[link.upper.node], **shaping)
        net.start()
        built = time.monotonic()
    finally:
        net.stop()
    return built - started, time.monotonic() - built
