"""A folder of results: JSON and a page for each drill, and an index and JUnit XML for them all."""

import json
from collections.abc import Iterable
from pathlib import Path

from mrclab import files
from mrclab.reports.junit import junit_xml
from mrclab.reports.pages import drill_page, index_page
from mrclab.reports.results import DrillResult, summary


class ResultFolder:
    """Complete after each `add`, so an interrupted run keeps what it has finished."""

    def __init__(self, path: Path, inputs: Iterable[Path] = ()) -> None:
        """`inputs` are never overwritten: a drill may be written in JSON, and lie in this very folder."""
        files.make_folder(path)
        self.path = path
        self._results: dict[str, DrillResult] = {}  # by the stem of their files
        here = [file for file in inputs if file.suffix == ".json" and file.resolve().parent == path.resolve()]
        self._taken = {"index", *(file.stem for file in here)}

    def add(self, result: DrillResult) -> None:
        name = "".join(c if c.isalnum() or c in "-_. " else "_" for c in result.name).lstrip(".")[:100] or "drill"
        stem, number = name, 1
        while stem in self._taken:
            stem = f"{name}-{(number := number + 1)}"
        self._taken.add(stem)
        self._results[stem] = result
        results = list(self._results.values())
        files.write_text(self.path / f"{stem}.json", json.dumps(result.as_json(), allow_nan=False) + "\n")
        files.write_text(self.path / "index.json", json.dumps(summary(results), indent=2, allow_nan=False) + "\n")
        files.write_text(self.path / "junit.xml", junit_xml(results))
        files.write_text(self.path / f"{stem}.html", drill_page(result))
        files.write_text(self.path / "index.html", index_page(self._results))
