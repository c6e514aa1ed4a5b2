"""What carries requests from an application to its NIC: a Unix socket, or in virtual time a plain call."""

from collections.abc import Callable
from typing import Concatenate, ParamSpec, Protocol, TypeVar

from nic_agent.transport.work import Completion
from nic_agent.verbs.session import Session

P = ParamSpec("P")
R = TypeVar("R")
Answer = Callable[[], R]  # waits for it
Request = Callable[Concatenate[Session, float, P], R]  # a method of Session


class Slots(Protocol):
    """Memory for peers to write messages to, one after another in each slot."""

    address: int
    key: int

    def read(self, slot: int, length: int) -> memoryview: ...

    def free(self, slot: int) -> None:
        """Its content is no longer needed."""


class Pipe(Protocol):
    """One application's connection to one NIC."""

    completions: list[Completion]  # those that have come, and have not been taken

    def ask(self, request: Request[P, R], *arguments: P.args, **keywords: P.kwargs) -> Answer[R]:
        """Send a request, and return a function that waits for its answer. So many NICs can work at once."""

    def tell(self, request: Request[P, None], *arguments: P.args, **keywords: P.kwargs) -> None:
        """Send a request that is not answered."""

    def register(self, size: int, remote_write: bool) -> tuple[memoryview, int, int]:
        """Make zeroed memory that the NIC shares. Return it with its address and key."""

    def register_slots(self, count: int, slot_bytes: int) -> Slots:
        """They last as long as this connection."""

    def register_constant(self, content: memoryview) -> tuple[memoryview, int, int]:
        """The same for memory with that content, which peers cannot write to."""

    def wait(self, timeout_s: float) -> None:
        """Return once `completions` is not empty, or the time is up."""

    def error(self, message: str) -> Exception:
        """The exception to raise for something that the NIC cannot do."""

    def fileno(self) -> int:
        """A descriptor that is readable when a completion comes."""

    def close(self) -> None: ...
