"""Importing this registers `mrc`, a backend of torch.distributed whose tensors cross the lab's fabric."""

from importlib.util import find_spec

from mrclab.programs.torch_release import torch_obstacle

if _obstacle := torch_obstacle():
    raise (ImportError if find_spec("torch") else ModuleNotFoundError)(f"mrclab.torch {_obstacle}", name="torch")

from mrclab.torch.backend import MrcProcessGroup, register
from mrclab.torch.rendezvous import keep_store_off_the_fabric

__all__ = ["MrcProcessGroup"]

register()
keep_store_off_the_fabric()
