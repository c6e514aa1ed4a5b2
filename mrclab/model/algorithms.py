"""How files and commands choose a congestion controller and a path selector, the ACK timeout and the additions."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from mrclab.errors import BadInput, refusing_as_bad_input, suggest
from mrclab.reading.fields import Parsed
from mrclab.units import split_quantity
from nic_agent.additions import ADDITIONS, ALL, NONE, additions_named, additions_text
from nic_agent.config import MAX_TIMEOUT_EXPONENT, TIMEOUT_UNIT_S
from nic_agent.policies.choice import join_choice
from nic_agent.policies.registry import REGISTRY

ALGORITHM_KEYS = ("congestion_control", "path_selection")
_MAX_TIMEOUT_RTTS = 1e6


def check_choice(key: str, text: str) -> str:
    """Return an algorithm's name and settings in their standard form. `key` says of which kind it must be."""
    with refusing_as_bad_input():
        return (REGISTRY.controller(text) if key == "congestion_control" else REGISTRY.selector(text)).text


def check_for_roce(text: str) -> None:
    with refusing_as_bad_input():
        if not (algorithm := REGISTRY.controller(text).algorithm).for_roce:
            raise BadInput(f"{algorithm.name} is MRC's congestion control; RoCE can use dcqcn, or unlimited")


def choice_text(value: object) -> object:
    """`{name: nscc, gamma: 0.5}` as `nscc gamma=0.5`. Anything else stays as it is."""
    if not isinstance(value, Mapping) or not value.get("name"):
        return value
    return join_choice(value["name"], {key: each for key, each in value.items() if key != "name"})


@dataclass(frozen=True)
class _Algorithm(Parsed):
    """A name, perhaps with settings after it, or a mapping of both."""

    def __get_pydantic_json_schema__(self, schema: Any, handler: Any) -> dict[str, Any]:
        mapping = {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]}
        return {"anyOf": [{"type": "string"}, mapping], "description": self.description}

    def _validate(self, value: object) -> object:
        if isinstance(value := choice_text(value), Mapping):
            raise ValueError("needs the algorithm's name beside its settings, like {name: nscc, gamma: 0.5}")
        return super()._validate(value)


CONGESTION_CONTROL = _Algorithm(
    lambda text: check_choice("congestion_control", text),
    "nscc, nscc-plain, fixed or a plugin's name, with any settings: 'nscc gamma=0.5'",
)
PATH_SELECTION = _Algorithm(
    lambda text: check_choice("path_selection", text),
    "mrc, oblivious, reps, weighted or a plugin's name, with any settings: 'reps cache_evs=16'",
)


def timeout_s(text: str, rtt_s: float, slow_motion: float) -> float | None:
    """`6rtt`, or the specification's `2^6`, which is that many times 1.024 µs at real scale. None for `auto`."""
    if text.lower() == "auto":
        return None
    if match := re.fullmatch(r"2\s*\^\s*([0-9]{1,9})", text):
        if int(match[1]) > MAX_TIMEOUT_EXPONENT:
            raise BadInput(f"{text} is out of range; give 2^0 to 2^{MAX_TIMEOUT_EXPONENT}")
        return TIMEOUT_UNIT_S * (1 << int(match[1])) * slow_motion
    number, unit = split_quantity(text, "a timeout", "6rtt, 2^6 or auto")
    if unit.lower() not in ("rtt", "rtts") or not 0 < number <= _MAX_TIMEOUT_RTTS:
        raise BadInput(f"'{text}' is no timeout; give round trips like 6rtt, 2^n for 1.024 µs × 2^n, or auto")
    return number * rtt_s


def _timeout(text: str) -> str:
    timeout_s(text, 1, 1)
    return text.lower().replace(" ", "")


ACK_TIMEOUT = Parsed(_timeout, "like 6rtt; or 2^n, for 1.024 µs × 2^n at real scale; or auto")


@dataclass(frozen=True)
class _Words(Parsed):
    """Words with spaces or commas between them, or a list."""

    def __get_pydantic_json_schema__(self, schema: Any, handler: Any) -> dict[str, Any]:
        words = {"type": "array", "items": {"type": "string"}}
        return {"anyOf": [{"type": "string"}, words], "description": self.description}

    def _validate(self, value: object) -> object:
        return super()._validate(" ".join(map(str, value)) or NONE if isinstance(value, list) else value)


def _additions(text: str) -> str:
    if not text:
        raise BadInput(f"is empty; give {ALL} or {NONE}")
    try:
        return additions_text(
            additions_named({"mrc-published": NONE, "false": NONE, "true": ALL}.get(text.lower(), text))
        )
    except ValueError as name:
        raise BadInput(f"unknown addition '{name}'; {suggest(str(name), [ALL, NONE, *ADDITIONS])}") from None


ADDITIONS_KEY = _Words(
    _additions, "the lab's own rules: all; none, which is mrc-published; their names; or those to drop, like no-survey"
)
