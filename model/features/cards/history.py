"""What each event of a batch may see: the events of its card that arrived before it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from fraudscore.model.arrays import Ints, Keys
from fraudscore.model.events.batch import Events, Transactions, fingerprints
from fraudscore.model.events.money import currency_code
from fraudscore.model.events.values import folded
from fraudscore.model.features.cards.retention import CATEGORY_BITS, CURRENCY_MASK, MOST_CATEGORIES, Records
from fraudscore.model.features.entities.state import EntityState

ROW_BITS = 32
ROW_MASK = (1 << ROW_BITS) - 1


@dataclass(frozen=True)
class CardHistory:
    """A copy that later events leave alone, and that any number of models can read.

    `views` has a row for each event: where its history starts and stops in `entries`, and where it is itself.
    A bad event has -1 in all three.
    """

    entries: Records
    views: Ints
    entities: EntityState | None = None  # not a copy: it is read when the events are scored

    def take(self, rows: Ints) -> CardHistory:
        return replace(self, views=self.views[rows])


@dataclass(frozen=True)
class Arrivals:
    """A batch of transactions, with the id, currency and categories of each folded into tags."""

    transactions: Transactions
    tags: Keys
    categories: Keys
    good_rows: Ints

    @classmethod
    def of(cls, events: Events) -> Arrivals:
        assert events.transactions is not None
        tags = fingerprints(events.ids) & ~CURRENCY_MASK
        if events.currencies is not None:
            tags |= events.currencies.spread(list(map(currency_tag, events.currencies.values)), np.uint64(0))
        categories = np.zeros(len(tags), np.uint64)
        for slot, column in enumerate(remembered(events.texts)):
            texts, shift = events.texts[column], slot * CATEGORY_BITS
            each = [np.uint64(category_tag(column, value) << shift) for value in texts.values]
            categories |= texts.spread(each, np.uint64(0))
        return cls(events.transactions, tags, categories, np.flatnonzero(events.good))


@lru_cache(maxsize=1024)
def currency_tag(name: str) -> np.uint64:
    return max(fingerprints([currency_code(name)])[0] & CURRENCY_MASK, np.uint64(1))


def remembered(columns: Iterable[str]) -> list[str]:
    """Of an event's category columns, those that its card remembers."""
    return sorted(columns)[:MOST_CATEGORIES]


@lru_cache(maxsize=1 << 14)
def category_tag(column: str, value: str) -> int:
    """It depends on no model, so any model with a column of this name can read it."""
    return int(fingerprints([f"{column}\0{folded(value)}"])[0]) % ((1 << CATEGORY_BITS) - 1) + 1
