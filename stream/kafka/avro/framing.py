"""How a record names its schema, in the Confluent wire format.

A frame is a zero byte and an id of four bytes, or a one and a GUID of sixteen. It comes before the body, or
in a header. No JSON text starts with either byte, so a topic may hold both formats.
"""

from dataclasses import dataclass
from functools import lru_cache
from uuid import UUID

import numpy as np

from fraudscore.stream.kafka.records.columns import Blobs, Records
from fraudscore.stream.kafka.records.headers import NO_HEADERS, decode_headers, select_headers

KEY_HEADER, VALUE_HEADER = b"__key_schema_id", b"__value_schema_id"
ID_BYTES, GUID_BYTES = 5, 17


@dataclass(frozen=True, slots=True, repr=False)
class Framed:
    frames: dict[int, bytes]  # For each row that has one.
    bodies: Blobs  # Every row's value, less its frame.


def id_frame(schema_id: int) -> bytes:
    return schema_id.to_bytes(ID_BYTES)


def schema_named(frame: bytes) -> int | UUID | None:
    """None if no registry could have such a schema. Ids are signed for it."""
    if frame.startswith(b"\1") and len(frame) >= GUID_BYTES:
        return UUID(bytes=frame[1:GUID_BYTES])
    schema_id = int.from_bytes(frame[:ID_BYTES])
    return schema_id if len(frame) >= ID_BYTES and schema_id < 2**31 else None


def framed_values(records: Records, headers: bool) -> Framed:
    """A header comes before a prefix, as in Confluent's deserializers."""
    data, starts, sizes = records.values.arrays
    in_headers = _header_frames(records) if headers else {}
    rows = np.flatnonzero(sizes >= ID_BYTES)
    rows = rows[data[starts[rows]] <= 1]
    if not len(rows):
        return Framed(in_headers, records.values)
    widths = np.zeros_like(sizes)
    widths[rows] = np.minimum(np.where(data[starts[rows]], GUID_BYTES, ID_BYTES), sizes[rows])
    widths[list(in_headers)] = 0
    prefixes = Blobs(records.values.data, starts, widths).take(rows).filled()
    frames = dict(zip(rows.tolist(), prefixes, strict=True)) | in_headers
    return Framed(frames, Blobs(records.values.data, starts + widths, sizes - widths))


def _header_frames(records: Records) -> dict[int, bytes]:
    headers = select_headers(records.headers, (VALUE_HEADER,))
    rows = np.flatnonzero((headers.sizes > len(NO_HEADERS)) & (records.values.sizes >= 0))
    frames = zip(rows.tolist(), map(_frame_in, headers.take(rows).filled()), strict=True)
    return {row: frame for row, frame in frames if frame}


@lru_cache(maxsize=64)
def _frame_in(headers: bytes) -> bytes:
    return (dict(decode_headers(headers)).get(VALUE_HEADER.decode()) or b"")[:GUID_BYTES]
