"""What each event of a batch may see: the events of its card that arrived before it."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from fraudscore.model.arrays import Ints, Keys
from fraudscore.model.events.batch import Events, Transactions, fingerprints
from fraudscore.model.events.money import currency_code
from fraudscore.model.features.cards.retention import CURRENCY_MASK, Records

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

    def take(self, rows: Ints) -> CardHistory:
        return CardHistory(self.entries, self.views[rows])


@dataclass(frozen=True)
class Arrivals:
    """A batch of transactions, with the id and currency of each folded into a tag."""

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
        return cls(events.transactions, tags, np.zeros(len(tags), np.uint64), np.flatnonzero(events.good))


@lru_cache(maxsize=1024)
def currency_tag(name: str) -> np.uint64:
    return max(fingerprints([currency_code(name)])[0] & CURRENCY_MASK, np.uint64(1))
