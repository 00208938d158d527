"""Random payments, and a plain statement of their entity features."""

import math
from typing import NamedTuple

import numpy as np

from fraudscore.model.events.batch import Events, Texts, Transactions, fingerprints
from fraudscore.model.events.money import Money
from fraudscore.model.features.entities.keys import entity_keys
from fraudscore.model.features.entities.windows import WIDTH

MINUTE, HOUR, DAY = 60_000, 3_600_000, 86_400_000
WEEK = 7 * DAY
START = 20_000 * DAY
MONEY = Money("EUR", {"GBP": 1.25})


class Payment(NamedTuple):
    id: int
    time: int
    card: str = "c"
    ip: str | None = "a"
    amount: float = 10.0
    currency: str | None = None


def events_of(payments):
    ids, times, cards, addresses, amounts, currencies = map(list, zip(*payments, strict=True))
    keys, nowhere = fingerprints(cards), np.full((len(ids), 2), np.nan)
    return Events(
        ids=ids,
        entities={"ip": entity_keys(addresses)},
        currencies=Texts.of(currencies),
        transactions=Transactions(keys, np.array(times), keys, np.array(amounts), nowhere),
    )


def read(state, payments, money=MONEY):
    out = np.zeros((len(payments), WIDTH + 4))
    state.fill(["ip"], events_of(payments), money, out, 0)
    return out[:, :WIDTH]


def random_payments(rng, count, start=START):
    """Gaps fall on and beside every edge. A card never pays twice at once, which leaves no order in doubt."""
    edges = [0, 1, 1499, 1500, 20_000, MINUTE - 1500, MINUTE, 10 * MINUTE, HOUR - 1500, HOUR, DAY - 1500, DAY]
    gaps = rng.choice(edges, count, p=rng.dirichlet(np.linspace(3, 0.3, len(edges))))
    cards, addresses, payments = rng.choice([1, 3, 40]), rng.choice([1, 3, 40]), {}
    for number, time in enumerate((start + gaps.cumsum()).tolist()):
        ip = None if rng.random() < 0.1 else f"a{rng.integers(addresses)}"
        currency = [None, "EUR", "GBP"][rng.integers(3)]
        new = Payment(number, time, f"c{rng.integers(cards)}", ip, float(rng.integers(-5, 99)), currency)
        if payments and rng.random() < 0.1:
            new = next(reversed(payments.values()))._replace(time=time)
        payments.setdefault((new.card, time), new)
    return list(payments.values())


def plain_features(payments, money=MONEY):
    ordered = sorted((each for each in payments if each.ip), key=lambda each: each.time)
    repeats, last = set(), {}
    for each in ordered:
        previous = last.get((each.card, each.ip))
        if previous and previous.id == each.id and each.time - previous.time < DAY:
            repeats.add(each)
        last[each.card, each.ip] = each
    return np.array([_of(own, ordered, repeats, money) if own.ip else [math.nan] * WIDTH for own in payments])


def _of(own, ordered, repeats, money):
    def within(payments, length):
        return [each for each in payments if 1500 <= own.time - each.time < length]

    def counted(payments):
        return [each for each in payments if each not in repeats]

    def with_own(payments):
        again = [each.id for each in payments if each.card == own.card][-1:] == [own.id]
        return counted(payments) + [own] * (not again)

    week = within([each for each in ordered if each.ip == own.ip], WEEK)
    features = []
    for length in MINUTE, 10 * MINUTE, HOUR, DAY:
        seen, recent = within(week, length), max(length, HOUR)
        before = len(counted(week)) - len(counted(within(week, recent)))
        usual = before * length / max(own.time - week[0].time - recent, DAY) if week else 0
        features += [
            len(with_own(seen)),
            len({each.card for each in [*seen, own]}),
            sum(each.amount * money.rate(each.currency or money.base) for each in with_own(seen)),
            len(with_own(seen)) / (1 + usual),
        ]
    cards = within([each for each in ordered if each.card == own.card], WEEK)
    values = [len({each.ip for each in [*within(cards[-32:], length), own]}) for length in (DAY, WEEK)]
    new = all(each.ip != own.ip for each in cards) if cards else math.nan
    return [*features, len(with_own(week)), *values, new]
