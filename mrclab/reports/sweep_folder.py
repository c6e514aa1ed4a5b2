"""The folder of a sweep or a comparison: its page, JSON and CSV, and a comparison's page for each run."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

from mrclab import files
from mrclab.errors import BadInput
from mrclab.reports.ownership import claim_folder, is_foreign, json_text, set_aside, withdraw
from mrclab.reports.pages import drill_page
from mrclab.reports.sweep_page import sweep_page, title_of
from mrclab.results.stored import read_stored
from mrclab.results.sweep import Sweep, SweepRun


class SweepFolder:
    """From when it is opened, it shows no verdict but those of this sweep's runs."""

    def __init__(self, path: Path, sweep: Sweep, planned: Collection[dict[str, Any]]) -> None:
        """`planned` has what was asked of each run that is to come, under the keys of its JSON.

        If the folder has a sweep with any other run, that is moved to `earlier`.
        """
        self.path, self._names = path, [f"{sweep.kind}.{suffix}" for suffix in ("json", "csv", "html")]
        self.page = path / self._names[-1]
        claim_folder(path, self._names)
        old_runs = sorted((path / "runs").glob("*-seed*.*")) if sweep.is_comparison else []
        for each in filter(is_foreign, old_runs):
            raise BadInput(f"{each} is not mrclab's, and might be replaced; move it, or choose another --out")
        old = [*(path / name for name in self._names), *old_runs]
        wanted = {*map(_identity, planned)}
        self.earlier = set_aside(path, old) if self._stored_runs() - wanted else None
        withdraw(old)
        self.write(sweep)

    def _stored_runs(self) -> set[str]:
        with suppress(BadInput, KeyError, TypeError):  # there is none, or it is damaged
            return {*map(_identity, read_stored(self.path / self._names[0])["drills"])}
        return set()

    def write(self, sweep: Sweep) -> None:
        """What scripts read comes first, in case drawing the page fails."""
        stored, table, _ = (self.path / name for name in self._names)
        files.write_text(stored, json_text(sweep.as_json(), indent=2))
        files.write_text(table, files.csv_text(sweep.as_rows()))
        files.write_text(self.page, sweep_page(sweep))

    def write_run(self, sweep: Sweep, run: SweepRun) -> None:
        """Of a comparison."""
        assert run.file is not None
        files.make_folder((file := self.path / run.file).parent)
        files.write_text(file, json_text(run.result.as_json()))
        files.write_text(
            file.with_suffix(".html"), drill_page(run.result, back=(f"../{self.page.name}", title_of(sweep)))
        )


def _identity(run: dict[str, Any]) -> str:
    """What was asked for. The same run of a drill that has been edited since takes the old one's place."""
    return json_text(
        [run.get(key) for key in ("name", "seed", "changes", "compared_as", "engine", "topology", "point")]
    )
