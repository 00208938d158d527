"""Fetched bytes to columns, as a read_committed consumer sees them."""

from collections.abc import Iterable

import google_crc32c
import numpy as np
from aiokafka.errors import CorruptRecordException

from fraudscore.model.errors import FraudscoreError
from fraudscore.stream.kafka.records import layout
from fraudscore.stream.kafka.records.columns import Blobs, Records
from fraudscore.stream.kafka.records.compression import decompress
from fraudscore.stream.kafka.records.layout import HEADER, LENGTH_END, PREFIX

NO_END = 2**63 - 1
MAX_ROWS = 100_000


class RecordReader:
    """Collects the batches of one fetch, from any partitions of a topic, up to about `budget` bytes."""

    def __init__(self, budget: int = 8 << 20) -> None:
        self._budget = budget
        self._rows = 0
        self._bodies: list[bytes | memoryview] = []
        self._batches: list[tuple[int, ...]] = []

    def add(
        self,
        partition: int,
        data: bytes,
        start: int,
        end: int = NO_END,
        aborted: Iterable[tuple[int, int]] = (),
    ) -> int:
        """Take the offsets from `start` up to `end`, and return the offset to fetch next.

        `aborted` is the broker's list of the producer id and first offset of each aborted transaction.
        """
        view = memoryview(data)
        upcoming = sorted(aborted, key=lambda pair: -pair[1])
        aborting: set[int] = set()
        at, position = 0, start
        while at + HEADER.size <= len(data) and position < end and self._budget > 0 and self._rows < MAX_ROWS:
            base, length, _, version, crc, flags, last, first_time, max_time, producer, _, _, count = (
                HEADER.unpack_from(data, at)
            )
            if version != layout.VERSION:
                raise FraudscoreError(f"partition {partition}, offset {base} predates Kafka 0.11's format")
            after = at + LENGTH_END + length
            if after > len(data):
                break  # The broker cuts the last batch short at the size that was asked for.
            # The demo's embedded broker gives a transaction's marker no checksum. Its body is never read.
            bare = flags & layout.CONTROL and not crc
            intact = bare or google_crc32c.value(view[at + PREFIX.size : after]) == crc
            if after < at + HEADER.size or not intact:
                raise CorruptRecordException(f"wrong checksum at partition {partition}, offset {base}")
            while upcoming and upcoming[-1][1] <= base + last:
                aborting.add(upcoming.pop()[0])
            if flags & layout.CONTROL:
                aborting.discard(producer)
            elif count > 0 and not (flags & layout.TRANSACTIONAL and producer in aborting):
                first = max(base, position)
                if base + last - first >= MAX_ROWS:
                    end = min(end, first + MAX_ROWS)  # The next fetch takes up the rest of this batch.
                times = (max_time, 0) if flags & layout.LOG_APPEND_TIME else (first_time, 1)
                wanted = range(first, min(base + last + 1, end))
                self._take(
                    view[at + HEADER.size : after],
                    flags & layout.CODEC,
                    (count, partition, base, *times),
                    wanted,
                )
            # Compaction keeps a batch's last offset even when it removes that record.
            at, position = after, max(position, base + last + 1)
        return min(position, end)

    def _take(self, data: memoryview, codec: int, facts: tuple[int, ...], wanted: range) -> None:
        self._rows += min(facts[0], len(wanted))
        body = decompress(codec, data) if codec else data
        if body is None:
            body, self._budget = b"", 0  # Finding that out may have taken the whole limit's work.
        self._batches.append((len(body), *facts, wanted.start, wanted.stop))
        self._bodies.append(body)
        self._budget -= len(body)

    def finish(self) -> Records:
        data = b"".join([*self._bodies, b"\0"])  # The last byte serves as the headers of unread records.
        batches = np.array(self._batches, np.int64).reshape(-1, 8)
        found = np.empty((9, self._rows + 1), np.int64)
        count = layout.locate_records(np.frombuffer(data, np.uint8), batches, found)
        columns = [column[:count] for column in found]
        keys, values, headers = (Blobs(data, columns[at], columns[at + 1]) for at in (3, 5, 7))
        return Records(columns[0], columns[1], columns[2], keys, values, headers)
