"""Loads the compiled form of the modules that handle each packet, if the package build has made one.

The build compiles these very files with mypyc, and notes their checksums. If any has been edited since, or if
MRCLAB_COMPILED is 0, Python reads them all as usual. Both forms give the same results.
"""

import os
import sys
import zlib
from collections.abc import Sequence
from importlib.machinery import EXTENSION_SUFFIXES, ExtensionFileLoader, ModuleSpec, PathFinder
from importlib.util import spec_from_loader

FOLDER = "mrclab_compiled"  # beside the installed packages
CHECKSUM_FILE = "checksum"
_LIBRARY = f"{FOLDER}__mypyc"  # it has all of the code, and each module is a stub that imports it
_ROOT = os.path.dirname(os.path.dirname(__file__))
# The classes that plugins subclass are not among them, because those may store anything in their attributes. The
# built-in algorithms hand their work for each packet to classes that are.
MODULES = (
    "nic_agent.codec.packets",
    "nic_agent.codec.parser",
    "nic_agent.codec.records",
    "nic_agent.codec.routes",
    "nic_agent.codec.wire",
    "nic_agent.policies.chance",
    "nic_agent.policies.counting",
    "nic_agent.policies.ev",
    "nic_agent.policies.events",
    "nic_agent.policies.health",
    "nic_agent.policies.last_hop",
    "nic_agent.policies.nscc_window",
    "nic_agent.policies.selectors.turns",
    "nic_agent.policies.table",
    "nic_agent.transport.core",
    "nic_agent.transport.counters",
    "nic_agent.transport.latency",
    "nic_agent.transport.memory",
    "nic_agent.transport.mrc.connection",
    "nic_agent.transport.mrc.peer",
    "nic_agent.transport.mrc.probing",
    "nic_agent.transport.mrc.recovery",
    "nic_agent.transport.mrc.requester",
    "nic_agent.transport.mrc.responder",
    "nic_agent.transport.mrc.scoreboard",
    "nic_agent.transport.mrc.writes",
    "nic_agent.transport.pacing",
    "nic_agent.transport.gaps",
    "nic_agent.transport.qp",
    "nic_agent.transport.roce.connection",
    "nic_agent.transport.roce.responder",
    "nic_agent.transport.roce.unordered",
    "nic_agent.transport.timestamps",
    "nic_agent.verbs.service",
    "nic_agent.verbs.session",
    "switch_agent.pfc",
    "mrclab.drills.flow_log",
    "mrclab.drills.stalls",
    "mrclab.engines.virtual.clock",
    "mrclab.engines.virtual.events",
    "mrclab.engines.virtual.frame",
    "mrclab.engines.virtual.header",
    "mrclab.engines.virtual.host",
    "mrclab.engines.virtual.lossless",
    "mrclab.engines.virtual.port",
    "mrclab.engines.virtual.slots",
    "mrclab.engines.virtual.switch",
    "mrclab.engines.virtual.taps",
    "mrclab.results.spans",
    "mrclab.gauges.readings",
)


def source_of(module: str) -> str:
    return module.replace(".", "/") + ".py"


def file_of(module: str, folder: str) -> str:
    return os.path.join(folder, module + EXTENSION_SUFFIXES[0])


def checksum() -> str:
    """Of the modules' sources as they are now."""
    value = 0
    for module in MODULES:
        with open(os.path.join(_ROOT, source_of(module)), "rb") as file:
            value = zlib.crc32(file.read(), value)
    return f"{value:08x}"


class _Finder:
    def __init__(self, folder: str) -> None:
        self._folder = folder

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if name not in MODULES and name != _LIBRARY:
            return None
        return spec_from_loader(name, ExtensionFileLoader(name, file_of(name, self._folder)))


def _install() -> str | None:
    """Return why the compiled modules are not used, or None if they are. Users see it in `doctor`."""
    if os.environ.get("MRCLAB_COMPILED") == "0":
        return "MRCLAB_COMPILED is 0"
    spec = PathFinder.find_spec(FOLDER)
    if spec is None or not spec.submodule_search_locations:
        return "the set-up did not compile it, which needs a C compiler and Python's headers"
    folder = next(iter(spec.submodule_search_locations))
    with open(os.path.join(folder, CHECKSUM_FILE)) as file:
        if file.read() != checksum():
            return "its source has changed since the set-up"
    sys.meta_path.insert(0, _Finder(folder))
    return None


OBSTACLE = _install()
