"""A record's headers in their encoded form: a count, then each name and value after its length.

No library reads or writes them apart from their record.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache, lru_cache

import numpy as np
from aiokafka.record.util import decode_varint_py, encode_varint

from fraudscore.model.arrays import Ints
from fraudscore.stream.kafka.records.columns import Blobs
from fraudscore.stream.kafka.records.layout import filter_headers

Header = tuple[str, bytes | None]

NO_HEADERS = b"\0"


def encode_headers(headers: Sequence[Header]) -> bytes:
    parts = [_varint(len(headers))]
    for name, value in headers:
        text = name.encode()
        parts += _varint(len(text)), text, _varint(-1 if value is None else len(value)), value or b""
    return b"".join(parts)


def numbered_header(name: str, numbers: Ints) -> Blobs:
    """One header for each number, which is its value in decimal digits."""
    start = encode_headers([(name, b"")]).removesuffix(_varint(0))
    return Blobs.of([start + _varint(len(text := b"%d" % number)) + text for number in numbers.tolist()])


def decode_headers(encoded: bytes) -> list[Header]:
    """As many as come before any damage."""
    headers: list[Header] = []
    with suppress(ValueError):
        _, at = read_varint(encoded, 0)
        while at < len(encoded):
            size, name = read_varint(encoded, at)
            value_size, value = read_varint(encoded, name + max(size, 0))
            at = value + max(value_size, 0)
            if size < 0 or at > len(encoded):
                break
            text = encoded[name : name + size].decode(errors="replace")
            headers.append((text, None if value_size < 0 else encoded[value:at]))
    return headers


def read_varint(data: bytes, at: int) -> tuple[int, int]:
    """A number and the place after it, or ValueError. aiokafka's compiled decoder checks no bounds."""
    try:
        return decode_varint_py(data, at)
    except IndexError:
        raise ValueError("a number is cut short") from None


def select_headers(
    headers: Blobs, prefixes: tuple[bytes, ...], *, keep: bool = True, extra: Blobs | None = None
) -> Blobs:
    """Keep, or else drop, the headers whose lower-cased name starts with a prefix, and append `extra`."""
    count = len(headers)
    if extra is None:
        extra = Blobs.repeat(NO_HEADERS, count)
    total = int(headers.sizes.sum())
    if total == count * len(NO_HEADERS):
        return extra
    out = np.empty(total + int(extra.sizes.sum()) + 5 * count, np.uint8)
    starts, sizes = np.empty((2, count), np.int64)
    end = filter_headers(headers.arrays, _column(prefixes).arrays, keep, extra.arrays, out, starts, sizes)
    return Blobs(out[:end].tobytes(), starts, sizes)


def join_headers(first: Blobs, second: Blobs) -> Blobs:
    return select_headers(first, (), keep=False, extra=second)


@cache
def _column(prefixes: tuple[bytes, ...]) -> Blobs:
    return Blobs.of(prefixes)


@lru_cache(maxsize=256)
def _varint(number: int) -> bytes:
    out = bytearray()
    encode_varint(number, out.append)
    return bytes(out)
