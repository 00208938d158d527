"""Version 2 of Kafka's record format: https://kafka.apache.org/documentation/#recordbatch

Each record is its length, an attribute byte, a timestamp delta, an offset delta, the key, the value and the
headers. Numbers and lengths are zigzag varints.

aiokafka's record classes would add 0.5 microseconds to reading an event, 0.2 to writing its verdict and 0.2
to choosing its headers, where the worker spends 1.3 on a whole summary event.
"""

import struct

import numpy as np

from fraudscore.model.arrays import Bytes, Ints, kernel

# Base offset, length of the rest, leader epoch, format version, CRC of the rest.
PREFIX = struct.Struct(">qiibI")
# Attributes, last offset delta, first and latest timestamps, producer id, epoch, sequence, record count.
CHECKED = struct.Struct(">hiqqqhii")
HEADER = struct.Struct(PREFIX.format + CHECKED.format[1:])
LENGTH_END = 12
VERSION = 2

CODEC, LOG_APPEND_TIME, TRANSACTIONAL, CONTROL = 0x07, 0x08, 0x10, 0x20

# The most that a record adds to its key, value and headers: four varints and two bytes.
RECORD_OVERHEAD = 22

NULL = -1
UNREAD = -2  # The size of a value whose batch is damaged, or too large to decompress.

Column = tuple[Bytes, Ints, Ints]


@kernel
def _read(data: Bytes, at: int) -> tuple[int, int]:
    """A varint and the place after it, which is past the end of the data if it is cut short."""
    bits = np.uint64(0)
    shift = 0
    while at < len(data) and shift < 64:
        byte = data[at]
        at += 1
        bits |= np.uint64(byte & 0x7F) << np.uint64(shift)
        if byte < 0x80:
            return np.int64(bits >> np.uint64(1)) ^ -np.int64(bits & np.uint64(1)), at  # type: ignore[return-value]
        shift += 7
    return 0, len(data) + 1


@kernel
def _write(out: Bytes, at: int, number: int) -> int:
    bits = (number << 1) ^ (number >> 63)
    while bits >= 0x80:
        out[at] = (bits & 0x7F) | 0x80
        bits >>= 7
        at += 1
    out[at] = bits
    return at + 1


@kernel
def _width(number: int) -> int:
    bits = (number << 1) ^ (number >> 63)
    width = 1
    while bits >= 0x80:
        bits >>= 7
        width += 1
    return width


@kernel
def _copy(out: Bytes, at: int, data: Bytes, start: int, size: int) -> int:
    # Unsigned indices spare the test for negative ones, which lets the loop be vectorised.
    for step in range(size):
        out[np.uint64(at + step)] = data[np.uint64(start + step)]
    return at + max(size, 0)


@kernel
def locate_records(data: Bytes, batches: Ints, found: Ints) -> int:
    """Fill a column of `found` for each wanted record, and return their number. `data` ends in a zero.

    A row of `batches`: size in `data`, records, partition, base offset, base timestamp, whether records add
    their own delta to that, and the range of offsets wanted.
    Rows of `found`: partition, offset, timestamp, then the start and size of the key, value and headers.
    """
    at = row = 0
    for batch in batches:
        after = _locate_batch(data, at, batch, found, row)
        if after < 0:
            after = row
            for offset in range(batch[6], min(batch[7], batch[6] + batch[1])):
                found[0, after], found[1, after], found[2, after] = batch[2], offset, batch[4]
                found[3, after], found[4, after] = 0, NULL
                found[5, after], found[6, after] = 0, UNREAD
                found[7, after], found[8, after] = len(data) - 1, 1
                after += 1
        at, row = at + batch[0], after
    return row


