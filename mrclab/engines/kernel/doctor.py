"""What this machine can do for a lab, and how to add what it cannot."""

import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass

from mrclab.engines.kernel import privileges, trials
from mrclab.errors import Unsupported
from nic_agent import compiled

_MODULES = "boot a stock distribution kernel, or install its extra modules (Ubuntu: linux-modules-extra)"
_GUEST = "boot a stock Linux 6.1 or later, or run the command under 'mrclab vm --'"
_CONTAINER = "use a privileged container (docker run --privileged)"
# Every other trial needs these, and would fail for the same cause under another name.
_FOUNDATIONS = (
    ("namespaces", lambda: None, True, "everything", f"needs CONFIG_NET_NS; if a container forbids them, {_CONTAINER}"),
    ("mounts", trials.try_mount, True, "everything", f"make room in /run; if a container forbids mounts, {_CONTAINER}"),
    ("veth", trials.try_veth, True, "cables", f"needs CONFIG_VETH: {_MODULES}"),
    ("ipv6", trials.try_ipv6, True, "everything", "boot without ipv6.disable=1"),
)
_FEATURES = (
    ("htb", trials.try_shaper, True, "link rates", f"needs CONFIG_NET_SCH_HTB: {_MODULES}"),
    ("bpf", trials.try_bpf, True, "trimming, faults", "needs libbpf1, and Linux 5.12 or later with CONFIG_NET_CLS_BPF"),
    ("seg6", trials.try_seg6, False, "the seg6 data plane", f"the bpf data plane stands in; for seg6, {_GUEST}"),
    ("netem", trials.try_delay, False, "the delay fault", f"needs netem, ifb, u32 and mirred: {_GUEST}"),
)
_PROGRAMS = (
    ("ip", "iproute2", "looking inside nodes"),
    ("ping", "iputils-ping", "lessons"),
    ("tcpdump", "tcpdump", "watching links"),
    ("iperf3", "iperf3", "TCP traffic"),
    ("bgpd", "frr", "routing: bgp"),
    ("mnexec", "mininet", "mrclab mininet"),
    ("qemu-system-x86_64", "qemu-system-x86", "mrclab vm"),
)
_SEARCH_PATH = os.pathsep.join([*os.get_exec_path(), "/usr/sbin", "/sbin", "/usr/lib/frr"])


@dataclass(frozen=True)
class Feature:
    name: str
    ok: bool
    required: bool
    needed_for: str
    cause: str | None = None
    fix: str | None = None


_TO_COMPILE = "apt install gcc python3-dev; unset MRCLAB_COMPILED; then install again, or delete .venv/mrclab-stamp"


def examine() -> Iterator[Feature]:
    """Nothing is tried in the kernel once something that it depends on has failed."""
    yield from _kernel_findings()
    problem = (compiled.OBSTACLE, _TO_COMPILE) if compiled.OBSTACLE else ()
    yield Feature("compiled transport", not problem, False, "speed; without it the same code is interpreted", *problem)
    for program, package, use in _PROGRAMS:
        found = shutil.which(program, path=_SEARCH_PATH) is not None
        yield Feature(program, found, False, use, *(() if found else ("not installed", f"apt install {package}")))


def _kernel_findings() -> Iterator[Feature]:
    for name, find in (
        ("root", privileges.root_obstacle),
        ("privileges", privileges.capability_obstacle),
        ("writable", privileges.mount_obstacle),
    ):
        obstacle = find()
        yield Feature(name, obstacle is None, True, "everything", *(obstacle or ()))
        if obstacle:
            return
    for entry in (*_FOUNDATIONS, *_FEATURES):
        name, trial, required, use, fix = entry
        try:
            cause = trials.failure_of(trial)
        except Unsupported as error:
            cause = str(error)
        yield Feature(name, cause is None, required, use, cause, cause and fix)
        if cause and entry in _FOUNDATIONS:
            return
