"""The lessons that come with mrclab, and how a lesson is found by its name, number or folder."""

import os
from collections.abc import Callable
from pathlib import Path

from mrclab.errors import BadInput, suggest
from mrclab.reading.shipped import data_folder
from mrclab.teaching.lesson import FOLDER, Lesson


def _shipped(warn: Callable[[str], object]) -> list[Lesson]:
    lessons = []
    for path in sorted(data_folder(FOLDER).glob("[!._]*")):
        try:
            if path.is_dir():
                lessons.append(Lesson(path))
            elif path.name != "README.md":
                warn(f"{path} is left out, because a lesson is a folder; see docs/teaching.md")
        except BadInput as error:
            warn(str(error))
    return lessons


def course_lessons(warn: Callable[[str], object] = lambda message: None) -> list[Lesson]:
    """In the order of the course, which is by part. `warn` is told of whatever in their folder is no lesson."""
    places = {}
    for lesson in _shipped(warn):
        try:
            places[lesson] = lesson.settings.part, lesson.settings.position
        except BadInput as error:
            warn(str(error))
    return sorted(places, key=places.__getitem__)


def find_lesson(name: str) -> Lesson:
    """A shipped lesson wins over a folder of the same name, which `./name` reaches."""
    word, lessons = name.strip().lower(), _shipped(lambda message: None)
    for lesson in lessons:
        if word in (lesson.name.lower(), lesson.label, f"{lesson.number}-{lesson.name}"):
            return lesson
    for folder in (name, data_folder(FOLDER) / word):
        if word and os.path.isdir(folder):
            return Lesson(Path(folder))
    if os.path.isfile(name):
        raise BadInput(f"{name} is a file, and a lesson is a folder; see docs/teaching.md")
    if os.sep in name:
        raise BadInput(f"there is no folder {name}")
    raise BadInput(f"there is no lesson '{name}'; {suggest(word, [lesson.name for lesson in lessons])}")
