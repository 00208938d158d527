"""What every format gives: a table whose header is known, and whose rows are yet to be read."""

from collections.abc import Callable, Collection, Iterator
from functools import cached_property
from itertools import chain
from typing import ClassVar

import numpy as np
import polars as pl

from fraudscore.files.chunks import Chunk, Origin
from fraudscore.files.formats.opening import Opened

SAMPLE_LENGTH = 2000
SAMPLE_BYTES = 1 << 18


class Table:
    """Making one from an opened file reads no further than it takes to know `origin` and `columns`."""

    suffixes: ClassVar[tuple[str, ...]] = ()
    """The endings of the files that are taken from a folder."""
    origin: Origin
    columns: list[str]
    file: Opened | None = None
    """Where the table is too large to hold, the file that can be read a second time."""
    empty = False
    """True where there is not even a header."""

    def __init__(self, file: Opened) -> None:
        raise NotImplementedError

    @staticmethod
    def recognises(file: Opened) -> bool:
        raise NotImplementedError

    @cached_property
    def sample(self) -> Chunk:
        """The first rows. Ask before `chunks`, which still gives them."""
        raise NotImplementedError

    def chunks(self, floats: Collection[str] = ()) -> Iterator[Chunk]:
        """Every row, once. A format of text may parse `floats` as numbers at once, which is faster."""
        raise NotImplementedError


class Chunked(Table):
    """A table whose chunks are made elsewhere."""

    def __init__(self, origin: Origin, columns: list[str], chunks: Iterator[Chunk]) -> None:
        self.origin, self.columns, self._chunks = origin, columns, chunks

    @cached_property
    def sample(self) -> Chunk:
        if (first := next(self._chunks, None)) is None:
            return Chunk(self.origin, pl.DataFrame(schema=self.columns), np.arange(0))
        self._chunks = chain([first], self._chunks)
        return first.head(SAMPLE_LENGTH)

    def chunks(self, floats: Collection[str] = ()) -> Iterator[Chunk]:
        return self._chunks


class Widened(Table):
    """Another table, with further columns that `widen` adds to each chunk."""

    def __init__(
        self, table: Table, origin: Origin, columns: list[str], widen: Callable[[Chunk], Chunk]
    ) -> None:
        self._table, self.origin, self.columns, self._widen = table, origin, columns, widen

    @cached_property
    def sample(self) -> Chunk:
        return self._widen(self._table.sample)

    def chunks(self, floats: Collection[str] = ()) -> Iterator[Chunk]:
        return map(self._widen, self._table.chunks(floats))
