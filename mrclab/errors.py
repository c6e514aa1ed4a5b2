"""The errors that the lab reports to users. Each kind has its own exit status."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

EXIT_FAILED = 1
EXIT_INCONCLUSIVE = 4


class LabError(Exception):
    """Something that was asked for failed. The message names the thing, the cause and the way out."""

    exit_status = EXIT_FAILED

    @staticmethod
    def from_os_error(error: OSError) -> "LabError":
        """For a machine that has run out of something: disk, memory, descriptors."""
        return LabError(": ".join(map(str, filter(None, (error.filename, error.strerror or error)))))


class BadInput(LabError):
    """An argument or a file is wrong."""

    exit_status = 2


class BadSetting(BadInput):
    """Settings that do not fit together. `location` is the key to blame, and in a list the entry."""

    def __init__(self, key: str, message: str, *entry: int) -> None:
        super().__init__(message)
        self.location: tuple[str | int, ...] = (key, *entry)


class Unsupported(LabError):
    """This machine cannot do it: a privilege, a kernel feature or a program is missing."""

    exit_status = 3


@contextmanager
def refusing_as_bad_input() -> Iterator[None]:
    """The NIC's code knows nothing of these errors, and refuses with a ValueError."""
    try:
        yield
    except ValueError as error:
        raise BadInput(str(error)) from None


def suggest(word: str, choices: Iterable[str]) -> str:
    """The end of a message about an unknown word: the nearest choice, or else some of the choices."""
    known = list(choices)
    if close := set(difflib.get_close_matches(word, known, n=64, cutoff=0.65)):
        in_order = [each for each in known if each in close]  # so that the first of equals wins
        best = max(in_order, key=lambda each: difflib.SequenceMatcher(None, each, word).ratio())
        return f"did you mean '{best}'?"
    shown = known if len(known) <= 48 else [*known[:6], "…", known[-1]]
    return "choose from " + ", ".join(shown)
