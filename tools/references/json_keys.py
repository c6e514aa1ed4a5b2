"""The JSON reference, from the records and the functions that make the JSON, and their comments."""

import re
from collections.abc import Iterator
from dataclasses import is_dataclass
from typing import Any, NamedTuple, get_args, get_type_hints

from mrclab.packets.headers import ALL_HEADERS, HEADERS
from tools.references.json_tables import SECTIONS, TABLES, Table
from tools.references.markdown import link, table
from tools.references.meanings import meanings_of

_TITLES = {source: each.title for each in TABLES.values() for source in each.sources if isinstance(source, type)}


class Key(NamedTuple):
    meaning: str
    holds: str | None  # the title of the table of its value's keys


def _title_for(hint: Any) -> str | None:
    """Return the title of the table of the record that a type holds, if it holds one."""
    if isinstance(hint, type) and (is_dataclass(hint) or hasattr(hint, "_fields")):
        if hint not in _TITLES:
            raise ValueError(f"{hint.__name__} is a part of some JSON, so {Table.__module__} needs a table for it")
        return _TITLES[hint]
    return next(filter(None, map(_title_for, get_args(hint))), None)


def keys_of(listed: Table) -> dict[str, Key]:
    keys = {}
    for source in listed.sources:
        hints = get_type_hints(source) if isinstance(source, type) else {}
        meanings = meanings_of(source)
        prefix = listed.prefix if any("." in name for name in meanings) else ""
        for name, meaning in meanings.items():
            owner, _, key = name.rpartition(".")
            if owner == prefix:
                keys[key] = Key(meaning, listed.holds[key] if key in listed.holds else _title_for(hints.get(key)))
    return keys


def _link_to(title: str) -> str:
    return link(title[0].lower() + title[1:])


def _rows(listed: Table) -> Iterator[tuple[str, str]]:
    """Keys that share a comment share a row."""
    rows: list[tuple[list[str], Key]] = []
    for name, key in keys_of(listed).items():
        if not rows or rows[-1][1] != key:
            rows.append(([], key))
        rows[-1][0].append(f"`{name}`")
    for names, (meaning, holds) in rows:
        see = f" (see {_link_to(holds)})" if holds and holds != listed.title else ""
        yield ", ".join(names), re.sub(r"\bNone\b", "`null`", meaning) + see


def _header_fields() -> Iterator[str]:
    only_json = ", ".join(f"`{name}`" for name in ALL_HEADERS if name not in HEADERS)
    yield "### Header fields"
    yield (
        "Each field of a packet's transport headers is a key too, and holds an integer. A field that was cut off is\n"
        f"absent. The scapy layers and the dissector use the same names, and lack only {only_json}."
    )
    fields = {name: ", ".join(f"`{field.name}`" for field in each.named) for name, each in ALL_HEADERS.items()}
    yield table(("Header", "Fields"), ((f"`{name}`", names) for name, names in fields.items() if names))


def page() -> Iterator[str]:
    yield "# JSON reference"
    yield (
        "This page lists the keys of the results that mrclab writes, and of what its main commands print with\n"
        "`--json`. A key's ending gives its unit: `_s` is seconds, `_bps` is bits a second, and `_bytes` is bytes.\n"
        "Shares run from 0 to 1. Later releases may add keys, and keep those that exist."
    )
    for section in SECTIONS:
        for each in section:
            yield f"{'##' if each is section[0] else '###'} {each.title}"
            inherited = each.extends and f"It has the keys of {_link_to(each.extends)}, and these."
            if opening := " ".join(filter(None, (each.opening, inherited))):
                yield opening
            yield table(("Key", "Meaning"), _rows(each))
        if section[0].title == "A decoded packet":
            yield from _header_fields()
