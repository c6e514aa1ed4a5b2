"""A folder of results: JSON and a page for each drill, and an index and JUnit XML for them all."""

import itertools
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from mrclab import files
from mrclab.errors import BadInput
from mrclab.reports.junit import junit_xml
from mrclab.reports.ownership import claim_folder, is_foreign, json_text, set_aside, withdraw
from mrclab.reports.pages import drill_page, index_page
from mrclab.reports.titles import distinct_variants, title, variant
from mrclab.results.recording import Series
from mrclab.results.result import DrillResult, summary
from mrclab.results.stored import load_result, read_stored

REPRODUCTION = "reproduction.json"
_INDEXES = ("index.html", "index.json", "junit.xml")
_DEVICES = {"con", "prn", "aux", "nul", *(f"{kind}{n}" for kind in ("com", "lpt") for n in range(10))}  # of Windows
_INDEX = {"index"}


def refresh_index(path: Path) -> None:
    """Write the index again, if the folder has one of mrclab's."""
    indexes = [path / name for name in _INDEXES]
    if indexes[0].exists() and not any(map(is_foreign, indexes)):
        ResultFolder(path).put([])


class ResultFolder:
    """Keeps the results that it already holds, and is complete after each `put`."""

    def __init__(self, path: Path) -> None:
        claim_folder(path, _INDEXES)
        self.path = path
        self._results: dict[str, DrillResult] = {}  # by the stem of their files, without their series
        self._claimed: set[str] = set()  # in lower case, since many file systems do not tell cases apart
        for file in sorted(path.glob("*.json"), key=lambda file: file.stem):
            with suppress(BadInput):  # the index, or a file of the user's, such as a drill written in JSON
                self._results[file.stem] = load_result(file, series=False)

    def source_of(self, drill_file: Path) -> str:
        """A drill's path as its result keeps it: from this folder, so that it tells nothing about the machine."""
        with suppress(ValueError):  # on Windows, another drive
            return Path(os.path.relpath(drill_file.absolute(), self.path.absolute())).as_posix()
        return drill_file.name

    def set_aside_removed(self, drill_folders: Iterable[Path]) -> tuple[list[str], Path] | None:
        """Move out the results of drills that have gone from these folders. Returns their names, and where."""
        looked_at = {self.source_of(folder / "_").removesuffix("_"): folder for folder in drill_folders}
        gone = {}
        for stem, result in self._results.items():
            name = (source := result.source or "").rpartition("/")[2]
            if name and (folder := looked_at.get(source.removesuffix(name))) and not (folder / name).exists():
                gone[stem] = result.name
        if not gone:
            return None
        withdraw(self.path / name for name in _INDEXES)
        place = set_aside(self.path, (file for stem in gone for file in self._files(stem)))
        self._results = {stem: result for stem, result in self._results.items() if stem not in gone}
        return [*dict.fromkeys(gone.values())], place

    def stem_for(self, result: DrillResult) -> str:
        """A name for a result's files, which has not been given out before and is none of the user's.

        The result takes the place of an earlier run that was set up alike. Any other run of the drill is kept, but the
        newest has the plain name.
        """
        own = [
            stem for stem, old in self._results.items() if old.name == result.name and stem.lower() not in self._claimed
        ]
        stem = next(each for each in _stems(result.name) if each in own or self._is_free(each))
        same = next((each for each in own if variant(self._results[each]) == variant(result)), None)
        self._claimed.add(stem.lower())
        if same is not None and same != stem:
            withdraw(self._files(same))
            del self._results[same]
        if stem in self._results and stem != same:
            other = next(filter(self._is_free, _stems(result.name)))
            for old, new in zip(self._files(stem), self._files(other), strict=True):
                with suppress(FileNotFoundError):
                    old.rename(new)
            self._results[other] = self._results.pop(stem)
        return stem

    def put(self, results: Sequence[tuple[str, DrillResult]]) -> None:
        """Write results under their stems. What CI reads comes first, in case drawing a page fails."""
        withdraw([*(self.path / name for name in _INDEXES), *(f for stem, _ in results for f in self._files(stem))])
        for stem, result in results:
            self._results[stem] = replace(result, series=Series())
            files.write_text(self.path / f"{stem}.json", json_text(result.as_json()))
        # The runs of one drill stand together, the newest first.
        places = {name: place for place, name in enumerate(dict.fromkeys(each.name for each in self._results.values()))}
        listed = dict(sorted(self._results.items(), key=lambda item: (places[item[1].name], len(item[0]), item[0])))
        everything = list(listed.values())
        files.write_text(self.path / "index.json", json_text(summary(everything), indent=2))
        files.write_text(self.path / "junit.xml", junit_xml(everything))
        files.write_text(self.path / "index.html", index_page(listed, self._reproduced()))
        variants = dict(zip(listed, distinct_variants(everything), strict=True))
        for stem, result in results:
            page = drill_page(result, title(result.name, variants[stem]), ("./index.html", "All drills"))
            files.write_text(self.path / f"{stem}.html", page)

    def _reproduced(self) -> list[dict[str, Any]]:
        """The verdicts that `reproduce` left in this folder."""
        path = self.path / REPRODUCTION
        return [] if not path.exists() or is_foreign(path) else list(read_stored(path)["results"])

    def _files(self, stem: str) -> list[Path]:
        return [self.path / f"{stem}.{suffix}" for suffix in ("json", "html")]

    def _is_free(self, stem: str) -> bool:
        taken = self._claimed | _DEVICES | _INDEX | {each.lower() for each in self._results}
        stored, page = self._files(stem)
        return stem.lower() not in taken and not stored.exists() and not is_foreign(page)


def _stems(name: str) -> Iterable[str]:
    safe = "".join(c if c.isalnum() or c in "-_. " else "_" for c in name).lstrip(".")[:100] or "drill"
    return itertools.chain([safe], (f"{safe}-{number}" for number in itertools.count(2)))
