"""Writes the files that are made from the code: `python -m tools.references`. A test checks that they are current."""

import json
from pathlib import Path

from mrclab.drills.schema import SCHEMAS
from tools.references import additions, commands, json_keys, keys, metrics
from tools.references.markdown import ROOT

__all__ = ["ROOT", "generated_files"]

NOTICE = "<!-- Written by `python -m tools.references`. Change the code, and run that. -->"
PAGES = {
    "additions.md": additions.page,
    "command-reference.md": commands.page,
    "json-reference.md": json_keys.page,
    "key-reference.md": keys.page,
    "metric-reference.md": metrics.page,
}


def generated_files() -> dict[Path, str]:
    files = {ROOT / "docs" / name: "\n\n".join([NOTICE, *page()]) + "\n" for name, page in PAGES.items()}
    for kind, schema in SCHEMAS.items():
        files[ROOT / "schemas" / f"{kind}.schema.json"] = json.dumps(schema(), indent=2) + "\n"
    return files
