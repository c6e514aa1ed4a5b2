"""What commands know of a lab: the state file and the plugins in its folder."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import Any, TypeVar

from mrclab.engines.kernel.folder import LabFolder
from mrclab.model.conditions import Conditions, FaultList, Injected
from mrclab.model.drawing import DrawnLink
from mrclab.model.faults import Fault
from mrclab.model.topology import Topology
from nic_agent.policies.loading import Plugin
from switch_agent.config import Match

T = TypeVar("T")


@dataclass
class WorkerProcess:
    pid: int
    started: int
    hosts: list[str]


@dataclass
class LabState(Conditions):
    """The content of a lab's state file."""

    id: str  # tells this lab from a later one of the same name
    topology: Topology
    dataplane: str
    owner: list[int] | None = None  # of a private lab: the id and start time of the process that it should end with
    ready: bool = False
    going_down: bool = False
    bpf_ids: list[int] = field(default_factory=list)
    workers: list[WorkerProcess] = field(default_factory=list)  # in a lossless lab the last runs PFC, and has no hosts


def _topology(data: dict[str, Any]) -> Topology:
    """JSON has made lists of its tuples."""
    links = [DrawnLink(**link | {"between": tuple(link["between"])}) for link in data.get("links", ())]
    values = (data | {"links": links}).items()
    return _from(Topology, {key: tuple(value) if isinstance(value, list) else value for key, value in values})


def _from(kind: type[T], data: dict[str, Any]) -> T:
    """Ignores keys that another version of mrclab has added, so that any version can take a lab down."""
    known = {name for part in kind.__mro__ for name in getattr(part, "__annotations__", ())}
    return kind(**{key: value for key, value in data.items() if key in known})


def _state(data: dict[str, Any]) -> LabState:
    data["topology"] = _topology(data["topology"])
    data["workers"] = [_from(WorkerProcess, worker) for worker in data["workers"]]
    for entry in data["faults"]:
        fault = entry["fault"]
        match = fault.get("match") and Match(*fault["match"])
        entry["fault"] = _from(Fault, fault | {"amounts": tuple(fault["amounts"]), "match": match})
    data["faults"] = FaultList(_from(Injected, entry) for entry in data["faults"])
    return _from(LabState, data)


class Store(LabFolder):
    def load(self) -> LabState | None:
        return None if (data := self.read()) is None else _state(data)

    def load_ready(self) -> LabState:
        return _state(self.read_ready())

    def save(self, state: LabState) -> None:
        staged = self._file.with_suffix(".new")
        staged.write_text(json.dumps(asdict(state) | {"faults": [*map(asdict, state.faults)]}))
        staged.replace(self._file)

    def save_plugins(self, plugins: list[Plugin]) -> None:
        """For later commands, which then need no --plugin."""
        if plugins:
            self._plugins.write_text(json.dumps([asdict(plugin) for plugin in plugins]))

    def plugins(self) -> list[Plugin]:
        with suppress(FileNotFoundError):
            saved = json.loads(self._plugins.read_text())
            return [Plugin(each["origin"], each["text"], tuple(each["search_path"])) for each in saved]
        return []
