"""Memory to share with another process. It cannot shrink, which would crash whoever has mapped it.

This asks the C library, because a Python that was built against an old one, as conda's is, has none of these names.
"""

import ctypes
import fcntl
import os

_MFD_CLOEXEC, _MFD_ALLOW_SEALING = 1, 2
_F_ADD_SEALS, _F_GET_SEALS, _F_SEAL_SHRINK = 1033, 1034, 2

_libc = ctypes.CDLL(None, use_errno=True)


def create(name: str, size: int) -> int:
    """Return its descriptor."""
    fd: int = _libc.memfd_create(name.encode(), _MFD_CLOEXEC | _MFD_ALLOW_SEALING)
    if fd < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    try:
        os.ftruncate(fd, size)
        fcntl.fcntl(fd, _F_ADD_SEALS, _F_SEAL_SHRINK)
    except BaseException:
        os.close(fd)
        raise
    return fd


def is_sealed(fd: int) -> bool:
    return bool(fcntl.fcntl(fd, _F_GET_SEALS) & _F_SEAL_SHRINK)
