"""The few calls into the system's libbpf that the lab needs."""

import ctypes
import os
from collections.abc import Sequence
from functools import cache

from switch_agent.config import SwitchError

OBJECT = os.path.join(os.path.dirname(__file__), "port.bpf.o")  # tools/tc_program.py compiles it
_POINTER = ctypes.c_void_p


@cache
def _library() -> ctypes.CDLL:
    try:
        library = ctypes.CDLL("libbpf.so.1", use_errno=True)
    except OSError:
        raise SwitchError("libbpf.so.1 is missing; install it with 'apt install libbpf1'") from None
    for name in ("open_file", "find_map_by_name", "find_program_by_name"):
        getattr(library, f"bpf_object__{name}").restype = _POINTER
    return library


def load(maps: Sequence[str], programs: Sequence[str], entries: int) -> list[int]:
    """Load the ports' object with maps of `entries` entries. Returns descriptors: the maps, then the programs."""
    library = _library()
    if not os.environ.get("MRCLAB_DEBUG"):
        library.libbpf_set_print(None)
    bpf = _POINTER(library.bpf_object__open_file(os.fsencode(OBJECT), None))
    if not bpf:
        raise SwitchError(f"libbpf cannot read {OBJECT}: {os.strerror(ctypes.get_errno())}")
    try:
        found = [_POINTER(library.bpf_object__find_map_by_name(bpf, name.encode())) for name in maps]
        for each in found:
            library.bpf_map__set_max_entries(each, entries)
        if error := library.bpf_object__load(bpf):
            raise SwitchError(f"the kernel refused the tc program: {os.strerror(-error)} (MRCLAB_DEBUG=1 shows why)")
        fds = [library.bpf_map__fd(each) for each in found]
        for name in programs:
            fds.append(library.bpf_program__fd(_POINTER(library.bpf_object__find_program_by_name(bpf, name.encode()))))
        return [os.dup(fd) for fd in fds]
    finally:
        library.bpf_object__close(bpf)


def id_of(fd: int) -> int:
    """The number by which another process can open a map or a program."""
    info, size = (ctypes.c_uint32 * 2)(), ctypes.c_uint32(8)  # both kinds of info begin with a type and the id
    if error := _library().bpf_obj_get_info_by_fd(fd, info, ctypes.byref(size)):
        raise SwitchError(f"cannot identify a BPF object: {os.strerror(-error)}")
    return int(info[1])


def open_by_id(kind: str, number: int) -> int:
    """`kind` is "map" or "prog"."""
    fd: int = getattr(_library(), f"bpf_{kind}_get_fd_by_id")(number)
    if fd < 0:
        raise SwitchError(f"cannot open the lab's BPF {kind} {number}: {os.strerror(-fd)}")
    return fd
