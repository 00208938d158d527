"""JSON lines, and JSON documents seen as the rows of a table."""

import itertools
from collections.abc import Iterator
from io import BufferedReader
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np
import polars as pl

from fraudscore.files.chunks import Chunk, Documents, Origin, blocks
from fraudscore.files.source import Messages
from fraudscore.model.errors import FraudscoreError

BATCH_DOCUMENTS = 50_000
MAX_DEPTH = 8
MAX_KEYS = 5000
MAX_SPARSE_KEYS = 200

_decode = msgspec.json.Decoder(dict).decode
_NOT_AN_OBJECT = "not a JSON object"
_NOT_JSON = (msgspec.DecodeError, RecursionError, TypeError, UnicodeDecodeError)


def read_json_lines(file: BufferedReader[Any], origin: Origin, live: bool) -> Iterator[Documents]:
    """With `live`, yield what has arrived instead of waiting for a full block."""
    line = 1
    for block in blocks(file, origin, file.read1 if live else None):
        values = block.split(b"\n")
        values.pop()
        lines = np.arange(line, line + len(values))
        line += len(values)
        if not all(values) or any(map(bytes.isspace, values)):
            filled = [bool(value.strip()) for value in values]
            values, lines = list(itertools.compress(values, filled)), lines[filled]
        if values:
            yield Documents(origin, values, lines)


def read_json_array(content: bytes, origin: Origin) -> Iterator[Documents]:
    try:
        items = msgspec.json.decode(content, type=list[msgspec.Raw])
    except _NOT_JSON as error:
        raise FraudscoreError(f"{origin.name} is neither JSON lines nor one JSON array: {error}") from None
    origin.unit = "item"
    for start in range(0, len(items), BATCH_DOCUMENTS):
        values = list(map(bytes, items[start : start + BATCH_DOCUMENTS]))
        yield Documents(origin, values, np.arange(len(values)) + start + 1)


def read_fetched(messages: Messages, origin: Origin) -> Iterator[Documents]:
    origin.unit = "message"
    fetched, done = itertools.chain.from_iterable(messages.batches), 0
    while values := list(itertools.islice(fetched, BATCH_DOCUMENTS)):
        yield Documents(origin, values, np.arange(len(values)) + done + 1)
        done += len(values)


def first_objects(documents: Documents, count: int = 100) -> list[dict[str, Any]]:
    return [row for row in _objects(documents.values[:count], {}) if row]


def as_chunk(documents: Documents) -> Chunk:
    """A column for each field, with nested fields named `outer.inner`."""
    origin, problems = documents.origin, dict[int, str]()
    origin.sparse = True
    columns = _as_before(documents.values, origin.flat_schema, problems) if origin.flat_schema else None
    if columns is None:
        named = {column.name: column for column in _columns(_objects(documents.values, problems), "", 1)}
        columns = list(named.values())
        flat = all("." not in name for name in named)
        origin.flat_schema = {name: column.dtype for name, column in named.items()} if flat else {}
    frame = pl.DataFrame(columns or None, height=len(documents))
    return Chunk(origin, frame, documents.lines, problems)


def _as_before(values: Any, schema: dict[str, Any], problems: dict[int, str]) -> list[pl.Series] | None:
    """The columns, if the documents have no fields or types that the last chunk's lacked. Twice as fast."""
    names = {f"field_{index}": name for index, name in enumerate(schema)}
    fields = [
        (field, schema[name].to_python() | None if schema[name] != pl.Null else None, None)
        for field, name in names.items()
    ]
    record = msgspec.defstruct("Row", fields, rename=names, forbid_unknown_fields=True, gc=False)
    rows: list[Any] = []
    decoded = map(msgspec.json.Decoder(record).decode, values)
    while len(rows) < len(values):
        try:
            rows.extend(decoded)
        except _NOT_JSON:
            if _objects([values[len(rows)]], {})[0]:
                return None
            problems[len(rows)] = _NOT_AN_OBJECT
            rows.append(record())
    try:
        return [
            pl.Series(name, list(map(attrgetter(field), rows)), schema[name]) for field, name in names.items()
        ]
    except TypeError, OverflowError:
        return None


def _objects(values: Any, problems: dict[int, str]) -> list[dict[str, Any]]:
    objects: list[dict[str, Any]] = []
    decoded = map(_decode, values)
    while len(objects) < len(values):
        try:
            objects.extend(decoded)
        except _NOT_JSON:
            problems[len(objects)] = _NOT_AN_OBJECT
            objects.append({})
    return objects


def _columns(objects: list[dict[str, Any]], prefix: str, depth: int) -> Iterator[pl.Series]:
    keys = dict.fromkeys(objects[0])
    if not set().union(*objects) <= keys.keys():
        keys = dict.fromkeys(itertools.chain.from_iterable(objects))
    # An object keyed by data, with ever new keys, would make a vast and nearly empty table.
    if len(keys) > MAX_SPARSE_KEYS and len(keys) * len(objects) > 100 * sum(map(len, objects)):
        if prefix not in ("", "features."):
            return
        if len(keys) > MAX_KEYS:
            raise FraudscoreError(f"the JSON rows have more than {MAX_KEYS:,} different fields")
    for key in keys:
        name, values = prefix + key, [row.get(key) for row in objects]
        types = set(map(type, values)) - {type(None)}
        # A summary's amounts may name a million locations, so the event decoder reads those.
        if dict in types and depth < MAX_DEPTH and name != "amounts":
            inner = [value if type(value) is dict else {} for value in values]
            yield from _columns(inner, f"{name}.", depth + 1)
            types.remove(dict)
            values = [None if type(value) is dict else value for value in values]
            if not types:
                continue
        yield _series(name, values, types)


def _series(name: str, values: list[Any], types: set[type]) -> pl.Series:
    dtype = {
        frozenset(): pl.Null,
        frozenset([str]): pl.String,
        frozenset([bool]): pl.Boolean,
        frozenset([int]): pl.Int64,
        frozenset([float]): pl.Float64,
        frozenset([int, float]): pl.Float64,
    }.get(frozenset(types))
    if dtype is not None:
        try:
            return pl.Series(name, values, dtype)
        except TypeError, OverflowError:
            pass  # An integer of more than 64 bits keeps its digits as text.
    return pl.Series(name, list(map(_text, values)), pl.String)


def _text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, list | dict):
        return "[...]"
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).lower()
