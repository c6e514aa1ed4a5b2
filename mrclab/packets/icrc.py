"""The invariant CRC that ends every MRC and RoCEv2 packet."""

from zlib import crc32

ICRC_BYTES = 4


def compute_icrc(packet: bytes, udp_offset: int) -> int:
    """`packet` runs from the inner IP header to the end of the pad. The result travels least significant byte first."""
    # Whatever a switch may change on the way counts as all ones.
    masked = bytearray(packet[: udp_offset + 13])
    if masked[0] >> 4 == 6:
        masked[0] |= 0x0F
        masked[1] = masked[2] = masked[3] = masked[7] = 0xFF  # traffic class, flow label, hop limit
    else:
        masked[1] = masked[8] = masked[10] = masked[11] = 0xFF  # TOS, TTL, header checksum
    masked[-7] = masked[-6] = masked[-1] = 0xFF  # UDP checksum, BTH byte 4
    return crc32(packet[len(masked) :], crc32(b"\xff" * 8 + masked))
