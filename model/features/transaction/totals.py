"""A card's history in one model's currency, and the counts and means that come from it."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fraudscore.model.arrays import Floats, Ints, Keys, kernel
from fraudscore.model.events.money import Money
from fraudscore.model.features.cards.history import ROW_BITS, ROW_MASK, CardHistory, currency_tag
from fraudscore.model.features.cards.retention import (
    CURRENCY_MASK,
    DAY,
    HOUR,
    LONGEST_SPAN,
    MOST_EVENTS,
    Records,
)
from fraudscore.model.features.transaction.declarations import TOTALS, positions
from fraudscore.model.threads import in_shares

AT = positions(TOTALS)
WEEK = 7 * DAY
# Amounts are summed as whole numbers of these parts, the finest that a currency has, so sums are exact.
PARTS = 10_000
MOST_PARTS = 2.0**62 / MOST_EVENTS
# A purchase of more than this many times the card's mean is unusual.
UNUSUAL = 2.5
UNSEEN_TIME = 2**62


class Valued(NamedTuple):
    """A history's entries in one model's base currency, as columns that loops can read several at a time."""

    rows: Ints  # the good ones, in the order in which their histories lie in memory
    views: Ints  # of those rows
    times: Ints  # UNSEEN_TIME where the currency has no rate, so that no event counts the entry
    parts: Ints
    locations: Keys

    @classmethod
    def of(cls, history: CardHistory, money: Money) -> Valued:
        own = history.views[:, 2]
        rows = np.sort((own << ROW_BITS | np.arange(len(own)))[own >= 0]) & ROW_MASK
        times, parts, locations = np.empty((3, len(history.entries)), np.int64)
        valued = cls(rows, history.views.take(rows, axis=0), times, parts, locations.view(np.uint64))
        _convert(history.entries, *_rate_table(money), times, parts, valued.locations)
        return valued


def over_views(function: Callable[..., None]) -> Callable[..., None]:
    """A kernel that begins with `rows` and `views`, and writes to those rows alone, so threads share it."""
    compiled = kernel(function)

    def run(rows: Ints, views: Ints, *others: object) -> None:
        in_shares(len(rows), lambda share: compiled(rows[share], views[share], *others))

    return run


@lru_cache(maxsize=8)
def _rate_table(money: Money) -> tuple[Keys, Floats]:
    """Sorted currency tags, and their rates. Tag 0 is an event that names no currency."""
    codes = [money.base, *money.rates] if money.base else []
    rates = sorted({0: 1.0, **{int(currency_tag(code)): money.rate(code) for code in codes}}.items())
    return np.array([tag for tag, _ in rates], np.uint64), np.array([rate for _, rate in rates], np.float64)


@kernel
def _convert(entries: Records, tags: Keys, rates: Floats, times: Ints, parts: Ints, locations: Keys) -> None:
    currency, rate = tags[0], rates[0]
    for index in range(len(entries)):
        entry = entries[index]
        if entry["tag"] & CURRENCY_MASK != currency:
            currency = entry["tag"] & CURRENCY_MASK
            low, high = 0, len(tags) - 1
            while low < high:
                middle = (low + high) // 2
                low, high = (middle + 1, high) if tags[middle] < currency else (low, middle)
            rate = rates[low] if tags[low] == currency else 0.0
        times[index] = entry["time"] if rate else UNSEEN_TIME
        parts[index] = np.rint(max(-MOST_PARTS, min(entry["amount"] * rate * PARTS, MOST_PARTS)))
        locations[index] = entry["location"]


@over_views
def fill_totals(rows: Ints, views: Ints, times: Ints, parts: Ints, locations: Keys, out: Floats) -> None:
    """Write TOTALS into the first columns of `out`. Counts and means include the event itself.

    The inner loops have unsigned indices and no branches, so that they compile to vector instructions.
    """
    for view, row in enumerate(rows):
        start, stop, own = np.uint64(views[view, 0]), np.uint64(views[view, 1]), views[view, 2]
        now, here, amount = times[own], locations[own], parts[own]
        in_hour = in_day = in_week = in_month = 1
        day_sum = week_sum = month_sum = amount
        visits = purchases = bought = 0
        gap = LONGEST_SPAN
        for index in range(start, stop):
            age, value = now - times[index], parts[index]
            age = age if age >= 0 else LONGEST_SPAN
            gap = min(gap, age)
            in_hour += age < HOUR
            in_day += age < DAY
            in_week += age < WEEK
            in_month += age < LONGEST_SPAN
            day_sum += value if age < DAY else 0
            week_sum += value if age < WEEK else 0
            value = value if age < LONGEST_SPAN else 0
            month_sum += value
            purchases += value > 0
            bought += max(value, 0)
            visits += (locations[index] == here) & (age < LONGEST_SPAN)
        # The usual amount leaves out purchases far above the mean, which may themselves be fraud.
        limit = int(UNUSUAL * bought / max(purchases, 1))
        usual_sum, usual_count, unusual, largest = bought, purchases, 0, 0
        for index in range(start, stop):
            age, value = now - times[index], parts[index]
            value = value if (age >= 0) & (age < LONGEST_SPAN) else 0
            usual_sum -= value if value > limit else 0
            usual_count -= value > limit
            unusual += (value > limit) & (age < 2 * WEEK)
            largest = max(largest, value if age < WEEK else 0)
        out[row, AT.amount] = amount / PARTS
        out[row, AT.amount_over_card_mean] = amount / (bought / purchases) if purchases else math.nan
        out[row, AT.amount_over_card_usual] = amount / (usual_sum / usual_count) if purchases else math.nan
        out[row, AT.card_largest_7d_over_usual] = (
            largest / (usual_sum / usual_count) if purchases else math.nan
        )
        out[row, AT.card_unusual_amounts_14d] = unusual
        out[row, AT.card_count_1h] = in_hour
        out[row, AT.card_count_24h] = in_day
        out[row, AT.card_count_7d] = in_week
        out[row, AT.card_count_30d] = in_month
        out[row, AT.card_mean_24h] = day_sum / (in_day * PARTS)
        out[row, AT.card_mean_7d] = week_sum / (in_week * PARTS)
        out[row, AT.card_mean_30d] = month_sum / (in_month * PARTS)
        out[row, AT.card_visits_here_30d] = visits
        out[row, AT.seconds_since_last] = gap / 1000 if gap < LONGEST_SPAN else math.nan
        out[row, AT.hour_utc] = now % DAY // HOUR
        out[row, AT.weekday_utc] = (now // DAY + 3) % 7 + 1
