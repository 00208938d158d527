"""Avro to JSON and back, so that events are checked and scored along one path whatever their format."""

import io
import math
from collections.abc import Mapping, Sequence
from typing import Any

import fastavro
import msgspec
from fastavro.read import LOGICAL_READERS

MAX_DECIMAL_BYTES = 64
_JSON = msgspec.json.Encoder(decimal_format="number")

# Consumers keep these records, so a later release may only add fields, each with a default.
_REASON = {
    "type": "record",
    "name": "Reason",
    "fields": [
        {"name": "feature", "type": "string"},
        {"name": "value", "type": ["null", "double", "string"]},
        {"name": "contribution", "type": "double"},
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
    ],
}
_VERDICT = fastavro.parse_schema(VERDICT_SCHEMA)


class Unreadable(Exception):
    """The message says why, and holds nothing of the record."""


class AvroReader:
    """Reads records by the schema that they were written with. Fields are then found by name."""

    def __init__(self, schema: str, referred: Sequence[str] = ()) -> None:
        """`referred` are the schemas that this one names, each after those that it names itself."""
        named: dict[str, Any] = {}
        try:
            for text in (*referred, schema):
                parsed = fastavro.parse_schema(msgspec.json.decode(text), named)
            _check_bounded(parsed, named, {})
        except Unreadable:
            raise
        except Exception:
            raise Unreadable("its schema is not valid Avro") from None
        self._schema = parsed

    def to_json(self, body: bytes) -> bytes:
        source = io.BytesIO(body)
        try:
            record = fastavro.schemaless_reader(source, self._schema, None)
            text = _JSON.encode(record)
        except Exception:  # fastavro raises a dozen kinds of error on bad bytes.
            raise Unreadable("its bytes don't match its Avro schema") from None
        if source.tell() != len(body):
            raise Unreadable("bytes are left over after its Avro record")
        return _JSON.encode(_spell_infinities(record)) if b"null" in text else text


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
    return _JSON.encode(value).decode() if unfit else value


def _spell_infinities(value: Any) -> Any:
    """JSON would turn an infinity into null, which passes for a missing value. NaN does mean missing."""
    if isinstance(value, dict):
        return {name: _spell_infinities(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_spell_infinities(item) for item in value]
    return str(value) if isinstance(value, float) and math.isinf(value) else value


def _check_bounded(schema: Any, named: Mapping[str, Any], seen: dict[str, bool | None]) -> bool:
    """Refuse a schema that lets a few bytes exhaust the stack or memory. Tell if its values take bytes."""
    if isinstance(schema, list):
        for branch in schema:
            _check_bounded(branch, named, seen)
        return True
    if isinstance(schema, str):
        return _check_bounded(named[schema], named, seen) if schema in named else schema != "null"
    if schema["type"] in ("record", "error"):
        name = schema["name"]
        if name not in seen:
            seen[name] = None
            sized = [_check_bounded(field["type"], named, seen) for field in schema["fields"]]
            seen[name] = any(sized)
        if seen[name] is None:
            raise Unreadable("its Avro schema contains itself, which is not supported")
        return bool(seen[name])
    if schema["type"] == "array" and not _check_bounded(schema["items"], named, seen):
        raise Unreadable("its Avro schema has an array of empty items, which is not supported")
    if schema["type"] == "map":
        _check_bounded(schema["values"], named, seen)
    return schema["type"] != "null" and schema.get("size") != 0


def _read_decimal(data: bytes, *schemas: Any, read: Any = LOGICAL_READERS["bytes-decimal"]) -> Any:
    # Converting digits takes quadratic time.
    if len(data) > MAX_DECIMAL_BYTES:
        raise OverflowError
    return read(data, *schemas)


def _read_nanoseconds(data: int, *schemas: Any) -> Any:
    return LOGICAL_READERS["long-timestamp-micros"](data // 1000, *schemas)


LOGICAL_READERS["bytes-decimal"] = _read_decimal
LOGICAL_READERS["long-timestamp-nanos"] = LOGICAL_READERS["long-local-timestamp-nanos"] = _read_nanoseconds
