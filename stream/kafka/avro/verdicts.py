"""The Avro schema of verdicts, and a JSON verdict in that form."""

import io
from typing import Any

import fastavro
import msgspec

# Consumers keep these records, so a later release may only add fields, each with a default.
_REASON = {
    "type": "record",
    "name": "Reason",
    "fields": [
        {"name": "feature", "type": "string"},
        {"name": "value", "type": ["null", "double", "string"]},
        {"name": "contribution", "type": "double"},
        {"name": "text", "type": "string", "default": ""},
    ],
}
_COPIED = {"type": "map", "values": ["null", "boolean", "long", "double", "string"]}
VERDICT_SCHEMA = {
    "type": "record",
    "name": "Verdict",
    "namespace": "fraudscore",
    "fields": [
        {"name": "id", "type": ["string", "long"]},
        {"name": "verdict", "type": "string"},
        {"name": "score", "type": "double"},
        {"name": "model", "type": "string"},
        {"name": "reasons", "type": {"type": "array", "items": _REASON}},
        {"name": "action", "type": ["null", "string"], "default": None},
        {"name": "rule", "type": ["null", "string"], "default": None},
        {"name": "fields", "type": ["null", _COPIED], "default": None},
        {"name": "shadow_rules", "type": ["null", {"type": "array", "items": "string"}], "default": None},
        {"name": "unscored", "type": ["null", "string"], "default": None},
    ],
}
_VERDICT = fastavro.parse_schema(VERDICT_SCHEMA)


def encode_verdict(text: bytes) -> bytes:
    verdict = msgspec.json.decode(text)
    verdict["id"] = _scalar(verdict["id"])
    if "fields" in verdict:
        verdict["fields"] = {name: _scalar(value) for name, value in verdict["fields"].items()}
    out = io.BytesIO()
    fastavro.schemaless_writer(out, _VERDICT, verdict)
    return out.getvalue()


def _scalar(value: Any) -> Any:
    """What the schema has no type for travels as its JSON text."""
    unfit = isinstance(value, dict | list) or (isinstance(value, int) and not -(2**63) <= value < 2**63)
    return msgspec.json.encode(value).decode() if unfit else value
