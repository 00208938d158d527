"""JSON Schemas of the events that a model takes and the verdicts that it gives.

An event's schema gives the shape to aim for. The decoder forgives a little more, and checks a little that
a schema can't, such as whether a date exists.
"""

from collections.abc import Sequence
from typing import Any

from fraudscore.model.decision.scorer import Scorer
from fraudscore.model.decision.verdicts import MAX_REASONS
from fraudscore.model.events.json_fields import Path
from fraudscore.model.events.money import MAX_AMOUNT
from fraudscore.model.events.values import LAST_TIME_MS, MAX_ID_CHARACTERS
from fraudscore.model.features.kinds import SummaryKind

Schema = dict[str, Any]

DIALECT = "https://json-schema.org/draft/2020-12/schema"

_DECIMAL = r"(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?"
_KEY: Schema = {"type": ["string", "integer"], "minLength": 1, "maxLength": MAX_ID_CHARACTERS}
_NUMBER: Schema = {"type": ["number", "string", "boolean", "null"], "pattern": f"^(-?{_DECIMAL})?$"}
_CATEGORY: Schema = {"type": ["string", "number", "boolean", "null"]}
_TIME: Schema = {
    "description": "ISO 8601, in UTC unless it has an offset; or epoch seconds or milliseconds.",
    "type": ["string", "number"],
    "pattern": r"^(\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[-+]\d\d:?\d\d)?)?|\d+(\.\d+)?)$",
    "minimum": 0,
    "maximum": LAST_TIME_MS,
}


def event_schema(scorer: Scorer) -> Schema:
    kind, paths = scorer.model.kind, scorer.decoder.paths
    required, optional = {"id": _KEY}, {"currency": _currency(scorer)}
    if isinstance(kind, SummaryKind):
        required["amounts"] = _amounts(kind, scorer)
    if kind.name == "transaction":
        required |= {"card": _KEY, "time": _TIME, "location": _KEY, "amount": _amount(scorer, refunds=True)}
        optional |= {"latitude": _NUMBER, "longitude": _NUMBER}
    schema: Schema = {"$schema": DIALECT, "title": f"An event for a {kind.name} model", "type": "object"}
    for name, value in required.items():
        _add(schema, paths[name], value, required=True)
    for name, value in optional.items():
        for path in paths.get(name, ()):
            _add(schema, [path], value, required=False)

    features: Schema = {"type": "object"} if kind.name == "features" else schema
    for name in kind.columns.names:
        value = _NUMBER if name in kind.columns.numeric else _CATEGORY
        flat = [path for path in paths[name] if path[0] != "features" or len(path) == 1]
        _add(features, flat, value, required=kind.name == "features" and name in kind.columns.required)
    if kind.name == "features":
        if not kind.columns.required:
            features["anyOf"] = [{"required": [name]} for name in features["properties"]]
        schema["$defs"] = {"features": features}
        schema["description"] = (
            "The features are under `features`, or beside the id. Null is a missing value."
        )
        reference = {"$ref": "#/$defs/features"}
        schema |= {
            "if": {"required": ["features"]},
            "then": {"properties": {"features": reference}},
            "else": reference,
        }
    return schema


def _add(schema: Schema, paths: Sequence[Path], value: Schema, required: bool) -> None:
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


def _amount(scorer: Scorer, refunds: bool) -> Schema:
    unit = "minor units, such as cents" if scorer.minor_units else "major units, such as euros"
    return {
        "description": f"A number or a decimal string, in {unit}.",
        "type": ["number", "string"],
        "pattern": f"^{'-?' if refunds else ''}{_DECIMAL}$",
        "minimum": -MAX_AMOUNT if refunds else 0,
        "maximum": MAX_AMOUNT,
    }


def _amounts(kind: SummaryKind, scorer: Scorer) -> Schema:
    amount, count = _amount(scorer, refunds=False), len(kind.locations)
    return {
        "description": "A list with an amount for each location, or an object by location id. Absent is 0.",
        "type": ["array", "object"],
        "items": amount,
        "minItems": count,
        "maxItems": count,
        "propertyNames": {"enum": list(kind.locations.ids)},
        "additionalProperties": amount,
    }


def _currency(scorer: Scorer) -> Schema:
    money = scorer.model.money
    if money.base is None:
        return {"description": "The model has no rates, so an event names no currency.", "type": "null"}
    return {"description": f"{money.base} if absent.", "enum": [*sorted({money.base, *money.rates}), None]}


def verdict_schema(scorer: Scorer) -> Schema:
    """It holds for later models with the same options too, so it doesn't pin the hash or the features."""
    reason = {
        "type": "object",
        "properties": {
            "feature": {"type": "string"},
            "value": {"description": "Null where it was missing.", "type": ["number", "string", "null"]},
            "contribution": {"type": "number"},
        },
        "required": ["feature", "value", "contribution"],
    }
    always: Schema = {
        "id": _KEY,
        "verdict": {"enum": ["fraud", "not_fraud"]},
        "score": {"description": "Higher is more suspicious.", "type": "number"},
        "model": {"description": "The hash of the model.", "type": "string", "pattern": "^[0-9a-f]+$"},
        "reasons": {"type": "array", "items": reason, "maxItems": MAX_REASONS},
    }
    sometimes: Schema = {
        "action": {
            "description": "Where the model has a block threshold.",
            "enum": ["allow", "review", "block"],
        },
        "rule": {"description": "The rule that forced the verdict.", "type": "string"},
        "fields": {
            "description": "The fields named by --copy.",
            "type": "object",
            "required": list(scorer.copy),
        },
    }
    required = list(always)
    if scorer.model.policy.block_threshold is not None:
        required.append("action")
    if scorer.copy:
        required.append("fields")
    return {
        "$schema": DIALECT,
        "title": "A verdict",
        "type": "object",
        "properties": always | sometimes,
        "required": required,
        "if": {"properties": {"verdict": {"const": "not_fraud"}}},
        "then": {"properties": {"reasons": {"maxItems": 0}}},
    }
