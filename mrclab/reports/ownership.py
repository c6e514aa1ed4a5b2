"""Keeps a folder of results honest: it replaces nothing of the user's, and leaves no outdated verdict standing."""

import itertools
import json
import re
from collections.abc import Iterable
from pathlib import Path

from mrclab import files
from mrclab.errors import BadInput

EARLIER = "earlier"
_HEAD_BYTES = 4096
# How every release has begun each kind of file. A file that begins otherwise is the user's.
_OWN_BEGINNINGS = {
    ".html": re.compile(" · mrclab</title>".encode()),
    ".xml": re.compile(rb'<testsuites [^>]*name="mrclab"'),
    ".json": re.compile(
        rb'\A\{\s*("version": \d+,\s*("verdict": "\w+",|"counts": \{\s*"reproduced"|"name": ".*?",\s*"claim")'
        rb'|"engine": "kernel",\s*"same_weights")'
    ),
    ".csv": re.compile(rb"\Adrill,engine,"),
    ".md": re.compile(rb"\A<!-- Written by mrclab "),
}


def is_foreign(path: Path) -> bool:
    """Whether the file exists, and mrclab did not write it. A picture is mrclab's if the JSON beside it is."""
    try:
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
    except (FileNotFoundError, NotADirectoryError):
        return False
    except OSError:
        return True
    if path.suffix == ".png":
        return not (data := path.with_suffix(".json")).exists() or is_foreign(data)
    return path.suffix not in _OWN_BEGINNINGS or not _OWN_BEGINNINGS[path.suffix].search(head)


def claim_folder(path: Path, names: Iterable[str]) -> None:
    """Make the folder, and refuse it if one of these names is that of a file of the user's own."""
    files.make_folder(path)
    for name in names:
        if is_foreign(path / name):
            raise BadInput(f"{path / name} is not mrclab's, and would be replaced; move it, or choose another --out")


def withdraw(paths: Iterable[Path]) -> None:
    """Remove files that are about to be written again. That works on a full disk, where the writing would not."""
    for path in paths:
        path.unlink(missing_ok=True)


def set_aside(folder: Path, paths: Iterable[Path]) -> Path:
    """Move some of a folder's files into a new one below it, and return that."""
    places = (folder / EARLIER / str(number) for number in itertools.count(1))
    place = next(each for each in places if not each.exists())
    for path in filter(Path.exists, paths):
        files.make_folder((new := place / path.relative_to(folder)).parent)
        path.rename(new)
    return place


def json_text(data: object, indent: int | None = None) -> str:
    return json.dumps(data, indent=indent, allow_nan=False, check_circular=False) + "\n"
