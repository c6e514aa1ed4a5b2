"""Files that users write: read however they were saved, and if YAML, checked with errors that give the line."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

import yaml

from mrclab.errors import BadInput, suggest
from mrclab.units import format_size

if TYPE_CHECKING:  # it and chardet are slow to import, and the default topology needs neither
    from pydantic import TypeAdapter

MAX_BYTES = 64 * 1024
MAX_DEPTH = 16
MAX_NODES = 20_000  # with aliases expanded

Location = tuple[str | int, ...]
T = TypeVar("T")

_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
# Word processors and chat programs put these in place of what was typed.
_TYPOGRAPHY = str.maketrans({"\xa0": " ", "\u202f": " ", "\u200b": None, "\ufeff": None})
_CURLY_QUOTES = ("“”", "‘’")
_CODE_FENCE = re.compile(r"^```\w*(?=\s*$)", re.MULTILINE)  # pasted along with an example
_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


@dataclass
class Document:
    """Mappings, lists and strings. Every scalar stays as typed, so `no` and `1:30` mean what their field says."""

    source: str
    data: Any
    lines: dict[Location, int] = field(default_factory=dict)
    origins: dict[Location, str] = field(default_factory=dict)  # of values that did not come from the file

    def error(self, location: Sequence[str | int], message: str) -> BadInput:
        """An error at the deepest part of `location` that is in the file."""
        for depth in range(len(location), -1, -1):
            if (part := tuple(location[:depth])) in self.origins:
                return BadInput(f"{self.origins[part]}: {message}")
            if part in self.lines:
                return BadInput(f"{self.source}:{self.lines[part]}: {message}")
        return BadInput(f"{self.source}: {message}")

    def part(self, *location: str | int) -> "Document":
        """What lies below `location`, as a document of its own with the same line numbers."""
        data = self.data
        for step in location:
            data = data[step]
        depth = len(location)
        lines = {key[depth:]: line for key, line in self.lines.items() if key[:depth] == location}
        return Document(self.source, data, lines)

    def validate(self, model: type[T]) -> T:
        from pydantic import ValidationError

        adapter: TypeAdapter[T] = _adapter(cast(Any, model))
        try:
            return adapter.validate_python(self.data)
        except ValidationError as failure:
            # A misspelt key also makes the right one missing, and the misspelling is the better message.
            problem = min(failure.errors(), key=lambda problem: problem["type"] == "missing")
        location, kind = problem["loc"], problem["type"]
        key = next((step for step in reversed(location) if isinstance(step, str)), "")
        if kind in ("extra_forbidden", "unexpected_keyword_argument"):
            known = _keys_at(json_schema(model), location[:-1])
            raise self.error(location, f"unknown key '{key}'; {suggest(key, known)}")
        if kind == "missing":
            raise self.error(location, f"the key '{key}' is missing")
        message = problem["msg"].removeprefix("Value error, ")
        if kind in ("dataclass_type", "model_type", "dict_type"):
            message = "expected keys with values, like 'key: value'"
        if kind == "tuple_type":
            message = "expected a list, like [a, b]"
        raise self.error(location, f"{key}: {message}" if key else message)


@cache
def _adapter(model: Any) -> "TypeAdapter[Any]":
    """Making one takes longer than a small run does."""
    from pydantic import TypeAdapter

    return TypeAdapter(model)


def json_schema(model: type[Any]) -> dict[str, Any]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **_adapter(cast(Any, model)).json_schema()}


def read_text(path: Path, max_bytes: int) -> str:
    import chardet

    try:
        with path.open("rb") as file:
            raw = file.read(max_bytes + 1)
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
    if len(raw) > max_bytes:
        raise BadInput(f"{path} is larger than the limit of {format_size(max_bytes)}")
    # The Ctrl-Z that ends a DOS file would pass for binary data.
    guess = chardet.detect(raw.replace(b"\x1a", b"\n"), include_encodings=_ENCODINGS, max_bytes=max_bytes)
    if (encoding := guess["encoding"]) is None:
        raise BadInput(f"{path} is not a text file: it holds control characters")
    return raw.decode(encoding, errors="replace")


def as_typed(text: str) -> str:
    """Return the text without what editors and pasting have added. Its lines keep their numbers."""
    return _CODE_FENCE.sub("", text.translate(_TYPOGRAPHY).rstrip("\x1a"))


def read_json(path: Path, max_bytes: int) -> Any:
    try:
        return json.loads(as_typed(read_text(path, max_bytes)))
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{path} is not JSON: {error}") from None


def read_document(path: Path) -> Document:
    document = parse_document(read_text(path, MAX_BYTES), str(path))
    if document.data == {}:  # most likely never saved, or overwritten by a shell's >
        raise BadInput(f"{path} is empty, or holds only comments; write its keys, of which 'version: 1' is the first")
    return document


def parse_document(text: str, source: str) -> Document:
    text = as_typed(text)
    document = Document(source, None)
    try:
        _check_depth(text, source)
        roots = [root for root in yaml.compose_all(text, _Loader) if root.value not in ("", [])]
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        tabbed = "\t" in "".join(text.splitlines()[line - 1 : line])
        cause = "YAML is indented with spaces, not tabs" if tabbed else f"not valid YAML: {error.problem}"
        raise BadInput(f"{source}:{line}: {cause}") from None
    except yaml.YAMLError:
        raise BadInput(f"{source} is not a text file: it holds control characters") from None
    if len(roots) > 1:
        raise BadInput(f"{source}:{roots[1].start_mark.line + 1}: a second document starts here; keep one in a file")
    document.data = _convert(roots[0], (), document) if roots else {}
    return document


def _check_depth(text: str, source: str) -> None:
    """Before composing, which recurses."""
    depth = 0
    for event in yaml.parse(text, _Loader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH:
            line = event.start_mark.line + 1 if event.start_mark else 1
            raise BadInput(f"{source}:{line}: nested deeper than the limit of {MAX_DEPTH}")


def _convert(node: yaml.Node, location: Location, document: Document) -> Any:
    document.lines.setdefault(location, node.start_mark.line + 1)
    if len(location) > MAX_DEPTH or len(document.lines) > MAX_NODES:
        raise document.error(location, f"aliases expand past the limit of {MAX_NODES} values or {MAX_DEPTH} levels")
    if isinstance(node, yaml.SequenceNode):
        return [_convert(item, (*location, index), document) for index, item in enumerate(node.value)]
    if isinstance(node, yaml.ScalarNode):
        text = node.value
        if not node.style and text[:1] + text[-1:] in _CURLY_QUOTES:
            return text[1:-1]
        return None if node.tag.endswith(":null") else text
    mapping: dict[str, Any] = {}
    merged: dict[str, Any] = {}
    for key_node, value_node in node.value:
        here = f"{document.source}:{key_node.start_mark.line + 1}"
        if not isinstance(key_node, yaml.ScalarNode):
            raise BadInput(f"{here}: a key must be a word")
        key = key_node.value
        if key in mapping:
            raise BadInput(f"{here}: duplicate key '{key}'; it was given on line {document.lines[*location, key]}")
        if key == "<<" and isinstance(value_node, yaml.MappingNode):
            merged |= _convert(value_node, (*location, f"<<{len(document.lines)}"), document)
            continue
        document.lines[*location, key] = key_node.start_mark.line + 1
        mapping[key] = _convert(value_node, (*location, key), document)
    return merged | mapping


def _keys_at(schema: dict[str, Any], location: Sequence[str | int]) -> list[str]:
    """The keys that a JSON schema allows in the mapping at `location`."""

    def alternatives(node: dict[str, Any]) -> list[dict[str, Any]]:
        if "$ref" in node:
            return alternatives(schema["$defs"][node["$ref"].rpartition("/")[2]])
        options = node.get("anyOf") or node.get("oneOf")
        return [found for option in options for found in alternatives(option)] if options else [node]

    nodes = alternatives(schema)
    for step in location:
        below = [node.get("items") if isinstance(step, int) else node.get("properties", {}).get(step) for node in nodes]
        nodes = [found for node in below if node for found in alternatives(node)] or nodes
    return list(dict.fromkeys(key for node in nodes for key in node.get("properties", {})))
