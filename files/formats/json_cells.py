"""JSON documents as the rows of a table.

Polars' own reader would lose a block to one broken line, and the digits of an id that has over 64 bits.
"""

import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from operator import attrgetter
from typing import Any

import msgspec
import polars as pl

from fraudscore.files.chunks import Chunk
from fraudscore.model.errors import FraudscoreError

MAX_DEPTH = 8
MAX_KEYS = 5000
MAX_SPARSE_KEYS = 200
NOT_JSON = (msgspec.DecodeError, RecursionError, TypeError, UnicodeDecodeError)

_decode = msgspec.json.Decoder(dict).decode


def with_cells(chunk: Chunk, last_schema: Mapping[str, Any]) -> Chunk:
    """With a column for each field of the documents. Nested fields are named `outer.inner`."""
    flat = last_schema and not any("." in name for name in last_schema)
    columns, broken = _as_before(chunk.documents, last_schema) if flat else (None, [])
    if columns is None:
        objects, broken = decode_each(_decode, chunk.documents, {})
        columns = list({column.name: column for column in _columns(objects, "", 1)}.values())
    frame = pl.DataFrame(columns or None, height=len(chunk))
    return replace(chunk, frame=frame, problems=dict.fromkeys(broken, "not a JSON object"))


def decode_each(decode: Callable[[Any], Any], documents: Any, blank: Any) -> tuple[list[Any], list[int]]:
    """The documents decoded, and the rows that can't be, which hold `blank`."""
    decoded: list[Any] = []
    failed, pending = [], map(decode, documents)
    while len(decoded) < len(documents):
        try:
            decoded.extend(pending)
        except NOT_JSON:
            failed.append(len(decoded))
            decoded.append(blank)
    return decoded, failed


def _as_before(documents: Any, schema: Mapping[str, Any]) -> tuple[list[pl.Series] | None, list[int]]:
    """The columns, if the documents have no fields or types that the last chunk's lacked.

    With 28 fields, `score` takes 18% less time than with a dictionary for each document.
    """
    names = {f"field_{index}": name for index, name in enumerate(schema)}
    fields = [
        (field, schema[name].to_python() | None if schema[name] != pl.Null else None, None)
        for field, name in names.items()
    ]
    try:
        record = msgspec.defstruct("Row", fields, rename=names, forbid_unknown_fields=True, gc=False)
        rows, failed = decode_each(msgspec.json.Decoder(record).decode, documents, record())
        if any(decode_each(_decode, [documents[row]], {})[0][0] for row in failed):
            return None, []
        columns = [(name, list(map(attrgetter(field), rows)), schema[name]) for field, name in names.items()]
        return list(itertools.starmap(pl.Series, columns)), failed
    except TypeError, OverflowError, ValueError:
        return None, []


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
        yield series_of(name, values, types)


def series_of(name: str, values: list[Any], types: set[type]) -> pl.Series:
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
    if isinstance(value, bool):
        return str(value).lower()
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
