"""Records when a QP made no progress, by its packets' own times."""

from typing import Final

Span = tuple[float, float]  # a start and an end
SHORTEST_GAP_RTTS: Final = 0.1  # shorter ones are the ordinary spacing of packets
_KEPT: Final = 20_000


class GapLog:
    """The spans between one kind of event. Only the latest are kept for a reader that never comes."""

    def __init__(self, now: float, rtt_s: float) -> None:
        self.last = now
        self._shortest_s = SHORTEST_GAP_RTTS * rtt_s
        self._spans: list[Span] = []

    def note(self, now: float) -> None:
        """The event has happened, which ends the gap since the one before."""
        if now - self.last >= self._shortest_s:
            if len(self._spans) >= 2 * _KEPT:
                del self._spans[:_KEPT]
            self._spans.append((self.last, now))
        self.last = now

    def take(self, now: float | None) -> list[Span]:
        """Return the gaps that have ended since the last call, and given `now`, the present one so far.

        A later call gives that one again, with the same start.
        """
        spans = [*self._spans, *([(self.last, now)] if now is not None and now > self.last else [])]
        self._spans.clear()
        return spans
