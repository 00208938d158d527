"""A writer's schema cut down to what says how its bytes are laid out.

Producers' libraries accept defaults, names and logical types that fastavro refuses, and write values that
Python has no type for. None of that may spoil an event whose model reads other fields.
"""

from collections.abc import Callable
from decimal import Decimal
from typing import Any

import fastavro
from fastavro.read import LOGICAL_READERS

MAX_DECIMAL_BYTES = 64  # Converting digits takes quadratic time.
MAX_EMPTY_VALUES = 10_000
# What a value becomes if it doesn't fit its type. Null would pass for a missing value, but no model
# accepts an object.
INVALID = {"invalid": True}

_PRIMITIVES = ("null", "boolean", "int", "long", "float", "double", "bytes", "string")
_OURS = "fraudscore"
for _kind in (*_PRIMITIVES, "fixed", "record"):
    LOGICAL_READERS[f"{_kind}-{_OURS}"] = lambda data, schema, _: schema[_OURS](data)


class Layout:
    """Add each schema after those that it names. `schema` is the last, as the field `value` of a record."""

    def __init__(self) -> None:
        self.schema: Any = None
        self.recursive = False
        self.empty_values = 0  # Read so far from this event. They take no bytes, so its size is no bound.
        self._types: dict[str, Any] = {}  # What stands for each full name.
        self._parsed: dict[str, Any] = {}
        self._unfinished: set[str] = set()
        self._empty = {"null"}
        self._names = 0

    def add(self, schema: Any) -> None:
        # fastavro keeps the named types with a record, but not with a union.
        fields = [{"name": "value", "type": self._cut(schema, "")}]
        wrapper = {"type": "record", "name": self._new_name(), "fields": fields}
        self.schema = fastavro.parse_schema(wrapper, self._parsed)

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
            self._types[full] = _converted({"type": "int"}, lambda index: symbols.get(index, INVALID))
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
            raise OverflowError
        return value

    def _new_name(self) -> str:
        self._names += 1
        return f"Type{self._names}"


def _converted(schema: dict[str, Any], convert: Callable[[Any], Any]) -> dict[str, Any]:
    return {**schema, "logicalType": _OURS, _OURS: convert}


def _conversion(schema: dict[str, Any]) -> Callable[[Any], Any] | None:
    """As Avro's specification asks, a logical type that is unknown is read as the type under it."""
    kind = f"{schema['type']}-{schema.get('logicalType')}"
    read = _READERS.get(kind) or LOGICAL_READERS.get(kind)
    if read is None:
        return None

    def convert(data: Any) -> Any:
        try:
            return read(data, schema, None)
        except Exception:  # Each logical type has errors of its own.
            return data if isinstance(data, str) else INVALID

    return convert


def _decimal(data: bytes, schema: dict[str, Any], _: None) -> Decimal:
    if len(data) > MAX_DECIMAL_BYTES:
        raise OverflowError
    return Decimal(f"{int.from_bytes(data, signed=True)}e{-schema.get('scale', 0)}")


def _nanoseconds(data: int, schema: dict[str, Any], _: None) -> Any:
    return LOGICAL_READERS["long-timestamp-micros"](data // 1000, schema, None)


_READERS: dict[str, Callable[..., Any]] = {
    "bytes-decimal": _decimal,
    "fixed-decimal": _decimal,
    "long-timestamp-nanos": _nanoseconds,
    "long-local-timestamp-nanos": _nanoseconds,
}
