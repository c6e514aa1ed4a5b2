"""The commands. Each parses its arguments, calls the library and prints.

`--help` imports every command's module, so those import what is heavy inside their functions.
"""

from mrclab.cli.app import main

__all__ = ["main"]
