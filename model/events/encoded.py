"""A batch of encoded events: a list of them, or one buffer with each one's place in it."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from fraudscore.model.arrays import Bytes, Ints


class Packed(Protocol):
    @property
    def arrays(self) -> tuple[Bytes, Ints, Ints]:
        """The buffer, and each event's start and size. A negative size stands for null."""

    def take(self, rows: Ints) -> Packed: ...

    def tolist(self) -> list[bytes | None]: ...

    def __len__(self) -> int: ...


Values = Sequence[bytes | None] | Packed


def packed(values: Values) -> tuple[Bytes, Ints, Ints]:
    """A null in a list comes out as empty."""
    if not isinstance(values, Sequence):
        return values.arrays
    texts: Sequence[bytes] = values if all(values) else [value or b"" for value in values]  # type: ignore[assignment]
    sizes = np.fromiter(map(len, texts), np.int64, len(texts))
    return np.frombuffer(b"".join(texts), np.uint8), np.cumsum(sizes) - sizes, sizes


def listed(values: Values, rows: Ints | None = None) -> Sequence[bytes | None]:
    """All the events, or those in `rows`."""
    if isinstance(values, Sequence):
        return values if rows is None else [values[row] for row in rows.tolist()]
    return (values if rows is None else values.take(rows)).tolist()
