"""A lab whose nodes and links are made by Mininet. It needs the `mininet` extra."""

from mrclab.errors import Unsupported

try:
    import mininet.net  # noqa: F401
except ImportError as error:
    raise Unsupported(
        f"Mininet's Python package cannot be loaded ({error}); "
        "in mrclab's checkout, run './lab.py mininet' or pip install '.[mininet]'"
    ) from None

from mrclab.mininet.network import FabricNet
from mrclab.mininet.prompt import Prompt
from mrclab.mininet.topo import FabricTopo

__all__ = ["FabricNet", "FabricTopo", "Prompt"]
