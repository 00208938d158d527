import numpy as np
from aiokafka.record.default_records import DefaultRecordBatchBuilder
from aiokafka.record.util import calc_crc32c

from fraudscore.stream.kafka.records.columns import Blobs, Records
from fraudscore.stream.kafka.records.headers import encode_headers


def records_of(values, keys=None, headers=None, partitions=0):
    zeros = np.zeros(len(values), np.int64)
    encoded = Blobs.of([encode_headers(pairs) for pairs in headers or [[]] * len(values)])
    keys = Blobs.of(keys or [None] * len(values))
    return Records(zeros + partitions, np.arange(len(values)), zeros, keys, Blobs.of(values), encoded)


def batch_of(rows, base=0, codec=0, producer=-1, flags=0):
    builder = DefaultRecordBatchBuilder(2, codec, producer >= 0, producer, 0, 0, 1 << 30)
    for delta, (key, value, pairs) in enumerate(rows):
        builder.append(delta, 5000 - 70 * delta, key, value, pairs)
    data = bytearray(builder.build())
    data[:8] = base.to_bytes(8)
    data[22] |= flags
    return signed(data)


def signed(data):
    data[17:21] = calc_crc32c(bytes(data[21:])).to_bytes(4)
    return bytes(data)