@kernel
def _locate_batch(data: Bytes, at: int, batch: Ints, found: Ints, row: int) -> int:
    """Returns the next free column, or -1 if the batch is damaged."""
    batch_end, previous = at + batch[0], -1
    for _ in range(batch[1]):
        length, at = _read(data, at)
        if not 0 < length <= batch_end - at:
            return -1
        end = at + length
        time_delta, at = _read(data, at + 1)
        offset_delta, at = _read(data, at)
        if not previous < offset_delta < 2**31:
            return -1
        previous, offset = offset_delta, batch[3] + offset_delta
        found[0, row] = batch[2]
        found[1, row] = offset
        found[2, row] = batch[4] + time_delta * batch[5]
        for field in range(3, 7, 2):
            size, at = _read(data, at)
            if at >= end or size >= end - at:
                return -1
            found[field, row] = at
            found[field + 1, row] = max(size, NULL)
            at += max(size, 0)
        found[7, row] = at
        found[8, row] = end - at
        at = end
        row += batch[6] <= offset < batch[7]
    return row if at == batch_end else -1


@kernel
def write_records(
    keys: Column, values: Column, headers: Column, partitions: Ints, order: Ints, filled: Ints, room: int,
    out: Bytes, pieces: Ints,
) -> int:  # fmt: skip
    """Encode the rows in `order` into `out`, as pieces of batches. Returns the number of pieces.

    `filled[partition]` is the records and bytes in its open batch; a batch holds up to `room` bytes.
    A row of `pieces`: partition, end in `out`, records, and whether it opens a batch.
    """
    at = 0
    piece = -1
    for row in order:
        partition = partitions[row]
        key, value, tail = max(keys[2][row], -1), max(values[2][row], -1), headers[2][row]
        length = 2 + _width(key) + max(key, 0) + _width(value) + max(value, 0) + tail
        if filled[partition, 1] + length + 10 > room:
            filled[partition, 0] = filled[partition, 1] = 0
        delta = filled[partition, 0]
        if delta == 0 or piece < 0 or pieces[piece, 0] != partition:
            piece += 1
            pieces[piece, 0] = partition
            pieces[piece, 2] = 0
            pieces[piece, 3] = delta == 0
        start = at
        at = _write(out, at, length + _width(delta))
        out[at] = out[at + 1] = 0
        at = _write(out, at + 2, delta)
        at = _copy(out, _write(out, at, key), keys[0], keys[1][row], key)
        at = _copy(out, _write(out, at, value), values[0], values[1][row], value)
        at = _copy(out, at, headers[0], headers[1][row], tail)
        filled[partition, 0] += 1
        filled[partition, 1] += at - start
        pieces[piece, 1] = at
        pieces[piece, 2] += 1
    return piece + 1


@kernel
def _starts_with(data: Bytes, at: int, size: int, prefixes: Column) -> bool:
    for prefix in range(len(prefixes[1])):
        start, length = prefixes[1][prefix], prefixes[2][prefix]
        same = 0
        while same < min(length, size):
            letter = data[at + same]
            if letter + 32 * (65 <= letter <= 90) != prefixes[0][start + same]:
                break
            same += 1
        if same == length:
            return True
    return False


@kernel
def filter_headers(
    headers: Column, prefixes: Column, keep: bool, extra: Column, out: Bytes, starts: Ints, sizes: Ints
) -> int:
    """Write each row's headers that match a prefix (without `keep`, that don't), then its `extra` ones."""
    data = headers[0]
    to = 0
    for row in range(len(starts)):
        end = headers[1][row] + headers[2][row]
        _, at = _read(data, headers[1][row])
        count, extra_at = _read(extra[0], extra[1][row])
        first = to = to + 5  # Room for the count, which is known last.
        while at < end:
            size, name = _read(data, at)
            if not 0 <= size < end - name:
                break
            value_size, value = _read(data, name + size)
            if max(value_size, 0) > end - value:
                break
            after = value + max(value_size, 0)
            if _starts_with(data, name, size, prefixes) == keep:
                to = _copy(out, to, data, at, after - at)
                count += 1
            at = after
        to = _copy(out, to, extra[0], extra_at, extra[1][row] + extra[2][row] - extra_at)
        starts[row] = first - _width(count)
        sizes[row] = to - starts[row]
        _write(out, starts[row], count)
    return to
