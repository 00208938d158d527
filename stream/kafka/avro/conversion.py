"""Avro to JSON, so that events are checked and scored along one path whatever their format."""

import io
import math
import re
from collections.abc import Callable, Sequence
from typing import Any

import fastavro
import msgspec
from fastavro import _read_py

from fraudscore.stream.kafka.avro.schemas import INVALID, Layout

_JSON = msgspec.json.Encoder(decimal_format="number", enc_hook=str)
_NOT_UTF8 = re.compile("[\udc80-\udcff]")


class Unreadable(Exception):
    """The message says why, and holds nothing of the record."""


class AvroReader:
    """Reads records by the schema that they were written with. Fields are then found by name."""

    def __init__(self, schema: str, referred: Sequence[str] = ()) -> None:
        """`referred` are the schemas that this one names, each after those that it names itself."""
        self._layout = Layout()
        try:
            for text in (*referred, schema):
                self._layout.add(msgspec.json.decode(text))
        except Exception:
            raise Unreadable("its schema is not valid Avro") from None
        # Deep nesting would overflow the compiled reader's stack. The one in Python raises an error.
        reader = _read_py if self._layout.recursive else fastavro
        self._read: Callable[..., Any] = reader.schemaless_reader

    def to_json(self, body: bytes) -> bytes:
        source, self._layout.empty_values = io.BytesIO(body), 0
        try:
            record = self._read(source, self._layout.schema, handle_unicode_errors="surrogateescape")
            text = _encode(record["value"] if self._layout.wrapped else record)
        except Exception:  # fastavro raises a dozen kinds of error on bad bytes.
            raise Unreadable("its bytes don't match its Avro schema") from None
        if source.tell() != len(body):
            raise Unreadable("bytes are left over after its Avro record")
        return text


def _encode(record: Any) -> bytes:
    try:
        text = _JSON.encode(record)
    except UnicodeEncodeError:
        text = b"null"
    return _JSON.encode(_for_json(record)) if b"null" in text else text


def _for_json(value: Any) -> Any:
    """JSON would turn an infinity into null, which passes for a missing value. NaN does mean missing."""
    if isinstance(value, dict):
        fields = {name: _for_json(item) for name, item in value.items()}
        return fields if _is_utf8("".join(fields)) else INVALID
    if isinstance(value, list):
        return [_for_json(item) for item in value]
    if isinstance(value, str) and not _is_utf8(value):
        return INVALID
    return str(value) if isinstance(value, float) and math.isinf(value) else value


def _is_utf8(text: str) -> bool:
    return text.isascii() or not _NOT_UTF8.search(text)
