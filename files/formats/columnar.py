"""Tables that Polars scans: Parquet files, Delta tables, and frames in memory."""

import io
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
lazy from deltalake.exceptions import DeltaError

from fraudscore.files.chunks import Chunk, Origin
from fraudscore.files.formats.grids import column_names
from fraudscore.files.formats.json_cells import series_of
from fraudscore.files.formats.opening import PARQUET_MARK, Opened
from fraudscore.files.formats.table import SAMPLE_LENGTH, Table
from fraudscore.files.source import Frame, Spelling, name_of
from fraudscore.model.errors import FraudscoreError, UsageError

CHUNK_CELLS = 500_000
CHUNK_ROWS = 8000, 250_000
"""With fewer rows, the work for each column of each chunk would grow as the square of the width."""


def chunk_rows(width: int) -> int:
    return int(np.clip(CHUNK_CELLS // max(width, 1), *CHUNK_ROWS))


class _Scanned(Table):
    what: str
    errors: tuple[type[BaseException], ...] = (pl.exceptions.PolarsError, pl.exceptions.PanicException)
    first_row = 1

    def _start(self, origin: Origin, scanner: Callable[[], pl.LazyFrame]) -> None:
        self.origin = replace(origin, unit="row")
        with self._explained():
            scan = scanner()
            self._scan = scan.select(_flattened(pl.col, scan.collect_schema(), ""))
            self.columns = column_names(self._scan.collect_schema().names(), origin.name)

    @cached_property
    def sample(self) -> Chunk:
        with self._explained():
            frame = self._scan.head(SAMPLE_LENGTH).collect()
        frame.columns = self.columns
        return Chunk(self.origin, frame, np.arange(frame.height) + self.first_row)

    def chunks(self, floats: Collection[str] = ()) -> Iterator[Chunk]:
        done = self.first_row
        with self._explained():
            for frame in self._scan.collect_batches(chunk_size=chunk_rows(len(self.columns))):
                frame.columns = self.columns
                yield Chunk(self.origin, frame, np.arange(frame.height) + done)
                done += frame.height

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except self.errors as error:
            cause = str(error).partition("\n")[0]
            raise FraudscoreError(f"{self.origin.name} is {self.what} that can't be read: {cause}") from None


class Parquet(_Scanned):
    """One that is piped or gzipped is read whole."""

    suffixes = (".parquet", ".parq", ".pq")
    what = "a Parquet file"

    @staticmethod
    def recognises(file: Opened) -> bool:
        return file.head.startswith(PARQUET_MARK)

    def __init__(self, file: Opened) -> None:
        self.file = file
        content = file.path.resolve() if file.on_disk and not file.zipped else io.BytesIO(file.stream.read())
        self._start(file.origin, lambda: pl.scan_parquet(content, glob=False, hive_partitioning=False))


class Delta(_Scanned):
    """The current version, as its log gives it."""

    what = "a Delta table"

    def __init__(self, folder: Path, spelling: Spelling) -> None:
        self.errors += (DeltaError, OSError)
        self._start(Origin(name_of(folder), spelling), lambda: pl.scan_delta(str(folder.resolve())))


class InMemory(_Scanned):
    what = "a frame"
    first_row = 0  # as both libraries count

    def __init__(self, frame: Frame, spelling: Spelling) -> None:
        native = frame.native
        if not isinstance(native, pl.DataFrame | pl.LazyFrame):
            native = _from_pandas(frame)
        self._start(Origin(frame.name, spelling), native.lazy)


def _from_pandas(frame: Frame) -> pl.DataFrame:
    """Polars' own conversion needs pyarrow. A named index counts as a column."""
    native = frame.native
    if not (hasattr(native, "iloc") and hasattr(native, "columns")):
        raise UsageError(f"expected a path, or a pandas or Polars frame, not a {type(native).__name__}")
    levels = [name for name in native.index.names if name is not None and name not in native.columns]
    columns = [*((name, native.index.get_level_values(name).to_series()) for name in levels), *native.items()]
    names = column_names([str(name) for name, _ in columns], frame.name)
    return pl.DataFrame([_series(name, column) for name, (_, column) in zip(names, columns, strict=True)])


def _series(name: str, column: Any) -> pl.Series:
    if getattr(column.dtype, "tz", None):
        return pl.Series(name, column.dt.tz_convert(None).to_numpy("M8[us]")).dt.replace_time_zone("UTC")
    if isinstance(column.dtype, np.dtype) and column.dtype.kind != "O":
        unit = f"{column.dtype.kind}8[us]" if column.dtype.kind in "Mm" else None
        return pl.Series(name, column.to_numpy(unit), nan_to_null=True)
    values = column.astype(object).to_numpy(object, na_value=None).tolist()
    types = set(map(type, values)) - {type(None)}
    if len(types) == 1:
        try:
            if (series := pl.Series(name, values)).dtype != pl.Object:
                return series
        except TypeError, OverflowError, pl.exceptions.PolarsError:
            pass
    return series_of(name, values, types)


def _flattened(field: Any, schema: Any, prefix: str) -> Iterator[pl.Expr]:
    """An expression for each column. Those in a struct are named `outer.inner`; durations are seconds."""
    for name, dtype in schema.items():
        if isinstance(dtype, pl.Struct):
            yield from _flattened(field(name).struct.field, dtype.to_schema(), f"{prefix}{name}.")
        elif isinstance(dtype, pl.Duration):
            yield field(name).dt.total_seconds(fractional=True).alias(prefix + name)
        else:
            yield field(name).alias(prefix + name)
