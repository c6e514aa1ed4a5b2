"""Finds out what the kernel can do by trying it, each time in a namespace that vanishes afterwards."""

import socket
import struct
import tempfile
from collections.abc import Callable
from contextlib import closing

from mrclab.engines.kernel import privileges, syscalls, tables
from mrclab.engines.kernel.folder import RUN
from mrclab.engines.kernel.namespaces import scratch_namespace
from mrclab.errors import BadInput, Unsupported
from mrclab.model import addresses
from switch_agent import delay, messages, netlink, node, tunables
from switch_agent.config import Impairment, NodeConfig, PortConfig, Queue, Route, SwitchError
from switch_agent.datapath import Datapath

DATAPLANES = ("auto", "seg6", "bpf")
_MAC, _ETH_P_ALL = "02:00:00:00:00:01", 3
_OWN, _NEXT = 0x100, 0x400
_ATTEMPTS, _ATTEMPT_S = 100, 0.05


def failure_of(trial: Callable[[], None]) -> str | None:
    """Why a trial fails; None if it works."""
    try:
        with scratch_namespace():
            trial()
    except SwitchError as error:
        return str(error)
    except OSError as error:
        return error.strerror or str(error)
    return None


def try_mount() -> None:
    RUN.mkdir(mode=0o700, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".trial-", dir=RUN) as folder:
        syscalls.mount("mrclab", folder, "tmpfs")
        syscalls.detach(folder)


def try_veth() -> None:
    netlink.send([messages.veth("port", 10, "far", 11)])


def try_ipv6() -> None:
    socket.socket(socket.AF_INET6, socket.SOCK_DGRAM).close()
    tunables.apply_sysctls(forwarding=True)


def try_shaper() -> None:
    try_veth()
    netlink.send([messages.htb(10), messages.htb_classes(10, 1e7, 10_000)])


def try_delay() -> None:
    try_veth()
    netlink.send([messages.clsact(10)])
    delay.set_delay(PortConfig(0, 0, "port", 10, "fe80::1", _MAC, None, impairment=Impairment(delay_s=0.001)))


def try_seg6() -> None:
    # Most kernels without SRv6 refuse the route, which is quicker to learn than that a packet was not forwarded.
    netlink.send([messages.link_state(1, True), messages.sid_route(addresses.usid_prefix(_OWN + 1), "shift", 1)])
    _try_forwarding(kernel_srv6=True)


def try_psp() -> None:
    _try_flavor("psp", messages.sid_route(addresses.usid_prefix(_OWN), "psp", 10))


def try_ua() -> None:
    _try_flavor("next-csid", messages.sid_route(addresses.usid_prefix(_OWN), "shift", 10, next_hop="fd00::1"))


# What came to Linux later than the rest of SRv6: its name, the first version to have it, and its trial.
LATER_SRV6 = {"psp": ("PSP", "6.3", try_psp), "ua": ("uA", "6.6", try_ua)}


def try_bpf() -> None:
    _try_forwarding(kernel_srv6=False)


def choose_dataplane(wanted: str) -> str:
    """The data plane that a new lab gets. Raises Unsupported if this machine cannot give it one."""
    if wanted not in DATAPLANES:
        raise BadInput(f"unknown data plane '{wanted}'; choose from {', '.join(DATAPLANES)}")
    if obstacle := privileges.mount_obstacle():  # or else the trial below would blame the kernel
        raise Unsupported(str(obstacle))
    if wanted == "bpf":
        return wanted
    failure = failure_of(try_seg6)
    if failure and wanted == "seg6":
        raise Unsupported(
            f"seg6 does not work here ({failure}); use --dataplane bpf, or run the command under 'mrclab vm --'"
        )
    return "bpf" if failure else "seg6"


def _try_flavor(flavor: str, route: bytes) -> None:
    """Read the route back, because an older kernel may take it and drop its flavor."""
    try_veth()
    netlink.send([messages.link_state(10, True), route])
    if not any(flavor in each.flavors for each in tables.own_routes()):
        raise SwitchError(f"it ignores the flavor {flavor}")


def _try_forwarding(kernel_srv6: bool) -> None:
    """Program a switch with one port, send it a packet, and expect that back with its address shifted."""
    try_ipv6()
    try_veth()
    routes = [Route(addresses.usid_prefix(_NEXT), "forward", ("port",))]
    routes += [Route(addresses.usid_prefix(_OWN), "shift")] if kernel_srv6 else []
    port = PortConfig(0, 1, "port", 10, "fe80::1", "02:00:00:00:00:02", Queue(1e7, 100_000))
    source, before, after = (
        socket.inet_pton(socket.AF_INET6, address)
        for address in ("fd00::1", addresses.usid_address([_OWN, _NEXT]), addresses.usid_address([_NEXT]))
    )
    inner = struct.pack("!IHBB", 6 << 28, 0, 59, 64) + source + source
    outer = struct.pack("!IHBB", 6 << 28, len(inner), 41, 64) + source + before
    frame = bytes.fromhex(_MAC.replace(":", "")) + bytes(6) + b"\x86\xdd" + outer + inner
    netlink.send([messages.link_state(11, True)])
    with closing(Datapath.load(2)) as datapath, socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as far:
        node.program(NodeConfig("trial", _MAC, (port,), tuple(routes), None, 0 if kernel_srv6 else _OWN), datapath)
        far.bind(("far", _ETH_P_ALL))
        far.settimeout(_ATTEMPT_S)
        for _ in range(_ATTEMPTS):  # a new link takes a moment to carry packets
            try:
                far.send(frame)
                while far.recv(2048)[38:54] != after:
                    pass
                return
            except OSError:
                continue
    raise SwitchError("a test packet was not forwarded")
