"""Which columns may go into a topic unasked, where no model says what scoring needs."""

import re

import polars as pl

from fraudscore.files.cells.numbers import holds_numbers
from fraudscore.files.cells.text import as_text
from fraudscore.files.chunks import Chunk
from fraudscore.files.columns.features import MAX_CATEGORY_VALUES
from fraudscore.files.columns.plan import NESTED, Plan
from fraudscore.files.columns.roles import suspect_name, words_in
from fraudscore.model.errors import FraudscoreError

_PERSONAL_NAME = re.compile(
    r"(^| )((first|last|full|sur|user)?name|first|last|holder|cardholder|street|address|e?mail"
    r"|(tele)?phone|mobile|zip|zipcode|postcode|postal|dob|birth|birthdate|ssn|iban|ip|cvv|cvc)"
    r"( (number|no|line|code|date))?$"
)
# An email or street address, or as many digits as a card number has.
_PERSONAL_VALUE = r"\S@\S+\.\S|^\d+ \p{L}+ \p{L}|^(\d[ -]?){14,19}$"


def likely_features(chunk: Chunk, plan: Plan) -> list[str]:
    """The columns that training would take by default, but for those that may describe a person."""
    return [
        name for name in plan.rest if name.startswith((NESTED, "amounts.")) or _is_likely(chunk, plan, name)
    ]


def _is_likely(chunk: Chunk, plan: Plan, name: str) -> bool:
    column = chunk[name]
    if suspect_name(name) or _PERSONAL_NAME.search(" ".join(words_in(name))):
        return False
    if column.dtype.is_temporal() or column.dtype.is_nested():
        return False
    if (
        as_text(column.drop_nulls().head(200)).str.contains(_PERSONAL_VALUE).sum()
        > min(column.count(), 200) / 2
    ):
        return False
    try:
        if holds_numbers([chunk], name):
            return not plan.needs.kind.keeps_cards
    except FraudscoreError:  # They are numbers, whichever the decimal mark is.
        return not plan.needs.kind.keeps_cards
    if column.n_unique() > MAX_CATEGORY_VALUES + 1:
        return False
    if "card" not in plan.roles:
        return column.n_unique() <= max(len(column) // 2, 10)
    # What stays the same for a card describes its holder, whatever it is called.
    cards = pl.DataFrame({"card": chunk[plan.roles["card"]], "value": column}).group_by("card")
    counts = cards.agg(rows=pl.len(), values=pl.col("value").drop_nulls().n_unique())
    return (counts["values"] > 1).sum() > (counts["rows"] > 1).sum() / 10
