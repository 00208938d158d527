"""Records held as columns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self, cast

import numpy as np

from fraudscore.model.arrays import Bools, Bytes, Ints
from fraudscore.stream.kafka.records.layout import NULL

Rows = Ints | slice


@dataclass(frozen=True, slots=True, repr=False)
class Blobs:
    """Byte strings that share one buffer. A negative size stands for null."""

    data: bytes
    starts: Ints
    sizes: Ints

    @classmethod
    def of(cls, items: Sequence[bytes | None]) -> Self:
        sizes = np.array([NULL if item is None else len(item) for item in items], np.int64)
        lengths = np.maximum(sizes, 0)
        return cls(b"".join(filter(None, items)), np.cumsum(lengths) - lengths, sizes)

    @classmethod
    def lines(cls, data: bytes) -> Self:
        """One item for each line that ends in a newline, which is left out."""
        ends = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n"))
        starts = np.zeros_like(ends)
        starts[1:] = ends[:-1] + 1
        return cls(data, starts, ends - starts)

    @classmethod
    def joined(cls, parts: Sequence[Blobs]) -> Self:
        sizes = np.concatenate([part.sizes for part in parts])
        lengths = np.maximum(sizes, 0)
        data = b"".join(b"".join(filter(None, part.tolist())) for part in parts)
        return cls(data, np.cumsum(lengths) - lengths, sizes)

    @classmethod
    def repeat(cls, item: bytes, count: int) -> Self:
        return cls(item, np.zeros(count, np.int64), np.full(count, len(item), np.int64))

    def __len__(self) -> int:
        return len(self.sizes)

    @property
    def arrays(self) -> tuple[Bytes, Ints, Ints]:
        """The form that kernels take."""
        return np.frombuffer(self.data, np.uint8), self.starts, self.sizes

    def take(self, rows: Rows) -> Blobs:
        return Blobs(self.data, self.starts[rows], self.sizes[rows])

    def only(self, kept: Bools) -> Blobs:
        """The other rows become null."""
        return Blobs(self.data, self.starts, np.where(kept, self.sizes, NULL))

    def filled(self) -> list[bytes]:
        """As `tolist`, with an empty string for each null."""
        return cast(list[bytes], Blobs(self.data, self.starts, np.maximum(self.sizes, 0)).tolist())

    def tolist(self) -> list[bytes | None]:
        data, spans = self.data, zip(self.starts.tolist(), (self.starts + self.sizes).tolist(), strict=True)
        return [data[start:end] if start <= end else None for start, end in spans]


@dataclass(frozen=True, slots=True, repr=False)
class Records:
    """Records of one topic. Those of a partition are in the order of their offsets."""

    partitions: Ints
    offsets: Ints
    timestamps: Ints  # Milliseconds.
    keys: Blobs
    values: Blobs
    headers: Blobs  # Still encoded: see headers.py.

    def __len__(self) -> int:
        return len(self.offsets)

    def take(self, rows: Rows) -> Records:
        return Records(
            self.partitions[rows],
            self.offsets[rows],
            self.timestamps[rows],
            self.keys.take(rows),
            self.values.take(rows),
            self.headers.take(rows),
        )

    @classmethod
    def joined(cls, parts: Sequence[Records]) -> Self:
        """A copy, which holds none of the parts' buffers."""
        numbers = ([part.partitions, part.offsets, part.timestamps] for part in parts)
        partitions, offsets, timestamps = map(np.concatenate, zip(*numbers, strict=True))
        blobs = ([part.keys, part.values, part.headers] for part in parts)
        keys, values, headers = map(Blobs.joined, zip(*blobs, strict=True))
        return cls(partitions, offsets, timestamps, keys, values, headers)

    def runs(self) -> list[tuple[int, slice]]:
        """Each stretch of adjacent records from one partition. A fetch has one for each partition."""
        if not len(self):
            return []
        starts = [0, *(np.flatnonzero(self.partitions[1:] != self.partitions[:-1]) + 1).tolist()]
        spans = map(slice, starts, [*starts[1:], len(self)], strict=True)
        return list(zip(self.partitions[starts].tolist(), spans, strict=True))

    def by_partition(self) -> list[tuple[int, Records]]:
        return [(partition, self.take(rows)) for partition, rows in self.runs()]

    def next_offsets(self) -> dict[int, int]:
        last_rows = {partition: rows.stop - 1 for partition, rows in self.runs()}
        return {partition: int(self.offsets[row]) + 1 for partition, row in last_rows.items()}

    def slices(self, rows: int = 10_000, size: int = 2 << 20) -> Iterator[Records]:
        """Equal pieces, small enough to bound the memory and the time that scoring one takes."""
        count = max(-(-len(self) // rows), -(-int(self.values.sizes.sum()) // size), 1)
        length = max(-(-len(self) // count), 1)
        for start in range(0, len(self), length):
            yield self if count == 1 else self.take(slice(start, start + length))
