"""Programs inside a lab's nodes."""

import socket
import subprocess
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from pathlib import Path

from mrclab.engines.engine import OutputLine, Ping, PingOutcome, RankJob, TcpTest
from mrclab.engines.kernel.jobs import KernelRankJob
from mrclab.engines.kernel.namespaces import Namespaces
from mrclab.engines.kernel.state import Store
from mrclab.errors import Unsupported
from mrclab.model.graph import Node
from mrclab.model.layout import Layout


class NodePrograms:
    """See `mrclab.engines.engine.Linux`."""

    def __init__(self, layout: Layout, namespaces: Namespaces, store: Store, dataplane: str) -> None:
        self._layout, self._namespaces, self._store, self._dataplane = layout, namespaces, store, dataplane

    @property
    def folder(self) -> Path:
        return self._store.folder

    def inside(self, node: Node) -> AbstractContextManager[None]:
        return self._namespaces.inside(node.name)

    def move_in(self, node: Node) -> None:
        self._namespaces.move_in(node.name, self._store.hosts_file)

    def run(self, node: Node, command: Sequence[str], timeout_s: float) -> subprocess.CompletedProcess[str]:
        def start() -> "subprocess.Popen[str]":
            self.move_in(node)
            pipe = subprocess.PIPE
            return subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe, text=True, errors="replace"
            )

        try:
            with ThreadPoolExecutor(1) as pool:  # moving in is for good, so it takes a thread that then ends
                process = pool.submit(start).result()
        except OSError as error:
            raise Unsupported(f"cannot run '{command[0]}': {error.strerror}") from None
        with process:
            try:
                output, errors = process.communicate(timeout=timeout_s)
            finally:
                process.kill()
        return subprocess.CompletedProcess(command, process.returncode, output, errors)

    def start(self, node: Node, command: Sequence[str], output: Path) -> "subprocess.Popen[bytes]":
        with self.inside(node), output.open("wb") as file:
            nothing = subprocess.DEVNULL
            return subprocess.Popen(command, stdin=nothing, stdout=file, stderr=nothing, start_new_session=True)

    def job(self, on_line: Callable[[OutputLine], None]) -> AbstractContextManager[RankJob]:
        return KernelRankJob(self.move_in, on_line)

    def free_port(self, node: Node) -> int:
        with self.inside(node), socket.socket(socket.AF_INET6) as probe:
            probe.bind(("::", 0))
            return int(probe.getsockname()[1])

    def follow_ping(self, source: Node, ping: Ping, timeout_s: float) -> PingOutcome:
        from mrclab.engines.kernel.sightings import follow_ping

        return follow_ping(self._layout, self._namespaces, source, ping, timeout_s)

    def restart_frr(self, node: Node, configs: Mapping[str, str]) -> None:
        from mrclab.engines.kernel import frr

        frr.restart(self._namespaces, node.name, self.folder / "frr" / node.name, configs)

    def unlist_faults(self) -> None:
        with self._store.locked():
            if (state := self._store.load()) is not None:
                state.faults.remove_if(lambda _: True)
                self._store.save(state)

    def open_tcp(self, source: Node, destination: Node, streams: int, via: Node | None, forwarded: bool) -> TcpTest:
        from mrclab.engines.kernel.iperf import Iperf

        if via is not None and self._dataplane != "seg6":
            raise Unsupported("TCP over a chosen path needs the seg6 data plane; run it under 'mrclab vm'")
        return Iperf(self._layout, self._namespaces, source, destination, streams, via, forwarded)
