"""The QEMU process. It is given only descriptors, so there is no temporary file to leave behind."""

import ctypes
import os
import platform
import shutil
import signal
import socket
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from mrclab.errors import BadInput, Unsupported
from mrclab.vm.guest import Guest
from mrclab.vm.kernel import Kernel
from mrclab.vm.scripts import CACHED_TAG, GUEST_ADDRESS, MODULES_TAG, PORTS, ROOT_TAG, SHARED_TAG, relay_ports
from nic_agent.linux import memfd

PROGRAM = "qemu-system-x86_64"
SERIAL_LINES = ("console", "terminal")
PR_SET_PDEATHSIG = 1
LOOPBACK = "127.0.0.1"

# The console is slow, so it gets only warnings and worse. A panic reboots at once, which ends QEMU. On a busy host
# the kernel's checks of its timers fail for no good reason. Without norandmaps, each process has its libraries at new
# addresses, and the emulator translates them all over again.
KERNEL_ARGUMENTS = (
    "console=ttyS0 loglevel=5 panic=-1 no_timer_check tsc=reliable mitigations=off cryptomgr.notests norandmaps"
)


def find_qemu() -> str:
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        raise Unsupported(
            f"the guest runs this machine's programs on an x86-64 Linux kernel, but this is {platform.system()} on "
            f"{platform.machine()}; run the lab in a Debian virtual machine of your own instead"
        )
    if program := shutil.which(PROGRAM):
        return program
    raise Unsupported(f"{PROGRAM} is not on PATH; install it with 'sudo apt-get install qemu-system-x86'")


def check_forwards(guest: Guest) -> None:
    """Refuse a port that QEMU could not listen on, which it would report as a failed boot."""
    for port, guest_port in guest.forwards:
        try:
            socket.create_server((LOOPBACK, port)).close()
        except OSError as error:
            cause = os.strerror(error.errno or 0)
            raise BadInput(
                f"cannot listen on port {port}: {cause}; choose another, as in --forward OTHER:{guest_port}"
            ) from None


@contextmanager
def running(program: str, guest: Guest, kernel: Kernel, initramfs: bytes) -> Iterator[Mapping[str, int]]:
    """Run QEMU until the block ends. Yields a socket for each port and serial line, and `qemu` for its messages."""
    with ExitStack() as stack:
        ours: dict[str, int] = {}
        # Our copies of QEMU's ends are closed early, so that its death reads as the end of each stream.
        with ExitStack() as handed_over:
            theirs: dict[str, int] = {}
            for name in (*PORTS, *SERIAL_LINES, "qemu"):
                near, far = socket.socketpair()
                near.setblocking(False)
                ours[name] = stack.enter_context(near).fileno()
                theirs[name] = handed_over.enter_context(far).fileno()
            archive = handed_over.enter_context(open(memfd.create("initramfs", len(initramfs)), "wb"))
            archive.write(initramfs)
            archive.flush()
            theirs["initramfs"] = archive.fileno()
            process = _spawn([program, *_arguments(guest, kernel, theirs)], theirs)
            stack.callback(process.wait)
            stack.callback(process.kill)
        yield ours


def _spawn(command: list[str], fds: Mapping[str, int]) -> subprocess.Popen[bytes]:
    prctl = ctypes.CDLL(None).prctl
    parent = os.getpid()

    def die_with_parent() -> None:
        prctl(PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
        if os.getppid() != parent:
            os._exit(1)

    # In a session of its own QEMU misses the terminal's Ctrl-C, which would look like the guest dying.
    return subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=fds["qemu"],
        stderr=fds["qemu"],
        pass_fds=tuple(fds.values()),
        start_new_session=True,
        preexec_fn=die_with_parent,
    )


def _arguments(guest: Guest, kernel: Kernel, fds: Mapping[str, int]) -> list[str]:
    arguments = ["-nodefaults", "-no-user-config", "-no-reboot", "-display", "none", "-nic", _network(guest)]
    arguments += [*_processor(), "-smp", str(guest.cpus), "-m", str(guest.memory_mib)]
    arguments += ["-kernel", str(kernel.image), "-append", KERNEL_ARGUMENTS]
    arguments += ["-initrd", f"/proc/self/fd/{fds['initramfs']}"]
    arguments += _export(MODULES_TAG, kernel.modules, writable=False)
    arguments += _export(ROOT_TAG, guest.root, writable=False)
    for number, folder in enumerate(guest.visible):
        arguments += _export(f"{ROOT_TAG}{number}", folder, writable=False)
    if guest.shared:
        arguments += _export(SHARED_TAG, guest.shared, writable=True)
        if guest.cached:
            arguments += _export(CACHED_TAG, guest.shared / guest.cached, writable=True)
    for name in (*SERIAL_LINES, *PORTS):
        arguments += ["-chardev", f"socket,id={name},fd={fds[name]}"]
    # The terminal is a serial line because QEMU drops a virtio console's output when the reader falls behind.
    for name in SERIAL_LINES:
        arguments += ["-serial", f"chardev:{name}"]
    arguments += ["-device", f"virtio-serial-pci,max_ports={len(PORTS) + 1}"]
    for number, name in enumerate(PORTS, start=1):
        arguments += ["-device", f"virtserialport,chardev={name},nr={number}"]
    return arguments


def _network(guest: Guest) -> str:
    """`restrict` lets nothing out of the guest but the answers on forwarded connections."""
    rules = [f"hostfwd=tcp:{LOOPBACK}:{port}-{GUEST_ADDRESS}:{relay}" for relay, (port, _) in relay_ports(guest)]
    return ",".join(["user", "model=virtio-net-pci", "restrict=on", "ipv6=off", *rules]) if rules else "none"


def _export(tag: str, folder: Path, *, writable: bool) -> list[str]:
    path = str(folder).replace(",", ",,")
    # Without `remap`, files on two of the host's file systems can share an inode number, and the guest mixes them up.
    options = f"security_model=none,multidevs=remap,readonly={'off' if writable else 'on'}"
    return ["-fsdev", f"local,id={tag},{options},path={path}", "-device", f"virtio-9p-pci,fsdev={tag},mount_tag={tag}"]


def _processor() -> list[str]:
    # Some virtual machines have a /dev/kvm with no hardware behind it, so the CPU's flags are asked first.
    flags = Path("/proc/cpuinfo").read_text().split()
    if ("vmx" in flags or "svm" in flags) and os.access("/dev/kvm", os.R_OK | os.W_OK):
        return ["-accel", "kvm", "-cpu", "host"]
    # Nehalem is the oldest model that NumPy runs on. RDRAND spares the first program a wait for entropy.
    # With a thread for each processor, one of them can keep a stale translation of code that the kernel has just
    # patched, and the kernel then panics on the patch's breakpoint.
    return ["-accel", "tcg,thread=single", "-cpu", "Nehalem,+rdrand"]
