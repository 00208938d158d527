"""The JSON Schema of each type of value in an event."""

from collections.abc import Sequence
from typing import Any

from fraudscore.model.events.json_fields import Path
from fraudscore.model.events.money import MAX_AMOUNT
from fraudscore.model.events.values import LAST_TIME_MS, MAX_ID_CHARACTERS

type Schema = dict[str, Any]

_DECIMAL = r"(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?"
KEY: Schema = {"type": ["string", "integer"], "minLength": 1, "maxLength": MAX_ID_CHARACTERS}
NUMBER: Schema = {"type": ["number", "string", "boolean", "null"], "pattern": f"^(-?{_DECIMAL})?$"}
CATEGORY: Schema = {"type": ["string", "number", "boolean", "null"]}
TIME: Schema = {
    "description": "ISO 8601, in UTC unless it has an offset; or epoch seconds or milliseconds.",
    "type": ["string", "number"],
    "pattern": r"^(\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[-+]\d\d:?\d\d)?)?|\d+(\.\d+)?)$",
    "minimum": 0,
    "maximum": LAST_TIME_MS,
}


def add_field(schema: Schema, paths: Sequence[Path], value: Schema, required: bool) -> None:
    """Describe a field that is read from the first of `paths` that an event has."""
    if len(paths) > 1 and required:
        choice: Schema = {}
        for path in reversed(paths):
            described, present = _at(path, value), _at(path, {"not": {"type": "null"}})
            choice = {"if": present, "then": described, "else": choice} if choice else described
        schema.setdefault("allOf", []).append(choice)
    elif paths:
        *outer, last = paths[0]
        for key in outer:
            if required and key not in schema.setdefault("required", []):
                schema["required"].append(key)
            schema = schema.setdefault("properties", {}).setdefault(key, {"type": "object"})
        schema.setdefault("properties", {})[last] = value
        if required:
            schema.setdefault("required", []).append(last)


def _at(path: Path, value: Schema) -> Schema:
    for key in reversed(path):
        value = {"type": "object", "properties": {key: value}, "required": [key]}
    return value


def amount(minor_units: bool, refunds: bool) -> Schema:
    unit = "minor units, such as cents" if minor_units else "major units, such as euros"
    return {
        "description": f"A number or a decimal string, in {unit}.",
        "type": ["number", "string"],
        "pattern": f"^{'-?' if refunds else ''}{_DECIMAL}$",
        "minimum": -MAX_AMOUNT if refunds else 0,
        "maximum": MAX_AMOUNT,
    }
