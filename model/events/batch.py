"""A batch of events as columns, whatever file or wire format they came from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from itertools import chain
from operator import itemgetter
from typing import Any, NamedTuple, Self

import numpy as np
from xxhash import xxh3_64_intdigest

from fraudscore.model.arrays import Bools, Codes, Floats, Ints, Keys

Id = int | str

_PIECE = 1 << 16  # values that are spelled out at a time


class Cause(StrEnum):
    """Why an event can't be scored."""

    NULL_VALUE = "null_value"
    TOO_LARGE = "too_large"
    TOO_DEEP = "too_deep"
    INVALID_JSON = "invalid_json"
    MISSING_FIELD = "missing_field"
    INVALID_FIELD = "invalid_field"
    WRONG_LENGTH = "wrong_length"
    UNKNOWN_LOCATION = "unknown_location"
    INVALID_AMOUNT = "invalid_amount"
    NO_RATE = "no_rate"


class Problem(NamedTuple):
    """`reason` is one of a few codes, fit for a metric's label. `detail` names the field, never its value."""

    reason: str
    detail: str

    def __str__(self) -> str:
        return f"{self.reason}: {self.detail}"


Problems = dict[int, Problem]


def reject(problems: Problems, rows: Iterable[int] | Ints, reason: str, detail: str) -> None:
    """Note a problem for these rows. A row keeps the first one found."""
    problem = Problem(reason, detail)
    for row in rows:
        problems.setdefault(int(row), problem)


def fingerprints(values: Sequence[Any]) -> Keys:
    """Stable 64-bit hashes of ids, cards or locations, by their text, so that 7 equals "7"."""
    try:
        return np.fromiter(map(xxh3_64_intdigest, map(str.encode, values)), np.uint64, len(values))
    except TypeError:
        pieces = (as_list(values[start : start + _PIECE]) for start in range(0, len(values), _PIECE))
        texts = map(str.encode, map(str, chain.from_iterable(pieces)))
        return np.fromiter(map(xxh3_64_intdigest, texts), np.uint64, len(values))


@dataclass(frozen=True)
class Texts:
    """A column of text: row i holds `values[codes[i]]`, or nothing where its code is -1."""

    codes: Codes
    values: Sequence[str]

    @classmethod
    def of(cls, column: Sequence[str | None]) -> Self:
        values = [value for value in dict.fromkeys(column) if value]
        code_of = {None: -1, "": -1} | {value: code for code, value in enumerate(values)}
        return cls(np.fromiter(map(code_of.__getitem__, column), np.int32, len(column)), values)

    def spread(self, per_value: Sequence[Any], empty: Any) -> Any:
        """An array that gives each row the entry of its value, or `empty`."""
        return np.array([*per_value, empty])[self.codes]

    def at(self, row: int) -> str | None:
        return self.values[self.codes[row]] if self.codes[row] >= 0 else None

    def take(self, rows: Ints) -> Self:
        return replace(self, codes=self.codes[rows])


@dataclass(frozen=True, repr=False)
class Spend:
    """Summaries' amounts, one entry each. Zeros may be left out.

    A row's entries are in order of location, so its sums round alike however the event was spelled.
    """

    rows: Codes
    locations: Codes
    amounts: Floats

    @classmethod
    def from_dense(cls, amounts: Floats) -> Self:
        """From a matrix with a row for each event and a column for each location."""
        spent = amounts != 0
        rows = np.repeat(np.arange(len(amounts), dtype=np.int32), np.count_nonzero(spent, axis=1))
        columns = np.broadcast_to(np.arange(amounts.shape[1], dtype=np.int32), amounts.shape)
        return cls(rows, columns[spent], amounts[spent].astype(np.float64, copy=False))

    def take(self, rows: Ints, count: int) -> Self:
        sizes = np.bincount(self.rows, minlength=count)
        starts, sizes = (np.cumsum(sizes) - sizes)[rows], sizes[rows]
        within = np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        entries = np.argsort(self.rows, kind="stable")[np.repeat(starts, sizes) + within]
        renumbered = np.repeat(np.arange(len(rows), dtype=np.int32), sizes)
        return type(self)(renumbered, self.locations[entries], self.amounts[entries])


@dataclass(frozen=True, repr=False)
class Transactions:
    """Single card transactions. Cards and locations are `fingerprints`."""

    cards: Keys
    times: Ints  # milliseconds since 1970, UTC
    locations: Keys
    amounts: Floats  # in the event's own currency
    coordinates: Floats  # (n, 2) as in `Locations`; NaN where the event carries none
    utc_offsets: Floats | None = None  # minutes east, as the time was written; NaN where it says only UTC

    def take(self, rows: Ints) -> Self:
        return type(self)(**{name: column[rows] for name, column in vars(self).items() if column is not None})


@dataclass(frozen=True, kw_only=True, repr=False)
class Events:
    """Row i is the i-th input. A row in `problems` holds placeholders, and gets no verdict."""

    ids: Sequence[Id]  # a list, a range, or an array (anything that an index array can index)
    problems: Problems = field(default_factory=dict)
    numbers: Floats = field(
        default_factory=lambda: np.empty((0, 0))
    )  # (n, `Columns.numeric`); NaN is missing
    texts: dict[str, Texts] = field(default_factory=dict)  # by category column
    entities: dict[str, Keys] = field(default_factory=dict)  # by column, as `entity_keys` gives them
    currencies: Texts | None = None
    extras: dict[str, Sequence[Any]] = field(default_factory=dict)  # fields that rules read or verdicts copy
    spend: Spend | None = None
    transactions: Transactions | None = None

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def good(self) -> Bools:
        """Which rows can be scored."""
        good = np.ones(len(self), np.bool_)
        good[list(self.problems)] = False
        return good

    def take(self, rows: Ints) -> Self:
        """These rows, in this order."""
        bad = np.flatnonzero(~self.good[rows]).tolist()
        return type(self)(
            ids=pick(self.ids, rows),
            problems={row: self.problems[int(rows[row])] for row in bad},
            numbers=self.numbers[rows] if len(self.numbers) else self.numbers,
            texts={name: column.take(rows) for name, column in self.texts.items()},
            entities={name: column[rows] for name, column in self.entities.items()},
            currencies=self.currencies and self.currencies.take(rows),
            extras={name: pick(column, rows) for name, column in self.extras.items()},
            spend=self.spend and self.spend.take(rows, len(self)),
            transactions=self.transactions and self.transactions.take(rows),
        )


def pick(column: Any, rows: Ints) -> Any:
    """Some rows of a list, range or array."""
    if isinstance(column, range):
        return column.start + rows * column.step
    if not isinstance(column, list):
        return column[rows]
    return list(itemgetter(*rows.tolist())(column)) if len(rows) > 1 else [column[row] for row in rows]


def as_list(column: Any) -> list[Any]:
    """A column as a list of built-in values."""
    if isinstance(column, np.ndarray):
        return column.tolist()
    return column if isinstance(column, list) else list(column)
