"""Reads the results that this release, or any before it, has stored."""

import json
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mrclab.errors import EXIT_FAILED, BadInput
from mrclab.results.reproduction import Outcome
from mrclab.results.result import VERSION, DrillResult

if TYPE_CHECKING:
    from pydantic import TypeAdapter

INDEXES = ("index.json", "reproduction.json")  # which stand beside the results that they sum up


def load_result(path: Path | str, series: bool = True) -> DrillResult:
    """Read a result that this release, or any before it, wrote. Leaving out its `series` saves most of the time."""
    data = read_stored(path)
    if isinstance(data, dict) and "drills" in data:
        raise BadInput(f"{path} is not the result of one drill, but a summary; give those beside it, or in runs/")
    if isinstance(data, dict) and not series:
        data.pop("series", None)
    return result_from(data, path)


def read_stored(path: Path | str) -> Any:
    """Return the JSON of a result or of a summary."""
    try:
        data = json.loads(Path(path).read_bytes())
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{path} is not JSON: {error}") from None
    if isinstance(data, dict) and isinstance(data.get("version"), int) and data["version"] > VERSION:
        raise BadInput(f"{path} has format version {data['version']}, and this mrclab reads up to {VERSION}; upgrade")
    return data


def result_from(data: Any, path: Path | str) -> DrillResult:
    from pydantic import ValidationError

    try:
        return _adapter().validate_python(data)
    except ValidationError as failure:
        problem = failure.errors()[0]
        where = ".".join(map(str, problem["loc"])) or "the top level"
        raise BadInput(f"{path} is not the result of one drill: {where}: {problem['msg']}") from None


@cache
def _adapter() -> "TypeAdapter[DrillResult]":
    from pydantic import TypeAdapter

    return TypeAdapter(DrillResult)


def load_outcomes(path: Path) -> list[Outcome]:
    """Read the results of a reproduction.json."""
    from pydantic import TypeAdapter

    try:
        data = read_stored(path)
        entries = [{"full": data["full"]} | each for each in data["results"]]
        for each in entries:
            each["problem"] = each["problem"] and {"cause": each["problem"], "exit_status": EXIT_FAILED}
        return TypeAdapter(list[Outcome]).validate_python(entries)
    except (KeyError, TypeError, ValueError):
        raise BadInput(f"{path} is damaged; move it, or choose another --out") from None
