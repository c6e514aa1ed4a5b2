"""The LLDP frames by which ports learn what they are plugged into."""

import struct

from mrclab.model.graph import Port
from mrclab.model.topology import FRAME_BYTES, Topology

ETH_P_LLDP = 0x88CC
_NEAREST_BRIDGE = bytes.fromhex("0180c200000e")
_CHASSIS, _PORT, _TTL, _DESCRIPTION = 1, 2, 3, 6
_LOCAL_NAME, _INTERFACE_NAME = b"\x07", b"\x05"
ATTEMPTS = 30  # so that a lossy cable is still heard


def lldp_frame(port: Port, run_id: bytes) -> bytes:
    fields = (
        (_CHASSIS, _LOCAL_NAME + port.node.name.encode()),
        (_PORT, _INTERFACE_NAME + port.interface.encode()),
        (_TTL, (120).to_bytes(2)),
        (_DESCRIPTION, run_id),
        (0, b""),
    )
    header = _NEAREST_BRIDGE + bytes.fromhex(port.node.mac.replace(":", "")) + ETH_P_LLDP.to_bytes(2)
    return header + b"".join(struct.pack("!H", kind << 9 | len(value)) + value for kind, value in fields)


def timeout_s(topology: Topology) -> float:
    """How long to wait for a frame to cross one link."""
    return 0.02 + FRAME_BYTES * 8 / (topology.link_rate_bps or 1e9)
