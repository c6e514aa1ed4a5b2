"""What the entries of a drill file share: their field types, and the fabric and clock that they are checked against."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar

from mrclab.drills.plan import PlannedTraffic
from mrclab.errors import BadInput
from mrclab.model.layout import Layout
from mrclab.reading.documents import Document
from mrclab.reading.fields import Parsed, Several
from mrclab.units import format_time, parse_time

Window = tuple[float, float]
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")  # for a terminal, or in XML
_HOST_RANGE = re.compile(r"h([0-9]{1,9}) ?(?:-|–|\.\.) ?h?([0-9]{1,9})", re.IGNORECASE)
_ROUNDING = 1 + 1e-9


@dataclass(frozen=True, kw_only=True)
class DrillEntry:
    """A mapping in a drill file. An attribute's key is its name, less any underscore at the end."""

    __pydantic_config__: ClassVar[dict[str, Any]] = {
        "extra": "forbid",
        "alias_generator": lambda name: name.removesuffix("_"),
    }


def printable(value: str) -> str:
    return _UNSAFE.sub("", " ".join(value.split()))


def text(description: str) -> Parsed:
    def parse(value: str) -> str:
        if not value:
            raise BadInput(f"is empty; give {description}")
        return printable(value)

    return Parsed(parse, description, ("string", "number"))


def time_text(description: str) -> Parsed:
    """Kept as typed, because a round trip's length is not known until the topology is."""

    def parse(value: str) -> str:
        parse_time(value, 1.0)
        return value

    return Parsed(parse, f"{description}, like 2.5s or 25rtt", ("string", "integer"))


def file_path(description: str) -> Parsed:
    def parse(value: str) -> Path:
        if not value or not value.replace("\xa0", " ").isprintable():
            raise BadInput(f"needs {description}")
        return Path(value)

    return Parsed(parse, description)


def words(description: str) -> Several:
    return Several(str, description, ("string", "integer"))


@dataclass(frozen=True)
class Scope:
    """`layout` is already slowed. Times come out multiplied by `slowdown`."""

    document: Document
    layout: Layout
    slowdown: float
    seed: int
    duration_s: float
    location: tuple[str | int, ...] = ()
    folder: Path = Path()  # the drill's, from which the paths in it start
    taken: set[int] = field(default_factory=set)  # the hosts of the jobs that have been placed so far
    streams: Counter[str] = field(default_factory=Counter)  # how many rates of each kind and group there have been
    traffic: Mapping[str, PlannedTraffic] = field(default_factory=dict)  # by name, once it has been planned

    def inside(self, *location: str | int) -> "Scope":
        return replace(self, location=(*self.location, *location))

    def error(self, message: str, *location: str | int) -> BadInput:
        return self.document.error((*self.location, *location), message)

    @contextmanager
    def blaming(self, *location: str | int) -> Iterator[None]:
        """Gives the file and line to whatever bad input is found in the block."""
        try:
            yield
        except BadInput as error:
            raise self.error(str(error), *location) from None

    def parse_time(self, time: str) -> float:
        return parse_time(time, self.layout.topology.round_trip_s / self.slowdown) * self.slowdown

    def seconds(self, time: str, *location: str | int) -> float:
        with self.blaming(*location):
            return self.parse_time(time)

    def length(self, time: str, *location: str | int) -> float:
        if not (length_s := self.seconds(time, *location)):
            raise self.error(f"{location[-1]}: needs a time of more than 0", *location)
        return length_s

    def moment(self, time: str, *location: str | int) -> float:
        """A time within the drill, its very end included."""
        if (moment_s := self.seconds(time, *location)) > self.duration_s * _ROUNDING:
            raise self.error(f"{time} is after the end of the drill, which lasts {self.duration_text}", *location)
        return min(moment_s, self.duration_s)

    def start(self, time: str, *location: str | int) -> float:
        """A time early enough for something to begin."""
        if (moment_s := self.moment(time, *location)) * _ROUNDING >= self.duration_s:
            raise self.error(f"{time} is the very end of the drill; start earlier, or raise duration", *location)
        return moment_s

    @property
    def duration_text(self) -> str:
        return format_time(self.duration_s / self.slowdown)

    def hosts(self, names: tuple[str, ...], key: str) -> list[str]:
        """Distinct hosts; `all` is every one, and `h0-h7` is eight."""
        if [name.lower() for name in names] == ["all"]:
            return self.layout.shape.host_names
        found: dict[str, None] = {}
        for index, name in enumerate(names):
            with self.blaming(key, index):
                for host in self._hosts_named(name):
                    if host in found:
                        raise BadInput(f"{host} is listed twice")
                    found[host] = None
        return [*found]

    def _hosts_named(self, name: str) -> list[str]:
        if (match := _HOST_RANGE.fullmatch(name)) is None or self.layout.shape.find(name.lower()):
            return [self.layout.host(name).name]
        first, last = (self.layout.host(f"h{number}").index for number in match.groups())
        if first > last:
            raise BadInput(f"{name} runs backwards; write it like h0-h7")
        return self.layout.shape.host_names[first : last + 1]
