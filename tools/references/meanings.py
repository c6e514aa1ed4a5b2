"""Reads the `#:` comments, in which the source says what a metric or a key of JSON means.

A comment describes the field or the dictionary's key with which its line begins, or else the next line:

    size: int  #: its payload, in bytes
    #: the worst of the drills' verdicts
    "verdict": overall_verdict(verdicts),

Where a key has no line of its own, the comment names it, and any further lines of that comment are indented:

    #: `nodes`, `links`: how many of each
    #:   the fabric has
"""

import ast
import inspect
import re
from typing import Any

_COMMENT = re.compile(r"(?:^|  )#: (.*)")
_NAMED = re.compile(r"(`[\w.]+`(?:, `[\w.]+`)*): (.*)")
_KEY = re.compile(r'\s*"?(\w+)"?:')


def meanings_in(source: str) -> dict[str, str]:
    found: dict[str, str] = {}
    names: list[str] = []  # of the last comment that named its keys
    waiting: list[str] = []  # the lines of a comment whose key is still to come
    for line in source.splitlines():
        text = comment[1] if (comment := _COMMENT.search(line)) else ""
        if named := _NAMED.fullmatch(text):
            names = named[1].replace("`", "").split(", ")
            found |= dict.fromkeys(names, named[2])
        elif text.startswith(" "):
            found |= {name: f"{found[name]} {text.strip()}" for name in names}
        elif text:
            waiting.append(text)
        if waiting and not line.lstrip().startswith("#"):
            if (key := _KEY.match(line)) is None:
                raise ValueError(f"the comment '#: {waiting[0]}' stands at no field or key, and names none")
            found[key[1]], waiting = " ".join(waiting), []
    return found


def _assignment(source: str, name: str) -> str:
    (node,) = (n for n in ast.parse(source).body if isinstance(n, ast.AnnAssign) and ast.unparse(n.target) == name)
    return ast.get_source_segment(source, node) or ""


def meanings_of(owner: Any) -> dict[str, str]:
    """Return those in a module, a function, a record, or a `(module, "CONSTANT")`. A record's fields all need one."""
    if isinstance(owner, tuple):
        return meanings_in(_assignment(inspect.getsource(owner[0]), owner[1]))
    found = meanings_in(inspect.getsource(owner))
    if isinstance(owner, type) and (lacking := inspect.get_annotations(owner).keys() - found.keys()):
        raise ValueError(f"{owner.__module__}.{owner.__name__} needs a '#:' comment at {', '.join(sorted(lacking))}")
    return found
