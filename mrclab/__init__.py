"""An AI supercomputer's network on one Linux machine.

The names here are the public API; docs/python.md describes them. They are imported on first use, so that quick
commands stay quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mrclab.diagnosis.acceptance.stages import validate
    from mrclab.diagnosis.conformance.suite import conform
    from mrclab.diagnosis.mapper import map_fabric
    from mrclab.errors import BadInput, LabError, Unsupported
    from mrclab.lab import (
        ActiveFault,
        CcProfile,
        Completion,
        Controller,
        EvProfile,
        Lab,
        MemoryRegion,
        Nic,
        QpEndpoint,
        QueuePair,
    )
    from mrclab.plugins import load_plugins
    from mrclab.workloads.bursts import Bursts
    from mrclab.workloads.collective import Collective, Step
    from mrclab.workloads.dialing import Listener, dial, listen
    from mrclab.workloads.driver import Driver
    from mrclab.workloads.forwarding import Forward
    from mrclab.workloads.incast import Incast
    from mrclab.workloads.messages import Channel, ChannelClosed, TimedOut
    from mrclab.workloads.stream import Stream
    from mrclab.workloads.timing import CollectiveResult, time_collective
    from mrclab.workloads.write import WriteResult, write

__all__ = [
    "ActiveFault",
    "BadInput",
    "Bursts",
    "CcProfile",
    "Channel",
    "ChannelClosed",
    "Collective",
    "CollectiveResult",
    "Completion",
    "Controller",
    "Driver",
    "EvProfile",
    "Forward",
    "Incast",
    "Lab",
    "LabError",
    "Listener",
    "MemoryRegion",
    "Nic",
    "QpEndpoint",
    "QueuePair",
    "Step",
    "Stream",
    "TimedOut",
    "Unsupported",
    "WriteResult",
    "conform",
    "dial",
    "listen",
    "load_plugins",
    "map_fabric",
    "time_collective",
    "validate",
    "write",
]

_HOMES = {
    "mrclab.diagnosis.acceptance.stages": ("validate",),
    "mrclab.diagnosis.conformance.suite": ("conform",),
    "mrclab.diagnosis.mapper": ("map_fabric",),
    "mrclab.lab": (
        "ActiveFault",
        "CcProfile",
        "Completion",
        "Controller",
        "EvProfile",
        "Lab",
        "MemoryRegion",
        "Nic",
        "QpEndpoint",
        "QueuePair",
    ),
    "mrclab.errors": ("BadInput", "LabError", "Unsupported"),
    "mrclab.plugins": ("load_plugins",),
    "mrclab.workloads.bursts": ("Bursts",),
    "mrclab.workloads.collective": ("Collective", "Step"),
    "mrclab.workloads.dialing": ("Listener", "dial", "listen"),
    "mrclab.workloads.driver": ("Driver",),
    "mrclab.workloads.forwarding": ("Forward",),
    "mrclab.workloads.incast": ("Incast",),
    "mrclab.workloads.messages": ("Channel", "ChannelClosed", "TimedOut"),
    "mrclab.workloads.stream": ("Stream",),
    "mrclab.workloads.timing": ("CollectiveResult", "time_collective"),
    "mrclab.workloads.write": ("WriteResult", "write"),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(module), name)
    raise AttributeError(f"module 'mrclab' has no attribute '{name}'")
