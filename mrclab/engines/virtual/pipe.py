"""The plain calls that carry a virtual host's verbs."""

from collections.abc import Callable

from mrclab.engines.virtual.host import VirtualHost
from mrclab.engines.virtual.slots import LentSlots, SpareBuffers, zeroed
from mrclab.errors import LabError, Unsupported
from nic_agent.transport.work import Completion
from nic_agent.verbs.pipe import P, R, Request
from nic_agent.verbs.session import Session


class DirectPipe:
    """Calls a session where the kernel engine has a socket. See `nic_agent.verbs.pipe.Pipe`."""

    def __init__(self, host: VirtualHost, spare: SpareBuffers, check_up: Callable[[], object]) -> None:
        self._spare = spare
        self._slots: list[LentSlots] = []
        self.completions: list[Completion] = []
        self._host = host
        self._check_up = check_up
        self._session = Session(host.service, self._complete, host.rng)
        self._callback: Callable[[], None] | None = None

    def watch(self, callback: Callable[[], None] | None) -> None:
        self._callback = callback
        if self.completions:
            self._notify()

    def ask(self, request: Request[P, R], *arguments: P.args, **keywords: P.kwargs) -> Callable[[], R]:
        self._check_up()
        try:
            result = request(self._session, self._host.clock.time_s, *arguments, **keywords)
        except ValueError as error:
            raise self.error(f"{self._host.service.core.config.name}'s NIC: {error}") from None
        self._host.after_request()
        return lambda: result

    def tell(self, request: Request[P, None], *arguments: P.args, **keywords: P.kwargs) -> None:
        self.ask(request, *arguments, **keywords)

    def register(self, size: int, remote_write: bool) -> tuple[memoryview, int, int]:
        memory = zeroed(size)
        return memory, *self.ask(Session.register, memory, remote_write)()

    def register_slots(self, count: int, slot_bytes: int) -> LentSlots:
        self._slots.append(slots := LentSlots(self._spare, count, slot_bytes))
        slots.key = self.ask(Session.add_region, slots)()
        return slots

    def register_constant(self, content: memoryview) -> tuple[memoryview, int, int]:
        return content, *self.ask(Session.register, content, False)()

    def wait(self, timeout_s: float) -> None:
        """Even a timeout of 0 goes on to the next event, so that a loop which polls does not stop time."""
        self._check_up()
        clock = self._host.clock
        first = clock.events.first() if timeout_s <= 0 else None
        until_s = clock.time_s + timeout_s if first is None else first.due_s
        clock.run(until_s, lambda: bool(self.completions))

    def error(self, message: str) -> Exception:
        return LabError(message)

    def fileno(self) -> int:
        raise Unsupported("a NIC in virtual time has no descriptor to wait on; call its poll, which lets time pass")

    def close(self) -> None:
        self._callback = None
        self._session.close()
        while self._slots:
            self._slots.pop().close()

    def _complete(self, completion: Completion) -> None:
        if not self.completions:
            self._notify()
        self.completions.append(completion)

    def _notify(self) -> None:
        self._host.clock.at(self._host.clock.time_s, self._call_back)

    def _call_back(self) -> None:
        if self._callback is not None and self.completions:
            self._callback()
