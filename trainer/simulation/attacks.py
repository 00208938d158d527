"""Simulated attacks that span cards. Each gives rows without ids, whose times are milliseconds."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from fraudscore.model.arrays import Floats, Ints
from fraudscore.model.features.cards.retention import DAY

MINUTE = 60_000
BINS = 40
# Numbers below this are for regular customers' cards, addresses, devices and emails.
_STRANGERS = 2**32


def strangers(count: int, random: np.random.Generator) -> Ints:
    """Numbers for cards, addresses, devices or emails that nobody has seen before."""
    return random.integers(_STRANGERS, 2**48, count)


def rows_of(
    cards: Ints, times: Ints, shops: Ints, amounts: Floats, fraud: bool, **shared: Ints
) -> pl.DataFrame:
    columns = {"cards": cards, "times": times, "shops": shops, "amounts": amounts}
    return pl.DataFrame(columns | {"fraud": np.full(len(cards), fraud)} | shared)


@dataclass(frozen=True)
class CardTesting:
    """Stolen cards are tried once each at one online shop. A pool of 0 is a new value for every card."""

    cards: int
    minutes: float
    usual_amount: float = 2.0
    addresses: int = 1
    devices: int = 0
    emails: int = 0

    @classmethod
    def drawn(cls, cards: int, random: np.random.Generator) -> Self:
        """The attacker varies everything but one thing, and sometimes forgets to vary more."""
        pools = np.where(random.random(3) < 0.25, 1, 0)
        pools[random.choice(3, p=[0.5, 0.3, 0.2])] = 1
        minutes = cards * random.lognormal(-2.0, 1.5)
        return cls(cards, minutes, random.lognormal(2.3, 1.2), *pools.tolist())

    def rows(self, start: int, shops: Ints, cards: int, random: np.random.Generator) -> pl.DataFrame:
        """None of the stolen cards is among the regular customers' `cards`."""

        def pool(size: int) -> Ints:
            return (
                random.choice(strangers(size, random), self.cards) if size else strangers(self.cards, random)
            )

        return rows_of(
            strangers(self.cards, random),
            start + (random.random(self.cards) * self.minutes * MINUTE).astype(np.int64),
            np.full(self.cards, random.choice(shops)),
            0.5 + self.usual_amount * random.lognormal(0, 0.4, self.cards),
            fraud=True,
            ip=pool(self.addresses),
            device=pool(self.devices),
            email=pool(self.emails),
        )


@dataclass(frozen=True)
class Ring:
    """A few people spend on many customers' cards, over days, from the same few devices."""

    payments: int
    days: float = 3.0
    members: int = 2
    usual_amount: float = 120.0

    def rows(self, start: int, shops: Ints, cards: int, random: np.random.Generator) -> pl.DataFrame:
        count, victims = self.payments, random.integers(cards, size=self.payments // 2 + 1)
        member = random.integers(self.members, size=count)
        return rows_of(
            random.choice(victims, count),
            start + (random.random(count) * self.days * DAY).astype(np.int64),
            random.choice(shops, count),
            self.usual_amount * random.lognormal(0, 0.5, count),
            fraud=True,
            ip=random.choice(strangers(2 * self.members, random), count),
            device=strangers(self.members, random)[member],
            email=random.choice(strangers(3 * self.members, random), count),
        )
