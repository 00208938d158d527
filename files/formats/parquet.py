"""Parquet. One that is piped or gzipped is read whole."""

import io
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from fraudscore.files.chunks import Chunk
from fraudscore.files.formats.grids import column_names
from fraudscore.files.formats.opening import Opened
from fraudscore.files.formats.table import Table
from fraudscore.model.errors import FraudscoreError

CHUNK_CELLS = 500_000
CHUNK_ROWS = 8000, 250_000
"""With fewer rows, the work for each column of each chunk would grow as the square of the width."""


class Parquet(Table):
    suffixes = (".parquet",)

    @staticmethod
    def recognises(file: Opened) -> bool:
        return file.head.startswith(b"PAR1")

    def __init__(self, file: Opened) -> None:
        self.file, self.origin = file, replace(file.origin, unit="row")
        content = file.path.resolve() if file.on_disk and not file.zipped else io.BytesIO(file.stream.read())
        with self._explained():
            scan = pl.scan_parquet(content, glob=False, hive_partitioning=False)
            self._scan = scan.select(_flattened(pl.col, scan.collect_schema(), ""))
            self.columns = column_names(self._scan.collect_schema().names(), self.origin.name)

    def chunks(self, floats: Collection[str] = ()) -> Iterator[Chunk]:
        done, rows = 0, int(np.clip(CHUNK_CELLS // len(self.columns), *CHUNK_ROWS))
        with self._explained():
            for frame in self._scan.collect_batches(chunk_size=rows):
                frame.columns = self.columns
                yield Chunk(self.origin, frame, np.arange(frame.height) + done + 1)
                done += frame.height

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            cause = str(error).partition("\n")[0]
            raise FraudscoreError(
                f"{self.origin.name} is a Parquet file that can't be read: {cause}"
            ) from None


def _flattened(field: Any, schema: Any, prefix: str) -> Iterator[pl.Expr]:
    """An expression for each column. Those in a struct are named `outer.inner`; durations are seconds."""
    for name, dtype in schema.items():
        if isinstance(dtype, pl.Struct):
            yield from _flattened(field(name).struct.field, dtype.to_schema(), f"{prefix}{name}.")
        elif isinstance(dtype, pl.Duration):
            yield field(name).dt.total_seconds(fractional=True).alias(prefix + name)
        else:
            yield field(name).alias(prefix + name)
