"""A class's list: each student's name and seed."""

import re
import unicodedata
from pathlib import Path
from typing import NamedTuple

from mrclab.drills.matrices.tables import DELIMITERS, read_lines, rows_of
from mrclab.errors import BadInput

MAX_SEED = 10**15 - 1


class Student(NamedTuple):
    name: str
    seed: int


def plain(name: str | None) -> str:
    """Whatever its case, its spaces and the order of its words."""
    return " ".join(sorted(unicodedata.normalize("NFKC", name or "").casefold().replace(",", " ").split()))


def read_roster(path: Path) -> dict[str, Student]:
    """By their plain names. A header that names the columns `student` and `seed` lets there be others."""
    lines = read_lines(path)
    tables = ([*rows_of(path, lines, each)] for each in DELIMITERS)
    rows = max(
        tables, key=lambda table: sum(len(cells) > 1 and any(c[:1].isdecimal() for c in cells) for _, cells in table)
    )
    rows = rows[next((at for at, (_, cells) in enumerate(rows) if "seed" in map(str.lower, cells)), 0) :]
    headings, name_at, seed_at = [cell.lower() for cell in rows[0][1]] if rows else [], 0, 1
    if "seed" in headings:
        seed_at, rows = headings.index("seed"), rows[1:]
        name_at = next((at for at, each in enumerate(headings) if each in ("student", "name")), int(not seed_at))
    roster: dict[str, Student] = {}
    for line, cells in rows:
        name, seed = ([*cells, *[""] * len(headings), ""][at] for at in (name_at, seed_at))
        seed = re.sub(r"[.,]0+$", "", seed)  # as a spreadsheet may write it
        if not (name and seed.isdecimal() and len(seed) <= len(str(MAX_SEED))):
            raise BadInput(f"{path}:{line}: a row needs a name and a whole number, like 'Student One,20417'")
        if plain(name) in roster:
            raise BadInput(f"{path}:{line}: {name} is listed twice")
        for other in (each for each in roster.values() if each.seed == int(seed)):
            raise BadInput(f"{path}:{line}: {other.name} has the seed {seed} too; give each student their own")
        roster[plain(name)] = Student(name, int(seed))
    if not roster:
        raise BadInput(f"{path} lists no student; give each a row like 'Student One,20417'")
    return roster
