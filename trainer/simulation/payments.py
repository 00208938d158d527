"""Simulated card transactions in which place matters. The same settings and seed give the same rows.

Cards live in towns and shop there, online, and now and then on a trip. There are three kinds of fraud: a
cloned card used in a burst in another town, stolen details used online for large amounts, and a terminal
that is compromised for some weeks. Every fraud is charged back some days later.

With `entities`, cards also share addresses, devices and emails, and there are attacks that span cards.
"""

from dataclasses import dataclass, replace
from datetime import UTC, datetime

import numpy as np
import polars as pl

from fraudscore.model.arrays import Bools, Floats, Ints
from fraudscore.model.errors import UsageError
from fraudscore.model.features.cards.retention import DAY, HOUR
from fraudscore.trainer.simulation.sharing import RING_SHARE, TESTING_SHARE, Crowds, spelled, with_sharing

CATEGORIES = ["grocery", "cafe", "fuel", "pharmacy", "clothing", "travel", "electronics", "jewellery"]
SHOP_SHARES = [0.26, 0.24, 0.13, 0.1, 0.12, 0.05, 0.07, 0.03]
PRICE_LEVELS = np.array([1.0, 0.35, 1.2, 0.6, 1.4, 2.0, 2.2, 2.5])
APPEAL_TO_THIEVES = np.array([1.0, 0.5, 3.0, 0.5, 3.0, 6.0, 14.0, 20.0])
# The value of one unit in the first currency.
RATES = {"EUR": 1.0, "GBP": 1.15, "PLN": 0.23, "SEK": 0.09}
HOURLY_TRADE = np.array(
    [2, 1, 1, 1, 1, 2, 5, 12, 20, 22, 24, 28, 34, 30, 26, 26, 30, 34, 32, 26, 18, 12, 7, 4]
)
ONLINE_SHARE = 0.12
TRIP_SHARE = 0.03
REFUND_SHARE = 0.01
BURST_EVENTS = 5
COMPROMISED_DAYS = 21


@dataclass(frozen=True)
class Scenario:
    """`cards` and `locations` default to numbers that suit `rows` and `days`."""

    rows: int = 100_000
    days: int = 90
    cards: int | None = None
    locations: int | None = None
    towns: int = 8
    fraud_share: float = 0.01
    currencies: bool = False
    start: datetime = datetime(2026, 1, 1, tzinfo=UTC)
    seed: int = 0
    entities: bool = False

    def __post_init__(self) -> None:
        if (
            min(self.rows, self.days, self.towns, 1 if self.cards is None else self.cards) < 1
            or self.seed < 0
        ):
            raise UsageError("rows, days, cards and towns must be at least 1, and the seed at least 0")
        if self.locations is not None and self.locations <= self.towns:
            raise UsageError("there must be more locations than towns")
        if not 0 <= self.fraud_share <= 0.5:
            raise UsageError("the share of fraud must be between 0 and 0.5")


@dataclass(frozen=True)
class Simulation:
    """transactions: id, card, time, location, amount, category, (ip, device, email, bin,) label, (currency).
    locations: location, latitude, longitude (null for online shops). chargebacks: id, label_time.
    rates: currency, rate.
    """

    transactions: pl.DataFrame
    locations: pl.DataFrame
    chargebacks: pl.DataFrame
    rates: pl.DataFrame


@dataclass(frozen=True)
class _World:
    """Shops are sorted by town. Online shops are the last 'town'."""

    towns: int
    shop_towns: Ints
    categories: Ints
    coordinates: Floats
    homes: Ints
    budgets: Floats

    def shops_in(self, towns: Ints, weights: Floats, random: np.random.Generator) -> Ints:
        """Draw a shop for each of `towns`, with the odds in `weights`."""
        reach = np.concatenate([[0], weights.cumsum()])
        bounds = reach[np.searchsorted(self.shop_towns, np.arange(self.towns + 2))]
        draws = bounds[towns] + random.random(len(towns)) * np.diff(bounds)[towns]
        return np.minimum(np.searchsorted(reach, draws, "right") - 1, len(weights) - 1)


@dataclass(frozen=True)
class _Rows:
    cards: Ints
    times: Ints
    shops: Ints
    amounts: Floats
    fraud: Bools


def simulate(scenario: Scenario) -> Simulation:
    random = np.random.default_rng(scenario.seed)
    world = _world(scenario, random)
    rows = (_shared if scenario.entities else _regular)(scenario, world, random)
    rows = rows.sort("times", maintain_order=True)
    shops = rows["shops"]
    names = pl.select(pl.format("m{}", pl.int_range(len(world.shop_towns)))).to_series()
    transactions = rows.select(
        id=pl.int_range(pl.len()),
        card=pl.format("c{}", "cards"),
        time=(pl.col("times") // 1000 * 1000 + int(scenario.start.timestamp()) * 1000).cast(
            pl.Datetime("ms", "UTC")
        ),
        location=names.gather(shops),
        amount=pl.col("amounts").round(2),
        category=pl.Series(CATEGORIES).gather(world.categories).gather(shops),
        **spelled(rows, random) if scenario.entities else {},
        label=pl.col("fraud").cast(pl.Int8),
    )
    rates = pl.DataFrame({"currency": list(RATES), "rate": list(RATES.values())})
    if scenario.currencies:
        local = rates[world.shop_towns % len(RATES)][shops]
        transactions = transactions.with_columns(
            (pl.col("amount") / local["rate"]).round(2), local["currency"]
        )
    latitudes, longitudes = world.coordinates.T
    locations = pl.DataFrame(
        {"location": names, "latitude": latitudes, "longitude": longitudes}, nan_to_null=True
    )
    return Simulation(transactions, locations, _chargebacks(transactions, random), rates)


