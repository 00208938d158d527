"""Which columns may go into a topic unasked, where no model says what scoring needs."""

import polars as pl

from fraudscore.files.cells.numbers import holds_numbers, try_numbers
from fraudscore.files.cells.readings import read_cards
from fraudscore.files.chunks import Chunk
from fraudscore.files.columns.contents import MAX_CATEGORY_VALUES
from fraudscore.files.columns.personal import personal_name, personal_values
from fraudscore.files.columns.plan import NESTED, Plan
from fraudscore.files.columns.roles import no_quantity, suspect_name
from fraudscore.model.errors import FraudscoreError


def likely_features(chunk: Chunk, plan: Plan) -> list[str]:
    """The columns that training would take by default, but for those that may describe a person."""
    return [
        name for name in plan.rest if name.startswith((NESTED, "amounts.")) or _is_likely(chunk, plan, name)
    ]


def _is_likely(chunk: Chunk, plan: Plan, name: str) -> bool:
    column = chunk[name]
    if suspect_name(name) or column.dtype.is_temporal() or column.dtype.is_nested():
        return False
    try:
        is_numeric = holds_numbers([chunk], name)
        cells = try_numbers(chunk, name)[0] if is_numeric else column
    except FraudscoreError:  # They are numbers, whichever the decimal mark is.
        return not plan.needs.kind.keeps_cards
    if personal_name(name, not is_numeric and column.dtype != pl.Boolean) or personal_values(cells):
        return False
    if is_numeric and (not plan.needs.kind.keeps_cards or no_quantity(name)):
        return not plan.needs.kind.keeps_cards
    if not is_numeric and column.n_unique() > MAX_CATEGORY_VALUES + 1:
        return False
    if "card" not in plan.roles:
        return column.n_unique() <= max(len(column) // 2, 10)
    # What stays the same for a card describes its holder, whatever it is called.
    cards = pl.DataFrame({"card": read_cards(chunk, plan.reading("card")), "value": column}).group_by("card")
    counts = cards.agg(rows=pl.len(), values=pl.col("value").drop_nulls().n_unique())
    return (counts["values"] > 1).sum() > (counts["rows"] > 1).sum() / 10
