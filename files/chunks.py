"""The pieces in which files are read, each knowing where its rows came from."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl

from fraudscore.files.source import Spelling
from fraudscore.model.arrays import Floats, Ints
from fraudscore.model.errors import FraudscoreError

log = logging.getLogger(__name__)

SHOWN_BAD_ROWS = 20


@dataclass
class Habits:
    """What a file's rows have shown so far about how it is written, by column."""

    decimal_comma: dict[str | None, bool] = field(default_factory=dict)
    """Under None is the habit of the file as a whole."""
    day_first: dict[str, bool] = field(default_factory=dict)
    currency_sign: dict[str, str] = field(default_factory=dict)
    whole_ids: bool | None = None


@dataclass(frozen=True)
class Origin:
    """One file, and what its format says about its cells."""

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
    habits: Habits = field(default_factory=Habits)

    def place(self, line: int) -> str:
        return f"{self.name}, {self.unit} {line}"


@dataclass(frozen=True, repr=False)
class Chunk:
    """Consecutive rows of a table. `problems` gathers the first fault found in each row."""

    origin: Origin
    frame: pl.DataFrame
    lines: Ints
    problems: dict[int, str] = field(default_factory=dict)
    documents: Sequence[bytes | None] = ()
    """The rows as they are written, where they are JSON."""
    literal: bool = False
    """Whether numbers and times are read as a worker reads them, without a table's further spellings."""

    def __len__(self) -> int:
        return len(self.lines)

    @cached_property
    def columns(self) -> dict[str, pl.Series]:
        """Polars takes time for every column of a frame to list them, or to find one."""
        return {column.name: column for column in self.frame.get_columns()}

    def __getitem__(self, name: str) -> pl.Series:
        """A column that isn't there is empty."""
        if name in self.columns:
            return self.columns[name]
        return pl.repeat(None, len(self), dtype=pl.Null, eager=True).alias(name)

    def only(self, columns: Sequence[pl.Series] = ()) -> Chunk:
        """The same rows and problems, holding these columns and nothing else."""
        return replace(self, frame=pl.DataFrame(columns or None, height=len(self)), documents=())

    def head(self, count: int) -> Chunk:
        problems = {row: fault for row, fault in self.problems.items() if row < count}
        lines, documents = self.lines[:count], self.documents[:count]
        return replace(
            self, frame=self.frame.head(count), lines=lines, problems=problems, documents=documents
        )

    def on_trial(self) -> Chunk:
        """A copy whose problems don't count."""
        return replace(self, problems={})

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


class BadRows:
    """Counts the rows that couldn't be used, and logs up to `shown` of them."""

    def __init__(self, shown: int | None = SHOWN_BAD_ROWS) -> None:
        self.count = 0
        self._shown = shown

    def add(self, chunk: Chunk, problems: dict[int, str]) -> None:
        room = None if self._shown is None else max(self._shown - self.count, 0)
        if rows := sorted(problems)[:room]:
            log.warning("%s", "\n".join(f"{chunk.place(row)}: {problems[row]}" for row in rows))
        self.count += len(problems)
