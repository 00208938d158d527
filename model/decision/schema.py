"""JSON Schemas of the events that a model takes and the verdicts that it gives.

An event's schema gives the shape to aim for. The decoder forgives a little more, and checks a little that
a schema can't, such as whether a date exists.
"""

from fraudscore.model.decision.reasons import MAX_REASONS
from fraudscore.model.decision.scorer import Scorer
from fraudscore.model.events.json_schema import KEY, Schema, add_field

DIALECT = "https://json-schema.org/draft/2020-12/schema"


def event_schema(scorer: Scorer) -> Schema:
    kind, paths = scorer.model.kind, scorer.decoder.paths
    schema: Schema = {"$schema": DIALECT, "title": f"An event for a {kind.name} model", "type": "object"}
    add_field(schema, paths["id"], KEY, required=True)
    for path in paths.get("currency", ()):
        add_field(schema, [path], _currency(scorer), required=False)
    kind.add_to_schema(schema, paths, scorer.minor_units)
    return schema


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
            "text": {"description": "The same in a short sentence.", "type": "string"},
        },
        "required": ["feature", "value", "contribution", "text"],
    }
    always: Schema = {
        "id": KEY,
        "verdict": {"enum": ["fraud", "not_fraud"]},
        "score": {"description": "Higher is more suspicious.", "type": "number"},
        "model": {
            "description": "The hash of the model and its rules.",
            "type": "string",
            "pattern": "^[0-9a-f]+$",
        },
        "reasons": {"type": "array", "items": reason, "maxItems": MAX_REASONS},
    }
    sometimes: Schema = {
        "action": {
            "description": "Where the model has a block threshold.",
            "enum": ["allow", "review", "block"],
        },
        "rule": {"description": "The rule that forced the verdict.", "type": "string"},
        "shadow_rules": {
            "description": "The shadow rules that hold. They decide nothing.",
            "type": "array",
            "items": {"type": "string"},
        },
        "unscored": {
            "description": "Why the model couldn't score an event that a rule decided. The score is then 1.",
            "type": "string",
        },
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
