"""A lesson's folder: its page, topology, settings and code. Whatever is wrong with one becomes a one-line error."""

import json
import sys
import traceback
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Annotated, Any

from mrclab.errors import BadInput, LabError
from mrclab.reading.documents import MAX_BYTES, read_document, read_text
from mrclab.reading.fields import choice, count, format_version, switch
from mrclab.reading.shipped import data_folder
from mrclab.teaching import pages
from mrclab.teaching.exercise import Exercise, NotYet, Pick

if TYPE_CHECKING:
    from mrclab.lab import Lab
    from mrclab.model.topology import Topology

PAGE, TOPOLOGY, CODE, SETTINGS, ATTEMPTS = "README.md", "topology.yaml", "lesson.py", "lesson.yaml", "attempts.md"
FOLDER = "docs/lessons"
PARTS = {1: "SRv6", 2: "Programming the network", 3: "AI traffic", 4: "Operating"}
_FUNCTIONS = ("variant", "set_up", "check")


@dataclass(frozen=True)
class LessonSettings:
    """The keys of lesson.yaml. `part` and `position` place a lesson in the shipped course."""

    __pydantic_config__ = {"extra": "forbid"}  # noqa: RUF012

    version: Annotated[int, format_version(1)] = 1
    needs_seg6: Annotated[bool, switch("whether the lesson needs SRv6 in the kernel")] = False
    needs_srv6_features: tuple[Annotated[str, choice("psp", "ua")], ...] = ()  # later Linux versions added these
    part: Annotated[int, count(1, len(PARTS), "the part of the course")] = len(PARTS)
    position: Annotated[int, count(1, 99, "the place within that part")] = 99


def sentences(problems: Mapping[str, list[str]]) -> list[str]:
    return [f"{task}: {each}" if task else each for task, found in problems.items() for each in found]


class Lesson:
    """Reads the page and the settings at once, and runs lesson.py only when it is needed."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self.name = self.folder.name
        if missing := [name for name in (PAGE, TOPOLOGY, CODE) if not (folder / name).is_file()]:
            raise BadInput(f"{folder} is not a lesson: it has no {' and no '.join(missing)}; see docs/teaching.md")
        self._text = pages.read_markdown(self.folder / PAGE)
        self.number, self.title = pages.title_of(self._text, self.folder / PAGE)

    @cached_property
    def settings(self) -> LessonSettings:
        file = self.folder / SETTINGS
        return read_document(file).validate(LessonSettings) if file.exists() else LessonSettings()

    @property
    def key(self) -> str:
        """Its name in a student's progress. A folder cannot pass for a shipped lesson by taking its name."""
        shipped = data_folder(FOLDER) / self.name
        return f"./{self.name}" if shipped.is_dir() and shipped.resolve() != self.folder else self.name

    @property
    def label(self) -> str:
        return self.name if self.number is None else str(self.number)

    def topology(self) -> "Topology":
        from mrclab.model.topology_file import load_topology

        return load_topology(self.folder / TOPOLOGY)

    def page(self, values: Mapping[str, object] | None = None) -> pages.Page:
        """The page with these values, or else with those of the variant that has no seed."""
        if values is None:
            values = self.variant(None) if pages.has_placeholders(self._text) else {}
        return pages.parse_page(pages.fill_in(self._text, values, self.folder / PAGE), self.folder / PAGE)

    def variant(self, seed: int | None) -> dict[str, Any]:
        if not hasattr(self._code, "variant"):
            return {}
        with self._blaming_the_code():
            values = self._code.variant(Pick(self.name, seed))
        if not isinstance(values, dict):
            raise BadInput(f"{self.folder / CODE}: variant() must return a dict of the page's values")
        return self._as_stored(values, "what variant() returns")

    def set_up(self, lab: "Lab", exercise: Exercise) -> None:
        if hasattr(self._code, "set_up"):
            with self._blaming_the_code():
                self._code.set_up(lab, exercise)
        self._as_stored(exercise.notes, "exercise.notes")

    def check(self, lab: "Lab", exercise: Exercise) -> dict[str, list[str]]:
        """What is still wrong with each task. A lesson without `TASKS` has one, whose name is empty."""
        tasks = getattr(self._code, "TASKS", None) or {"": self._code.check}
        found = {task: self._problems(check, lab, exercise) for task, check in tasks.items()}
        self._as_stored(exercise.notes, "exercise.notes")
        return found

    def _problems(self, check: Any, lab: "Lab", exercise: Exercise) -> list[str]:
        problems: list[Any] = []
        with self._blaming_the_code():
            try:
                found = check(lab, exercise)
                problems.extend(found if isinstance(found, Iterable) and not isinstance(found, str) else [None])
            except NotYet as last:
                problems.append(str(last))
        if not all(isinstance(problem, str) for problem in problems):
            raise BadInput(f"{self.folder / CODE}: check() must yield a sentence for each thing that is still wrong")
        return problems

    @cached_property
    def _code(self) -> ModuleType:
        file = self.folder / CODE
        source = read_text(file, MAX_BYTES)
        module = ModuleType(f"mrclab_lesson_{zlib.crc32(bytes(file)):08x}")
        module.__file__ = str(file)
        sys.modules[module.__name__] = module  # dataclasses look their module up
        with self._blaming_the_code():  # not by import, which would leave root's __pycache__ in the folder
            exec(compile(source, file, "exec"), vars(module))
        if not isinstance(tasks := getattr(module, "TASKS", {}), dict):
            raise BadInput(f"{file}: TASKS must be a dict, with a check for each task's name")
        if not (tasks or hasattr(module, "check")):
            raise BadInput(f"{file} has no function check(lab, exercise)")
        for name, value in vars(module).items():
            # A set-up that is misspelt would never run, and the student would get a healthy lab.
            meant = next((each for each in _FUNCTIONS if each.replace("_", "") == name.lower().rstrip("s")), name)
            if callable(value) and not hasattr(module, meant):
                raise BadInput(f"{file}: the function {name} is never called; name it {meant}")
        return module

    @contextmanager
    def _blaming_the_code(self) -> Iterator[None]:
        file = str(self.folder / CODE)
        try:
            yield
        except Exception as error:
            if isinstance(error, LabError) and not isinstance(error, BadInput):
                raise  # the lab or the machine is at fault
            lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
            cause = str(error) if isinstance(error, BadInput) else f"{type(error).__name__}: {error}"
            if isinstance(error, SyntaxError) and error.filename == file:
                lines, cause = [error.lineno], f"SyntaxError: {error.msg}"
            raise BadInput(f"{file}{f':{lines[-1]}' if lines else ''}: {cause}") from None

    def _as_stored(self, values: dict[str, Any], what: str) -> dict[str, Any]:
        try:
            return dict(json.loads(json.dumps(values)))
        except (TypeError, ValueError):
            raise BadInput(f"{self.folder / CODE}: {what} may hold only text, numbers, lists and dicts") from None
