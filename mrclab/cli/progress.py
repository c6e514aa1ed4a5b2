"""Shows how far a drill or a study has come. No other command's code reads the wall clock."""

import sys
import time
from bisect import bisect_right
from typing import TYPE_CHECKING, Self

from mrclab.cli import output
from mrclab.units import format_rate, format_time

if TYPE_CHECKING:
    from mrclab.drills import Drill
    from mrclab.results.recording import Series, TimelineEvent
    from mrclab.studies.pool import FinishedRun

_REDRAW_S = 0.05
_LOG_S = 15.0  # in a pipe, a run that is this long gets a line now and then
_RUNS_TO_ESTIMATE = 4


class Stopwatch:
    """Wall time, for telling the user how long something took."""

    def __init__(self) -> None:
        self._started_s = time.monotonic()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started_s


def time_of_day() -> str:
    return time.strftime("%H:%M:%S")


class ProgressView:
    """A line for each event of the timeline, and on a terminal a bar below them."""

    def __init__(self, drill: "Drill") -> None:
        self._duration_s = drill.duration_s
        self._live = sys.stderr.isatty()
        self._shown = 0
        self._stopwatch = Stopwatch()
        self._due_s = 0.0 if self._live else _LOG_S
        output.status_line(f"  setting up {drill.topology.link_count:,} links, and connecting the hosts")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        output.status_line("")

    def show(self, time_s: float, series: "Series", events: list["TimelineEvent"]) -> None:
        for event in events[self._shown :]:
            output.status_line("")
            output.note(f"  {event.time_s:6.2f} s  {event.text}")
            self._shown += 1
        if (wall_s := self._stopwatch.seconds) < self._due_s:
            return
        self._due_s = wall_s + (_REDRAW_S if self._live else _LOG_S)
        rate_bps, share = 0.0, time_s / self._duration_s
        for traffic in (traffic for traffic in series.traffic if traffic.end_s > time_s and traffic.time_s):
            times = traffic.time_s[-5:]
            for flow in traffic.flows:  # in a matrix, an idle pair's series stops short
                placed = flow.counters["placed_bytes"]
                before = placed[max(0, bisect_right(flow.time_s, times[0]) - 1)]
                rate_bps += (placed[-1] - before) * 8 / ((times[-1] - times[0]) or 1)
        rates = [f"{format_rate(rate_bps)} in all"] * bool(series.traffic)  # the flow engine shows none until its end
        if self._live:
            output.status_line(" ".join([f"  {time_s:6.2f} s  {output.bar(share, 30)}▏", *rates]))
        else:
            output.note(
                "; ".join([f"  {time_s:6.2f} s  {share:.0%} of the drill, after {format_time(wall_s)}", *rates])
            )


class StudyProgress:
    """A line for each run that has ended. On a terminal, each takes the place of the last and has a bar."""

    def __init__(self) -> None:
        self._live = sys.stderr.isatty()
        self._stopwatch = Stopwatch()
        self._reused = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.clear()

    def clear(self) -> None:
        output.status_line("")

    def show(self, finished: int, planned: int, names: list[str], run: "FinishedRun") -> None:
        self._reused += run.reused
        kept = f" ({self._reused} kept from before)" if self._reused else ""
        line = f"  {finished} of {planned} runs{kept}, after {format_time(self._stopwatch.seconds)}"
        if self._live:
            if (made := finished - self._reused) >= _RUNS_TO_ESTIMATE and finished < planned:
                line += f", about {format_time(self._stopwatch.seconds / made * (planned - finished))} to go"
            output.status_line(f"  {output.bar(finished / planned)}▏{line}")
        elif not run.reused:
            output.note(f"{line}; the last was for {', '.join(names)}, and took {run.result.cpu_s:.1f} CPU seconds")
        elif finished == planned:
            output.note(line)
