"""Columns to record batches that are ready to send."""

import time
from dataclasses import dataclass, field
from functools import reduce

import google_crc32c
import numpy as np

from fraudscore.model.arrays import Bools, Ints
from fraudscore.stream.kafka.records import layout
from fraudscore.stream.kafka.records.columns import Blobs
from fraudscore.stream.kafka.records.headers import NO_HEADERS
from fraudscore.stream.kafka.records.partitioners import java_partitions

DEFAULT_MAX_BYTES = 1_048_588  # Kafka's default for a topic's max.message.bytes, which limits a batch.


@dataclass(slots=True, repr=False)
class RecordBatch:
    topic: str
    partition: int
    count: int = 0
    pieces: list[memoryview] = field(default_factory=list)

    def encode(
        self,
        producer: int = -1,
        epoch: int = -1,
        sequence: int = -1,
        transactional: bool = False,
        stamp_ms: int | None = None,
    ) -> bytes:
        """Records are stamped now: an event's own time could be refused, or expire its verdict early."""
        now = stamp_ms or time.time_ns() // 1_000_000
        flags = layout.TRANSACTIONAL if transactional else 0
        head = layout.CHECKED.pack(flags, self.count - 1, now, now, producer, epoch, sequence, self.count)
        checked: list[bytes | memoryview] = [head, *self.pieces]
        length = layout.PREFIX.size - layout.LENGTH_END + sum(map(len, checked))
        crc = reduce(google_crc32c.extend, checked, 0)
        return b"".join([layout.PREFIX.pack(0, length, -1, layout.VERSION, crc), *checked])


class BatchBuilder:
    """Gathers a topic's records into as few batches as its size limit allows, keeping their order."""

    def __init__(
        self, topic: str, partitions: int, max_bytes: int = DEFAULT_MAX_BYTES, compacted: bool = False
    ) -> None:
        self.topic = topic
        self.compacted = compacted  # Such a topic refuses a record that has no key.
        self.partitions = partitions
        self.size = 0
        self._room = max_bytes - layout.HEADER.size
        self._filled = np.zeros((partitions, 2), np.int64)
        self._open: dict[int, RecordBatch] = {}
        self._batches: list[RecordBatch] = []

    def fits(self, *columns: Blobs, at_least: int = 0) -> Bools:
        """Whether each record made of these keys, values and headers is within the limit, or `at_least`."""
        sizes = sum(column.sizes for column in columns)
        return np.asarray(sizes + layout.RECORD_OVERHEAD <= max(self._room, at_least))

    def add(self, keys: Blobs, values: Blobs, headers: Blobs | None = None, spread: Ints | int = 0) -> None:
        """Place records by key, as the Java client does. One with a null key goes to `spread`, wrapped."""
        partitions = np.where(
            keys.sizes < 0, spread % self.partitions, java_partitions(keys, self.partitions)
        )
        self.add_to(partitions, keys, values, headers)

    def add_to(self, partitions: Ints, keys: Blobs, values: Blobs, headers: Blobs | None = None) -> None:
        count = len(partitions)
        if headers is None:
            headers = Blobs.repeat(NO_HEADERS, count)
        if not len(keys) == len(values) == len(headers) == count:
            raise ValueError("the columns differ in length")
        if not count:
            return
        if partitions.min() < 0 or partitions.max() >= self.partitions:
            raise ValueError(f"topic {self.topic} has no such partition")
        # A null's negative size takes at most two from the overhead, where its short varint saves four.
        total = int((keys.sizes + values.sizes + headers.sizes).sum()) + count * layout.RECORD_OVERHEAD
        out, pieces = np.empty(total, np.uint8), np.empty((count, 4), np.int64)
        order = np.argsort(partitions.astype(np.min_scalar_type(self.partitions)), kind="stable")
        made = layout.write_records(
            keys.arrays,
            values.arrays,
            headers.arrays,
            partitions,
            order,
            self._filled,
            self._room,
            out,
            pieces,
        )
        view, start = out.data, 0
        for partition, end, records, opens in pieces[:made].tolist():
            if opens:
                self._open[partition] = RecordBatch(self.topic, partition)
                self._batches.append(self._open[partition])
            batch = self._open[partition]
            batch.count += records
            batch.pieces.append(view[start:end])
            start = end
        self.size += start

    def places(self) -> list[tuple[str, int]]:
        return [(self.topic, partition) for partition in self._open]

    def take(self) -> list[RecordBatch]:
        batches, self._batches, self._open, self.size = self._batches, [], {}, 0
        self._filled[:] = 0
        return batches
