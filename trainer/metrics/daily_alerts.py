"""What a team that can look into so much each day would catch. Days are UTC."""

from collections.abc import Iterator

import numpy as np

from fraudscore.model.arrays import Bools, Floats, Ints, Keys
from fraudscore.model.features.cards.retention import DAY


def card_precision(cards: Keys, times: Ints, scores: Floats, fraud: Bools, top: int = 100) -> float:
    """The mean share of each day's `top` most suspicious cards that had a fraud that day.

    A card that is caught is blocked, so later days leave it out. A quiet day still has `top` places.
    """
    caught, shares = np.empty(0, np.uint64), []
    for rows in _ranked_days(times, scores):
        rows = rows[~np.isin(cards[rows], caught)]
        _, firsts = np.unique(cards[rows], return_index=True)
        found = np.intersect1d(cards[rows[np.sort(firsts)[:top]]], cards[rows[fraud[rows]]])
        caught = np.append(caught, found)
        shares.append(len(found) / top)
    return float(np.mean(shares))


def value_caught(amounts: Floats, times: Ints, scores: Floats, fraud: Bools, alerts: int) -> float:
    """The value of the frauds among each day's `alerts` most suspicious transactions."""
    values = fraud_values(amounts, fraud)
    return float(sum(values[rows[:alerts]].sum() for rows in _ranked_days(times, scores)))


def fraud_values(amounts: Floats, fraud: Bools) -> Floats:
    return np.where(fraud & (amounts > 0), amounts, 0)


def _ranked_days(times: Ints, scores: Floats) -> Iterator[Ints]:
    """Each day's rows, by falling score. Equal scores keep the rows' order."""
    days = times // DAY
    order = np.lexsort((-scores, days))
    return iter(np.split(order, np.flatnonzero(np.diff(days[order])) + 1))
