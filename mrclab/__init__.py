"""An AI supercomputer's network on one Linux machine.

The names here are the public API; docs/python.md describes them. They are imported on first use, so that quick
commands stay quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mrclab.lab import ActiveFault, Completion, Lab, MemoryRegion, Nic, QueuePair
    from mrclab.model.errors import BadInput, LabError, Unsupported
    from mrclab.workloads.write import WriteResult, write

__all__ = [
    "ActiveFault",
    "BadInput",
    "Completion",
    "Lab",
    "LabError",
    "MemoryRegion",
    "Nic",
    "QueuePair",
    "Unsupported",
    "WriteResult",
    "write",
]

_HOMES = {
    "mrclab.lab": ("ActiveFault", "Completion", "Lab", "MemoryRegion", "Nic", "QueuePair"),
    "mrclab.model.errors": ("BadInput", "LabError", "Unsupported"),
    "mrclab.workloads.write": ("WriteResult", "write"),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(module), name)
    raise AttributeError(f"module 'mrclab' has no attribute '{name}'")
