"""The partition that each client's default partitioner gives a key."""

import zlib

import numpy as np

from fraudscore.model.arrays import Bytes, Ints, kernel
from fraudscore.stream.kafka.records.columns import Blobs


def java_partitions(keys: Blobs, count: int) -> Ints:
    """As the Java client, aiokafka and kafka-python choose. A null key counts as an empty one.

    aiokafka's murmur2 takes 3 microseconds for a card, as long as all the rest of a transaction.
    """
    partitions = np.zeros(len(keys), np.int64)
    if count > 1:
        _murmur2(*keys.arrays, count, partitions)
    return partitions


def librdkafka_partitions(keys: Blobs, count: int) -> Ints:
    """As librdkafka chooses, and so kcat and Confluent's clients for Python, Go and .NET."""
    return np.fromiter(map(zlib.crc32, keys.filled()), np.int64, len(keys)) % count


@kernel
def _murmur2(data: Bytes, starts: Ints, sizes: Ints, count: int, out: Ints) -> None:
    factor, mask = 0x5BD1E995, 0xFFFFFFFF
    for row in range(len(out)):
        size = max(sizes[row], 0)
        tail = starts[row] + size - size % 4
        state = 0x9747B28C ^ size
        for at in range(starts[row], tail, 4):
            word = 0
            for byte in range(4):
                word |= np.int64(data[at + byte]) << 8 * byte  # type: ignore[assignment]
            word = word * factor & mask
            state = (state * factor ^ (word ^ word >> 24) * factor) & mask
        if size % 4:
            for byte in range(size % 4):
                state ^= np.int64(data[tail + byte]) << 8 * byte  # type: ignore[assignment]
            state = state * factor & mask
        state = (state ^ state >> 13) * factor & mask
        out[row] = ((state ^ state >> 15) & 0x7FFFFFFF) % count
