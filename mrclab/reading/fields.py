"""Annotations that tell pydantic how to read a field, without importing it until a file is read."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from mrclab.errors import BadInput


@dataclass(frozen=True)
class Parsed:
    """A field that users write as one scalar, which `parse` turns into its value."""

    parse: Callable[[str], object]
    description: str
    json_types: tuple[str, ...] = ("string",)
    limits: str = ""  # for the key reference, like "1 to 8"

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        from pydantic_core import core_schema

        return core_schema.no_info_plain_validator_function(self._validate)

    def __get_pydantic_json_schema__(self, schema: Any, handler: Any) -> dict[str, Any]:
        return {"type": list(self.json_types), "description": self.description}

    def _validate(self, value: object) -> object:
        if value is None or isinstance(value, dict | list):
            raise ValueError(f"needs a single value: {self.description}")
        try:
            return self.parse(str(value).strip())
        except BadInput as error:
            raise ValueError(str(error)) from None


@dataclass(frozen=True)
class Several(Parsed):
    """One word, or a list of them."""

    def __get_pydantic_json_schema__(self, schema: Any, handler: Any) -> dict[str, Any]:
        one = {"type": list(self.json_types)}
        return {"anyOf": [one, {"type": "array", "items": one, "minItems": 1}], "description": self.description}

    def _validate(self, value: object) -> object:
        if value in ([], (), None) or isinstance(value, dict):
            raise ValueError(f"needs {self.description}")
        return tuple(Parsed._validate(self, item) for item in (value if isinstance(value, list | tuple) else [value]))


@dataclass(frozen=True)
class OneOrEach(Several):
    """One value for all, which stays a single value, or a list. On a command line the list has commas."""

    def _validate(self, value: object) -> object:
        if isinstance(value, str) and "," in value:
            value = value.strip("[] ").split(",")
        return super()._validate(value) if isinstance(value, list | tuple) else Parsed._validate(self, value)


@dataclass(frozen=True)
class Shorthand:
    """A mapping that may also be written as just the list that is its `key`."""

    key: str
    description: str

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        from pydantic_core import core_schema

        return core_schema.no_info_before_validator_function(self._expand, handler(source))

    def __get_pydantic_json_schema__(self, schema: Any, handler: Any) -> dict[str, Any]:
        short = {"type": "array", "items": {"type": "string"}}
        return {"anyOf": [short, handler(schema)], "description": self.description}

    def _expand(self, value: object) -> object:
        if not isinstance(value, list | tuple | dict):
            raise ValueError(f"each entry needs {self.description}")
        return value if isinstance(value, dict) else {self.key: value}


@dataclass(frozen=True)
class Named(Shorthand):
    """A mapping that may also be written as just the word that is its `key`."""

    def __get_pydantic_json_schema__(self, schema: Any, handler: Any) -> dict[str, Any]:
        return {"anyOf": [{"type": "string"}, handler(schema)], "description": self.description}

    def _expand(self, value: object) -> object:
        if value is None or isinstance(value, list | tuple):
            raise ValueError(f"needs {self.description}")
        return value if isinstance(value, dict) else {self.key: value}


def key_of(attribute: str) -> str:
    """A setting's key in files: the attribute's name without its unit."""
    return attribute.removesuffix("_bps").removesuffix("_s").removesuffix("_bdps").removesuffix("_rtts")


def count(low: int, high: int, description: str) -> Parsed:
    def parse(text: str) -> int:
        digits = text.removesuffix(".0")
        if not (digits.isascii() and digits.isdigit() and len(digits) < 20):
            raise BadInput(f"'{text}' is not a whole number from {low} to {high}")
        if not low <= int(digits) <= high:
            raise BadInput(f"{text} is out of range; give {low} to {high}")
        return int(digits)

    return Parsed(parse, description, ("integer", "string"), f"{low:,} to {high:,}" if high < 1 << 31 else "")


def switch(description: str) -> Parsed:
    def parse(text: str) -> bool:
        if text.lower() not in ("true", "yes", "on", "1", "false", "no", "off", "0"):
            raise BadInput(f"'{text}' is neither true nor false")
        return text.lower() in ("true", "yes", "on", "1")

    return Parsed(parse, description, ("boolean", "string"))


def choice(*words: str, meaning: str = "") -> Parsed:
    def parse(text: str) -> str:
        if text.lower() not in words:
            raise BadInput(f"'{text}' is unknown; choose from {', '.join(words)}")
        return text.lower()

    return Parsed(parse, " or ".join(words) + (meaning and f": {meaning}"))


def format_version(newest: int) -> Parsed:
    def parse(text: str) -> int:
        if (version := int(str(count(1, 1 << 30, "").parse(text)))) > newest:
            raise BadInput(f"format version {version} is newer than this mrclab, which reads up to {newest}; upgrade")
        return version

    return Parsed(parse, "the file format's version", ("integer", "string"))
