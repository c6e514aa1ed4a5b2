"""Runs mrclab as if on Windows, by taking away the modules and constants that only Linux or Unix has."""

import asyncio
import os
import select
import signal
import socket
import sys
import tempfile

import aiohttp.web  # noqa: F401 - libraries choose their own code for the platform when they are imported
import matplotlib.backends.backend_svg
import matplotlib.figure  # noqa: F401
import pydantic  # noqa: F401
import rich.live  # noqa: F401
import scipy.sparse  # noqa: F401
import typer  # noqa: F401

loop = asyncio.new_event_loop()  # Windows has an event loop of its own, which needs none of this
asyncio.events.new_event_loop = lambda: loop
for name in ("fcntl", "resource", "pwd", "grp", "termios", "pyroute2", "mininet", "iperf3", "switch_agent.libbpf"):
    sys.modules[name] = None
for module, names in {
    os: "geteuid getuid fork register_at_fork memfd_create eventfd O_TMPFILE O_NOFOLLOW sched_getaffinity chown "
    "setpriority getpriority pidfd_open posix_spawn",
    select: "epoll poll",
    signal: "SIGHUP SIGKILL SIGPIPE pthread_sigmask",
    socket: "AF_PACKET AF_NETLINK AF_UNIX send_fds recv_fds",
}.items():
    for name in names.split():
        vars(module).pop(name, None)  # conda's Python lacks some already
tempfile._O_TMPFILE_WORKS = False  # it looked for that when it was imported
sys.platform = "win32"

from mrclab.cli import main  # noqa: E402

main()
