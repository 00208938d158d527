"""A writer's schema cut down to what says how its bytes are laid out.

Producers' libraries accept defaults, names and logical types that fastavro refuses, and write values that
Python has no type for. None of that may spoil an event whose model reads other fields.
"""

import struct
from collections.abc import Callable
from decimal import MAX_PREC, Context, Decimal
from functools import partial
from typing import Any

import fastavro
from fastavro.read import LOGICAL_READERS

MAX_DECIMAL_BYTES = 64  # Converting digits takes quadratic time.
MAX_EMPTY_VALUES = 10_000
# What a value becomes if it doesn't fit its type. Null would pass for a missing value, but no model
# accepts an object.
INVALID = {"invalid": True}

_PRIMITIVES = ("null", "boolean", "int", "long", "float", "double", "bytes", "string")
_OURS = "fraudscore"  # A logical type, and the property of a schema that holds its conversion.
_EXACT = Context(prec=MAX_PREC)


class Layout:
    """Add each schema after those that it names. `schema` is then the last, ready for fastavro."""

    def __init__(self) -> None:
        self.schema: Any = None
        self.wrapped = False  # Whether it is the field `value` of a record.
        self.recursive = False
        self.empty_values = 0  # Read so far from this event. They take no bytes, so its size is no bound.
        self._types: dict[str, Any] = {}  # What stands for each full name.
        self._parsed: dict[str, Any] = {}
        self._unfinished: set[str] = set()
        self._empty = {"null"}
        self._names = 0

    def add(self, schema: Any) -> None:
        cut = self._cut(schema, "")
        # fastavro keeps the named types with a record, but not with a union.
        self.wrapped = not (isinstance(cut, dict) and cut["type"] == "record")
        if self.wrapped:
            cut = {"type": "record", "name": self._new_name(), "fields": [{"name": "value", "type": cut}]}
        self.schema = fastavro.parse_schema(cut, self._parsed)

    def _cut(self, schema: Any, namespace: str) -> Any:
        match schema:
            case list():
                return [self._cut(branch, namespace) for branch in schema]
            case str() if schema in _PRIMITIVES:
                return schema
            case str():
                full = f"{namespace}.{schema}"
                name = full if full in self._types else schema
                self.recursive |= name in self._unfinished
                return self._types[name]
            case {"type": "record" | "error" | "enum" | "fixed"}:
                return self._define(schema, schema.get("namespace", namespace))
            case {"type": "array", "items": items}:
                items = self._cut(items, namespace)
                counted = _converted({"type": "null"}, self._count) if items == "null" else items
                return {"type": "array", "items": counted}
            case {"type": "map", "values": values}:
                return {"type": "map", "values": self._cut(values, namespace)}
            case {"type": str(kind)} if kind in _PRIMITIVES and (convert := _conversion(schema)):
                return _converted({"type": kind}, convert)
        return self._cut(schema["type"], namespace)

    def _define(self, schema: dict[str, Any], namespace: str | None) -> Any:
        full = schema["name"] if "." in schema["name"] or not namespace else f"{namespace}.{schema['name']}"
        if schema["type"] == "enum":
            symbols = dict(enumerate(schema["symbols"]))
            self._types[full] = _converted({"type": "int"}, symbols.__getitem__)
            return self._types[full]
        name = self._types[full] = self._new_name()
        if schema["type"] == "fixed":
            if schema["size"] == 0:
                self._types[full] = "null"
                return "null"
            fixed = {"type": "fixed", "name": name, "size": schema["size"]}
            return _converted(fixed, _conversion(schema) or bytes)
        self._unfinished.add(full)
        inner = full.rpartition(".")[0]
        fields = [{"name": each["name"], "type": self._cut(each["type"], inner)} for each in schema["fields"]]
        self._unfinished.discard(full)
        record = {"type": "record", "name": name, "fields": fields}
        if all(self._is_empty(each["type"]) for each in fields):
            self._empty.add(name)
            return _converted(record, self._count)
        return record

    def _is_empty(self, cut: Any) -> bool:
        return not isinstance(cut, list) and (cut if isinstance(cut, str) else cut.get("name")) in self._empty

    def _count(self, value: Any) -> Any:
        self.empty_values += 1
        if self.empty_values > MAX_EMPTY_VALUES:
            raise MemoryError
        return value

    def _new_name(self) -> str:
        self._names += 1
        return f"Type{self._names}"


def _converted(schema: dict[str, Any], convert: Callable[[Any], Any]) -> dict[str, Any]:
    return {**schema, "logicalType": _OURS, _OURS: convert}


def _convert(data: Any, schema: Any, _: Any) -> Any:
    try:
        return schema[_OURS](data)
    except ArithmeticError, LookupError, TypeError, ValueError, struct.error:
        return data if isinstance(data, str) else INVALID


LOGICAL_READERS.update({f"{kind}-{_OURS}": _convert for kind in (*_PRIMITIVES, "fixed", "record")})


def _conversion(schema: dict[str, Any]) -> Callable[..., Any] | None:
    """As Avro's specification asks, a logical type that is unknown is read as the type under it."""
    match schema["type"], schema.get("logicalType"):
        case "bytes" | "fixed", "decimal":
            return partial(_decimal, schema.get("scale", 0))
        case "long", "timestamp-nanos" | "local-timestamp-nanos":
            microseconds: Callable[..., Any] = LOGICAL_READERS["long-timestamp-micros"]
            return lambda nanoseconds: microseconds(nanoseconds // 1000)
    return LOGICAL_READERS.get(f"{schema['type']}-{schema.get('logicalType')}")


def _decimal(scale: int, data: bytes) -> Decimal:
    if len(data) > MAX_DECIMAL_BYTES:
        raise OverflowError
    return Decimal(int.from_bytes(data, signed=True)).scaleb(-scale, _EXACT)
