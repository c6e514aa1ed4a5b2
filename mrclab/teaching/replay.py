"""The guest's side of a recheck. It reads one student's work, and prints a line of JSON for each lesson."""

import json
import multiprocessing
import os
import sys
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mrclab.errors import LabError
from mrclab.teaching import course
from mrclab.teaching.lesson import Lesson
from mrclab.teaching.progress import Work
from mrclab.teaching.work import repeat, write_files

_NAME = "recheck"


def _tell(**facts: Any) -> None:
    print(json.dumps(facts), flush=True)


def _mark(place: int, folder: str, seed: int | None, work: Work) -> None:
    with TemporaryDirectory() as scratch:
        os.chdir(scratch)
        try:
            lab = course.start(Lesson(Path(folder)), _NAME, seed)
        except LabError as error:
            return _tell(place=place, failure=str(error))
        try:
            write_files(work, Path(scratch))
            troubles = repeat(lab, work)
        except (LabError, ValueError, OSError) as error:
            return _tell(place=place, troubles=[str(error)])
        try:
            problems = course.required(_NAME).check(Path(scratch))
        except LabError as error:
            return _tell(place=place, failure=str(error))
        return _tell(place=place, troubles=troubles, tasks={task: not found for task, found in problems.items()})


def main() -> None:
    order = json.load(sys.stdin)
    import_module("mrclab.teaching.api")  # once for all lessons
    for place, (folder, seed, work) in enumerate(order["lessons"]):
        arguments = place, folder, seed, Work.model_validate(work)
        (marker := multiprocessing.get_context("fork").Process(target=_mark, args=arguments)).start()
        marker.join(order["limit_s"])
        if marker.exitcode != 0:
            cause = f"it took over {order['limit_s']:g} s" if marker.is_alive() else "it brought its check down"
            marker.kill()
            _tell(place=place, troubles=[cause])


if __name__ == "__main__":
    main()
