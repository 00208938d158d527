"""The pieces in which files are read, each knowing where its rows came from."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import IO

import numpy as np
import polars as pl

from fraudscore.files.source import Spelling
from fraudscore.model.arrays import Floats, Ints
from fraudscore.model.errors import FraudscoreError

log = logging.getLogger(__name__)

BLOCK_BYTES = 8 << 20
CHUNK_CELLS = 500_000
MAX_LINE_BYTES = 64 << 20
SHOWN_BAD_ROWS = 20

_TOTALS = ("total", "totals", "grand total", "sum")

FloatColumns = Callable[[list[str], "Origin"], Iterable[str]]
"""Picks from a header the columns to try as numbers while parsing, which is faster than text."""


@dataclass
class Origin:
    """One file, and what its rows have shown so far about how it is written."""

    name: str
    spelling: Spelling
    unit: str = "line"
    trusts_point: bool = True
    """False where the separator hints at decimal commas, so that 1.234 might be a thousand and more."""
    typed: bool = True
    """False where the format can't tell the number 7 from the text "7"."""
    headerless: bool = False
    sparse: bool = False
    """True for JSON, where a field that no row of a chunk has is no column of it."""
    coordinates: Floats | None = None
    """The locations at the head of a Princeton file."""
    decimal_comma: dict[str, bool] = field(default_factory=dict)
    day_first: dict[str, bool] = field(default_factory=dict)
    currency_sign: dict[str, str] = field(default_factory=dict)
    flat_schema: dict[str, pl.DataType] = field(default_factory=dict)
    whole_ids: bool | None = None
    json_shape: str | None = None
    dated: bool | None = None
    """Whether the time column of rows that aren't transactions holds real dates."""

    def place(self, line: int) -> str:
        return f"{self.name}, {self.unit} {line}"


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows of a table. `problems` gathers the first fault found in each row."""

    origin: Origin
    frame: pl.DataFrame
    lines: Ints
    problems: dict[int, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.lines)

    def place(self, row: int) -> str:
        return self.origin.place(self.lines[row])

    def reject(self, wrong: pl.Series, fault: str) -> None:
        """Record a fault of the column `wrong.name`, in the rows where `wrong` is true."""
        if wrong.any():
            detail = f"column {wrong.name!r} {fault}"
            for row in wrong.arg_true().to_list():
                self.problems.setdefault(row, detail)

    def good(self) -> pl.Series:
        good = np.ones(len(self), bool)
        good[list(self.problems)] = False
        return pl.Series(good)

    def require_clean(self) -> None:
        """Stop at the first bad row, for tables of which no row may be lost."""
        if self.problems:
            row = min(self.problems)
            raise FraudscoreError(f"{self.place(row)}: {self.problems[row]}")

    def reject_total(self) -> None:
        if len(self) and str(self.frame[-1, 0]).strip(" :").casefold() in _TOTALS:
            self.problems[len(self) - 1] = "the row is a total"

    def without_empty_rows(self) -> Chunk:
        if any(column.null_count() == 0 for column in self.frame):
            return self
        kept = (
            self.frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series().to_numpy(writable=True)
        )
        kept[list(self.problems)] = True
        position = np.cumsum(kept) - 1
        problems = {int(position[row]): fault for row, fault in self.problems.items()}
        return Chunk(self.origin, self.frame.filter(kept), self.lines[kept], problems)


@dataclass(frozen=True)
class Documents:
    """Consecutive JSON documents, not yet decoded."""

    origin: Origin
    values: Sequence[bytes | None]
    lines: Ints

    def __len__(self) -> int:
        return len(self.lines)

    def place(self, row: int) -> str:
        return self.origin.place(self.lines[row])


def blocks(file: IO[bytes], origin: Origin, read: Callable[[int], bytes] | None = None) -> Iterator[bytes]:
    """The rest of a text file, in blocks of whole lines that each end with a newline."""
    while block := (read or file.read)(BLOCK_BYTES):
        if not block.endswith(b"\n"):
            rest = file.readline(MAX_LINE_BYTES)
            if len(rest) == MAX_LINE_BYTES:
                raise FraudscoreError(f"{origin.name} has a line of more than {MAX_LINE_BYTES >> 20} MB")
            block += rest if rest.endswith(b"\n") else rest + b"\n"
        yield block


class BadRows:
    """Counts the rows that couldn't be used, and logs up to `shown` of them."""

    def __init__(self, shown: int | None = None) -> None:
        self.count = 0
        self._shown = shown

    def add(self, part: Chunk | Documents, problems: dict[int, str]) -> None:
        room = None if self._shown is None else max(self._shown - self.count, 0)
        if rows := sorted(problems)[:room]:
            log.warning("%s", "\n".join(f"{part.place(row)}: {problems[row]}" for row in rows))
        self.count += len(problems)
