"""Boots a guest, on any root folder, and sees its command through."""

import os
import sys
from pathlib import Path

from mrclab.errors import BadInput
from mrclab.vm import qemu, scripts, terminal
from mrclab.vm.busybox import find_busybox
from mrclab.vm.guest import Guest
from mrclab.vm.initramfs import build_initramfs
from mrclab.vm.kernel import find_kernel
from mrclab.vm.relay import Relay


def launch(guest: Guest, *, timeout_s: float | None = None, kernel_package: Path | None = None) -> int:
    """Run the guest's command on this process's standard streams, and return its exit status."""
    if timeout_s is not None and not timeout_s > 0:
        raise BadInput(f"a timeout of {timeout_s:g} s leaves the guest no time; give a positive one, or none")
    _fill_closed_streams()
    program = qemu.find_qemu()
    qemu.check_forwards(guest)
    kernel = find_kernel(kernel_package)
    busybox = find_busybox()
    size = terminal.size() if terminal.available() else None
    modules = [module.stem for module in kernel.boot_modules]
    settings = scripts.settings(guest, modules, size, os.isatty(terminal.STDERR))
    # The guest's output bypasses Python's buffers, and must not overtake what the caller has printed.
    for stream in filter(None, (sys.stdout, sys.stderr)):
        stream.flush()
    with qemu.running(program, guest, kernel, build_initramfs(busybox, kernel.boot_modules, settings)) as fds:
        return Relay(fds, size, timeout_s).run()


def _fill_closed_streams() -> None:
    """After `<&-`, one of QEMU's sockets would get descriptor 0 and be taken for standard input."""
    while (fd := os.open(os.devnull, os.O_RDWR)) <= terminal.STDERR:
        pass
    os.close(fd)
