"""Finding how a table tells a purchase from a refund."""

import polars as pl

from fraudscore.files.columns.inference.sample import Sample
from fraudscore.files.columns.roles import words_in
from fraudscore.model.events.readings.parts import PURCHASE_WORDS, REFUND_WORDS
from fraudscore.model.events.readings.reading import Reading

_NEGATIVE = r"(?i)^[^\d]*[-\u2212(]|(-|cr)$"
_NOT_ZERO = "[1-9]"
_DEBITS = ("debit", "debits", "dr", "withdrawal", "withdrawals", "out", "outflow", "charge", "charges")
_CREDITS = ("credit", "credits", "cr", "deposit", "deposits", "in", "inflow", "refund", "refunds")
_BESIDE_AMOUNT = ("amount", "amt", "money", "paid", "value", "usd", "eur", "gbp", "inr")
_TYPES = (
    "type",
    "kind",
    "direction",
    "sign",
    "side",
    "indicator",
    "ind",
    "dr",
    "cr",
    "drcr",
    "crdr",
    "dc",
    "d",
    "debit",
    "dbt",
    "entry",
)
_REFUND_FLAGS = (("is", "refund"), ("is", "return"), ("refund", "indicator"))
_BESIDE_TYPE = ("credit", "cdt", "c", "or", "flag", "code", "amount")


def debit_less_credit(sample: Sample, column: str | None) -> Reading | None:
    """Where there is no amount, or the one that was named is the debit. Purchases are the commoner."""
    debits, credits = (sample.named(words, _BESIDE_AMOUNT) for words in (_DEBITS, _CREDITS))
    if len(debits) != 1 or len(credits) != 1 or column not in (None, *debits):
        return None
    filled = {name: sample.cells(name).str.contains(_NOT_ZERO).sum() for name in (*debits, *credits)}
    # A few rows prove nothing.
    is_reversed = column is None and filled[credits[0]] > 2 * filled[debits[0]] + 20
    return Reading((*credits, *debits) if is_reversed else (*debits, *credits), "net")


def is_mostly_negative(sample: Sample, column: str) -> bool:
    count = sample.cells(column).count()
    return count >= 5 and sample.share(column, _NEGATIVE) > sample.share(column, _NOT_ZERO) / 2


def signed_by_type(sample: Sample, column: str, card: Reading | None) -> Reading | None:
    """Where amounts have no sign, and another column says debit or credit, or sale or refund."""
    # `refunded` is not among these: it marks a purchase that was paid back later.
    flags = [name for name in sample.header.names if tuple(words_in(name)) in _REFUND_FLAGS]
    if len(flags) == 1 and not sample.share(column, _NEGATIVE):
        return Reading((column, *flags), "flagged")
    for name in sample.without([column]).named(_TYPES, _BESIDE_TYPE):
        words = sample.cells(name).str.to_lowercase()
        purchases, refunds = (
            words.is_in(list(known)).fill_null(False) for known in (PURCHASE_WORDS, REFUND_WORDS)
        )
        if not purchases.any() or sample.share(column, _NEGATIVE) > 0:
            continue
        if not refunds.any():
            if purchases.sum() == words.count():
                return Reading((column, name), "signed")
            continue
        is_reversed = refunds.sum() > 2 * purchases.sum() + 20
        if not _is_type_of_card(sample, name, purchases if is_reversed else refunds, card):
            return Reading((column, name), "credits" if is_reversed else "signed")
    return None


def _is_type_of_card(sample: Sample, name: str, refunds: pl.Series, card: Reading | None) -> bool:
    """Debit and credit are also kinds of card. Then no card has both."""
    if sample.share(name, "(?i)^(credit|debit|prepaid|charge)$") < 0.9:
        return False
    keys = {f"key_{index}": sample.cells(part) for index, part in enumerate(card.parts if card else ())}
    cards = pl.DataFrame(keys | {"credit": refunds}).group_by(list(keys) or pl.lit(0))
    shares = cards.agg(rows=pl.len(), share=pl.col("credit").mean()).filter(
        pl.col("rows") > 1, pl.col("share") > 0
    )
    if shares.height:
        return bool((shares["share"] == 1).sum() > shares.height / 2)
    return words_in(name) == ["type"]
