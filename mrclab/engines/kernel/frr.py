"""FRR's daemons in one node's namespace, with all their files in one folder."""

import os
import shutil
import subprocess
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from mrclab.engines.kernel import processes, syscalls
from mrclab.engines.kernel.namespaces import Namespaces
from mrclab.errors import Unsupported

DAEMON_FOLDERS = ("/usr/lib/frr", "/usr/libexec/frr")
_USER = "frr"
# Each daemon sees its node's folder in place of all these, so it cannot touch the machine's own FRR.
_HOME = "/var/tmp"
_HIDDEN = (_HOME, "/run/frr", "/var/lib/frr", "/etc/frr")


def program(daemon: str) -> str:
    if (path := shutil.which(daemon, path=os.pathsep.join(DAEMON_FOLDERS))) is None:
        raise Unsupported(f"BGP needs FRR, and its {daemon} is not installed; run 'apt install frr'")
    return path


def restart(namespaces: Namespaces, node: str, folder: Path, configs: Mapping[str, str]) -> None:
    """`configs` is by daemon, in the order in which they start."""
    if running := {process for daemon in configs if (process := _process(namespaces, node, folder, daemon))}:
        processes.end_all(set(), running)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for daemon, text in configs.items():
        (folder / f"{daemon}.conf").write_text(text)
    try:
        for path in (*folder.iterdir(), folder):
            shutil.chown(path, _USER, _USER)
    except LookupError:
        raise Unsupported(f"FRR's user '{_USER}' does not exist; run 'apt install --reinstall frr'") from None
    with ThreadPoolExecutor(1) as pool:  # a thread that ends here, because it is left in a mount namespace of its own
        pool.submit(_launch, namespaces, node, folder, [*configs]).result()


def _launch(namespaces: Namespaces, node: str, folder: Path, daemons: list[str]) -> None:
    with namespaces.inside(node):
        syscalls.unshare(syscalls.CLONE_NEWNS)
        syscalls.mount("none", "/", flags=syscalls.MS_SLAVE | syscalls.MS_REC)
        for place in filter(os.path.isdir, _HIDDEN):
            syscalls.mount(folder, place, flags=syscalls.MS_BIND)
        for daemon in daemons:
            command = [program(daemon), "--daemon", "--vty_port", "0", "--vty_socket", _HOME]
            command += ["--config_file", f"{_HOME}/{daemon}.conf", "--pid_file", f"{_HOME}/{daemon}.pid"]
            command += ["--socket", f"{_HOME}/zserv.api", "--log", f"file:{_HOME}/{daemon}.log"]
            command += ["--log-level", "informational", "--limit-fds", "1024"]
            command += ["--bfdctl", f"{_HOME}/bfdd.sock"] if daemon == "bfdd" else []
            with open(folder / f"{daemon}.out", "x+") as output:
                status = subprocess.call(
                    command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, cwd="/", start_new_session=True
                )
                output.seek(0)
                if status:
                    cause = output.read().strip().rpartition("\n")[2] or f"exit status {status}"
                    raise Unsupported(f"FRR's {daemon} does not start on {node}: {cause}")


def _process(namespaces: Namespaces, node: str, folder: Path, daemon: str) -> tuple[int, int] | None:
    """Its id and start time, if it is running."""
    with suppress(OSError, ValueError):
        pid = int((folder / f"{daemon}.pid").read_text())
        ours = os.path.samefile(f"/proc/{pid}/ns/net", namespaces.path(node))
        if ours and Path(f"/proc/{pid}/comm").read_text().strip() == daemon and (started := processes.start_time(pid)):
            return pid, started
    return None
