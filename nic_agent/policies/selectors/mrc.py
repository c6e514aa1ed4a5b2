"""MRC's own way to choose: the planes take turns, so do the EVs within each, and a congested EV rests."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from nic_agent.policies.algorithm import Context, require
from nic_agent.policies.ev import LONG_AGO, NEVER, EvState, Path
from nic_agent.policies.events import Ack, Nack
from nic_agent.policies.selection import PathSelector
from nic_agent.policies.selectors.turns import Turns
from nic_agent.policies.table import EvTable

AGAIN_RTTS = 4  # a queue that has drained takes this long to build up and mark again
SPREAD_RTTS = 4  # congestion on two of a plane's EVs within this long is the plane's, not one path's
FULL_PLANE_RTTS = 16


@dataclass(slots=True)
class _Rest:
    """Time off after congestion: the first rest, or twice as long as last time if it is congested again at once."""

    rtts: float = 0.0
    began_s: float = LONG_AGO
    ends_s: float = LONG_AGO


class MrcSelector(PathSelector):
    """Loads the planes evenly, as published. Each QP draws its own order, so that QPs do not move in step."""

    name = "mrc"
    counter_names: ClassVar[tuple[str, ...]] = ("rests",)
    additions: ClassVar[tuple[str, ...]] = ("longer_rests", "keep_full_planes", "rest_slow_ports")

    @dataclass(frozen=True)
    class Settings:
        # A rest moves the EV's load to the others. A long first one would overflow their queues to drain its own.
        first_rest_rtts: float = 0.25
        longest_rest_rtts: float = 16.0
        longer_rests: bool = True
        keep_full_planes: bool = True
        rest_slow_ports: bool = True

        def __post_init__(self) -> None:
            in_order = 0 < self.first_rest_rtts <= self.longest_rest_rtts
            require(in_order, "first_rest_rtts must be above 0, and longest_rest_rtts no less")

    def __init__(self, context: Context, settings: Settings, table: EvTable) -> None:
        super().__init__(context, settings, table)
        self._turns = Turns(table, context.rng)
        self._is_choosy = type(self).may_send is not MrcSelector.may_send
        self._rests: dict[Path | int, _Rest] = {}  # of EVs, and of whole planes
        self._resting: set[Path | int] = set()
        self._last_congested: list[tuple[Path | None, float]] = [(None, LONG_AGO)] * context.planes
        self._plane_full_until = [LONG_AGO] * context.planes

    def on_paths(self) -> None:
        self._turns.line_up(self._resting)

    def pick(self, time_s: float, room: Sequence[int], avoid: Path | None) -> Path | None:
        """The next EV of the plane that has waited longest, among those whose port has room."""
        return self._turns.pick(time_s, room, avoid, self.may_send if self._is_choosy else None)

    def may_send(self, path: Path, time_s: float) -> bool:
        """For subclasses: whether the path whose turn it is takes the packet."""
        return True

    def on_ack(self, ack: Ack) -> None:
        if ack.marked and ack.path is not None:
            self.on_congestion(ack.path, ack.sent_s, ack.time_s)

    def on_nack(self, nack: Nack) -> None:
        if nack.trimmed and not nack.last_hop:
            self.on_congestion(nack.path, nack.sent_s, nack.time_s)
        elif nack.slow_port and self.uses("rest_slow_ports") and self._is_new(nack.path.plane, nack.sent_s):
            self._begin_rest(nack.path.plane, nack.sent_s, nack.time_s)  # no EV leads around that port
            self.on_paths()

    def on_congestion(self, path: Path, sent_s: float, time_s: float) -> None:
        """A packet was marked, or trimmed inside the fabric."""
        is_full = self.uses("keep_full_planes") and self._plane_is_full(path, time_s)
        if not is_full and self._is_new(path, sent_s) and self.table.skip(path, time_s):
            self._begin_rest(path, sent_s, time_s)

    def on_timer(self, time_s: float) -> None:
        """End the rests that are over."""
        for each in [each for each in self._rests if each in self._resting and self._rests[each].ends_s <= time_s]:
            self._resting.remove(each)
            if isinstance(each, Path):
                self.table.resume(each, time_s)
        self.timer_s = min((self._rests[each].ends_s for each in self._resting), default=NEVER)
        self.on_paths()

    def _is_new(self, subject: Path | int, sent_s: float) -> bool:
        """Whether the packet left after the latest rest began."""
        return subject not in self._rests or sent_s >= self._rests[subject].began_s

    def _begin_rest(self, subject: Path | int, sent_s: float, time_s: float) -> None:
        rest, rtt_s = self._rests.setdefault(subject, _Rest()), self.table.rtt_s
        again = sent_s - rest.ends_s < AGAIN_RTTS * rtt_s and self.uses("longer_rests")
        rest.rtts = min(2 * rest.rtts, self.settings.longest_rest_rtts) if again else self.settings.first_rest_rtts
        rest.began_s, rest.ends_s = time_s, time_s + rest.rtts * rtt_s
        self._resting.add(subject)
        self.timer_s = min(self.timer_s, rest.ends_s)
        self.counters["rests"] += 1

    def _plane_is_full(self, path: Path, time_s: float) -> bool:
        """Notes congestion on a path. If the plane's others have it too, none of them rests for a while.

        With no capacity to spare, a rest overloads the other paths, which rest in turn, and the swings never die down.
        """
        plane, table = path.plane, self.table
        (last, then_s), self._last_congested[plane] = self._last_congested[plane], (path, time_s)
        if last is not path and time_s - then_s < SPREAD_RTTS * table.rtt_s and not table.has_spare(plane):
            self._plane_full_until[plane] = time_s + FULL_PLANE_RTTS * table.rtt_s
            for other in table.members[plane]:
                if other.state is EvState.SKIP:
                    table.resume(other, time_s)
        return time_s < self._plane_full_until[plane]
