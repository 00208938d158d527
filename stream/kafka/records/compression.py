"""Decompressing a batch into a bounded buffer, since a megabyte on the wire can hold gigabytes.

aiokafka's functions for this take no limit, so cramjam is called directly.
"""

import cramjam
import numpy as np

MAX_BATCH_BYTES = 64 << 20

# The Java client frames snappy blocks after this mark and two versions. librdkafka sends one bare block.
_XERIAL = b"\x82SNAPPY\0"


def decompress(codec: int, data: memoryview) -> bytes | None:
    """The batch's records, or None if they pass the limit or can't be decompressed."""
    if codec not in _CODECS:
        return None
    # Most batches fit a small buffer. Of the large one, only the pages that are written take memory.
    likely = min(len(data) * 16 + 4096, MAX_BATCH_BYTES)
    for size in (likely, MAX_BATCH_BYTES):
        out = np.empty(size, np.uint8).data
        try:
            return bytes(out[: _CODECS[codec](data, out)])
        except cramjam.DecompressionError:
            continue
    return None


def _snappy(data: memoryview, out: memoryview) -> int:
    if data[: len(_XERIAL)] != _XERIAL:
        return cramjam.snappy.decompress_raw_into(data, out)
    at, written = len(_XERIAL) + 8, 0
    while at < len(data):
        end = at + 4 + int.from_bytes(data[at : at + 4])
        written += cramjam.snappy.decompress_raw_into(data[at + 4 : end], out[written:])
        at = end
    return written


_CODECS = {
    1: cramjam.gzip.decompress_into,
    2: _snappy,
    3: cramjam.lz4.decompress_into,
    4: cramjam.zstd.decompress_into,
}
