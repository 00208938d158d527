"""Finding a card whose column has an unknown name, or only numbers each user's cards."""

import polars as pl

from fraudscore.files.columns.inference.sample import Sample
from fraudscore.files.columns.personal import CARD_NUMBER
from fraudscore.files.columns.roles import is_known_as, suspect_name, words_in
from fraudscore.files.names import listed
from fraudscore.model.decision.card_lists import has_card_number
from fraudscore.model.errors import FraudscoreError
from fraudscore.model.events.fields import ROLES
from fraudscore.model.events.readings.reading import Reading

_HOLDERS = (
    "user",
    "customer",
    "cust",
    "client",
    "account",
    "acct",
    "member",
    "holder",
    "cardholder",
    "payer",
)
_CARDS = ("card", "cc", "pan", "wallet", "sender", "buyer", "instrument")
_KEYS = ("id", "no", "nr", "num", "number", "key", "ref", "token", "hash", "fingerprint", "uuid", "code")
_BESIDE_CARD = (*_KEYS, "primary", "masked", "hashed", "credit", "debit", "payment", "source")
_OTHERS = {
    "merchant",
    "mid",
    "terminal",
    "tid",
    "store",
    "order",
    "invoice",
    "phone",
    "imei",
    "device",
    "ean",
}
_LEAST_CARDS = 10


def card_with_user(sample: Sample, column: str) -> Reading | None:
    if "card" not in words_in(column) or not (users := sample.without([column]).named(_HOLDERS, _KEYS)):
        return None
    if sample.share(column, r"^\d\d?$") < 1:
        return None
    pairs = pl.DataFrame({"user": sample.cells(users[0]), "card": sample.cells(column)}).unique()
    # A file that is sorted by user may show only one at first.
    is_shared = pairs.height >= 1.5 * pairs["card"].n_unique() or pairs["user"].n_unique() == 1
    return Reading((users[0], column)) if is_shared else None


def unnamed_card(sample: Sample) -> Reading | None:
    """A column of card numbers, or else of keys under a name such as `acct_no`."""
    hinted = sample.named((*_HOLDERS, *_CARDS), _BESIDE_CARD)
    numbers = [name for name in _free(sample) if _holds_card_numbers(sample, name, name in hinted)]
    keys = [name for name in hinted if _holds_keys(sample, name)]
    of_cards = [name for name in keys if not set(_CARDS).isdisjoint(words_in(name))]
    found = [name for name in numbers if name in hinted] or numbers or of_cards or keys
    if len(found) > 1:
        raise FraudscoreError(
            f"{sample.place}: the card could be in any of the columns {listed(found)}; choose one with "
            "--field card=NAME"
        )
    return Reading((found[0],)) if found else None


def possible_cards(sample: Sample) -> list[str]:
    """Columns of many keys that repeat."""
    return [name for name in _free(sample) if _holds_keys(sample, name) and _repeats(sample.cells(name))]


def _free(sample: Sample) -> list[str]:
    names = (name for name in sample.header.names if _OTHERS.isdisjoint(words_in(name)))
    return [
        name for name in names if not is_known_as(name, *ROLES) and "label" not in (suspect_name(name) or "")
    ]


def _holds_card_numbers(sample: Sample, name: str, is_hinted: bool) -> bool:
    if sample.share(name, CARD_NUMBER) < 0.8:
        return False
    # Digits that never repeat and fail the check digit are likelier an order's number, or an epoch.
    cells = sample.cells(name).drop_nulls()
    is_plain = sample.share(name, r"^\d+$") > 0.5
    if is_hinted or not is_plain or all(has_card_number([cell]) for cell in cells.head(10)):
        return True
    return _repeats(cells) and sample.share(name, r"^1[2-9](\d{11}|\d{14}|\d{17})$|^20\d{12}$") < 0.8


def _holds_keys(sample: Sample, name: str) -> bool:
    cells = sample.cells(name).drop_nulls()
    return cells.n_unique() >= _LEAST_CARDS and sample.share(name, r"^[\w=+/-]*\d[\w=+/-]*$") > 0.9


def _repeats(cells: pl.Series) -> bool:
    return cells.drop_nulls().n_unique() <= 0.9 * cells.count()
