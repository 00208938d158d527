"""Which of a training table's columns become features, judged on all its rows."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from fraudscore.files.cells.numbers import holds_numbers, try_numbers
from fraudscore.files.cells.text import as_text
from fraudscore.files.chunks import Chunk
from fraudscore.files.columns.needs import Needs
from fraudscore.files.columns.plan import COORDINATES, NESTED, Plan
from fraudscore.files.columns.roles import NAMED_LIKE_AN_ID, find_roles, is_known_as, suspect_name
from fraudscore.files.names import Header, listed
from fraudscore.files.source import name_of
from fraudscore.model.errors import FraudscoreError
from fraudscore.model.features.columns import Columns

MAX_CATEGORY_VALUES = 300
"""Text with more values than this is a category only if the user says so."""

_MANY_VALUES = "text with many values"
_COUNTER = "a row number or id"
ID_REASONS = (NAMED_LIKE_AN_ID, _COUNTER)


@dataclass
class FeatureChooser:
    """Keeps the columns that may become features as chunks go by, and then chooses among them."""

    needs: Needs
    left_out: dict[str, str] = field(default_factory=dict)
    """The reason for each column that is neither used nor ignored."""
    _nested: bool | None = None
    _names: dict[str, None] = field(default_factory=dict)

    def set_aside(self, chunk: Chunk, plan: Plan, dated: bool) -> Chunk:
        """The chunk with only its candidate columns, under the names that they would have as features."""
        if self._nested is None:
            self._nested = any(name.startswith(NESTED) for name in plan.rest)
        # Of `features.x` and `x`, the first is the feature.
        names = sorted(chunk.columns, key=lambda name: name.startswith(NESTED))
        columns = {name.removeprefix(NESTED): name for name in names}
        header, known = Header(columns), Header(self._names)
        asked = set(map(header.find, [*self.needs.source.numeric, *self.needs.source.categories]))
        offered = {name.removeprefix(NESTED) for name in self._offered(plan, header, dated)}
        offered -= set(map(header.find, self.needs.source.ignore))
        kept = []
        for written in dict.fromkeys(name.removeprefix(NESTED) for name in chunk.columns):
            # Files of one folder may spell a name in different ways.
            name = known.find(written) or written
            name = written if name in columns else name
            self._names[name] = None
            column = chunk[columns[written]]
            if written not in asked and (written not in offered or name in self.left_out):
                continue
            if written not in asked and (reason := self._unfit(chunk, column, name)):
                self.left_out[name] = reason
            else:
                kept.append(column.alias(name))
        return chunk.only(kept)

    def _offered(self, plan: Plan, header: Header, dated: bool) -> list[str]:
        """The columns without a role. Among plain features, a time or currency may have none."""
        if not self.needs.kind.only_columns:
            return plan.rest
        # There these are roles only if a rule names them, which mustn't cost the model a feature.
        idle = ["amount", "location", *COORDINATES, *([] if dated else ["time"])]
        if not self.needs.source.fields.get("amount") and not any(
            is_known_as(name, "amount") for name in header.names
        ):
            idle.append("currency")
        return [*plan.rest, *(plan.roles[role] for role in idle if role in plan.roles)]

    def _unfit(self, chunk: Chunk, column: pl.Series, name: str) -> str | None:
        """A reason that one chunk is enough to show, which saves holding the column."""
        if self._nested and self.needs.kind.only_columns and not column.name.startswith(NESTED):
            return "outside `features`"
        if reason := suspect_name(name):
            return reason
        if self.needs.source.predecessor:
            return "new to the current model"
        if column.dtype.is_temporal() or column.dtype.is_nested():
            return "neither numbers nor text"
        if self.needs.kind.keeps_cards:
            if column.dtype.is_numeric():
                return "numbers"
            if column.dtype == pl.String and column.n_unique() > MAX_CATEGORY_VALUES + 1:
                return "numbers" if holds_numbers([chunk], column.name) else _MANY_VALUES
        return None

    def choose(self, chunks: list[Chunk], labels: pl.Series) -> Columns:
        """The features, without their categories' values. `labels` are the rows' own, in order."""
        header = Header(dict.fromkeys(name for chunk in chunks for name in chunk.columns))
        asked = {}
        for option, names in (
            ("--numeric", self.needs.source.numeric),
            ("--category", self.needs.source.categories),
        ):
            for name in names:
                if (column := header.find(name.removeprefix(NESTED))) is None:
                    raise FraudscoreError(f"{option} {name}: {chunks[0].origin.name} has no such column")
                asked[column] = option
        numeric: list[str] = []
        categories: list[str] = []
        for name in header.names:
            if name in asked:
                (numeric if asked[name] == "--numeric" else categories).append(name)
            elif name not in self.left_out:
                is_numeric = holds_numbers(chunks, name)
                if reason := (self._unfit_numbers if is_numeric else _unfit_text)(chunks, name, labels):
                    self.left_out[name] = reason
                else:
                    (numeric if is_numeric else categories).append(name)
        amount = self._amount(numeric, categories) if self.needs.kind.only_columns else None
        return Columns(tuple(numeric), dict.fromkeys(categories, ()), amount)

    def why_left_out(self) -> str:
        by_reason = defaultdict(list)
        for name, reason in self.left_out.items():
            by_reason[reason].append(name)
        reasons = "; ".join(f"{listed(names, 40)} ({reason})" for reason, names in by_reason.items())
        return f"left out: {reasons}. --numeric NAME or --category NAME takes one in" if reasons else ""

    def _amount(self, numeric: list[str], categories: list[str]) -> str | None:
        fields, place = self.needs.source.fields, name_of(self.needs.source.data)
        if not numeric and not categories:
            raise FraudscoreError(f"{place} has no column to learn from. {self.why_left_out()}")
        if (named := fields.get("amount")) and Header(numeric).find(named) is None:
            raise FraudscoreError(f"--field amount={named}: {place} has no such column of numbers")
        return None if named == "" else find_roles(Header(numeric), ["amount"], place, [fields]).get("amount")

    def _unfit_numbers(self, chunks: list[Chunk], name: str, labels: pl.Series) -> str | None:
        column = _whole(chunks, name, numbers=True)
        values = column.drop_nulls().to_numpy()
        if not len(values):
            return "empty"
        if self.needs.kind.keeps_cards:
            return "numbers"
        if len(values) >= 5 and len(values) == len(column) and not is_known_as(name, "amount"):
            if is_known_as(name, "time") and (np.diff(values) >= 0).all():
                return "a running time"
            if _counts_rows(values):
                return _COUNTER
        return "the label again" if _repeats(column, labels) else None


def _whole(chunks: list[Chunk], name: str, numbers: bool) -> pl.Series:
    parts = ((chunk, try_numbers(chunk, name)[0] if numbers else as_text(chunk[name])) for chunk in chunks)
    return pl.concat([part.filter(chunk.good()) if chunk.problems else part for chunk, part in parts])


def _counts_rows(values: np.ndarray) -> bool:
    """Whether whole numbers are all different, and either in order or without gaps."""
    top = values[:1000]
    if (top != np.floor(top)).any() or len(np.unique(top)) < len(top) or (values != np.floor(values)).any():
        return False
    steps = np.diff(values)
    if (steps > 0).all() or (steps < 0).all():
        return len(values) >= 20 or bool((np.abs(steps) == 1).all())
    return len(values) >= 20 and np.ptp(values) < 2 * len(values) and len(np.unique(values)) == len(values)


def _unfit_text(chunks: list[Chunk], name: str, labels: pl.Series) -> str | None:
    column = _whole(chunks, name, numbers=False)
    values = column.drop_nulls().unique()
    if len(values) > min(MAX_CATEGORY_VALUES, max(column.count() // 2, 2)):
        return _MANY_VALUES
    if values.str.contains(r"^\d{1,4}[-/.]\d\d?[-/.]\d{1,4}\b").all():
        return "dates"
    return "the label again" if _repeats(column, labels) else None


def _repeats(column: pl.Series, labels: pl.Series) -> bool:
    """Whether a column has two values, one for each label."""
    if len(column) < 50 or column.head(1000).n_unique() > 2:
        return False
    pairs = pl.DataFrame({"value": column, "label": labels}).filter(pl.col("label") >= 0).unique()
    return pairs.height == pairs["value"].n_unique() == pairs["label"].n_unique() == 2
