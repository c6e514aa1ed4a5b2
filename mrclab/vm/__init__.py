"""Runs a command as root in a QEMU guest on a stock Debian kernel, which has SRv6 and netem."""

from mrclab.vm.host import run

__all__ = ["run"]
