"""What a plugin imports, and how plugins are loaded. docs/algorithms.md is the guide."""

import sys
from importlib.util import decode_source
from pathlib import Path as FilePath

from mrclab.errors import BadInput, refusing_as_bad_input
from nic_agent.policies.algorithm import Context
from nic_agent.policies.congestion import CongestionController
from nic_agent.policies.ev import EvState, Path
from nic_agent.policies.events import Ack, Loss, Nack, Sent
from nic_agent.policies.loading import Plugin
from nic_agent.policies.nscc import Nscc
from nic_agent.policies.registry import REGISTRY
from nic_agent.policies.selection import PathSelector
from nic_agent.policies.selectors.mrc import MrcSelector
from nic_agent.policies.table import EvTable

__all__ = [
    "Ack",
    "CongestionController",
    "Context",
    "EvState",
    "EvTable",
    "Loss",
    "MrcSelector",
    "Nack",
    "Nscc",
    "Path",
    "PathSelector",
    "Sent",
    "load_plugins",
]


def load_plugins(*files: str | FilePath) -> list[str]:
    """Run these Python files, and return the names of their algorithms. Every lab of this process can then use them."""
    plugins = [_read(FilePath(file)) for file in files]
    with refusing_as_bad_input():
        return REGISTRY.load(*plugins)


def _read(file: FilePath) -> Plugin:
    try:
        text = decode_source(file.read_bytes())
    except OSError as error:
        raise BadInput(f"cannot read the plugin {file}: {error.strerror}") from None
    except (SyntaxError, UnicodeError):
        raise BadInput(f"cannot read the plugin {file}: Python needs it saved as UTF-8 text") from None
    return Plugin(str(file.resolve()), text, tuple(str(FilePath(folder).resolve()) for folder in sys.path))
