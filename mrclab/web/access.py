"""Who may use the server. It runs as root, and any web page that the user visits can send requests to it."""

import hmac
import ipaddress
import os
import re
import secrets
import stat
import sys
from collections.abc import Iterable
from pathlib import Path

from mrclab.errors import BadInput

_TOKEN = re.compile(r"[A-Za-z0-9._~+/=-]{16,256}")
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9._-]+))(?::[0-9]{1,5})?")


def new_token() -> str:
    return secrets.token_urlsafe(24)


def token_from_file(path: Path) -> str:
    """The token in a file that only its owner, root, can use. A missing or empty file gets a new one."""
    if sys.platform == "win32":
        raise BadInput(
            "--token-file relies on the permissions of Unix; leave it out, and use the address that is printed"
        )
    try:
        mode = os.O_RDONLY if path.exists() and path.stat().st_size else os.O_RDWR | os.O_CREAT
        fd = os.open(path, mode | os.O_NOFOLLOW | os.O_NONBLOCK, 0o600)
        try:
            found = os.fstat(fd)
            if not stat.S_ISREG(found.st_mode):
                raise BadInput(f"the token file {path} is not a plain file")
            if found.st_uid != os.geteuid() or found.st_mode & 0o077:
                raise BadInput(f"others can use the token file {path}; give it to root, with mode 600")
            if not found.st_size:
                os.pwrite(fd, f"{new_token()}\n".encode(), 0)
            token = os.pread(fd, 4096, 0).decode("utf-8-sig", errors="replace").strip()
        finally:
            os.close(fd)
    except OSError as error:
        cause = "it is a symbolic link" if os.path.islink(path) else error.strerror
        raise BadInput(f"cannot use the token file {path}: {cause}") from None
    if not _TOKEN.fullmatch(token):
        raise BadInput(f"{path} must hold one token of 16 to 256 letters, digits and -._~+/=; delete it for a new one")
    return token


def is_loopback(host: str) -> bool:
    address = _literal(host)
    return host.lower() == "localhost" if address is None else address.is_loopback


class AccessPolicy:
    def __init__(self, token: str, listen_host: str, other_names: Iterable[str] = ()) -> None:
        self._token = token.encode()
        self._any_address = not is_loopback(listen_host)
        self._names = {name.lower() for name in (listen_host, *other_names)}

    def knows_host(self, header: str) -> bool:
        """A foreign name means that somebody's DNS points here. Any port will do, since ports get forwarded."""
        if (match := _HOST.fullmatch(header.lower())) is None:
            return False
        name = match[1] or match[2]
        return is_loopback(name) or name in self._names or (self._any_address and _literal(name) is not None)

    @staticmethod
    def is_own_origin(origin: str | None, host: str) -> bool:
        return origin is None or origin.lower() in (f"http://{host.lower()}", f"https://{host.lower()}")

    def accepts(self, authorization: str) -> bool:
        scheme, _, token = authorization.partition(" ")
        return scheme.lower() == "bearer" and hmac.compare_digest(token.strip().encode(errors="replace"), self._token)


def _literal(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None
