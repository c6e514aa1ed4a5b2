"""The errors that the lab reports to users. Each kind has its own exit status."""

import difflib
from collections.abc import Iterable

EXIT_FAILED = 1
EXIT_INCONCLUSIVE = 4


class LabError(Exception):
    """Something that was asked for failed. The message names the thing, the cause and the way out."""

    exit_status = EXIT_FAILED


class BadInput(LabError):
    """An argument or a file is wrong."""

    exit_status = 2


class Unsupported(LabError):
    """This machine cannot do it: a privilege, a kernel feature or a program is missing."""

    exit_status = 3


def suggest(word: str, choices: Iterable[str]) -> str:
    """The end of a message about an unknown word: the nearest choice, or else some of the choices."""
    known = list(choices)
    if close := difflib.get_close_matches(word, known, n=1, cutoff=0.65):
        return f"did you mean '{close[0]}'?"
    shown = known if len(known) <= 24 else [*known[:6], "…", known[-1]]
    return "choose from " + ", ".join(shown)
