"""The public face of a lab. Import these names from `mrclab`."""

from mrclab.fabric.agents import Nic
from mrclab.lab.faults import ActiveFault
from mrclab.lab.lab import Lab
from nic_agent.verbs import MemoryRegion, QueuePair
from nic_agent.work import Completion

__all__ = ["ActiveFault", "Completion", "Lab", "MemoryRegion", "Nic", "QueuePair"]
