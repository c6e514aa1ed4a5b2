"""The file in a lab's folder that says which lesson is under way. It is quick to import, since `heal` reads it."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from mrclab.engines.kernel.folder import LabFolder
from mrclab.engines.names import lab_name
from mrclab.model.edits import ManualEdit


def marker(name: str | None) -> Path:
    return LabFolder(lab_name(name)).folder / "lesson.json"


def read_marker(name: str | None) -> dict[str, Any]:
    """Empty if the lab is no lesson's."""
    with suppress(FileNotFoundError, PermissionError):
        return dict(json.loads(marker(name).read_text()))
    return {}


def set_up_edits(name: str | None) -> list[ManualEdit]:
    return [ManualEdit(*each) for each in read_marker(name).get("set_up_edits", ())]
