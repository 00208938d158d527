"""Which of a training table's columns become features, judged on all its rows."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from fraudscore.files.cells.numbers import holds_numbers, try_numbers
from fraudscore.files.cells.text import LABEL_WORDS
from fraudscore.files.chunks import Chunk
from fraudscore.files.columns.contents import (
    MAX_CATEGORY_VALUES,
    all_numbers,
    counts_rows,
    is_varied_text,
    repeats_label,
    whole_column,
)
from fraudscore.files.columns.needs import Needs
from fraudscore.files.columns.personal import (
    CARD_NUMBERS,
    PERSONAL,
    names_its_holder,
    personal_name,
    personal_values,
)
from fraudscore.files.columns.plan import COORDINATES, NESTED, Plan
from fraudscore.files.columns.roles import (
    NAMED_LIKE_AN_ID,
    find_roles,
    is_known_as,
    no_quantity,
    suspect_name,
)
from fraudscore.files.names import Header, listed, plain
from fraudscore.files.source import name_of
from fraudscore.model.errors import FraudscoreError
from fraudscore.model.features.columns import Columns

_MANY_VALUES = "text with many values"
_OF_THE_TIME = "part of the time"
_CONSTANT = "always the same"
_COUNTER = "a row number or id"
ID_REASONS = (NAMED_LIKE_AN_ID, _COUNTER)


@dataclass
class FeatureChooser:
    """Keeps the columns that may become features as chunks go by, and then chooses among them."""

    needs: Needs
    left_out: dict[str, str] = field(default_factory=dict)
    """The reason for each column that is neither used nor ignored."""
    optional: tuple[str, ...] = ()
    """The chosen numbers that nobody named, which training keeps only if they help."""
    _cards: list[pl.Series] = field(default_factory=list)
    _signs: set[str | None] = field(default_factory=set)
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
        self._signs.add(plan.reading("amount").type)
        card = [chunk[part] for part in plan.reading("card").parts]
        self._cards.append(pl.DataFrame(card).hash_rows())
        for written in dict.fromkeys(name.removeprefix(NESTED) for name in chunk.columns):
            # Files of one folder may spell a name in different ways.
            name = known.find(written) or written
            name = written if name in columns else name
            self._names[name] = None
            column = chunk[columns[written]]
            if written not in asked and (written not in offered or name in self.left_out):
                continue
            if written not in asked and (reason := self._unfit(chunk, column, name, dated)):
                self.left_out[name] = reason
            elif written not in asked and self.needs.kind.keeps_cards and is_varied_text(column):
                kept.append(try_numbers(chunk, column.name)[0].alias(name))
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

    def _unfit(self, chunk: Chunk, column: pl.Series, name: str, dated: bool) -> str | None:
        """A reason that one chunk is enough to show, which saves holding the column."""
        if self._nested and self.needs.kind.only_columns and not column.name.startswith(NESTED):
            return "outside `features`"
        if reason := suspect_name(name) or personal_name(name, is_text=False):
            return reason
        if self.needs.source.predecessor:
            return "new to the current model"
        if column.dtype.is_temporal() or column.dtype.is_nested():
            return "neither numbers nor text"
        if not self.needs.kind.keeps_cards:
            return _OF_THE_TIME if dated and plain(name) in ("year", "month", "day") else None
        if not is_varied_text(column):
            return None
        if not all_numbers(chunk, column.name):
            return personal_name(name, is_text=True) or personal_values(column) or _MANY_VALUES
        return no_quantity(name)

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
                if personal_values(whole_column(chunks, column, numbers=False)) == CARD_NUMBERS:
                    raise FraudscoreError(f"{option} {name}: it holds card numbers, which reasons would show")
                asked[column] = option
        numeric: list[str] = []
        categories: list[str] = []
        for name in header.names:
            if name in asked:
                (numeric if asked[name] == "--numeric" else categories).append(name)
            elif (
                name in self._signs and whole_column(chunks, name, numbers=False).drop_nulls().n_unique() <= 2
            ):
                self.left_out[name] = "the amount's sign"
            elif name not in self.left_out:
                is_numeric = self._holds_numbers(chunks, name)
                if reason := (self._unfit_numbers if is_numeric else self._unfit_text)(chunks, name, labels):
                    self.left_out[name] = reason
                else:
                    (numeric if is_numeric else categories).append(name)
        if self.needs.kind.keeps_cards:
            self.optional = tuple(name for name in numeric if name not in asked)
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

    def _holds_numbers(self, chunks: list[Chunk], name: str) -> bool:
        try:
            return holds_numbers(chunks, name)
        except FraudscoreError:  # The decimal mark is in doubt, which is no reason to stop for a mere offer.
            if self.needs.kind.keeps_cards:
                return True
            raise

    def _unfit_text(self, chunks: list[Chunk], name: str, labels: pl.Series) -> str | None:
        column = whole_column(chunks, name, numbers=False)
        values = column.drop_nulls().unique(maintain_order=True)
        is_flag = values.str.to_lowercase().is_in(list(LABEL_WORDS)).all()
        if reason := (None if is_flag else personal_name(name, is_text=True)) or personal_values(values):
            return reason
        if len(values) > min(MAX_CATEGORY_VALUES, max(column.count() // 2, 2)):
            return _MANY_VALUES
        if values.str.contains(r"^\d{1,4}[-/.]\d\d?[-/.]\d{1,4}\b").all():
            return "dates"
        if self.needs.kind.keeps_cards and column.n_unique() == 1 and len(column) >= 50:
            return _CONSTANT
        cards = pl.concat(each.filter(chunk.good()) for each, chunk in zip(self._cards, chunks, strict=True))
        if len(values) > 5 and names_its_holder(column, cards):
            return PERSONAL
        return "the label again" if repeats_label(column, labels) else None

    def _unfit_numbers(self, chunks: list[Chunk], name: str, labels: pl.Series) -> str | None:
        if self.needs.kind.keeps_cards:
            if reason := no_quantity(name):
                return reason
            if not all(all_numbers(chunk, name) for chunk in chunks):
                return "numbers among other values"
        column = whole_column(chunks, name, numbers=True)
        values = column.drop_nulls().to_numpy()
        if not len(values):
            return "empty"
        if not is_known_as(name, "amount", "time") and (reason := personal_values(column)):
            return reason
        if self.needs.kind.keeps_cards and column.n_unique() == 1:
            return _CONSTANT
        if len(values) >= 5 and len(values) == len(column) and not is_known_as(name, "amount"):
            if is_known_as(name, "time") and (np.diff(values) >= 0).all():
                return "a running time"
            if counts_rows(values):
                return _COUNTER
        return "the label again" if repeats_label(column, labels) else None
