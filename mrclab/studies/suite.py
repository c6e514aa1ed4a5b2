"""A suite is a folder of drills, which may lie beside the topologies that they name."""

import os
from dataclasses import fields
from pathlib import Path

from mrclab.drills.drill import DrillFile
from mrclab.errors import BadInput
from mrclab.model.topology import Topology
from mrclab.reading.documents import read_document
from mrclab.reading.fields import key_of
from mrclab.reading.shipped import full_size_drills, shipped_names

_DRILL_KEYS = {field.name for field in fields(DrillFile)} - {"version"}
_TOPOLOGY_KEYS = {key_of(field.name) for field in fields(Topology)} - {"version"}


def drills_named(name: str) -> list[str]:
    """Return a folder's drills in the order of their names, or else the name itself. A shipped name comes first."""
    if name.lower() in (*shipped_names("drills"), *full_size_drills()) or not os.path.isdir(name):
        return [name]
    paths = (path for path in sorted(Path(name).iterdir()) if path.suffix.lower() in (".yaml", ".yml"))
    found = [str(path) for path in paths if not path.name.startswith(".") and not _is_topology(path)]
    if not found:
        raise BadInput(f"{name} holds no drill; a drill's file ends in .yaml or .yml, and subfolders are not searched")
    return found


def _is_topology(path: Path) -> bool:
    """Anything doubtful counts as a drill, and is then refused. A suite must not lose a drill to a typing mistake."""
    keys = read_document(path).data
    return isinstance(keys, dict) and bool(keys.keys() & _TOPOLOGY_KEYS) and not keys.keys() & _DRILL_KEYS
