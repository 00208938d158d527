"""Simulated addresses, devices, emails and BINs, and the innocent ways in which cards share them.

Families share an address, and some a device and an email. Many cards pay through a few mobile carriers'
addresses, or their office's. Guests pay once. A sale brings a crowd to one shop, and a fair to one address.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from fraudscore.model.arrays import Ints
from fraudscore.model.features.cards.retention import DAY, HOUR
from fraudscore.trainer.simulation.attacks import BINS, CardTesting, Ring, rows_of, strangers

PHONE_SHARE = 0.6  # of payments in a shop; the rest have only a BIN
CARRIERS, OFFICE_CARDS = 3, 40
GUEST_SHARE, SALE_SHARE, FAIR_SHARE = 0.03, 0.01, 0.004
TESTING_SHARE, RING_SHARE = 0.45, 0.1  # of the fraud


@dataclass(frozen=True)
class Crowds:
    """How many rows come on top of the regular customers'."""

    guests: int
    sales: int
    fairs: int
    tested: int
    rings: int

    @classmethod
    def among(cls, rows: int, fraud_share: float) -> Crowds:
        frauds = TESTING_SHARE * fraud_share, RING_SHARE * fraud_share
        return cls(*(int(rows * share) for share in (GUEST_SHARE, SALE_SHARE, FAIR_SHARE, *frauds)))

    def __len__(self) -> int:
        return sum(vars(self).values())


def with_sharing(
    regular: pl.DataFrame, crowds: Crowds, cards: int, online: Ints, days: int, random: np.random.Generator
) -> pl.DataFrame:
    """The regular customers' rows and the crowds', with a number for each ip, device and email."""
    end = days * DAY

    def innocent(
        count: int, guests: float, times: Ints | None = None, shop: int | None = None
    ) -> pl.DataFrame:
        like = regular.filter(~pl.col("fraud")).sample(
            count, with_replacement=True, seed=int(random.integers(2**32))
        )
        owners = np.where(
            random.random(count) < guests, strangers(count, random), random.integers(cards, size=count)
        )
        times = like["times"].to_numpy() + random.integers(-HOUR, HOUR, count) if times is None else times
        shops = random.choice(online, count) if shop is None else np.full(count, shop)
        return rows_of(owners, times, shops, like["amounts"].to_numpy(), False, **_own(owners, cards, random))

    def start(length: float) -> int:
        return int(random.random() * max(end - length, 0))

    parts = [_of_regulars(regular, cards, online, random), innocent(crowds.guests, 1)]
    for size in _sizes(crowds.sales, random):
        times = start(HOUR) + random.integers(HOUR // 2, size=size)
        parts.append(innocent(size, 0.5, times, int(random.choice(online))))
    for size in _sizes(crowds.fairs, random):
        fair = innocent(size, 0.1, start(4 * HOUR) + random.integers(4 * HOUR, size=size))
        parts.append(fair.with_columns(ip=pl.lit(strangers(1, random)[0], pl.Int64)))
    for size in _sizes(crowds.tested, random, most=16):
        attack = CardTesting.drawn(size, random)
        parts.append(attack.rows(start(attack.minutes * HOUR / 60), online, cards, random))
    for size in _sizes(crowds.rings, random):
        parts.append(Ring(size).rows(start(Ring.days * DAY), online, cards, random))
    return pl.concat(parts).with_columns(pl.col("times").clip(0, end - 1))


def spelled(rows: pl.DataFrame, random: np.random.Generator) -> dict[str, pl.Series]:
    """The columns as a payment system writes them. No real host has one of the addresses."""
    ip, count = pl.col("ip"), len(rows)
    mixed = (ip % 2**24 * 2_654_435_761 + ip // 2**24) % 2**28
    version_4 = pl.format(
        "{}.{}.{}.{}", 240 + mixed // 2**24, mixed // 2**16 % 256, mixed // 256 % 256, mixed % 256
    )
    host = pl.Series(random.integers(1, 10_000, count))
    version_6 = pl.format("2001:db8:{}:{}::{}", ip // 10_000 % 10_000, ip % 10_000, pl.lit(host))
    email = pl.format("user{}@example.com", "email")
    columns = rows.select(
        ip=pl.when(ip % 5 == 4).then(version_6).otherwise(version_4),
        device=pl.format("d{}", "device"),
        email=pl.when(pl.Series(random.random(count) < 0.05)).then(email.str.to_uppercase()).otherwise(email),
        bin=400_000 + pl.col("cards") % BINS * 1237,
    )
    return columns.to_dict()


def _sizes(rows: int, random: np.random.Generator, most: int = 6) -> list[int]:
    """Bursts of uneven sizes that add up to `rows`. A larger simulation has larger ones, and a few more."""
    count = max(1, min(rows // 15, most + rows // 2000))
    return list(filter(None, random.multinomial(rows, random.dirichlet(np.full(count, 3.0))).tolist()))


def _own(owners: Ints, cards: int, random: np.random.Generator) -> dict[str, Ints]:
    """What these cards' holders pay from. Each two regular cards are a family."""
    count, home = len(owners), owners // 2 * 2
    shared = np.where(home // 2 % 4 == 0, home, owners)
    office = np.where(owners < cards, cards + CARRIERS + owners % (cards // OFFICE_CARDS + 1), home)
    places = [home, cards + owners % CARRIERS, office, strangers(count, random)]
    return {
        "ip": np.choose(random.choice(4, count, p=[0.62, 0.25, 0.1, 0.03]), places),
        "device": np.where(random.random(count) < 0.02, strangers(count, random), shared),
        "email": shared,
    }


def _of_regulars(rows: pl.DataFrame, cards: int, online: Ints, random: np.random.Generator) -> pl.DataFrame:
    """Half of those who steal a card pay from things of their own."""
    owners, thieves = rows["cards"].to_numpy(), strangers(cards, random)
    by_thief = rows["fraud"].to_numpy() & (owners % 2 == 0)
    has = pl.Series(np.isin(rows["shops"].to_numpy(), online) | (random.random(len(rows)) < PHONE_SHARE))
    return rows.with_columns(
        pl.when(has).then(pl.Series(np.where(by_thief, thieves[owners], own))).alias(name)
        for name, own in _own(owners, cards, random).items()
    )
