"""JSON schemas of the files that users write, for editors. They are made from the same tables that read the files."""

from collections.abc import Callable
from typing import Any

from pydantic import TypeAdapter

from mrclab.drills.drill import DrillControl, DrillFile
from mrclab.drills.expectations import Expectation, Report
from mrclab.drills.timeline import ACTIONS
from mrclab.drills.traffic import KINDS
from mrclab.model import faults
from mrclab.model.algorithms import ALGORITHM_KEYS
from mrclab.model.topology import Topology
from mrclab.reading.documents import json_schema
from mrclab.results.metrics.table import METRICS


def _tidy(node: Any) -> Any:
    """Without defaults, which pydantic gives in base units that a file may not use."""
    if isinstance(node, dict):
        return {key: _tidy(value) for key, value in node.items() if key != "default"}
    return [_tidy(item) for item in node] if isinstance(node, list) else node


_ALGORITHM_SETTINGS = {
    "patternProperties": {rf"^({'|'.join(ALGORITHM_KEYS)})\.": {"description": "one of its settings"}}
}


def topology_schema() -> dict[str, Any]:
    return dict(_tidy(json_schema(Topology) | _ALGORITHM_SETTINGS))


def drill_schema() -> dict[str, Any]:
    definitions: dict[str, Any] = {}

    def reference(model: type) -> dict[str, str]:
        schema = TypeAdapter(model).json_schema()
        definitions.update(schema.pop("$defs", {}))
        definitions[model.__name__] = schema
        return {"$ref": f"#/$defs/{model.__name__}"}

    def list_of(*models: type) -> dict[str, Any]:
        return {"type": ["array", "null"], "items": {"anyOf": [reference(model) for model in models]}}

    schema: dict[str, Any] = json_schema(DrillFile) | {"title": "Drill"}
    definitions |= schema.pop("$defs")
    definitions[DrillControl.__name__]["properties"] |= {
        "set": reference(Topology),
        "traffic": {"type": "object", "description": "keys to lay over every traffic entry"},
        "timeline": list_of(*ACTIONS.values()),
    }
    schema["properties"] |= {
        "topology": {"anyOf": [{"type": "string", "description": "a shipped name, or a path"}, reference(Topology)]},
        "set": reference(Topology),
        "traffic": list_of(*KINDS.values()),
        "timeline": list_of(*ACTIONS.values()),
        "expect": list_of(Expectation),
        "report": list_of(Report),
    }
    counter = {"type": "string", "pattern": r"^[a-z][a-z0-9_-]*\.[a-z][a-z0-9_]*$"}  # an algorithm's own
    for model in (Expectation, Report):
        definitions[model.__name__]["properties"]["metric"] = {"anyOf": [{"enum": list(METRICS)}, counter]}
    definitions[ACTIONS["fault"].__name__]["properties"]["fault"] = {"enum": list(faults.KINDS)}
    definitions[KINDS["arrivals"].__name__]["properties"]["sizes"] = {
        "type": ["string", "integer", "array", "object"],
        "description": "one size, a list of equally likely ones, or each with its share, like {4KiB: 80%, 1MiB: 20%}",
    }
    definitions[Expectation.__name__]["anyOf"] = [{"required": ["at_least"]}, {"required": ["at_most"]}]
    definitions[Topology.__name__] |= _ALGORITHM_SETTINGS
    return dict(_tidy(schema | {"$defs": definitions}))


SCHEMAS: dict[str, Callable[[], dict[str, Any]]] = {"drill": drill_schema, "topology": topology_schema}