def _regular(scenario: Scenario, world: _World, random: np.random.Generator) -> pl.DataFrame:
    stolen = int(scenario.rows * scenario.fraud_share * 0.8)
    parts = [
        _ordinary(scenario, world, scenario.rows - stolen, random),
        _thefts(scenario, world, stolen, random),
    ]
    return pl.concat(pl.DataFrame(vars(part)) for part in parts)


def _shared(scenario: Scenario, world: _World, random: np.random.Generator) -> pl.DataFrame:
    crowds = Crowds.among(scenario.rows, scenario.fraud_share)
    share = scenario.fraud_share * (1 - TESTING_SHARE - RING_SHARE)
    regular = _regular(replace(scenario, rows=scenario.rows - len(crowds), fraud_share=share), world, random)
    online = np.flatnonzero(world.shop_towns == world.towns)
    return with_sharing(regular, crowds, len(world.homes), online, scenario.days, random)


def _world(scenario: Scenario, random: np.random.Generator) -> _World:
    towns = scenario.towns
    cards = scenario.cards or max(20, scenario.rows // scenario.days)
    shops = scenario.locations or max(10 * towns, cards // 2)
    online = max(1, min(shops // 20, shops - towns))
    shop_towns = np.sort(np.concatenate([np.arange(shops - online) % towns, np.full(online, towns)]))
    # One town in each cell of a grid keeps them apart.
    side = int(np.ceil(np.sqrt(towns)))
    cells = np.column_stack(np.divmod(random.permutation(side * side)[:towns], side))
    centres = (
        np.array([44.0, 0.0]) + (cells + random.uniform(0.2, 0.8, (towns, 2))) * np.array([10.0, 20.0]) / side
    )
    centres = np.vstack([centres, [np.nan, np.nan]])
    return _World(
        towns=towns,
        shop_towns=shop_towns,
        categories=random.choice(len(CATEGORIES), shops, p=SHOP_SHARES),
        coordinates=(centres[shop_towns] + random.normal(0, 0.12 / side, (shops, 2))).round(5),
        homes=random.integers(towns, size=cards),
        budgets=random.lognormal(3.2, 0.5, cards),
    )


def _ordinary(scenario: Scenario, world: _World, count: int, random: np.random.Generator) -> _Rows:
    cards = (len(world.homes) * random.random(count) ** 1.3).astype(np.int64)
    days = random.integers(scenario.days, size=count)
    hours = random.choice(24, count, p=HOURLY_TRADE / HOURLY_TRADE.sum())
    times = days * DAY + hours * HOUR + random.integers(HOUR, size=count)
    # A trip lasts three days, and whether one happens is a fixed function of the card and those days.
    luck = random.random(1 << 16)[(cards * 7919 + (days + cards) // 3 * 104_729) & 0xFFFF] / TRIP_SHARE
    towns = np.where(luck < 1, (luck * world.towns).astype(np.int64), world.homes[cards])
    towns[random.random(count) < ONLINE_SHARE] = world.towns
    shops = world.shops_in(towns, random.lognormal(0, 0.6, len(world.shop_towns)), random)
    amounts = world.budgets[cards] * PRICE_LEVELS[world.categories[shops]] * random.lognormal(0, 0.45, count)
    amounts[random.random(count) < REFUND_SHARE] *= -1
    # Each terminal is compromised at most once, at a time drawn so that these make a fifth of the fraud.
    span = int(COMPROMISED_DAYS / max(scenario.fraud_share * 0.2, 1e-9))
    since = days - random.integers(-COMPROMISED_DAYS, span, size=len(world.shop_towns))[shops]
    return _Rows(cards, times, shops, amounts, (since >= 0) & (since < COMPROMISED_DAYS) & (amounts > 0))


def _thefts(scenario: Scenario, world: _World, count: int, random: np.random.Generator) -> _Rows:
    bursts = count // BURST_EVENTS + 1
    victims = random.integers(len(world.homes), size=bursts)
    elsewhere = (world.homes[victims] + random.integers(1, max(2, world.towns), size=bursts)) % world.towns
    online = random.random(bursts) < 0.3
    starts = random.integers(scenario.days * DAY - 6 * HOUR, size=bursts)
    burst = random.integers(bursts, size=count)
    cards = victims[burst]
    shops = world.shops_in(
        np.where(online, world.towns, elsewhere)[burst], APPEAL_TO_THIEVES[world.categories], random
    )
    greed = np.where(online, 3.0, 1.3)[burst] * random.lognormal(0, 0.45, count)
    amounts = world.budgets[cards] * PRICE_LEVELS[world.categories[shops]] * greed
    return _Rows(
        cards, starts[burst] + random.integers(6 * HOUR, size=count), shops, amounts, np.ones(count, bool)
    )


def _chargebacks(transactions: pl.DataFrame, random: np.random.Generator) -> pl.DataFrame:
    frauds = transactions.filter(pl.col("label") == 1)
    seconds = pl.Series((random.triangular(1, 4, 14, len(frauds)) * DAY // 1000).astype(np.int64))
    late = frauds.select(
        "id", label_time=pl.col("time") + pl.duration(seconds=pl.lit(seconds), time_unit="ms")
    )
    return late.sort("label_time", maintain_order=True)
