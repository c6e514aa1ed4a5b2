"""What a matrix file's hosts, sizes and times mean in one drill."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from mrclab.drills.scope import Scope, printable
from mrclab.errors import BadInput
from mrclab.units import format_time, split_quantity

START_UNITS = {"ps": 1e-12, "ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0}
_LONGEST_MESSAGE = 300
_NUMBER = re.compile(r"[0-9]+(?:\.[0-9]*|,0{1,2})?(?:[eE]\+?[0-9]{1,2})?")


def error_at(path: Path, line: int, message: object) -> BadInput:
    """The message may quote the file, whose cells can hold anything and be of any length."""
    if len(text := printable(str(message))) > _LONGEST_MESSAGE:
        text = f"{text[: _LONGEST_MESSAGE // 2]}…{text[-_LONGEST_MESSAGE // 2 :]}"
    return BadInput(f"{path}:{line}: {text}")


@contextmanager
def blaming_line(path: Path, line: int) -> Iterator[None]:
    try:
        yield
    except BadInput as error:
        raise error_at(path, line, error) from None


@dataclass(frozen=True)
class MatrixContext:
    path: Path
    scope: Scope
    hosts: Sequence[str]  # those that the file's numbers stand for
    start_unit: str | None  # as the entry gives it
    size_unit: int | None  # likewise, in bytes
    length_s: float  # for which the entry may run

    def pair(self, source: str, destination: str) -> tuple[str, str]:
        hosts = self._host(source), self._host(destination)
        if hosts[0] == hosts[1]:
            raise BadInput(f"{hosts[0]} is both the source and the destination")
        return hosts

    def start_s(self, text: str, file_unit: str | None = None) -> float:
        """A bare number is at real scale. A time with a unit is on the lab's clock, like any other in a drill."""
        number, own_unit = split_quantity(text, "a time", "12.5, 2s or 25rtt")
        unit, topology = self.start_unit or file_unit or "us", self.scope.layout.topology
        if not own_unit:
            start_s = number * START_UNITS[unit] * (topology.slow_motion or 1)
        elif number and topology.slow_motion and own_unit.lower() in ("ps", "ns", "us", "µs", "μs"):
            raise BadInput(
                f"'{text}' could be at real scale or on the lab's slow clock; "
                "for the first write a bare number and set start_unit, and for the second use ms, s or rtt"
            )
        else:
            start_s = self.scope.parse_time(text)
        if start_s >= self.length_s:
            lab_time, length = (format_time(each / self.scope.slowdown) for each in (start_s, self.length_s))
            meaning = "" if own_unit else f" {unit} at real scale, or {lab_time} in the lab,"
            advice = "raise duration" if own_unit else "raise duration, or set start_unit"
            raise BadInput(f"the start {text}{meaning} is too late for traffic that runs for {length}; {advice}")
        return start_s

    @cached_property
    def _known(self) -> dict[str, str]:
        numbered = {str(number): host for number, host in enumerate(self.hosts)}
        return numbered | {name: name for name in self.scope.layout.shape.host_names}

    def _host(self, word: str) -> str:
        if host := self._known.get(word.lower()):
            return host
        if not _NUMBER.fullmatch(word):
            return self.scope.layout.host(word).name
        if host := self._known.get(f"{float(word.replace(',', '.')):.12g}"):
            return host
        raise BadInput(f"there is no host {word}; the {len(self.hosts)} hosts count from 0 to {len(self.hosts) - 1}")
