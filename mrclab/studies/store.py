"""A folder of finished runs. Each is filed under all that decides its outcome, so a study can resume."""

import hashlib
import sys
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from mrclab import files
from mrclab.drills.drill import Drill
from mrclab.engines.choice import traits_of
from mrclab.errors import refusing_as_bad_input
from mrclab.model.algorithms import ALGORITHM_KEYS
from mrclab.results.result import DrillResult
from nic_agent.policies.choice import split_choice
from nic_agent.policies.loading import Plugin
from nic_agent.policies.registry import REGISTRY

KEPT_RUNS = "kept-runs"  # the store's name inside a folder of results
_ROOT = Path(__file__).resolve().parents[2]
_PACKAGES = ("mrclab", "nic_agent", "switch_agent")  # whole, since a list of what a run uses would fall out of date


@dataclass(kw_only=True)
class TimedResult(DrillResult):
    """A drill's result, and the CPU time of the thread that ran it."""

    cpu_s: float

    @property
    def is_final(self) -> bool:
        """Whether it is worth keeping. A run that aborted, or that the machine limited, may go better next time."""
        return self.verdict != "error" and not (self.verdict == "inconclusive" and self.warnings)

    def untimed(self) -> DrillResult:
        """Without the one figure that differs from run to run in virtual time."""
        return DrillResult(**{key: value for key, value in vars(self).items() if key != "cpu_s"})

    def to_bytes(self) -> bytes:
        return _adapter().dump_json(self)

    @staticmethod
    def from_bytes(data: bytes) -> "TimedResult":
        return _adapter().validate_json(data)


@dataclass(frozen=True)
class RunStore:
    """Holds the runs of one engine. A run is found again only for the same drill, plugins and source code."""

    folder: Path
    engine: str
    dataplane: str = "auto"

    def path(self, drill: Drill) -> Path:
        """Where the drill's file lies decides nothing, so a study can be moved together with its folder."""
        plugins = [_source_of(plugin) for plugin in plugins_of(drill).values()]
        identity = code_digest(self.engine), self.engine, self.dataplane, plugins, replace(drill, path=None)
        return self.folder / f"{_digest(repr(identity).encode())}.json"


def read_run(path: Path) -> TimedResult | None:
    """Return a kept run. One that cannot be read counts as missing, and so is run again."""
    try:
        return TimedResult.from_bytes(path.read_bytes())
    except (OSError, ValidationError):
        return None


def keep_run(path: Path, result: TimedResult) -> None:
    """Write the run, if it is final."""
    if result.is_final:
        with files.replacing(path) as file:
            file.write(result.to_bytes())


def plugins_of(drill: Drill) -> dict[str, Plugin]:
    """Return the plugins that the drill runs, by the names of their algorithms."""
    choices = {getattr(drill.topology, key) for key in ALGORITHM_KEYS}
    choices |= {getattr(traffic.qp, key) for traffic in drill.traffic for key in ALGORITHM_KEYS}
    with refusing_as_bad_input():
        names = sorted({split_choice(choice)[0] for choice in choices if choice})
        return {name: plugin for name in names if (plugin := REGISTRY.plugin_of(name))}


@cache
def code_digest(engine: str) -> str:
    suffixes = (".py", ".c") if traits_of(engine).has_linux else (".py",)
    sources = sorted(path for name in _PACKAGES for path in (_ROOT / name).rglob("*") if path.suffix in suffixes)
    return _digest(b"".join(path.read_bytes() for path in sources))


def _source_of(plugin: Plugin) -> str | bytes:
    if plugin.text is not None:
        return plugin.text
    file = getattr(sys.modules.get(plugin.origin), "__file__", None)
    return Path(file).read_bytes() if file and Path(file).is_file() else plugin.origin


@cache
def _adapter() -> TypeAdapter[TimedResult]:
    return TypeAdapter(TimedResult)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:20]
